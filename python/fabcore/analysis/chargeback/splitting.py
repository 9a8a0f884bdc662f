"""From each name's usage to its part of the bill."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from fabcore import billing
from fabcore._util import Floats

IDLE = "(idle)"
STORAGE = "(storage)"
CHARGES = tuple(billing.CHARGED_CU_HOURS.values())
# `served_cu_seconds` is the usage that none of the other charges pays for.
AMOUNTS = ("cu_seconds", "served_cu_seconds", *CHARGES)
COSTS = (*billing.COSTS, "storage_cost")


def parts_of(
    usage: pl.DataFrame,
    running: Mapping[date | None, Mapping[str, billing.Running]],
    unsized: Sequence[str],
    spreads_idle: bool,
) -> pl.DataFrame:
    """Return the usage with its costs, and rows for each capacity's idle part.

    `running` is by day, or for None. Each CU-second that a capacity served costs what one of its
    CU-seconds cost over all the days. If more was used than paid for, as when smoothing runs past
    the end of short data, the rate falls so that the parts still add up.
    """
    col = pl.col
    keys = [(name, day) for day, own in running.items() for name in own]
    days = billing.running_table(each for own in running.values() for each in own.values())
    days = days.hstack(pl.DataFrame(keys, {"capacity": pl.String, "day": pl.Date}, orient="row"))
    paid_cu_hours = billing.unreserved_cu_hours() + col("reserved_cu_hours")
    days = days.with_columns(paid=3600 * paid_cu_hours, idle=True)
    rows = pl.concat([usage.with_columns(idle=False), days], how="diagonal")
    rows = rows.with_columns(col(*AMOUNTS, "paid").fill_null(0))

    def total(amount: pl.Expr, *more_keys: str) -> pl.Expr:
        return amount.sum().over("capacity", *more_keys)

    served, paid = col("served_cu_seconds"), col("paid")
    # The idle part goes to the days that had room.
    rows = rows.with_columns(room=total(paid - served, "day").clip(0) * col("idle"))
    idle = (total(paid - served).clip(0) * col("room") / total(col("room"))).fill_nan(0)
    # Without its idle rows, all of a capacity's cost falls on its users.
    has_idle = (total(served) == 0) | (not spreads_idle)
    rows = rows.with_columns(served + idle * has_idle, has_idle=has_idle)
    # With no size there is no idle part, and an invoice goes by usage.
    is_sized = ~col("capacity").is_in([*unsized, ""])
    part = (served / total(served)).fill_nan(0)
    rows = rows.with_columns(
        cu_hour_price=col("cu_hour_price").max().over("capacity"),
        capacity_cost=pl.when(is_sized).then(total(col("capacity_cost")) * part).otherwise(served),
        capacity_cu_seconds=pl.when(is_sized).then(total(paid) * part),
        storage_cost=0.0,
        days=0.0,
    )
    return billing.priced(rows.filter((is_sized & col("has_idle")) | ~col("idle")))


def by_name(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return a row per name, dearest first, and then the idle capacity. Days stay in order."""
    col = pl.col
    # A name that used a capacity with no price has no known cost.
    amounts = col(*COSTS, "capacity_cu_seconds")
    known = pl.when(amounts.null_count() == 0).then(amounts.sum()).name.keep()
    # The last digits of a parallel sum differ from run to run.
    table = rows.group_by("idle", *by).agg(col("cu_seconds").sum().round(6), known)
    table = table.with_columns(cost=sum(map(col, COSTS)))
    whole = pl.when(col("cost").null_count() == 0).then(col("cost").sum())
    order = [*["day"] * ("day" in by), "idle", -col("cost").round(9), -col("cu_seconds"), *by]
    share_pct = (100 * col("cost") / whole).fill_nan(None).alias("share_pct")
    table = table.sort(order, nulls_last=True)
    return table.select(*by, "cu_seconds", "cost", share_pct, *COSTS, "capacity_cu_seconds", "idle")


def _whole_cents(cents: Floats, total: Floats) -> Floats:
    """Return each row of amounts rounded so that it adds up, by the largest remainder method."""
    down = np.floor(cents + 1e-6)
    ranks = np.argsort(np.argsort(down - cents, axis=-1, kind="stable"), axis=-1)
    return np.array(down + (ranks < (total - np.nansum(down, axis=-1))[..., None]))


def in_cents(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table in whole cents that add up: per month, per capacity, and along each row."""
    keys = [pl.col(name) for name in ("month", "capacity") if name in table.columns] or [pl.lit(0)]
    groups = table.with_row_index().group_by(keys).agg("index")["index"]
    cents = 100 * table["cost"].to_numpy()
    for rows in map(np.asarray, groups):
        cents[rows] = _whole_cents(cents[rows], np.rint(np.nansum(cents[rows])))
    parts = _whole_cents(100 * table.select(COSTS).to_numpy(), cents)
    columns = zip(("cost", *COSTS), (cents, *parts.T), strict=True)
    return table.with_columns(pl.Series(name, own / 100, nan_to_null=True) for name, own in columns)
