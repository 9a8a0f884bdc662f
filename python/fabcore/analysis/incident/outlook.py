"""A capacity's ledger from one timepoint on, to try changes on."""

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
from fabcore.throttling import STAGES
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIMEPOINT_MINUTES, timepoint_of

SURGE_PROTECTION = "surge_protection"
# What users meet, from the mildest. A stage of throttling hides surge protection.
STATES = ("none", SURGE_PROTECTION, *STAGES[1:])
STATE = (
    pl.when(pl.col(SURGE_PROTECTION), stage="none")
    .then(pl.lit(SURGE_PROTECTION))
    .otherwise("stage")
    .alias("state")
)
# New work is followed for a week, its longest rhythm. What holds on the last day never ends.
WORK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
SETTLED_TIMEPOINTS = WORK_TIMEPOINTS - DAY_TIMEPOINTS


class Ahead(NamedTuple):
    """The timeline from now on.

    With new work, a condition is over once it has stayed away for `quiet_timepoints`. With none,
    that is None, and the timeline runs until nothing is owed.
    """

    rows: pl.DataFrame
    quiet_timepoints: int | None

    def timepoints_while(self, holds: pl.Expr) -> float:
        """Return how long `holds` goes on, or infinity."""
        rows = np.flatnonzero(self.rows.select(holds).to_series().to_numpy())
        if self.quiet_timepoints is None:
            return int(rows.max(initial=-1)) + 1
        breaks = np.cumsum(np.diff(rows, prepend=-1) > self.quiet_timepoints)
        count = int(rows[breaks == 0].max(initial=-1)) + 1
        return math.inf if count > SETTLED_TIMEPOINTS else count

    def wait_minutes(self) -> float:
        """Return how long until no work is delayed or turned away."""
        return self.minutes_while(STATE != "none")

    def stage_minutes(self, stage: str) -> float:
        """Return how long until a stage and all worse ones, or surge protection, are over."""
        holds = pl.col(SURGE_PROTECTION)
        if stage in STAGES:
            holds = pl.col("stage").is_in(STAGES[STAGES.index(stage) :])
        if self.quiet_timepoints is None:
            return self.minutes_while(holds, stage if stage in STAGES else STAGES[-1])
        # A worse stage may come late in the episode, however long the break before it.
        in_episode = pl.int_range(pl.len()) < self.wait_minutes() / TIMEPOINT_MINUTES
        return self._replace(quiet_timepoints=WORK_TIMEPOINTS).minutes_while(holds & in_episode)

    def minutes_while(
        self, holds: pl.Expr, stage: str = STAGES[1], above_pct: float = 100
    ) -> float:
        """Return how long `holds` goes on. Past the timeline, it is a gauge `above_pct`."""
        count = self.timepoints_while(holds)
        if count and count == self.rows.height:
            # The timeline stops a week after the last window. Nothing is committed by then, so
            # Microsoft's formula for the minimum is exact.
            gauge = throttling.gauge(stage)
            minutes = gauge.idle_minutes(self.rows[gauge.column][-1] - above_pct)
            count += max(math.ceil(round(minutes / TIMEPOINT_MINUTES, 6)) - 1, 0)
        return count * TIMEPOINT_MINUTES


class Outlook(NamedTuple):
    """One capacity, whose `states` do not change after `now`."""

    replay: Replay
    states: Sequence[CapacityState]
    now: int
    quiet_timepoints: int | None = None

    def ahead(self, *changes: Event) -> Ahead:
        """Return the timeline from now on, with these changes."""
        (capacity,) = self.replay.spans_micros
        *before, last = self.states
        states = [*before, *accumulate(changes, CapacityState.after, initial=last)]
        rows = self.replay.with_history(capacity, states).timeline
        skipped = self.now - timepoint_of(rows["timepoint"][0])
        length = None if self.quiet_timepoints is None else WORK_TIMEPOINTS
        return Ahead(rows.slice(skipped, length), self.quiet_timepoints)


class Standing(NamedTuple):
    """All that a capacity's future depends on, but for new work."""

    scenario: Scenario
    state: CapacityState
    known: KnownState
    overage_billed_cu_seconds: float = 0.0

    @property
    def from_now(self) -> CapacityState:
        """The state, with only that part of the overage threshold which is not yet spent."""
        left_cu_hours = max(self.state.overage_cu_hours - self.overage_billed_cu_seconds / 3600, 0)
        return CapacityState(self.known.timepoint, self.state.sku, overage_cu_hours=left_cu_hours)

    def outlook(self, work: Work | None = None, quiet: int = HOUR_TIMEPOINTS // 2) -> Outlook:
        """Return the outlook with no new work, or with this work and `quiet` timepoints."""
        own = self.scenario
        scenario = Scenario(
            RECORDED, surge_protection=own.surge_protection, on_demand=own.on_demand
        )
        replay = Replay(None, scenario).starting_from(UNNAMED_CAPACITY, self.known)
        replay = replay.with_work(UNNAMED_CAPACITY, work) if work else replay
        return Outlook(replay, [self.from_now], self.known.timepoint, quiet if work else None)
