"""Numbers as people write them: either decimal mark, grouped thousands, a percent sign."""

from dataclasses import replace

import polars as pl

from fabcore._files.chunk import Chunk
from fabcore._files.column import Column, Locale, UnsettledError
from fabcore.wording import option

# Spaces and apostrophes group thousands under either mark.
_GROUP = r"[\s'’]"
_MARK_NAMES = {".": "point", ",": "comma"}
# A plain number in which the point cannot stand between thousands.
_NEEDS_POINT = r"^[-+]?(?:0|\d{4,})?\.|\.(?:\d{0,2}|\d{4,})$|\..*[eE]"
_WITNESS_ROWS = 10_000
_DOTTED_DATE = r"^\s*\d\d?\. ?\d\d?\. ?(?:\d{4}\b|\d\d,? \d\d?[:.]\d\d)"


def has_dotted_dates(frame: pl.DataFrame) -> bool:
    """Most of those who write 17.03.2026 also write a decimal comma."""
    top = frame.head(100).select(pl.col(pl.String))
    return any(column.str.contains(_DOTTED_DATE).any() for column in top)


def _pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    return rf"^[-+]?(?:(?:{grouped}{lakhs}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


def _readings(text: pl.Series) -> dict[str, pl.Series]:
    """Read the cells under each decimal mark. A cell that is no number under a mark is null."""
    found = {}
    for decimal, group in ((".", ","), (",", r"\.")):
        plain = text.str.replace_all(f"{group}|{_GROUP}", "").str.replace(",", ".", literal=True)
        values = plain.cast(pl.Float64, strict=False)
        found[decimal] = values.set(~text.str.contains(_pattern(decimal)).fill_null(False), None)
    return found


def _proven_marks(by_mark: dict[str, pl.Series]) -> list[str]:
    """The marks that some cell needs, in the order of the first such cells."""
    first = {}
    for mark, other in ((".", ","), (",", ".")):
        if len(only := (by_mark[mark].is_not_null() & by_mark[other].is_null()).arg_true()):
            first[mark] = only[0]
    return sorted(first, key=first.__getitem__)


def _marks_elsewhere(chunk: Chunk) -> set[str]:
    """What the table's other figures show, read or not."""
    proven: set[str] = set()
    stored = chunk.stored_numbers
    for other in chunk.frame.select(pl.col(pl.String)):
        cells = other if stored is None else other.filter(stored[other.name].is_null())
        cells = cells.drop_nulls().head(_WITNESS_ROWS).str.strip_chars(" %")
        if cells.str.contains(r"^[-+\d\s.,]*$").all() and "version" not in other.name.lower():
            proven.update(_proven_marks(_readings(cells)))
    return proven


def _unproven_mark(column: Column, locale: Locale, by_mark: dict[str, pl.Series]) -> str:
    differs = (by_mark["."] != by_mark[","]).fill_null(False)
    if not differs.any():
        return "."
    shown = set(locale.decimal_by_header.values()) or _marks_elsewhere(column.chunk)
    if len(shown) == 1:
        return shown.pop()
    if column.chunk.usual_decimal:
        differs &= column.values.str.contains(",", literal=True).fill_null(False)
        if not differs.any():
            return column.chunk.usual_decimal
    index = differs.arg_true()[0]
    raise UnsettledError(
        f"{column.describe(index)}, which could be {by_mark['.'][index]:g} or"
        f" {by_mark[','][index]:g}; settle it with {option('decimal', 'point')} or"
        f" {option('decimal', 'comma')}"
    )


def _from_text(column: Column, locale: Locale, percent_sign: float | None) -> pl.Series:
    text, marks = column.values, locale.decimal_by_header
    mark = locale.options.decimal or marks.get(column.header)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():
        if mark == "." or not text.str.contains(".", literal=True).any():
            return plain
        if mark is None and text.str.contains(_NEEDS_POINT).any():
            marks[column.header] = "."
            return plain
    locale.used_other_rows |= locale.options.decimal is None
    text = column.stripped().str.replace("−", "-", literal=True)
    has_sign = text.str.ends_with("%").fill_null(False)
    by_mark = _readings(text.str.strip_suffix("%").str.strip_chars() if percent_sign else text)
    if mark is None and (proven := _proven_marks(by_mark)):
        mark = marks[column.header] = proven[0]
    mark = mark or _unproven_mark(column, locale, by_mark)
    parsed = by_mark[mark]
    if len(bad := (parsed.is_null() & text.is_not_null()).arg_true()):
        is_other = any(reading[bad[0]] is not None for reading in by_mark.values())
        mixed = (
            f"the column's decimal mark is a {_MARK_NAMES[mark]}; use one mark, or set"
            f" {option('decimal')}"
        )
        column.fail(bad[0], mixed if is_other else "use a number")
    return parsed.zip_with(~has_sign, parsed * (percent_sign or 1))


def parse(column: Column, locale: Locale, percent_sign: float | None = None) -> pl.Series:
    """Floats, null where blank. `percent_sign` is what "1%" is worth, where it is allowed."""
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
