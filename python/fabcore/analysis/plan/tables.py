"""The tables of a plan."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.budget import BUDGET
from fabcore.analysis.plan.risks import overage_table
from fabcore.analysis.plan.steps import Step, steps_of
from fabcore.answers import Table
from fabcore.wording import percent

_MOST_ROWS = 200
_CAPACITIES = dict.fromkeys(("capacity", "region", "today", "setup"), pl.String)
_CAPACITIES |= dict.fromkeys(("today_monthly_cost", "monthly_cost"), pl.Float64)
_HEADERS = {"today_monthly_cost": "A month today", "monthly_cost": "As planned"}
_PURCHASES = {"region": pl.String, "cu": pl.Int64, "start": pl.Date, "end": pl.Date}
_PURCHASES["yearly_cost"] = pl.Float64
_OVERAGE = {
    "capacity": "",
    "threshold_cu_hours": "Limit, CU-hours",
    "quota_cu": "Quota, CU",
    "bad_month_cost": "Worst month in 20",
    "most_daily_cost": "Most in a day",
    "third_cu_hours": "Within a third",
    "third_miss_probability": "Its risk",
}
_SO_FAR = {
    "delayed": "Delayed so far",
    "rejected": "Rejected so far",
    "throttled_minutes": "Throttled so far",
}


def tables_of(advice: Advice) -> Iterator[Table]:
    """Yield what to buy, the budget, the steps, and then the evidence."""
    yield _capacities(advice)
    headers = {"region": "", "cu": "", "start": "From", "end": "Until", "yearly_cost": "A year"}
    yield Table("purchases", purchases_of(advice), headers, "Reservations to buy", money_decimals=0)
    budget = advice.budget.table if advice.budget else pl.DataFrame(schema=BUDGET)
    yield Table(
        "budget",
        budget,
        {"month": "", "cost": "Expected", "cost_range": "9 times in 10"},
        "Budget, if nothing else is changed",
        totals=["cost"],
        cells={"month": lambda month: f"{month:%Y-%m}"},
        money_decimals=0,
    )
    steps = pl.DataFrame(steps_of(advice), dict.fromkeys(Step._fields, pl.String), orient="row")
    title = "Steps to take, if you change anyway" if advice.keeps_today else "Steps to take"
    yield Table("steps", steps, Step._fields, title, most_rows=len(steps), is_list=True)
    yield Table("overage", overage_table(advice), _OVERAGE, "Overage", money_decimals=0)
    yield _options(advice)
    forecast = advice.chosen and advice.chosen.forecast
    yield Table("summary", advice.chosen.replay.summary if advice.chosen else pl.DataFrame())
    yield Table("forecast", forecast.summary if forecast else pl.DataFrame())


def purchases_of(advice: Advice | None) -> pl.DataFrame:
    """Return the reservations to buy beyond those that are held, renewals included."""
    rows = [
        (each.region, each.cu, each.start, each.end, advice.tenant.yearly_cost(each))
        for each in (advice.budget.purchases if advice and advice.budget else ())
        if advice
    ]
    return pl.DataFrame(rows, _PURCHASES, orient="row")


def _capacities(advice: Advice) -> Table:
    todays = advice.baseline.capacity_costs
    rows = []
    for name in dict.fromkeys([*advice.parts, *todays]) if advice.choice else ():
        part = advice.parts.get(name)
        sku = advice.question.todays_sku(name)
        setup = part.best.label if part else "none"
        if part and advice.budget and (start := advice.budget.starts[name]) > advice.question.start:
            setup += f", from {start}"
        costs = todays.get(name, 0), part.monthly_cost if part else 0
        rows.append((name, advice.tenant.region_of(name), sku and sku.name, setup, *costs))
    if advice.choice and advice.baseline.unused_cost:
        rows.append(("Unused reservation", None, None, None, advice.baseline.unused_cost, 0))
    if advice.choice and advice.choice.licence_cost:
        today = advice.today.summary["monthly_licence_cost"] if advice.today else 0
        rows.append(("Viewer licences", None, None, None, today, advice.choice.licence_cost))
    table = pl.DataFrame(rows, _CAPACITIES, orient="row")
    shown = {name: _HEADERS.get(name, "") for name in table.columns if table[name].count()}
    return Table(
        "capacities",
        table,
        shown,
        "What to buy",
        view=table.select(list(shown)),
        totals=[name for name in shown if name in _HEADERS],
        most_rows=_MOST_ROWS,
        money_decimals=0,
    )


def _verdict(advice: Advice, option: Mapping[str, Any]) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if advice.weeks:
        return f"met in {percent(option['confidence_pct'])}"
    return ("at least" if advice.at_least else "met") if option["meets_goal"] else "missed"


def _options(advice: Advice) -> Table:
    rows = []
    for option in advice.options.trade_off.iter_rows(named=True):
        if option["is_best"] and advice.chosen:
            option["varied"] = "As advised" if advice.has_several else option["varied"]
            option["expected_monthly_cost"] = advice.chosen.monthly_cost
            option["confidence_pct"] = advice.confidence_pct
        rows.append(option | {"goal": _verdict(advice, option) + ", best" * option["is_best"]})
    cost = (
        {"cost_with_licences": "Cost"}
        if advice.question.is_brief
        else {"expected_monthly_cost": "A month"}
    )
    return Table(
        "options",
        advice.options.table,
        {"varied": "Setup", "goal": "", **cost, **_SO_FAR},
        "What more or less money buys, each with its best reservation",
        view=pl.DataFrame(rows, {**advice.options.table.schema, "goal": pl.String}),
        most_rows=_MOST_ROWS,
        money_decimals=2 * advice.question.is_brief,
    )
