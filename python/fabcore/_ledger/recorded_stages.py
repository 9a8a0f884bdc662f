"""Throttling that Fabric recorded, which outranks a replay of a part of the load."""

import polars as pl

from fabcore._ledger.capacity import Job, Lack, run
from fabcore.telemetry import Recorded
from fabcore.throttling import GAUGES, STAGES
from fabcore.timepoints import TIMEPOINT_MICROS, timepoints_of


def with_recorded_stages(job: Job, recorded: Recorded, as_recorded: bool) -> Job:
    """Return the job of a capacity on its real setup, held against the recorded throttling.

    As recorded, its stage is never below the recorded one. If the replay misses most of that
    throttling, the operations are only a part of the work.
    """
    rows = recorded.throttling.filter(capacity=job.capacity.name)
    if rows.is_empty():
        return job
    timeline = run([job], "timeline").take_timeline()
    numbers = [*map(STAGES.index, rows["stage"])]
    rows = rows.select(timepoints_of(pl.col("timepoint")), stage=pl.Series(numbers))
    positions = rows["timepoint"].to_numpy() - timeline["timepoint"][0] // TIMEPOINT_MICROS
    is_inside = (positions >= 0) & (positions < len(timeline["stage"]))
    rows = rows.with_columns(replayed=timeline["stage"].take(positions, mode="clip"))
    rows = rows.filter(is_inside).with_columns(is_missed=pl.col("replayed") < pl.col("stage"))
    if as_recorded:
        # Operations show a stage only as they arrive, so it holds through a short lull.
        at = pl.col("timepoint")
        lasts = pl.col("is_missed").shift(-1) & (at.shift(-1) - at <= GAUGES[0].horizon_timepoints)
        missed = rows.with_columns(end=pl.when(lasts).then(at.shift(-1)).otherwise(at + 1))
        for first, end, stage in missed.filter("is_missed")["timepoint", "end", "stage"].rows():
            job.setup.changes += [(first, "recorded_stage", stage), (end, "recorded_stage", 0)]
    if not rows.select((pl.col("replayed") == STAGES.index("none")).mean() > 0.5).item():
        return job
    lacks = frozenset[Lack]([*job.capacity.lacks, "operations_incomplete"])
    return job._replace(capacity=job.capacity._replace(lacks=lacks))
