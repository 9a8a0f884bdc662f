"""Typed columns from a chunk."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from fabcore._files import numbers, times
from fabcore._files.cells import Cells, Fields
from fabcore._files.chunk import Vocabulary, squash
from fabcore._files.containers import chunks_of
from fabcore._files.options import Locale, Options
from fabcore._files.sources import Source
from fabcore._native import columns as native
from fabcore._util import FORMULA_START, map_distinct

_NO_VALUE = ("", "null", "NULL", "None")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


class ChunkReader(Cells):
    """A chunk's cells as text, numbers and times."""

    def filter(self, keep: pl.Series) -> "ChunkReader":
        return ChunkReader(self.chunk.filter(keep.fill_null(False)), self.fields, self.locale)

    def _textual(self, column: str) -> pl.Series:
        values = self.raw(column)
        if values.dtype.is_float() and ((values := values.fill_nan(None)) % 1 == 0).all():
            values = values.cast(pl.Int64, strict=False)  # an id that a blank made a float
        return values if values.dtype in (pl.Categorical, pl.Enum) else values.cast(pl.String)

    def _tidied(self, values: pl.Series) -> pl.Series:
        """Return trimmed text, less the apostrophe that keeps a spreadsheet from running a cell."""
        values = values.cast(pl.String)
        if self.chunk.guards_formulas and values.str.starts_with("'").any():
            values = values.str.replace(f"^'({FORMULA_START})", "$1")
        return pl.Series(tidy).alias(values.name) if (tidy := native.tidied(values)) else values

    def text(self, column: str) -> pl.Series:
        """Return trimmed text, null where blank. With few distinct values, `label` is faster."""
        return self._tidied(self._textual(column))

    def label(self, column: str, clean: Callable[[pl.Expr], pl.Expr] | None = None) -> pl.Series:
        """Return `text` as a Categorical, with `clean` applied to each distinct value."""

        def tidy(distinct: pl.Series) -> pl.Series:
            text = self._tidied(distinct)
            text = text.to_frame().select(clean(pl.col(column))).to_series() if clean else text
            return text.cast(pl.Categorical)

        return map_distinct(self._textual(column), tidy)

    def choice(
        self, column: str, meanings: Mapping[str, Any], dtype: Any, advice: str | None
    ) -> pl.Series:
        """Return the meaning of each cell's squashed text. With no `advice`, others are null."""
        values = self._textual(column)

        def look_up(distinct: pl.Series) -> pl.Series:
            texts = distinct.cast(pl.String).fill_null("").to_list()
            unknown = [t for t in texts if squash(t) not in meanings and t.strip() not in _NO_VALUE]
            if advice and unknown:
                self.refuse(values.cast(pl.String).is_in(unknown), column, advice)
            return pl.Series([meanings.get(squash(text)) for text in texts], dtype=dtype)

        return map_distinct(values, look_up)

    def flag(self, column: str) -> pl.Series:
        if self.raw(column).dtype == pl.Boolean:
            return self.raw(column)
        return self.choice(column, _FLAGS, pl.Boolean, 'use "true" or "false"')

    def number(self, column: str, percent_sign: float | None = None) -> pl.Series:
        """Return floats, null where blank. `percent_sign` is what "1%" is worth, if allowed."""
        for header in self._headers(column) if column.endswith("_seconds") else ():
            if (given := self.chunk.frame[header]).dtype == pl.Duration:
                return given.dt.total_microseconds().alias(column) / 1e6
        return numbers.parse(self, column, percent_sign).alias(column)

    def time(self, column: str, always_utc: bool = False) -> pl.Series:
        """Return UTC times. One with no zone is in the caller's, unless `always_utc`."""
        return times.parse(self, column, always_utc).alias(column)

    def require_time_of_day(self, column: str) -> None:
        """Raise if the column holds only dates, or numbers that a spreadsheet has rounded."""
        advice = "it has no time of day, as when Excel saves a CSV; use the file as exported"
        for cells in (self.chunk.frame[header] for header in self._headers(column)):
            is_text = cells.dtype in (pl.String, pl.Enum)
            top = cells.head(100).cast(pl.String) if is_text else pl.Series(dtype=pl.String)
            if cells.dtype == pl.Date or native.read_times(top, None).lacks_clock:
                self.refuse(cells.is_not_null(), column, advice)


def read_chunks(source: Source, fields: Fields, options: Options) -> Iterator[ChunkReader]:
    """Yield each chunk of a source, seen through `fields` and the caller's own column names."""
    named = {column: (header,) for column, header in options.columns.items()}
    fields = {column: (*named.get(column, ()), *headers) for column, headers in fields.items()}
    vocabulary = Vocabulary(header for headers in fields.values() for header in headers)
    locale = Locale.from_options(options)
    return (ChunkReader(chunk, fields, locale) for chunk in chunks_of(source, vocabulary))
