"""Sentences, tables and JSON on the terminal. Text from telemetry is never markup here."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import click
import msgspec
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fabcore.wording import Aside, weightiest

_Command = TypeVar("_Command", bound=Callable[..., Any])


def json_option(command: _Command) -> _Command:
    """Add --json, which a command gets as `as_json`, and --verbose."""
    verbose = click.option(
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=lambda context, _, value: context.meta.update(verbose=value),
        help="Print every note, and not only the three that matter most.",
    )
    return click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")(
        verbose(command)
    )


# Piped output has no width, and a table squeezed into 80 columns loses digits.
_PIPED_WIDTH = 200


def printable(text: str) -> str:
    """Escape control characters, and any that the terminal's encoding lacks."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def _print(content: Any, **options: Any) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH, highlight=False)
    # rich would end the process with status 1 on a closed pipe.
    with console.capture() as captured:
        console.print(content, **options)
    sys.stdout.write(captured.get())


def say(text: str = "", style: str = "") -> None:
    """Print a paragraph, wrapped only on a terminal."""
    _print(Text(printable(text), style=style), soft_wrap=not sys.stdout.isatty())


def table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str | Text]], text_columns: int = 1
) -> None:
    """Print a table. Columns after the first `text_columns` hold figures, aligned right."""
    say()
    if title:
        say(title, "bold")
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for index, header in enumerate(headers):
        grid.add_column(
            Text(printable(header)),
            justify="left" if index < text_columns else "right",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    _print(grid)


def notes(sentences: Sequence[str]) -> None:
    if sentences:
        say()
        say("Notes", "bold")
    shown = sentences if click.get_current_context().meta.get("verbose") else weightiest(sentences)
    for sentence in shown:
        say(f"- {sentence}")
    if len(shown) < len(sentences):
        say(f"--verbose shows {len(sentences) - len(shown)} more.", "dim")


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what a long search is doing, if stderr is a terminal."""
    console = Console(stderr=True)
    with console.status("") if console.is_terminal else nullcontext() as line:
        yield lambda text: line.update(Text(printable(text))) if line else None


def _jsonable(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return value.to_dicts()
    if isinstance(value, Aside):
        return "".join(value)
    raise NotImplementedError(type(value))


def print_json(payload: Any) -> None:
    """Print UTF-8 JSON. A table becomes a list of objects, and a time is ISO 8601 in UTC."""
    click.echo(msgspec.json.format(msgspec.json.encode(payload, enc_hook=_jsonable)))
