"""The tables of a replay, for its answer and its report."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay, worst_first
from fabcore.answers import Table
from fabcore.throttling import GAUGES
from fabcore.wording import counted, heading, moment, number, percent, zoned

_CENT = 0.005


def replay_tables(replay: Replay) -> Iterator[Table]:
    yield summary_table(replay.summary)
    if replay.summary.height == 1:
        yield stages_table(replay)
    bill = bill_table(replay)
    yield bill if replay.summary["total_cost"].count() else Table(bill.name, bill.rows)
    yield episodes_table(replay, most=5)


def period(summary: Mapping[str, Any]) -> str:
    return f"{moment(summary['start'])} to {zoned(summary['end'])}"


def summary_table(summary: pl.DataFrame, most_rows: int = 200) -> Table:
    """Return the summary, which is shown only for several capacities."""
    shown = dict.fromkeys(("capacity", "sku", "operations", "delayed", "rejected"), "")
    shown |= {"throttled_minutes": "", "total_cost": "Cost"}
    totals = ("operations", "delayed", "rejected", "cu_seconds", *billing.COSTS, "total_cost")
    columns = shown if summary.height > 1 else ()
    return Table("summary", summary, columns, totals=totals, most_rows=most_rows)


def stages_table(replay: Replay) -> Table:
    """Return the time in each stage, for a replay of one capacity."""
    summary = replay.summary.row(0, named=True)
    peaks = {g.stage: f"{g.label}: {percent(summary[f'peak_{g.column}'], 1)}" for g in GAUGES}
    minutes = {stage: summary[f"{stage}_minutes"] for stage in (*peaks, "surge_protection")}
    minutes["pause"] = summary["paused_minutes"]
    rows = [(n, own, peaks.get(n)) for n, own in minutes.items() if own or n in peaks]
    operations = summary["operations"]
    work = "" if operations is None else f"{counted(operations, 'operation')}, "
    return Table(
        "stages",
        pl.DataFrame(rows, ["stage", "minutes", "peak"], orient="row"),
        {"stage": "", "minutes": "Time", "peak": "Peak of its gauge"},
        f"{period(summary)}: {work}{number(summary['cu_seconds'])} CU-seconds",
    )


def bill_table(replay: Replay) -> Table:
    """Return each capacity's charges, shown as the lines that arose over all that have a price."""
    summary = replay.summary
    ends = min(summary["days"]), max(summary["days"])
    days = dict.fromkeys(f"{round(each, 1 if each >= 1 else 2):g}" for each in ends)
    priced = summary.drop_nulls("total_cost")
    amounts = pl.col("cu_hours", "cost", "monthly_cost")
    lines = (
        billing.bill(priced if priced.height else summary)
        .group_by("line", maintain_order=True)
        .agg(pl.when(amounts.null_count() == 0).then(amounts.sum()).name.keep())
        .filter((pl.coalesce("cost", "cu_hours") >= _CENT) | (pl.col("line") == "capacity"))
    )
    title = "Monthly figures assume that every capacity runs all month" if len(days) > 1 else ""
    monthly = f"Monthly, from {' to '.join(days)} day{'s' * ([*days] != ['1'])}"
    return Table(
        "bill",
        billing.bill(summary),
        {"line": "Bill", "cu_hours": "", "cost": "", "monthly_cost": monthly},
        "The capacities that have a price" if 0 < priced.height < summary.height else title,
        view=lines,
        totals=("cost", "monthly_cost"),
    )


def episodes_table(replay: Replay, most: int) -> Table:
    """Return the episodes, of which the worst are shown, with pauses last."""
    # A nightly pause turns much away, and would otherwise hide the throttling.
    ranked = worst_first(replay.episodes).sort(pl.col("cause") == "pause", maintain_order=True)
    worst = ranked.head(most)
    names = [
        heading(stage if cause == "throttling" else cause) + (f": {subject}" if subject else "")
        for stage, cause, subject in worst.select("stage", "cause", "subject").rows()
    ]
    # A series has no operations to count.
    has_operations = pl.col("capacity").is_in(replay.with_operations)
    view = worst.with_columns(
        pl.when(has_operations).then(pl.col("delayed", "rejected")).name.keep(),
        what=pl.Series(names, dtype=pl.String),
    )
    shown = {"start": "", "what": "", "minutes": "Lasted", "delayed": "", "rejected": ""}
    return Table(
        "episodes",
        replay.episodes,
        {"capacity": ""} | shown if len(replay.capacities) > 1 else shown,
        "Episodes" if ranked.height <= most else f"The {most} worst of {ranked.height:,} episodes",
        view=view,
        most_rows=most,
    )


def items_table(replay: Replay, most: int) -> Table | None:
    """Return the items that used the most, with what became of their operations."""
    names = [name for name in ("item", "workspace") if name in replay.telemetry.columns]
    if "item" not in names or not replay.with_operations:
        return None
    amounts = ["cu_seconds", "operations", "delayed", "rejected"]
    items = replay.by_item.group_by(names).agg(pl.sum(*amounts)).filter(pl.col("operations") > 0)
    items = items.sort(-pl.col("cu_seconds"), *names)
    return Table(
        "items",
        items.head(most).fill_null("(unnamed)"),
        [*names, *amounts],
        "Items" if items.height <= most else f"The {most:,} largest of {items.height:,} items",
        most_rows=most,
    )
