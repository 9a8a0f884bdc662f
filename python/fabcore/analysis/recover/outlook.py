"""A capacity's ledger from one timepoint on, to try changes on."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Work
from fabcore.analysis.incident import STATE, SURGE_PROTECTION, Standing
from fabcore.futures import WEEK_TIMEPOINTS
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT, Gauge
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, timepoint_of

# New work is followed for a week, its longest rhythm. What holds on the last day never ends.
SETTLED_MINUTES = (WEEK_TIMEPOINTS - DAY_TIMEPOINTS) * TIMEPOINT_MINUTES


class Ahead(NamedTuple):
    """The timeline from now on.

    With new work, a condition is over once it has stayed away for `quiet_timepoints`. With none,
    that is None, and the timeline runs until nothing is owed.
    """

    rows: pl.DataFrame
    quiet_timepoints: int | None

    def minutes_while(
        self, holds: pl.Expr, gauge: Gauge = GAUGES[0], above_pct: float = THROTTLE_PCT
    ) -> float:
        """Return how long `holds` goes on. Past the timeline, it is `gauge` above `above_pct`."""
        rows = np.flatnonzero(self.rows.select(holds).to_series().to_numpy())
        if self.quiet_timepoints:
            rows = rows[np.cumsum(np.diff(rows, prepend=-1) > self.quiet_timepoints) == 0]
        count = int(rows.max(initial=-1)) + 1
        if self.quiet_timepoints and count * TIMEPOINT_MINUTES > SETTLED_MINUTES:
            return math.inf
        if count and count == self.rows.height and not self.rows["overage_cu_seconds"][-1]:
            # The timeline stops a week after the last window. Nothing is committed by then, so
            # Microsoft's formula for the minimum is exact.
            minutes = gauge.idle_minutes(self.rows[gauge.column][-1] - above_pct)
            count += max(math.ceil(round(minutes / TIMEPOINT_MINUTES, 6)) - 1, 0)
        return count * TIMEPOINT_MINUTES

    def wait_minutes(self) -> float:
        """Return how long until no work is delayed or turned away."""
        return self.minutes_while(STATE != "none")

    def stage_minutes(self, stage: str, gauge: Gauge = GAUGES[-1]) -> float:
        """Return how long until a stage and all worse ones, or surge protection, are over."""
        holds = pl.col(SURGE_PROTECTION)
        if stage in STAGES:
            holds = pl.col("stage").is_in(STAGES[STAGES.index(stage) :])
        # A worse stage may come late in the episode, however long the break before it.
        holds &= pl.int_range(pl.len()) < self.wait_minutes() / TIMEPOINT_MINUTES
        patient = self._replace(quiet_timepoints=self.quiet_timepoints and WEEK_TIMEPOINTS)
        return patient.minutes_while(holds, gauge)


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
        length = self.quiet_timepoints and WEEK_TIMEPOINTS
        return Ahead(rows.slice(skipped, length), self.quiet_timepoints)


def outlook_of(standing: Standing, work: Work | None = None, quiet: int | None = None) -> Outlook:
    """Return the outlook with no new work, or with this work and `quiet` timepoints."""
    own = standing.scenario
    scenario = Scenario(RECORDED, surge_protection=own.surge_protection, on_demand=own.on_demand)
    replay = Replay(None, scenario).starting_from("", standing.known)
    replay = replay.with_work("", work) if work else replay
    return Outlook(replay, [standing.from_now], standing.known.timepoint, quiet)
