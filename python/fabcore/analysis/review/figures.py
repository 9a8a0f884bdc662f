"""A period's use and cost, beside the plan's range and the bill."""

from collections.abc import Mapping, Sequence
from datetime import date
from operator import truediv

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.review.period import days_of_month
from fabcore.dates import Span, days_span_micros, month_named
from fabcore.scenario import Expected
from fabcore.timepoints import MINUTE_MICROS
from fabcore.wording import shown_zone

# Each capacity's days, in order.
Days = Mapping[str, Sequence[date]]
_LINES = ("capacity", "overage", "pause", "on_demand")
_LINES_SCHEMA = {"capacity": pl.String, "line": pl.String, "billed_cost": pl.Float64}


def span_of(days: Sequence[date]) -> Span:
    return days_span_micros(min(days), max(days), shown_zone())


def usage(replay: Replay, span: Span) -> pl.DataFrame:
    """Return each capacity's CU-hours and throttling."""
    sums = replay.sums([], [span], shares=len(replay.with_operations) < len(replay.capacities))
    start, end = (pl.col(name).dt.epoch("us").clip(*span) for name in ("start", "end"))
    episodes = replay.episodes.filter(cause="throttling").group_by("capacity")
    minutes = episodes.agg(minutes=(end - start).sum() / MINUTE_MICROS)
    has_operations = pl.col("capacity").is_in(replay.with_operations)
    return (
        replay.summary.select("capacity")
        .join(sums, on="capacity", how="left")
        .join(minutes, on="capacity", how="left")
        .select(
            "capacity",
            pl.when(has_operations).then(pl.col("delayed", "rejected").fill_null(0)).name.keep(),
            cu_hours=pl.col("cu_seconds").fill_null(0) / 3600,
            throttled_minutes=pl.col("minutes").fill_null(0),
        )
    )


def expected_over(expected: Expected | None, replay: Replay, days: Days, name: str) -> pl.DataFrame:
    """Return the plan's range of `name` per capacity, each month's in proportion to its days."""
    meant = replay.telemetry.names("capacity").meant_by
    months = {
        (capacity, each.month): each
        for each in (expected.months if expected else ())
        for capacity in meant(each.capacity) or [each.capacity]
    }

    def prorated(capacity: str, key: str) -> float | None:
        own = [getattr(months.get((capacity, month_named(d))), key, None) for d in days[capacity]]
        if not own or None in own:
            return None
        lengths = (len(days_of_month(day)) for day in days[capacity])
        return float(sum(map(truediv, own, lengths)))

    keys = [f"{name}_low", f"{name}_high"]
    rows = [(capacity, *(prorated(capacity, key) for key in keys)) for capacity in days]
    return pl.DataFrame(
        rows, {"capacity": pl.String, **dict.fromkeys(keys, pl.Float64)}, orient="row"
    )


def running(replay: Replay, days: Days) -> pl.DataFrame:
    """Return what each capacity costs for being there on its days, as `billing.Running`."""
    billed = [
        replay.capacities[name].billed._replace(span_micros=span_of(own))
        for name, own in days.items()
    ]
    table = billing.running_table(billing.running_costs(billed, replay.scenario.prices))
    return table.with_columns(capacity=pl.Series(list(days)))


def bill_lines(replay: Replay, days: Days) -> pl.DataFrame:
    """Return each capacity's replayed and billed cost, line by line. Storage is not replayed."""
    every = [day for own in days.values() for day in own]
    sums = replay.sums([], [span_of(every)], shares=True)
    quantities = {"overage": "overage", "pause": "pause", "on_demand": "on_demand_weighted"}
    charges = {
        line: billing.charge(line, pl.col(f"{name}_cu_seconds") / 3600, pl.col("cu_hour_price"))
        for line, name in quantities.items()
    }
    replayed = (
        running(replay, days)
        .join(sums, on="capacity", how="left")
        .with_columns(pl.col("^.*_cu_seconds$").fill_null(0))
        .select(name="capacity", capacity="capacity_cost", **charges, storage=None)
        .unpivot(index="name", variable_name="line", value_name="replayed_cost")
        .rename({"name": "capacity"})
    )
    lines = replayed.join(_billed(replay, days), on=["capacity", "line"], how="left")
    unexplained = pl.col("billed_cost") - pl.col("replayed_cost")
    has_cost = pl.sum_horizontal(pl.col("billed_cost", "replayed_cost").abs()) > 0
    lines = lines.filter(has_cost | (pl.col("line") == "capacity"))
    return lines.with_columns(unexplained_cost=unexplained).sort("capacity", maintain_order=True)


def _billed(replay: Replay, days: Days) -> pl.DataFrame:
    bill = replay.telemetry.billed
    if not bill:
        return pl.DataFrame(schema=_LINES_SCHEMA)
    pairs = [(name, day) for name, own in days.items() for day in own]
    rows = bill.days.join(
        pl.DataFrame(pairs, ["capacity", "date"], orient="row"), ["capacity", "date"]
    )
    unused = bill.unused_reservations.select("region", "date", unused="cost")
    # A replay has a region's capacities bear what is unused of its reservation, so the bill must.
    share = pl.col("cu_hours") / pl.sum("cu_hours").over("region", "date")
    rows = rows.join(unused, on=["region", "date"], how="left").with_columns(
        pl.col("capacity_cost") + (pl.col("unused") * share).fill_nan(0).fill_null(0)
    )
    costs = {line: pl.col(f"{line}_cost") for line in (*_LINES, "storage")}
    sums = {line: pl.when(cost.null_count() == 0).then(cost.sum()) for line, cost in costs.items()}
    return (
        rows.group_by(name="capacity")
        .agg(**sums)
        .unpivot(index="name", variable_name="line", value_name="billed_cost")
        .rename({"name": "capacity"})
    )
