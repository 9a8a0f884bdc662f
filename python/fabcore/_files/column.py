"""One column of a chunk, which can say where a cell stands, and the locale of its file."""

from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from fabcore._files.chunk import Chunk, quoted
from fabcore._files.options import Options
from fabcore.errors import InputError

NO_VALUE = ["", "null", "NULL", "None"]
# Milliseconds from 1970 beyond which a time has no spelling.
FAR_MS = 10**15


class UnsettledError(InputError):
    """A table cannot be read yet, but what follows it, or another file, may settle it."""


@dataclass
class Locale:
    """How one file writes dates and numbers, as far as its cells have shown. Options win."""

    options: Options = field(default_factory=Options)
    date_order: str | None = None
    # The marks in its dates, such as "//::M". Files that share them share an order.
    date_marks: str | None = None
    decimal_by_header: dict[str, str] = field(default_factory=dict)
    saw_local_times: bool = False
    saw_no_seconds: bool = False
    # The column that showed the order of day and month.
    telling_dates: pl.Series | None = None
    # Whether a cell's meaning may have depended on other rows, in any other way.
    used_other_rows: bool = False

    @classmethod
    def from_options(cls, options: Options) -> "Locale":
        return cls(options, options.date_order)


@dataclass(frozen=True)
class Column:
    chunk: Chunk
    header: str
    values: pl.Series

    def stripped(self) -> pl.Series:
        """The cells as trimmed text, null where they say nothing."""
        text = self.values.cast(pl.String).str.strip_chars()
        return text.set(text.is_in(NO_VALUE).fill_null(False), None)

    def describe(self, index: int) -> str:
        cell = self.values[index : index + 1]
        if isinstance(cell.dtype, pl.Datetime):  # it may lie beyond what Python can hold
            far = abs(cell.dt.epoch("ms").item() or 0) > FAR_MS
            cell = cell.to_physical() if far else cell.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        place = f"{self.chunk.name}, row {self.chunk.rows[index]}, column {self.header}"
        return f"{place}: got {quoted(cell.item())}"

    def fail(self, index: int, advice: str) -> NoReturn:
        raise InputError(f"{self.describe(index)}; {advice}")

    def refuse(self, bad: pl.Series, advice: str) -> None:
        """Raise for the first row where `bad` is true."""
        if bad.any():
            self.fail(bad.arg_true()[0], advice)
