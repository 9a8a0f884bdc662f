"""The report of a plan: a page for the person who signs, and then the evidence."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.forecast import ranged
from fabcore.analysis.hotspots import hotspots_of
from fabcore.analysis.plan import Advice, answer_of, goal_text, risks_of, tables_of
from fabcore.answers import Grid, Table, grid_of
from fabcore.report.headlines import Headline, Tile, Tone
from fabcore.report.pages import page_of
from fabcore.wording import counted, day, listed, money, percent

_RISKS = 3
_HOTSPOT_REPLAYS = 20
_MOST_HOTSPOTS = 8


def plan_page(advice: Advice, notes: list[str]) -> str:
    best = "Least needed" if advice.at_least else "Recommended"
    outlooks = {best: advice.chosen, "Today": advice.baseline.outlook}
    if advice.keeps_today:
        outlooks = {"Today": advice.baseline.outlook, "Best found": advice.chosen}
    replays = {name: outlook.replay for name, outlook in outlooks.items() if outlook}
    tables = (table for table in tables_of(advice) if table.shown and table.rows.height)
    answer = answer_of(advice, has_flags=False)
    risks = [each.sentence for each in islice(risks_of(advice), _RISKS)]
    opening = "Capacity plan", f"from {advice.question.start}", *_title(advice)
    return page_of(
        "plan.html",
        replays or {"With no limit": advice.tenant.unthrottled},
        more_scripts=["plan.js"],
        headline=Headline(*opening, answer, [*_tiles(advice)], risks),
        goal=goal_text(advice.question),
        grids={table.name: grid_of(table, advice.currency) for table in tables},
        bands=_bands(advice),
        hotspots=next(filter(None, (_hotspots(replays[n], n) for n in reversed(replays))), None),
        has_licences=advice.viewers > 0,
        at_least=advice.at_least,
        notes=notes,
    )


def _title(advice: Advice) -> tuple[str, Tone]:
    sizes = listed([part.best.sku for part in advice.parts.values()], 4)
    if advice.best is None:
        return "No setup meets the goal", "bad"
    if advice.at_least:
        return f"At least {sizes}", "unsure"
    if advice.keeps_today:
        return "Keep today's setup", "good"
    reserve = f", and reserve {cu:,} CU" if (cu := advice.purchases["cu"].sum()) else ""
    return f"{'Keep' if advice.is_today else 'Run'} {sizes}{reserve}", "good"


def _tiles(advice: Advice) -> Iterator[Tile]:
    amount = partial(money, currency=advice.currency, decimals=0)
    if advice.budget and advice.chosen and advice.chosen.costs:
        year = ranged("cost", advice.budget.costs.sum(axis=1))
        year["cost"] = advice.budget.table["cost"].sum()
        for label, costs in (("A month", advice.chosen.costs), ("The next 12 months", year)):
            cost, low, high = map(amount, costs.values())
            spread = f"9 times in 10, {low} to {high}" * (low != high)
            yield Tile(label + ", at least" * advice.at_least, cost, spread)
    if (saving := advice.monthly_saving) is not None and not advice.at_least:
        label = "Saving a month" if round(saving) >= 0 else "Extra cost a month"
        today = amount(advice.baseline.monthly_cost)
        yield Tile(label, amount(abs(saving)), f"against {today} today")
    if advice.confidence_pct is not None and not advice.at_least:
        weeks = f"that this setup meets the goal for {counted(advice.weeks, 'week')}"
        yield Tile("How sure", percent(advice.confidence_pct), weeks)


def _band(rows: pl.DataFrame, x: str, name: str, **more: Any) -> dict[str, Any]:
    low, middle, high = (rows[name + end].round(2).to_list() for end in ("_low", "", "_high"))
    return {"x": list(map(day, rows[x])), "low": low, "middle": middle, "high": high, **more}


def _bands(advice: Advice) -> dict[str, dict[str, Any]]:
    """Return the charts for plan.js, each with the middle and the range at every `x`."""
    bands = {}
    if advice.budget and (months := advice.budget.table).height:
        today = advice.baseline.monthly_cost
        bands["budget"] = _band(months, "month", "cost", currency=advice.currency, today=today)
    if forecast := advice.chosen and advice.chosen.forecast:
        bands["cu_hours"] = _band(forecast.total_weeks, "week", "cu_hours")
        bands["costs"] = _band(forecast.total_weeks, "week", "cost", currency=advice.currency)
    return bands


def _hotspots(replay: Replay, setup: str) -> Grid | None:
    """Return the items that are most worth fixing on a setup."""
    if "item" not in replay.telemetry.columns or not replay.with_operations:
        return None
    worth = ["throttled_minutes_saved", "monthly_saving"]
    items = hotspots_of(replay, most_replays=_HOTSPOT_REPLAYS).items
    items = items.filter(pl.any_horizontal(pl.col(worth) >= 0.5)).head(_MOST_HOTSPOTS)
    table = Table("items", items, ["item", "workspace", *worth], setup, money_decimals=0)
    return grid_of(table, replay.scenario.prices.currency) if items.height else None
