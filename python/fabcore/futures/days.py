"""The days of a capacity's history: which are whole, which are alike, and what each demanded."""

from collections.abc import Sequence, Set
from datetime import date, tzinfo
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fabcore._ledger import Work
from fabcore._util import Floats
from fabcore.dates import DAY, local_date, midnight_micros
from fabcore.futures.level import Level
from fabcore.telemetry import TWO_WEEKS_DAYS, month_end_offset
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS as BLOCK
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MICROS

WEEK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
# Days of over a quarter ago say little about today's work.
_MOST_DAYS = 91
_HOLIDAY = 7


@lru_cache(maxsize=4096)
def midnight(day: date, zone: tzinfo) -> int:
    """Return the first timepoint of the block in which a day begins."""
    return midnight_micros(day, zone) // TIMEPOINT_MICROS // BLOCK * BLOCK


def day_of(timepoint: int, zone: tzinfo) -> date:
    return local_date((timepoint + BLOCK - 1 - timepoint % BLOCK) * TIMEPOINT_MICROS, zone)


def workdays_of(dates: Sequence[date], cu_seconds: Floats) -> frozenset[int]:
    """Return all weekdays but the one to three that are clearly quietest, else Monday to Friday.

    `cu_seconds` go by day and kind. Interactive work shows best when people are there.
    """
    weekdays = np.array([day.weekday() for day in dates])
    for totals in cu_seconds.T if len({*weekdays}) == 7 else ():
        typical = np.array([np.median(totals[weekdays == weekday]) for weekday in range(7)])
        jumps = np.diff(np.log(np.sort(typical) + typical.max() / 10 + 1e-9))[:3]
        if jumps.max() > np.log(1.5):
            return frozenset(np.argsort(typical)[jumps.argmax() + 1 :].tolist())
    return frozenset(range(5))


class Days:
    """The latest of some `dates` that are whole by `now`."""

    def __init__(
        self, work: Work, now: int, zone: tzinfo, dates: Sequence[date], holidays: Set[date]
    ) -> None:
        dates = [day for day in dates if midnight(day, zone) < now][-_MOST_DAYS - 1 :]
        starts = np.array([midnight(day, zone) for day in dates], np.int64)
        ends = np.array([min(midnight(day + DAY, zone), now) for day in dates], np.int64)
        # A day's blocks. Where the clocks change, its last hour is empty or counts as one block.
        edges = starts[:, None] + np.arange(0, DAY_TIMEPOINTS, BLOCK)
        bounds = np.column_stack([edges.clip(max=ends[:, None]), ends]).ravel()
        blocks = work.demand_cu_seconds(np.append(bounds, now))
        blocks = blocks.reshape(len(dates), edges.shape[1] + 1, 2)[:, :-1]
        # The first and last day are whole if the hours that they lack hold a tenth of the work.
        is_seen = (edges + BLOCK > work.first) & (edges < now)
        usual = blocks.sum(axis=(0, 2)) / np.maximum(is_seen.sum(axis=0), 1) + 1e-9
        kept = np.flatnonzero(is_seen @ usual >= 0.9 * usual.sum())
        self.dates = [dates[n] for n in kept]
        self.starts = starts[kept]
        self.ends = ends[kept]
        self.ages = (self.starts - now) / DAY_TIMEPOINTS + 0.5
        self._blocks = blocks[kept]
        self.busy_blocks = edges[kept][self._blocks.any(axis=2) | ~self._blocks.any()]
        #: By day and kind.
        self.cu_seconds = self._blocks.sum(axis=1)
        self.workdays = workdays_of(self.dates, self.cu_seconds)
        self._holidays = {day for day in holidays if day.weekday() in self.workdays}
        self._weekdays = np.array([self._weekday(day) for day in self.dates], np.intp)
        self._are_workdays = np.isin(self._weekdays, [*self.workdays])

    def _weekday(self, day: date) -> int:
        return _HOLIDAY if day in self._holidays else day.weekday()

    def _level_of(self, totals: Floats) -> Level:
        # It takes two of each weekday to tell them apart.
        groups = self._weekdays if len(self.dates) >= TWO_WEEKS_DAYS else self._are_workdays
        return Level(totals, self.ages, groups)

    @cached_property
    def level(self) -> Level:
        return self._level_of(self.cu_seconds.sum(axis=1))

    @cached_property
    def kinds(self) -> list[Level]:
        return [self._level_of(totals) for totals in self.cu_seconds.T]

    @cached_property
    def peak_noise(self) -> float:
        """The noise of each day's busiest ten minutes of interactive work."""
        return self._level_of(self._blocks[:, :, 0].max(axis=1)).noise

    def _places(self, day: date) -> set[tuple[str, int]]:
        """Return how far a day near a month's turn lies from it, in days and in workdays."""
        if (offset := month_end_offset(day)) is None:
            return set()
        if self._weekday(day) not in self.workdays:
            return {("day off", offset)}
        weekmask = [weekday in self.workdays for weekday in range(7)]
        workdays = np.busday_count(day - offset * DAY, day, weekmask)
        return {("day", offset), ("workday", int(workdays))}

    @cached_property
    def _month_ends(self) -> list[set[tuple[str, int]]]:
        """For each day, those of its places at which any day stood out."""
        places = [self._places(day) for day in self.dates]
        stood_out = np.flatnonzero(np.any([kind.stands_out for kind in self.kinds], axis=0))
        special = {place for n in stood_out for place in places[n]}
        return [own & special for own in places]

    @cached_property
    def are_ordinary(self) -> NDArray[np.bool_]:
        return np.array([not places or all(self._month_ends) for places in self._month_ends])

    def _like(self, day: date) -> NDArray[np.intp]:
        """Return the days at the same place of a month end, or else the most similar others."""
        places, weekday = self._places(day), self._weekday(day)
        choices = (
            [not places.isdisjoint(own) for own in self._month_ends],
            self.are_ordinary & (self._weekdays == weekday),
            self.are_ordinary & (self._are_workdays == (weekday in self.workdays)),
            self.are_ordinary,
        )
        return np.flatnonzero(next(filter(any, choices)))

    def drawn(self, dates: Sequence[date], weights: Floats, random: Generator) -> NDArray[np.intp]:
        """Return a day like each date, by future. `weights` go by future and day of the history."""
        # The largest weight over an exponential draw is a draw in proportion to the weights.
        races = ((d, random.exponential(size=weights[:, d].shape)) for d in map(self._like, dates))
        return np.column_stack([d[(weights[:, d] / race).argmax(axis=1)] for d, race in races])

    @property
    def stray_rate(self) -> float:
        """The chance that a day has work over an hour away from that of all days of its kind.

        This is the Good-Turing estimate. Where none was seen, it is once in 200 such histories.
        """
        hours = self._blocks.reshape(len(self.dates), 24, -1).any(axis=2)
        near = hours | np.roll(hours, 1, axis=1) | np.roll(hours, -1, axis=1)
        others = (self._are_workdays[:, None] == self._are_workdays) > np.eye(len(self.dates))
        is_stray = (hours & ~(others @ near)).any(axis=1) & others.any(axis=1)
        return float(is_stray.sum() + 0.005) / len(self.dates)
