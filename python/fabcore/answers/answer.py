"""What every question returns."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, timezone, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, overload

import msgspec
import polars as pl

from fabcore._util import REPORT_SUFFIXES, TABLE_SUFFIXES, check_path, write_table, write_text
from fabcore.answers.html import html_of
from fabcore.answers.tables import Grid, Scope, Table, grid_of
from fabcore.answers.text import terminal_text
from fabcore.answers.workbook import write_workbook
from fabcore.wording import Caveat, local_zone, shown_zone

# It rises when a key is removed or changes its meaning, and not when one is added.
JSON_VERSION = 1
_MOST_NOTES = 3


def _plain(value: Any) -> Any:
    """Return a value in JSON's own types. Null means unknown, so infinity is text."""
    if isinstance(value, float):
        words = "Infinity" if value > 0 else "-Infinity" if value < 0 else None
        return float(value) if math.isfinite(value) else words
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, date | msgspec.Struct):
        return _plain(msgspec.to_builtins(value))
    if isinstance(value, pl.DataFrame):
        return _plain(value.to_dicts())
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        return _plain(value._asdict() if isinstance(value, tuple) else vars(value))  # type: ignore[attr-defined]
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, Iterable):
        return [_plain(each) for each in value]
    return _plain(value.item()) if hasattr(value, "item") else str(value)


class Answer:
    """A sentence, tables and notes, for the terminal, JSON, a workbook or a notebook.

    A subclass gives `caveats`, `_answer` and `_tables`. The methods are called each time that
    the answer is read, so that times and flags are worded for that reader.
    """

    if TYPE_CHECKING:

        @property
        def caveats(self) -> list[Caveat]:
            """What to know before trusting the figures, each with a stable `code`."""

    # The attributes that JSON holds besides the tables.
    _JSON_KEYS: ClassVar[Sequence[str]] = ()
    _PAGE: ClassVar[str] = "answer.html"
    _zone: ClassVar[tzinfo]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        answer = super().__new__(cls)
        object.__setattr__(answer, "_zone", shown_zone())
        return answer

    def _answer(self) -> str:
        raise NotImplementedError

    def _tables(self) -> Iterable[Table]:
        """Yield the tables. The first is the one that a file of one table gets."""
        return ()

    def _scope(self) -> Scope:
        return Scope()

    def _json(self) -> Mapping[str, Any]:
        """Return what JSON holds besides the tables, or in place of one."""
        return {name: getattr(self, name) for name in self._JSON_KEYS}

    def _in_zone(self) -> AbstractContextManager[None]:
        """Return a context with the reader's zone, or else that in which it was asked."""
        return local_zone(shown_zone(self._zone))

    def _grids(self) -> list[Grid]:
        currency = self._scope().currency
        return [grid_of(table, currency) for table in self._tables() if table.shown]

    @property
    def answer(self) -> str:
        """The answer, in a few sentences."""
        with self._in_zone():
            return self._answer()

    @property
    def notes(self) -> list[str]:
        """The sentences of `caveats`."""
        with self._in_zone():
            return list(dict.fromkeys(caveat.sentence for caveat in self.caveats))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The answer's tables by name, the main one first."""
        with self._in_zone():
            return {table.name: table.rows for table in self._tables()}

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: tables as lists of rows, and times in ISO 8601 and UTC."""
        caveats = [
            {"code": each.code, "weight": each.weight.name.lower(), "values": each.values}
            for each in self.caveats
        ]
        with self._in_zone():
            figures = {**self.tables, **self._json()}
        with local_zone(timezone.utc):
            whole = {"version": JSON_VERSION, "answer": self.answer, **figures, "notes": self.notes}
        plain: dict[str, Any] = _plain(whole | {"caveats": caveats})
        return plain

    def to_json(self) -> str:
        """Return `to_dict` as JSON."""
        return msgspec.json.format(msgspec.json.encode(self.to_dict())).decode() + "\n"

    def to_text(self, all_notes: bool = True, is_terminal: bool = False) -> str:
        """Return what the command prints, with all notes or the three that matter most."""
        with self._in_zone():
            ranked = sorted(self.caveats, key=lambda caveat: -caveat.weight)
            notes = list(dict.fromkeys(caveat.sentence for caveat in ranked))
            shown = notes if all_notes else notes[:_MOST_NOTES]
            hidden = len(notes) - len(shown)
            return terminal_text(self.answer, self._grids(), shown, hidden, is_terminal)

    def write(self, path: str | os.PathLike[str]) -> Path:
        """Write all of it to .xlsx or .json, or the main table to .csv, .parquet or .jsonl."""
        check_path(path, TABLE_SUFFIXES)
        suffix = Path(path).suffix.lower()
        with self._in_zone():
            if suffix == ".xlsx":
                write_workbook(path, self.answer, [*self._tables()], self.notes, self._scope())
            elif suffix == ".json":
                write_text(self.to_json(), path)
            else:
                write_table(next(iter(self.tables.values()), pl.DataFrame()), path)
        return Path(path)

    @overload
    def report(self, path: None = None) -> str: ...
    @overload
    def report(self, path: str | os.PathLike[str]) -> Path: ...
    def report(self, path: str | os.PathLike[str] | None = None) -> str | Path:
        """Write one HTML file that works offline and return its path, or return the HTML."""
        with self._in_zone():
            if path is None:
                return self._page()
            check_path(path, REPORT_SUFFIXES)
            write_text(self._page(), path)
        return Path(path)

    def _page(self) -> str:
        return html_of("fabcore.report", self._PAGE, subject=self, grids=self._grids())

    def _repr_html_(self) -> str:
        with self._in_zone():
            return html_of("fabcore.answers", "notebook.html", subject=self, grids=self._grids())

    def __repr__(self) -> str:
        return f"<fabcore.{type(self).__name__}: {self.answer}>"
