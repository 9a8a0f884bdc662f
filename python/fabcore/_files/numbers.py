"""Numbers as people write them. Rust reads a column under both decimal marks; this picks one."""

import polars as pl

from fabcore._files.cells import Cells
from fabcore._files.chunk import Chunk
from fabcore._native import columns as native

_WITNESS_ROWS = 10_000
_MARKS = ("point", "comma")


def _marks_elsewhere(chunk: Chunk) -> set[str]:
    """Return the marks that the table's other figures need, whether they are read or not."""
    proven: set[str] = set()
    stored = chunk.stored_numbers
    for other in chunk.frame.select(pl.col(pl.String)):
        cells = other if stored is None else other.filter(stored[other.name].is_null())
        cells = cells.drop_nulls().head(_WITNESS_ROWS)
        if cells.str.contains(r"^[-+\d\s.,%]*$").all() and "version" not in other.name.lower():
            proven.update(native.read_numbers(cells, 1).proven)
    return proven


def _mark(cells: Cells, column: str, text: pl.Series, readings: native.Numbers) -> str:
    """Return the column's decimal mark: as its cells show, or else the file's other columns."""
    marks, header = cells.locale.decimal_by_header, cells.header(column)
    for proven in readings.proven:
        marks.setdefault(header, proven)
    as_point, as_comma = (pl.Series(readings.values[mark]) for mark in _MARKS)
    in_doubt = (as_point != as_comma).fill_null(False)
    if not in_doubt.any():
        return marks.get(header, "point")
    in_file = {marks[header]} if header in marks else set(marks.values())
    shown = in_file or _marks_elsewhere(cells.chunk)
    if not cells.chunk.doubts_points:
        in_doubt &= text.str.contains(",", literal=True).fill_null(False)
    if len(shown) == 1:
        cells.locale.used_other_rows |= shown != {"point"} or bool(in_doubt.any())
        return shown.pop()
    for row in in_doubt.arg_true().head(1):
        doubt = f"which could be {as_point[row]:g} or {as_comma[row]:g}"
        cells.put_off(row, column, doubt, decimal=_MARKS)
    return "point"


def parse(cells: Cells, column: str, percent_sign: float | None) -> pl.Series:
    """Return floats, null where blank. A workbook's stored numbers are taken as they are."""
    values, stored = cells.raw(column), cells.chunk.stored_numbers
    if values.dtype.is_numeric() or not values.count():
        return values.cast(pl.Float64)
    exact = None if stored is None else stored.get_column(cells.header(column), default=None)
    text = values.cast(pl.String) if exact is None else values.set(exact.is_not_null(), None)
    readings = native.read_numbers(text, percent_sign)
    mark = cells.locale.options.decimal or _mark(cells, column, text, readings)
    if (row := readings.first_misfit[mark]) is not None:
        is_number = native.read_numbers(text[row : row + 1], percent_sign).proven
        mixed = "the column's decimal mark is a {mark}; use one mark, or set {--decimal}"
        cells.fail(row, column, mixed if is_number else "use a number", mark=mark)
    parsed = pl.Series(readings.values[mark])
    return parsed if exact is None else parsed.fill_null(exact)
