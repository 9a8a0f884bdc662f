"""One capacity of a replay: as analyses see it, and as the engine takes it."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import polars as pl

from fabcore._ledger.arguments import RULES, Detail, Setup
from fabcore._native import engine
from fabcore._util import require_own_threads
from fabcore.billing import Billed
from fabcore.scenario import CapacityState, Scenario, with_resizes
from fabcore.telemetry import Gap
from fabcore.timepoints import DAY_MICROS, TIMEPOINT_MICROS, micros_of

# Why a capacity's figures may be too low. Each is also the code of a caveat.
Lack = Literal["rejected_work_missing", "operations_incomplete", "no_gauges"]


class Capacity(NamedTuple):
    """`scenario` is what holds on it. `series_timepoints` numbers a replayed series."""

    name: str
    span_micros: tuple[int, int]
    scenario: Scenario
    states: Sequence[CapacityState]
    lacks: frozenset[Lack] = frozenset()
    series_timepoints: pl.Series | None = None
    gaps: Sequence[Gap] = ()

    @property
    def billed(self) -> Billed:
        unbilled = [(micros_of(g.start), micros_of(g.end)) for g in self.gaps if not g.is_billed]
        return Billed.of(self.scenario, self.span_micros, self.states, unbilled)

    @property
    def billing_terms(self) -> Hashable:
        """All that `billed` depends on, within one replay or sweep."""
        sizes = tuple(state[:3] for state in self.states)
        return self.name, self.span_micros, sizes, self.scenario.prices, self.scenario.region

    @property
    def billed_days(self) -> float:
        days = (self.span_micros[1] - self.span_micros[0]) / DAY_MICROS
        return days if all(gap.is_billed for gap in self.gaps) else self.billed.micros / DAY_MICROS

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


def as_replayed(jobs: Sequence[Job], runs: engine.Runs, first_run: int = 0) -> list[Capacity]:
    """Return the capacities, with the sizes that autoscale gave them."""
    return [
        each._replace(states=with_resizes(each.states, runs.resizes(number)))
        if setup.autoscale
        else each
        for number, (each, _, setup) in enumerate(jobs, first_run)
    ]


def run(jobs: Sequence[Job], detail: Detail) -> engine.Runs:
    require_own_threads()
    return engine.run([(job.work, job.setup) for job in jobs], RULES, detail)
