"""The summary table: a row per scenario and capacity."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from fabcore import billing
from fabcore._ledger.capacity import Capacity
from fabcore._native import engine
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIME, TIMEPOINT_MINUTES

_CU_HOURS = ("overage", "peak_overage", "pause", "on_demand", "on_demand_weighted", "debt")
_STAGE_MINUTES = tuple(f"{gauge.stage}_minutes" for gauge in GAUGES)
_MINUTES = {f"gauge_{n}": name for n, name in enumerate(_STAGE_MINUTES)}
_MINUTES |= {"after_end": "throttled_after_end_minutes", "surge": "surge_protection_minutes"}
_MINUTES |= {"paused": "paused_minutes"}
COLUMNS = (
    *("capacity", "sku", "operations", "delayed", "rejected", "cu_seconds"),
    *_STAGE_MINUTES,
    "overage_cu_hours",
    *billing.COSTS,
    *("total_cost", "reservation_cost", "monthly_cost", "currency", "cu_hour_price"),
    *("monthly_capacity_cost", "monthly_reservation_cost"),
    *("scenario", "start", "end", "days"),
    *("throttled_minutes", "throttled_after_end_minutes"),
    *("surge_protection_minutes", "paused_minutes"),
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
    costs: dict[Hashable, list[billing.Running]] = {}
    for scenario, capacities in replays:
        label, prices = scenario.label, scenario.prices
        # The scenarios of a sweep mostly differ in what the running costs do not depend on.
        if (key := (prices, *(each.billing_terms for each in capacities))) not in costs:
            costs[key] = billing.running_costs([each.billed for each in capacities], prices)
        rows += [
            {
                "capacity": each.name,
                "sku": each.states[0].sku.name
                if each.scenario.sku == RECORDED
                else each.scenario.sku,
                "scenario": label,
                "start": each.span_micros[0],
                "end": each.span_micros[1],
                "days": each.billed_days,
                "from_series": each.is_series,
                "at_least": bool(each.lacks - {"no_gauges"}),
                "overage_threshold_cu_hours": float(max(s.overage_cu_hours for s in each.states)),
                "currency": prices.currency,
                **running._asdict(),
            }
            for each, running in zip(capacities, costs[key], strict=True)
        ]
    # In numpy, since polars divides through the reciprocal, which can spoil a round figure.
    table, totals = pl.DataFrame(rows), runs.totals()
    totals |= {f"{name}_cu_hours": totals[name] / 3600 for name in (*_CU_HOURS, "outstanding")}
    totals["overage_quota_cu"] = table["overage_threshold_cu_hours"].to_numpy() / 24
    totals["cu_seconds"] = totals["admitted"] + totals["on_demand"]
    totals["unbilled_cu_seconds"] = totals["unbilled"]
    totals |= {
        name: totals[f"{own}_timepoints"] * TIMEPOINT_MINUTES for own, name in _MINUTES.items()
    }
    totals["throttled_minutes"] = np.sum([totals[name] for name in _STAGE_MINUTES], axis=0)
    quantities = table.hstack(pl.DataFrame(totals)).with_columns(
        # A series does not know its operations.
        pl.when(~pl.col("from_series")).then(pl.col("operations", "delayed", "rejected")),
        pl.col("start", "end").cast(TIME),
    )
    return billing.priced(quantities)[COLUMNS]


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
