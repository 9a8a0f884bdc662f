"""A plan's answer in a few sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from fabcore.analysis.forecast import cost_range_text
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.replay import setup_name
from fabcore.scenario import Scenario
from fabcore.wording import chance, counted, day, duration, listed, money, option, percent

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
    if summary["operations"] is None or not summary["delayed"] + summary["rejected"]:
        return f"{duration(summary['throttled_minutes'])} of throttling"
    return f"{summary['delayed']:,} operations delayed and {summary['rejected']:,} rejected"


def answer_of(advice: Advice) -> str:
    """Return the setup, its cost, the difference from today, and what is not known."""
    parts = (_setup, _cost, _against_today, _doubts) if advice.best else (_refusal,)
    return " ".join(sentence for part in (*parts, _unlocking) for sentence in part(advice))


def _refusal(advice: Advice) -> Iterator[str]:
    largest = advice.question.max_sku.name
    reasons = [
        f"{reason} on {name}" if advice.has_several else reason
        for name, needs in advice.tenant.needs.items()
        for reason in needs.broken_by(Scenario(largest))
    ]
    because = f": {listed(reasons, 3)}" if reasons else ""
    yield f"No setup meets the goal of {advice.question.goal} up to {largest}{because}."


def _setup(advice: Advice) -> Iterator[str]:
    assert advice.best
    goal = advice.question.goal
    setup = setup_text(advice.best)
    if advice.at_least:
        yield f"You need at least {setup} for {goal}."
    elif advice.confidence_pct is None:
        yield f"The cheapest setup with {goal} on these days is {setup}."
    else:
        yield (
            f"Choose {setup}. It had {goal} in {advice.confidence_pct:.0f} of 100 likely versions "
            f"of the next {counted(advice.weeks, 'week')}."
        )


def _cost(advice: Advice) -> Iterator[str]:
    if not (advice.choice and advice.chosen and advice.chosen.costs):
        return
    licences = ""
    if cost := advice.choice.licence_cost:
        viewers = counted(cost / (advice.question.viewer_price or 1), "viewer")
        licences = (
            f", including {money(cost, advice.currency, 0)} of Power BI licences for {viewers}"
        )
    expected = cost_range_text(advice.chosen.costs, advice.currency)
    yield f"{'Expect' if advice.weeks else 'It costs'} {expected}{licences}."


def _against_today(advice: Advice) -> Iterator[str]:
    saving = advice.monthly_saving
    if saving is None or advice.today is None:
        return
    today = f"today ({setup_name(advice.today.replay)})"
    if not advice.today.summary["meets_goal"]:
        today += f", which missed the goal with {felt(advice.today.summary)}"
    elif advice.todays_risk > advice.question.risk:
        today += f", whose chance of throttling is {chance(advice.todays_risk)}"
    if not round(saving):
        yield f"That is the same as {today}."
        return
    whole = advice.today.monthly_cost
    share = f" ({percent(100 * abs(saving) / whole)})" if whole else ""
    difference = f"{money(abs(saving), advice.currency, 0)} a month{share}"
    yield f"That is {difference} {'less' if saving > 0 else 'more'} than {today}."
    if advice.keeps_today:
        yield "Today's setup meets the goal too, so keeping it is cheaper."


def _doubts(advice: Advice) -> Iterator[str]:
    if advice.tenant.unthrottled.lacks:
        yield "The input hides some of the demand, so no setup can be called sufficient."
    if advice.rests_on_pauses:
        yield (
            "That rests on the pauses in the series, which settle debt. Plan from operations to be "
            "sure."
        )
    gaps = [
        f"{duration(gap.days * 1440)} after {day(gap.start)}" + f" on {name}" * advice.has_several
        for name, search in advice.tenant.searches.items()
        for gap in search.judge.coverage.gaps
    ]
    if gaps:
        taken = "says nothing about the load" if advice.weeks else "the figures count as idle"
        yield f"The data has {counted(len(gaps), 'gap')} ({listed(gaps, 3)}), which {taken}."
    if advice.gap_cost:
        more = money(advice.gap_cost, advice.currency)
        yield f"With work like that of the other days, the period would cost about {more} more."


def _unlocking(advice: Advice) -> Iterator[str]:
    if (cheaper := advice.unlockable) is None:
        return
    facts = cheaper.facts.items()
    conditions = " and ".join(_CONDITIONS[name].format(value) for name, value in facts)
    typed = " and ".join(option(name, value if value % 1 else int(value)) for name, value in facts)
    if "viewers" in cheaper.facts and advice.question.viewer_price is None:
        typed += f" (or their price with {option('viewer_monthly_price')})"
    saves = f"save {money(cheaper.monthly_saving, advice.currency, 0)} a month"
    yield (
        f"If {conditions}, {setup_text(cheaper.scenario)} would "
        f"{saves if advice.best else 'meet it'}: say so with {typed}."
    )
