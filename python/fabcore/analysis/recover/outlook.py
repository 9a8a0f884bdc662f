"""A capacity's ledger from one timepoint on, to try remedies on."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import throttling
from fabcore._ledger import KnownState, Replay
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario
from fabcore.telemetry import KIND, UNNAMED_CAPACITY, load
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, timepoint_of, times_of

# New work is followed for a week. What still holds on its last day is taken never to end.
WORK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
SETTLED_TIMEPOINTS = WORK_TIMEPOINTS - DAY_TIMEPOINTS


class Ahead(NamedTuple):
    """The timeline from now on. With `has_work`, it stops where the new work does."""

    rows: pl.DataFrame
    has_work: bool

    def timepoints_while(self, holds: pl.Expr) -> float:
        """How long until `holds` has been true for the last time."""
        found = np.flatnonzero(self.rows.select(holds).to_series().to_numpy())
        count = int(found[-1]) + 1 if found.size else 0
        return math.inf if self.has_work and count > SETTLED_TIMEPOINTS else count

    def wait_minutes(self, stage: str = STAGES[1]) -> float:
        """How long until that stage and the worse ones are over."""
        holds = pl.col("stage").is_in(STAGES[STAGES.index(stage) :])
        return self._minutes_while(holds, stage, 1)

    def minutes_above(self, cu: int) -> float:
        """How long until no gauge would read above 100 on a capacity of that size."""
        highest = pl.max_horizontal(gauge.column for gauge in GAUGES) * pl.col("base_cu") / cu
        scale = self.rows["base_cu"][-1] / cu if self.rows.height else 1
        # A reading of exactly 100 must not round up.
        return self._minutes_while(highest > THROTTLE_PCT * (1 + 1e-14), STAGES[1], scale)

    def _minutes_while(self, holds: pl.Expr, stage: str, scale: float) -> float:
        count = self.timepoints_while(holds)
        if count and count == self.rows.height:
            # The timeline stops a week after the last window. Nothing is committed by then, so
            # the formula for the minimum is exact.
            gauge = throttling.gauge(stage)
            excess_pct = self.rows[gauge.column][-1] - THROTTLE_PCT / scale
            count += math.ceil(round(gauge.idle_minutes(excess_pct) / TIMEPOINT_MINUTES, 6)) - 1
        return count * TIMEPOINT_MINUTES


class Outlook(NamedTuple):
    """One capacity, whose `states` do not change after `now`. With `has_work`, work goes on."""

    replay: Replay
    states: Sequence[CapacityState]
    now: int
    has_work: bool = False

    def ahead(self, *changes: Event) -> Ahead:
        (capacity,) = self.replay.spans_micros
        *before, last = self.states
        states = [*before, *accumulate(changes, CapacityState.after, initial=last)]
        rows = self.replay.with_history(capacity, states).timeline
        skipped = self.now - timepoint_of(rows["timepoint"][0])
        return Ahead(rows.slice(skipped, WORK_TIMEPOINTS if self.has_work else None), self.has_work)


class Standing(NamedTuple):
    """All that a capacity's future depends on, but for new work."""

    scenario: Scenario
    state: CapacityState
    known: KnownState
    overage_billed_cu_seconds: float = 0.0

    def outlook(self, daily_cu_seconds: Mapping[str, float] | None = None) -> Outlook:
        """Return the outlook with new work of each kind spread evenly over the day."""
        now, work = self.known.timepoint, None
        if daily_cu_seconds:
            times = times_of(pl.int_range(now, now + WORK_TIMEPOINTS))
            each = pl.select(start=times, end=times)
            kinds = [
                each.with_columns(kind=pl.lit(kind, KIND), cu_seconds=amount / DAY_TIMEPOINTS)
                for kind, amount in daily_cu_seconds.items()
            ]
            work = load(pl.concat(kinds))
        # Overage that was billed before stays spent.
        left_cu_hours = max(self.state.overage_cu_hours - self.overage_billed_cu_seconds / 3600, 0)
        replay = Replay(work, Scenario(RECORDED, surge_protection=self.scenario.surge_protection))
        return Outlook(
            replay.starting_from(UNNAMED_CAPACITY, self.known),
            [CapacityState(now, self.state.sku, overage_cu_hours=left_cu_hours)],
            now,
            has_work=work is not None,
        )
