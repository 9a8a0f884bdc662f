"""One capacity of a replay: as analyses see it, and as the engine takes it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import polars as pl

from fabcore._ledger.arguments import RULES, Detail
from fabcore._ledger.controls import Setup
from fabcore._native import engine
from fabcore._util import require_own_threads
from fabcore.billing import Billed
from fabcore.dates import Span
from fabcore.scenario import CapacityState, Scenario, with_resizes
from fabcore.telemetry import Gap
from fabcore.timepoints import TIMEPOINT_MICROS, micros_of

# Why a capacity's figures may be too low. Each is also the code of a caveat.
Lack = Literal["rejected_work_missing", "operations_incomplete", "no_gauges"]


class Capacity(NamedTuple):
    """`scenario` is what holds on it. `series_timepoints` numbers a replayed series."""

    name: str
    span_micros: Span
    scenario: Scenario
    states: Sequence[CapacityState]
    lacks: frozenset[Lack] = frozenset()
    gaps: Sequence[Gap] = ()
    series_timepoints: pl.Series | None = None

    @property
    def billed(self) -> Billed:
        unbilled = [(micros_of(g.start), micros_of(g.end)) for g in self.gaps if not g.is_billed]
        return Billed.of(self.scenario, self.span_micros, self.states, unbilled)

    @property
    def is_series(self) -> bool:
        return self.series_timepoints is not None

    @property
    def timeline_rows(self) -> int:
        """About how long its timeline is."""
        first, last = self.span_micros
        return (last - first) // TIMEPOINT_MICROS + RULES.background_window


class Job(NamedTuple):
    """What the engine runs for one capacity under one scenario."""

    capacity: Capacity
    work: engine.Cells | engine.Series
    setup: Setup

    def resized(self, runs: engine.Runs, number: int) -> Capacity:
        """Return the capacity, with the sizes that autoscale gave it in one of the runs."""
        if not self.setup.autoscale:
            return self.capacity
        states = with_resizes(self.capacity.states, runs.resizes(number))
        return self.capacity._replace(states=states)


def run(jobs: Sequence[Job], detail: Detail) -> engine.Runs:
    require_own_threads()
    return engine.run([(job.work, job.setup) for job in jobs], RULES, detail)
