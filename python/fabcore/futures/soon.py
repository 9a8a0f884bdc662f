"""The coming hours: the same hours of comparable days, scaled to how today is going."""

from datetime import timedelta
from itertools import pairwise

import numpy as np

from fabcore._ledger import Future, Stretch
from fabcore._util import Floats
from fabcore.futures.days import day_of, midnight, workdays_of
from fabcore.futures.demand import WEEK_TIMEPOINTS, Demand
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS

_BIN = HOUR_TIMEPOINTS // 12
# Today is compared with earlier days over 30, 90 and 240 minutes, and each gives a future.
_LOOK_BACKS = (6, 18, 48)
_MOST_DAYS, _LEAST_DAYS = 4, 3
_MOST_FACTOR = 4.0
# How much of today's difference is left, up to so many timepoints ahead.
_FADING = ((3 * HOUR_TIMEPOINTS, 1.0), (12 * HOUR_TIMEPOINTS, 0.5))


def comparable_shifts(demand: Demand) -> list[int]:
    """Return how many timepoints ago this hour was on the latest days like today."""
    today, zone, first = day_of(demand.now, demand.zone), demand.zone, demand.work.first
    earlier = [today - timedelta(n) for n in range(1, 7 * _MOST_DAYS + 8)]
    shifts = {day: midnight(today, zone) - midnight(day, zone) for day in earlier}
    seen = [day for day in earlier if demand.now - shifts[day] + _BIN * 2 >= first]
    # A day with no work at all is lost data or a holiday, unless today may be one too.
    edges = [midnight(day, zone) for day in (*reversed(earlier), today)]
    totals = demand.work.demand_cu_seconds(edges)[::-1][: len(seen)]
    workdays = workdays_of(seen, totals)
    is_workday = {day: day.weekday() in workdays for day in (*seen, today)}
    seen = [day for day, own in zip(seen, totals, strict=True) if own.any() or not is_workday[day]]
    same = [day for day in seen if day.weekday() == today.weekday()][:_MOST_DAYS]
    alike = [day for day in seen if is_workday[day] == is_workday[today] and day not in same]
    # Last week's day counts twice where others must make up the number.
    days = same if len(same) >= _LEAST_DAYS else (same * 2 + alike)[:_MOST_DAYS]
    return [shifts[day] for day in days or seen[:_MOST_DAYS]]


def _levels(demand: Demand, shift: int) -> tuple[Floats, float]:
    """Return the interactive demand over each look-back, and the background over the last day."""
    now, work = demand.now - shift, demand.work
    bins = work.demand_cu_seconds(now - _BIN * np.arange(max(_LOOK_BACKS), -1, -1))[:, 0]
    # A single spike says nothing about the hours to come.
    interactive = np.array([(bins[-n:].sum() - bins[-n:].max()) / (n - 1) for n in _LOOK_BACKS])
    interactive[now - _BIN * np.array(_LOOK_BACKS) < work.first] = np.nan
    background = work.demand_cu_seconds([now - DAY_TIMEPOINTS, now])[0, 1]
    return interactive, background if now - DAY_TIMEPOINTS >= work.first else np.nan


def coming_hours(demand: Demand, timepoints: int) -> list[Future]:
    """Return futures from now on, or none without an earlier day. They see only the past."""
    now, futures = demand.now, list[Future]()
    interactive, background = _levels(demand, 0)
    # Added to both sides of a ratio, this keeps a quiet hour from giving an extreme one.
    week = min(now - demand.work.first + 1, WEEK_TIMEPOINTS)
    mean_load = demand.work.demand_cu_seconds([now - week, now])[0] / week
    slack = mean_load * (_BIN / 2, DAY_TIMEPOINTS) + 1e-9
    for shift in comparable_shifts(demand):
        then, background_then = _levels(demand, shift)
        ratios = np.append(
            (interactive + slack[0]) / (then + slack[0]),
            (background + slack[1]) / (background_then + slack[1]),
        )
        ratios = np.nan_to_num(ratios, nan=1).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
        *factors, background_factor = ratios
        fades = (until for until, _ in _FADING if until < timepoints)
        cuts = sorted({*range(0, timepoints, shift), *fades, timepoints})
        for factor in factors:
            future = []
            for since, until in pairwise(cuts):
                left = next((part for end, part in _FADING if since < end), 0)
                back = shift * (since // shift + 1)
                scale = factor**left, background_factor**left
                future.append(Stretch(now + since - back, now + until - back, back, *scale))
            futures.append(future)
    return futures


def carried_on(demand: Demand, timepoints: int) -> Future:
    """Return the future in which interactive work stays at the lower of its last two 5 minutes."""
    now, block = demand.now, 2 * _BIN
    halves = demand.work.demand_cu_seconds([now - block, now - _BIN, now])[:, 0]
    factor = halves.min() / halves.mean() if halves.any() else 0
    return [
        Stretch(now - block, now, ahead + block, factor, 0) for ahead in range(0, timepoints, block)
    ]
