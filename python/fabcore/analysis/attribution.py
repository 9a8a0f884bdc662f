"""Usage by name and day, as several questions need it."""

from collections.abc import Collection, Sequence
from datetime import date

import polars as pl

from fabcore._ledger import Replay
from fabcore.dates import days_span_micros
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.timepoints import time_at
from fabcore.wording import as_shown, shown_zone

UNNAMED = "(unnamed)"


def named(column: str, unnamed: str = UNNAMED) -> pl.Expr:
    """Return a column as text, with one name for all rows that have none."""
    return pl.col(column).cast(pl.String).fill_null(unnamed)


def daily_sums(replay: Replay, by: Sequence[str], log_costs: bool = False) -> pl.DataFrame:
    """Return `Replay.sums` for each local `day`, or without operations the same from daily totals.

    `cu_seconds` includes what rejected operations would have cost, and no name is null.
    """
    if not replay.telemetry.has_operations:
        return _daily_totals(replay, by)
    edges = [as_shown(time_at(e)).date() for span in replay.spans_micros.values() for e in span]
    days = pl.date_range(min(edges), max(edges), eager=True)
    periods = [days_span_micros(day, day, shown_zone()) for day in days]
    return replay.sums(by, periods, log_costs=log_costs).with_columns(
        *map(named, by),
        pl.col("cu_seconds") + pl.col("rejected_cu_seconds"),
        day=pl.lit(days).gather("period"),
    )


def _daily_totals(replay: Replay, by: Sequence[str]) -> pl.DataFrame:
    """Return the totals by name and day, with the `throttling_minutes` that they record."""
    col, names = pl.col, [named(n) for n in by if n != "capacity"]
    totals = replay.telemetry.merged.totals.with_columns(
        named("capacity", UNNAMED_CAPACITY), *names
    )
    if replay.chosen is not None:
        totals = totals.filter(col("capacity").is_in(list(replay.chosen)))
    daily = totals.group_by(*dict.fromkeys(["capacity", *by]), day="date").agg(
        (col("cu_seconds") * col("billable").fill_null(True)).sum(),
        pl.sum("rejected", "throttling_minutes"),
        operations=pl.sum("count"),
    )
    # A day's mean cost counts as one measurement.
    log = (col("cu_seconds") / col("operations")).log()
    measured = log.is_finite().cast(pl.Int64)
    return daily.with_columns(measured=measured, log_cost=log, log_cost_squared=log**2)


def was_throttled() -> pl.Expr:
    """Return whether a row of daily totals records any throttling."""
    return pl.col("throttling_minutes") + pl.col("rejected") > 0


def likeliest_first(daily: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return each name's sum of some daily totals, with `share_pct`, the likeliest cause first.

    Totals do not say when in a day the work ran. Work that was itself throttled ran in the
    trouble, so it comes first.
    """
    names = daily.group_by(by).agg(pl.sum("cu_seconds", "throttling_minutes", "rejected"))
    names = names.with_columns(share_pct=100 * pl.col("cu_seconds") / pl.sum("cu_seconds"))
    return names.sort(~was_throttled(), -pl.col("cu_seconds"), *by)


def likely_causes(replay: Replay, days: Collection[date], by: Sequence[str]) -> pl.DataFrame:
    """Return `likeliest_first` of the daily totals on some days."""
    return likeliest_first(_daily_totals(replay, by).filter(pl.col("day").is_in(list(days))), by)


def usage_changes(
    replay: Replay, earlier: Collection[date], later: Collection[date]
) -> pl.DataFrame:
    """Return how each item's daily use differs between two sets of days, the largest change first.

    `runs_factor` and `cost_factor` tell more runs from dearer ones, and `since` is the day at
    which its use steps (the CUSUM estimate).
    """
    col, item = pl.col, ["capacity", "workspace", "item"]
    days = pl.DataFrame({"day": sorted([*earlier, *later])})
    daily = daily_sums(replay, item).join(days, on="day")
    daily = daily[item].unique().join(days, how="cross").join(daily, [*item, "day"], "left")
    amounts, is_later = col("cu_seconds", "operations"), col("day") >= min(later)
    before, after = (amounts.filter(rows).mean() for rows in (~is_later, is_later))
    lead = (col("cu_seconds") - pl.mean("cu_seconds")).cum_sum().shift()
    since = col("day").get(lead.abs().arg_max())
    by_item = daily.with_columns(amounts.fill_null(0)).sort("day").group_by(item)
    items = by_item.agg(before.name.suffix("_before"), after, since=since)
    runs_factor = col("operations") / col("operations_before")
    cost_factor = col("cu_seconds") / col("cu_seconds_before") / runs_factor
    return items.sort(-(col("cu_seconds") - col("cu_seconds_before")).abs(), *item).select(
        *item,
        daily_cu_seconds_before="cu_seconds_before",
        daily_cu_seconds="cu_seconds",
        runs_factor=pl.when(runs_factor.is_finite()).then(runs_factor),
        cost_factor=pl.when(cost_factor.is_finite()).then(cost_factor),
        since="since",
    )
