"""The tables that the terminal, the report and notebooks share, as rows of text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay, worst_first
from fabcore._util import counted, duration, heading, moment, money, number, percent, shown_zone
from fabcore.throttling import GAUGES

Row = Mapping[str, Any]
FIGURES = ("Cost", "Delayed", "Rejected", "Throttled")
OWN_DAYS = "Monthly figures assume that every capacity runs all month"


class Table(NamedTuple):
    """Columns after the first `text_columns` hold figures."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


def period(summary: Row) -> str:
    return f"{moment(summary['start'])} to {moment(summary['end'])} {shown_zone()}"


def stages_table(summary: Row) -> Table:
    lines = [
        [
            heading(gauge.stage),
            duration(summary[f"{gauge.stage}_minutes"]),
            f"{gauge.label}: {percent(summary[f'peak_{gauge.column}'], 1)}",
        ]
        for gauge in GAUGES
    ]
    lines += [
        [heading(name), duration(summary[f"{column}_minutes"]), ""]
        for name, column in (("surge_protection", "surge_protection"), ("pause", "paused"))
        if summary[f"{column}_minutes"]
    ]
    operations = summary["operations"]
    work = "" if operations is None else f"{counted(operations, 'operation')}, "
    title = f"{period(summary)}: {work}{number(summary['cu_seconds'])} CU-seconds"
    return Table(title, ["Stage", "Time", "Peak of its gauge"], lines)


def capacities_table(summary: pl.DataFrame) -> Table:
    return Table(
        "",
        ["Capacity", "SKU", "Operations", "Delayed", "Rejected", "Throttled", "Cost"],
        [
            [
                row["capacity"],
                row["sku"],
                *(number(row[name]) for name in ("operations", "delayed", "rejected")),
                duration(row["throttled_minutes"]),
                money(row["total_cost"], row["currency"]),
            ]
            for row in summary.iter_rows(named=True)
        ],
        text_columns=2,
    )


def monthly_days(summary: pl.DataFrame) -> list[str]:
    """The days that the monthly figures rest on: one figure, or the fewest and the most."""
    ends = min(summary["days"]), max(summary["days"])
    return list(dict.fromkeys(f"{round(days, 1 if days >= 1 else 2):g}" for days in ends))


def bill_table(replay: Replay) -> Table:
    """The charges that arose, over all capacities, and their total."""
    currency, days = replay.scenario.prices.currency, monthly_days(replay.summary)
    # One unknown price makes a sum unknown.
    sums = [
        pl.when(pl.col(name).null_count() == 0).then(pl.col(name).sum())
        for name in ("cu_hours", "cost", "monthly_cost")
    ]
    priced = replay.summary.drop_nulls("total_cost")
    lines = (
        billing.bill(priced if priced.height else replay.summary)
        .group_by("line", maintain_order=True)
        .agg(sums)
    )
    arose = (pl.coalesce("cost", "cu_hours") >= 0.005) | (pl.col("line") == "capacity")
    charges = [*lines.filter(arose).rows(), ("total", None, *lines.select(sums[1:]).row(0))]
    return Table(
        "The capacities that have a price"
        if 0 < priced.height < replay.summary.height
        else OWN_DAYS
        if len(days) > 1
        else "",
        ["Bill", "CU-hours", "Cost", f"Monthly, from {' to '.join(days)} days"],
        [
            [
                heading(line),
                "" if cu_hours is None else number(cu_hours, 1),
                money(cost, currency),
                money(monthly, currency),
            ]
            for line, cu_hours, cost, monthly in charges
        ],
    )


def episode_name(episode: Row) -> str:
    name = heading(episode["stage" if episode["cause"] == "throttling" else "cause"])
    return f"{name}: {episode['subject']}" if episode["subject"] else name


def episodes_table(replay: Replay, most: int) -> Table:
    """The worst episodes, worst first, with pauses last."""
    # A nightly pause turns much away, and would otherwise hide the throttling.
    ranked = worst_first(replay.episodes).sort(pl.col("cause") == "pause", maintain_order=True)
    worst, count = ranked.head(most), ranked.height
    named = len(replay.capacities) > 1
    # A series has no operations to count.
    series = {each.name for each in replay.capacities.values() if each.is_series}
    return Table(
        "Episodes" if worst.height == count else f"The {worst.height} worst of {count:,} episodes",
        [
            *(["Capacity"] if named else []),
            f"Start ({shown_zone()})",
            "What",
            "Lasted",
            "Delayed",
            "Rejected",
        ],
        [
            [
                *([episode["capacity"]] if named else []),
                moment(episode["start"]),
                episode_name(episode),
                duration(episode["minutes"]),
                *(
                    number(None if episode["capacity"] in series else episode[name])
                    for name in ("delayed", "rejected")
                ),
            ]
            for episode in worst.iter_rows(named=True)
        ],
        text_columns=3 if named else 2,
    )


def figures(summary: Row) -> list[str]:
    """The cells under `FIGURES`. A plan's costs include viewer licences."""
    return [
        money(summary.get("cost_with_licences", summary["total_cost"]), summary["currency"]),
        number(summary["delayed"]),
        number(summary["rejected"]),
        duration(summary["throttled_minutes"]),
    ]


def items_table(replay: Replay, most: int) -> Table | None:
    """Return the items that used the most, with what became of their operations."""
    names = [name for name in ("item", "workspace") if name in replay.telemetry.columns]
    if "item" not in names or not replay.with_operations:
        return None
    items = replay.outcomes_by(names).filter(pl.col("rows") > 0).sort(-pl.col("cu_seconds"), *names)
    rows = [
        [*(name or "(unnamed)" for name in row[: len(names)]), *map(number, row[len(names) :])]
        for row in items.head(most).rows()
    ]
    title = "Items" if items.height <= most else f"The {most:,} largest of {items.height:,} items"
    return Table(
        title,
        [*map(heading, names), "CU-seconds", "Operations", "Delayed", "Rejected"],
        rows,
        len(names),
    )
