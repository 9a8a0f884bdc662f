"""The coming hours: the same hours of comparable days, scaled to how today is going."""

from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from fabcore._ledger import Future, Stretch, Work
from fabcore._util import Floats
from fabcore.dates import DAY
from fabcore.futures.days import WEEK_TIMEPOINTS, day_of, midnight, workdays_of
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS

_BIN = HOUR_TIMEPOINTS // 12
# Today is compared with earlier days over 30, 90 and 240 minutes, and each gives a future.
_LOOK_BACKS = (6, 18, 48)
_MOST_DAYS, _LEAST_DAYS = 4, 3
_MOST_FACTOR = 4.0
_FADES = (3 * HOUR_TIMEPOINTS, 12 * HOUR_TIMEPOINTS)


class Present(NamedTuple):
    """A capacity's work, as far as it is known at the timepoint `now`."""

    work: Work
    zone: tzinfo
    now: int


def comparable_shifts(present: Present) -> list[int]:
    """Return how many timepoints ago this hour was on the latest days like today."""
    today, zone, first = day_of(present.now, present.zone), present.zone, present.work.first
    earlier = [today - n * DAY for n in range(1, 7 * _MOST_DAYS + 8)]
    shifts = {day: midnight(today, zone) - midnight(day, zone) for day in earlier}
    seen = [day for day in earlier if present.now - shifts[day] + _BIN * 2 >= first]
    # A day with no work at all is lost data or a holiday, unless today may be one too.
    edges = [midnight(day, zone) for day in (*reversed(earlier), today)]
    totals = present.work.demand_cu_seconds(edges)[::-1][: len(seen)]
    workdays = workdays_of(seen, totals)
    is_workday = {day: day.weekday() in workdays for day in (*seen, today)}
    seen = [day for day, own in zip(seen, totals, strict=True) if own.any() or not is_workday[day]]
    same = [day for day in seen if day.weekday() == today.weekday()][:_MOST_DAYS]
    alike = [day for day in seen if is_workday[day] == is_workday[today] and day not in same]
    # Last week's day counts twice where others must make up the number.
    days = same if len(same) >= _LEAST_DAYS else (same * 2 + alike)[:_MOST_DAYS]
    return [shifts[day] for day in days or seen[:_MOST_DAYS]]


def _loads(work: Work, now: int) -> Floats:
    """Return the interactive load over each look-back, and then the background over a day."""
    bins = work.demand_cu_seconds(now - _BIN * np.arange(max(_LOOK_BACKS), -1, -1))[:, 0]
    # A single spike says nothing about the hours to come.
    loads = [(bins[-n:].sum() - bins[-n:].max()) / (n - 1) / _BIN for n in _LOOK_BACKS]
    loads.append(work.demand_cu_seconds([now - DAY_TIMEPOINTS, now])[0, 1] / DAY_TIMEPOINTS)
    lengths = np.append(_BIN * np.array(_LOOK_BACKS), DAY_TIMEPOINTS)
    return np.where(now - lengths < work.first, np.nan, loads)


def coming_hours(present: Present, timepoints: int) -> list[Future]:
    """Return futures from now on, or none without an earlier day. They see only the past."""
    work, now = present.work, present.now
    # Added to both sides of a ratio, the mean load keeps a quiet hour from giving an extreme one.
    week = min(now - work.first + 1, WEEK_TIMEPOINTS)
    slack = work.demand_cu_seconds([now - week, now])[0, [0, 0, 0, 1]] / week / [2, 2, 2, 1] + 1e-9
    futures: list[Future] = []
    todays = _loads(work, now) + slack
    for shift in comparable_shifts(present):
        ratios = todays / (_loads(work, now - shift) + slack)
        *factors, background = np.nan_to_num(ratios, nan=1).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
        cuts = np.unique(np.minimum([*range(0, timepoints + shift, shift), *_FADES], timepoints))
        # Today's difference holds until the first of the fades, and half of it until the second.
        left = 1 - np.searchsorted(_FADES, cuts[:-1], side="right") / 2
        back = shift * (cuts[:-1] // shift + 1)
        times = now + cuts[:-1] - back, now + cuts[1:] - back, back
        futures += [np.stack([*times, x**left, background**left, 0 * left], 1) for x in factors]
    return futures


def carried_on(present: Present, timepoints: int) -> Future:
    """Return the future in which interactive work stays at the lower of its last two 5 minutes."""
    now, block = present.now, 2 * _BIN
    halves = present.work.demand_cu_seconds([now - block, now - _BIN, now])[:, 0]
    factor = halves.min() / halves.mean() if halves.any() else 0
    shifts = range(block, timepoints + block, block)
    return [Stretch(now - block, now, shift, factor, 0) for shift in shifts]
