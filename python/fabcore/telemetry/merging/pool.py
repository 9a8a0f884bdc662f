"""Rows of many parts, numbered through, so that they can be compared and some dropped."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby

import numpy as np
import polars as pl

from fabcore.errors import InputError
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, ParsedRows, Tally, Trust
from fabcore.telemetry.schema import OPERATIONS, REQUIRED_OPERATIONS, stacked
from fabcore.timepoints import TIME
from fabcore.wording import zoned

ROW = "_row"
EXPORT = "_export"
TRUST = "_trust"
ID = "operation_id"
NAMES = ("capacity", "workspace", "item", "operation", "user")
IS_TOTAL = pl.col(TRUST) >= int(Trust.MODEL)
IN_PROGRESS = "(?i)^in ?progress"
# Below this, a frame costs more in calls than in rows.
_SMALL_ROWS = 10_000
# What tells operations apart. Those that start with `_` serve only the merge.
_FACTS = {name: OPERATIONS[name] for name in (*REQUIRED_OPERATIONS, *NAMES, ID, "status")}
_FACTS |= {"item_kind": pl.String(), "_timepoint": pl.String(), TO_THE_MINUTE: pl.Boolean()}
_FACTS |= {"_begun": TIME, "_window": TIME}


def in_runs(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield the same rows, with like neighbours among the small frames joined."""
    for _, alike in groupby(frames, lambda f: f.schema if f.height < _SMALL_ROWS else object()):
        run = list(alike)
        # Older polars cannot join categories that were coded apart.
        plain = (frame.cast({pl.Categorical: pl.String}) for frame in run)
        yield pl.concat(plain, rechunk=True) if len(run) > 1 else run[0]


class Pool:
    """The parts that have rows. An export is one table of one source."""

    def __init__(self, parts: Iterable[ParsedRows]) -> None:
        self.parts = [part for part in parts if part.frame.height]
        self._starts = list(accumulate((part.frame.height for part in self.parts), initial=0))
        numbers: dict[tuple[str, int], int] = {}
        self._exports = [numbers.setdefault((p.source, p.table), len(numbers)) for p in self.parts]
        self.has_several_exports = len(numbers) > 1

    def shared(self, columns: Iterable[str]) -> list[str]:
        """Return those of the columns that every part has values in."""
        frames = [part.frame for part in self.parts]
        return [c for c in columns if all(c in own.columns and own[c].count() for own in frames)]

    def operations(self) -> pl.DataFrame:
        """Return the `rows` of operations, with all that tells them apart."""
        return self.rows(_FACTS).with_columns(
            pl.col(NAMES).fill_null(""),
            pl.col(TO_THE_MINUTE).fill_null(False),
            pl.col("_begun").fill_null(pl.col("start")),
        )

    def rows(self, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """Return these columns, with each row's number, its export's and its format's trust."""
        heights = np.diff(self._starts)
        exports = pl.Series(EXPORT, np.array(self._exports, np.uint32).repeat(heights))
        trusts = np.array([part.format.trust for part in self.parts], np.uint8).repeat(heights)
        rows = stacked(in_runs(part.frame for part in self.parts), types)
        return rows.hstack([exports, pl.Series(TRUST, trusts)]).with_row_index(ROW)

    def _quote(self, row: int) -> str:
        """Return where a numbered row stands and what it holds."""
        number = bisect_right(self._starts, row) - 1
        part = self.parts[number]
        values = part.frame.row(row - self._starts[number], named=True)
        name = values.get("item") or values.get("operation") or values["kind"]
        content = f"{name}, {zoned(values['start'])}, {values['cu_seconds']:g} CU-seconds"
        return f"{part.source}, row {values[LINE]} ({content})"

    def clash(self, first: int, second: int, problem: str) -> InputError:
        """Return the refusal of two numbered rows."""
        return InputError(f"{self._quote(first)} and {self._quote(second)} {problem}")

    def update(self, changed: pl.DataFrame) -> None:
        """Write the values of `changed` into the rows that it numbers."""
        for part, start in zip(self.parts, self._starts, strict=False):
            rows = part.frame.with_row_index(ROW, start)
            own = changed.select(name for name in changed.columns if name in rows.columns)
            if own[ROW].is_between(start, start + rows.height - 1).any():
                part.frame = rows.update(own, on=ROW, include_nulls=True).sort(ROW).drop(ROW)

    def drop_repeats(self, rows: pl.Series, tally: Tally) -> None:
        template = "Counted {n:# row} once that overlapping exports repeat."
        tally.count(self.drop(rows), "repeats", template)

    def drop(self, rows: pl.Series) -> int:
        """Drop rows by number, which ends this pool's use. Returns how many."""
        keep = np.ones(self._starts[-1], bool)
        keep[rows.to_numpy()] = False
        for part, start in zip(self.parts, self._starts, strict=False):
            own = keep[start : start + part.frame.height]
            if dropped := len(own) - int(own.sum()):
                part.frame = part.frame.filter(pl.Series(own))
                part.duplicates += dropped
        return len(keep) - int(keep.sum())


def without(rows: pl.DataFrame, *numbers: pl.Series) -> pl.DataFrame:
    return rows.join(pl.concat(numbers).to_frame(), on=ROW, how="anti").sort(ROW)


def occurrence(keys: Sequence[str | pl.Expr]) -> pl.Expr:
    """Return 0 for the first row of each key, 1 for the second, and so on."""
    return (pl.col(ROW).cum_count().over(keys) - 1).alias("_occurrence")


def repeats_across_exports(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """Return the rows that another export also has, keeping the dearest copy of each.

    Rows of one export with equal keys are different things, so the dearest of each export are
    compared, then the second dearest, and so on.
    """
    alike = rows.filter(rows.select(keys).hash_rows().is_duplicated())
    ranked = alike.sort(["cu_seconds", ROW], descending=[True, False])
    ranked = ranked.with_columns(occurrence([*keys, EXPORT]))
    return ranked.filter(occurrence([*keys, "_occurrence"]) > 0)[ROW]
