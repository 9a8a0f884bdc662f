"""The Metrics app's performance delta: did an item's fast operations get slower in a week?

Source: Microsoft Learn's page on the Metrics app's calculations, 2026.
"""

import polars as pl

from fabcore.telemetry import OPERATIONS, Telemetry, rows_that_ran
from fabcore.timepoints import HOUR_MICROS, MINUTE_MICROS

FAST_MS = 200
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


def _hours(work: pl.DataFrame) -> pl.DataFrame:
    micros = pl.col("end") - pl.col("start")
    # A row of Item History is a sum, and starts at a whole minute: it has no operation's duration.
    is_sum = (pl.col("count") > 1) | (
        pl.col("count").is_not_null() & (pl.col("start") % MINUTE_MICROS == 0)
    )
    fast = (micros < FAST_MS * 1000) & ~is_sum.fill_null(False)
    return work.group_by(*ITEM, hour=pl.col("start") // HOUR_MICROS).agg(
        pl.col("cu_seconds").sum(),
        operations=pl.col("count").fill_null(1).sum(),
        fast=fast.cast(pl.Int64).sum(),
        fast_micros=(micros * fast.cast(pl.Int64)).sum(),
    )


def items(telemetry: Telemetry) -> pl.DataFrame:
    """A row per item, the most slowed first. `history_hours` is its capacity's."""
    telemetry.check()
    names = [*ITEM, "user", "count"]
    wanted = [*names, "start", "end", "cu_seconds", "status", "delay_seconds"]
    batches = telemetry.batches(wanted) if telemetry.has_operations else None
    hours, users = [], []
    for batch in batches or [pl.DataFrame(schema=OPERATIONS)]:
        work = rows_that_ran(batch, names)
        hours.append(_hours(work))
        users.append(work.select(*ITEM, "user").unique())
    hour, age = pl.col("hour"), pl.col("age")
    hourly = (
        pl.concat(hours)
        .group_by(*ITEM, "hour")
        .sum()
        .with_columns(
            age=hour.max().over("capacity") - hour,
            history_hours=(hour.max() - hour.min() + 1).over("capacity"),
            mean_ms=pl.when(pl.col("fast") > 0).then(pl.col("fast_micros") / pl.col("fast") / 1000),
        )
        .sort("hour")
    )
    now, before = pl.col("average_ms"), pl.col("week_before_ms")
    is_known = (pl.col("history_hours") >= LEAST_HISTORY_HOURS) & (before > 0)
    return (
        pl.concat([hourly, *users], how="diagonal")
        .group_by(ITEM)
        .agg(
            pl.col("cu_seconds", "operations").sum(),
            users=pl.col("user").drop_nulls().n_unique().cast(pl.Int64),
            fast_operations=pl.col("fast").sum(),
            average_ms=pl.col("mean_ms").filter(age // AVERAGE_HOURS == 0).mean(),
            week_before_ms=pl.col("mean_ms").filter(age // AVERAGE_HOURS == 1).mean(),
            history_hours=pl.col("history_hours").max(),
        )
        .with_columns(
            users=pl.when(pl.col("users") > 0).then("users"),
            # Rounded, so that 100 ms against 110 ms is -10 and has that colour.
            performance_delta_pct=pl.when(is_known).then((100 * (before - now) / before).round(9)),
        )
        .with_columns(colour=colours(pl.col("performance_delta_pct")))
        .sort("performance_delta_pct", -pl.col("cu_seconds"), *ITEM, nulls_last=True)
    )
