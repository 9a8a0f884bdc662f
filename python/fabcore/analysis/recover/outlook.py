"""A capacity's ledger from one timepoint on, to try remedies on."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import throttling
from fabcore._ledger import KnownState, Replay, Work
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, timepoint_of

# With new work, throttling is over once it has stayed away this long. A remedy must last longer.
_OVER_TIMEPOINTS, LASTING_TIMEPOINTS = 60, 240
# New work is followed for a week. What still holds on its last day is taken never to end.
WORK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
SETTLED_TIMEPOINTS = WORK_TIMEPOINTS - DAY_TIMEPOINTS


class Ahead(NamedTuple):
    """The timeline from now on. With `has_work`, it stops where the new work does."""

    rows: pl.DataFrame
    has_work: bool
    quiet_timepoints: int = _OVER_TIMEPOINTS

    def timepoints_while(self, holds: pl.Expr) -> float:
        """Return how long `holds` goes on: with new work, until it stays false for a while."""
        found = np.flatnonzero(self.rows.select(holds).to_series().to_numpy())
        if self.has_work:
            found = found[np.cumsum(np.diff(found, prepend=-1) > self.quiet_timepoints) == 0]
        count = int(found[-1]) + 1 if found.size else 0
        return math.inf if self.has_work and count > SETTLED_TIMEPOINTS else count

    def wait_minutes(self, stage: str = STAGES[1]) -> float:
        """How long until that stage and the worse ones are over."""
        holds = pl.col("stage").is_in(STAGES[STAGES.index(stage) :])
        if self.has_work and stage != STAGES[1]:
            episode = min(self.wait_minutes() / TIMEPOINT_MINUTES, WORK_TIMEPOINTS)
            within = self._replace(quiet_timepoints=WORK_TIMEPOINTS)
            return (
                within.timepoints_while(holds & (pl.int_range(pl.len()) < episode))
                * TIMEPOINT_MINUTES
            )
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
    quiet_timepoints: int = _OVER_TIMEPOINTS

    def ahead(self, *changes: Event) -> Ahead:
        (capacity,) = self.replay.spans_micros
        *before, last = self.states
        states = [*before, *accumulate(changes, CapacityState.after, initial=last)]
        rows = self.replay.with_history(capacity, states).timeline
        skipped = self.now - timepoint_of(rows["timepoint"][0])
        return Ahead(
            rows.slice(skipped, WORK_TIMEPOINTS if self.has_work else None),
            self.has_work,
            self.quiet_timepoints,
        )


class Standing(NamedTuple):
    """All that a capacity's future depends on, but for new work."""

    scenario: Scenario
    state: CapacityState
    known: KnownState
    overage_billed_cu_seconds: float = 0.0

    @property
    def from_now(self) -> CapacityState:
        """The state, in which overage that was billed before stays spent."""
        left_cu_hours = max(self.state.overage_cu_hours - self.overage_billed_cu_seconds / 3600, 0)
        return CapacityState(self.known.timepoint, self.state.sku, overage_cu_hours=left_cu_hours)

    def outlook(self, work: Work | None = None) -> Outlook:
        """Return the outlook with this new work, or with none."""
        controls = {key: getattr(self.scenario, key) for key in ("surge_protection", "on_demand")}
        replay = Replay(None, Scenario(RECORDED, **controls)).starting_from(
            UNNAMED_CAPACITY, self.known
        )
        replay = replay.with_work(UNNAMED_CAPACITY, work) if work else replay
        return Outlook(replay, [self.from_now], self.known.timepoint, has_work=work is not None)
