"""Reading of the tables that go with telemetry but are not part of it: Spark jobs and queries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from fabcore import limits
from fabcore.errors import InputError, suggestion
from fabcore.telemetry.tables import Cells, Fields, Options, Source, read_cells
from fabcore.telemetry.tables.piece import quoted
from fabcore.wording import listed


def read_side_table(
    source: Source, columns: Fields, options: Options, notes: list[str], more: Fields | None = None
) -> Iterator[Cells]:
    """Yield a source's pieces. The caller's own headers may stand for `columns`, not for `more`."""
    for column in options.columns:
        if column not in columns:
            raise InputError(
                f'--column: got "{column}"; put one of {", ".join(columns)} before the "=".'
                f"{suggestion(column, columns)}"
            )
    given = source.frame if source.path is None else source.path
    cells = None
    for cells in read_cells(given, fields={**columns, **(more or {})}, options=options):
        if cells.piece.cut_short:
            notes.append(f"{source.name} is incomplete: {quoted(cells.piece.cut_short, 200)}.")
        yield replace(cells, piece=replace(cells.piece, name=source.name))
    if cells is None:
        raise InputError(f"{source.name}: the file is empty; export it again")


def require_columns(cells: Cells, columns: Sequence[str], table: str) -> None:
    if missing := [column for column in columns if column not in cells]:
        headers = [header.strip() for header in cells.piece.frame.columns if header.strip()]
        wanted = [cells.header(column) for column in missing]
        raise InputError(
            f"{cells.piece.name}: missing column {listed([quoted(name) for name in wanted])}, which"
            f' {table} needs; name yours with --column {missing[0]}="…".'
            f"{suggestion(wanted[0], headers)} Its columns are"
            f" {listed([quoted(header, 40) for header in headers], 20)}."
        )


def checked_times(cells: Cells, column: str, required: bool = True) -> pl.Series:
    times = cells.time(column)
    if required:
        cells.refuse(times.is_null(), column, "it needs a value")
    first, last = limits.EARLIEST, limits.LATEST
    cells.refuse(
        ~times.is_between(first, last, closed="left"),
        column,
        f"use a time from {first:%Y-%m-%d} and before {last:%Y-%m-%d}",
    )
    return times
