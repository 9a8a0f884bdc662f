"""The weekly rhythm of a capacity's pauses, to go on with where none are recorded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import time, tzinfo

import numpy as np
from numpy.typing import NDArray

from fabcore.scenario import WEEKDAYS, Schedule
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, time_of

# A script that pauses a capacity is punctual to a few minutes.
_SLOT_MINUTES = 5
_SLOT_TIMEPOINTS = 2 * _SLOT_MINUTES
_DAY_SLOTS = DAY_TIMEPOINTS // _SLOT_TIMEPOINTS
# The first timepoint of a stretch, and the one after its last.
Span = tuple[int, int]


def _slots(span: Span, zone: tzinfo) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the first timepoint of each slot in a span, and its place in the user's week."""
    firsts = np.arange(span[0] - span[0] % _SLOT_TIMEPOINTS, span[1], _SLOT_TIMEPOINTS)
    firsts = firsts[firsts + _SLOT_TIMEPOINTS <= span[1]]
    local = (time_of(int(first)).astimezone(zone) for first in firsts)
    minutes = [(each.weekday() * 24 + each.hour) * 60 + each.minute for each in local]
    return firsts, np.array(minutes, np.int64) // _SLOT_MINUTES


class PausePattern:
    """The slots of the week that were paused more often than not, within the `known` span.

    `paused_share` is the share of that span that was paused, with or without a rhythm.
    """

    def __init__(self, pauses: Sequence[Span], known: Span, zone: tzinfo) -> None:
        self._zone = zone
        pauses = [(start, end) for start, end in pauses if end > known[0] and start < known[1]]
        firsts, places = _slots(known, zone)
        is_paused = np.zeros(len(firsts), np.bool_)
        for start, end in pauses:
            is_paused |= (start <= firsts) & (firsts + _SLOT_TIMEPOINTS <= end)
        self.paused_share = float(is_paused.mean()) if pauses else 0.0
        votes = np.bincount(places, np.where(is_paused, 1, -1), 7 * _DAY_SLOTS)
        # A weekday that the record lacks is taken to be like the others.
        daily_votes = np.tile(votes.reshape(7, -1).sum(axis=0), 7)
        self._week = np.where(np.bincount(places, minlength=len(votes)), votes, daily_votes) > 0
        # One pause is no habit, and nor are several at different times of day.
        clocks = np.array([start for start, _ in pauses], np.int64)
        apart = (clocks[:, None] - clocks + HOUR_TIMEPOINTS) % DAY_TIMEPOINTS
        recurs = (apart <= 2 * HOUR_TIMEPOINTS).sum(axis=1) > 1
        if 2 * recurs.sum() <= len(pauses):
            self._week[:] = False

    @property
    def schedule(self) -> tuple[Schedule, ...]:
        """The pattern as a scenario's entries. It is empty where the pauses have no rhythm."""
        days = defaultdict(list)
        for place in np.flatnonzero(self._week != np.roll(self._week, 1)).tolist():
            day, slot = divmod(place, _DAY_SLOTS)
            clock = time(*divmod(slot * _SLOT_MINUTES, 60))
            days[clock, bool(self._week[place])].append(WEEKDAYS[day])
        return tuple(
            Schedule(
                clock,
                days=tuple(names) if len(names) < len(WEEKDAYS) else None,
                timezone=str(self._zone),
                action="pause" if pauses else "resume",
            )
            for (clock, pauses), names in days.items()
        )

    def pauses_in(self, span: Span, worked: NDArray[np.int64]) -> Iterator[Span]:
        """Yield the pauses of the pattern in a span, shortened to keep clear of any work.

        One that would lose half its length did not happen.
        """
        firsts, places = _slots(span, self._zone)
        changes = np.flatnonzero(np.diff(self._week[places], prepend=False, append=False))
        for start, end in np.append(firsts, span[1])[changes].reshape(-1, 2).tolist():
            edges = np.array([start - 1, *worked[(start <= worked) & (worked < end)], end])
            longest = int(np.diff(edges).argmax())
            if 2 * (edges[longest + 1] - edges[longest]) > end - start:
                yield int(edges[longest]) + 1, int(edges[longest + 1])
