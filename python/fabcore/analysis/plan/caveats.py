"""What could make a plan wrong, and what else to know before trusting it."""

from collections.abc import Iterator

import polars as pl

from fabcore.analysis.forecast import Forecast
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.answer import felt
from fabcore.analysis.plan.budget import Budget
from fabcore.analysis.plan.outlook import summaries_of
from fabcore.telemetry import TWO_WEEKS_DAYS, names_experiences
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.wording import Caveat, Weight, chance

# Notes of the replay and the forecast on which the plan has more to say itself.
_SETTLED = {"overage_above_next_sku", "next_sku_cheaper", "overage_quota"}
_SETTLED |= {"range_wide", "range_widened"}
_WEIGHTS = {"short_data": Weight.WARNING, "regions_unknown": Weight.WARNING}
_NOTES = {
    "additions_alone": "With no telemetry, this is only as good as the estimates.",
    "history_only": "Only the history{names:on} is judged, and not what is to come.",
    "load_may_change": "The load may change: in week {weeks}, 9 futures in 10 use {low:,.0f} to "
    "{high:,.0f} CU-hours. {test} More data and a review each month would narrow it.",
    "reservation_binds": "Reserving commits {cost:whole_money} over a year, used or not, and "
    "Microsoft refunds at most $50,000 a year.",
    "pause_rejects": "Work that comes during a pause{names:on} is rejected.",
    "reservation_idle": "At least {pct:.0f}% of the reserved hours go unused, and are still paid.",
    "short_data": "The data is too short to be sure: {minutes:duration}, where 14 days show each "
    "weekday twice.",
    "regions_unknown": "No region is known for {names:list}. A reservation covers one region, and "
    "workspaces stay in theirs, so give each capacity's region in the scenario.",
    "no_reservation": "No reservation{names:on} is advised on under four weeks of data, or under "
    "ten days if they hold a month end.",
    "pauses_beat_reservation": "Today's pauses{names:on} save more than a reservation would.",
    "no_schedules": "Fitting a schedule or autoscale rule{names:on} takes 13 days without a gap.",
    "model_size_unknown": "Each SKU limits the size of a semantic model, and no size"
    "{names:on} is known. Give the largest with {--largest_model_gb}.",
    "reservation_end_unknown": "A reservation is taken to be renewed unless you give its end.",
    "limits_unchecked": "Without operation names, model memory, licences below F64 and the limits "
    "of Spark and the warehouse are not checked.",
    "long_windows": "If Fabric spreads interactive work over an hour and not five minutes, which "
    "it may, the history would have had {felt}.",
}


def _note(code: str, **values: object) -> Caveat:
    return Caveat(code, _NOTES[code], _WEIGHTS.get(code, Weight.NOTE), **values)


def _on_capacities(advice: Advice, **names: list[str]) -> Iterator[Caveat]:
    """Yield each note that holds for some capacities, which it names unless that is all of them."""
    for code, own in names.items():
        if own:
            yield _note(code, names=own if len(own) < len(advice.tenant.names) else [])


def _load_risk(forecast: Forecast) -> Caveat:
    low, high = forecast.total_weeks["cu_hours_low", "cu_hours_high"].row(-1)
    tests = (each for each in forecast.caveats if each.code in ("backtest", "range_widened"))
    test = " ".join(map(str, tests)) or "It takes four weeks of data to test that range."
    return _note("load_may_change", weeks=forecast.horizon_weeks, low=low, high=high, test=test)


def _overage_risk(advice: Advice, budget: Budget) -> Caveat:
    rows = advice.overage
    above = rows.filter(pl.col("threshold_cu_hours") > pl.col("third_cu_hours"))
    text = "Overage costs triple the hourly price, and at most about {daily:whole_money} a day."
    if (month := budget.bad_month(rows["capacity"])) is not None:
        text += " At the coming weeks' load, 19 months in 20 bill at most {month:whole_money}."
    if above.height:
        risk = min(sum(above["third_miss_probability"]), 1)
        text += " With a limit of a third of the daily CU-hours, as Microsoft advises, the chance "
        text += f"of missing the goal would be {chance(risk)}."
    daily = sum(rows["most_daily_cost"])
    return Caveat("overage_risk", text, daily=daily, month=month, currency=advice.currency)


def risks_of(advice: Advice) -> Iterator[Caveat]:
    """Yield the risks for the person who signs, the gravest first. None names an option."""
    if not ((budget := advice.budget) and advice.chosen):
        return
    setups = budget.choice.setups
    if forecast := advice.chosen.forecast:
        yield _note("additions_alone") if advice.question.is_new else _load_risk(forecast)
    unprojected = [name for name in setups if not advice.tenant.judges[name].weeks]
    yield from _on_capacities(advice, history_only=unprojected)
    if advice.overage.height:
        yield _overage_risk(advice, budget)
    hours = advice.chosen.summary
    if (idle := hours["reserved_cu_hours"] - hours["capacity_cu_hours"]) > 1:
        yield _note("reservation_idle", pct=100 * idle / hours["reserved_cu_hours"])
    if cost := advice.purchases["yearly_cost"].sum():
        yield _note("reservation_binds", cost=cost, currency=advice.currency)
    pausing = [name for name, own in setups.items() if any(each.action for each in own.schedule)]
    yield from _on_capacities(advice, pause_rejects=pausing)


def caveats_of(advice: Advice) -> list[Caveat]:
    """Return the plan's own caveats, and then those of its futures and its replay."""
    own = [*advice.question.notes, *risks_of(advice)]
    if forecast := advice.chosen and advice.chosen.forecast:
        own += [each for each in forecast.caveats if each.code == "addition_after_horizon"]
    if advice.question.is_new:
        return own
    replay = advice.chosen.replay if advice.chosen else advice.tenant.unthrottled
    replayed = (each for each in replay.caveats if each.code not in _SETTLED)
    return [*own, *_data(advice), *_limits(advice), *replayed]


def _data(advice: Advice) -> Iterator[Caveat]:
    tenant = advice.tenant
    judges = tenant.judges.items()
    if forecast := advice.chosen and advice.chosen.forecast:
        yield from (each for each in forecast.demand_caveats if each.code not in _SETTLED)
    elif (days := min(judge.coverage.days for _, judge in judges)) < TWO_WEEKS_DAYS:
        yield _note("short_data", minutes=days * 1440)
    is_pooled = tenant.moves or (advice.best and advice.best.prices.held and advice.has_several)
    if is_pooled and (unplaced := [name for name, judge in judges if not judge.region]):
        yield _note("regions_unknown", names=unplaced)
    wants = "reservation" not in advice.question.without
    yield from _on_capacities(
        advice,
        no_reservation=[n for n, p in tenant.pool_of.items() if wants and not p.may_reserve],
        pauses_beat_reservation=[name for pool in tenant.pools for name in pool.paused_by_hand],
        no_schedules=[n for n, own in tenant.searches.items() if not own.space.fits_schedules],
    )
    if any(each.end is None for each in advice.question.prices.held):
        yield _note("reservation_end_unknown")


def _limits(advice: Advice) -> Iterator[Caveat]:
    if not (advice.best and advice.chosen):
        return
    if advice.question.largest_model_gb is None:
        needs = advice.tenant.needs.items()
        names = [n for n, own in needs if own.serves_models and not (own.model_gb or own.kept_sku)]
        yield from _on_capacities(advice, model_size_unknown=names)
    replay = advice.tenant.unthrottled
    if replay.with_operations and not names_experiences(replay.telemetry.columns):
        yield _note("limits_unchecked")
    if replay.with_operations == advice.tenant.names and advice.chosen.summary["meets_goal"]:
        longest = advice.best.replace(interactive_window=LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
        if not (summary := summaries_of(advice.tenant, [longest]).row(0, named=True))["meets_goal"]:
            yield _note("long_windows", felt=felt(summary))
