"""Numbers as people write them. Rust reads a column under both decimal marks; this picks one."""

from dataclasses import replace

import polars as pl

from fabcore._files.chunk import Chunk
from fabcore._files.column import Column, Locale
from fabcore._native import columns as native

_MARK_NAMES = {".": "point", ",": "comma"}
_WITNESS_ROWS = 10_000
_DOTTED_DATE = r"^\s*\d\d?\. ?\d\d?\. ?(?:\d{4}\b|\d\d,? \d\d?[:.]\d\d)"
_Readings = dict[str, native.Numbers]


def has_dotted_dates(frame: pl.DataFrame) -> bool:
    """Return whether dates look like 17.03.2026, as they do where the decimal mark is a comma."""
    top = frame.head(100).select(pl.col(pl.String))
    return any(column.str.contains(_DOTTED_DATE).any() for column in top)


def _readings(text: pl.Series, percent_sign: float | None) -> _Readings:
    return dict(zip(_MARK_NAMES, native.read_numbers(text, percent_sign), strict=True))


def _proven_marks(readings: _Readings) -> list[str]:
    """Return the marks that some cell needs, in the order of the first such cells."""
    proofs = [(r.first_proof, mark) for mark, r in readings.items() if r.first_proof is not None]
    return [mark for _, mark in sorted(proofs)]


def _marks_elsewhere(chunk: Chunk) -> set[str]:
    """Return the marks that the table's other figures need, whether they are read or not."""
    proven: set[str] = set()
    stored = chunk.stored_numbers
    for other in chunk.frame.select(pl.col(pl.String)):
        cells = other if stored is None else other.filter(stored[other.name].is_null())
        cells = cells.drop_nulls().head(_WITNESS_ROWS)
        if cells.str.contains(r"^[-+\d\s.,%]*$").all() and "version" not in other.name.lower():
            proven.update(_proven_marks(_readings(cells, 1)))
    return proven


def _mark(column: Column, locale: Locale, readings: _Readings) -> str:
    """Return the column's decimal mark: as its cells show, or else the file's other columns."""
    marks, usual = locale.decimal_by_header, column.chunk.usual_decimal
    if proven := _proven_marks(readings):
        marks.setdefault(column.header, proven[0])
    as_point, as_comma = (pl.Series(reading.values) for reading in readings.values())
    is_ambiguous = (as_point != as_comma).fill_null(False)
    if not is_ambiguous.any():
        return marks.get(column.header, ".")
    known = marks.get(column.header)
    shown = {known} if known else set(marks.values()) or _marks_elsewhere(column.chunk)
    if usual:
        is_ambiguous &= column.values.str.contains(",", literal=True).fill_null(False)
    if len(shown) == 1:
        locale.used_other_rows |= shown != {usual} or bool(is_ambiguous.any())
        return shown.pop()
    for row in is_ambiguous.arg_true().head(1):
        doubt = f"which could be {as_point[row]:g} or {as_comma[row]:g}"
        column.put_off(row, doubt, "decimal", "point", "comma")
    return "."


def _from_text(column: Column, locale: Locale, percent_sign: float | None) -> pl.Series:
    readings = _readings(column.values, percent_sign)
    mark = locale.options.decimal or _mark(column, locale, readings)
    if (row := readings[mark].first_misfit) is not None:
        if not _proven_marks(_readings(column.values[row : row + 1], percent_sign)):
            column.fail(row, "use a number")
        advice = "the column's decimal mark is a {mark}; use one mark, or set {--decimal}"
        column.fail(row, advice, mark=_MARK_NAMES[mark])
    return pl.Series(readings[mark].values)


def parse(column: Column, locale: Locale, percent_sign: float | None = None) -> pl.Series:
    """Return floats, null where blank. `percent_sign` is what "1%" is worth, if it is allowed."""
    values = column.values
    if values.dtype.is_numeric() or values.null_count() == len(values):
        return values.cast(pl.Float64)
    if isinstance(values.dtype, pl.Duration):
        column.refuse(values.is_not_null(), "use a number")
    text = values.cast(pl.String)
    stored = column.chunk.stored_numbers
    if stored is None or column.header not in stored.columns:
        return _from_text(replace(column, values=text), locale, percent_sign)
    exact = stored[column.header]
    typed = replace(column, values=text.set(exact.is_not_null(), None))
    return _from_text(typed, locale, percent_sign).fill_null(exact)
