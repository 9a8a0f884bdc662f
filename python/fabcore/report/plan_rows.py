"""The tables of a plan and of a forecast, as rows of text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fabcore.analysis.plan import Advice, keeps_today, purchase
from fabcore.analysis.replay import setup_name
from fabcore.wording import duration, money, number, percent

Row = Mapping[str, Any]


class Table(NamedTuple):
    """Columns after the first `text_columns` hold figures."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    @property
    def lead(self) -> str:
        return ""

    @property
    def is_list(self) -> bool:
        return False

    @property
    def figures(self) -> list[bool]:
        return [index >= self.text_columns for index in range(len(self.headers))]


class Setups(NamedTuple):
    table: Table
    badges: dict[int, str]


def figures(summary: Row) -> list[str]:
    """The cells under `FIGURES`. A plan's costs include viewer licences."""
    return [
        money(summary.get("cost_with_licences", summary["total_cost"]), summary["currency"]),
        number(summary["delayed"]),
        number(summary["rejected"]),
        duration(summary["throttled_minutes"]),
    ]


def _verdict(plan: Advice, option: Row) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if plan.horizon_weeks:
        held = plan.confidence_pct if option["is_best"] else option["confidence_pct"]
        return f"met in {percent(held)}"
    return ("at least" if plan.at_least else "met") if option["meets_goal"] else "missed"


def trade_off_table(plan: Advice) -> Table:
    rows = []
    for option in plan.trade_off.iter_rows(named=True):
        cost = plan.monthly_cost if option["is_best"] else None
        name = "As advised" if option["is_best"] and plan.by_capacity else option["varied"]
        chosen = ", best" if option["is_best"] else ""
        rows.append(
            [
                name,
                _verdict(plan, option) + chosen,
                money(option["expected_monthly_cost"] if cost is None else cost, plan.currency, 0),
                *figures(option)[1:],
            ]
        )
    title = "What more or less money buys, each with its best reservation"
    return Table(
        title,
        ["Setup", "Goal", "A month", "Delayed so far", "Rejected so far", "Throttled so far"],
        rows,
        text_columns=2,
    )


def purchases_table(plan: Advice) -> Table:
    """Return a row per capacity and for the licences, and the total."""
    costs = [
        (name, part.today or "", purchase(part.best), part.monthly_cost)
        for name, part in plan.by_capacity.items()
    ]
    if costs and plan.choice:
        costs += (
            [("Viewer licences", "", "", plan.choice.licence_cost)]
            if plan.choice.licence_cost
            else []
        )
        reserved = (
            f"with {plan.choice.reserved_cu:,} CU reserved" if plan.choice.reserved_cu else ""
        )
        costs.append(("Total", "", reserved, plan.monthly_cost))
    return Table(
        "What to buy",
        ["Capacity", "Today", "Setup", "A month"],
        [[*texts, money(cost, plan.currency, 0)] for *texts, cost in costs],
        text_columns=3,
    )


def plan_options(plan: Advice) -> Setups:
    """Return today's setup, if it is known, and then the trade-off."""
    table, today, first = trade_off_table(plan), plan.today, []
    if today and plan.today_replay:
        verdict, cost = (
            "met so far" if today["meets_goal"] else "missed",
            money(plan.today_monthly_cost, plan.currency, 0),
        )
        first = [[setup_name(plan.today_replay), verdict, cost, *figures(today)[1:]]]
    badges = {0: "Today"} if first else {}
    for position, option in enumerate(plan.trade_off.iter_rows(named=True), len(first)):
        if option["is_best"]:
            badges[position] = chosen_name(plan)
    return Setups(table._replace(rows=[*first, *table.rows]), badges)


def chosen_name(plan: Advice) -> str:

    if plan.at_least:
        return "Least needed"
    return "Best found" if keeps_today(plan) else "Recommended"
