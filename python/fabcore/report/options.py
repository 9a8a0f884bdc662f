"""The setups that a report compares: a plan's options, or the neighbours of a replay's."""

from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from fabcore import skus
from fabcore._ledger.summaries import combined
from fabcore._ledger.sweeping import summaries_of
from fabcore.analysis import replay
from fabcore.report import rows
from fabcore.scenario import RECORDED, Scenario

if TYPE_CHECKING:
    from fabcore.analysis.plan import Plan
    from fabcore.result import Result

# What new capacities start with.
_USUAL_OVERAGE = {"threshold_pct": 25}
_MOST_POINTS = 1000
_DEAREST_SHOWN = 1.5


class Options(NamedTuple):
    """`badges` marks rows of `table` by position."""

    table: rows.Table
    badges: dict[int, str]


def nearby_setups(result: "Result") -> Options | None:
    """The replay beside the next sizes and overage, if it runs on one size throughout."""
    scenario = result.scenario
    sizes = {state.sku for job in result.jobs for state in job.states}
    resizes = any(c.sku for c in scenario.changes) or any(e.sku for e in scenario.schedule)
    # A named SKU would drop recorded pauses, and so differ in more than its size.
    keeps_pauses = scenario.sku == RECORDED and result.summary["paused_minutes"].sum()
    if len(sizes) > 1 or resizes or keeps_pauses:
        return None
    (size,) = sizes
    nearby = filter(None, (skus.f_sku_of(cu) for cu in (size.cu // 2, size.cu, size.cu * 2)))
    others: list[Scenario] = [scenario.replace(sku=sku.name) for sku in nearby if sku != size]
    if size.family == "F" and not scenario.overage:
        others.append(scenario.replace(sku=size.name, overage=_USUAL_OVERAGE))
    summaries = combined(summaries_of(result.replayer, [scenario, *others]), "number")
    in_order = summaries.sort("total_cost", maintain_order=True).rows(named=True)
    cells = [[row["scenario"], *rows.figures(row)] for row in in_order]
    own = [row["number"] for row in in_order].index(0)
    cells[own][0] = replay.setup(result)
    return Options(rows.Table("", ["Setup", *rows.FIGURES], cells), {own: "This replay"})


def plan_options(plan: "Plan") -> Options:
    """Today's setup, if it is known, and then the trade-off."""
    table, today = rows.trade_off(plan), plan.today
    first = []
    if today and plan.today_result:
        name = replay.setup(plan.today_result)
        first = [[name, rows.verdict(plan, today), *rows.figures(today)]]
    badges = {0: "Today"} if today else {}
    for position, option in enumerate(plan.trade_off.iter_rows(named=True), len(first)):
        if option == (plan.summary or plan.closest):
            badges[position] = chosen_name(plan)
    return Options(table._replace(rows=[*first, *table.rows]), badges)


def chosen_name(plan: "Plan") -> str:
    if plan.best is None:
        return "Closest"
    if plan.at_least:
        return "Least needed"
    return "Best found" if plan.keeps_today else "Recommended"


def trade_off_chart(plan: "Plan") -> dict[str, Any] | None:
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
