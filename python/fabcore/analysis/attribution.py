"""Whose usage a timepoint holds, and whose debt: the shares behind explain and chargeback.

A timepoint's excess belongs to that timepoint's usage in proportion. Burn-down, overage and
pauses take from all debtors in proportion. So every share is a weight per timepoint, summed over
an operation's window.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.throttling import BACKGROUND_WINDOW_TIMEPOINTS, TIMEPOINT_SECONDS
from fabcore.timepoints import timepoint_of

if TYPE_CHECKING:
    from fabcore.result import Result

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

UNNAMED = "(unnamed)"
UNATTRIBUTED = "(no operations)"
_UNITS_PER_MILLI = BACKGROUND_WINDOW_TIMEPOINTS


def named(columns: Sequence[str], unnamed: str = UNNAMED) -> pl.Expr:
    """The columns as text, with one name for all rows that have none."""
    return pl.col(columns).cast(pl.String).replace("", None).fill_null(unnamed)


def admitted(result: "Result", columns: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each capacity's billable rows that ran and cost something, in bounded batches."""
    counts = pl.col("outcome").is_in(["ran", "delayed"]) & (pl.col("replayed_cu_seconds") > 0)
    if "billable" in result.telemetry.columns:
        counts &= pl.col("billable").fill_null(True)
    traced = ("capacity", "on_demand", "opens", "length", "replayed_cu_seconds")
    kept = list(dict.fromkeys([*traced, *columns]))
    for batch in result.traced([*columns, "billable"]):
        present = [name for name in kept if name in batch.columns]
        rows = batch.lazy().filter(counts).select(present).collect()
        if len(result.jobs) > 1:
            for (name,), own in rows.partition_by("capacity", as_dict=True).items():
                yield str(name), own
        elif rows.height:
            yield result.capacities[0], rows


def sums(codes: NDArray[np.integer], amounts: Floats, count: int) -> Floats:
    return np.bincount(codes, amounts, count).astype(np.float64)


class Windows(NamedTuple):
    """Even spreads of usage. Times are rows of one capacity's timeline.

    A window runs from `begin` to `end`, where a pause may have cut it and billed `settled`.
    """

    owner: Ints
    begin: Ints
    end: Ints
    rate_cu_seconds: Floats
    settled_cu_seconds: Floats

    def take(self, rows: NDArray[np.bool_] | Ints | slice) -> "Windows":
        return Windows._make(column[rows] for column in self)

    def weighted(self, weights: Floats, first: int = 0) -> Floats:
        """Each window's usage times `weights`, which begin at the row `first`."""
        so_far = np.concatenate([[0.0], np.cumsum(weights)])
        begin, end = (
            so_far.take(edge - first if first else edge, mode="clip")
            for edge in (self.begin, self.end)
        )
        amounts: Floats = self.rate_cu_seconds * (end - begin)
        return amounts

    def by_owner(self, amounts: Floats, owners: int) -> Floats:
        return sums(self.owner, amounts, owners)


class Debts:
    """One capacity's timeline, as the weights that follow its debt back to usage."""

    def __init__(self, timeline: pl.DataFrame) -> None:
        self.first = timepoint_of(timeline["timepoint"][0])
        self.length = timeline.height
        interactive, background, self.carryforward, self.overage = (
            timeline[f"{name}_cu_seconds"].to_numpy()
            for name in ("interactive", "background", "carryforward", "overage")
        )
        self.usage = interactive + background
        self.budget = timeline["base_cu"].to_numpy() * float(TIMEPOINT_SECONDS)
        self.paused = timeline["paused"].to_numpy()
        pauses = np.where(self.paused, np.arange(self.length), np.iinfo(np.int64).max)
        self._next_pause = np.minimum.accumulate(pauses[::-1])[::-1]

        excess = self.usage - self.budget
        # Of a timepoint's usage, the part that becomes debt. Of its debt, the part that stays.
        self.owed = _ratio(excess.clip(0), self.usage)
        unpaid = self.carryforward - self.overage
        self.stays = _ratio((unpaid + excess.clip(max=0)).clip(0), self.carryforward)

    def windows(self, rows: pl.DataFrame, owner: NDArray[np.integer]) -> Windows:
        """The windows of rows that loaded the ledger."""
        opens = rows["opens"].to_numpy().astype(np.int64) - self.first
        length = rows["length"].to_numpy().astype(np.int64)
        rate = rows["replayed_cu_seconds"].to_numpy() / length
        # The ledger puts what an odd length does not divide into the first timepoint.
        odd = np.flatnonzero(_UNITS_PER_MILLI % length)
        if odd.size:
            milli = np.rint(rate[odd] * length[odd] * 1000).astype(np.int64)
            units = milli % length[odd] * _UNITS_PER_MILLI % length[odd]
            remainder = units / (1000 * _UNITS_PER_MILLI)
            rate[odd] -= remainder / length[odd]
            owner, opens = np.append(owner, owner[odd]), np.append(opens, opens[odd])
            rate, length = np.append(rate, remainder), np.append(length, np.ones_like(odd))
        closes = opens + length
        end = np.minimum(closes, self._next_pause[opens])
        return Windows(owner.astype(np.int64), opens, end, rate, rate * (closes - end))

    def debt_weights(self, counted: Floats, first: int = 0) -> tuple[Floats, float]:
        """Follow debt back to the usage behind it.

        `counted` says, for each row from `first` on, what part of the debt that enters it to
        count. Return the part of each row's usage that ends up counted, and that of the debt that
        enters `first`.
        """
        rows = slice(first, first + len(counted))
        worth, stays = counted.astype(np.float64), self.stays[rows].copy()
        # worth[t] = counted[t] + stays[t] * worth[t + 1], by doubling. Nothing is subtracted or
        # divided, so a long debt neither loses digits nor overflows.
        reach = 1
        while reach < len(worth) and stays[:-reach].any():
            worth[:-reach] += stays[:-reach] * worth[reach:]
            stays[:-reach] = stays[:-reach] * stays[reach:]
            reach *= 2
        return self.owed[rows] * np.append(worth[1:], 0.0), float(worth[0])


def timeline_of(result: "Result", capacities: Collection[str]) -> pl.DataFrame:
    """The timeline of some capacities, without building that of the others."""
    wanted = set(capacities)
    return (result if len(wanted) == len(result.jobs) else result.with_timeline_of(wanted)).timeline


def debts_of(result: "Result", capacities: Collection[str]) -> dict[str, Debts]:
    if not capacities:
        return {}
    parts = timeline_of(result, capacities).partition_by("capacity", as_dict=True)
    return {str(name): Debts(timeline) for (name,), timeline in parts.items()}


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return ratio
