"""A table of an answer, and the grid of text that the terminal and pages show of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from fabcore.answers.columns import Column, column_of


class Scope(NamedTuple):
    """The currency of an answer's amounts, and the period that it is about."""

    currency: str = "USD"
    start: datetime | None = None
    end: datetime | None = None


@dataclass(frozen=True)
class Table:
    """`rows` go whole to `Answer.tables`, JSON and files. The rest says what people see.

    Attributes:
        shown: The columns that the terminal and notebooks show, as names or as headers by name.
            `NAME_range` shows `NAME_low` to `NAME_high`. Without any, the table is not shown.
        view: What to show in place of `rows`, such as a selection or rows with a sentence each.
        totals: The columns that add up. They get a total, and a row for what is not shown.
        cells: How to show a column whose name does not say so.
        lead: A paragraph before the table.
        is_list: Show each row as a numbered paragraph, with a line per column.
    """

    name: str
    rows: pl.DataFrame
    shown: Sequence[str] | Mapping[str, str] = ()
    title: str = ""
    _: KW_ONLY
    view: pl.DataFrame | None = None
    totals: Sequence[str] = ()
    most_rows: int = 15
    money_decimals: int = 2
    cells: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    lead: str = ""
    is_list: bool = False


class Grid(NamedTuple):
    """A table as text. `figures` says which columns are aligned right."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: Sequence[bool]
    lead: str = ""
    is_list: bool = False


def sums_of(rows: pl.DataFrame, names: Sequence[str]) -> dict[str, Any]:
    """Return the sum of each column. One unknown value makes its sum unknown."""
    return {name: None if rows[name].has_nulls() else rows[name].sum() for name in names}


def _cell(column: Column, name: str, row: Mapping[str, Any]) -> str:
    if name in row:
        return column.cell(row[name])
    ends = (f"{name.removesuffix('range')}{end}" for end in ("low", "high"))
    return " to ".join(dict.fromkeys(column.cell(row[end]) for end in ends if end in row))


def grid_of(table: Table, currency: str = "USD") -> Grid:
    """Return the rows and columns of a table that people see."""
    rows = table.rows if table.view is None else table.view
    headers = table.shown if isinstance(table.shown, Mapping) else dict.fromkeys(table.shown, "")
    columns = {}
    for name, header in headers.items():
        own = name if name in rows.columns else name.removesuffix("range") + "low"
        column = column_of(own, rows.schema[own], currency, table.money_decimals)
        cell = table.cells.get(name, column.cell)
        columns[name] = column._replace(header=header or column.header, cell=cell)

    def line(row: Mapping[str, Any], label: str = "") -> list[str]:
        first, *others = (_cell(column, name, row) for name, column in columns.items())
        return [label or first, *others]

    # A row that stands for just one other row would save nothing.
    count = rows.height if rows.height == table.most_rows + 1 and table.totals else table.most_rows
    lines = [line(row) for row in rows.head(count).iter_rows(named=True)]
    if (rest := rows.slice(count)).height and lines:
        lines.append(line(sums_of(rest, table.totals), f"({rest.height:,} more)"))
    if table.totals and lines:
        lines.append(line(sums_of(rows, table.totals), "Total"))
    return Grid(
        table.title,
        [column.header for column in columns.values()],
        lines,
        [column.is_figure for column in columns.values()],
        table.lead,
        table.is_list,
    )
