"""The setups that a report compares: a plan's options, or the neighbours of a replay's."""

from typing import NamedTuple

from fabcore import skus
from fabcore._ledger import Replay, combined
from fabcore._util import money
from fabcore.analysis import Advice, keeps_today, setup_name
from fabcore.report import rows
from fabcore.report.plan_rows import trade_off_table
from fabcore.scenario import RECORDED, Scenario

# What new capacities start with.
_USUAL_OVERAGE = {"threshold_pct": 25}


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
    """Return today's setup, if it is known, and then the trade-off."""
    table, today, first = trade_off_table(plan), plan.today, []
    if today and plan.today_replay:
        verdict, cost = (
            "met so far" if today["meets_goal"] else "missed",
            money(plan.today_monthly_cost, plan.currency, 0),
        )
        first = [[setup_name(plan.today_replay), verdict, cost, *rows.figures(today)[1:]]]
    badges = {0: "Today"} if first else {}
    for position, option in enumerate(plan.trade_off.iter_rows(named=True), len(first)):
        if option["is_best"]:
            badges[position] = chosen_name(plan)
    return Setups(table._replace(rows=[*first, *table.rows]), badges)


def chosen_name(plan: Advice) -> str:

    if plan.at_least:
        return "Least needed"
    return "Best found" if keeps_today(plan) else "Recommended"
