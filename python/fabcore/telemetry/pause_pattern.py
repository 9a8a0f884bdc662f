"""A capacity's recorded pauses, and their weekly rhythm, to go on with where none are recorded."""

from collections import defaultdict
from collections.abc import Callable
from datetime import time, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.scenario import WEEKDAYS, Event, Schedule
from fabcore.telemetry.coverage import APP_DAYS
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, time_of, timepoint_of

# A script that pauses a capacity is punctual to a few minutes.
_SLOT_MINUTES = 5
_SLOT_TIMEPOINTS = 2 * _SLOT_MINUTES
_DAY_SLOTS = DAY_TIMEPOINTS // _SLOT_TIMEPOINTS
_PATTERN_TIMEPOINTS = APP_DAYS * DAY_TIMEPOINTS
Timepoints = NDArray[np.int64]


class Pauses:
    """`rows` are the telemetry's pauses. They are known from the first of them or of `series`."""

    def __init__(
        self, rows: pl.DataFrame, series: Timepoints, worked: Callable[[], Timepoints], zone: tzinfo
    ) -> None:
        self.events = [
            Event(timepoint_of(at), paused=is_pause)
            for row in rows.sort("paused").select("paused", "resumed").rows()
            for at, is_pause in zip(row, (True, False), strict=True)
            if at
        ]
        times = [event.timepoint for event in self.events]
        #: The first timepoint of each pause that has ended, and that of its resume.
        self.spans = np.array(times[: len(times) // 2 * 2], np.int64).reshape(-1, 2)
        self._edges = [*times, *series[:1].tolist(), *series[-1:].tolist()]
        self._has_series = len(series) > 0
        self._worked = worked
        self._zone = zone

    def _slots(self, first: int, end: int) -> tuple[Timepoints, Timepoints]:
        """Return the first timepoint of each slot in a span, and its place in the local week."""
        firsts = np.arange(first // _SLOT_TIMEPOINTS, end // _SLOT_TIMEPOINTS) * _SLOT_TIMEPOINTS
        local = (time_of(int(first)).astimezone(self._zone) for first in firsts)
        minutes = [(each.weekday() * 24 + each.hour) * 60 + each.minute for each in local]
        return firsts, np.array(minutes, np.int64) // _SLOT_MINUTES

    def _pattern(self, first: int, end: int) -> tuple[NDArray[np.bool_], float]:
        """Return which slots of the week a span had mostly paused, and its paused share."""
        within = self.spans[(self.spans[:, 1] > first) & (self.spans[:, 0] < end)]
        starts, ends = within.T[..., None]
        firsts, places = self._slots(first, end if len(starts) else first)
        is_paused = ((starts <= firsts) & (firsts + _SLOT_TIMEPOINTS <= ends)).any(axis=0)
        votes = np.bincount(places, np.where(is_paused, 1, -1), 7 * _DAY_SLOTS)
        # A weekday that the record lacks is taken to be like the others.
        daily_votes = np.tile(votes.reshape(7, -1).sum(axis=0), 7)
        week = np.where(np.bincount(places, minlength=len(votes)), votes, daily_votes) > 0
        # It is a habit only if most pauses begin within an hour of the time of day of another.
        is_alike = (starts - starts.T + HOUR_TIMEPOINTS) % DAY_TIMEPOINTS <= 2 * HOUR_TIMEPOINTS
        is_habit = 2 * (is_alike.sum(axis=1) > 1).sum() > len(starts)
        return week & is_habit, float(is_paused.sum() / max(len(firsts), 1))

    @cached_property
    def lately(self) -> tuple[tuple[Schedule, ...], float] | None:
        """The rhythm of the last two weeks and their paused share, if pauses would be recorded."""
        if not self._edges:
            return None
        end = max([*self._edges, *([] if self._has_series else self._worked()[-1:].tolist())])
        week, share = self._pattern(max(min(self._edges), end - _PATTERN_TIMEPOINTS), end)
        days: dict[tuple[time, Any], list[Any]] = defaultdict(list)
        for place in np.flatnonzero(week != np.roll(week, 1)).tolist():
            day, slot = divmod(place, _DAY_SLOTS)
            action = "pause" if week[place] else "resume"
            days[time(*divmod(slot * _SLOT_MINUTES, 60)), action].append(WEEKDAYS[day])
        schedule = tuple(
            Schedule(clock, tuple(names) if len(names) < 7 else None, None, str(self._zone), action)
            for (clock, action), names in days.items()
        )
        return schedule, share

    @cached_property
    def unrecorded(self) -> tuple[int, int] | None:
        """The span, if over a day, in which a capacity that pauses has only its operations."""
        if len(self.spans) < 2:
            return None
        known = min(self._edges)
        first = int(self._worked().min(initial=known))
        return (first, known) if known - first > DAY_TIMEPOINTS else None

    @cached_property
    def assumed(self) -> list[Event]:
        """The rhythm, continued before the record: the app keeps operations for twice as long.

        A pause is shortened to keep clear of any work. If it would lose half, it did not happen.
        """
        if self.unrecorded is None:
            return []
        first, known = self.unrecorded
        week, _ = self._pattern(known, min(known + _PATTERN_TIMEPOINTS, max(self._edges)))
        firsts, places = self._slots(first, known)
        changes = np.flatnonzero(np.diff(week[places], prepend=False, append=False))
        events, worked = [], self._worked()
        for start, end in np.append(firsts, known)[changes].reshape(-1, 2).tolist():
            edges = [start - 1, *worked[(start <= worked) & (worked < end)].tolist(), end]
            before, after = max(pairwise(edges), key=lambda pair: pair[1] - pair[0])
            if 2 * (after - before) > end - start:
                events += [Event(before + 1, paused=True), Event(after, paused=False)]
        return events
