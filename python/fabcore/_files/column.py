"""One column of a chunk, which can say where a cell stands, and the locale of its file."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import polars as pl

from fabcore._files.chunk import Chunk, quoted
from fabcore._files.options import Options
from fabcore.errors import InputError
from fabcore.wording import option

# Milliseconds from 1970 beyond which polars cannot write a time as text.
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
    saw_repeated_hour: bool = False
    # Whether other rows decided what a cell means, apart from the order of its date.
    used_other_rows: bool = False

    @classmethod
    def from_options(cls, options: Options) -> "Locale":
        return cls(options, options.date_order)


@dataclass(frozen=True)
class Column:
    chunk: Chunk
    header: str
    values: pl.Series

    def describe(self, index: int) -> str:
        cell = self.values[index : index + 1]
        if isinstance(cell.dtype, pl.Datetime):  # it may lie beyond what Python can hold
            is_far = abs(cell.dt.epoch("ms").item() or 0) > FAR_MS
            cell = cell.to_physical() if is_far else cell.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        place = f"{self.chunk.name}, row {self.chunk.rows[index]}, column {self.header}"
        return f"{place}: got {quoted(cell.item())}"

    def fail(self, index: int, advice: str, **values: Any) -> NoReturn:
        """Raise for a cell. With `values`, the advice is a template that they fill in."""
        template = "{cell}; " + (advice if values else "{advice}")
        place = {"file": self.chunk.name, "row": self.chunk.rows[index], "column": self.header}
        cell = self.describe(index)
        raise InputError(template, "bad_cell", cell=cell, advice=advice, **place, **values)

    def refuse(self, bad: pl.Series, advice: str, **values: Any) -> None:
        """Raise for the first row where `bad` is true."""
        if bad.any():
            self.fail(bad.arg_true()[0], advice, **values)

    def put_off(self, index: int, doubt: str, parameter: str, *choices: str) -> NoReturn:
        """Raise for a cell that has two readings, which a parameter chooses between."""
        template = "{cell}, {doubt}; settle it with {choices}"
        ways = " or ".join(option(parameter, choice) for choice in choices)
        cell = self.describe(index)
        raise UnsettledError(template, f"needs_{parameter}", cell=cell, doubt=doubt, choices=ways)
