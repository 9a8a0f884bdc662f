"""The FILE... argument and the options that every command reads telemetry with."""

import functools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import click

from fabcore._files import DATE_ORDERS, Options
from fabcore.cli.paths import Input
from fabcore.dates import zone_named
from fabcore.errors import InputError, bad_value
from fabcore.telemetry import Progress, Telemetry, open_sources
from fabcore.wording import local_zone

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar on stderr, if that is a terminal and the read takes a while."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task = bar.add_task("Reading")
    started = time.monotonic()
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total or None)
            if not bar.live.is_started and time.monotonic() - started > _QUIET_SECONDS:
                stack.enter_context(bar)

        yield advance


@dataclass(frozen=True)
class Inputs:
    files: tuple[str, ...]
    options: Options

    def telemetry(self) -> Telemetry:
        """The command's files, as `fabcore.telemetry.load` gives them."""
        with progress_bar() as progress:
            return open_sources(self.files, self.options, check=False, progress=progress)

    def read(self, *paths: Any) -> Telemetry:
        """Other files with the same options. `--column` applies only where its header exists."""
        options = replace(self.options, columns_must_exist=False)
        with progress_bar() as progress:
            return open_sources(paths, options, check=True, progress=progress)


def _columns(pairs: Sequence[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        column, _, header = (side.strip() for side in pair.partition("="))
        if not header or columns.setdefault(column, header) != header:
            raise bad_value("columns", pair, 'name each once, as in cu_seconds="My cost"')
    return columns


_PARAMETERS = (
    click.argument("files", type=Input(), metavar="FILE...", nargs=-1, required=True),
    click.option(
        "--timezone",
        metavar="ZONE",
        help="Zone or offset of the files' times that have none, such as Europe/Madrid or +05:30."
        "  [default: UTC]",
    ),
    click.option(
        "--local-time",
        metavar="ZONE",
        help="The zone in which times are shown and typed.  [default: that of --timezone]",
    ),
    click.option(
        "--column",
        "columns",
        metavar="NAME=HEADER",
        multiple=True,
        help='Your header for one of fabcore\'s columns, such as cu_seconds="My cost". Repeatable.',
    ),
    click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS, case_sensitive=False),
        help="What comes first in 03/04/2026 or 25-03-26, if no other date shows it.",
    ),
    click.option(
        "--decimal",
        metavar="[point|comma]",
        help="The decimal mark, if no other number shows what 1,234 is.",
    ),
)


def optional_files(command: click.Command) -> click.Command:
    """Let a command that has `reading_options` run without files."""
    for parameter in command.params:
        if parameter.name == "files":
            parameter.required, parameter.metavar = False, "[FILE]..."
    return command


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE... and the reading options to a command, which gets them as `inputs`."""

    @functools.wraps(command)
    def with_inputs(
        *args: Any,
        files: tuple[str, ...],
        timezone: str | None,
        local_time: str | None,
        columns: tuple[str, ...],
        date_order: str | None,
        decimal: str | None,
        **others: Any,
    ) -> Any:
        options = Options.parse(timezone, _columns(columns), date_order, decimal)
        zone = zone_named(local_time or timezone or "UTC", "local_time")
        with local_zone(zone):
            try:
                return command(*args, inputs=Inputs(files, options), **others)
            except InputError as error:
                # Its times are worded while the admin's zone holds.
                raise InputError(error.problem, parameter=error.parameter) from error

    decorated: Callable[..., Any] = with_inputs
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated
