"""The warehouse operations of telemetry, one row each, and which of them a guardrail stops."""

from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from fabcore import skus
from fabcore.experiences import WAREHOUSE
from fabcore.telemetry import Telemetry, executed, load
from fabcore.warehouse.guardrails import guardrail_cu

NAMES = ("workspace", "item", "operation", "operation_id", "user")
_WORK: WeakKeyDictionary[Telemetry, pl.DataFrame] = WeakKeyDictionary()


def operations_of(telemetry: Telemetry, all_background: bool = False) -> pl.DataFrame:
    """The slices of an operation are joined. `start` and `end` are in microseconds.

    `pool` is null where the name does not say whether it read or wrote.
    """
    experience = None if all_background else WAREHOUSE
    rows = executed.operations_that_ran(
        telemetry, experience, [*NAMES, "count", "kind"]
    ).with_row_index()
    if all_background:
        rows = rows.filter(kind="background")
    named = pl.col("operation_id").fill_null("") != ""
    joined = rows.group_by("capacity", "operation_id", alone=pl.when(~named).then("index")).agg(
        pl.col("index", "start").min(),
        pl.col("end", "count").max(),
        pl.col("cu_seconds").sum(),
        pl.col(NAMES).exclude("operation_id").first(),
    )
    name = pl.col("operation")
    return joined.sort("index").select(
        "capacity",
        *NAMES,
        "start",
        "end",
        "cu_seconds",
        pl.col("count").fill_null(1),
        pool=pl.when(name.str.contains("(?i)endpoint|snapshot"))
        .then(pl.lit("query"))
        .when(name.str.contains("(?i)ingest"))
        .then(pl.lit("ingestion")),
        basis=pl.lit("operation"),
    )


def measured_seconds() -> pl.Expr:
    return (executed.measurable_end() - pl.col("start")) / 1e6


def extra_seconds(limit_cu: pl.Expr | int) -> pl.Expr:
    """At least how much longer each operation of a row runs under a guardrail."""
    least_seconds = pl.col("cu_seconds") / pl.col("count") / limit_cu
    # Work exactly at the guardrail must not pass it by a rounding error.
    extra = least_seconds - measured_seconds()
    return pl.when(extra > 1e-9).then(extra).otherwise(0.0)


def guardrail_hits(
    telemetry: Any, sku: str | skus.Sku, capacity: str | None = None, growth_pct: float = 0
) -> int:
    """How many warehouse operations would each, on their own, pass the SKU's guardrail.

    Without `capacity`, all count. The scan is kept for as long as the `Telemetry` is.
    """
    loaded = load(telemetry)
    if loaded not in _WORK:
        _WORK[loaded] = operations_of(loaded).drop(NAMES)
    work = _WORK[loaded].with_columns(pl.col("cu_seconds") * (1 + growth_pct / 100))
    if capacity is not None:
        work = work.filter(pl.col("capacity") == capacity)
    return int(work.filter(extra_seconds(guardrail_cu(sku)) > 0)["count"].sum())
