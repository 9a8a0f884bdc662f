"""The options that every command reads its files with."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import click

from fabcore._files import DATE_ORDERS, Options
from fabcore.answers import printable
from fabcore.errors import bad_value
from fabcore.scenario import Scenario
from fabcore.telemetry import OPERATIONS, Progress, Telemetry, open_sources

READING_OPTIONS = (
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


@contextmanager
def status() -> Iterator[Callable[[str], object]]:
    """Yield a function that shows what long work is doing, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield len
        return
    from rich import console, text  # slow to load

    with console.Console(stderr=True).status("") as line:
        yield lambda words: line.update(text.Text(printable(words)))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with status() as say:
        yield lambda done, total: say(f"Reading: {done / max(total, done, 1):.0%}")


@dataclass(frozen=True)
class Inputs:
    """A command's files, how to read them, and the setup that its flags describe."""

    files: tuple[str, ...]
    options: Options
    scenario: Scenario

    def telemetry(self) -> Any:
        """Return the files as `fabcore.telemetry.load` gives them, or None without any."""
        if not self.files:
            return None
        with progress_bar() as progress:
            return open_sources(self.files, self.options, check=False, progress=progress)

    def read(self, *paths: str) -> Telemetry:
        """Return other files. `--column` applies only where its header exists."""
        options = replace(self.options, columns_must_exist=False)
        with progress_bar() as progress:
            return open_sources(paths, options, check=True, progress=progress)

    def split(self, side_columns: Collection[str]) -> tuple[Options, "Inputs"]:
        """Return the options for a table of another kind, and the inputs without its --column.

        A name that neither knows goes to the other table, whose reader refuses it.
        """
        named = self.options.columns.items()
        side = {n: header for n, header in named if n in side_columns or n not in OPERATIONS}
        own = replace(self.options, columns={n: header for n, header in named if n in OPERATIONS})
        return replace(self.options, columns=side), replace(self, options=own)


def options_from(values: dict[str, Any]) -> Options:
    """Return the `READING_OPTIONS` but the local time, and take them out of a command's values."""
    columns: dict[str, str] = {}
    for pair in values.pop("columns"):
        column, _, header = (side.strip() for side in pair.partition("="))
        if not header or columns.setdefault(column, header) != header:
            raise bad_value("columns", pair, 'name each once, as in cu_seconds="My cost"')
    timezone, date_order, decimal = map(values.pop, ("timezone", "date_order", "decimal"))
    return Options.parse(timezone, columns, date_order, decimal)
