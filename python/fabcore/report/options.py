"""The setups that a report compares: a plan's options, or the neighbours of a replay's."""

from typing import Any, NamedTuple

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay, combined
from fabcore.analysis import Advice, setup_name
from fabcore.report import rows
from fabcore.scenario import RECORDED, Scenario

# What new capacities start with.
_USUAL_OVERAGE = {"threshold_pct": 25}
_MOST_POINTS = 1000
_DEAREST_SHOWN = 1.5


class Setups(NamedTuple):
    """`badges` marks rows of `table` by position."""

    table: rows.Table
    badges: dict[int, str]


def nearby_setups(replay: Replay) -> Setups | None:
    """The replay beside the next sizes and overage, if it runs on one size throughout."""
    scenario = replay.scenario
    sizes = {state.sku for each in replay.capacities.values() for state in each.states}
    resizes = any(c.sku for c in scenario.changes) or any(e.sku for e in scenario.schedule)
    # A named SKU would drop recorded pauses, and so differ in more than its size.
    keeps_pauses = scenario.sku == RECORDED and replay.summary["paused_minutes"].sum()
    is_own = scenario.capacities or scenario.autoscale or skus.F0 in sizes
    if len(sizes) > 1 or resizes or keeps_pauses or is_own:
        return None
    (size,) = sizes
    nearby = filter(None, (skus.f_sku_of(cu) for cu in (size.cu // 2, size.cu, size.cu * 2)))
    others: list[Scenario] = [scenario.replace(sku=sku.name) for sku in nearby if sku != size]
    if size.family == "F" and not scenario.overage:
        others.append(scenario.replace(sku=size.name, overage=_USUAL_OVERAGE))
    summaries = combined(replay.sweep([scenario, *others]), "number")
    in_order = summaries.sort("total_cost", maintain_order=True).rows(named=True)
    cells = [[row["scenario"], *rows.figures(row)] for row in in_order]
    own = [row["number"] for row in in_order].index(0)
    cells[own][0] = setup_name(replay)
    return Setups(rows.Table("", ["Setup", *rows.FIGURES], cells), {own: "This replay"})


def plan_options(plan: Advice) -> Setups:
    """Today's setup, if it is known, and then the trade-off."""
    table, today = rows.trade_off_table(plan), plan.today
    first = []
    if today and plan.today_replay:
        name = setup_name(plan.today_replay)
        first = [[name, rows.verdict(plan, today), *rows.figures(today)]]
    badges = {0: "Today"} if today else {}
    for position, option in enumerate(plan.trade_off.iter_rows(named=True), len(first)):
        if option == (plan.summary or plan.closest):
            badges[position] = chosen_name(plan)
    return Setups(table._replace(rows=[*first, *table.rows]), badges)


def chosen_name(plan: Advice) -> str:
    if plan.best is None:
        return "Closest"
    if plan.at_least:
        return "Least needed"
    return "Best found" if plan.keeps_today else "Recommended"


def trade_off_chart(plan: Advice) -> dict[str, Any] | None:
    """Cost against what users feel, for the setups that are not far dearer than the choice."""
    chosen, today = plan.summary or plan.closest, plan.today
    if chosen is None:
        return None
    in_hours = chosen["operations"] is None or plan.goal.max_throttled_minutes is not None

    def point(row: rows.Row) -> dict[str, Any]:
        felt = row["throttled_minutes"] / 60 if in_hours else row["delayed"] + row["rejected"]
        figures = zip(rows.FIGURES, rows.figures(row), strict=True)
        return {
            "cost": row["cost_with_licences"],
            "felt": felt,
            "meets_goal": row["meets_goal"],
            "lines": [row["scenario"][:200], *(f"{name}: {cell}" for name, cell in figures)],
        }

    marked = {chosen_name(plan): chosen}
    if today and today["cost_with_licences"] is not None:
        marked["Today"] = today
    dearest = _DEAREST_SHOWN * max(row["cost_with_licences"] for row in marked.values())
    near = plan.options.filter(pl.col("cost_with_licences") <= dearest)
    return {
        "currency": chosen["currency"],
        "felt": "Hours throttled" if in_hours else "Operations delayed or rejected",
        "passing": "May meet the goal" if plan.at_least else "Meets the goal",
        "points": [
            point(row)
            for row in near.gather_every(near.height // _MOST_POINTS + 1).iter_rows(named=True)
        ],
        "marked": [{"name": name, **point(row)} for name, row in marked.items()],
    }
