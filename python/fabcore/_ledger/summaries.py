"""The summary table: a row per scenario and capacity."""

from collections.abc import Hashable, Sequence
from typing import Any

import polars as pl

from fabcore import billing
from fabcore._ledger.capacity import Capacity, Job
from fabcore._native import engine
from fabcore.scenario import RECORDED, Prices, Scenario
from fabcore.throttling import GAUGES
from fabcore.timepoints import DAY_MICROS, TIME

COLUMNS = (
    *("capacity", "sku", "operations", "delayed", "rejected", "cu_seconds"),
    *(f"{gauge.stage}_minutes" for gauge in GAUGES),
    *("overage_cu_hours", *billing.COSTS),
    *("total_cost", "reservation_cost", "monthly_cost", "currency", "cu_hour_price"),
    *("monthly_capacity_cost", "monthly_reservation_cost", "scenario", "start", "end", "days"),
    *("throttled_minutes", "throttled_after_end_minutes", "surge_protection_minutes"),
    *("paused_minutes", *(f"peak_{gauge.column}" for gauge in GAUGES)),
    *("capacity_cu_hours", "reserved_cu_hours", "pause_cu_hours", "on_demand_cu_hours"),
    *("debt_cu_hours", "outstanding_cu_hours", "unbilled_cu_seconds", "peak_overage_cu_hours"),
    *("overage_threshold_cu_hours", "overage_quota_cu", "at_least", "resizes"),
)


def _running(capacities: Sequence[Capacity], prices: Prices) -> list[dict[str, Any]]:
    """Return each capacity's period, and what it costs for being there."""
    billed = [each.billed for each in capacities]
    return [
        {"start": own.span_micros[0], "end": own.span_micros[1], "days": own.micros / DAY_MICROS}
        | costs._asdict()
        for own, costs in zip(billed, billing.running_costs(billed, prices), strict=True)
    ]


def summarise(replays: Sequence[tuple[Scenario, Sequence[Job]]], runs: engine.Runs) -> pl.DataFrame:
    """Return the summary, with each replay's position as `number`. `runs` has a run per job."""
    rows: list[dict[str, Any]] = []
    running: dict[Hashable, list[dict[str, Any]]] = {}
    for number, (scenario, jobs) in enumerate(replays):
        capacities = [job.resized(runs, n) for n, job in enumerate(jobs, len(rows))]
        shared = {
            "number": number,
            "scenario": scenario.label,
            "currency": scenario.prices.currency,
        }
        # The scenarios of a sweep mostly differ in what the running costs do not depend on.
        key = (scenario.prices, *map(_billing_terms, capacities))
        if key not in running:
            running[key] = _running(capacities, scenario.prices)
        for each, costs in zip(capacities, running[key], strict=True):
            threshold_cu_hours = float(max(state.overage_cu_hours for state in each.states))
            sku = each.states[0].sku.name if each.scenario.sku == RECORDED else each.scenario.sku
            own = {
                "capacity": each.name,
                "sku": sku,
                "has_operations": not each.is_series,
                "at_least": bool(each.lacks - {"no_gauges"}),
                "overage_threshold_cu_hours": threshold_cu_hours,
                "overage_quota_cu": threshold_cu_hours / 24,
            }
            rows.append(shared | own | costs)
    counts = pl.when("has_operations").then(pl.col("operations", "delayed", "rejected"))
    table = pl.DataFrame(rows).hstack(pl.DataFrame(runs.quantities()))
    table = billing.priced(table.with_columns(counts, pl.col("start", "end").cast(TIME)))
    return table[[*COLUMNS, "number"]]


def _billing_terms(capacity: Capacity) -> Hashable:
    sizes = tuple(state[:3] for state in capacity.states)
    own = capacity.scenario
    return capacity.name, capacity.span_micros, sizes, own.prices, own.region


def combined(summaries: pl.DataFrame, by: str) -> pl.DataFrame:
    """Return a row per value of `by`, over all its capacities."""
    highest = ("end", "days", "at_least", "overage_threshold_cu_hours", "overage_quota_cu")
    rules = {
        "capacity": pl.when(pl.len() == 1).then(pl.first("capacity")).otherwise(pl.lit("all")),
        "start": pl.min("start"),
        **{name: pl.first(name) for name in ("sku", "scenario", "currency", "cu_hour_price")},
        **{name: pl.max(name) for name in COLUMNS if name in highest or name.startswith("peak_")},
    }
    sums = {name: pl.when(~pl.col(name).has_nulls()).then(pl.sum(name)) for name in COLUMNS}
    return summaries.group_by(by, maintain_order=True).agg(**sums | rules)
