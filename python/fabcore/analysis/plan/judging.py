"""How setups fare on one capacity: in drawn futures, or on its history alone."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import billing, prices, skus
from fabcore._ledger import Future, Replay, Trial, Work
from fabcore.analysis.forecast import FUTURES, WEEKS_PER_MONTH, marks_of, planned_cu_hours, trial_of
from fabcore.analysis.plan.coverage import Coverage
from fabcore.analysis.plan.goal import (
    Goal,
    daily_shortfall_cu_hours,
    gap_cost,
    hidden_overage_cost,
    leaves_debt,
)
from fabcore.analysis.plan.question import Question
from fabcore.futures import WEEK_TIMEPOINTS, Demand
from fabcore.scenario import Scenario
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES


class Round(IntEnum):
    """A setup goes on to more futures only while it may still win."""

    UNTRIED = 0
    SCREENED = 1
    CHOSEN = 2
    CONFIRMED = 3


# The futures that confirm a setup are the forecast's, and have no part in choosing it.
_FUTURES = {Round.SCREENED: (4, 1), Round.CHOSEN: (32, 1), Round.CONFIRMED: (FUTURES, 0)}


class Verdict(NamedTuple):
    """`usage_cost` is what a month adds to the planned capacity, on average."""

    misses: int
    futures: int
    usage_cost: float
    peak_overage_cu_hours: float


class Judge:
    """One capacity. `unthrottled` replays it on the largest SKU, with the shared workload."""

    def __init__(self, question: Question, unthrottled: Replay, name: str, price: float) -> None:
        self.question, self.unthrottled, self.name, self.price = question, unthrottled, name, price
        self.coverage = Coverage(unthrottled)
        self.demand = Demand(unthrottled.work_of(name), ZoneInfo(question.timezone))
        self.weeks = question.horizon_weeks if self.demand.is_known else 0
        self.verdicts: dict[tuple[Scenario, Round], Verdict] = {}
        self._trials: dict[Scenario, Trial] = {}
        self._futures: dict[Round, list[Future]] = {}

    def whole(self, setup: Scenario) -> Scenario:
        """Return a setup with the workload and prices that it is judged under."""
        base = self.unthrottled.scenario
        return setup.replace(**{key: getattr(base, key) for key in SHARED_KEYS})

    def __call__(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        stage = stage if self.weeks else Round.CONFIRMED
        new = [each for each in dict.fromkeys(setups) if (each, stage) not in self.verdicts]
        for is_fine in (False, True):
            if some := [each for each in new if _needs_categories(each) == is_fine]:
                found = self._in_futures(some, stage) if self.weeks else self.on_history(some)
                self.verdicts |= {(each, stage): own for each, own in zip(some, found, strict=True)}
        return [self.verdicts[each, stage] for each in setups]

    def trial(self, setup: Scenario) -> Trial:
        if setup not in self._trials:
            self._trials[setup] = trial_of(
                setup, self.demand, self.demand.now + max(self.weeks, 1) * WEEK_TIMEPOINTS
            )
        return self._trials[setup]

    @cached_property
    def _work_by_category(self) -> Work:
        return self.unthrottled.under(self.whole(Scenario(skus.F0.name))).work_of(self.name)

    def _in_futures(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        count, stream = _FUTURES[stage]
        if stage not in self._futures:
            self._futures[stage] = self.demand.futures(
                count, self.weeks * WEEK_TIMEPOINTS, (self.question.seed, stream)
            )
        work = self._work_by_category if _needs_categories(setups[0]) else self.demand.work
        trials, marks = (
            [self.trial(each) for each in setups],
            marks_of(self.demand, self.weeks)[:: self.weeks],
        )
        totals = work.project(self._futures[stage], trials, marks)
        planned = np.array([planned_cu_hours(trial, marks) for trial in trials])
        costs = (
            billing.usage_costs(totals, self.price, planned).mean(axis=(0, 2))
            * WEEKS_PER_MONTH
            / self.weeks
        )
        is_met = meets_goal(self.question.goal, totals, 7 * self.weeks, work.is_series)
        if stage == Round.CHOSEN and not self.has_shrunk:
            # What failed on the real days will fail on some of those to come.
            is_met &= self._on_history(setups)["meets_goal"].to_numpy()
        figures = (~is_met).sum(axis=0), costs, totals["peak_overage"].max(axis=(0, 2)) / 3600
        return [
            Verdict(int(misses), count, float(cost), float(peak))
            for misses, cost, peak in zip(*figures, strict=True)
        ]

    @cached_property
    def has_shrunk(self) -> bool:
        """Whether the demand to come is clearly below the history's."""
        if not self.weeks:
            return False
        change = self.demand.level_change
        return (change is not None and change[1] < 1) or self.demand.growth_pct_per_month < -5

    def _on_history(self, setups: Sequence[Scenario]) -> pl.DataFrame:
        summaries = self.unthrottled.sweep([self.whole(each) for each in setups])
        return self.coverage.without_gaps(summaries).with_columns(
            meets_goal=self.question.goal.is_met()
        )

    def on_history(self, setups: Sequence[Scenario]) -> list[Verdict]:
        """Return verdicts that also count what smoothing and gaps hide from the bill."""
        col = pl.col
        by_use = col("total_cost") - col("capacity_cost") + hidden_overage_cost() + gap_cost()
        by_use = by_use / col("cu_hour_price") * self.price
        rows = self._on_history(setups).select(
            ~col("meets_goal") | leaves_debt(),
            by_use=by_use.fill_nan(0)
            * prices.HOURS_PER_MONTH
            / (24 * (col("days") + col("gap_days")).clip(1 / 24)),
            peak=pl.max_horizontal("peak_overage_cu_hours", daily_shortfall_cu_hours()),
            added=(col("capacity_cu_hours") / (24 * col("days"))).fill_nan(0),
        )
        return [
            Verdict(
                int(missed),
                1,
                cost
                + (
                    max(cu - skus.sku(setup.sku).cu, 0) * prices.HOURS_PER_MONTH * self.price
                    if setup.autoscale
                    else 0
                ),
                peak,
            )
            for setup, (missed, cost, peak, cu) in zip(setups, rows.rows(), strict=True)
        ]


SHARED_KEYS = ("interactive_window", "workload", "prices", "placement")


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
