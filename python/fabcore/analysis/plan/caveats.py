"""What to know before trusting a plan."""

from collections.abc import Iterator

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.needs import smallest_sku
from fabcore.analysis.plan.options import summaries_of
from fabcore.analysis.plan.sentences import felt
from fabcore.scenario import Scenario
from fabcore.telemetry import TWO_WEEKS_DAYS, names_experiences
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.wording import Caveat, Weight, as_caveats

# A threshold is set high on purpose, and the plan has compared the sizes.
_SETTLED = ("overage_above_next_sku", "next_sku_cheaper")


def caveats_of(advice: Advice) -> list[Caveat]:
    """Return the plan's own caveats, and then those of its replay."""
    replay = advice.chosen.replay if advice.chosen else advice.tenant.unthrottled
    replayed = (each for each in replay.caveats if each.code not in _SETTLED)
    return [*_data(advice), *_levers(advice), *_limits(advice), *_smoothing(advice), *replayed]


def _data(advice: Advice) -> Iterator[Caveat]:
    judges = [search.judge for search in advice.tenant.searches.values()]
    days = min(judge.coverage.days for judge in judges)
    if advice.chosen and advice.chosen.forecast:
        yield from as_caveats(advice.chosen.forecast.demand_notes())
    elif days < TWO_WEEKS_DAYS:
        text = "The data is too short to be sure: {minutes:duration}, where 14 days show each "
        yield Caveat("short_history", text + "weekday twice.", minutes=days * 1440)
    if advice.question.horizon_weeks and not all(judge.weeks for judge in judges):
        text = "With less than a day of data, only the history is judged, and not what is to come."
        yield Caveat("history_only", text)
    goal = advice.question.goal
    has_series = advice.tenant.unthrottled.with_operations != advice.tenant.names
    if has_series and (goal.max_delayed_pct or goal.max_rejected_pct):
        text = "A series has no operations, so the goal's shares are taken as shares of time."
        yield Caveat("shares_of_time", text)
    if advice.today is None:
        text = "Today's SKU or overage threshold is not known, so no saving is shown."
        yield Caveat("today_unknown", text, Weight.ASIDE)


def _levers(advice: Advice) -> Iterator[Caveat]:
    tenant = advice.tenant
    spaces = [search.space for search in tenant.searches.values()]
    if not all(space.fits_schedules for space in spaces):
        text = "No schedule or autoscale rule was considered: that takes {days} days without a gap."
        yield Caveat("no_schedules", text, Weight.ASIDE, days=TWO_WEEKS_DAYS)
    if any(space.pauses_cut_work for space in spaces):
        text = "Ruled out pauses that would cut through running work on some day of the data."
        yield Caveat("pauses_cut_work", text, Weight.ASIDE)
    if not tenant.may_reserve and "reservation" not in advice.question.without:
        text = "No reservation is advised on data with no month end and under four weeks."
        yield Caveat("no_reservation", text)
    if advice.choice and tenant.purchases(advice.choice.setups):
        text = "A reservation binds you for a year, and is sized to pay over all of it."
        yield Caveat("reservation_binds", text)
    if tenant.moves and not tenant.unthrottled.telemetry.facts["region"].count():
        text = "The data names no regions, so check that the capacities share one."
        yield Caveat("regions_unknown", text)


def _limits(advice: Advice) -> Iterator[Caveat]:
    if not advice.choice:
        return
    for name, setup in advice.choice.setups.items():
        needs = advice.tenant.needs[name]
        sku = smallest_sku(setup)
        names = [name] if advice.has_several else []
        smaller = Scenario(f"F{max(sku.cu // 2, 2)}", on_demand=setup.on_demand)
        if sku.cu > 2 and (reasons := list(needs.broken_by(smaller))):
            text = "A smaller SKU{names:on} is ruled out: {reasons:list}."
            yield Caveat("smaller_ruled_out", text, names=names, reasons=reasons)
        is_sized = needs.model_gb or advice.question.largest_model_gb is not None
        if needs.serves_models and not needs.kept_sku and not is_sized:
            text = "An {sku} holds semantic models of up to {gb} GB. Give the largest{names:on} "
            text += "with {--largest_model_gb}."
            gb = sku.model_memory_gb or 400
            yield Caveat("model_size_unknown", text, sku=sku.name, gb=gb, names=names)
    if advice.choice.licence_cost and advice.question.viewers is None:
        text = "Viewers are the users of Power BI content in the data. If some have a licence "
        yield Caveat("viewers_counted", text + "already, give the rest with {--viewers}.")
    replay = advice.tenant.unthrottled
    if replay.with_operations and not names_experiences(replay.telemetry.columns):
        text = "Without operation names, model memory, licences below F64 and the limits of Spark "
        yield Caveat("limits_unchecked", text + "and the warehouse are not checked.")


def _smoothing(advice: Advice) -> Iterator[Caveat]:
    tenant = advice.tenant
    if not (advice.best and advice.chosen) or tenant.unthrottled.with_operations != tenant.names:
        return
    longest = advice.best.replace(interactive_window=LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
    summary = summaries_of(tenant, [longest]).row(0, named=True)
    if advice.chosen.summary["meets_goal"] and not summary["meets_goal"]:
        text = (
            "If Fabric spreads interactive work over an hour and not five minutes, which it may, "
        )
        yield Caveat(
            "long_windows", text + "the history would have had {felt}.", felt=felt(summary)
        )
