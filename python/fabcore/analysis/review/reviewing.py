"""A review, from the replay of what really ran."""

from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.attribution import usage_changes
from fabcore.analysis.review import actions, figures
from fabcore.analysis.review.answer import COSTS, Review
from fabcore.analysis.review.period import DAY, covered, days_between, days_of_month, reviewed_days
from fabcore.analysis.review.setup import real_setup
from fabcore.errors import InputError
from fabcore.scenario import Expected, Scenario
from fabcore.telemetry import Recorded, Telemetry, today_of
from fabcore.timepoints import time_at
from fabcore.wording import Caveat, Weight, as_shown

# The review weighs sizes and thresholds itself, and starts its replay early enough.
_REPLAY_ONLY = (
    "first_day_low",
    "overage_quota",
    "overage_above_next_sku",
    "next_sku_cheaper",
    "controls_as_recorded",
)


def _capacities(
    replay: Replay,
    plan: Expected | None,
    days: figures.Days,
    paid: figures.Days,
    lines: pl.DataFrame,
) -> pl.DataFrame:
    costs = pl.col(COSTS)
    sums = lines.filter(pl.col("line") != "storage").group_by("capacity")
    table = figures.usage(replay, figures.span_of([day for own in days.values() for day in own]))
    # Days whose data is lost would make any use look low.
    known = {
        name: sorted({*own} - replay.recorded.coverage(name).missing_dates)
        for name, own in days.items()
    }
    for part in (
        figures.expected_over(plan, replay, known, "cu_hours"),
        figures.expected_over(plan, replay, paid, "cost"),
        sums.agg(pl.when(costs.null_count() == 0).then(costs.sum()).name.keep()),
    ):
        table = table.join(part, on="capacity", how="left")
    used = pl.col("cu_hours")
    state = (
        pl.when(used > pl.col("cu_hours_high"))
        .then(pl.lit("above"))
        .when(used < pl.col("cu_hours_low"))
        .then(pl.lit("below"))
        .when(pl.col("cu_hours_low").is_not_null())
        .then(pl.lit("on_track"))
    )
    first = ["cu_hours", "cu_hours_low", "cu_hours_high", *COSTS, "cost_low", "cost_high"]
    table = table.filter(pl.col("capacity").is_in(list(days))).sort("capacity")
    return table.select("capacity", state.alias("state"), *first, pl.exclude("capacity", *first))


def _days_with_a_bill(telemetry: Telemetry, days: figures.Days) -> figures.Days:
    """Return each capacity's days that the bill has too, or all if it has none of them."""
    dates = telemetry.billed.days.filter("is_whole")["date"].to_list() if telemetry.billed else []
    billed = {*days_between(min(dates), max(dates))} if dates else set()
    return {name: [day for day in own if day in billed] or own for name, own in days.items()}


def _caveats(
    plan: Scenario, period: Sequence[date], paid: figures.Days, table: pl.DataFrame
) -> Iterator[Caveat]:
    if plan.expected and (names := table.filter(pl.col("state").is_null())["capacity"].to_list()):
        words = "The plan expects nothing of {names:list} for these days."
        yield Caveat("not_planned", words, Weight.WARNING, names=names)
    for name, own in paid.items():
        if len(own) < len(period):
            words = "The costs of {capacity} cover only {first:day} to {last:day}."
            yield Caveat("partly_covered", words, capacity=name, first=own[0], last=own[-1])
    if not table["billed_cost"].count():
        words = "No bill for these days was given. Add Cost Management's export to check it."
        yield Caveat("no_bill", words)


def _replay_since(telemetry: Telemetry, scenario: Scenario, day: date, as_recorded: bool) -> Replay:
    """Return a replay that begins a day early, as background work is smoothed over one."""
    recent = telemetry.since(time_at(figures.span_of([day - DAY])[0]))
    return Replay(recent, scenario, as_recorded, is_partial=True)


def _changes(replay: Replay, before: Sequence[date], period: Sequence[date]) -> pl.DataFrame:
    has_names = {"workspace", "item"} & {*replay.telemetry.columns}
    if not (before and (has_names or replay.telemetry.totals.height)):
        return pl.DataFrame()
    changes = usage_changes(replay, before, period)
    return changes.filter(pl.col("daily_cu_seconds") != pl.col("daily_cu_seconds_before"))


def review_of(
    telemetry: Telemetry,
    plan: Scenario,
    month: str | date | None,
    since_plan: bool,
    capacity: str | None,
) -> Review:
    """Return the review of a month, or of the weeks since the plan."""
    telemetry.require_replayable()
    recorded = Recorded(telemetry)
    coverage = recorded.coverage(*filter(recorded.has_usage, recorded.last_seen))
    period = reviewed_days(coverage, month, since_plan, plan.expected and plan.expected.made)
    month_before = days_between(
        period[0] - len(days_of_month(period[0] - DAY)) * DAY, period[0] - DAY
    )
    before = sorted({*covered(month_before, coverage)} - coverage.missing_dates)
    scenario, caveats = real_setup(plan, recorded, period)
    scenario = telemetry.billed.completed(scenario, telemetry.facts)
    replay = _replay_since(telemetry, scenario, [*before, *period][0], as_recorded=True)
    days = {name: covered(period, recorded.coverage(name)) for name in replay.capacities}
    if not (days := {name: own for name, own in days.items() if own}):
        raise InputError(
            f"no capacity that can be replayed has data from {period[0]} to {period[-1]}"
        )
    chosen = [name for name in chosen_capacities(replay, capacity) if name in days]
    paid = _days_with_a_bill(telemetry, days)
    lines = figures.bill_lines(replay, paid)
    table = _capacities(replay, plan.expected, days, paid, lines)
    table, lines = (each.filter(pl.col("capacity").is_in(chosen)) for each in (table, lines))

    currency = scenario.prices.currency
    recent = _replay_since(telemetry, scenario, period[0], as_recorded=False)
    today = today_of(recent.recorded, scenario)
    due: list[Caveat] = []
    for row in table.iter_rows(named=True):
        name = row["capacity"]
        due += actions.on_figures(row, currency)
        due += actions.on_threshold(replay, name, figures.span_of(period))
        if name in today and not today[name].retired:
            # A plan sizes for the growth and the peaks that it expects, and not for one month.
            due += actions.on_size(recent, today[name], row["state"] in (None, "below"))
    due += actions.on_commitments(replay, paid, as_shown(coverage.end).date())
    caveats += _caveats(plan, period, {name: paid[name] for name in chosen}, table)
    caveats += [each for each in replay.caveats if each.code not in _REPLAY_ONLY]
    changes = _changes(replay.only(chosen), before, period)
    return Review(period[0], period[-1], currency, table, lines, changes, due, caveats)
