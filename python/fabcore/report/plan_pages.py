"""The report of a plan."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.hotspots import hotspots_of
from fabcore.analysis.plan import Advice, goal_text, tables_of
from fabcore.answers import Grid, Table, grid_of
from fabcore.report.pages import page_of
from fabcore.report.plan_headline import plan_headline
from fabcore.wording import day

_HOTSPOT_REPLAYS = 20
_MOST_HOTSPOTS = 8


def plan_page(advice: Advice, notes: list[str]) -> str:
    """Return a page for the person who signs, and then the evidence."""
    chosen = "Best found" if advice.keeps_today else "Recommended"
    outlooks = [
        ("Least needed" if advice.at_least else chosen, advice.chosen),
        ("Today", advice.today),
    ]
    outlooks = outlooks[::-1] if advice.keeps_today else outlooks
    replays = {name: outlook.replay for name, outlook in outlooks if outlook}
    tables = {table.name: table for table in tables_of(advice) if table.shown and table.rows.height}
    return page_of(
        "plan.html",
        replays or {"With no limit": advice.tenant.unthrottled},
        more_scripts=["plan.js"],
        headline=plan_headline(advice),
        goal=goal_text(advice.question),
        grids={name: grid_of(table, advice.currency) for name, table in tables.items()},
        bands=_bands(advice),
        hotspots=_hotspots(replays, advice.currency),
        has_licences=bool(advice.choice and advice.choice.licence_cost),
        at_least=advice.at_least,
        notes=notes,
    )


def _band(rows: pl.DataFrame, x: str, name: str, **more: Any) -> dict[str, Any]:
    low, middle, high = (rows[name + end].round(2).to_list() for end in ("_low", "", "_high"))
    return {
        "x": [day(each) for each in rows[x]],
        "low": low,
        "middle": middle,
        "high": high,
        **more,
    }


def _bands(advice: Advice) -> dict[str, dict[str, Any]]:
    """Return the charts for plan.js, each with the middle and the range at every `x`."""
    bands = {}
    if advice.budget and (months := advice.budget.table).height:
        today = advice.baseline.monthly_cost
        line = today and [round(today)] * months.height
        bands["budget"] = _band(months, "month", "cost", currency=advice.currency, today=line)
    if forecast := advice.chosen and advice.chosen.forecast:
        bands["cu_hours"] = _band(forecast.total_weeks, "week", "cu_hours")
        bands["costs"] = _band(forecast.total_weeks, "week", "cost", currency=advice.currency)
    return bands


def _hotspots(replays: Mapping[str, Replay], currency: str) -> Grid | None:
    """Return the items that are most worth fixing, by preference on today's setup."""
    for name, replay in reversed(list(replays.items())):
        if "item" not in replay.telemetry.columns or not replay.with_operations:
            continue
        worth = ["throttled_minutes_saved", "monthly_saving"]
        items = hotspots_of(replay, most_replays=_HOTSPOT_REPLAYS).items
        items = items.filter(pl.any_horizontal(pl.col(worth) >= 0.5)).head(_MOST_HOTSPOTS)
        if items.height:
            table = Table("items", items, ["item", "workspace", *worth], name, money_decimals=0)
            return grid_of(table, currency)
    return None
