"""The Metrics app's performance delta: did an item's fast operations get slower in a week?

Source: Microsoft Learn's page on the Metrics app's calculations, 2026.
"""

import polars as pl

from fabcore._ledger import activity_of
from fabcore.telemetry import TWO_WEEKS_DAYS, UNNAMED_CAPACITY, Telemetry

FAST_MS = 200
# Among thousands of items, hardly any is this many standard errors off by chance.
_SIGMAS = 4.5
AVERAGE_HOURS = 168
LEAST_HISTORY_HOURS = 24 * TWO_WEEKS_DAYS
ORANGE_PCT = -10
RED_PCT = -25
ITEM = ["capacity", "workspace", "item", "item_kind"]


def colours(delta_pct: pl.Expr) -> pl.Expr:
    """Return the colour that the Metrics app gives a delta, or null."""
    red = pl.when(delta_pct < RED_PCT).then(pl.lit("red"))
    return red.when(delta_pct <= ORANGE_PCT).then(pl.lit("orange"))


def items(telemetry: Telemetry) -> pl.DataFrame:
    """Return a row per item, the most slowed first. `history_hours` is its capacity's."""
    totals, hours = activity_of(telemetry, ITEM, FAST_MS * 1000)
    totals = totals.with_columns(
        pl.col("capacity").fill_null(UNNAMED_CAPACITY),
        last_hour=pl.max("last_hour").over("capacity"),
        history_hours=(pl.max("last_hour") - pl.min("first_hour") + 1).over("capacity"),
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
        .with_columns(week=week, mean_ms=pl.col("micros") / pl.col("operations") / 1000)
        .sort("hour")
        .group_by("number")
        .agg(
            fast_operations=pl.sum("operations"),
            average_ms=weekly[0].mean(),
            week_before_ms=weekly[1].mean(),
            noise_ms=(squared_errors[0] + squared_errors[1]).sqrt(),
        )
    )
    now, before = pl.col("average_ms"), pl.col("week_before_ms")
    is_known = (pl.col("history_hours") >= LEAST_HISTORY_HOURS) & (before > 0)
    # Rounded, so that 100 ms against 110 ms is -10 and has that colour.
    delta = pl.when(is_known).then((100 * (before - now) / before).round(9))
    rows = totals.join(averages, on="number", how="left").select(
        pl.col(*ITEM, "cu_seconds", "operations"),
        pl.when(pl.col("users") > 0).then("users"),
        pl.col("fast_operations").fill_null(0),
        pl.col("average_ms", "week_before_ms", "history_hours"),
        beyond_noise=(now - before).abs() > _SIGMAS * pl.col("noise_ms"),
        performance_delta_pct=delta,
        colour=colours(delta),
    )
    return rows.sort("performance_delta_pct", -pl.col("cu_seconds"), *ITEM, nulls_last=True)
