"""The Metrics app's performance delta: did an item's fast operations get slower in a week?

Source: Microsoft Learn's page on the Metrics app's calculations, 2026.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import dictionary_encode, rows_where
from fabcore.telemetry import OPERATIONS, UNNAMED_CAPACITY, Telemetry, is_rejected, running_times
from fabcore.timepoints import HOUR_MICROS, MINUTE_MICROS

FAST_MS = 200
# Among thousands of items, hardly any is this many standard errors off by chance.
_SIGMAS = 4.5
AVERAGE_HOURS = 168
# Two whole averages, less a day for a first and last night without operations.
LEAST_HISTORY_HOURS = 2 * AVERAGE_HOURS - 24
ORANGE_PCT, RED_PCT = -10, -25
ITEM = ["capacity", "workspace", "item", "item_kind"]


def colours(delta_pct: pl.Expr) -> pl.Expr:
    return (
        pl.when(delta_pct < RED_PCT)
        .then(pl.lit("red"))
        .when(delta_pct <= ORANGE_PCT)
        .then(pl.lit("orange"))
    )


def _numbered(columns: pl.DataFrame, numbers: dict[Any, int]) -> NDArray[np.uint32]:
    """Return a number for each row that holds in every batch. `numbers` gains the new values."""
    codes, distinct = dictionary_encode(columns)
    own = [numbers.setdefault(row, len(numbers)) for row in distinct.iter_rows()]
    return codes if own == list(range(len(own))) else np.array(own, np.uint32).take(codes)


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Sorts in place. `np.unique` hashes, which is several times slower on millions of values."""
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _sums(work: pl.LazyFrame) -> list[pl.DataFrame]:
    """Return the totals of each item, and its fast operations by hour."""
    micros, start, count = pl.col("end") - pl.col("start"), pl.col("start"), pl.col("count")
    totals = work.group_by("number").agg(
        pl.sum("cu_seconds"),
        operations=count.fill_null(1).sum(),
        first=start.min(),
        last=start.max(),
    )
    # A row of Item History is a sum, and starts at a whole minute: it has no operation's duration.
    is_sum = (count > 1) | (count.is_not_null() & (start % MINUTE_MICROS == 0))
    fast = work.filter(micros < FAST_MS * 1000).filter(~is_sum.fill_null(False))
    hours = fast.group_by("number", hour=start // HOUR_MICROS).agg(
        fast=pl.len().cast(pl.Int64), fast_micros=micros.sum()
    )
    return [totals.collect(), hours.collect()]


def _scan(telemetry: Telemetry) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per item with its `number`, totals and users, and the hours of fast work."""
    wanted = [*ITEM, "user", "count", "start", "end", "cu_seconds", "status", "delay_seconds"]
    batches = telemetry.batches(wanted) if telemetry.has_operations else None
    item_numbers: dict[Any, int] = {}
    user_numbers: dict[Any, int] = {(None,): 0}
    sums, pairs = [], [np.empty(0, np.uint64)]
    named = [name for name in ITEM if name in telemetry.columns]
    for batch in batches or [pl.DataFrame(schema=OPERATIONS)]:
        ran = ~rows_where(batch, "status", is_rejected)
        number = _numbered(batch[named], item_numbers) if named else np.zeros(len(ran), np.uint32)
        count = pl.col("count") if "count" in batch.columns else pl.lit(None)
        work = batch.hstack([pl.Series("number", number), pl.Series("ran", ran)]).lazy()
        measures = (*running_times(batch.columns), count.cast(pl.Int64).alias("count"))
        sums.append(_sums(work.select("number", "ran", "cu_seconds", *measures).filter("ran")))
        if "user" in batch.columns:
            user = _numbered(batch[["user"]], user_numbers)
            pairs.append(
                _distinct((number.astype(np.uint64) << np.uint64(32) | user)[ran & (user > 0)])
            )
    known = pairs[-1] if len(pairs) <= 2 else _distinct(np.concatenate(pairs))
    count_of_items = max(len(item_numbers), 1)
    users = np.diff(
        np.searchsorted(known, np.arange(count_of_items + 1, dtype=np.uint64) << np.uint64(32))
    )
    rows = [dict(zip(named, row, strict=True)) for row in item_numbers] or [{}]
    names = pl.DataFrame(
        {n: [row.get(n) for row in rows] for n in ITEM}, dict.fromkeys(ITEM, pl.String)
    )
    names = names.with_columns(pl.col("capacity").fill_null(UNNAMED_CAPACITY), users=users)
    totals, hours = map(pl.concat, zip(*sums, strict=True))
    totals = totals.group_by("number").agg(
        pl.sum("cu_seconds", "operations"), pl.min("first"), pl.max("last")
    )
    return names.with_row_index("number").join(totals, on="number"), hours


def items(telemetry: Telemetry) -> pl.DataFrame:
    """Return a row per item, the most slowed first. `history_hours` is its capacity's."""
    telemetry.check()
    totals, hours = _scan(telemetry)
    first_hour, last_hour = pl.min("first") // HOUR_MICROS, pl.max("last") // HOUR_MICROS
    totals = totals.with_columns(
        last_hour=last_hour.over("capacity"),
        history_hours=(last_hour - first_hour + 1).over("capacity"),
    )
    week = (pl.col("last_hour") - pl.col("hour")) // AVERAGE_HOURS
    weekly = [pl.col("mean_ms").filter(pl.col("week") == number) for number in (0, 1)]
    # A few hours show too little of their spread, so they are taken to spread widely.
    squared_errors = [
        (own.var().fill_null(0) + (own.mean() / own.len()) ** 2) / own.len() for own in weekly
    ]
    averages = (
        hours.group_by("number", "hour")
        .sum()
        .join(totals["number", "last_hour"], on="number")
        .with_columns(week=week, mean_ms=pl.col("fast_micros") / pl.col("fast") / 1000)
        .sort("hour")
        .group_by("number")
        .agg(
            fast_operations=pl.sum("fast"),
            average_ms=weekly[0].mean(),
            week_before_ms=weekly[1].mean(),
            noise_ms=(squared_errors[0] + squared_errors[1]).sqrt(),
        )
    )
    now, before = pl.col("average_ms"), pl.col("week_before_ms")
    is_known = (pl.col("history_hours") >= LEAST_HISTORY_HOURS) & (before > 0)
    return (
        totals.join(averages, on="number", how="left")
        .select(
            *ITEM,
            "cu_seconds",
            "operations",
            pl.col("users").cast(pl.Int64),
            pl.col("fast_operations").fill_null(0),
            "average_ms",
            "week_before_ms",
            "history_hours",
            beyond_noise=(now - before).abs() > _SIGMAS * pl.col("noise_ms"),
        )
        .with_columns(
            users=pl.when(pl.col("users") > 0).then("users"),
            # Rounded, so that 100 ms against 110 ms is -10 and has that colour.
            performance_delta_pct=pl.when(is_known).then((100 * (before - now) / before).round(9)),
        )
        .with_columns(colour=colours(pl.col("performance_delta_pct")))
        .sort("performance_delta_pct", -pl.col("cu_seconds"), *ITEM, nulls_last=True)
    )
