"""The least that daily totals allow: a SKU that holds the busiest day's average."""

import polars as pl

from fabcore.analysis.plan.question import Question
from fabcore.scenario import RECORDED, Scenario, check_names
from fabcore.telemetry import by_capacity

_MATRIX_DAYS = 14


def floor_of(question: Question, capacity: str | None) -> tuple[Scenario | None, dict[str, float]]:
    """Return the smallest SKUs, and each capacity's mean CU on its busiest day."""
    telemetry, today = question.today.telemetry, question.today.scenario
    rows = by_capacity(telemetry.totals.filter(pl.coalesce(pl.col("^billable$"), True)))
    if capacity is not None:
        names = telemetry.names("capacity").meant_by(capacity) or [capacity]
        check_names(names, rows, "capacity", "capacity")
        rows = {name: rows[name] for name in names}
    daily = pl.sum("cu_seconds") / pl.when(pl.col("date").first().is_null()).then(
        _MATRIX_DAYS
    ).otherwise(1)
    growth = 1 + today.workload.growth_pct / 100
    busiest = {
        name: growth * max(own.group_by("date").agg(daily)["cu_seconds"]) / 86_400
        for name, own in sorted(rows.items())
    }
    sizes = {
        name: next((sku.name for sku in question.sizes if sku.cu >= max(cu, 1)), None)
        for name, cu in busiest.items()
    }
    if not sizes or None in sizes.values():
        return None, busiest
    keys = (
        {"sku": RECORDED, "capacities": {name: {"sku": sku} for name, sku in sizes.items()}}
        if len(sizes) > 1
        else {"sku": next(iter(sizes.values()))}
    )
    return Scenario.from_dict({**keys, "prices": today.prices}), busiest
