"""A capacity's ledger from one timepoint on, to try ways out on."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import throttling
from fabcore._ledger import tables
from fabcore._ledger.arguments import Action, Setup
from fabcore._ledger.replayer import Job, Replayer, run
from fabcore.scenario import Scenario
from fabcore.skus import F_SKUS
from fabcore.telemetry import load
from fabcore.telemetry.schema import KIND
from fabcore.throttling import DAY_TIMEPOINTS, GAUGES, STAGES, THROTTLE_PCT, TIMEPOINT_MINUTES
from fabcore.timepoints import timepoint_of, times_of

Changes = Sequence[tuple[int, Action, float]]
# New work is followed for a week. What still holds on its last day is taken never to end.
WORK_TIMEPOINTS = 7 * DAY_TIMEPOINTS
SETTLED_TIMEPOINTS = WORK_TIMEPOINTS - DAY_TIMEPOINTS


class Window(NamedTuple):
    kind: str
    opens: int
    length: int
    cu_seconds: float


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
            count += math.ceil(round(excess_pct / 100 * gauge.horizon_timepoints, 6)) - 1
        return count * TIMEPOINT_MINUTES


class Outlook(NamedTuple):
    """A job that has no changes after `now`. With `has_work`, new work keeps arriving."""

    job: Job
    now: int
    has_work: bool = False

    @classmethod
    def from_job(cls, job: Job, now: int) -> "Outlook":
        changes = [change for change in job.setup.changes if change[0] <= now]
        return cls(job._replace(setup=job.setup._replace(changes=changes)), now)

    def ahead(self, changes: Changes = ()) -> Ahead:
        setup = self.job.setup._replace(changes=[*self.job.setup.changes, *changes])
        runs = run([self.job._replace(setup=setup)], "timeline")
        rows = tables.timeline([self.job.capacity], runs)
        skipped = self.now - timepoint_of(rows["timepoint"][0])
        return Ahead(rows.slice(skipped, WORK_TIMEPOINTS if self.has_work else None), self.has_work)


def rebuilt(
    setup: Setup,
    now: int,
    windows: Sequence[Window],
    daily_cu_seconds: Mapping[str, float] | None = None,
) -> Outlook:
    """An outlook from open windows, with new work of each kind spread evenly over the day.

    `setup` sets the carryforward in `now`. The windows open in the block of `now`, or later.
    """
    before = now - now % throttling.BACKGROUND_BLOCK_TIMEPOINTS - 1
    schema = pl.Schema(
        zip(Window._fields, (KIND, pl.Int64(), pl.Int64(), pl.Float64()), strict=True)
    )
    # One window of no cost keeps the timeline going until `now`.
    table = pl.DataFrame([*windows, Window("interactive", now + 1, 1, 0.0)], schema, orient="row")
    opens = pl.col("opens")
    parts = [
        table.select(
            "kind",
            "cu_seconds",
            start=times_of(pl.lit(before)),
            end=times_of(opens - 1),
            smoothing_start=times_of(opens),
            smoothing_end=times_of(opens + pl.col("length")),
        )
    ]
    times = times_of(pl.int_range(now, now + WORK_TIMEPOINTS))
    parts += [
        pl.select(
            start=times, end=times, kind=pl.lit(kind, KIND), cu_seconds=amount / DAY_TIMEPOINTS
        )
        for kind, amount in (daily_cu_seconds or {}).items()
    ]
    replayer, any_size = Replayer(load(pl.concat(parts, how="diagonal"))), Scenario(F_SKUS[0].name)
    (job,) = replayer.jobs(any_size, replayer.folded(any_size))
    return Outlook(job._replace(setup=setup), now, has_work=daily_cu_seconds is not None)
