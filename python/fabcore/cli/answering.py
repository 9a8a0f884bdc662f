"""The flags that a question declares, and the printing of its answer."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click
from click.core import ParameterSource

from fabcore.answers import OUTPUT_SUFFIXES, Answer, printable
from fabcore.cli.paths import Output
from fabcore.options import Declared, declared

Command = Callable[..., Any]


def _flag(name: str, own: Declared) -> Callable[[Command], Command]:
    option = own.option
    flags = option.flags.split() or [f"--{name.replace('_', '-')}"]
    is_shown = own.type is not bool and own.default not in (None, (), "")
    default = f"{own.default:g}" if isinstance(own.default, float) else own.default
    text = option.help + " Repeatable." * option.many + f"  [default: {default}]" * is_shown
    if own.type is bool:
        return click.option(*flags, name, is_flag=True, help=text)
    kind = click.Choice(option.choices, case_sensitive=False) if option.choices else own.type
    return click.option(
        *flags, name, type=kind, multiple=option.many, metavar=option.metavar, help=text
    )


def options_of(function: Command) -> Callable[[Command], Command]:
    """Add a flag for each option of a Python function. The command gets those that were typed."""
    options = declared(function)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_typed(**values: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            untyped = {name for name in options if source(name) == ParameterSource.DEFAULT}
            return command(**{name: values[name] for name in values.keys() - untyped})

        decorated: Command = with_typed
        for name, own in reversed(options.items()):
            decorated = _flag(name, own)(decorated)
        return decorated

    return decorate


def _for_show(*flags: str, **settings: Any) -> Callable[[Command], Command]:
    """Return an option that `show` reads from the context, and the command does not get."""
    add = click.option(*flags, **settings)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def without(**values: Any) -> Any:
            del values[flags[-1]]
            return command(**values)

        return add(without)

    return decorate


_json = _for_show("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
_verbose = _for_show(
    "--verbose", "verbose", is_flag=True, help="Print all notes, not the three that matter most."
)
_output = _for_show(
    "--output",
    "answer_path",
    type=Output(OUTPUT_SUFFIXES),
    metavar="FILE",
    help="Write the answer (.xlsx, .json) or its main table (.csv, .parquet, .jsonl).",
)


def json_options(command: Command) -> Command:
    """Add --json and --verbose."""
    return _json(_verbose(command))


def answer_options(command: Command) -> Command:
    """Add --output, --json and --verbose."""
    return _output(json_options(command))


def show(answer: Answer) -> None:
    """Write an answer to --output, and print it as text or JSON."""
    typed = click.get_current_context().params
    if typed.get("answer_path") is not None:
        answer.write(typed["answer_path"])
    if typed["as_json"]:
        click.echo(answer.to_json().encode(), nl=False)
    else:
        sys.stdout.write(answer.to_text(typed["verbose"], sys.stdout.isatty()))


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what a long search is doing, if stderr is a terminal."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    with console.status("") if console.is_terminal else nullcontext() as line:
        yield lambda text: line.update(Text(printable(text))) if line else None
