"""The report of a plan."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.hotspots import hotspots_of
from fabcore.analysis.plan import Advice, tables_of
from fabcore.answers import Grid, Table, grid_of
from fabcore.report.pages import page_of
from fabcore.report.plan_headline import plan_headline
from fabcore.timepoints import time_of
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
    tables = {table.name: table for table in tables_of(advice) if table.shown}
    return page_of(
        "plan.html",
        replays or {"With no limit": advice.tenant.unthrottled},
        more_scripts=["plan.js"],
        headline=plan_headline(advice),
        goal=str(advice.question.goal),
        grids={name: grid_of(table, advice.currency) for name, table in tables.items()},
        bands=_bands(advice),
        hotspots=_hotspots(replays, advice.currency),
        has_licences=bool(advice.choice and advice.choice.licence_cost),
        keeps_today=advice.keeps_today,
        at_least=advice.at_least,
        notes=notes,
    )


def _bands(advice: Advice) -> dict[str, dict[str, Any]]:
    """Return the charts for plan.js, each with the middle and the range at every `x`."""
    if not (forecast := advice.chosen and advice.chosen.forecast):
        return {}
    each = list(forecast.projections.values())
    weeks = [day(time_of(mark)) for mark in each[0].marks[:-1]]
    bands = {}
    for name in ("cu_hours", "costs"):
        values = np.sum([getattr(own, name) for own in each], axis=0)
        low, middle, high = np.percentile(values, (5, 50, 95), axis=0).tolist()
        bands[name] = {"x": weeks, "low": low, "middle": middle, "high": high}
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
