"""From each name's usage to its part of the bill."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import billing
from fabcore._util import Floats
from fabcore.analysis.chargeback.periods import Period

IDLE = "(idle)"
# What billing prices apart from the capacity itself.
CHARGES = ("overage_cu_hours", "pause_cu_hours", "on_demand_weighted_cu_hours", "debt_cu_hours")
# `served_cu_seconds` is the usage that none of those charges pays for.
AMOUNTS = ("cu_seconds", "served_cu_seconds", *CHARGES)
_COSTS = ("total_cost", *billing.COSTS)


class Usage(NamedTuple):
    """What ran in one period. `rows` has `capacity`, the names asked for and `AMOUNTS`.

    A capacity of unknown size is billed as None.
    """

    rows: pl.DataFrame
    billed: Mapping[str, billing.Billed | None]
    period: Period | None
    notes: list[str]


def parts_of(usage: pl.DataFrame, running: Mapping[str, billing.Running]) -> pl.DataFrame:
    """Return the usage with its costs, and a row for each capacity's idle part.

    Each CU-second that a capacity served costs what one of its CU-seconds cost. If more was used
    than paid for, as when smoothing runs past the end of short data, the rate falls so that the
    parts still add up.
    """
    col = pl.col
    paid = billing.running_table(running.values()).with_columns(
        capacity=pl.Series(list(running)),
        days=0.0,
        paid=3600 * pl.sum_horizontal(billing.unreserved_cu_hours(), "reserved_cu_hours"),
    )
    served = usage.group_by("capacity").agg(served=col("served_cu_seconds").sum())
    paid = paid.join(served, on="capacity", how="left").with_columns(col("served").fill_null(0))
    idle = paid.select(
        "capacity",
        *(pl.lit(IDLE).alias(name) for name in usage.columns if name not in ("capacity", *AMOUNTS)),
        served_cu_seconds=(col("paid") - col("served")).clip(0),
        idle=True,
    )
    rows = pl.concat([usage.with_columns(idle=False), idle], how="diagonal")
    rows = rows.with_columns(col(AMOUNTS).fill_null(0)).join(paid, on="capacity")
    part = (col("served_cu_seconds") / pl.max_horizontal("paid", "served")).fill_nan(0)
    return billing.priced(
        rows.with_columns(col("capacity_cost") * part, capacity_cu_seconds=col("paid") * part)
    )


def with_idle_spread(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with each capacity's idle part borne by those who used that capacity."""
    used = pl.when("idle").then(0.0).otherwise("served_cu_seconds")
    is_used, share = used.sum().over("capacity") > 0, used / used.sum().over("capacity")
    spread = (
        pl.when(is_used & pl.col(name).is_not_null())
        .then(pl.col(name) + share * (pl.col(name) * pl.col("idle")).sum().over("capacity"))
        .otherwise(name)
        .alias(name)
        for name in ("total_cost", "capacity_cost", "capacity_cu_seconds")
    )
    return rows.with_columns(spread).filter(~(pl.col("idle") & is_used))


def by_name(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return a row per name, dearest first, and then the idle capacity."""
    col = pl.col
    # A name that used a capacity with no price has no known cost.
    known = (
        pl.when(col(n).null_count() == 0).then(col(n).sum()).alias(n)
        for n in (*_COSTS, "capacity_cu_seconds")
    )
    table = rows.group_by("idle", *by).agg(col("cu_seconds").sum(), *known)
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


def _whole_cents(cents: Floats, total: Floats) -> Floats:
    """Return each row of amounts rounded so that it adds up: the largest remainders go up."""
    down = np.floor(cents + 1e-6)
    ranks = np.argsort(np.argsort(down - cents, axis=-1, kind="stable"), axis=-1)
    rounded: Floats = down + (ranks < (total - np.nansum(down, axis=-1))[..., None])
    return rounded


def in_cents(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table in whole cents that add up: per month, per capacity, and along each row."""
    keys = [pl.col(name) for name in ("month", "capacity") if name in table.columns] or [pl.lit(0)]
    groups = table.with_row_index().group_by(keys).agg("index")["index"]
    cents = 100 * table["cost"].to_numpy()
    for rows in map(np.asarray, groups):
        cents[rows] = _whole_cents(cents[rows], np.rint(np.nansum(cents[rows])))
    parts = _whole_cents(100 * table.select(billing.COSTS).to_numpy(), cents)
    columns = zip(("cost", *billing.COSTS), (cents, *parts.T), strict=True)
    return table.with_columns(pl.Series(name, own / 100, nan_to_null=True) for name, own in columns)
