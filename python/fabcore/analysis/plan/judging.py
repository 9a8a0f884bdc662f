"""How setups fare on one capacity: in drawn futures, or on its history alone."""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import billing, prices, skus
from fabcore._ledger import Future, Replay, Work
from fabcore._util import Floats
from fabcore.analysis.forecast import FUTURES, WEEKS_PER_MONTH, planned_cu_hours, trial_of
from fabcore.analysis.plan.goal import (
    Goal,
    daily_shortfall_cu_hours,
    gap_cost,
    hidden_overage_cost,
    leaves_debt,
)
from fabcore.analysis.plan.question import Question
from fabcore.futures import WEEK_TIMEPOINTS, demand_of, without_unusual
from fabcore.scenario import Scenario
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES

# What a plan takes from today's scenario for every setup.
SHARED_KEYS = ("interactive_window", "workload", "calendar", "prices", "placement")
# The rule of three: no miss in 100 draws still leaves room for a risk of 3 in 100.
MOST_CONFIDENCE_PCT = 97.0


class Round(IntEnum):
    """Successive halving: a setup goes on to more futures only while it may still win."""

    UNTRIED = 0
    SCREENED = 1
    CHOSEN = 2
    CONFIRMED = 3


# How many futures, from which stream of the seed.
# The futures that confirm a setup are the forecast's, and have no part in choosing it.
_FUTURES = {Round.SCREENED: (4, 1), Round.CHOSEN: (32, 1), Round.CONFIRMED: (FUTURES, 0)}


class Verdict(NamedTuple):
    """`usage_cost` is what a month adds to the planned capacity, on average."""

    futures: int
    misses: int
    usage_cost: float
    peak_overage_cu_hours: float

    @property
    def confidence_pct(self) -> float:
        """The share of the futures that met the goal, as far as so few of them can show."""
        share_pct = 100 - 100 * self.misses / self.futures
        return share_pct if self.futures == 1 else min(share_pct, MOST_CONFIDENCE_PCT)


class Judge:
    """One capacity, with the work of the `sources`. `unthrottled` replays it on the largest SKU."""

    def __init__(
        self, question: Question, unthrottled: Replay, name: str, sources: list[str]
    ) -> None:
        self.question = question
        self._whole_history = unthrottled
        #: The history that a setup must pass.
        self.unthrottled = without_unusual(unthrottled)
        self.name = name
        self.goal = question.goals.get(name, question.goal)
        self.price = question.f_price(sources[0])
        self.coverage = unthrottled.recorded.coverage(*question.origins(sources))
        self.demand = demand_of(unthrottled, name, question.zone)
        self.is_series = self.demand.work.is_series
        self.weeks = question.horizon_weeks if self.demand.is_known else 0
        self.verdicts: dict[tuple[Scenario, Round], Verdict] = {}
        self._futures: dict[Round, list[Future]] = {}

    @property
    def may_serve_models(self) -> bool:
        """A series does not say what it serves, but interactive use is nearly always Power BI."""
        work = self.demand.work
        return self.is_series and bool(work.demand_cu_seconds([work.first, work.end])[0, 0] > 1)

    @cached_property
    def mean_level(self) -> float:
        """The demand that is expected over the horizon, as a multiple of the history's."""
        ahead = 7.0 * np.arange(self.weeks)
        return (
            float(self.demand.levels(FUTURES, self.question.seed, ahead).mean())
            if self.weeks
            else 1
        )

    @property
    def smoothed_cost(self) -> float:
        """What a pause settles: on average, half of a day's background work is still to be paid."""
        work = self.demand.work
        cu_hours = work.demand_cu_seconds([work.first, work.end])[0, 1] / 3600
        return float(billing.charge("pause", cu_hours / max(self.coverage.days, 1) / 2, self.price))

    @property
    def pauses_by_hand(self) -> bool:
        """Whether today's pauses save more than a reservation, and no setup can stand for them."""
        account = self.question.accounts.get(self.name)
        if account is None or (account.pauses.value is not None and not self.is_series):
            return False
        discount_pct = self.question.today.scenario.prices.reservation_discount_pct
        return 100 * (account.paused_share or 0) > discount_pct

    def whole(self, setup: Scenario) -> Scenario:
        """Return a setup with the workload and prices that it is judged under."""
        base = self.unthrottled.scenario
        return setup.replace(**{key: getattr(base, key) for key in SHARED_KEYS})

    def __call__(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        stage = stage if self.weeks else Round.CONFIRMED
        new = [each for each in dict.fromkeys(setups) if (each, stage) not in self.verdicts]
        for by_category in (False, True):
            if some := [each for each in new if _needs_categories(each) == by_category]:
                verdicts = self._in_futures(some, stage) if self.weeks else self._on_history(some)
                self.verdicts |= zip(((each, stage) for each in some), verdicts, strict=True)
        return [self.verdicts[each, stage] for each in setups]

    @cached_property
    def _work_by_category(self) -> Work:
        replay = self._whole_history.under(self._whole_history.scenario.replace(sku=skus.F0.name))
        return demand_of(replay, self.name, self.question.zone).work

    def projected(
        self, setups: Sequence[Scenario], futures: Sequence[Future], marks: Sequence[int]
    ) -> tuple[Mapping[str, NDArray[Any]], Floats]:
        """Return the engine's totals and the charges by use, by future, setup and period."""
        work = self._work_by_category if _needs_categories(setups[0]) else self.demand.work
        trials = [trial_of(each, self.demand, marks[-1]) for each in setups]
        totals = work.project(futures, trials, marks)
        planned = [[planned_cu_hours(t, period)[0] for period in pairwise(marks)] for t in trials]
        return totals, billing.usage_costs(totals, self.price, np.array(planned))

    def _in_futures(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        count, stream = _FUTURES[stage]
        timepoints = self.weeks * WEEK_TIMEPOINTS
        if stage not in self._futures:
            seed = (self.question.seed, stream)
            self._futures[stage] = self.demand.futures(count, timepoints, seed)
        marks = [self.demand.now, self.demand.now + timepoints]
        totals, costs = self.projected(setups, self._futures[stage], marks)
        is_met = meets_goal(self.goal, totals, 7 * self.weeks, self.is_series)
        if stage == Round.CHOSEN:
            # What failed on the real days will fail on some of those to come.
            is_met &= self.history(setups)["meets_goal"].to_numpy()
        misses = (~is_met).sum(axis=0).tolist()
        monthly_costs = (costs.mean(axis=(0, 2)) * WEEKS_PER_MONTH / self.weeks).tolist()
        peaks = (totals["peak_overage"].max(axis=(0, 2)) / 3600).tolist()
        return [Verdict(count, *each) for each in zip(misses, monthly_costs, peaks, strict=True)]

    def history(self, setups: Sequence[Scenario]) -> pl.DataFrame:
        """Return the summary of each setup over the real days, with `meets_goal`."""
        return self.judged(self.unthrottled.sweep([self.whole(each) for each in setups]))

    def judged(self, summaries: pl.DataFrame) -> pl.DataFrame:
        """Return its summaries with `meets_goal`. Their `days` leave out the `gap_days`."""
        gap_days = float(sum(gap.days for gap in self.coverage.gaps if gap.is_billed))
        share = (1 - gap_days / pl.col("days")).clip(0) if gap_days else 1
        covered = summaries.with_columns(pl.col("days", "capacity_cu_hours") * share)
        return covered.with_columns(gap_days=gap_days, meets_goal=self.goal.is_met())

    def _on_history(self, setups: Sequence[Scenario]) -> list[Verdict]:
        """Return verdicts that also count what smoothing and gaps hide from the bill."""
        col = pl.col
        by_use = col("total_cost") - col("capacity_cost") + hidden_overage_cost() + gap_cost()
        # Beside longer data, a capacity's few minutes count as a day and not as all the time.
        days = (col("days") + col("gap_days")).clip(1e-6 if self.question.is_brief else 1)
        base_cu = pl.Series(
            [skus.sku(s.sku).cu if s.autoscale else math.inf for s in setups], dtype=float
        )
        added_cu = ((col("capacity_cu_hours") / (24 * col("days"))).fill_nan(0) - base_cu).clip(0)
        mean_cu = (by_use / col("cu_hour_price")).fill_nan(0) / (24 * days) + added_cu
        rows = self.history(setups).select(
            misses=(~col("meets_goal") | leaves_debt()).cast(int),
            usage_cost=mean_cu * prices.HOURS_PER_MONTH * self.price,
            peak=pl.max_horizontal("peak_overage_cu_hours", daily_shortfall_cu_hours()),
        )
        return [Verdict(1, *row) for row in rows.rows()]


def _needs_categories(setup: Scenario) -> bool:
    return setup.on_demand is not None or setup.sku == skus.F0.name


def meets_goal(
    goal: Goal, totals: Mapping[str, NDArray[Any]], days: float, is_series: bool
) -> NDArray[np.bool_]:
    """Return whether each trial of a projection over one period meets the goal in each future."""
    minutes = {f"{gauge.stage}_minutes": f"gauge_{n}_timepoints" for n, gauge in enumerate(GAUGES)}
    minutes |= {f"{name}_minutes": f"{name}_timepoints" for name in ("throttled", "paused")}
    table = pl.DataFrame(
        {name: totals[own].ravel() * TIMEPOINT_MINUTES for name, own in minutes.items()}
    )
    counts = (
        pl.lit(None if is_series else pl.Series(totals[n].ravel()), pl.Int64).alias(n)
        for n in ("operations", "delayed", "rejected")
    )
    is_met = table.with_columns(*counts, days=days).select(goal.is_met()).to_series()
    return is_met.to_numpy().reshape(totals["overage"].shape[:2]).copy()
