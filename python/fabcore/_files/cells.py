"""A chunk's cells under the caller's own names. Each refusal names the place and the value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import polars as pl

from fabcore._files.chunk import Chunk, quoted, split_header
from fabcore._files.options import Locale
from fabcore.errors import InputError
from fabcore.wording import option

Fields = Mapping[str, Sequence[str]]
# Milliseconds from 1970 beyond which polars cannot write a time as text.
FAR_MS = 10**15


class UnsettledError(InputError):
    """A table cannot be read yet, but what follows it, or another file, may settle it."""


@dataclass(frozen=True)
class Cells:
    """`fields` gives each column the headers it may have, best first. A missing one is all null."""

    chunk: Chunk
    fields: Fields
    locale: Locale = field(default_factory=Locale)

    def __len__(self) -> int:
        return self.chunk.frame.height

    def __contains__(self, column: str) -> bool:
        return bool(self._headers(column))

    def _headers(self, column: str) -> list[str]:
        for name in self.fields.get(column, ()):
            if headers := self.chunk.headers_by_key.get(split_header(name)[1]):
                if len(headers) == 1 or ("[" in name and name in headers):
                    return [name] if name in headers else headers
                # A joined table may repeat a name. The main table has the most columns.
                sizes = Counter(split_header(header)[0] for header in self.chunk.frame.columns)
                owner = max((split_header(header)[0] for header in headers), key=sizes.__getitem__)
                return [header for header in headers if split_header(header)[0] == owner]
        return []

    def header(self, column: str) -> str:
        """Return the source's own name for a column."""
        return (self._headers(column) or self.fields.get(column) or [column])[0].strip()

    def _plain(self, values: pl.Series) -> pl.Series:
        dtype = values.dtype
        if dtype.is_nested() or dtype == pl.Object:
            place = f"{self.chunk.name}, column {values.name}"
            raise InputError(f"{place}: holds {dtype}; use text, numbers or times")
        if dtype == pl.Date:  # a cast would panic on a date beyond the calendar
            return (values.to_physical().cast(pl.Int64) * 86_400_000).cast(pl.Datetime("ms"))
        if dtype == pl.Duration:
            return values.dt.total_microseconds().cast(pl.String) + " µs"
        if dtype == pl.Binary:
            texts = [None if cell is None else cell.decode(errors="replace") for cell in values]
            return pl.Series(texts, dtype=pl.String)
        return values

    def raw(self, column: str) -> pl.Series:
        """Return a column in the source's own type. Two of one name must agree."""
        if not (headers := self._headers(column)):
            return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias(column)
        values, *namesakes = (self._plain(self.chunk.frame[header]) for header in headers)
        for namesake in (each.cast(pl.String) for each in namesakes):
            values = values.cast(pl.String)
            for row in (values != namesake).arg_true().head(1):
                advice = f"a second column of that name has {quoted(namesake[row])}; remove one"
                self.fail(row, column, advice)
            values = values.fill_null(namesake)
        return values.alias(column)

    def describe(self, index: int, column: str) -> str:
        cells = (self._plain(self.chunk.frame[h][index : index + 1]) for h in self._headers(column))
        cell = next((cell for cell in cells if cell.count()), pl.Series([None]))
        if isinstance(cell.dtype, pl.Datetime):  # it may lie beyond what Python can hold
            is_far = abs(cell.dt.epoch("ms").item()) > FAR_MS
            cell = cell.to_physical() if is_far else cell.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return f"{self.chunk.place(index, self.header(column))}: got {quoted(cell.item())}"

    def fail(self, index: int, column: str, advice: str, **values: Any) -> NoReturn:
        """Raise for a cell. With `values`, the advice is a template that they fill in."""
        template = "{cell}; " + (advice if values else "{advice}")
        cell = self.describe(index, column)
        place = {"file": self.chunk.name, "row": self.chunk.rows[index], "column": column}
        raise InputError(template, "bad_cell", cell=cell, advice=advice, **place, **values)

    def refuse(self, bad: pl.Series, column: str, advice: str, **values: Any) -> None:
        """Raise for the first row where `bad` is true."""
        if bad.any():
            self.fail(bad.arg_true()[0], column, advice, **values)

    def put_off(self, index: int, column: str, doubt: str, **choices: Sequence[str]) -> NoReturn:
        """Raise for a cell with two readings, which the values of a parameter choose between."""
        ways = " or ".join(option(name, value) for name in choices for value in choices[name])
        template, cell = "{cell}, {doubt}; settle it with {ways}", self.describe(index, column)
        raise UnsettledError(template, f"needs_{min(choices)}", cell=cell, doubt=doubt, ways=ways)
