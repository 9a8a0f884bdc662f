"""Typed columns from a chunk. Each refusal names the file, the row, the column and the value."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import polars as pl

from fabcore._files import numbers, times
from fabcore._files.chunk import Chunk, Vocabulary, quoted, split_header, squash
from fabcore._files.column import Column, Locale
from fabcore._files.containers import chunks_of
from fabcore._files.options import Options
from fabcore._files.sources import Source
from fabcore._native import columns as native
from fabcore._util import FORMULA_START, map_distinct
from fabcore.errors import InputError

Fields = Mapping[str, Sequence[str]]
_MAY_NEED_TIDYING = r"^(?:[ ']|$)| $|[^ -~]"
_NO_VALUE = ("", "null", "NULL", "None")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def _tidy(text: str) -> str | None:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0") or None


def _tidied(values: pl.Series, chunk: Chunk) -> pl.Series:
    """Return trimmed text, less the apostrophe that keeps a spreadsheet from running a cell."""
    values = values.cast(pl.String)
    odd = values.filter(values.str.contains(_MAY_NEED_TIDYING))
    if odd.is_empty():
        return values
    odd = odd.unique()
    unguarded = odd.str.replace(f"^'({FORMULA_START})", "$1") if chunk.guards_formulas else odd
    pairs = ((old, _tidy(new)) for old, new in zip(odd, unguarded, strict=True))
    changes = {old: new for old, new in pairs if old != new}
    return values.replace(changes) if changes else values


@dataclass(frozen=True)
class ChunkReader:
    """A chunk seen through `fields`, which gives each column the headers it may have, best first.

    A column that the chunk lacks reads as all null.
    """

    chunk: Chunk
    fields: Fields
    locale: Locale = field(default_factory=Locale)

    def __len__(self) -> int:
        return self.chunk.frame.height

    def __contains__(self, column: str) -> bool:
        return bool(self._headers(column))

    def filter(self, keep: pl.Series) -> "ChunkReader":
        return replace(self, chunk=self.chunk.filter(keep.fill_null(False)))

    def _headers(self, column: str) -> list[str]:
        for name in self.fields.get(column, ()):
            if found := self.chunk.headers_by_key.get(split_header(name)[1]):
                if len(found) == 1 or ("[" in name and name in found):
                    return [name] if name in found else found
                # A joined table may repeat a name. The main table has the most columns.
                sizes = Counter(split_header(header)[0] for header in self.chunk.frame.columns)
                owner = max((split_header(header)[0] for header in found), key=sizes.__getitem__)
                return [header for header in found if split_header(header)[0] == owner]
        return []

    def header(self, column: str) -> str:
        """Return the source's own name for a column."""
        return (self._headers(column) or self.fields.get(column) or [column])[0].strip()

    def _unusable(self, values: pl.Series) -> InputError:
        place = f"{self.chunk.name}, column {values.name}"
        return InputError(f"{place}: holds {values.dtype}; use text, numbers or times")

    def _plain(self, values: pl.Series) -> pl.Series:
        dtype = values.dtype
        if dtype.is_nested() or dtype == pl.Object:
            raise self._unusable(values)
        if dtype == pl.Date:  # a cast would panic on a date beyond the calendar
            return (values.to_physical().cast(pl.Int64) * 86_400_000).cast(pl.Datetime("ms"))
        try:
            return values.cast(pl.String) if dtype == pl.Binary else values
        except pl.exceptions.PolarsError as error:
            raise self._unusable(values) from error

    def raw(self, column: str) -> pl.Series:
        found = [self._plain(self.chunk.frame[header]) for header in self._headers(column)]
        if not found:
            return pl.Series(column, dtype=pl.String).extend_constant(None, len(self))
        values = found[0]
        for namesake in found[1:]:
            values, namesake = values.cast(pl.String), namesake.cast(pl.String)
            if len(clashes := (values != namesake).arg_true()):
                advice = (
                    f"a second column of that name has {quoted(namesake[clashes[0]])}; remove one"
                )
                Column(self.chunk, self.header(column), values).fail(clashes[0], advice)
            values = values.fill_null(namesake)
        return values.alias(column)

    def _column(self, column: str) -> Column:
        return Column(self.chunk, self.header(column), self.raw(column))

    def place(self, index: int) -> str:
        return f"{self.chunk.name}, row {self.chunk.rows[index]}"

    def describe(self, index: int, column: str) -> str:
        return self._column(column).describe(index)

    def fail(self, index: int, column: str, advice: str, **values: Any) -> NoReturn:
        """Raise for a cell. With `values`, the advice is a template that they fill in."""
        self._column(column).fail(index, advice, **values)

    def refuse(self, bad: pl.Series, column: str, advice: str, **values: Any) -> None:
        """Raise for the first row where `bad` is true."""
        if bad.any():
            self.fail(bad.arg_true()[0], column, advice, **values)

    def _textual(self, column: str) -> pl.Series:
        values = self.raw(column)
        if isinstance(values.dtype, pl.Categorical | pl.Enum):
            return values
        if isinstance(values.dtype, pl.Duration):
            raise self._unusable(values)
        if values.dtype.is_float():
            values = values.fill_nan(None)
            if (values % 1 == 0).all():
                values = values.cast(pl.Int64, strict=False)  # an id that a blank made a float
        return values.cast(pl.String)

    def text(self, column: str) -> pl.Series:
        """Return trimmed text, null where blank. With few distinct values, `label` is faster."""
        return _tidied(self._textual(column), self.chunk)

    def label(self, column: str, clean: Callable[[pl.Expr], pl.Expr] | None = None) -> pl.Series:
        """Return `text` as a Categorical, with `clean` applied to each distinct value."""

        def tidy(distinct: pl.Series) -> pl.Series:
            text = _tidied(distinct, self.chunk)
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
        reader = self._column(column)
        if isinstance(reader.values.dtype, pl.Duration) and column.endswith("_seconds"):
            return reader.values.dt.total_microseconds() / 1e6
        return numbers.parse(reader, self.locale, percent_sign).alias(column)

    def time(self, column: str, always_utc: bool = False) -> pl.Series:
        """Return UTC times. One with no zone is in the caller's, unless `always_utc`."""
        return times.parse(self._column(column), self.locale, always_utc).alias(column)

    def require_time_of_day(self, column: str) -> None:
        """Raise if the column holds only dates, or numbers that a spreadsheet has rounded."""
        for header in self._headers(column)[:1]:
            cells = self.chunk.frame[header]
            top = cells.head(100).cast(pl.String) if cells.dtype in (pl.String, pl.Enum) else None
            if cells.dtype == pl.Date or (
                top is not None and native.read_times(top, None).lacks_clock
            ):
                advice = (
                    "it has no time of day, as when Excel saves a CSV; use the file as exported"
                )
                self.refuse(cells.is_not_null(), column, advice)


def read_chunks(source: Source, fields: Fields, options: Options) -> Iterator[ChunkReader]:
    """Yield each chunk of a source, seen through `fields` and the caller's own column names."""
    named = {column: (header,) for column, header in options.columns.items()}
    fields = {column: (*named.get(column, ()), *headers) for column, headers in fields.items()}
    vocabulary = Vocabulary(header for headers in fields.values() for header in headers)
    locale = Locale.from_options(options)
    for chunk in chunks_of(source, vocabulary):
        yield ChunkReader(chunk, fields, locale)
