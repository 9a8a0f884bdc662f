"""Whose usage a timepoint holds, and whose debt: the shares behind explain and chargeback.

A timepoint's excess belongs to that timepoint's usage in proportion. Burn-down, overage and
pauses take from all debtors in proportion. So every share is a weight per timepoint, summed over
an operation's window.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import Floats
from fabcore.throttling import budget_cu_seconds

Ints = NDArray[np.int64]
WINDOW_COLUMNS = (
    "opens",
    "closes",
    "rate_cu_seconds",
    "remainder_cu_seconds",
    "settled_cu_seconds",
)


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

    def __init__(self, first: int, rows: Mapping[str, NDArray[Any]]) -> None:
        self.first, self.length = first, len(rows["paused"])
        self.carryforward, self.overage = rows["carryforward"], rows["overage"]
        # An F0 settles smoothed usage as a pause does.
        self.paused, self.pause = rows["paused"] | (rows["base_cu"] == 0), rows["pause"]
        self.usage = rows["interactive"] + rows["background"]
        self.budget = budget_cu_seconds(rows["base_cu"])
        change = rows["carryforward_change"]
        # Of a timepoint's usage, the part that becomes debt. Of its debt, the part that stays.
        self.owed = _ratio(change.clip(0), self.usage)
        self.stays = _ratio(
            self.carryforward - self.overage + change.clip(max=0), self.carryforward
        )

    def windows(self, rows: pl.DataFrame, owner: NDArray[np.integer]) -> Windows:
        """Return the windows of `Replay.rows` that loaded the ledger, and one per remainder."""
        begin, end = (rows[n].to_numpy().astype(np.int64) - self.first for n in ("opens", "closes"))
        rate, remainder, settled = (rows[name].to_numpy() for name in WINDOW_COLUMNS[2:])
        whole = Windows(owner.astype(np.int64), begin, end, rate, settled)
        if not (odd := np.flatnonzero(remainder)).size:
            return whole
        extra = (owner[odd], begin[odd], begin[odd] + 1, remainder[odd], np.zeros(len(odd)))
        return Windows._make(map(np.append, whole, extra))

    def debt_weights(self, counted: Floats, first: int = 0) -> tuple[Floats, float]:
        """Return the part of each row's usage that ends up counted, and that of the first debt.

        `counted` says, for each row from `first` on, what part of the debt that enters it to count.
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


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return ratio


def debts_of(timelines: Mapping[str, NDArray[Any]]) -> Iterator[Debts]:
    """Yield the debts of each run, from the engine's joined timelines."""
    lengths = timelines["timepoints"]
    for first, end, length in zip(timelines["first"], np.cumsum(lengths), lengths, strict=True):
        yield Debts(
            int(first), {name: rows[end - length : end] for name, rows in timelines.items()}
        )
