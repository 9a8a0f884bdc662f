"""The days of a capacity's history: which are whole, and what each one demanded."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger import Work
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS as BLOCK
from fabcore.timepoints import time_of, timepoint_of

# Older days say little about today's work.
_MOST_DAYS = 91
_LEAST_WHOLE_SHARE = 0.9
_MONTH_END_DAYS = 4


@lru_cache(maxsize=4096)
def midnight(day: date, zone: tzinfo) -> int:
    """Return the first timepoint of the block in which a day begins."""
    return timepoint_of(datetime.combine(day, time(), zone)) // BLOCK * BLOCK


def day_of(timepoint: int, zone: tzinfo) -> date:
    return time_of(timepoint + BLOCK - 1 - timepoint % BLOCK).astimezone(zone).date()


def is_workday(day: date) -> bool:
    return day.weekday() < 5


@lru_cache(maxsize=4096)
def month_end_places(day: date) -> frozenset[tuple[str, int]]:
    """Return how far a day near a month's turn lies from it, in days and in workdays."""
    turn = day.replace(day=1) + timedelta(monthrange(day.year, day.month)[1] * (day.day > 15))
    places = {("days", (day - turn).days)}
    if is_workday(day):
        places.add(("workdays", int(np.busday_count(turn, day))))
    return frozenset(each for each in places if -_MONTH_END_DAYS <= each[1] < _MONTH_END_DAYS - 1)


class Days:
    """The whole days before `until`, without those whose data is lost."""

    def __init__(self, work: Work, until: int, zone: tzinfo) -> None:
        last = day_of(until - 1, zone)
        first = max(day_of(work.first, zone), last - timedelta(_MOST_DAYS))
        dates = [first + timedelta(n) for n in range((last - first).days + 1)]
        starts = np.array([midnight(day, zone) for day in (*dates, last + timedelta(1))])
        # A day's blocks. Where the clocks change, its last hour is empty or counts as one block.
        edges = np.minimum(starts[:-1, None] + BLOCK * np.arange(144), starts[1:, None]).ravel()
        blocks = work.demand_cu_seconds(np.append(edges, starts[-1]).clip(max=until))
        blocks = blocks.reshape(len(dates), 144, 2)
        is_seen = ((edges + BLOCK > work.first) & (edges < until)).reshape(-1, 144)
        # The first and last day are whole if the hours that they lack are usually quiet.
        usual = blocks.sum(axis=(0, 2)) / np.maximum(is_seen.sum(axis=0), 1)
        is_whole = is_seen @ usual >= _LEAST_WHOLE_SHARE * usual.sum()
        is_lost = _is_lost(dates, blocks.sum(axis=(1, 2)) == 0)
        kept = np.flatnonzero(is_whole & ~is_lost)
        self.dates, self.lost_days = [dates[n] for n in kept], int(is_lost.sum())
        self.starts, self.ends = starts[kept], starts[kept + 1].clip(max=until)
        #: By day, 10-minute block and kind.
        self.cu_seconds = blocks[kept]

    def like(self, day: date, among: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
        """Return the days of the same weekday, or else of the same kind, or else all."""
        usable = np.ones(len(self.dates), np.bool_) if among is None or not among.any() else among
        for test in (date.weekday, is_workday):
            found = np.flatnonzero(usable & [test(each) == test(day) for each in self.dates])
            if found.size:
                return found
        return np.flatnonzero(usable)


def _is_lost(dates: list[date], is_empty: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the empty days that last a week, or whose weekday is busy as often as not."""
    runs = (len(list(run)) for _, run in groupby(is_empty))
    is_long = is_empty & np.concatenate([np.full(length, length >= 7) for length in runs])
    weekdays = np.array([day.weekday() for day in dates])
    busy, empty = (np.bincount(weekdays, days, 7) for days in (~is_empty, is_empty & ~is_long))
    lost: NDArray[np.bool_] = is_long | (is_empty & (busy >= empty)[weekdays])
    return lost if not is_empty.all() else ~is_empty
