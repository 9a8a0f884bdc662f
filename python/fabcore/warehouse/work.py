"""The warehouse operations of telemetry, one row each, and which of them a guardrail stops."""

from datetime import timezone

import polars as pl

from fabcore import skus
from fabcore._util import map_distinct
from fabcore.dates import midnight_micros
from fabcore.experiences import WAREHOUSE
from fabcore.telemetry import (
    Telemetry,
    TelemetryLike,
    join_slices,
    load,
    measurable_end,
    operations_that_ran,
)
from fabcore.warehouse.guardrails import METERED_BY_NODE, guardrail_cu

NAMES = ("workspace", "item", "operation", "operation_id", "user")
IS_BY_NODE = pl.col("start") >= midnight_micros(METERED_BY_NODE, timezone.utc)


def operations_of(telemetry: Telemetry, all_background: bool = False) -> pl.DataFrame:
    """Return `in_pools` of the warehouse's operations, or else of all background ones."""
    experience = None if all_background else WAREHOUSE
    rows = operations_that_ran(telemetry, experience, [*NAMES, "count", "kind"])
    return in_pools(rows.filter(kind="background") if all_background else rows)


def _pools(names: pl.Series) -> pl.Series:
    query = pl.when(names.str.contains("(?i)endpoint|snapshot")).then(pl.lit("query"))
    return pl.select(query.when(names.str.contains("(?i)ingest")).then(pl.lit("ingestion")))[:, 0]


def in_pools(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row per operation. Its `pool` is null unless its name says if it read or wrote."""
    rows = join_slices(rows, ["capacity", "operation_id"])
    return rows.select(
        *("capacity", *NAMES, "start", "end", "cu_seconds"),
        pl.col("count").fill_null(1),
        pool=map_distinct(rows["operation"], _pools),
        basis=pl.lit("operation"),
    )


def measured_seconds() -> pl.Expr:
    return (measurable_end() - pl.col("start")) / 1e6


def limit_cu(sku: skus.Sku) -> pl.Expr:
    """Return the guardrail that held on a SKU at each row's `start`."""
    now, before = (float(guardrail_cu(sku, at)) for at in (METERED_BY_NODE, None))
    return pl.when(IS_BY_NODE).then(now).otherwise(before)


def extra_seconds(most_cu: pl.Expr) -> pl.Expr:
    """At least how much longer each operation of a row runs under a guardrail."""
    least_seconds = pl.col("cu_seconds") / pl.col("count") / most_cu
    # Work exactly at the guardrail must not pass it by a rounding error.
    extra = least_seconds - measured_seconds()
    return pl.when(extra > 1e-9).then(extra).otherwise(0.0)


def guardrail_hits(
    telemetry: TelemetryLike,
    sku: str | skus.Sku,
    capacity: str | None = None,
    growth_pct: float = 0,
) -> int:
    """How many warehouse operations, on one capacity or all, would pass the guardrail alone."""
    work = load(telemetry).derived(operations_of)
    work = work if capacity is None else work.filter(capacity=capacity)
    work = work.with_columns(pl.col("cu_seconds") * (1 + growth_pct / 100))
    return int(work.filter(extra_seconds(limit_cu(skus.sku(sku))) > 0)["count"].sum())
