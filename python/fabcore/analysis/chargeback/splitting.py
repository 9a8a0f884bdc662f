"""From each name's usage to its part of the bill."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real

import polars as pl

from fabcore import billing
from fabcore.errors import InputError
from fabcore.scenario import Prices

IDLE = "(idle)"
# What billing prices apart from the capacity itself.
CHARGES = (
    "overage_cu_hours",
    "pause_cu_hours",
    "on_demand_weighted_cu_hours",
    "debt_cu_hours",
)
# `served_cu_seconds` is the usage that none of those charges pays for.
AMOUNTS = ("cu_seconds", "served_cu_seconds", *CHARGES)
# An invoice needs only the proportions of the charges, which any price gives.
ANY_PRICE = 1.0


def check_invoice(invoice: float | None) -> None:
    if invoice is None:
        return
    if not (isinstance(invoice, Real | Decimal) and math.isfinite(invoice) and invoice >= 0):
        raise InputError(f"invoice: got {invoice!r}; use an amount of 0 or more")


def with_any_price(given: Prices) -> Prices:
    return Prices(ANY_PRICE, given.reserved_cu, given.reservation_discount_pct, given.currency)


def split(
    usage: pl.DataFrame,
    running: Mapping[str, billing.Running],
    by: Sequence[str],
    invoice: float | None,
) -> pl.DataFrame:
    """Return a row per name, dearest first, and then the idle capacity.

    `usage` has `capacity`, the `by` columns and `AMOUNTS`. Each CU-second that a capacity served
    costs what one of its CU-seconds cost. If more was used than paid for, as when smoothing runs
    past the end of short data, the rate falls so that the parts still add up.
    """
    col = pl.col
    paid = _paid(running)
    served = usage.group_by("capacity").agg(served=col("served_cu_seconds").sum())
    paid = paid.join(served, on="capacity", how="left").with_columns(col("served").fill_null(0))
    idle = paid.select(
        "capacity",
        *(pl.lit(IDLE).alias(name) for name in by if name != "capacity"),
        served_cu_seconds=(col("paid") - col("served")).clip(0),
        idle=True,
    )
    rows = pl.concat([usage.with_columns(idle=False), idle], how="diagonal")
    rows = rows.with_columns(col(AMOUNTS).fill_null(0)).join(paid, on="capacity")
    part = (col("served_cu_seconds") / pl.max_horizontal("paid", "served")).fill_nan(0)
    rows = billing.priced(
        rows.with_columns(col("capacity_cost") * part, capacity_cu_seconds=col("paid") * part)
    )
    # A name that used a capacity with no price has no known cost.
    table = rows.group_by("idle", *by).agg(
        col("cu_seconds", "capacity_cu_seconds").sum(),
        *(
            pl.when(col(name).null_count() == 0).then(col(name).sum()).alias(name)
            for name in ("total_cost", *billing.COSTS)
        ),
    )
    costs = col("total_cost", *billing.COSTS)
    if invoice is not None:
        total = float(table["total_cost"].sum())
        if not total:
            raise InputError("invoice: the data holds no time or usage to split it by")
        table = table.with_columns(costs * (float(invoice) / total))
    whole = pl.when(col("total_cost").null_count() == 0).then(col("total_cost").sum())
    order = [col("idle"), -col("total_cost").round(9), -col("cu_seconds").round(6), *map(col, by)]
    return table.sort(order, nulls_last=True).select(
        *by,
        "cu_seconds",
        col("total_cost").alias("cost"),
        (100 * col("total_cost") / whole).fill_nan(None).alias("share_pct"),
        *billing.COSTS,
        "capacity_cu_seconds",
        "idle",
    )


def _paid(running: Mapping[str, billing.Running]) -> pl.DataFrame:
    """Each capacity's own cost and the CU-seconds that it bought, unused reservation included."""
    return billing.running_table(running.values()).with_columns(
        capacity=pl.Series(list(running)),
        days=0.0,
        paid=3600 * pl.sum_horizontal(billing.unreserved_cu_hours(), "reserved_cu_hours"),
    )
