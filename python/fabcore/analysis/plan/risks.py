"""What could make a plan wrong, in words for the person who signs it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fabcore import billing, skus
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.budget import Budget
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.needs import falling_limits, smallest_sku
from fabcore.wording import Caveat

# Above this share of the daily CU-hours, Microsoft advises the next SKU instead of overage.
_ADVISED_SHARE = 1 / 3
_OVERAGE = ("threshold_cu_hours", "quota_cu", "bad_month_cost", "most_daily_cost", "third_cu_hours")


def overage_table(advice: Advice) -> pl.DataFrame:
    """Return what each threshold needs and may bill, and the risk of keeping it to a third."""
    rows = []
    for name, entry in advice.choice.entries.items() if advice.choice else ():
        if not (entry.setup.overage and entry.verdict and advice.budget):
            continue
        judge = advice.tenant.searches[name].judge
        cu_hours = entry.setup.overage.threshold_cu_hours or 0
        third = min(_ADVISED_SHARE * skus.sku(entry.setup.sku).cu_hours_per_day, cu_hours)
        verdict = entry.verdict
        if verdict.peak_overage_cu_hours > third < cu_hours:
            (verdict,) = judge(
                [entry.setup.replace(overage={"threshold_cu_hours": third})], Round.CHOSEN
            )
        bad_month = None if advice.question.is_brief else advice.budget.bad_overage_cost([name])
        daily_cost = billing.charge("overage", cu_hours, judge.price)
        risk = 1 - verdict.confidence_pct / 100
        rows.append((name, cu_hours, np.ceil(cu_hours / 24), bad_month, daily_cost, third, risk))
    figures = dict.fromkeys((*_OVERAGE, "third_miss_probability"), pl.Float64)
    return pl.DataFrame(rows, {"capacity": pl.String, **figures}, orient="row")


def risks_of(advice: Advice) -> list[Caveat]:
    """Return the risks, the gravest first. None names an option."""
    if not (budget := advice.budget):
        return []
    parts = (_demand, _overage, _commitment, _setups)
    return [risk for part in parts for risk in part(advice, budget)]


def _demand(advice: Advice, budget: Budget) -> Iterator[Caveat]:
    if advice.question.is_new:
        yield Caveat("additions_alone", "With no telemetry, this is only as good as the estimates.")
        return
    if not (forecast := advice.chosen and advice.chosen.forecast):
        yield Caveat("history_only", "Only the history is judged, and not what is to come.")
        return
    low, high = forecast.total_weeks["cu_hours_low", "cu_hours_high"].row(-1)
    text = "The load may change. In week {weeks}, 9 futures in 10 use {low:,.0f} to {high:,.0f} "
    text += "CU-hours. "
    tried = forecast.backtest
    held = 0
    if tried.height:
        held = (
            tried["actual_cu_hours"].is_between(tried["cu_hours_low"], tried["cu_hours_high"]).sum()
        )
        text += "Tried on your last weeks unseen, such a range held in {held} of {tried}."
    else:
        text += "Four weeks of data would let that range be tested."
    if any(each.code == "range_widened" for each in forecast.demand_caveats):
        text += " It has been widened for that."
    yield Caveat(
        "load_may_change",
        text,
        weeks=advice.weeks,
        low=low,
        high=high,
        held=held,
        tried=tried.height,
    )


def _overage(advice: Advice, budget: Budget) -> Iterator[Caveat]:
    if (rows := overage_table(advice)).is_empty():
        return
    text = "Overage costs three times the hourly price. "
    if advice.weeks:
        text += "One month in twenty it bills over {month:whole_money}. "
    text += "Its limit holds one day to about {daily:whole_money}."
    above = rows.filter(pl.col("threshold_cu_hours") > pl.col("third_cu_hours"))
    if above.height:
        text += " Within Microsoft's advice, a third of the daily CU-hours, the chance of missing "
        text += "the goal would be {risk_pct:share}."
    yield Caveat(
        "overage_risk",
        text,
        month=budget.bad_overage_cost(rows["capacity"]),
        daily=rows["most_daily_cost"].sum(),
        risk_pct=100 * max(above["third_miss_probability"], default=0),
        currency=advice.currency,
    )


def _commitment(advice: Advice, budget: Budget) -> Iterator[Caveat]:
    if cost := sum(map(advice.tenant.yearly_cost, budget.purchases)):
        text = (
            "Reserving commits {cost:whole_money} over a year, used or not, and Microsoft refunds "
        )
        text += "at most $50,000 a year."
        yield Caveat("reservation_binds", text, cost=cost, currency=advice.currency)


def _setups(advice: Advice, budget: Budget) -> Iterator[Caveat]:
    setups = budget.choice.setups
    todays = {name: advice.question.todays_sku(name) for name in setups}
    chosen = {
        (
            "limits_fall",
            "A smaller SKU{names:on} lowers limits on semantic models that no telemetry shows.",
        ): [
            name
            for name, sku in todays.items()
            if sku and advice.tenant.needs[name].serves_models
            if falling_limits(sku, smallest_sku(setups[name]))
        ],
        ("pause_rejects", "Work that comes during a pause{names:on} is rejected."): [
            name for name, setup in setups.items() if any(each.action for each in setup.schedule)
        ],
        (
            "contract_runs",
            "Until its contract ends, the setup{names:on} has no overage to catch a peak.",
        ): [name for name, day in budget.starts.items() if day > advice.question.start],
    }
    for (code, text), names in chosen.items():
        if names:
            yield Caveat(code, text, names=names * advice.has_several)
