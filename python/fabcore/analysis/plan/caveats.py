"""What to know before trusting a plan."""

from collections.abc import Iterator

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.needs import smallest_sku
from fabcore.analysis.plan.options import summaries_of
from fabcore.analysis.plan.risks import risks_of
from fabcore.analysis.plan.sentences import felt
from fabcore.scenario import Scenario
from fabcore.telemetry import TWO_WEEKS_DAYS, names_experiences
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.wording import Caveat, Weight

# A threshold is set high on purpose, and the plan has compared the sizes.
_SETTLED = ("overage_above_next_sku", "next_sku_cheaper")


def caveats_of(advice: Advice) -> list[Caveat]:
    """Return the plan's own caveats, and then those of its replay."""
    replay = advice.chosen.replay if advice.chosen else advice.tenant.unthrottled
    replayed = (each for each in replay.caveats if each.code not in _SETTLED)
    own = [*advice.question.notes, *risks_of(advice), *_levers(advice), *_limits(advice)]
    return own if advice.question.is_new else [*own, *_data(advice), *_smoothing(advice), *replayed]


def _data(advice: Advice) -> Iterator[Caveat]:
    judges = [search.judge for search in advice.tenant.searches.values()]
    days = min(judge.coverage.days for judge in judges)
    if advice.chosen and (forecast := advice.chosen.forecast):
        yield from forecast.demand_caveats
        yield from (each for each in forecast.caveats if each.code == "addition_after_horizon")
    elif days < TWO_WEEKS_DAYS:
        text = "The data is too short to be sure: {minutes:duration}, where 14 days show each "
        yield Caveat("short_data", text + "weekday twice.", Weight.WARNING, minutes=days * 1440)
    if advice.weeks and (short := [judge.name for judge in judges if not judge.weeks]):
        text = "With less than a day of data{names:on}, only the history is judged."
        yield Caveat("history_only", text, names=short)
    goal = advice.question.goal
    has_series = advice.tenant.unthrottled.with_operations != advice.tenant.names
    if has_series and (goal.max_delayed_pct or goal.max_rejected_pct):
        text = "A series has no operations, so the goal's shares are taken as shares of time."
        yield Caveat("shares_of_time", text)
    if advice.today is None and advice.baseline.monthly_cost is None:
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
        text = "No reservation is advised on under four weeks of data, or under ten days "
        text += "even with a month end."
        yield Caveat("no_reservation", text)
    unplaced = [name for name in tenant.names if not tenant.region_of(name)]
    is_pooled = tenant.moves or (advice.best and advice.best.prices.held and advice.has_several)
    if unplaced and is_pooled:
        text = (
            "No region is known for {names:list}. A reservation covers one region, and workspaces "
        )
        text += "stay in theirs, so give each capacity's region in the scenario."
        yield Caveat("regions_unknown", text, Weight.WARNING, names=unplaced)
    if by_hand := [name for name, search in tenant.searches.items() if search.judge.pauses_by_hand]:
        text = "Today's pauses{names:on} save more than a reservation would, so none is advised."
        yield Caveat("pauses_beat_reservation", text, names=by_hand * advice.has_several)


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
