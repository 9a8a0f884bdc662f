"""Runs the jobs of each capacity through its cluster, and turns the records into tables."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import polars as pl
from polars import col

from fabcore import limits, skus
from fabcore._files import Options, SourceLike
from fabcore.errors import InputError
from fabcore.spark import cluster, pools
from fabcore.spark.jobs import Jobs, open_jobs
from fabcore.spark.limits import CU_PER_VCORE, QUEUE_EXPIRY_SECONDS, TABLE_MAINTENANCE, Limits
from fabcore.spark.metering import Meter
from fabcore.telemetry import by_capacity, stacked
from fabcore.timepoints import TIME, micros_of

OUTCOMES = {
    "outcome": pl.String(),
    "started": TIME,
    "finished": TIME,
    "wait_seconds": pl.Float64(),
    "reason": pl.String(),
    "peak_vcores": pl.Int64(),
    "cu_seconds": pl.Float64(),
}
MeterMaker = Callable[[str, tuple[int, int]], Meter]


def _integers(values: Any) -> pl.Series:
    return pl.Series(values, dtype=pl.Int64)


class Run:
    """The jobs of one capacity. `row` is a job's place in the input."""

    def __init__(
        self, capacity: str, jobs: pl.DataFrame, spark: Limits, make_meter: MeterMaker | None
    ) -> None:
        self.capacity = capacity
        is_maintenance = (col("origin") == "lakehouse") & col("operation").str.contains(
            "(?i)maintenance"
        )
        self.jobs = jobs = jobs.sort("submitted", "row").with_columns(
            col("submitted").dt.epoch("us"),
            work=(col("duration_seconds") * col("nodes") * 1e6 + 0.5).cast(pl.Int64),
            may_queue=pl.when(is_maintenance)
            .then(pl.lit(TABLE_MAINTENANCE))
            .otherwise("origin")
            .is_in(spark.queueing_origins),
        )
        if spark.autoscale_max_cu is None:
            # A job with no known size is taken to run on a starter pool, with the same work.
            most = pl.when("is_on_starter_pool").then(spark.sku.starter_pool_nodes)
            self.jobs = jobs = jobs.with_columns(nodes=pl.min_horizontal("nodes", most))
        longest = col("work") // col("min_nodes") + cluster.EXPIRY_MICROS + 1
        submitted = col("submitted")
        span = jobs.select(first=submitted.min(), last=(submitted + longest).max()).row(0)
        self.meter = make_meter(capacity, span) if make_meter else None
        requests = cluster.Requests(*(jobs[name].to_list() for name in cluster.Requests._fields))
        first = self.meter.limits if self.meter else spark
        self._cluster = cluster.Cluster(requests, first, self.meter)
        last_micros = self._cluster.timeline[0][-1]
        changes = self.meter.changes if self.meter else []
        # The limits that the jobs met, each with the time from which it holds.
        self.sizes = [(span[0], first), *(c[:2] for c in changes if c.micros <= last_micros)]
        if last_micros >= micros_of(limits.LATEST):
            raise InputError(
                f"a job would end after {limits.LATEST:%Y}; check duration_seconds and nodes"
            )

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        """The columns that admission adds, in order of submission."""
        ran = col("started").is_not_null()
        expired = col("reason").eq_missing("queue_expiry")
        return self.jobs.with_columns(
            started=_integers(self._cluster.started),
            finished=_integers(self._cluster.finished),
            reason=pl.Series(self._cluster.reason, dtype=pl.String),
            peak_vcores=pl.lit(_integers(self._cluster.nodes_held)) * col("node_vcores"),
        ).select(
            "row",
            outcome=pl.when(ran)
            .then(pl.lit("ran"))
            .when(expired)
            .then(pl.lit("expired"))
            .otherwise(pl.lit("refused")),
            started=col("started").cast(TIME),
            finished=col("finished").cast(TIME),
            wait_seconds=((col("started") - col("submitted")) / 1e6).fill_null(
                expired.cast(pl.Float64) * QUEUE_EXPIRY_SECONDS
            ),
            reason="reason",
            peak_vcores="peak_vcores",
            cu_seconds=ran.cast(pl.Float64) * col("work") * col("node_vcores") * CU_PER_VCORE / 1e6,
        )

    @cached_property
    def timeline(self) -> pl.DataFrame:
        times, vcores, lengths = map(_integers, self._cluster.timeline)
        steps = pl.DataFrame({"time": times.cast(TIME), "vcores": vcores, "queue_length": lengths})
        state = col("vcores", "queue_length")
        changed = pl.any_horizontal(state.ne_missing(state.shift()))
        return steps.filter(changed).select(pl.lit(self.capacity).alias("capacity"), pl.all())

    def holders(self, row: int) -> pl.DataFrame:
        """Return the `row` and `vcores` of each job that ran when that one was submitted."""
        job = (self.jobs["row"] == row).arg_true()[0]
        seen = self._cluster.grants_seen[job]
        holder, vcores = (_integers(column[:seen]) for column in self._cluster.grants)
        running = _integers(self._cluster.finished).gather(holder) > self.jobs["submitted"][job]
        grants = pl.DataFrame({"row": self.jobs["row"].gather(holder), "vcores": vcores})
        return grants.filter(running).group_by("row").agg(col("vcores").sum())


def run_each_capacity(jobs: Jobs, spark: Limits, make_meter: MeterMaker | None) -> list[Run]:
    parts = by_capacity(jobs.rows.with_row_index("row"))
    return [Run(name, parts[name], spark, make_meter) for name in sorted(parts)]


def outcomes_of(runs: list[Run]) -> pl.DataFrame:
    """Return the columns that admission adds, in the input's order."""
    parts = (run.outcomes for run in runs)
    return stacked(parts, OUTCOMES | {"row": pl.UInt32()}).sort("row").drop("row")


def admit(
    jobs: Jobs | SourceLike,
    sku: str | skus.Sku,
    job_bursting: bool = True,
    *,
    autoscale_max_cu: int | None = None,
    pool: pools.Pools = None,
) -> pl.DataFrame:
    """Return the jobs table, in the same order, with what admission does to each job.

    It adds `outcome` (ran, refused, expired), `started`, `finished`, `wait_seconds`, `reason`,
    `peak_vcores` and `cu_seconds`. The capacity is taken as never throttled: `simulate` adds the
    ledger. `jobs` is anything that `read_jobs` takes or returns.

    >>> job = {"submitted": "2026-03-02T09:00:00Z", "duration_seconds": 600}
    >>> job |= {"node_vcores": 8, "min_nodes": 2, "nodes": 2}
    >>> origins = ["interactive", "interactive", "pipeline"]
    >>> jobs = pl.DataFrame([job | {"origin": origin} for origin in origins])
    >>> admit(jobs, "F4").select("outcome", "wait_seconds").rows()
    [('ran', 0.0), ('refused', 0.0), ('ran', 600.0)]
    """
    spark = Limits.for_sku(sku, job_bursting, autoscale_max_cu)
    sized = open_jobs([jobs], pool, Options())
    return sized.table.with_columns(outcomes_of(run_each_capacity(sized, spark, None)))
