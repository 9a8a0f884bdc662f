"""Rows of many parts, numbered through, so that they can be compared and some dropped."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import polars as pl

from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, ParsedRows, Tally, Trust
from fabcore.telemetry.schema import OPERATIONS, conform, stacked
from fabcore.timepoints import TIME
from fabcore.wording import zoned

_FOR_THE_MERGE = {
    "_begun": TIME,
    "_window": TIME,
    "_timepoint": pl.String(),
    TO_THE_MINUTE: pl.Boolean(),
}
ROW = "_row"
EXPORT = "_export"
TRUST = "_trust"
ID = "operation_id"
NAMES = ("capacity", "workspace", "item", "operation", "user")
IS_TOTAL = pl.col(TRUST) >= int(Trust.MODEL)
IN_PROGRESS = "(?i)^in ?progress"
# Below this, a frame costs more in calls than in rows.
SMALL_FRAME_ROWS = 10_000
REPEATED = "Counted {} once that overlapping exports repeat."


def count_repeats(n: int, tally: Tally) -> None:
    tally.count(n, "repeats", "Counted {n:# row} once that overlapping exports repeat.")


def in_runs(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield the same rows, with like neighbours among the small frames joined."""

    def likeness(frame: pl.DataFrame) -> object:
        # Older polars cannot join categories that were coded apart.
        dtypes = frame.dtypes
        is_joinable = frame.height < SMALL_FRAME_ROWS and pl.Categorical not in dtypes
        return (frame.columns, dtypes) if is_joinable else object()

    for _, run in groupby(frames, likeness):
        first, *others = run
        yield pl.concat([first, *others], rechunk=True) if others else first


def stack(frames: Sequence[pl.DataFrame], columns: Iterable[str] | None = None) -> pl.DataFrame:
    """Concatenate those of the columns that some frame has, with text as plain strings."""
    frames = list(in_runs(frames))
    types = {name: dtype for frame in frames for name, dtype in frame.schema.items()}
    wanted = {
        name: pl.String() if types[name] == pl.Categorical else types[name]
        for name in (types if columns is None else columns)
        if name in types
    }
    return pl.concat((conform(frame, wanted) for frame in frames), rechunk=False)


def types_of(*names: str) -> dict[str, pl.DataType]:
    """Return the types of operations' columns, and of those that serve only the merge."""
    return {name: (OPERATIONS | _FOR_THE_MERGE)[name] for name in names}


def shared_columns(parts: Sequence[ParsedRows], columns: Iterable[str]) -> list[str]:
    """Return those of the columns that every part has values in."""
    return [c for c in columns if all(c in p.frame.columns and p.frame[c].count() for p in parts)]


def quote_row(source: str, line: int, row: Mapping[str, Any]) -> str:
    """Return where an operation stands and what it holds, for a message."""
    name, start = row.get("item") or row.get("operation") or row["kind"], zoned(row["start"])
    return f"{source}, row {line} ({name}, {start}, {row['cu_seconds']:g} CU-seconds)"


class Pool:
    def __init__(self, parts: Iterable[ParsedRows]) -> None:
        self.parts = [part for part in parts if part.frame.height]
        self._starts = list(accumulate((part.frame.height for part in self.parts), initial=0))
        self._exports = {
            key: n for n, key in enumerate({(p.source, p.table): 0 for p in self.parts})
        }

    @property
    def has_several_exports(self) -> bool:
        return len(self._exports) > 1

    def rows(self, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """Return these columns, with each row's number, its export's and its format's trust."""
        heights = np.diff(self._starts)
        exports = np.array([self._exports[p.source, p.table] for p in self.parts], np.uint32)
        trusts = np.array([part.format.trust for part in self.parts], np.uint8)
        own = [pl.Series(EXPORT, exports.repeat(heights)), pl.Series(TRUST, trusts.repeat(heights))]
        rows = stacked(in_runs(part.frame for part in self.parts), types)
        return rows.hstack(own).with_row_index(ROW)

    def quote(self, row: int) -> str:
        """Return where a numbered row stands and what it holds."""
        number = bisect_right(self._starts, row) - 1
        part = self.parts[number]
        values = part.frame.row(row - self._starts[number], named=True)
        return quote_row(part.source, values[LINE], values)

    def update(self, changed: pl.DataFrame) -> None:
        """Write the values of `changed` into the rows that it numbers."""
        for part, start in zip(self.parts, self._starts, strict=False):
            own = changed.filter(pl.col(ROW).is_between(start, start + part.frame.height - 1))
            own = own.sort(ROW)
            for new in own.drop(ROW) if own.height else ():
                if new.name in part.frame.columns:
                    old = part.frame[new.name].to_physical().clone()
                    written = old.scatter(own[ROW] - start, new.to_physical()).cast(new.dtype)
                    part.frame = part.frame.with_columns(written)

    def drop(self, rows: pl.Series) -> int:
        """Drop rows by number, which ends this pool's use. Returns how many."""
        if rows.is_empty():
            return 0
        keep = np.ones(self._starts[-1], bool)
        keep[rows.to_numpy()] = False
        for part, start in zip(self.parts, self._starts, strict=False):
            own = keep[start : start + part.frame.height]
            if dropped := len(own) - int(own.sum()):
                part.frame = part.frame.filter(pl.Series(own))
                part.duplicates += dropped
        return len(keep) - int(keep.sum())


def occurrence(keys: Sequence[str | pl.Expr]) -> pl.Expr:
    """Return 0 for the first row of each key, 1 for the second, and so on."""
    return (pl.col(ROW).cum_count().over(keys) - 1).alias("_occurrence")


def repeats_across_exports(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """Return the rows that another export also has, keeping the dearest copy of each.

    Rows of one export with equal keys are different things, so the dearest of each export are
    compared, then the second dearest, and so on.
    """
    ranked = rows.sort(["cu_seconds", ROW], descending=[True, False])
    ranked = ranked.with_columns(occurrence([*keys, EXPORT]))
    return ranked.filter(occurrence([*keys, "_occurrence"]) > 0)[ROW]
