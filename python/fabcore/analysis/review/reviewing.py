"""A review, from the replay of what really ran."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.attribution import usage_changes
from fabcore.analysis.review import actions, figures, period
from fabcore.analysis.review.sentences import summary, told
from fabcore.analysis.review.setup import Setup
from fabcore.answers import Answer, Scope, Table
from fabcore.dates import DAY
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.telemetry import Recorded, Telemetry, today_of
from fabcore.timepoints import time_at
from fabcore.wording import Caveat, as_shown

# The review weighs sizes and thresholds itself, and starts its replay early enough.
_REPLAY_ONLY = {"first_day_low", "controls_as_recorded"}
_REPLAY_ONLY |= {"overage_quota", "overage_above_next_sku", "next_sku_cheaper"}
_CHANGES = dict.fromkeys(("capacity", "workspace", "item"), "")
_CHANGES |= {"daily_cu_seconds_before": "CU-seconds a day, before", "daily_cu_seconds": "Now"}
_CHANGES |= {"runs_factor": "Runs", "cost_factor": "Cost of a run", "since": ""}
_RATIO = (pl.col("daily_cu_seconds") / pl.col("daily_cu_seconds_before")).fill_nan(1)
# Months differ by this much through their mix of weekdays alone.
_NOISE_SHARE = 0.1


class Review(Answer):
    """A `period` such as "April 2026", or the weeks since a plan, from `first_day` to `last_day`.

    `capacities` has a row each, `lines` the bill beside the replay, `changes` the items by how
    much their use moved, and `actions` what to do now, each with a `code` and a `sentence`.
    """

    caveats: list[Caveat]
    _PAGE = "review.html"
    _JSON_KEYS = ("first_day", "last_day", "currency", "action_due")

    def __init__(
        self, telemetry: Telemetry, plan: Scenario, when: period.When, capacity: str | None
    ) -> None:
        telemetry.check()
        telemetry.require_replayable()
        recorded = Recorded(telemetry)
        spans = {n: recorded.coverage(n) for n in filter(recorded.has_usage, recorded.last_seen)}
        coverage = recorded.coverage(*spans)
        dates = period.reviewed_days(coverage, when, plan.expected.made if plan.expected else None)
        self.first_day = dates[0]
        self.last_day = dates[-1]
        is_month = dates == period.days_of_month(dates[0])
        self.period = f"{dates[0]:%B %Y}" if is_month else f"{dates[0]} to {dates[-1]}"

        def since(day: date) -> Telemetry:
            return telemetry.since(time_at(period.span_of([day])[0]))

        setup = Setup(plan, Recorded(since(dates[0])), spans, dates)
        # Background work is smoothed over a day, so the replay begins a day early.
        replay = Replay(since(dates[0] - DAY), setup.scenario, as_recorded=True, is_partial=True)
        self.currency = setup.scenario.prices.currency
        days = {name: period.covered(dates, spans[name]) for name in replay.capacities}
        # Days whose data is lost would make any use look low.
        known = {name: sorted({*own} - spans[name].missing_dates) for name, own in days.items()}
        if not (days := {name: own for name, own in days.items() if known[name]}):
            raise InputError(f"{self.period}: no capacity of known size has a day of data")
        paid = period.paid_days(days, telemetry.billed.days)
        lines = figures.bill_lines(replay, paid)
        table = figures.capacities(replay, setup, {n: known[n] for n in days}, paid, lines)
        chosen = telemetry.names("capacity").chosen(capacity, table["capacity"].to_list())
        self.capacities = table = table.filter(pl.col("capacity").is_in(chosen))
        self.lines = lines.filter(pl.col("capacity").is_in(chosen))
        self.changes = pl.DataFrame(schema=dict.fromkeys(_CHANGES, pl.Float64))
        before = period.month_before(dates[0], coverage)
        if before and (telemetry.has_operations or telemetry.totals.height):
            both = Replay(since(before[0]), setup.scenario, as_recorded=True, is_partial=True)
            self.changes = usage_changes(both.only(chosen), before, dates)

        self.actions = [*actions.on_figures(table, self.currency)]
        self.caveats = setup.caveats
        enforced = replay.under(setup.scenario, as_recorded=False)
        today = today_of(replay.recorded, setup.scenario)
        judged = table.drop_nulls("cu_hours")["capacity", "state", "throttled_minutes"]
        for name, state, throttled_minutes in judged.rows():
            if throttled_minutes and name in setup.without_overage:
                self.caveats += [told("no_overage_billed", capacity=name)]
            if not today[name].retired:
                self.actions += actions.on_threshold(replay, name, days)
                # A plan sizes for the growth and the peaks that it expects, and not for one month.
                may_shrink = state in (None, "below") and not throttled_minutes
                self.actions += actions.on_size(enforced, today[name], may_shrink)
            if (count := min(len(known[name]), len(paid[name]))) < len(dates):
                self.caveats += [told("partly_covered", capacity=name, days=count, of=len(dates))]
            if plan.expected and not state:
                self.caveats += [told("not_planned", capacity=name)]
        self.actions += actions.on_commitments(replay, paid, as_shown(coverage.end).date())
        self.action_due = bool(self.actions)
        self.caveats += [] if table["billed_cost"].count() else [told("no_bill")]
        self.caveats += [each for each in replay.caveats if each.code not in _REPLAY_ONLY]

    def _answer(self) -> str:
        return summary(self.period, self.capacities, self.actions, self.currency)

    def _tables(self) -> Iterator[Table]:
        shown = {"capacity": "", "state": "", "cu_hours": "", "cu_hours_range": "Expected"}
        shown |= {"throttled_minutes": "", "replayed_cost": "Cost", "cost_range": "Expected"}
        if not self.capacities["state"].count():
            shown = {k: v for k, v in shown.items() if k != "state" and not k.endswith("_range")}
        yield Table("capacities", self.capacities, shown, money_decimals=0, most_rows=200)
        texts = {"code": pl.String, "action": pl.String}
        todo = pl.DataFrame([*map(tuple, self.actions)], texts, orient="row")
        yield Table("actions", todo, ["action"], "What to do", is_list=True, most_rows=200)
        costs = dict(zip(figures.COSTS, ("Replayed", "Billed", "Unexplained"), strict=True))
        billed = self.lines.filter(pl.col("line") != "storage").drop_nulls("billed_cost")
        shown = {"capacity": "", "line": "", **costs}
        title = "The bill against the replay, storage apart"
        yield Table("lines", self.lines, shown, title, view=billed, totals=figures.COSTS)
        moved = self.changes.filter((_RATIO - 1).abs() > _NOISE_SHARE)
        moved = moved.group_by("capacity", maintain_order=True).head(5)
        title = "What changed most since the month before"
        yield Table("changes", self.changes, _CHANGES, title, view=moved)

    def _scope(self) -> Scope:
        return Scope(self.currency, *map(time_at, period.span_of([self.first_day, self.last_day])))
