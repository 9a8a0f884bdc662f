"""A replay's scenario over drawn futures, week by week, with its costs."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import billing, prices
from fabcore._ledger import Future, KnownState, Replay, Trial
from fabcore._util import Floats
from fabcore.futures import WEEK_TIMEPOINTS, Demand
from fabcore.scenario import RECORDED, Event, Scenario, capacity_states
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT_MICROS, time_of

FUTURES = 100
MOST_WEEKS = 104
WEEKS_PER_MONTH = prices.HOURS_PER_MONTH / (7 * 24)


class Projection(NamedTuple):
    """One capacity. `totals` and `costs` go by future and week. `marks` bound the weeks."""

    demand: Demand
    sku: Sku
    marks: Sequence[int]
    totals: Mapping[str, NDArray[Any]]
    costs: Floats

    @property
    def cu_hours(self) -> Floats:
        """The work that is admitted."""
        hours: Floats = (self.totals["admitted"] + self.totals["on_demand"]) / 3600
        return hours


def marks_of(demand: Demand, weeks: int) -> list[int]:
    return [demand.now + week * WEEK_TIMEPOINTS for week in range(weeks + 1)]


def trial_of(scenario: Scenario, demand: Demand, end: int, last_sku: Sku | None = None) -> Trial:
    """Return a capacity's setup from the run-in on. On the recorded SKUs, `last_sku` stays."""
    span = demand.first * TIMEPOINT_MICROS, end * TIMEPOINT_MICROS
    recorded = [Event(0, last_sku)] if scenario.sku == RECORDED else []
    return Trial(scenario, capacity_states(scenario, span, recorded))


def planned_cu_hours(trial: Trial, marks: Sequence[int]) -> Floats:
    span = marks[0] * TIMEPOINT_MICROS, marks[-1] * TIMEPOINT_MICROS
    return billing.hourly_cu(trial.states, span, (marks[1] - marks[0]) * TIMEPOINT_MICROS)


def projections(
    replay: Replay,
    setups: Mapping[str, Scenario],
    demands: Mapping[str, Demand],
    futures: Mapping[str, Sequence[Future]],
    weeks: int,
) -> dict[str, Projection]:
    """Return each capacity's futures, which begin with what it owes. They share reservations."""
    trials = {}
    latest = max(demand.now for demand in demands.values())
    for name, demand in demands.items():
        own = replay.capacities[name]
        last = [state for state in own.states if state.timepoint < demand.now][-1:] or own.states
        trial = trial_of(setups[name], demand, latest + weeks * WEEK_TIMEPOINTS, last[0].sku)
        so_far = replay.only([name]).timeline.filter(pl.col("timepoint") <= time_of(demand.now))
        owed = so_far["carryforward_cu_seconds"][-1]
        trials[name] = trial._replace(known=[KnownState(demand.now, float(owed))])
    running = [
        billing.running_costs(
            [billing.Billed.of(each.scenario, span, each.states) for each in trials.values()],
            replay.scenario.prices,
        )
        for span in pairwise(
            (latest + week * WEEK_TIMEPOINTS) * TIMEPOINT_MICROS for week in range(weeks + 1)
        )
    ]
    projected = {}
    for (name, trial), weekly in zip(trials.items(), zip(*running, strict=True), strict=True):
        marks = marks_of(demands[name], weeks)
        totals = {
            key: each[:, 0]
            for key, each in demands[name].work.project(futures[name], [trial], marks).items()
        }
        costs = billing.usage_costs(totals, weekly[0].cu_hour_price, planned_cu_hours(trial, marks))
        fixed = np.array([week.capacity_cost for week in weekly])
        sku = [state for state in trial.states if state.timepoint <= marks[0]][-1].sku
        projected[name] = Projection(demands[name], sku, marks, totals, costs + fixed)
    return projected
