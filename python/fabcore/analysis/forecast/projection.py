"""Setups over drawn futures, week by week, with their costs."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import billing
from fabcore._ledger import Future, KnownState, Replay, Trial, Work
from fabcore._util import Floats
from fabcore.futures import RANGE_PCT, WEEK_TIMEPOINTS, Demand
from fabcore.prices import WEEKS_PER_MONTH
from fabcore.scenario import RECORDED, Event, Scenario, capacity_states
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_MINUTES, time_of

FUTURES = 100


def ranged(name: str, values: Floats) -> dict[str, Any]:
    """Return the median over the futures, which are the first axis, and the 90% range."""
    figures = np.percentile(values, (50, *RANGE_PCT), axis=0, method="hazen").tolist()
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


class Projection(NamedTuple):
    """One capacity. The arrays go by future and week, and `marks` bound the weeks."""

    demand: Demand
    sku: Sku
    marks: Sequence[int]
    totals: Mapping[str, NDArray[Any]]
    cu_hours: Floats
    costs: Floats

    def figures(self, weeks: slice) -> dict[str, Any]:
        """Return the figures of some weeks. It is outgrown once half of the futures throttled."""
        throttled = self.totals["throttled_timepoints"][:, weeks].sum(axis=1)
        outgrown = int(np.percentile(self.totals["first_throttled"].min(1), 50, method="lower"))
        return {
            "growth_pct_per_month": self.demand.growth_pct_per_month,
            "throttling_probability": np.mean(throttled > 0),
            "throttled_minutes": np.median(throttled) * TIMEPOINT_MINUTES,
            "outgrown_at": time_of(outgrown) if outgrown < self.marks[-1] else None,
            **ranged("monthly_cost", self.costs[:, weeks].mean(axis=1) * WEEKS_PER_MONTH),
        }


def trial_of(scenario: Scenario, demand: Demand, end: int, last_sku: Sku | None = None) -> Trial:
    """Return a capacity's setup from the run-in on. On the recorded SKUs, `last_sku` stays."""
    span = demand.first * TIMEPOINT_MICROS, end * TIMEPOINT_MICROS
    recorded = [Event(0, last_sku)] if scenario.sku == RECORDED else []
    return Trial(scenario, capacity_states(scenario, span, recorded))


def tried(work: Work, futures: Any, trials: list[Trial], marks: list[int], price: float) -> Any:
    """Return the engine's totals and the charges by use, by future, trial and period."""
    spans = [*pairwise(mark * TIMEPOINT_MICROS for mark in marks)]
    planned = [[billing.hourly_cu(t.states, (a, b), b - a)[0] for a, b in spans] for t in trials]
    totals = work.project(futures, trials, marks)
    return totals, billing.usage_costs(totals, price, np.array(planned))


def projected(
    replay: Replay,
    setups: Mapping[str, Scenario],
    futures: Mapping[str, tuple[Demand, Sequence[Future]]],
    weeks: int,
) -> dict[str, Projection]:
    """Return each capacity's futures, which begin with what it owes. They share reservations."""
    offsets = WEEK_TIMEPOINTS * np.arange(weeks + 1)
    shared = offsets + max(demand.now for demand, _ in futures.values())
    trials = [
        trial_of(setups[name], demand, int(shared[-1]), replay.capacities[name].states[-1].sku)
        for name, (demand, _) in futures.items()
    ]
    running = []
    for span in pairwise((shared * TIMEPOINT_MICROS).tolist()):
        billed = [billing.Billed.of(each.scenario, span, each.states) for each in trials]
        running.append(billing.running_costs(billed, replay.scenario.prices))
    projections = {}
    for n, (name, (demand, own)) in enumerate(futures.items()):
        timeline = demand.outlook.usual.only([name]).timeline
        so_far = timeline.filter(pl.col("timepoint") <= time_of(demand.now))
        owed = KnownState(demand.now, so_far["carryforward_cu_seconds"][-1])
        trial = trials[n]._replace(known=[owed])
        marks = (demand.now + offsets).tolist()
        totals, costs = tried(demand.work, own, [trial], marks, running[0][n].cu_hour_price)
        totals = {key: each[:, 0] for key, each in totals.items()}
        costs = costs[:, 0] + [week[n].capacity_cost for week in running]
        cu_hours = (totals["admitted"] + totals["on_demand"]) / 3600
        sku = [state for state in trial.states if state.timepoint <= demand.now][-1].sku
        projections[name] = Projection(demand, sku, marks, totals, cu_hours, costs)
    return projections
