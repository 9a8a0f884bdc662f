"""The days of a capacity's history: which are whole, which are alike, and what each demanded."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger import Work
from fabcore._util import Floats
from fabcore.telemetry import TWO_WEEKS_DAYS, month_end_offset
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS as BLOCK
from fabcore.timepoints import DAY_TIMEPOINTS, time_of, timepoint_of

DAY = timedelta(days=1)
# Days of over a quarter ago say little about today's work.
_MOST_DAYS = 91
_DAY_BLOCKS = DAY_TIMEPOINTS // BLOCK
_LEAST_WHOLE_SHARE = 0.9
_HOLIDAY = 7


@lru_cache(maxsize=4096)
def midnight(day: date, zone: tzinfo) -> int:
    """Return the first timepoint of the block in which a day begins."""
    return timepoint_of(datetime.combine(day, time(), zone)) // BLOCK * BLOCK


def day_of(timepoint: int, zone: tzinfo) -> date:
    return time_of(timepoint + BLOCK - 1 - timepoint % BLOCK).astimezone(zone).date()


def workdays_of(dates: Sequence[date], cu_seconds: Floats) -> frozenset[int]:
    """Return all weekdays but the one to three that are clearly quietest, else Monday to Friday.

    `cu_seconds` go by day and kind. Interactive work shows best when people are there.
    """
    weekdays = np.array([day.weekday() for day in dates])
    for totals in cu_seconds.T if len({*weekdays}) == 7 else ():
        typical = np.array([np.median(totals[weekdays == weekday]) for weekday in range(7)])
        order = np.argsort(typical)
        jumps = np.diff(np.log(typical[order] + typical.max() / 10 + 1e-9))[:3]
        if jumps.max() > np.log(1.5):
            return frozenset(order[jumps.argmax() + 1 :].tolist())
    return frozenset(range(5))


class Days:
    """The whole days before `until`, without those that are `left_out`."""

    def __init__(
        self,
        work: Work,
        until: int,
        zone: tzinfo,
        left_out: Collection[date],
        holidays: Collection[date],
    ) -> None:
        last = day_of(until - 1, zone)
        while last in left_out:
            last -= DAY
        first = min(max(day_of(work.first, zone), last - _MOST_DAYS * DAY), last)
        dates = [first + n * DAY for n in range((last - first).days + 1)]
        starts = np.array([midnight(day, zone) for day in (*dates, last + DAY)])
        # A day's blocks. Where the clocks change, its last hour is empty or counts as one block.
        edges = np.minimum(starts[:-1, None] + BLOCK * np.arange(_DAY_BLOCKS), starts[1:, None])
        blocks = work.demand_cu_seconds(np.append(edges, starts[-1]).clip(max=until))
        blocks = blocks.reshape(len(dates), _DAY_BLOCKS, 2)
        is_seen = (edges + BLOCK > work.first) & (edges < until)
        # The first and last day are whole if the hours that they lack are usually quiet.
        usual = blocks.sum(axis=(0, 2)) / np.maximum(is_seen.sum(axis=0), 1) + 1e-9
        is_whole = is_seen @ usual >= _LEAST_WHOLE_SHARE * usual.sum()
        kept = np.flatnonzero(is_whole & [day not in left_out for day in dates])
        self.dates = [dates[n] for n in kept]
        self.starts = starts[kept]
        self.ends = starts[kept + 1].clip(max=until)
        #: By day, 10-minute block and kind; and by day and kind.
        self.cu_seconds = blocks[kept]
        self.totals = self.cu_seconds.sum(axis=1)
        self.workdays = workdays_of(self.dates, self.totals)
        self._holidays = holidays
        self._weekdays = np.array([self._weekday(day) for day in self.dates], np.intp)
        self.are_workdays = np.isin(self._weekdays, [*self.workdays])
        #: Days with one number are alike. It takes two weeks to tell weekdays apart.
        self.groups = self._weekdays if len(kept) >= TWO_WEEKS_DAYS else self.are_workdays * 1

    def _weekday(self, day: date) -> int:
        is_holiday = day in self._holidays and day.weekday() in self.workdays
        return _HOLIDAY if is_holiday else day.weekday()

    def is_workday(self, day: date) -> bool:
        return self._weekday(day) in self.workdays

    def like(self, day: date, among: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the days of the same weekday, or else of the same kind, or else any."""
        tests = self._weekdays == self._weekday(day), self.are_workdays == self.is_workday(day)
        choices = (*(among & test for test in tests), among, ~among)
        return np.flatnonzero(next(each for each in choices if each.any()))

    def month_end_places(self, day: date) -> set[tuple[str, int]]:
        """Return how far a day near a month's turn lies from it, in days and in workdays."""
        if (offset := month_end_offset(day)) is None:
            return set()
        if not self.is_workday(day):
            return {("day off", offset)}
        between = (day - n * DAY for n in range(min(offset + 1, 1), max(offset + 1, 1)))
        workdays = sum(map(self.is_workday, between))
        return {("day", offset), ("workday", workdays if offset >= 0 else -workdays)}

    @property
    def stray_rate(self) -> float:
        """The chance that a day has work over an hour away from that of all days of its kind.

        This is the Good-Turing estimate. Where none was seen, it is once in 200 such histories.
        """
        hours = self.cu_seconds.reshape(len(self.dates), 24, -1).any(axis=2)
        near = hours | np.roll(hours, 1, axis=1) | np.roll(hours, -1, axis=1)
        others = (self.are_workdays[:, None] == self.are_workdays) & ~np.eye(len(hours), dtype=bool)
        is_stray = (hours & ~(others @ near)).any(axis=1) & others.any(axis=1)
        return float(is_stray.sum() + 0.005) / len(hours)
