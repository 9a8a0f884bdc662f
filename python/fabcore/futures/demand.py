"""Seeded futures: a bootstrap of the history's days, scaled by a level that walks at random.

The constants were fitted to half of the real series that `make advice` judges.
"""

from bisect import bisect
from collections.abc import Sequence
from datetime import date
from functools import cached_property

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import ArrayLike, NDArray

from fabcore._ledger import Future, Stretch
from fabcore._util import Floats
from fabcore.dates import DAY, dates_between
from fabcore.futures.calendar import Outlook, holding
from fabcore.futures.days import BLOCK, WEEK_TIMEPOINTS, Days, day_of, midnight
from fabcore.futures.level import MONTH_DAYS, Level
from fabcore.timepoints import DAY_TIMEPOINTS

RANGE_PCT = (5, 95)
# The real days that a future begins with, which leave their debt and their open windows.
_RUN_IN_DAYS = 3
# A change of level is one possibility among others until it has lasted for this long.
_MEMORY_DAYS = 35
# Both a week's step of the level and a day's jitter are Student's t with these degrees of freedom.
_TAIL_FREEDOM = 4
# A drawn day is jittered by this share of the noise, so that a future can pass any day seen.
_JITTER = 0.3
# Growth that was found fades over this many times the days that showed it: a damped trend.
_GROWTH_LASTS = 6
_MOST_CHANGE = np.log(20)
_MOST_WIDENING = 1.5
# The paths that futures are chosen from.
_POOL = 1000


class Demand:
    """What a capacity's work says of that to come. A backtest asks as if it were `weeks_ago`."""

    def __init__(self, outlook: Outlook, weeks_ago: int = 0) -> None:
        self.outlook = outlook
        self.weeks_ago = weeks_ago
        self.work = outlook.work
        self.zone = outlook.zone
        self.now = self.work.end - weeks_ago * WEEK_TIMEPOINTS
        #: The timepoint at which each future's run-in begins.
        self.first = max(self.work.first, self.now - _RUN_IN_DAYS * DAY_TIMEPOINTS)
        self._today = day_of(self.now, self.zone)
        self._stated_growth_pct = None if weeks_ago else outlook.workload.growth_pct_per_month
        self.days = Days(self.work.layers[0], self.now, self.zone, outlook.dates, outlook.holidays)

    @property
    def is_known(self) -> bool:
        """Whether there is a day to draw from. Data that is cut at midnight is a little shorter."""
        return self.now - self.work.first >= DAY_TIMEPOINTS * 5 // 6 and bool(self.days.dates)

    @cached_property
    def billed(self) -> Level | None:
        """The bill's last year, if it holds at least four weeks more than the days."""
        aged = ((day, used, (day - self._today).days) for day, used in self.outlook.billed)
        rows = [(used, age, day.weekday()) for day, used, age in aged if -365 <= age < 0]
        is_longer = len(rows) >= len(self.days.dates) + 28
        return Level(*map(np.array, zip(*rows, strict=True))) if is_longer else None

    @property
    def growth_pct_per_month(self) -> float:
        monthly = np.expm1([(self.billed or kind).growth * MONTH_DAYS for kind in self.days.kinds])
        shown = 100 * np.average(monthly, weights=self.days.cu_seconds.sum(axis=0) + 1e-9)
        return float(shown if self._stated_growth_pct is None else self._stated_growth_pct)

    @cached_property
    def past(self) -> "Demand | None":
        """The demand as it was known one to four weeks ago. It takes four weeks of data."""
        weeks = 0 if self.weeks_ago else min((len(self.days.dates) + 1) // 28, 4)
        return past if weeks and (past := Demand(self.outlook, weeks)).is_known else None

    @cached_property
    def widening(self) -> Floats:
        """By how much the level's falls and rises must grow for the backtest to have held."""
        days, past = self.days, self.past
        unseen = np.flatnonzero((days.starts >= (past or self).now) & days.are_ordinary)
        if not (past and len(unseen)):
            return np.ones(2)
        weeks = (days.starts[unseen] - past.now) // WEEK_TIMEPOINTS
        in_week = weeks[:, None] == np.unique(weeks)
        drawn = past._daily_cu_seconds(_POOL // 4, 0, [days.dates[n] for n in unseen])
        middle, low, high = np.log1p(np.percentile(drawn @ in_week, (50, *RANGE_PCT), axis=0))
        misses = np.log1p(days.cu_seconds[unseen].sum(axis=1) @ in_week) - middle
        needed = misses / np.array([low - middle - 1e-9, high - middle + 1e-9])
        return np.array(needed.max(axis=1).clip(1, _MOST_WIDENING))

    def _walks(self, days_ahead: Floats, random: Generator) -> Floats:
        """Return a pool of random walks of the level, by days ahead."""
        level = self.days.level
        # A week's step has a floor, and grows with the noise and with how far the level has moved.
        parts = 0.05, 0.4 * min(level.noise, 0.35), min(level.grown[-_MEMORY_DAYS:].std(), 0.25)
        steps = np.linalg.norm(parts) * np.sqrt(np.diff(days_ahead.clip(0), prepend=0) / 7)
        tails = np.sqrt(_TAIL_FREEDOM / random.chisquare(_TAIL_FREEDOM, (_POOL, 1)))
        walks = np.cumsum(random.normal(0, tails * steps), axis=1)
        falls, rises = self.widening
        # Real load rises by multiples less often than the exponential of a walk would.
        walks = falls * walks.clip(max=0) + 3 * np.log1p(rises * walks.clip(0) / 3)
        return np.array(walks.clip(-_MOST_CHANGE, _MOST_CHANGE))

    def _growth(self, ahead: Floats) -> Floats:
        """Return the growth from now on by kind, for a column of days `ahead`."""
        if (stated := self._stated_growth_pct) is not None:
            return np.array(np.log1p(stated / 100) / MONTH_DAYS * ahead).clip(max=_MOST_CHANGE)
        trends = [self.billed or kind for kind in self.days.kinds]
        lasts = _GROWTH_LASTS * trends[0].span_days
        growth = lasts * -np.expm1(-ahead / lasts) * [trend.growth for trend in trends]
        return np.minimum(growth, _MOST_CHANGE)

    def _draws(
        self, count: int, dates: Sequence[date], random: Generator
    ) -> tuple[NDArray[np.intp], Floats]:
        """Return, by future and date, a day of the history and its factor for each kind."""
        days = self.days
        noons = np.array([midnight(day, self.zone) + DAY_TIMEPOINTS / 2 for day in dates])
        days_ahead = (noons - self.now) / DAY_TIMEPOINTS
        ages = days.ages - days.ages[days.are_ordinary][-1]
        weights = (_MEMORY_DAYS + ages).clip(0) * days.are_ordinary
        levels = np.column_stack([kind.grown for kind in days.kinds])
        centre = np.log(np.average(np.exp(levels), 0, weights))
        lifts = centre - levels - np.outer(days.ages, [kind.growth for kind in days.kinds])
        # Bayesian bootstrap: each future has its own weights for the days. Those from when the
        # level was under a quarter come last, as scaling cannot bring back work that was not there.
        shares = random.exponential(np.where(lifts.max(1) < np.log(4), 1, 1e-6), (count, len(ages)))
        drawn = days.drawn(dates, shares, random)
        expected = np.exp(lifts[drawn] + self._growth(days_ahead[:, None]))

        # A future starts from a recent day's level, and every third from the centre.
        starts = random.choice(levels - centre, _POOL, p=weights / weights.sum())
        starts[::3] = 0
        walks = self._walks(days_ahead, random)
        # Stratified sampling: in golden-ratio order, even the first few futures span the pool.
        strata = np.argsort(np.argsort((0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1))
        ranked = np.argsort(np.average(starts, 1, np.exp(centre)) + walks.mean(axis=1))
        chosen = ranked[((strata + 0.5) * _POOL / count).astype(int)]
        scales = _JITTER * np.array([days.peak_noise, days.kinds[1].noise])
        jitter = (random.standard_t(_TAIL_FREEDOM, (*drawn.shape, 1)) * scales).clip(-1, 1)
        factors = expected * np.exp(starts[chosen, None] + walks[chosen, :, None] + jitter)

        # Moment matching: chance widens each week's range, and leaves its median where it was.
        weeks = np.arange(len(dates)) // 7
        totals = (days.cu_seconds[drawn] * [expected, factors]).sum(axis=3)
        wanted, got = np.median(totals @ (weeks[:, None] == np.unique(weeks)), axis=1) + 1e-9
        return drawn, factors * (wanted / got).clip(0.8, 1.25)[weeks, None]

    def _layers(self, dates: Sequence[date]) -> tuple[NDArray[np.intp], Floats]:
        """Return each date's layer and steady CU, which only a stated growth changes."""
        steady_cu = np.zeros(len(dates))
        for each in () if self.weeks_ago else self.outlook.additions:
            is_on = np.array([len(holding([each], day)) for day in dates])
            growth = self._growth(is_on.cumsum() - 1) if self._stated_growth_pct else 0
            steady_cu += (each.cu or 0) * is_on * np.exp(growth)
        layers = np.array([bisect(self.outlook.turns, day) for day in dates])
        return layers, steady_cu * (1 + self.outlook.workload.growth_pct / 100)

    def _daily_cu_seconds(self, count: int, seed: int, dates: Sequence[date]) -> Floats:
        drawn, factors = self._draws(count, dates, default_rng(seed))
        layers, steady_cu = self._layers(dates)
        edges = np.column_stack([self.days.starts, self.days.ends]).ravel()
        totals = [layer.demand_cu_seconds(edges)[::2] for layer in self.work.layers]
        return np.array((np.array(totals)[layers, drawn] * factors).sum(axis=2) + steady_cu * 86400)

    def levels(self, count: int, seed: int, days_ahead: Floats) -> Floats:
        """Return, by future, the demand in the week from some days ahead, over the history's."""
        offsets = np.asarray(days_ahead, int)[:, None] + np.arange(7)
        dates = dates_between(self._today, self._today + int(offsets.max()) * DAY)
        weekly = self._daily_cu_seconds(count, seed, dates)[:, offsets].mean(axis=2)
        return np.array((weekly + 1e-9) / (self.days.cu_seconds.sum(axis=1).mean() + 1e-9))

    def futures(self, count: int, timepoints: int, seed: tuple[int, ...]) -> list[Future]:
        """Return futures that run for so long from now, each after a run-in of the real days."""
        random, days, end = default_rng(seed), self.days, self.now + timepoints
        dates = dates_between(self._today, day_of(end - 1, self.zone))
        midnights = np.array([midnight(day, self.zone) for day in (*dates, dates[-1] + DAY)])
        firsts, ends = midnights[:-1].clip(self.now), midnights[1:].clip(max=end)
        layers, steady_cu = self._layers(dates)
        drawn, factors = self._draws(count, dates, random)

        def stretches(*columns: ArrayLike) -> Floats:
            return np.dstack([np.broadcast_to(each, drawn.shape) for each in columns])

        shift = midnights[:-1] - days.starts[drawn]
        until = np.minimum(ends - shift, days.ends[drawn])
        history = stretches(firsts - shift, until, shift, factors[..., 0], factors[..., 1], layers)
        # Now and then, ten minutes of the history's work come at any time of day.
        stray = random.choice(days.busy_blocks, drawn.shape)
        at = random.integers(midnights[:-1], midnights[1:], drawn.shape) // BLOCK * BLOCK
        comes = (random.random(drawn.shape) < days.stray_rate) & (firsts <= at) & (at < ends)
        strays = stretches(stray, stray + BLOCK * comes, at - stray, 1, 1, layers)
        shift = midnights[:-1] - midnights[0]
        until = np.where(steady_cu, ends - shift, 0)
        steady = stretches(firsts - shift, until, shift, 1, steady_cu, len(self.work.layers) - 1)
        run_in = Stretch(self.first, self.now, layer=len(self.work.layers) - 2)
        rows = np.concatenate([np.tile(run_in, (count, 1, 1)), history, strays, steady], axis=1)
        return [future[future[:, 0] < future[:, 1]] for future in rows]
