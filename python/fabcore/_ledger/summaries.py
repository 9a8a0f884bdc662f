"""The summary table: a row per scenario and capacity."""

from collections.abc import Sequence

import polars as pl

from fabcore import _engine, billing
from fabcore._ledger.replayer import Job
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry.schema import TIME
from fabcore.throttling import GAUGES, TIMEPOINT_MINUTES
from fabcore.timepoints import DAY_MICROS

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
    *("monthly_capacity_cost", "monthly_reservation_cost"),
    *("scenario", "start", "end", "days"),
    *(
        "throttled_minutes",
        "throttled_after_end_minutes",
        "surge_protection_minutes",
        "paused_minutes",
    ),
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
                job.states[0].sku.name if scenario.sku == RECORDED else scenario.sku,
                label,
                *job.span_micros,
                job.commitments is not None,
                job.missing is not None,
                max(state.overage_cu_hours for state in job.states),
                given.currency,
                *running,
            )
            for job, running in zip(jobs, costs, strict=True)
        ]
    table, totals = pl.DataFrame(rows, _JOB_SCHEMA, orient="row"), runs.totals()
    # polars divides by a constant through its reciprocal, which can spoil a round figure.
    totals |= {f"{name}_cu_hours": totals[name] / 3600 for name in _CU_HOURS}
    totals["overage_quota_cu"] = table["overage_threshold_cu_hours"].to_numpy() / 24
    totals["days"] = (table["end"] - table["start"]).to_numpy() / DAY_MICROS
    table = table.hstack(pl.DataFrame(totals))
    col = pl.col
    quantities = table.with_columns(
        # A series does not know its operations.
        *(
            pl.when(~col("from_series")).then(name)
            for name in ("operations", "delayed", "rejected")
        ),
        *(col(f"gauge_{n}").alias(f"peak_{gauge.column}") for n, gauge in enumerate(GAUGES)),
        *(
            (col(f"gauge_{n}_timepoints") * TIMEPOINT_MINUTES).alias(name)
            for n, name in enumerate(_STAGE_MINUTES)
        ),
        col("start", "end").cast(TIME),
        cu_seconds=col("admitted") + col("on_demand"),
        unbilled_cu_seconds=col("unbilled"),
        throttled_after_end_minutes=col("after_end_timepoints") * TIMEPOINT_MINUTES,
        surge_protection_minutes=col("surge_timepoints") * TIMEPOINT_MINUTES,
        paused_minutes=col("paused_timepoints") * TIMEPOINT_MINUTES,
    ).with_columns(throttled_minutes=pl.sum_horizontal(_STAGE_MINUTES))
    return billing.priced(quantities).select(COLUMNS)


def combined(summaries: pl.DataFrame, by: str) -> pl.DataFrame:
    """Join the capacities of each scenario into one row."""
    highest = ("end", "days", "at_least", "overage_threshold_cu_hours", "overage_quota_cu")
    shared = ("sku", "scenario", "currency", "cu_hour_price")

    def joined(name: str) -> pl.Expr:
        column = pl.col(name)
        if name == "capacity":
            return pl.when(pl.len() == 1).then(column.first()).otherwise(pl.lit("all"))
        if name in shared or name == "start":
            return column.min() if name == "start" else column.first()
        if name in highest or name.startswith("peak_"):
            return column.max()
        return pl.when(column.null_count() == 0).then(column.sum())

    return summaries.group_by(by, maintain_order=True).agg(joined(n).alias(n) for n in COLUMNS)
