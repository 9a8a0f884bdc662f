"""The summary table: a row per scenario and capacity."""

from collections.abc import Sequence

import polars as pl

from fabcore import _engine, billing
from fabcore.ledger.replayer import Job
from fabcore.scenario import Scenario
from fabcore.telemetry.schema import TIME
from fabcore.throttling import GAUGES, TIMEPOINT_MINUTES

_DAY_MICROS = 86_400_000_000
_JOB_SCHEMA = {
    "capacity": pl.String,
    "sku": pl.String,
    "scenario": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "from_series": pl.Boolean,
    "at_least": pl.Boolean,
    "overage_threshold_cu_hours": pl.Float64,
    "currency": pl.String,
    **dict.fromkeys(billing.Running._fields, pl.Float64),
}
_CU_HOURS = (
    "overage",
    "peak_overage",
    "pause",
    "on_demand",
    "on_demand_weighted",
    "debt",
    "outstanding",
)
_STAGE_MINUTES = tuple(f"{gauge.stage}_minutes" for gauge in GAUGES)
COLUMNS = (
    *("capacity", "sku", "operations", "delayed", "rejected", "cu_seconds"),
    *_STAGE_MINUTES,
    "overage_cu_hours",
    *billing.COSTS,
    *("total_cost", "reservation_cost", "monthly_cost", "currency", "cu_hour_price"),
    *("scenario", "start", "end", "days"),
    *("throttled_minutes", "surge_protection_minutes", "paused_minutes"),
    *(f"peak_{gauge.column}" for gauge in GAUGES),
    *("capacity_cu_hours", "reserved_cu_hours", "pause_cu_hours", "on_demand_cu_hours"),
    *("debt_cu_hours", "outstanding_cu_hours", "unbilled_cu_seconds"),
    *("peak_overage_cu_hours", "overage_threshold_cu_hours", "overage_quota_cu", "at_least"),
)


def summarise(
    replays: Sequence[tuple[Scenario, Sequence[Job]]], runs: _engine.Runs
) -> pl.DataFrame:
    """`runs` holds a run for each job of each scenario, in order."""
    rows = []
    for scenario, jobs in replays:
        label, given = scenario.label, scenario.prices
        costs = billing.running_costs([(job.span_micros, job.states) for job in jobs], given)
        rows += [
            (
                job.capacity,
                job.states[0].sku.name,
                label,
                *job.span_micros,
                job.commitments is not None,
                job.commitments is not None and job.commitments.reached_rejection,
                max(state.overage_cu_hours for state in job.states),
                given.currency,
                *running,
            )
            for job, running in zip(jobs, costs, strict=True)
        ]
    table = pl.DataFrame(rows, _JOB_SCHEMA, orient="row").hstack(pl.DataFrame(runs.totals()))
    col = pl.col
    quantities = table.with_columns(
        # A series does not know its operations.
        *(
            pl.when(~col("from_series")).then(name)
            for name in ("operations", "delayed", "rejected")
        ),
        *((col(name) / 3600).alias(f"{name}_cu_hours") for name in _CU_HOURS),
        *(col(f"gauge_{n}").alias(f"peak_{gauge.column}") for n, gauge in enumerate(GAUGES)),
        *(
            (col(f"gauge_{n}_timepoints") * TIMEPOINT_MINUTES).alias(name)
            for n, name in enumerate(_STAGE_MINUTES)
        ),
        col("start", "end").cast(TIME),
        cu_seconds=col("admitted") + col("on_demand"),
        unbilled_cu_seconds=col("unbilled"),
        days=(col("end") - col("start")) / _DAY_MICROS,
        surge_protection_minutes=col("surge_timepoints") * TIMEPOINT_MINUTES,
        paused_minutes=col("paused_timepoints") * TIMEPOINT_MINUTES,
        overage_quota_cu=col("overage_threshold_cu_hours") / 24,
    ).with_columns(throttled_minutes=pl.sum_horizontal(_STAGE_MINUTES))
    return billing.priced(quantities).select(COLUMNS)
