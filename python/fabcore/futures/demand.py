"""Seeded futures: a bootstrap of the history's days, scaled by a level that walks at random.

The constants were fitted to half of the real series that `make advice` judges.
"""

from collections.abc import Sequence
from datetime import date, tzinfo
from functools import cached_property

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from fabcore._ledger import Future, Replay, Stretch, Work
from fabcore._util import Floats
from fabcore.futures.calendar import Outlook, Period, work_and_outlook
from fabcore.futures.days import BLOCK, DAY, Days, day_of, midnight
from fabcore.futures.level import MONTH_DAYS, Departure, Level
from fabcore.timepoints import DAY_TIMEPOINTS

WEEK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
RANGE_PCT = (5, 95)
# The real days that a future begins with, which leave their debt and their open windows.
_RUN_IN_TIMEPOINTS = 3 * DAY_TIMEPOINTS
# Data that is cut at midnight begins a little after it, and ends a little before.
_LEAST_TIMEPOINTS = DAY_TIMEPOINTS * 5 // 6
# A future starts from the level of one of these last days, the later the likelier, or their mean.
_MEMORY_DAYS, _MEAN_SHARE = 35, 1 / 3
# A week's step of the level is Student's t. Its scale has a floor, and follows the noise.
_LEAST_STEP, _STEP_PER_NOISE, _TAIL_FREEDOM = 0.045, 0.45, 4
# Growth that was found fades over this many times the days that showed it: a damped trend.
_GROWTH_LASTS = 6
_DAY_PER_NOISE = 0.25
_MOST_CHANGE = np.log(20)
_MOST_WIDENING = 2
_PEAK_BLOCKS = np.array([-3, 4])
_POOL = 1000
_Indices = NDArray[np.intp]
_Draws = tuple[_Indices, Floats]


def demand_of(replay: Replay, name: str, zone: tzinfo) -> "Demand":
    """Return a capacity's demand, with all that the scenario and the bill say of its future."""
    work, outlook = work_and_outlook(replay, name, zone)
    return Demand(work, zone, outlook=outlook)


class Demand:
    """What a capacity's work before `now` says about the work to come."""

    def __init__(
        self, work: Work, zone: tzinfo, now: int | None = None, outlook: Outlook | None = None
    ) -> None:
        self.work = work
        self.zone = zone
        self.now = work.end if now is None else now
        self.outlook = outlook or Outlook()
        #: The timepoint at which each future's run-in begins.
        self.first = max(work.first, self.now - _RUN_IN_TIMEPOINTS)

    def _layer(self, period: Period) -> Work:
        return (self.work, *self.work.layers)[period.layer]

    @cached_property
    def days(self) -> Days:
        outlook = self.outlook
        history, left_out = self._layer(outlook.periods[0]), outlook.missing | outlook.unusual
        return Days(history, self.now, self.zone, left_out, outlook.holidays)

    @property
    def is_known(self) -> bool:
        """Whether there is about a day to draw from."""
        return self.now - self.work.first >= _LEAST_TIMEPOINTS and bool(self.days.dates)

    def is_usual(self, first: int, end: int) -> bool:
        """Return whether no day between two timepoints is missing or unusual."""
        days = {day_of(each, self.zone) for each in range(first + BLOCK, end, DAY_TIMEPOINTS // 2)}
        return days.isdisjoint(self.outlook.missing | self.outlook.unusual)

    @cached_property
    def _ages(self) -> Floats:
        ages: Floats = (self.days.starts - self.now) / DAY_TIMEPOINTS + 0.5
        return ages

    @cached_property
    def _kinds(self) -> list[Level]:
        return [Level(totals, self._ages, self.days.groups) for totals in self.days.totals.T]

    @cached_property
    def _total(self) -> Level:
        return Level(self.days.totals.sum(axis=1), self._ages, self.days.groups)

    @cached_property
    def billed(self) -> Level | None:
        """The bill's daily use, where it goes back at least four weeks further than the days."""
        today = day_of(self.now, self.zone)
        dates = sorted(self.outlook.billed.keys() - self.outlook.unusual - self.outlook.holidays)
        dates = [day for day in dates if 0 < (today - day).days <= 365]
        if len(dates) < len(self.days.dates) + 28:
            return None
        rows = [(self.outlook.billed[day], (day - today).days, day.weekday()) for day in dates]
        return Level(*map(np.array, zip(*rows, strict=True)))

    @property
    def _trends(self) -> list[Level]:
        return [self.billed or kind for kind in self._kinds]

    @cached_property
    def growth_pct_per_month(self) -> float:
        if (stated := self.outlook.growth_pct_per_month) is not None:
            return stated
        monthly = np.expm1([trend.growth * MONTH_DAYS for trend in self._trends])
        return float(100 * np.average(monthly, weights=self.days.totals.sum(axis=0) + 1e-9))

    @cached_property
    def _month_ends(self) -> dict[tuple[str, int], list[int]]:
        """For each place near a month's turn at which a day stood out, all the days seen there."""
        is_high = np.any([kind.stands_out for kind in self._kinds], axis=0)
        places = [self.days.month_end_places(day) for day in self.days.dates]
        special = {place for day in np.flatnonzero(is_high) for place in places[day]}
        return {each: [n for n, own in enumerate(places) if each in own] for each in special}

    @cached_property
    def _is_ordinary(self) -> NDArray[np.bool_]:
        special = [n for days in self._month_ends.values() for n in days]
        is_ordinary = ~np.isin(np.arange(len(self.days.dates)), special)
        return is_ordinary if is_ordinary.any() else ~is_ordinary

    @property
    def departure(self) -> Departure | None:
        """The clearest lull, one-off or change of level, month ends apart."""
        return self._total.departure(self._is_ordinary)

    @cached_property
    def past(self) -> "Demand | None":
        """The demand as it was known one to four weeks ago. It takes four weeks of data."""
        weeks = min((len(self.days.dates) + 1) // 28, 4)
        today = self.outlook.periods[0]._replace(steady_cu=0)
        outlook = self.outlook._replace(periods=[today], growth_pct_per_month=None)
        past = Demand(self.work, self.zone, self.now - weeks * WEEK_TIMEPOINTS, outlook)
        past.widening = np.ones(2)
        return past if weeks and past.is_known else None

    @cached_property
    def widening(self) -> Floats:
        """By how much the level's falls and rises must grow for the backtest to have held."""
        past = self.past
        unseen = np.flatnonzero((self.days.starts >= (past or self).now) & self._is_ordinary)
        if not (past and len(unseen)):
            return np.ones(2)
        weeks = (self.days.starts[unseen] - past.now) // WEEK_TIMEPOINTS
        in_week = weeks[:, None] == np.unique(weeks)
        drawn = past._daily_cu_seconds(_POOL // 4, 0, [self.days.dates[n] for n in unseen])
        low, middle, high = np.log1p(np.percentile(drawn @ in_week, (5, 50, 95), axis=0))
        misses = np.log1p(self.days.totals[unseen].sum(axis=1) @ in_week) - middle
        needed = misses / np.array([low - middle - 1e-9, high - middle + 1e-9])
        widening: Floats = needed.max(axis=1, initial=1).clip(max=_MOST_WIDENING)
        return widening

    def _paths(self, count: int, ahead: Floats, random: Generator) -> tuple[Floats, Floats]:
        """Return each future's first level by kind, and its change by day ahead and kind.

        Stratified sampling: they are spread evenly through a larger pool, and so are the first few.
        """
        ages = self._ages - self._ages[self._is_ordinary][-1]
        weights = (_MEMORY_DAYS + ages).clip(0) * self._is_ordinary
        recent = np.column_stack([each.recent for each in (*self._kinds, self._total)])
        starts = random.choice(recent, _POOL, p=weights / weights.sum())
        starts[:: round(1 / _MEAN_SHARE)] = np.log(np.average(np.exp(recent), 0, weights))
        step = np.hypot(_LEAST_STEP, _STEP_PER_NOISE * self._total.noise)
        scales = step * np.sqrt(_TAIL_FREEDOM / random.chisquare(_TAIL_FREEDOM, (_POOL, 1)))
        weeks = np.diff(ahead.clip(0), prepend=0) / 7
        walks = np.cumsum(random.normal(size=(_POOL, len(ahead))) * np.sqrt(weeks), axis=1) * scales
        falls, rises = self.widening
        # Real load rises by multiples less often than the exponential of a walk would.
        walks = falls * walks.clip(max=0) + 2 * np.log1p(rises * walks.clip(0) / 2)
        ranks = random.integers(100, size=(_POOL, 1))
        lasts = [_GROWTH_LASTS * trend.span_days for trend in self._trends]
        growths = np.dstack([trend.growths[ranks] for trend in self._trends])
        grown = growths * lasts * -np.expm1(-ahead[:, None] / lasts)
        if (stated := self.outlook.growth_pct_per_month) is not None:
            grown = np.full((1, 1, 2), np.log1p(stated / 100) / MONTH_DAYS) * ahead[:, None]
        changes = (walks[..., None] + grown).clip(-_MOST_CHANGE, _MOST_CHANGE)
        paths = starts[:, None, 2:] + changes
        # Multiples of the golden ratio fill an interval evenly, however few are taken.
        strata = np.argsort(np.argsort((0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1))
        chosen = np.argsort(paths.mean(axis=(1, 2)))[((strata + 0.5) * _POOL / count).astype(int)]
        # Moment matching: on each day, the median is that of the first levels and the growth.
        wanted = np.median(starts[:, 2]) + np.median(grown, axis=0)
        return starts[chosen, :2], changes[chosen] + wanted - np.median(paths[chosen], axis=0)

    def _sources(self, day: date) -> _Indices:
        """Return the days of the history that may stand for a coming one."""
        places = self.days.month_end_places(day) & self._month_ends.keys()
        seen = sorted({n for place in places for n in self._month_ends[place]})
        return np.array(seen) if seen else self.days.like(day, self._is_ordinary)

    def _draws(self, count: int, dates: Sequence[date], random: Generator) -> _Draws:
        """Return, by future and date, a day of the history and its factor for each kind."""
        ahead = (np.array([midnight(day, self.zone) for day in dates]) - self.now) / DAY_TIMEPOINTS
        starts, changes = self._paths(count, ahead + 0.5, random)
        # Bayesian bootstrap: each future has its own weights for the days. Gumbel-max samples them.
        weights = np.log(random.exponential(size=(count, len(self.days.dates))))
        drawn = np.empty((count, len(dates)), np.intp)
        for column, sources in enumerate(map(self._sources, dates)):
            odds = weights[:, sources] + random.gumbel(size=(count, len(sources)))
            drawn[:, column] = sources[odds.argmax(axis=1)]
        lifts = np.dstack([kind.lifts(drawn, starts[:, [n]]) for n, kind in enumerate(self._kinds)])
        noise = random.standard_t(_TAIL_FREEDOM, (*drawn.shape, 1)) * self._total.noise
        return drawn, np.exp(changes + lifts + (_DAY_PER_NOISE * noise).clip(-1, 1))

    def _periods(self, dates: Sequence[date]) -> list[Period]:
        return [max(each for each in self.outlook.periods if each.start <= day) for day in dates]

    def _daily_cu_seconds(self, count: int, seed: int, dates: Sequence[date]) -> Floats:
        drawn, factors = self._draws(count, dates, default_rng(seed))
        edges = np.column_stack([self.days.starts, self.days.ends]).ravel()
        totals = {n: self._layer(n).demand_cu_seconds(edges)[::2] for n in self.outlook.periods}
        daily = np.empty(drawn.shape)
        for n, period in enumerate(self._periods(dates)):
            daily[:, n] = (totals[period][drawn[:, n]] * factors[:, n]).sum(axis=1)
            daily[:, n] += period.steady_cu * DAY.total_seconds()
        return daily

    def levels(self, count: int, seed: int, days_ahead: Floats) -> Floats:
        """Return, by future, the demand in the week from some days ahead, over the history's."""
        offsets = np.asarray(days_ahead, int)[:, None] + np.arange(7)
        ahead, places = np.unique(offsets, return_inverse=True)
        dates = [day_of(self.now, self.zone) + n * DAY for n in ahead.tolist()]
        daily = self._daily_cu_seconds(count, seed, dates)[:, places.reshape(offsets.shape)]
        levels: Floats = (daily.mean(axis=2) + 1e-9) / (self.days.totals.sum(axis=1).mean() + 1e-9)
        return levels

    @cached_property
    def _peak_spread(self) -> float:
        """How much a day's highest spike may differ from any seen: more, the more they differ."""
        peaks = self.days.cu_seconds[:, :, 0].max(axis=1)
        days = np.flatnonzero(self._is_ordinary & (peaks > 0))
        if len(days) < 2:
            return 0.2
        logs = np.log(peaks[days]) + self._kinds[0].lifts(days, self._kinds[0].recent[-1:])
        groups = self.days.groups[days]
        # A peak that comes every Monday is no surprise.
        surprises = logs - [np.median(logs[groups == group]) for group in groups]
        highest = np.argsort(logs)[-max(len(logs) // 4, 2) :]
        return float(np.clip(min(logs[highest].std(), surprises[highest].std()), 0.03, 0.5))

    def futures(self, count: int, timepoints: int, seed: tuple[int, ...]) -> list[Future]:
        """Return futures that run for so long from now, each after a run-in of the real days."""
        random, days, end = default_rng(seed), self.days, self.now + timepoints
        today = day_of(self.now, self.zone)
        dates = [today + n * DAY for n in range((day_of(end - 1, self.zone) - today).days + 1)]
        midnights = np.array([midnight(day, self.zone) for day in (*dates, dates[-1] + DAY)])
        firsts, ends = midnights[:-1].clip(self.now), midnights[1:].clip(max=end)
        _, layers, steady_cu = map(np.array, zip(*self._periods(dates), strict=True))
        drawn, factors = self._draws(count, dates, random)

        def stretches(*columns: Floats | float) -> Floats:
            return np.dstack([np.broadcast_to(each, drawn.shape) for each in columns])

        # A day is three stretches, since the hour around its interactive peak has its own factor.
        shift = midnights[:-1] - days.starts[drawn]
        since = firsts - shift
        until = np.minimum(ends - shift, days.ends[drawn]).clip(since)
        peaks = (days.starts + BLOCK * days.cu_seconds[:, :, 0].argmax(axis=1))[drawn]
        rise, fall = ((peaks + BLOCK * blocks).clip(since, until) for blocks in _PEAK_BLOCKS)
        spike = random.lognormal(-(self._peak_spread**2) / 2, self._peak_spread, drawn.shape)
        interactive, background = factors[..., 0], factors[..., 1]
        rows = [
            np.tile(Stretch(self.first, self.now), (count, 1, 1)),
            stretches(since, rise, shift, interactive, background, layers),
            stretches(rise, fall, shift, interactive * spike, background, layers),
            stretches(fall, until, shift, interactive, background, layers),
        ]
        # Now and then, ten minutes of the history's work come at any time of day.
        busy_days, busy_blocks = np.nonzero(days.cu_seconds.any(axis=2))
        if len(busy_days):
            stray = random.choice(days.starts[busy_days] + BLOCK * busy_blocks, drawn.shape)
            at = random.integers(midnights[:-1], midnights[1:], drawn.shape) // BLOCK * BLOCK
            comes = (random.random(drawn.shape) < days.stray_rate) & (firsts <= at) & (at < ends)
            rows.append(stretches(stray, stray + BLOCK * comes, at - stray, 1, 1, layers))
        if steady_cu.any():
            steady = len(self.work.layers)
            shift = midnights[:-1] - self.work.layers[-1].first
            rows.append(stretches(firsts - shift, ends - shift, shift, 1, steady_cu, steady))
        return [future[future[:, 0] < future[:, 1]] for future in np.concatenate(rows, axis=1)]
