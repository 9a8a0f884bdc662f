"""What the data covers: the one place that tells idle time from missing data.

Sources send nothing for idle time, so a stretch without rows is judged by the capacity's own week.
"""

from calendar import monthrange
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fabcore.dates import DAY, dates_between
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT, time_of, timepoint_of

# The Metrics app keeps 14 days, of which 13 are whole.
APP_DAYS = 14
# So this much history has to do for "each weekday twice": once to learn from, and once to test.
TWO_WEEKS_DAYS = 13
# Background usage is level for ten minutes, so a series can be continued across that long.
FILLED_GAP = timedelta(minutes=10)
# A close runs in the last days of a month and the first of the next.
_MONTH_END_DAYS = 5
# One missed day is a public holiday, and a week holds work of any weekly rhythm.
_LOST_FROM_MISSED_DAYS = 2
_LOST_FROM = timedelta(days=7)
# Longer than a month, a silence fits no rhythm of work, so the capacity may not have existed.
_UNBILLED_ABOVE = timedelta(days=35)
# Exports of several capacities may be taken hours apart, and at worst days, but not weeks.
SILENT_AFTER = timedelta(hours=12)
RETIRED_AFTER = timedelta(days=14)
# A silence is usual if one in ten of the comparable days of the last four weeks had it too.
_USUAL_SHARE = 0.1
_COMPARED_DAYS = 28


class Gap(NamedTuple):
    """A stretch whose data is missing. It is billed unless the capacity may not have existed."""

    start: datetime
    end: datetime
    is_billed: bool = True

    @property
    def days(self) -> float:
        return (self.end - self.start) / DAY


def month_end_offset(day: date) -> int | None:
    """Return how far a day is from the nearest first of a month, or None if it is not near one.

    >>> [month_end_offset(date(2026, 3, day)) for day in (1, 16, 31)]
    [0, None, -1]
    """
    offset = day.day - 1 - monthrange(day.year, day.month)[1] * (day.day > 15)
    return offset if -_MONTH_END_DAYS <= offset < _MONTH_END_DAYS else None


class Coverage:
    """The time that one capacity's data speaks for. Days are those of `zone`.

    `seen` holds the timepoints whose work is known, at least one. `existed` holds others in which
    the capacity is known to have been there.
    """

    def __init__(self, seen: ArrayLike, existed: ArrayLike, zone: tzinfo) -> None:
        self.seen = np.sort(np.asarray(seen, np.int64))
        self._existed = np.asarray(existed, np.int64)
        self._zone = zone
        self.start = time_of(int(self.seen[0]))
        self.end = time_of(int(self.seen[-1]) + 1)

    def _date(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def _at(self, day: date, hour: int = 0) -> datetime:
        return datetime.combine(day, time(hour), self._zone)

    def _has_data(self, since: datetime, until: datetime) -> bool:
        first, stop = np.searchsorted(self.seen, [timepoint_of(since), timepoint_of(until)])
        return bool(stop > first)

    @cached_property
    def _is_busy(self) -> dict[date, bool]:
        """For each day from the first to the last, whether it has any data."""
        days = dates_between(self._date(self.start), self._date(self.end - TIMEPOINT))
        return {day: self._has_data(self._at(day), self._at(day + DAY)) for day in days}

    @cached_property
    def _silences(self) -> list[Gap]:
        """The stretches of about a day or more without data, whether idle or missing."""
        befores = np.flatnonzero(np.diff(self.seen) > DAY_TIMEPOINTS * 23 // 24)
        edges = (self.seen[n : n + 2].tolist() for n in befores)
        return [Gap(time_of(before + 1), time_of(after)) for before, after in edges]

    def _whole_days(self, gap: Gap) -> list[date]:
        return dates_between(self._date(gap.start - TIMEPOINT), self._date(gap.end))[1:-1]

    @cached_property
    def working_weekdays(self) -> frozenset[int]:
        """The weekdays that have data more often than not. Monday is 0.

        Monday to Friday start with two votes, so that one empty Tuesday is not a weekend.
        """
        long = (gap for gap in self._silences if gap.end - gap.start >= _LOST_FROM)
        unknown = {day for gap in long for day in self._whole_days(gap)}
        votes = [2, 2, 2, 2, 2, 0, 0]
        for day, is_busy in self._is_busy.items():
            if day not in unknown:
                votes[day.weekday()] += 1 if is_busy else -1
        return frozenset(weekday for weekday, count in enumerate(votes) if count > 0)

    def _is_lost(self, gap: Gap) -> bool:
        missed = sum(day.weekday() in self.working_weekdays for day in self._whole_days(gap))
        return missed >= _LOST_FROM_MISSED_DAYS or gap.end - gap.start >= _LOST_FROM

    def _is_billed(self, gap: Gap) -> bool:
        edges = timepoint_of(gap.start) - 1, timepoint_of(gap.end)
        longest = int(np.diff(np.union1d(self._existed.clip(*edges), edges)).max()) - 1
        return longest * TIMEPOINT <= _UNBILLED_ABOVE

    @cached_property
    def gaps(self) -> list[Gap]:
        """The silences that hold two whole working days, or last a week. Any other is idle."""
        lost = filter(self._is_lost, self._silences)
        return [gap._replace(is_billed=self._is_billed(gap)) for gap in lost]

    @cached_property
    def missing_dates(self) -> frozenset[date]:
        """The days that say nothing about demand: those of gaps, and lone empty working days."""
        empty = (day for day, is_busy in self._is_busy.items() if not is_busy)
        missed = {day for day in empty if day.weekday() in self.working_weekdays}
        return frozenset(missed.union(*map(self._whole_days, self.gaps)))

    @property
    def stretches(self) -> list[tuple[datetime, datetime]]:
        """The periods between the gaps."""
        edges = [self.start, *(at for gap in self.gaps for at in (gap.start, gap.end)), self.end]
        return list(zip(edges[::2], edges[1::2], strict=True))

    @property
    def days(self) -> float:
        """How many days are covered, less the gaps."""
        return sum((end - start) / DAY for start, end in self.stretches)

    @cached_property
    def month_ends(self) -> list[date]:
        """The last working day of each month, where the data covers it from 09:00 to 17:00."""
        days = dates_between(min(self._is_busy), max(self._is_busy) + (_MONTH_END_DAYS + 7) * DAY)
        lasts = {(d.year, d.month): d for d in days if d.weekday() in self.working_weekdays}
        return [
            day
            for day in lasts.values()
            if self._is_busy.get(day) and month_end_offset(day) is not None
            if any(a <= self._at(day, 9) and self._at(day, 17) <= b for a, b in self.stretches)
        ]

    def is_overdue(self, at: datetime, after: timedelta = SILENT_AFTER) -> bool:
        """Return whether, at a time, data has been absent for longer than `after` and than usual.

        It is usual if comparable days were often silent in the same hours, give or take `after`.
        """
        if not (count := np.searchsorted(self.seen, timepoint_of(at), side="right")):
            return True
        last = time_of(int(self.seen[count - 1]))
        if at - last <= after or self._is_lost(Gap(last + TIMEPOINT, at)):
            return at - last > after

        def kinds(shift: timedelta) -> list[bool]:
            days = (self._date(last + after - shift), self._date(at - shift))
            return [day.weekday() in self.working_weekdays for day in days]

        shifts = (n * DAY for n in range(1, _COMPARED_DAYS + 1))
        were_silent = [
            not self._has_data(last + after - shift, at - shift)
            for shift in shifts
            if self.start <= last - shift and at - shift <= last
            if kinds(shift) == kinds(timedelta())
            if self._date(at - shift) not in self.missing_dates
        ]
        return not were_silent or sum(were_silent) < _USUAL_SHARE * len(were_silent)
