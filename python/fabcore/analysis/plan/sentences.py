"""A plan in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from fabcore import skus
from fabcore.analysis.forecast import chance_text, cost_range_text
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.needs import smallest_sku
from fabcore.analysis.plan.options import summaries_of
from fabcore.analysis.plan.schedules import LEAST_DAYS
from fabcore.analysis.plan.steps import steps_of
from fabcore.analysis.plan.tenant import todays_sku
from fabcore.analysis.replay import setup_name
from fabcore.scenario import Scenario, named_skus
from fabcore.telemetry import names_experiences
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.wording import Aside, counted, duration, listed, money, option, percent


def purchase(scenario: Scenario) -> str:
    """Return a scenario's setups and reservation, without its workload."""
    is_preview = (
        skus.F0.name in named_skus(scenario)
        or scenario.on_demand
        or any(own.on_demand for own in scenario.capacities.values())
    )
    shown = scenario.replace(
        workload={"merge_capacities": scenario.workload.merge_capacities}, interactive_window=None
    )
    return shown.label + (" (on-demand billing is a preview)" if is_preview else "")


def plan_answer(plan: Advice) -> str:
    if plan.tenant is None:
        return _floor(plan)
    if plan.best is None:
        reasons = [
            f"{reason}{f' on {name}' if len(plan.tenant.names) > 1 else ''}"
            for name, needs in plan.tenant.needs.items()
            for reason in needs.broken_by(Scenario(plan.question.max_sku.name))
        ]
        because = f": {listed(reasons, 3)}" if reasons else ""
        return " ".join(
            [
                f"No setup meets the goal of {plan.goal} up to "
                f"{plan.question.max_sku.name}{because}.",
                *_unlocking(plan),
            ]
        )
    parts = (
        _setup(plan, plan.best),
        _cost(plan),
        _against_today(plan),
        _most_overage(plan),
        _doubts(plan),
        _unlocking(plan),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _floor(plan: Advice) -> str:
    name, cu = max(plan.busiest_cu.items(), key=lambda each: each[1], default=("", 0))
    need = (
        f"You need at least {purchase(plan.best)}"
        if plan.best
        else f"No setup meets the goal up to {plan.question.max_sku.name}"
    )
    on = f" on {name}" if len(plan.busiest_cu) > 1 else ""
    return (
        f"{need}: the busiest day{on} averaged {cu:,.1f} CU. Daily totals do not show the peaks "
        "within a day, so plan from operations or a series to be sure."
    )


def _setup(plan: Advice, best: Scenario) -> Iterator[str]:
    if plan.at_least:
        yield f"You need at least {purchase(best)} for {plan.goal}."
    elif plan.confidence_pct is None:
        yield f"The cheapest setup with {plan.goal} on these days is {purchase(best)}."
    else:
        yield f"{'Choose' if any(steps_of(plan)) else 'Keep'} {purchase(best)}."
        yield (
            f"It had {plan.goal} in {plan.confidence_pct:.0f} of 100 likely versions of the next "
            f"{counted(plan.horizon_weeks, 'week')}."
        )


def _cost(plan: Advice) -> Iterator[str]:
    if plan.costs is None or plan.choice is None or plan.tenant is None:
        return
    licences = ""
    if plan.choice.licence_cost:
        viewers = counted(plan.choice.licence_cost / (plan.tenant.viewer_price or 1), "viewer")
        licences = (
            f", including {money(plan.choice.licence_cost, plan.currency, 0)} of Power BI licences "
            f"for {viewers}"
        )
    yield (
        f"{'Expect' if plan.horizon_weeks else 'It costs'} "
        f"{cost_range_text(plan.costs, plan.currency)}{licences}."
    )


def _most_overage(plan: Advice) -> Iterator[str]:
    if most := plan.most_monthly_overage_cost:
        yield f"Used in full every day, overage would bill {money(most, plan.currency, 0)} a month."


def _against_today(plan: Advice) -> Iterator[str]:
    saving, today = plan.monthly_saving, plan.today
    if saving is None or today is None or plan.today_replay is None:
        return
    name, forecast, trouble = setup_name(plan.today_replay), plan.today_forecast, ""
    if not today["meets_goal"]:
        trouble = f", which missed the goal with {felt(today)}"
    elif (
        forecast
        and (chance := max(forecast.summary["throttling_probability"]))
        > 1 - plan.question.confidence_pct / 100
    ):
        trouble = f", whose chance of throttling is {chance_text(chance)}"
    if abs(saving) < 0.5:
        yield f"That is the same as today ({name}){trouble}."
        return
    part = (
        f" ({percent(100 * abs(saving) / plan.today_monthly_cost)})"
        if plan.today_monthly_cost
        else ""
    )
    yield (
        f"That is {money(abs(saving), plan.currency, 0)} a month{part} "
        f"{'less' if saving > 0 else 'more'} than today ({name}){trouble}."
    )
    if keeps_today(plan):
        yield "Today's setup meets the goal too, so keeping it is cheaper."


def keeps_today(plan: Advice) -> bool:
    """Return whether a setup that the question ruled out is in place, safe and cheaper."""
    saving, forecast = plan.monthly_saving, plan.today_forecast
    if (
        saving is None
        or saving > -0.5
        or not (plan.today and plan.today["meets_goal"] and plan.tenant)
    ):
        return False
    setups = {
        name: plan.question.today.scenario_of(name)
        for name in plan.tenant.needs
        if name in plan.question.today.spans_micros
    }
    sizes = {name: sku for name in setups if (sku := todays_sku(plan.question.today, name))}
    if any(
        any(
            plan.tenant.needs[name].broken_by(
                Scenario(f"F{sku.cu}", on_demand=setups[name].on_demand)
            )
        )
        for name, sku in sizes.items()
        if skus.f_sku_of(sku.cu)
    ):
        return False
    return (
        not forecast
        or max(forecast.summary["throttling_probability"]) <= 1 - plan.question.confidence_pct / 100
    )


def felt(summary: Mapping[str, Any]) -> str:
    """Return what users would feel on a setup."""
    if summary["operations"] is None or not summary["delayed"] + summary["rejected"]:
        return f"{duration(summary['throttled_minutes'])} of throttling"
    return f"{summary['delayed']:,} operations delayed and {summary['rejected']:,} rejected"


def _doubts(plan: Advice) -> Iterator[str]:
    assert plan.tenant is not None
    if plan.hides_demand:
        yield "The input hides some of the demand, so no setup can be called sufficient."
    if plan.rests_on_pauses:
        yield (
            "That rests on the pauses in the series, which settle debt. Plan from operations to be "
            "sure."
        )
    several = len(plan.tenant.names) > 1
    gaps = [
        f"{duration(gap.days * 1440)} from {gap.first:%Y-%m-%d}"
        + (f" on {name}" if several else "")
        for name, search in plan.tenant.searches.items()
        for gap in search.judge.coverage.gaps.get(name, ())
    ]
    if gaps:
        taken = "says nothing about the load" if plan.horizon_weeks else "the figures count as idle"
        yield f"The data has {counted(len(gaps), 'gap')} ({listed(gaps, 3)}), which {taken}."
    if plan.gaps_hide_cost and plan.summary:
        yield (
            "With work like that of the other days, the period would cost about "
            f"{money(plan.summary['gap_cost'], plan.currency)} more."
        )


def _unlocking(plan: Advice) -> Iterator[str]:
    if (cheaper := plan.unlockable) is None:
        return
    ifs = {
        "largest_model_gb": "no semantic model is larger than {:g} GB",
        "viewers": "no viewer needs a Power BI licence",
    }
    saves = (
        f"save {money(cheaper.monthly_saving, plan.currency, 0)} a month"
        if plan.best
        else "meet it"
    )
    say = [
        option(name, int(value) if value % 1 == 0 else value)
        for name, value in cheaper.facts.items()
    ]
    if "viewers" in cheaper.facts and plan.tenant and plan.tenant.viewer_price is None:
        say[-1] += f" (or their price with {option('viewer_monthly_price')})"
    yield (
        f"If {' and '.join(ifs[name].format(value) for name, value in cheaper.facts.items())}, "
        f"{purchase(cheaper.scenario)} would {saves}: say so with {' and '.join(say)}."
    )


def plan_notes(plan: Advice) -> list[str]:
    if plan.tenant is None:
        return list(plan.question.today.telemetry.notes)
    replayed = (plan.best_replay or plan.tenant.unthrottled).caveats
    # A threshold is set high on purpose, and the plan has compared the sizes.
    kept = (
        (str if each.weight else Aside)(each.sentence)
        for each in replayed
        if each.code not in ("overage_above_next_sku", "next_sku_cheaper")
    )
    return [*_data(plan), *_limits(plan), *_robustness(plan), *kept]


def _data(plan: Advice) -> Iterator[str]:
    assert plan.tenant is not None
    searches = plan.tenant.searches.values()
    days = min(search.judge.coverage.shortest_days for search in searches)
    if plan.forecast:
        yield from plan.forecast.demand_notes()
    elif days < LEAST_DAYS:
        yield (
            f"The data is too short to be sure: {duration(days * 1440)}, where 14 days show each "
            "weekday twice."
        )
    if plan.question.horizon_weeks and not all(search.judge.weeks for search in searches):
        yield "With less than a day of data, only the history is judged, and not what is to come."
    if not all(search.space.fits_schedules for search in searches):
        yield Aside(
            f"No schedule or autoscale rule was considered: that takes {LEAST_DAYS} days without a "
            "gap."
        )
    if any(search.space.pauses_cut_work for search in searches):
        yield Aside("Ruled out pauses that would cut through running work on some day of the data.")
    if not plan.tenant.may_reserve and "reservation" not in plan.question.without:
        yield "No reservation is advised on data with no month end and under four weeks."
    if plan.tenant.unthrottled.with_operations != plan.tenant.names and (
        plan.goal.max_delayed_pct or plan.goal.max_rejected_pct
    ):
        yield "A series has no operations, so the goal's shares are taken as shares of time."
    if plan.today is None:
        yield Aside("Today's SKU or overage threshold is not known, so no saving is shown.")


def _limits(plan: Advice) -> Iterator[str]:
    if not (plan.tenant and plan.choice):
        return
    if plan.choice.reserved_cu > plan.tenant.prices.reserved_cu:
        yield "A reservation binds you for a year, and is sized to pay over all of it."
    for name, setup in plan.choice.setups.items():
        needs, sku = plan.tenant.needs[name], smallest_sku(setup)
        on = f" on {name}" if len(plan.tenant.names) > 1 else ""
        if sku.cu > 2 and (
            reasons := list(needs.broken_by(Scenario(f"F{sku.cu // 2}", on_demand=setup.on_demand)))
        ):
            yield f"A smaller SKU{on} is ruled out: {listed(reasons)}."
        if (
            needs.serves_models
            and not needs.model_gb
            and not needs.kept_model_gb
            and plan.question.largest_model_gb is None
        ):
            yield (
                f"An {sku.name} holds semantic models of up to {sku.model_memory_gb or 400} GB. "
                f"Give the largest{on} with {option('largest_model_gb')}."
            )
    if plan.choice.licence_cost and plan.question.viewers is None:
        yield (
            "Viewers are the users of Power BI content in the data. If some have a licence "
            f"already, give the rest with {option('viewers')}."
        )
    if plan.tenant.unthrottled.with_operations and not names_experiences(
        plan.tenant.unthrottled.telemetry.columns
    ):
        yield (
            "Without operation names, model memory, licences below F64 and the limits of Spark and "
            "the warehouse are not checked."
        )
    if plan.tenant.moves:
        yield "Moving a workspace cancels its running jobs." + (
            ""
            if plan.tenant.unthrottled.telemetry.facts["region"].count()
            else " The data names no regions, so check that the capacities share one."
        )


def _robustness(plan: Advice) -> Iterator[str]:
    if not (
        plan.tenant and plan.best and plan.tenant.unthrottled.with_operations == plan.tenant.names
    ):
        return
    longest = plan.best.replace(interactive_window=LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
    row = summaries_of(plan.tenant, [longest]).row(0, named=True)
    if not row["meets_goal"] and plan.summary and plan.summary["meets_goal"]:
        yield (
            "If Fabric spreads interactive work over an hour and not five minutes, which it may, "
            f"the history would have had {felt(row)}."
        )
