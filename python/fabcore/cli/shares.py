"""What the commands that split figures by name have in common."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
import polars as pl

from fabcore.analysis.arguments import DIMENSIONS
from fabcore.cli.paths import Output
from fabcore.wording import listed, number

_Command = TypeVar("_Command", bound=Callable[..., Any])
MOST_ROWS = 15

capacity_option = click.option("--capacity", metavar="NAME", help="Which of several capacities.")
output_option = click.option(
    "--output",
    "path",
    type=Output(),
    metavar="FILE",
    help="Write every row (.csv, .xlsx, .parquet, .jsonl).",
)


def by_option(default: str, more: Sequence[str] = ()) -> Callable[[_Command], _Command]:
    return click.option(
        "--by",
        metavar="NAME",
        multiple=True,
        default=[default],
        show_default=True,
        help=f"{listed([*DIMENSIONS, *more], 20).replace(' and ', ' or ')}. Repeatable.",
    )


def shortened(table: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The first rows, and one that sums the others."""
    if table.height <= MOST_ROWS + 1:
        return table
    rest = table.slice(MOST_ROWS)
    numbers = pl.selectors.float()
    others = rest.select(pl.when(numbers.null_count() == 0).then(numbers.sum()).name.keep())
    names = dict.fromkeys(by, "") | {by[0]: f"({number(rest.height)} others)"}
    others = others.with_columns(**{column: pl.lit(name) for column, name in names.items()})
    return pl.concat([table.head(MOST_ROWS), others], how="diagonal")
