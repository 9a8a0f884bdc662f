"""A plan in words: the recommendation, and what could make it wrong."""

from collections.abc import Iterator
from typing import Any

from fabcore import billing, skus
from fabcore._util import counted, duration, listed, money, percent
from fabcore.analysis.plan import sku_limits
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.schedules import LEAST_DAYS
from fabcore.billing import LICENCE_CU
from fabcore.scenario import Scenario
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS


def _period(plan: Advice) -> str:
    return duration((plan.space.last - plan.space.first).total_seconds() / 60)


def felt(row: dict[str, Any]) -> str:
    """What users feel under the setup of a summary's row."""
    if row["operations"] is None:
        return f"{duration(row['throttled_minutes'])} of throttling"
    return f"{row['delayed']:,} delayed and {row['rejected']:,} rejected"


def plan_answer(plan: Advice) -> str:
    return " ".join([_recommendation(plan), *_pauses(plan), *_gaps(plan)])


def _recommendation(plan: Advice) -> str:
    best = plan.summary
    if best is None:
        if (row := plan.closest) is None:
            return f"No setup meets the goal ({plan.goal}) without leaving debt."
        return (
            f"No setup meets the goal ({plan.goal}). "
            f"The closest is {row['scenario']}, with {felt(row)}."
        )
    cost = f"{money(best['total_cost'], best['currency'])} for {_period(plan)}"
    if best["monthly_cost"] is not None:
        cost += f" ({money(best['monthly_cost'], best['currency'])} a month)"
    if best["licence_cost"]:
        cost += f", plus {money(best['licence_cost'], best['currency'])} of viewer licences"
    if plan.at_least:
        hidden = " The input hides some of the demand, so no setup can be called sufficient."
        return f"You need at least {best['scenario']}, at a cost of at least {cost}." + (
            hidden if plan.hides_demand else ""
        )
    each = " for every capacity" if plan.by_capacity else ""
    sentences = [
        f"The cheapest setup{each} with {plan.goal} is {best['scenario']}. It costs {cost}."
    ]
    return " ".join(
        [*sentences, *_work_lost(plan, best), *_against_today(plan), *_one_by_one(plan)]
    )


def _pauses(plan: Advice) -> Iterator[str]:
    if plan.rests_on_pauses and plan.best:
        yield (
            "That rests on the pauses that the series records, which settle debt and are not part "
            "of this setup: without them it may reject work. Plan from operations to be sure."
        )


def _gaps(plan: Advice) -> Iterator[str]:
    coverage, best = plan.space.coverage, plan.summary
    if not coverage.gaps:
        return
    several = len(plan.space.unthrottled.capacities) > 1
    places = [
        f"{duration(gap.days * 1440)} from {gap.first:%Y-%m-%d}"
        + (f" on {name}" if several else "")
        for name, gaps in coverage.gaps.items()
        for gap in gaps
    ]
    yield (
        f"The data has {counted(len(places), 'gap')} ({listed(places, 3)}), which the figures "
        "count as idle time: paid for, with no work and no throttling."
    )
    if best and plan.gaps_hide_cost:
        more = money(best["gap_cost"], best["currency"])
        yield f"With work like that of the other days, the period would cost about {more} more."


def _work_lost(plan: Advice, best: dict[str, Any]) -> Iterator[str]:
    demand = float(plan.space.unthrottled.summary["cu_seconds"].sum())
    if best["rejected"] and demand:
        share = percent(100 * (1 - best["cu_seconds"] / demand), 1)
        yield f"It rejects {counted(best['rejected'], 'operation')}, {share} of all CU-seconds."


def _against_today(plan: Advice) -> Iterator[str]:
    today, saving = plan.today, plan.saving
    if today is None or saving is None:
        return
    name = today["scenario"].replace("the recorded SKUs", "the recorded setup")
    missing = "" if today["meets_goal"] else f", which misses the goal with {felt(today)}"
    if abs(saving) < 0.005:
        yield f"That is the same as today ({name}){missing}."
        return
    share = "" if plan.saving_pct is None else f" ({percent(abs(plan.saving_pct))})"
    yield (
        f"That is {money(abs(saving), today['currency'])}{share} "
        f"{'less' if saving > 0 else 'more'} than today ({name}){missing}."
    )
    if plan.keeps_today:
        yield "Today's setup meets the goal too, so keeping it is cheaper."


def _one_by_one(plan: Advice) -> Iterator[str]:
    rows = [each.summary for each in plan.by_capacity.values() if each.summary]
    if plan.summary and rows and len(rows) == len(plan.by_capacity):
        total = sum(row["total_cost"] for row in rows)
        if total < plan.summary["total_cost"] - 0.005:
            cost = money(total, rows[0]["currency"])
            yield f"With a setup of its own for each capacity, it is {cost}."


def plan_notes(plan: Advice) -> list[str]:
    replayed = plan.best_replay or plan.space.unthrottled
    return [
        *_robustness(plan),
        *_data(plan),
        *(_limits(plan, plan.best) if plan.best else ()),
        *replayed.notes,
    ]


def _robustness(plan: Advice) -> Iterator[str]:
    best = plan.summary
    if best is None:
        return
    if not plan.at_least:
        grown = (
            f"up to {plan.headroom_pct}% more load"
            if plan.headroom_pct
            else "this load, but not with 2% more"
        )
        paid = (
            " (overage then costs more)"
            if plan.headroom_pct and best["overage_threshold_cu_hours"]
            else ""
        )
        yield f"Headroom: the goal holds with {grown}{paid}."
    windows = f"{LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS}-timepoint interactive windows"
    if (long := plan.with_long_windows) is None:
        yield f"A series cannot show whether the choice survives {windows}."
    elif long["meets_goal"]:
        yield f"The choice survives {windows}, at {money(long['total_cost'], long['currency'])}."
    else:
        yield f"The choice does not survive {windows}: it would have {felt(long)}."
    if best["hidden_overage_cost"] >= 0.01 * best["total_cost"] > 0:
        yield (
            "The work outgrows the SKU, and part of it falls after the data. If it goes on, each "
            f"such period costs about {money(best['hidden_overage_cost'], best['currency'])} more."
        )
    cheaper = plan.ruled_out.filter(
        plan.ruled_out["cost_with_licences"] < best["cost_with_licences"]
    )
    if cheaper.height:
        or_gap = ", or for counting on a gap in it to be idle" if plan.space.coverage.gaps else ""
        yield (
            f"Ruled out {counted(cheaper.height, 'cheaper setup')}, such as "
            f"{cheaper['scenario'][0]}, for leaving debt past the end of the data{or_gap}."
        )


def _data(plan: Advice) -> Iterator[str]:
    space = plan.space
    if space.shortest_days < LEAST_DAYS:
        yield (
            f"The data is too short to be sure: {duration(space.shortest_days * 1440)}, where 14 "
            "days show each weekday twice. No schedule was considered."
        )
    elif not space.fits_schedules:
        yield f"No schedule was considered: that takes {LEAST_DAYS} days without a gap."
    if max(days := space.unthrottled.summary["days"]) - min(days) >= 1:
        yield "The capacities cover different periods, so each one's month rests on its own days."
    if space.pauses_cut_work:
        yield "Ruled out pauses that would cut through running work on some day of the data."
    if not space.coverage.has_month_end:
        yield "The data covers no month end, when load often peaks, so no reservation is advised."
    if space.is_series and (plan.goal.max_delayed_pct or plan.goal.max_rejected_pct):
        yield "A series has no operations, so the goal's shares are taken as shares of time."
    if plan.today is None:
        yield "Today's SKU or overage threshold is not known, so no saving is shown."


def _limits(plan: Advice, best: Scenario) -> Iterator[str]:
    if best.schedule:
        part = "earlier days" if plan.space.coverage.gaps else "first half"
        yield f"The schedule was chosen on the {part} of the data, and tested on all of it."
    if best.prices.reserved_cu and plan.summary:
        row = plan.summary
        as_you_go = billing.charge("capacity", row["capacity_cu_hours"], row["cu_hour_price"])
        unreserved = row["total_cost"] - row["capacity_cost"] + as_you_go
        yield (
            "A reservation binds you for a year or more. "
            f"Without it the cost is {money(unreserved, row['currency'])}."
        )
    smallest = min(
        (skus.sku(name) for name in (best.sku, *(e.sku for e in best.schedule)) if name),
        key=lambda sku: sku.cu,
    )
    if smallest.cu < LICENCE_CU:
        licences = plan.licences
        monthly = money(licences.viewers * licences.monthly_price, best.prices.currency)
        yield "Below F64, everyone who views Power BI content needs a Pro licence. " + (
            f"{counted(licences.viewers, 'viewer')} cost {monthly} a month, which is counted."
            if licences.viewers
            else "That is not priced here, because the number of viewers was not given."
        )
    telemetry, capacities = (
        plan.space.unthrottled.telemetry,
        list(plan.space.unthrottled.capacities),
    )
    if telemetry.has_operations and plan.space.knows_experiences:
        yield from sku_limits.warnings(telemetry, capacities, best, smallest)
    else:
        yield "Without operation names, the limits of Spark and the warehouse are not checked."
    yield "Memory limits, such as the largest semantic model that a SKU holds, are not checked."
