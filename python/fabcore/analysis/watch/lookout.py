"""The chance that one capacity is throttled soon, judged at any moment from its past alone."""

import math
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import KnownState, Replay, Trial, arrivals_of
from fabcore._util import Floats
from fabcore.analysis.recover import Standing, windows_of
from fabcore.futures import Demand, carried_on, coming_hours
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import load
from fabcore.throttling import GAUGES, ROLLING_TIMEPOINTS, THROTTLE_PCT
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_MINUTES, timepoint_of
from fabcore.wording import shown_zone

ALERT_FROM_PROBABILITY = 0.4
# How long a load that no earlier day explains tends to go on.
_SURGE_MINUTES = 45
_CARRY = "carryforward_cu_seconds"


class Chance(NamedTuple):
    """`first` is the likeliest timepoint of the first throttling, if any future has one."""

    probability: float
    first: int | None


class Lookout:
    """A recorded series is used in place of operations wherever it is as fresh as they are."""

    def __init__(self, replay: Replay, name: str) -> None:
        own, series = replay.capacities[name], replay.recorded.series.get(name)
        replay, workload = replay.only([name]), replay.scenario.workload
        is_real = not (
            workload.growth_pct
            or workload.edits
            or workload.without_workspaces
            or replay.scenario.placement
        )
        is_fresh = (
            series is not None
            and timepoint_of(series["timepoint"][-1]) + 20 >= own.span_micros[1] // TIMEPOINT_MICROS
        )
        if (
            series is not None
            and is_fresh
            and is_real
            and not (own.is_series or own.scenario.on_demand)
        ):
            replay = Replay(load(series), Scenario(own.scenario.sku, overage=own.scenario.overage))
            own = replay.capacities[name]
        self.capacity, self.timeline = own, replay.timeline
        self.first = timepoint_of(self.timeline["timepoint"][0])
        self.work = arrivals_of(self.timeline, -(-own.span_micros[1] // TIMEPOINT_MICROS))
        col = pl.col
        loads = (gauge.load_cu_seconds(col(gauge.column), col("base_cu")) for gauge in GAUGES)
        self._committed = self.timeline.select(
            (load - col(_CARRY)).clip(0).alias(str(n)) for n, load in enumerate(loads)
        ).to_numpy()
        if own.is_series and is_real and series is not None:
            self.timeline = _with_recorded_gauges(self.timeline, series, bool(own.scenario.overage))

    @cached_property
    def _overage_billed(self) -> Floats:
        billed: Floats = (
            self.timeline["overage_cu_seconds"].cum_sum().shift(fill_value=0).to_numpy()
        )
        return billed

    def standing(self, now: int) -> Standing:
        index = min(now - self.first, self.timeline.height - 1)
        row, states = self.timeline.row(index, named=True), self.capacity.states
        state = states[max(bisect_right([each.timepoint for each in states], now) - 1, 0)]
        usage = row["interactive_cu_seconds"], row["background_cu_seconds"]
        known = KnownState(
            now, row[_CARRY], windows_of(self._committed[index].tolist(), now, usage)
        )
        billed = (
            self._overage_billed[index] - self._overage_billed[max(index - ROLLING_TIMEPOINTS, 0)]
        )
        return Standing(self.capacity.scenario, state, known, float(billed))

    def demand(self, now: int) -> Demand:
        return Demand(self.work, shown_zone(), now)

    def chance(self, now: int, end: int) -> Chance:
        """Return the chance of throttling after `now` and up to `end`."""
        standing, demand, scenario = self.standing(now), self.demand(now), self.capacity.scenario
        is_planned = scenario.sku != RECORDED and not scenario.autoscale
        later = [
            each for each in self.capacity.states if is_planned and now < each.timepoint <= end
        ]
        trial = Trial(scenario, [standing.from_now, *later], [standing.known])
        futures = [carried_on(demand, end + 1 - now), *coming_hours(demand, end + 1 - now)]
        carried, *firsts = (
            self.work.project(futures, [trial], [now, end + 1])["first_throttled"].ravel().tolist()
        )
        throttled = [first for first in firsts if first <= end]
        found = [
            Chance(
                len(throttled) / max(len(firsts), 1),
                int(np.median(throttled)) if throttled else None,
            )
        ]
        if carried <= end:
            found.append(
                Chance(math.exp(-(carried - now) * TIMEPOINT_MINUTES / _SURGE_MINUTES), carried)
            )
        return max(found, key=lambda each: each.probability)


def _with_recorded_gauges(
    timeline: pl.DataFrame, series: pl.DataFrame, has_overage: bool
) -> pl.DataFrame:
    """Return the timeline with the record where the size is the real one: a replay can drift."""
    names = [
        name for name in (_CARRY, *(gauge.column for gauge in GAUGES)) if name in series.columns
    ]
    joined = timeline.join(
        series.select("timepoint", "base_cu", *names),
        on=["timepoint", "base_cu"],
        how="left",
        suffix="_recorded",
    ).sort("timepoint")
    found = joined.with_columns(
        pl.coalesce(f"{name}_recorded", name).alias(name) for name in names
    )[timeline.columns]
    stages = (
        pl.when(pl.col(gauge.column) > THROTTLE_PCT).then(pl.lit(gauge.stage))
        for gauge in reversed(GAUGES)
    )
    return found if has_overage else found.with_columns(stage=pl.coalesce(*stages, pl.lit("none")))
