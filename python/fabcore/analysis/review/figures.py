"""A period's use and cost, beside the plan's range and the bill."""

from collections.abc import Collection, Sequence
from datetime import date, timezone

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.review.period import Days, all_of, days_of_month, span_of
from fabcore.analysis.review.setup import Setup
from fabcore.dates import month_named
from fabcore.scenario import ExpectedMonth
from fabcore.timepoints import MINUTE_MICROS

COSTS = ("replayed_cost", "billed_cost", "unexplained_cost")
_RANGES = ("cu_hours_low", "cu_hours_high", "cost_low", "cost_high")
_LINES = ("capacity", "overage", "pause", "on_demand", "storage")


def capacities(
    replay: Replay, setup: Setup, days: Days, paid: Days, lines: pl.DataFrame
) -> pl.DataFrame:
    """Return a row per capacity, with its use on its `days` and its costs on the `paid` ones."""
    col = pl.col
    usage = _usage(replay, days)
    used = dict(usage["capacity", "cu_hours"].rows())
    ranges = []
    for name in days:
        # Capacities with one plan between them share its range by their use.
        pool = [each for each in days if setup.months.get(each) == setup.months.get(name)]
        part = used[name] / sum(used[each] for each in pool) if used[name] else 1 / len(pool)
        known, billed = ({day for each in pool for day in own[each]} for own in (days, paid))
        months = setup.months.get(name, ())
        whole = (_expected(months, billed if "cost" in key else known, key) for key in _RANGES)
        ranges.append((name, *(each and each * part for each in whole)))
    schema = {"capacity": pl.String, **dict.fromkeys(_RANGES, pl.Float64)}
    state = pl.coalesce(
        pl.when(col("cu_hours") > col("cu_hours_high")).then(pl.lit("above")),
        pl.when(col("cu_hours") < col("cu_hours_low")).then(pl.lit("below")),
        pl.when(col("cu_hours_low").is_not_null()).then(pl.lit("on_track")),
    )
    first = ["cu_hours", *_RANGES[:2], *COSTS, *_RANGES[2:]]
    return (
        lines.filter(col("line") != "storage")
        .group_by("capacity", maintain_order=True)
        .agg(_known_sum(col(COSTS)).name.keep())
        .join(usage, on="capacity", how="left")
        .join(pl.DataFrame(ranges, schema, orient="row"), on="capacity", how="left")
        .select("capacity", state.alias("state"), *first, pl.exclude("capacity", *first))
    )


def _known_sum(values: pl.Expr) -> pl.Expr:
    return pl.when(values.null_count() == 0).then(values.sum())


def _usage(replay: Replay, days: Days) -> pl.DataFrame:
    span = span_of(all_of(days))
    sums = replay.sums([], [span], shares=len(replay.with_operations) < len(replay.capacities))
    start, end = (pl.col(name).dt.epoch("us").clip(*span) for name in ("start", "end"))
    episodes = replay.episodes.filter(cause="throttling").group_by("capacity")
    minutes = episodes.agg(minutes=(end - start).sum() / MINUTE_MICROS)
    has_operations = pl.col("capacity").is_in(replay.with_operations)
    rows = pl.concat([pl.DataFrame({"capacity": list(days)}), sums, minutes], how="align")
    return rows.filter(pl.col("capacity").is_in(list(days))).select(
        "capacity",
        pl.when(has_operations).then(pl.col("delayed", "rejected").fill_null(0)).name.keep(),
        cu_hours=pl.col("cu_seconds").fill_null(0) / 3600,
        throttled_minutes=pl.col("minutes").fill_null(0),
    )


def _expected(months: Sequence[ExpectedMonth], days: Collection[date], key: str) -> float | None:
    """Return a figure of the plan, each month's by its days. Under a week has no usual mix."""
    own = [each for each in months if getattr(each, key) is not None]
    daily = [[getattr(each, key) for each in own if each.month == month_named(day)] for day in days]
    parts = (sum(each) / len(days_of_month(day)) for each, day in zip(daily, days, strict=True))
    return sum(parts) if len(days) >= 7 and all(daily) else None


def running(replay: Replay, days: Days) -> pl.DataFrame:
    """Return what each capacity costs for being there on its UTC days, as `billing.Running`."""
    billed = [
        replay.capacities[name].billed._replace(span_micros=span_of(own, timezone.utc))
        for name, own in days.items()
    ]
    table = billing.running_table(billing.running_costs(billed, replay.scenario.prices))
    return table.with_columns(capacity=pl.Series(list(days)))


def bill_lines(replay: Replay, days: Days) -> pl.DataFrame:
    """Return each capacity's replayed and billed cost by line, on UTC days as Azure counts them."""
    col = pl.col
    sums = replay.sums([], [span_of(all_of(days), timezone.utc)], shares=True)
    rows = running(replay, days).join(sums, on="capacity", how="left")
    rows = rows.join(_billed(replay, days), on="capacity", how="full", coalesce=True)
    # Azure gives a reservation to any capacity that it likes, so the replay follows its rates.
    at_its_rate = col("capacity_cu_hours") * col("billed_capacity") / col("billed_cu_hours")
    shares = pl.when(col("reserved_cu_hours") > 0, at_its_rate.is_finite()).then(at_its_rate)
    pooled = (col("capacity_cost") * shares.is_not_null()).sum() * shares / shares.sum()
    replayed = {"capacity": pooled.over("region").fill_nan(None).fill_null(col("capacity_cost"))}
    for line in _LINES[1:-1]:
        cu_seconds = col(billing.CHARGED_CU_HOURS[line].replace("hours", "seconds")).fill_null(0)
        replayed[line] = billing.charge(line, cu_seconds / 3600, col("cu_hour_price"))
    parts = []
    for line in _LINES:
        cost = pl.when(col("capacity").is_in(list(days))).then(replayed.get(line)).otherwise(0.0)
        costs = {"replayed_cost": cost, "billed_cost": col(f"billed_{line}")}
        parts.append(rows.select("capacity", line=pl.lit(line), **costs))
    has_cost = pl.sum_horizontal(col(COSTS[:2]).abs()) > 0
    lines = pl.concat(parts).filter(has_cost | (col("line") == "capacity"))
    unexplained = col("billed_cost") - col("replayed_cost")
    return lines.with_columns(unexplained_cost=unexplained).sort("capacity", maintain_order=True)


def _billed(replay: Replay, days: Days) -> pl.DataFrame:
    """Return the bill's sums on each capacity's days, and on all of them for one with no data."""
    col, bill = pl.col, replay.telemetry.billed
    names = {*bill.days["capacity"]} - {*replay.unreplayed}
    # If no name matches, the bill may hold the same capacities under other names.
    others = dict.fromkeys(names, all_of(days)) if names & days.keys() else {}
    pairs = [(name, day) for name, own in {**others, **days}.items() for day in own]
    keys = ["capacity", "date"]
    unused = bill.unused_reservations.select("region", "date", unused="cost")
    # A replay has a region's capacities bear what is unused of its reservation, so the bill must.
    borne = col("unused") * col("cu_hours") / pl.sum("cu_hours").over("region", "date")
    sums = {f"billed_{line}": _known_sum(col(f"{line}_cost")) for line in _LINES}
    return (
        bill.days.join(pl.DataFrame(pairs, keys, orient="row"), keys)
        .join(unused, on=["region", "date"], how="left")
        .with_columns(col("capacity_cost") + borne.fill_nan(0).fill_null(0))
        .group_by("capacity")
        .agg(pl.first("region"), billed_cu_hours=pl.sum("cu_hours"), **sums)
    )
