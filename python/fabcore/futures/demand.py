"""Seeded futures: whole days of the history, drawn by weekday and scaled by a drawn trend."""

from collections.abc import Iterator
from datetime import date, timedelta, tzinfo
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger import Future, Stretch, Work
from fabcore._util import Floats
from fabcore.futures.days import Days, day_of, is_workday, midnight, month_end_places
from fabcore.futures.trend import MONTH_DAYS, Trend, trend_of
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS as BLOCK
from fabcore.timepoints import DAY_TIMEPOINTS

WEEK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
# The real days that a future begins with, which leave their debt and their open windows.
_RUN_IN_TIMEPOINTS = 3 * DAY_TIMEPOINTS
# Data that is cut at midnight begins a little after it, and ends a little before.
_LEAST_TIMEPOINTS = DAY_TIMEPOINTS * 5 // 6
_EVERY_WEEKDAY_FROM_DAYS = 13
# Doubt that no history removes: growth changes, and so does the level.
_GROWTH_DRIFT, _LEVEL_DOUBT = 0.02 / MONTH_DAYS, 0.2
_LEAST_MONTH_END = 0.15
# No drawn trend takes a day further than this from its own size.
_MOST_CHANGE = np.log(20)
_PEAK_BLOCKS = 3
_GOLDEN = 0.6180339887498949


class Demand:
    """What a capacity's work before `now` says about the work to come."""

    def __init__(self, work: Work, zone: tzinfo, now: int | None = None) -> None:
        self.work, self.zone, self.now = work, zone, work.end if now is None else now

    @cached_property
    def days(self) -> Days:
        return Days(self.work, self.now, self.zone)

    @property
    def is_known(self) -> bool:
        """Whether there is about a day to draw from."""
        return self.now - self.work.first >= _LEAST_TIMEPOINTS and bool(self.days.dates)

    @property
    def first(self) -> int:
        """The timepoint at which each future's run-in begins."""
        return max(self.work.first, self.now - _RUN_IN_TIMEPOINTS)

    @cached_property
    def _ages(self) -> Floats:
        ages: Floats = (self.days.starts - self.now) / DAY_TIMEPOINTS + 0.5
        return ages

    @cached_property
    def _groups(self) -> NDArray[np.intp]:
        dates = self.days.dates
        group = date.weekday if len(dates) >= _EVERY_WEEKDAY_FROM_DAYS else is_workday
        return np.array([group(day) for day in dates], np.intp)

    @cached_property
    def _trends(self) -> list[Trend]:
        by_kind = self.days.cu_seconds.sum(axis=1).T
        return [trend_of(daily, self._ages, self._groups) for daily in by_kind]

    @cached_property
    def _steps(self) -> Floats:
        """By day and kind, what lifts it to the latest level."""
        return np.column_stack([trend.steps for trend in self._trends])

    @cached_property
    def _shares(self) -> Floats:
        latest = (self.days.cu_seconds.sum(axis=1) * np.exp(self._steps)).sum(axis=0) + 1e-9
        shares: Floats = latest / latest.sum()
        return shares

    @cached_property
    def growth_pct_per_month(self) -> float:
        per_day = np.array([np.median(trend.growths) for trend in self._trends])
        return float(100 * self._shares @ np.expm1(per_day * MONTH_DAYS))

    @cached_property
    def level_change(self) -> tuple[date, float] | None:
        """The first day of a lasting new level, and its factor."""
        factor = float(1 / (self._shares @ np.exp(-self._steps[0])))
        before = np.flatnonzero(self._steps[:, np.argmax(self._shares * np.abs(self._steps[0]))])
        return (self.days.dates[before[-1] + 1], factor) if abs(np.log(factor)) > 0.1 else None

    @cached_property
    def has_month_end(self) -> bool:
        return any(("workdays", -1) in month_end_places(day) for day in self.days.dates)

    @cached_property
    def _month_ends(self) -> dict[tuple[str, int], list[int]]:
        """For each place near a month's turn at which a day stood out, all the days seen there."""
        high = [trend.surprises > max(2 * trend.noise, _LEAST_MONTH_END) for trend in self._trends]
        places = [month_end_places(day) for day in self.days.dates]
        special = {place for day in np.flatnonzero(np.any(high, axis=0)) for place in places[day]}
        return {p: [day for day, own in enumerate(places) if p in own] for p in sorted(special)}

    @cached_property
    def _is_usual(self) -> NDArray[np.bool_]:
        special = [n for days in self._month_ends.values() for n in days]
        return ~np.isin(np.arange(len(self.days.dates)), special)

    @cached_property
    def _peak_doubt(self) -> float:
        """How much a day's highest spike may differ from any seen: more, the more they differ."""
        peaks = self.days.cu_seconds[:, :, 0].max(axis=1) * np.exp(self._steps[:, 0])
        counted = self._is_usual & (peaks > 0)
        logs, groups = np.log(peaks[counted]), self._groups[counted]
        if len(logs) < 2:
            return 0.2
        highest = np.argsort(logs)[-max(len(logs) // 4, 2) :]
        # A peak that comes every Monday is no surprise.
        surprises = logs - [np.median(logs[groups == group]) for group in groups]
        spread = min(np.std(logs[highest]), np.std(surprises[highest]))
        return float(np.clip(spread * 1.1, 0.03, 0.5))

    def _sources(self, day: date) -> tuple[NDArray[np.intp], Floats]:
        """Return the days that may stand for a coming one, and what lifts them to it, by kind."""
        is_usual = self._is_usual
        places = month_end_places(day) & self._month_ends.keys()
        seen = sorted({n for place in places for n in self._month_ends[place]})
        if alike := [n for n in seen if is_workday(self.days.dates[n]) == is_workday(day)]:
            return np.array(alike), np.zeros(2)
        lift = [np.mean(trend.surprises[seen]).clip(0, 1) if seen else 0 for trend in self._trends]
        same = self.days.like(day)
        # A weekday that was only seen at a month's turn takes another ordinary day.
        usual = same[is_usual[same]] if is_usual[same].any() else self.days.like(day, is_usual)
        return usual, np.array(lift)

    def levels(self, count: int, seed: int, days_ahead: Floats) -> Floats:
        """Return, for each future and each of some days ahead, the demand as a multiple of now."""
        growths = self._growths(count, np.random.default_rng(seed))
        changes = (growths[:, None, :] * days_ahead[:, None]).clip(-_MOST_CHANGE, _MOST_CHANGE)
        levels: Floats = np.exp(changes) @ self._shares
        return levels

    def _growths(self, count: int, random: np.random.Generator) -> Floats:
        """Return a growth per future and kind. The first few futures already span the doubt."""
        ranks = (100 * ((random.random() + _GOLDEN * np.arange(count)) % 1)).astype(int)
        return np.column_stack([trend.growths[ranks] for trend in self._trends])

    def futures(self, count: int, timepoints: int, seed: tuple[int, ...]) -> list[Future]:
        """Return futures that run for so long from now, each after a run-in of the real days."""
        random, days, end = np.random.default_rng(seed), self.days, self.now + timepoints
        growths = self._growths(count, random)
        drifts = random.normal(0, _GROWTH_DRIFT, (count, 1))
        doubt = _LEVEL_DOUBT / np.sqrt(len(days.dates))
        levels = random.normal(-(doubt**2) / 2, doubt, (count, 1))
        # Each future has its own idea of how common each kind of day is.
        leanings = np.log(random.exponential(size=(count, len(days.dates))))
        noise = np.array([trend.noise / 2 for trend in self._trends])
        peaks = days.starts + BLOCK * days.cu_seconds[:, :, 0].argmax(axis=1)
        rows = [np.tile(Stretch(self.first, self.now), (count, 1, 1))]
        for day, first, last in self._coming(end):
            sources, lift = self._sources(day)
            odds = leanings[:, sources] + random.gumbel(size=(count, len(sources)))
            drawn, ahead = sources[odds.argmax(axis=1)], (first - self.now) / DAY_TIMEPOINTS
            change = growths * (ahead + 0.5 - self._ages[drawn, None]) + drifts * ahead
            logs = change.clip(-_MOST_CHANGE, _MOST_CHANGE) + levels + self._steps[drawn] + lift
            logs += random.normal(-(noise**2) / 2, noise, (count, 2))
            spike = random.normal(-(self._peak_doubt**2) / 2, self._peak_doubt, count)
            shift = midnight(day, self.zone) - days.starts[drawn]
            around = peaks[drawn, None] + BLOCK * np.array([-_PEAK_BLOCKS, _PEAK_BLOCKS + 1])
            since, until = first - shift, np.minimum(last - shift, days.ends[drawn])
            until = np.maximum(since, until)
            edges = np.column_stack([since, around.clip(since[:, None], until[:, None]), until])
            factors = np.exp(logs[:, None, :] + spike[:, None, None] * [[0, 0], [1, 0], [0, 0]])
            rows.append(np.dstack([edges[:, :-1], edges[:, 1:], np.tile(shift, (3, 1)).T, factors]))
        return list(np.concatenate(rows, axis=1))

    def _coming(self, end: int) -> Iterator[tuple[date, int, int]]:
        """Yield each day up to `end`, with the timepoints of it that lie ahead."""
        day = day_of(self.now, self.zone)
        while (first := max(midnight(day, self.zone), self.now)) < end:
            yield day, first, min(midnight(day + timedelta(1), self.zone), end)
            day += timedelta(1)
