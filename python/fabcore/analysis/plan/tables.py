"""The tables of a plan."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.budget import BUDGET
from fabcore.analysis.plan.steps import Step, steps_of
from fabcore.answers import Table
from fabcore.wording import percent

_MOST_ROWS = 200
_HEADERS = {
    "today_monthly_cost": "A month today",
    "monthly_cost": "As planned",
    "start": "From",
    "end": "Until",
    "yearly_cost": "A year",
    "cost": "Expected",
    "cost_range": "9 times in 10",
    "threshold_cu_hours": "Limit, CU-hours",
    "bad_month_cost": "Worst month in 20",
    "most_daily_cost": "Most in a day",
    "third_cu_hours": "Within a third",
    "third_miss_probability": "Its risk",
    "varied": "Setup",
    "expected_monthly_cost": "A month",
    "delayed": "Delayed so far",
    "rejected": "Rejected so far",
    "throttled_minutes": "Throttled so far",
}
_CAPACITIES = dict.fromkeys(("capacity", "region", "today", "setup"), pl.String)
_CAPACITIES |= dict.fromkeys(("today_monthly_cost", "monthly_cost"), pl.Float64)


def tables_of(advice: Advice) -> Iterator[Table]:
    """Yield what to buy, the budget, the steps, and then the evidence."""

    def table(name: str, rows: pl.DataFrame, title: str, *shown: str, **more: Any) -> Table:
        """Return a table that shows these columns, or else all that are not empty."""
        filled = [each.name for each in rows if each.count()] or rows.columns
        headers = {each: _HEADERS.get(each, "") for each in shown or filled}
        more["money_decimals"] = 2 * advice.question.is_brief
        return Table(name, rows, headers, title, most_rows=_MOST_ROWS, **more)

    capacities = pl.DataFrame([*_capacities(advice)], _CAPACITIES, orient="row")
    totals = capacities.columns[-2:] * advice.has_several
    yield table("capacities", capacities, "What to buy", totals=totals)
    yield table("purchases", advice.purchases, "Reservations to buy")
    budget = advice.budget.table if advice.budget else pl.DataFrame(schema=BUDGET)
    months = {"totals": ["cost"], "cells": {"month": "{:%Y-%m}".format}}
    title = "Budget, if nothing else is changed"
    yield table("budget", budget, title, "month", "cost", "cost_range", **months)
    steps = pl.DataFrame(steps_of(advice), dict.fromkeys(Step._fields, pl.String), orient="row")
    title = "Steps to take" + ", if you change anyway" * advice.keeps_today
    yield Table("steps", steps, Step._fields, title, most_rows=len(steps), is_list=True)
    yield table("overage", advice.overage, "Overage")
    cost = "cost_with_licences" if advice.question.is_brief else "expected_monthly_cost"
    shown = ("varied", "goal", cost, "delayed", "rejected", "throttled_minutes")
    title = "What more or less money buys, each with its best reservation"
    yield table("options", advice.options.table, title, *shown, view=_trade_off(advice).sort(cost))
    forecast = advice.chosen and advice.chosen.forecast
    yield Table("summary", advice.chosen.replay.summary if advice.chosen else pl.DataFrame())
    yield Table("forecast", forecast.summary if forecast else pl.DataFrame())


def _capacities(advice: Advice) -> Iterator[tuple[Any, ...]]:
    if not (budget := advice.budget):
        return
    today = advice.baseline
    for name, part in advice.parts.items():
        later = f", from {budget.starts[name]}" * (budget.starts[name] > advice.question.start)
        costs = today.capacity_costs.get(name, 0), part.monthly_cost
        yield name, advice.tenant.region_of(name), part.today, part.best.label + later, *costs
    for name in sorted(today.capacity_costs.keys() - advice.parts.keys()):
        yield name, None, None, "emptied", today.capacity_costs[name], 0
    if unused_cost := today.billed.get(None):
        yield "Unused reservation", None, None, None, unused_cost, 0
    if advice.viewers or today.licence_cost:
        yield "Viewer licences", None, None, None, today.licence_cost, budget.choice.licence_cost


def _verdict(advice: Advice, option: Mapping[str, Any]) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if advice.weeks:
        return f"met in {percent(option['confidence_pct'])}"
    return ("at least" if advice.at_least else "met") if option["meets_goal"] else "missed"


def _trade_off(advice: Advice) -> pl.DataFrame:
    rows = []
    for option in advice.options.trade_off.iter_rows(named=True):
        if option["is_best"] and advice.chosen:
            option["varied"] = "As advised" if advice.has_several else option["varied"]
            option["expected_monthly_cost"] = advice.chosen.monthly_cost
            option["confidence_pct"] = advice.confidence_pct
        rows.append(option | {"goal": _verdict(advice, option) + ", best" * option["is_best"]})
    return pl.DataFrame(rows, {**advice.options.table.schema, "goal": pl.String})
