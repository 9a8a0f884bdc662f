"""The summary table: a row per scenario and capacity."""

from collections.abc import Sequence

import polars as pl

from fabcore import billing
from fabcore._ledger.capacity import Capacity
from fabcore._native import engine
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import GAUGES
from fabcore.timepoints import DAY_MICROS, TIME, TIMEPOINT_MINUTES

_CAPACITY_SCHEMA = {
    "capacity": pl.String,
    "sku": pl.String,
    "scenario": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "days": pl.Float64,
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
    "resizes",
)


def summarise(
    replays: Sequence[tuple[Scenario, Sequence[Capacity]]], runs: engine.Runs
) -> pl.DataFrame:
    """Return the summary. `runs` holds a run for each capacity of each scenario, in order."""
    rows = []
    for scenario, capacities in replays:
        label, given = scenario.label, scenario.prices
        costs = billing.running_costs([each.billed for each in capacities], given)
        rows += [
            (
                each.name,
                each.states[0].sku.name if each.scenario.sku == RECORDED else each.scenario.sku,
                label,
                *each.span_micros,
                each.billed.micros / DAY_MICROS,
                each.is_series,
                bool(each.lacks - {"no_gauges"}),
                max(state.overage_cu_hours for state in each.states),
                given.currency,
                *running,
            )
            for each, running in zip(capacities, costs, strict=True)
        ]
    table, totals = pl.DataFrame(rows, _CAPACITY_SCHEMA, orient="row"), runs.totals()
    # polars divides by a constant through its reciprocal, which can spoil a round figure.
    totals |= {f"{name}_cu_hours": totals[name] / 3600 for name in _CU_HOURS}
    totals["overage_quota_cu"] = table["overage_threshold_cu_hours"].to_numpy() / 24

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
    """Return a row per value of `by`, over all its capacities."""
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
