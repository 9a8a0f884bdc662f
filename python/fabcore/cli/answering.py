"""The shape that every command shares: its flags, its inputs, and the printing of its answer."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, get_args

import click

from fabcore._util import REPORT_SUFFIXES, TABLE_SUFFIXES
from fabcore.answers import Answer, printable
from fabcore.cli.flags import Command, Decorator, options_of, stacked
from fabcore.cli.paths import Input, file_option
from fabcore.cli.reading import READING_OPTIONS, Inputs, options_from
from fabcore.cli.scenarios import SCENARIO_OPTIONS, scenario_from
from fabcore.dates import zone_named
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario
from fabcore.wording import local_zone

report_option = file_option("--report", "Write a report that works offline.", REPORT_SUFFIXES)
_OUTPUT = file_option(
    "--output answer_path",
    "Write the answer (.xlsx, .json) or its main table (.csv, .parquet, .jsonl).",
    TABLE_SUFFIXES,
)
_PRINTING = (
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text."),
    click.option(
        "--verbose", is_flag=True, help="Print all notes, not the three that matter most."
    ),
)


def _with_inputs(body: Command) -> Command:
    @functools.wraps(body)
    def run(**values: Any) -> None:
        for name in ("as_json", "verbose", "answer_path", "report"):
            values.pop(name, None)  # `show` reads these
        if "files" not in values:
            return body(**values)  # type: ignore[no-any-return]
        zone = values.pop("local_time") or values["timezone"] or "UTC"
        options = options_from(values)
        with local_zone(zone_named(zone, "local_time")):
            try:
                has_setup = "scenario_path" in values
                scenario = scenario_from(values) if has_setup else Scenario(RECORDED)
                body(Inputs(values.pop("files"), options, scenario), **values)
            except InputError as error:
                # Its times are worded while the admin's zone holds.
                raise InputError(error.problem, parameter=error.parameter) from error

    return run


def question(
    function: Command, *own: Decorator, reads: bool = True, writes: bool = True, **settings: Any
) -> Callable[[Command], click.Command]:
    """Make a command of a Python function, with its options and then `own`.

    A function that takes a scenario gets the flags for one, and one that can do without its first
    argument can do without FILE. `reads` adds FILE and the reading options, which the command
    gets as `Inputs`, and `writes` adds --output. `settings` are those of `click.command`.
    """
    parameters = inspect.signature(function).parameters
    is_optional = type(None) in get_args(next(iter(parameters.values())).annotation)
    metavar = "[FILE]..." if is_optional else "FILE..."
    files = click.argument(
        "files", type=Input(), metavar=metavar, nargs=-1, required=not is_optional
    )
    flags = stacked(
        options_of(function),
        *own,
        *SCENARIO_OPTIONS * bool({"scenario", "today"} & set(parameters)),
        *(files, *READING_OPTIONS) * reads,
        *[_OUTPUT] * writes,
        *_PRINTING,
        _with_inputs,
    )
    return lambda body: click.command(**settings)(flags(body))


def show(answer: Answer, has_failed: bool = False) -> None:
    """Write an answer's files and print it. If it `has_failed` a check, exit with 1."""
    typed = click.get_current_context().params
    if (path := typed.get("report")) is not None:
        answer.report(path)
        click.echo(f"Wrote the report to {printable(path)}.", err=True)
    if (path := typed.get("answer_path")) is not None:
        answer.write(path)
    if typed["as_json"]:
        click.echo(answer.to_json().encode(), nl=False)
    else:
        sys.stdout.write(answer.to_text(typed["verbose"], sys.stdout.isatty()))
    if has_failed:
        sys.exit(1)
