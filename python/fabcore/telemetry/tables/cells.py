"""Typed columns from a piece. Each refusal names the file, the row, the column and the value."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import polars as pl

from fabcore.errors import InputError
from fabcore.output import FORMULA_START
from fabcore.telemetry.options import Options, Zone
from fabcore.telemetry.tables import numbers, times
from fabcore.telemetry.tables.piece import Piece, quoted, split_header, squash

Fields = Mapping[str, Sequence[str]]
_TIME = pl.Datetime("us", "UTC")
_NO_VALUE = ["", "null", "NULL", "None"]
_TIME_ADVICE = "use a date and time such as 2026-03-17T09:00:00Z"
_MARK_NAMES = {".": "point", ",": "comma"}
_UNTIDY = r"[^ -~]|^ | $|^'"
_FAR_MS = 10**15


class UnsettledError(InputError):
    """A table cannot be read yet, but what follows it, or another file, may settle it."""


@dataclass
class Habits:
    """How one file writes dates and numbers, as far as the options and its cells have shown."""

    zone: Zone | None = None
    date_order: str | None = None
    decimal: str | None = None
    saw_local_times: bool = False
    saw_no_seconds: bool = False

    @classmethod
    def of(cls, options: Options) -> "Habits":
        return cls(options.zone, options.date_order, options.decimal)


def _tidy(text: str) -> str | None:
    plain = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0")
    return plain or None


@dataclass(frozen=True)
class Cells:
    """A piece seen through `fields`, which gives each column the headers it may have, best first.

    A column that the piece lacks reads as all null.
    """

    piece: Piece
    fields: Fields
    habits: Habits = field(default_factory=Habits)

    def __len__(self) -> int:
        return self.piece.frame.height

    def __contains__(self, column: str) -> bool:
        return bool(self._headers(column))

    def filter(self, keep: pl.Series) -> "Cells":
        return replace(self, piece=self.piece.filter(keep.fill_null(False)))

    def _headers(self, column: str) -> list[str]:
        for name in self.fields.get(column, ()):
            if found := self.piece.headers_by_key.get(split_header(name)[1]):
                if name in found:
                    return [header for header in found if header.strip() == name]
                if len(found) == 1:
                    return found
                # A joined table may repeat a name. The main table has the most columns.
                sizes = Counter(split_header(header)[0] for header in self.piece.frame.columns)
                owner = max((split_header(header)[0] for header in found), key=sizes.__getitem__)
                return [header for header in found if split_header(header)[0] == owner]
        return []

    def header(self, column: str) -> str:
        """The source's own name for a column."""
        return (self._headers(column) or self.fields.get(column) or [column])[0].strip()

    def raw(self, column: str) -> pl.Series:
        found = [self.piece.frame[header] for header in self._headers(column)]
        if not found:
            return pl.Series(column, dtype=pl.String).extend_constant(None, len(self))
        values = found[0]
        if values.dtype.is_nested() or values.dtype == pl.Object:
            raise InputError(
                f"{self.piece.name}, column {values.name}: holds {values.dtype}; use plain values"
            )
        for twin in found[1:]:
            values, twin = values.cast(pl.String), twin.cast(pl.String)
            if len(clashes := (values != twin).arg_true()):
                raise InputError(
                    f"{self.place(clashes[0])}, column {self.header(column)}: two columns of this"
                    f" name hold {quoted(values[clashes[0]])} and {quoted(twin[clashes[0]])};"
                    " remove one"
                )
            values = values.fill_null(twin)
        return values.alias(column)

    def place(self, index: int) -> str:
        return f"{self.piece.name}, row {self.piece.rows[index]}"

    def describe(self, index: int, column: str) -> str:
        cell = self.raw(column)[index : index + 1]
        if isinstance(cell.dtype, pl.Datetime):  # it may lie beyond what Python can hold
            in_ms = cell.dt.epoch("ms").item()
            far = in_ms is not None and abs(in_ms) > _FAR_MS
            cell = cell.to_physical() if far else cell.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return f"{self.place(index)}, column {self.header(column)}: got {quoted(cell.item())}"

    def fail(self, index: int, column: str, advice: str) -> NoReturn:
        raise InputError(f"{self.describe(index, column)}; {advice}")

    def refuse(self, bad: pl.Series, column: str, advice: str) -> None:
        """Raise for the first row where `bad` is true."""
        if bad.any():
            self.fail(bad.arg_true()[0], column, advice)

    def _strings(self, column: str) -> pl.Series:
        values = self.raw(column)
        if values.dtype.is_float() and (values.fill_nan(None) % 1 == 0).all():
            values = values.cast(pl.Int64, strict=False)  # an id that a blank made a float
        return values.cast(pl.String)

    def text(self, column: str) -> pl.Series:
        """Trimmed text, null where blank. With few distinct values, `label` is faster."""
        values = self._strings(column)
        if values.str.contains(f"{_UNTIDY}|^$").any():
            return self._tidied(values, values.unique())
        return values

    def label(self, column: str) -> pl.Series:
        """The same as `text`, as a Categorical."""
        values = self._strings(column)
        compact = values.cast(pl.Categorical)
        tidied = self._tidied(values, compact.unique().cast(pl.String))
        return compact if tidied is values else tidied.cast(pl.Categorical)

    @staticmethod
    def _tidied(values: pl.Series, distinct: pl.Series) -> pl.Series:
        odd = distinct.filter(distinct.str.contains(f"{_UNTIDY}|^$"))
        unguarded = odd.str.replace(f"^'({FORMULA_START})", "$1")
        changes = {old: _tidy(new) for old, new in zip(odd, unguarded, strict=True)}
        changes = {old: new for old, new in changes.items() if old != new}
        return values.replace(changes) if changes else values

    def choice(
        self, column: str, meanings: Mapping[str, Any], dtype: Any, advice: str | None
    ) -> pl.Series:
        """Look each cell up by its squashed text. With no `advice`, an unknown one is null."""
        values = self._strings(column)
        result = pl.Series(column, dtype=dtype).extend_constant(None, len(self))
        distinct = values.unique(maintain_order=True).drop_nulls()
        found = {}
        for text in distinct:
            if (key := squash(text)) in meanings:
                found[text] = meanings[key]
            elif advice and text.strip() not in _NO_VALUE:
                self.refuse(values == text, column, advice)
        if not found:
            return result
        codes = values.cast(pl.Enum(list(found)), strict=False).to_physical()
        return pl.Series(column, list(found.values()), dtype).gather(codes)

    def flag(self, column: str) -> pl.Series:
        meanings = dict.fromkeys(("true", "yes", "1"), True)
        meanings |= dict.fromkeys(("false", "no", "0"), False)
        return self.choice(column, meanings, pl.Boolean, 'use "true" or "false"')

    def _stored_numbers(self, column: str) -> pl.Series | None:
        stored, headers = self.piece.stored_numbers, self._headers(column)
        return (
            stored[headers[0]]
            if stored is not None and headers[:1] and headers[0] in stored
            else None
        )

    def number(self, column: str, percent_sign: float | None = None) -> pl.Series:
        """Floats, null where blank. `percent_sign` is what "1%" is worth, where it is allowed."""
        values = self.raw(column)
        if values.dtype.is_numeric() or values.null_count() == len(values):
            return values.cast(pl.Float64)
        if isinstance(values.dtype, pl.Duration) and column.endswith("_seconds"):
            return values.dt.total_microseconds() / 1e6
        text = values.cast(pl.String)
        stored = self._stored_numbers(column)
        if stored is not None:
            text = text.set(stored.is_not_null(), None)
        parsed = self._parse_numbers(column, text, percent_sign)
        return parsed if stored is None else parsed.fill_null(stored)

    def _parse_numbers(self, column: str, text: pl.Series, percent_sign: float | None) -> pl.Series:
        habits = self.habits
        plain = text.cast(pl.Float64, strict=False)
        if plain.null_count() == text.null_count() and habits.decimal != ",":
            if habits.decimal is None and numbers.proves_point(text):
                habits.decimal = "."
            if habits.decimal:
                return plain
        text = text.str.strip_chars().str.replace("−", "-", literal=True)
        text = text.set(text.is_in(_NO_VALUE).fill_null(False), None)
        has_sign = text.str.ends_with("%").fill_null(False)
        if percent_sign:
            text = text.str.strip_suffix("%").str.strip_chars()
        by_mark = numbers.readings(text)
        if habits.decimal is None:
            proven = numbers.proven_marks(by_mark)
            habits.decimal = min(proven, key=proven.__getitem__, default=None)
        mark = habits.decimal or self._unproven_mark(column, text, by_mark)
        parsed = by_mark[mark]
        bad = parsed.is_null() & text.is_not_null()
        if bad.any():
            index = bad.arg_true()[0]
            is_other = any(reading[index] is not None for reading in by_mark.values())
            mixed = f"use a decimal {_MARK_NAMES[mark]} throughout, or set --decimal"
            self.fail(index, column, mixed if is_other else "use a number")
        return parsed.zip_with(~has_sign, parsed * (percent_sign or 1))

    def _unproven_mark(self, column: str, text: pl.Series, by_mark: dict[str, pl.Series]) -> str:
        """No cell of this column needs either mark, so ask the table's other figures."""
        differs = (by_mark["."] != by_mark[","]).fill_null(False)
        if not differs.any():
            return "."
        proven: set[str] = set()
        stored = self.piece.stored_numbers
        for other in self.piece.frame.select(pl.col(pl.String)):
            cells = other if stored is None else other.filter(stored[other.name].is_null())
            cells = cells.drop_nulls().head(10_000).str.strip_chars(" %")
            is_figures = cells.str.contains(r"^[-+\d\s.,]*$").all()
            if is_figures and "version" not in other.name.lower():
                proven |= set(numbers.proven_marks(numbers.readings(cells)))
        if len(proven) == 1:
            self.habits.decimal = proven.pop()
            return self.habits.decimal
        if self.piece.usual_decimal:
            differs &= text.str.contains(",", literal=True).fill_null(False)
            if not differs.any():
                return self.piece.usual_decimal
        index = differs.arg_true()[0]
        raise UnsettledError(
            f"{self.describe(index, column)}, which could be {by_mark['.'][index]:g} or"
            f" {by_mark[','][index]:g}; settle it with --decimal point or --decimal comma"
            ' (decimal="point" in Python)'
        )

    def time(self, column: str, always_utc: bool = False) -> pl.Series:
        """UTC times, null where blank. One with no zone is in the caller's, unless `always_utc`."""
        values = self.raw(column)
        if values.null_count() == len(values):
            return pl.Series(column, dtype=_TIME).extend_constant(None, len(values))
        is_utc: pl.Series | bool = False
        if isinstance(values.dtype, pl.Datetime):
            if values.dtype.time_unit == "ms":
                self.refuse(values.to_physical().abs() > _FAR_MS, column, _TIME_ADVICE)
            is_utc = values.dtype.time_zone is not None
            naive = values.dt.epoch("us").cast(times.NAIVE)
        elif values.dtype == pl.Date:
            naive = values.cast(times.NAIVE)
        elif fast := times.from_iso(values.cast(pl.String)):
            naive, is_utc = fast
        else:
            naive, is_utc = self._parse_times(column, values)
        utc = times.to_utc(naive, None).alias(column)
        if is_utc is True or (isinstance(is_utc, pl.Series) and is_utc.all()):
            return utc
        self.habits.saw_local_times = True
        if always_utc or self.habits.zone is None:
            return utc
        local = times.to_utc(naive, self.habits.zone)
        moved = utc.zip_with(is_utc.fill_null(True), local) if is_utc is not False else local
        self.refuse(
            moved.is_null() & naive.is_not_null(),
            column,
            f"clocks in {self.habits.zone} skip or repeat that time; give --timezone as a fixed"
            " offset such as +01:00",
        )
        return moved.alias(column)

    def _parse_times(self, column: str, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        text = values.cast(pl.String).str.strip_chars()
        text = text.set(text.is_in(_NO_VALUE).fill_null(False), None)
        parts = times.split(text)
        habits = self.habits
        if habits.date_order is None:
            proven = times.proven_orders(parts)
            habits.date_order = min(proven, key=proven.__getitem__, default=None)
        if habits.date_order is None and len(doubts := times.swappable(parts).arg_true()):
            raise UnsettledError(
                f"{self.describe(doubts[0], column)}, where day and month could be swapped;"
                ' settle it with --date-order dmy or --date-order mdy (date_order="dmy" in Python)'
            )
        found = times.assemble(parts, habits.date_order or "dmy")
        habits.saw_no_seconds |= bool(parts["minute"].count() and not parts["second"].count())
        figures = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        counted = times.from_numbers(figures)
        naive = found["time"].fill_null(counted["time"])
        if len(bad := (naive.is_null() & text.is_not_null()).arg_true()):
            is_other = times.proven_orders(parts[bad[0] : bad[0] + 1]).keys() - {habits.date_order}
            mixed = f"use the order {habits.date_order} throughout, or set --date-order"
            self.fail(bad[0], column, mixed if is_other else _TIME_ADVICE)
        is_utc = counted["is_utc"].fill_null(found["is_utc"])
        return naive, is_utc.set(naive.is_null(), None)
