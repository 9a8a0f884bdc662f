"""A plan in words: the recommendation, and what could make it wrong."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fabcore import skus, spark, warehouse
from fabcore.analysis.planning.schedules import LEAST_DAYS, LICENCE_CU
from fabcore.experiences import SPARK
from fabcore.scenario import Scenario
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.wording import counted, duration, money, percent

if TYPE_CHECKING:
    from fabcore.analysis.planning.advice import Plan


def _period(plan: "Plan") -> str:
    return duration((plan.space.last - plan.space.first).total_seconds() / 60)


def felt(row: dict[str, Any]) -> str:
    """What users feel under the setup of a summary's row."""
    if row["operations"] is None:
        return f"{duration(row['throttled_minutes'])} of throttling"
    return f"{row['delayed']:,} delayed and {row['rejected']:,} rejected"


def answer(plan: "Plan") -> str:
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
        return (
            f"You need at least {best['scenario']}, at a cost of at least {cost}. The input "
            "hides some of the demand, so no setup can be called sufficient."
        )
    each = " for every capacity" if plan.by_capacity else ""
    sentences = [
        f"The cheapest setup{each} with {plan.goal} is {best['scenario']}. It costs {cost}."
    ]
    return " ".join(
        [*sentences, *_work_lost(plan, best), *_against_today(plan), *_one_by_one(plan)]
    )


def _work_lost(plan: "Plan", best: dict[str, Any]) -> Iterator[str]:
    demand = float(plan.space.unthrottled.summary["cu_seconds"].sum())
    if best["rejected"] and demand:
        share = percent(100 * (1 - best["cu_seconds"] / demand), 1)
        yield f"It rejects {counted(best['rejected'], 'operation')}, {share} of all CU-seconds."


def _against_today(plan: "Plan") -> Iterator[str]:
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


def _one_by_one(plan: "Plan") -> Iterator[str]:
    rows = [each.summary for each in plan.by_capacity.values() if each.summary]
    if plan.summary and rows and len(rows) == len(plan.by_capacity):
        total = sum(row["total_cost"] for row in rows)
        if total < plan.summary["total_cost"] - 0.005:
            cost = money(total, rows[0]["currency"])
            yield f"With a setup of its own for each capacity, it is {cost}."


def notes(plan: "Plan") -> list[str]:
    replayed = plan.result or plan.space.unthrottled
    return [
        *_robustness(plan),
        *_data(plan),
        *(_limits(plan, plan.best) if plan.best else ()),
        *replayed.notes,
    ]


def _robustness(plan: "Plan") -> Iterator[str]:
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
        yield (
            f"Ruled out {counted(cheaper.height, 'cheaper setup')}, such as "
            f"{cheaper['scenario'][0]}, for leaving debt past the end of the data."
        )


def _data(plan: "Plan") -> Iterator[str]:
    space = plan.space
    if space.shortest_days < LEAST_DAYS:
        yield (
            f"The data is too short to be sure: {duration(space.shortest_days * 1440)}, where 14 "
            "days show each weekday twice. No schedule was considered."
        )
    if not space.covers_month_end:
        yield "The data covers no month end, when load often peaks, so no reservation is advised."
    if space.is_series and (plan.goal.max_delayed_pct or plan.goal.max_rejected_pct):
        yield "A series has no operations, so the goal's shares are taken as shares of time."
    if plan.today is None:
        yield "Today's SKU or overage threshold is not known, so no saving is shown."


def _limits(plan: "Plan", best: Scenario) -> Iterator[str]:
    if best.schedule:
        yield "The schedule was chosen on the first half of the data, and tested on all of it."
    if best.prices.reserved_cu and plan.summary:
        row = plan.summary
        unreserved = (
            row["total_cost"]
            - row["capacity_cost"]
            + row["capacity_cu_hours"] * row["cu_hour_price"]
        )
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
    yield from _workload_limits(plan, smallest, best.workload.growth_pct)
    yield "Memory limits, such as the largest semantic model that a SKU holds, are not checked."


def _workload_limits(plan: "Plan", smallest: skus.Sku, growth_pct: float) -> Iterator[str]:
    telemetry, capacities = plan.space.replayer.telemetry, plan.space.unthrottled.capacities
    if not telemetry.has_operations or not plan.space.knows_experiences:
        yield "Without operation names, the limits of Spark and the warehouse are not checked."
        return
    assert plan.best is not None
    merged = plan.best.workload.merge_capacities
    peaks = [v for name, v in spark.peak_vcores(telemetry).items() if merged or name in capacities]
    peak = (sum(peaks) if merged else max(peaks, default=0)) * (1 + growth_pct / 100)
    on_demand = plan.best.on_demand.experiences if plan.best.on_demand else ()
    if peak > smallest.spark_burst_vcores and SPARK not in on_demand:
        yield (
            f"Spark jobs would queue or be refused: they held about {peak:,.0f} vCores at "
            f"once, and an {smallest.name} bursts to {smallest.spark_burst_vcores:,}."
        )
    hits = sum(
        warehouse.guardrail_hits(telemetry, smallest, name, growth_pct)
        for name in ([None] if merged else capacities)
    )
    if hits:
        yield (
            f"The warehouse guardrail would bite: {counted(hits, 'operation')} would run longer "
            f"on an {smallest.name}."
        )
