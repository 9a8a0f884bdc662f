"""A plan's answer in a few sentences, and its tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore.analysis.forecast import cost_range_text
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.budget import BUDGET, top_of
from fabcore.analysis.plan.outlook import LICENCES
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.steps import Step, contract_text, steps_of
from fabcore.analysis.replay import setup_name
from fabcore.answers import Table
from fabcore.scenario import Scenario
from fabcore.wording import Weight, chance, counted, day, duration, listed, money, option, percent

_MOST_ROWS = 200
_HEADERS = {
    "today_monthly_cost": "A month today",
    "monthly_cost": "As planned",
    "cost": "Expected",
    "cost_range": "9 times in 10",
    "bad_month_cost": "Worst month in 20",
    "most_daily_cost": "Most in a day",
    "third_cu_hours": "Within a third",
    "third_miss_probability": "Its risk",
    "varied": "Setup",
    "expected_monthly_cost": "Mean month",
}
_CAPACITIES: dict[str, Any] = dict.fromkeys(("capacity", "region", "today", "setup"), pl.String())
_CAPACITIES |= dict.fromkeys(("today_monthly_cost", "monthly_cost"), pl.Float64())
_CONDITIONS = {
    "largest_model_gb": "no semantic model is larger than {:g} GB",
    "viewers": "no viewer needs a Power BI licence",
}


def setup_text(scenario: Scenario) -> str:
    """Return a scenario's setups and reservation, without its workload."""
    workload = {"merge_capacities": scenario.workload.merge_capacities}
    return scenario.replace(workload=workload, interactive_window=None).label


def felt(summary: Mapping[str, Any]) -> str:
    """Return what users would feel on a setup."""
    hit = [f"{counted(summary[n], 'operation')} {n}" for n in ("delayed", "rejected") if summary[n]]
    return listed(hit) if hit else f"{duration(summary['throttled_minutes'])} of throttling"


def answer_of(advice: Advice, has_flags: bool = True) -> str:
    """Return the setup, its cost, the difference from today, and what is not known."""
    parts = (_setup, _cost, _against_today, _doubts) if advice.best else (_refusal,)
    sentences = [sentence for part in parts for sentence in part(advice)]
    left_out = (each.sentence for each in advice.question.notes if each.weight == Weight.WARNING)
    sentences += filter(None, (contract_text(advice, name) for name in advice.parts))
    return " ".join([*sentences, *left_out, *_unlocking(advice, has_flags)])


def goal_text(question: Question) -> str:
    own = [f"{goal} on {name}" for name, goal in question.goals.items()]
    return f"{question.goal} (but {listed(own, 3)})" if own else str(question.goal)


def _refusal(advice: Advice) -> Iterator[str]:
    question = advice.question
    opening = f"No setup meets the goal of {goal_text(question)}"
    if advice.nearest:
        costs = question.max_monthly_cost, top_of(advice.nearest.costs)
        most, top = (money(each, advice.currency, 0) for each in costs)
        yield f"{opening} within {most} a month. The nearest may cost up to {top}, of those tried."
        return
    reasons = [
        f"{reason} on {name}" if advice.has_several else reason
        for name, needs in advice.tenant.needs.items()
        for reason in needs.broken_by(Scenario(question.max_sku.name))
    ]
    because = f": {listed(reasons, 3)}" if reasons else ""
    yield f"{opening} up to {question.max_sku.name}{because}."


def _setup(advice: Advice) -> Iterator[str]:
    assert advice.best
    goal = goal_text(advice.question)
    sizes = listed([*dict.fromkeys(part.best.sku for part in advice.parts.values())])
    setup = f"{sizes} as in the table" if advice.has_several else setup_text(advice.best)
    if advice.at_least:
        yield f"You need at least {setup} for {goal}."
    elif advice.confidence_pct is None:
        yield f"The cheapest setup with {goal} on these days is {setup}."
    else:
        is_done = advice.is_today and advice.purchases.is_empty()
        yield f"{'Keep' if is_done else 'Choose'} {setup}."
        weeks = counted(advice.weeks, "week").removeprefix("1 ")
        yield f"The chance of {goal} in the next {weeks} is about {percent(advice.confidence_pct)}."


def _cost(advice: Advice) -> Iterator[str]:
    if not (advice.choice and advice.chosen):
        return
    if not advice.chosen.costs:
        cost = money(advice.chosen.summary["cost_with_licences"], advice.currency)
        minutes = duration(1440 * advice.chosen.summary["days"])
        yield f"It would have cost {cost} for these {minutes}, which say nothing about a month."
        return
    expected = cost_range_text(advice.chosen.costs, advice.currency)
    if advice.viewers:
        amount = money(advice.choice.licence_cost, advice.currency, 0)
        expected += f", including {amount} of licences for {counted(advice.viewers, 'viewer')}"
    yield f"{'Expect' if advice.weeks else 'It costs'} {expected}."


def _against_today(advice: Advice) -> Iterator[str]:
    question = advice.question
    if (saving := advice.monthly_saving) is None:
        if sizes := [sku.name for sku in map(question.todays_sku, advice.unpriced) if sku]:
            lacks = ", and the budget lacks it" * any(map(question.contract_end, advice.unpriced))
            yield f"Without the price of today's {listed(sizes)}, no saving can be claimed{lacks}."
        return
    outlook = advice.baseline.outlook
    details = [setup_name(outlook.replay)] if outlook and not advice.has_several else []
    details += ["as billed, without storage"] if advice.baseline.billed else []
    today = f"today ({', '.join(details)})" if details else "today"
    if outlook and not outlook.summary["meets_goal"]:
        today += f", which missed the goal with {felt(outlook.summary)}"
    elif round(saving) <= 0 and advice.baseline.risk > question.risk:
        today += f", whose chance of throttling is {chance(advice.baseline.risk)}"
    if not round(saving):
        yield f"That is the same as {today}."
        return
    whole = advice.baseline.monthly_cost
    share = f" ({percent(100 * abs(saving) / whole)})" if whole else ""
    difference = f"{money(abs(saving), advice.currency, 0)} a month{share}"
    yield f"That is {difference} {'less' if saving > 0 else 'more'} than {today}."
    if advice.keeps_today:
        yield "Today's setup meets the goal too, so keeping it is cheaper."


def _doubts(advice: Advice) -> Iterator[str]:
    if advice.hides_demand:
        yield "The input hides some of the demand, so no setup can be called sufficient."
    if advice.rests_on_pauses:
        yield "That rests on the pauses in the series, which settle debt. Operations would tell."
    gaps = [
        f"{duration(gap.days * 1440)} after {day(gap.start)}" + f" on {name}" * advice.has_several
        for name, judge in advice.tenant.judges.items()
        for gap in judge.coverage.gaps
    ]
    if gaps:
        taken = "says nothing about the load" if advice.weeks else "the figures count as idle"
        yield f"The data has {counted(len(gaps), 'gap')} ({listed(gaps, 3)}), which {taken}."
    if advice.gap_cost:
        more = money(advice.gap_cost, advice.currency)
        yield f"With work like that of the other days, the period would cost about {more} more."


def _unlocking(advice: Advice, has_flags: bool) -> Iterator[str]:
    if (cheaper := advice.unlockable) is None:
        return
    facts = cheaper.facts.items()
    conditions = " and ".join(_CONDITIONS[name].format(value) for name, value in facts)
    typed = " and ".join(option(name, value if value % 1 else int(value)) for name, value in facts)
    if "viewers" in cheaper.facts and advice.question.viewer_price is None:
        typed += f" (or their price with {option('viewer_monthly_price')})"
    effect = "cost less" if advice.best else "meet it"
    if advice.best and cheaper.monthly_saving is not None:
        effect = f"save {money(cheaper.monthly_saving, advice.currency, 0)} a month"
    setup = setup_text(cheaper.scenario)
    sizes = {name: Scenario(str(own.sku)) for name, own in cheaper.scenario.capacities.items()}
    needs = advice.tenant.needs
    if named := [f"{own.sku} for {n}" for n, own in sizes.items() if needs[n].objection(own)]:
        setup = listed(named)
    yield f"If {conditions}, {setup} would {effect}{f': say so with {typed}' * has_flags}."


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
    title = "Budget, if nothing else is changed, without storage"
    shown = ["month", "cost", "cost_range"] if advice.weeks else ["month", "cost"]
    yield table("budget", budget, title, *shown, **months)
    steps = pl.DataFrame(steps_of(advice), dict.fromkeys(Step._fields, pl.String), orient="row")
    title = "Steps to take" + ", if you change anyway" * advice.keeps_today
    yield Table("steps", steps, Step._fields, title, most_rows=len(steps), is_list=True)
    yield table("overage", advice.overage, "Overage")
    cost = "cost_with_licences" if advice.question.is_brief else "expected_monthly_cost"
    shown = ["varied", "goal", cost, "delayed", "rejected", "throttled_minutes"]
    title = "What more or less money buys, and what the history would have felt"
    few = advice.options.trade_off.sort(cost)
    goals = [_verdict(advice, row) + ", best" * row["is_best"] for row in few.to_dicts()]
    view = few.with_columns(goal=pl.Series(goals, dtype=pl.String))
    yield table("options", advice.options.table, title, *shown, view=view)
    forecast = advice.chosen and advice.chosen.forecast
    yield Table("summary", advice.chosen.replay.summary if advice.chosen else pl.DataFrame())
    yield Table("forecast", forecast.summary if forecast else pl.DataFrame())


def _capacities(advice: Advice) -> Iterator[tuple[Any, ...]]:
    if not (budget := advice.budget):
        return
    today = advice.baseline.costs
    for name, part in advice.parts.items():
        later = f", from {budget.starts[name]}" * (budget.starts[name] > advice.question.start)
        costs = None if advice.question.is_brief else today.get(name, 0), part.monthly_cost
        yield name, advice.tenant.region_of(name), part.today, part.best.label + later, *costs
    for name in (each for each in today if each not in advice.parts):
        planned = budget.choice.licence_cost if name == LICENCES else 0
        if (is_capacity := name in advice.question.accounts) or today[name] or planned:
            yield name, None, None, "emptied" if is_capacity else None, today[name], planned


def _verdict(advice: Advice, option: Mapping[str, Any]) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if advice.weeks:
        return f"met in {percent(option['confidence_pct'])}"
    return ("at least" if advice.at_least else "met") if option["meets_goal"] else "missed"
