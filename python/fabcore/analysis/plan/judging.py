"""How setups fare on one capacity: in drawn futures, or on its history alone."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore import billing, prices, skus
from fabcore._ledger import Future, Replay
from fabcore.analysis.forecast import FUTURES, trial_of, tried
from fabcore.analysis.plan.needs import moved_of
from fabcore.analysis.plan.question import Question
from fabcore.futures import WEEK_TIMEPOINTS, Demand, Outlook, without_unusual
from fabcore.scenario import Scenario
from fabcore.telemetry import TWO_WEEKS_DAYS
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES

# What a plan takes from today's scenario for every setup.
SHARED_KEYS = ("interactive_window", "workload", "calendar", "prices", "placement")

# What the end of the data and its gaps hide from a summary, as expressions over one.
# Carryforward below this throttles nothing, so it is no debt to worry about.
_HARMLESS_MINUTES = GAUGES[0].horizon_timepoints * TIMEPOINT_MINUTES
_DAYS = pl.col("days").clip(1)
_RUNNING_CU = (pl.col("capacity_cu_hours") / (24 * pl.col("days"))).fill_nan(None)
_MEAN_CU = _RUNNING_CU.fill_null(pl.col("sku").str.slice(1).cast(pl.Int64, strict=False))

#: The admitted work that loads the capacity.
LEDGER_CU_HOURS = pl.col("cu_seconds") / 3600 - pl.col("on_demand_cu_hours")
# The work of an average day that neither the capacity nor a pause pays for. Smoothing moves up to
# a day of work past the end of the data, where it looks free.
_SHORTFALL_CU_HOURS = (LEDGER_CU_HOURS - pl.col("pause_cu_hours")) / _DAYS - 24 * _MEAN_CU
_UNBILLED_CU_HOURS = (_SHORTFALL_CU_HOURS * _DAYS - pl.col("overage_cu_hours")).clip(0)
#: The overage that this period would also pay if the work went on.
HIDDEN_OVERAGE_COST = billing.charge("overage", _UNBILLED_CU_HOURS, pl.col("cu_hour_price"))
_USAGE_COST = pl.col("total_cost") - pl.col("capacity_cost") + HIDDEN_OVERAGE_COST
#: What the gaps would add if they were like the other days. The capacity is paid through a gap and
#: use is not, which flatters a setup that pays by use.
GAP_COST = _USAGE_COST * pl.col("gap_days") / _DAYS

_AFTER_END_MINUTES = pl.col("throttled_after_end_minutes")
_USUAL_MINUTES = (pl.col("throttled_minutes") - _AFTER_END_MINUTES) / _DAYS
_PAYABLE = pl.max_horizontal("overage_threshold_cu_hours", pl.col("overage_cu_hours") / _DAYS)
#: Whether the setup only gets by because the data ends.
_LEAVES_DEBT = (
    (pl.col("debt_cu_hours") > _MEAN_CU * _HARMLESS_MINUTES / 60)
    | _AFTER_END_MINUTES.gt(_USUAL_MINUTES.clip(_HARMLESS_MINUTES))
    | _SHORTFALL_CU_HOURS.gt(_PAYABLE)
)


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
    """`risk` is the share of futures that miss the goal. `usage_cost` is a mean month's."""

    futures: int
    risk: float
    usage_cost: float
    peak_overage_cu_hours: float


class Judge:
    """One capacity, with the work of the `sources`. `replay` has it on the largest SKU."""

    def __init__(self, question: Question, replay: Replay, name: str, sources: list[str]) -> None:
        self.question = question
        self.name = name
        self.goal = question.goals.get(name, question.goal)
        self.price = question.f_price(sources[0])
        self.region: str | None = question.accounts[sources[0]].region.value
        self.coverage = replay.recorded.coverage(*question.origins(sources))
        self.demand = Demand(Outlook(replay, name, question.zone))
        # The rule of three: no miss in 100 draws still leaves room for a risk of 3 in 100. Futures
        # from under two weeks of data have not seen each weekday twice, and show less.
        self.most_confidence_pct = 97.0 if len(self.demand.days.dates) >= TWO_WEEKS_DAYS else 90.0
        # On an F0, every billing category is told apart.
        on_f0 = replay.under(replay.scenario.replace(sku=skus.F0.name))
        self._by_category = cache(lambda: Demand(Outlook(on_f0, name, question.zone)))
        self.is_series = self.demand.work.is_series
        self.weeks = question.horizon_weeks if self.demand.is_known else 0
        #: The history that a setup must pass.
        self.unthrottled = self.demand.outlook.usual if self.weeks else without_unusual(replay)
        #: The verdict of the last round that each setup has reached.
        self.furthest: dict[Scenario, Verdict] = {}
        self._verdicts: dict[tuple[Scenario, Round], Verdict] = {}
        self._past: dict[Scenario, Verdict] = {}
        self._futures = cache(self.demand.futures)

    def confidence_pct(self, verdict: Verdict) -> float:
        share_pct = round(100 - 100 * verdict.risk, 6)
        return min(share_pct, self.most_confidence_pct) if self.weeks else share_pct

    def whole(self, setup: Scenario) -> Scenario:
        """Return a setup with the workload and prices that it is judged under."""
        return setup.replace(**{k: getattr(self.unthrottled.scenario, k) for k in SHARED_KEYS})

    def __call__(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        """Return each setup's verdict. One that fails on the real days gets no futures."""
        if unseen := [each for each in dict.fromkeys(setups) if each not in self._past]:
            self._past |= zip(unseen, self._on_history(unseen), strict=True)
            self.furthest |= {each: self._past[each] for each in unseen}
        passed = (each for each in dict.fromkeys(setups) if not self._past[each].risk)
        new = [each for each in passed if self.weeks and (each, stage) not in self._verdicts]
        for by_category in (False, True):
            if some := [each for each in new if bool(moved_of(each)) == by_category]:
                for setup, verdict in zip(some, self._in_futures(some, stage), strict=True):
                    self._verdicts[setup, stage] = verdict
                    # Later rounds have more futures, which is the first field.
                    self.furthest[setup] = max(verdict, self.furthest[setup])
        return [self._verdicts.get((each, stage), self._past[each]) for each in setups]

    def projected(self, setups: Sequence[Scenario], futures: list[Future], marks: list[int]) -> Any:
        """Return the engine's totals and the charges by use, by future, setup and period."""
        work = (self._by_category() if moved_of(setups[0]) else self.demand).work
        trials = [trial_of(each, self.demand, marks[-1]) for each in setups]
        return tried(work, futures, trials, marks, self.price)

    def _in_futures(self, setups: Sequence[Scenario], stage: Round) -> list[Verdict]:
        count, stream = _FUTURES[stage]
        timepoints = self.weeks * WEEK_TIMEPOINTS
        futures = self._futures(count, timepoints, (self.question.seed, stream))
        marks = [self.demand.now, self.demand.now + timepoints]
        totals, costs = self.projected(setups, futures, marks)
        is_met = self.goal.is_met_in(totals, 7 * self.weeks, self.is_series)
        # Tails are heavy, so a threshold goes by the futures in which the goal must hold.
        sure_pct = 100 - 100 * self.question.risk / len(self.question.accounts)
        peaks = np.percentile(totals["peak_overage"][..., 0], sure_pct, 0, method="higher") / 3600
        peaks = np.maximum(peaks, [self._past[each].peak_overage_cu_hours for each in setups])
        monthly_costs = costs.mean(axis=(0, 2)) * prices.WEEKS_PER_MONTH / self.weeks
        figures = (each.tolist() for each in ((~is_met).mean(axis=0), monthly_costs, peaks))
        return [Verdict(count, *each) for each in zip(*figures, strict=True)]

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
        # Beside longer data, a capacity's few minutes count as a day and not as all the time.
        days = col("days").clip(1e-6 if self.question.is_brief else 1)
        # The sizes that autoscale adds are a charge by use too.
        base_cu = np.array([skus.sku(s.sku).cu if s.autoscale else np.inf for s in setups], float)
        added_cu = ((col("capacity_cu_hours") / (24 * col("days"))).fill_nan(0) - base_cu).clip(0)
        mean_cu = (_USAGE_COST / col("cu_hour_price")).fill_nan(0) / (24 * days) + added_cu
        rows = self.history(setups).select(
            risk=(~col("meets_goal") | (_LEAVES_DEBT & (self.weeks == 0))).cast(float),
            usage_cost=mean_cu * prices.HOURS_PER_MONTH * self.price,
            peak=pl.max_horizontal("peak_overage_cu_hours", _SHORTFALL_CU_HOURS),
        )
        return [Verdict(1, *row) for row in rows.rows()]
