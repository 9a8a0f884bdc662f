"""`plan`, and what it returns."""

import os
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from fabcore import limits, skus
from fabcore._ledger.replayer import Replayer
from fabcore._util import output
from fabcore.analysis.plan import sentences
from fabcore.analysis.plan.goal import Goal
from fabcore.analysis.plan.search import Licences, Search
from fabcore.analysis.plan.space import LEVERS, Space
from fabcore.errors import InputError, suggestion
from fabcore.replaying import replay_with
from fabcore.report.reportable import Reportable
from fabcore.result import Result
from fabcore.scenario import RECORDED, Scenario, ScenarioLike, as_scenario
from fabcore.scenario.checks import check_timezone
from fabcore.telemetry import load
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS

HEADROOM_STEPS_PCT = (2, 5, 10, 15, 20, 30, 50, 75, 100)
_SHOWN_CHEAPER = 4
_NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class _Question:
    replayer: Replayer
    goal: Goal
    today: Scenario
    sizes: list[skus.Sku]
    levers: list[str]
    licences: Licences
    timezone: str


class Plan(Reportable):
    """`best` is the cheapest setup that meets the goal, or None if there is none.

    `options` holds the summaries of the setups tried, cheapest first, with `meets_goal`, and
    `scenarios` holds those setups in the same order. Where `at_least` is set, the input hides
    demand or has pauses that `best` lacks, so the real need may be larger than `best`.
    """

    def __init__(self, question: _Question) -> None:
        self._question, self.goal, self.licences = question, question.goal, question.licences
        today = question.today
        base = Scenario(
            skus.F_SKUS[-1].name,
            today.interactive_window,
            workload=today.workload,
            prices=today.prices,
        )
        self.space = Space(
            question.replayer, base, question.sizes, question.levers, self.goal, question.timezone
        )
        self._search = Search(self.space, question.licences)
        tried, scenarios = self._search.run()
        unsafe = tried["meets_goal"] & tried["leaves_debt"]
        self.ruled_out = tried.filter(unsafe)
        self.options = tried.filter(~unsafe).drop("eligible", "leaves_debt")
        self.scenarios = [s for s, out in zip(scenarios, unsafe, strict=True) if not out]
        meeting = self.options["meets_goal"].arg_true()
        self.best = self.scenarios[meeting[0]] if len(meeting) else None
        jobs = self.space.unthrottled.jobs
        self.hides_demand = any(
            job.missing or (job.commitments and not job.commitments.has_gauges) for job in jobs
        )
        # Every replay of a series keeps its pauses, and no scenario for a series can hold them.
        self.rests_on_pauses = any(state.paused for job in jobs for state in job.states)
        best = self.summary
        self.gaps_hide_cost = bool(best and best["gap_cost"] > _NOTABLE_SHARE * best["total_cost"])
        self.at_least = self.hides_demand or self.rests_on_pauses or self.gaps_hide_cost

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """The best setup's row of `options`."""
        return self.options.filter("meets_goal").row(0, named=True) if self.best else None

    @cached_property
    def result(self) -> Result | None:
        """The replay of the best setup."""
        return replay_with(self._question.replayer, self.best) if self.best else None

    @cached_property
    def closest(self) -> dict[str, Any] | None:
        """Where no setup meets the goal, the row of `options` that users would feel least."""
        position = self._closest_position
        return None if position is None else self.options.row(position, named=True)

    @cached_property
    def closest_result(self) -> Result | None:
        if (position := self._closest_position) is None:
            return None
        return replay_with(self._question.replayer, self.scenarios[position])

    @property
    def _closest_position(self) -> int | None:
        if self.best or self.options.is_empty():
            return None
        felt = ("rejected", "delayed", "throttled_minutes", "position")
        return int(self.options.with_row_index("position").sort(felt)["position"][0])

    @cached_property
    def today(self) -> dict[str, Any] | None:
        """The summary of today's setup under the same workload, if that setup is known."""
        question = self._question
        if question.today.sku == RECORDED and not all(
            question.replayer.recorded.has_sizes(name) for name in self.space.unthrottled.capacities
        ):
            return None
        if question.replayer.recorded.paid_overage and not question.today.overage:
            return None
        return self._search.judge([question.today]).row(0, named=True)

    @cached_property
    def today_result(self) -> Result | None:
        """The replay of today's setup, if that is known."""
        return replay_with(self._question.replayer, self._question.today) if self.today else None

    @property
    def keeps_today(self) -> bool:
        """Whether today's setup meets the goal and costs no more than the best one found."""
        today, best, saving = self.today, self.summary, self.saving
        if not today or not best or saving is None:
            return False
        return bool(today["eligible"] and saving + today["gap_cost"] - best["gap_cost"] < 0.005)

    @property
    def saving(self) -> float | None:
        """How much less than today's setup the best one costs over the data, licences included."""
        if not self.summary or not self.today or self.today["total_cost"] is None:
            return None
        return float(self.today["cost_with_licences"] - self.summary["cost_with_licences"])

    @property
    def saving_pct(self) -> float | None:
        """The saving as a share of today's cost."""
        if self.saving is None or not self.today or not self.today["cost_with_licences"]:
            return None
        return float(100 * self.saving / self.today["cost_with_licences"])

    @cached_property
    def headroom_pct(self) -> int | None:
        """The further growth, of the steps tried, up to which the best setup meets the goal."""
        if self.best is None or self.at_least:
            return None
        workload, passed = self.best.workload, 0
        for step in HEADROOM_STEPS_PCT:
            growth_pct = (100 + workload.growth_pct) * (1 + step / 100) - 100
            grown = msgspec.structs.replace(
                workload, growth_pct=min(growth_pct, limits.MAX_GROWTH_PCT)
            )
            if not self._search.judge([self.best.replace(workload=grown)])["eligible"].item():
                break
            passed = step
        return passed

    @cached_property
    def with_long_windows(self) -> dict[str, Any] | None:
        """The best setup's summary if interactive work is smoothed as long as Microsoft allows."""
        if self.best is None or self.space.is_series:
            return None
        longest = self.best.replace(interactive_window=LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
        return self._search.judge([longest]).row(0, named=True)

    @cached_property
    def trade_off(self) -> pl.DataFrame:
        """A few options that show what more or less money buys, cheapest first."""
        options = self.options.with_row_index("position")
        col = pl.col
        pain = pl.coalesce(col("delayed") + 10 * col("rejected"), col("throttled_minutes"))
        front = options.filter(pain < pain.cum_min().shift(fill_value=float("inf")))
        best = options.filter("meets_goal")["position"].head(1)
        cheaper = front.filter(col("position") < (best[0] if len(best) else options.height))
        # Each step down is about four times as painful as the one before.
        steps = cheaper.group_by(pain.cast(pl.Float64).log(4).floor().alias("step")).agg(
            col("position").min()
        )
        kinds = [(bool(s.overage), bool(s.on_demand), bool(s.schedule)) for s in self.scenarios]
        meeting = options.with_columns(kind=pl.Series([str(kind) for kind in kinds])).filter(
            "meets_goal"
        )
        shown = [
            *steps["position"].sort().tail(_SHOWN_CHEAPER),
            *meeting.unique("kind", keep="first")["position"],
            *front.filter(col("position") >= (best[0] if len(best) else 0))["position"].tail(1),
        ]
        return self.options[sorted(set(shown))]

    @cached_property
    def by_capacity(self) -> "dict[str, Plan]":
        """With several capacities, a plan for each on its own. `best` is one setup for all."""
        names, question = self.space.unthrottled.capacities, self._question
        if len(names) == 1:
            return {}
        # Viewers and a reservation that is already held belong to no one capacity.
        unreserved = msgspec.structs.replace(question.today.prices, reserved_cu=0)
        alone = replace(
            question, licences=Licences(), today=question.today.replace(prices=unreserved)
        )
        return {name: Plan(replace(alone, replayer=question.replayer.only(name))) for name in names}

    @cached_property
    def answer(self) -> str:
        return sentences.answer(self)

    @cached_property
    def notes(self) -> list[str]:
        return sentences.notes(self)

    def write_scenario(self, path: str | os.PathLike[str]) -> None:
        """Write `best` as a scenario file, under a comment that says what it was chosen for."""
        if self.best is None:
            raise InputError(f"{path}: no setup meets the goal, so there is nothing to write")
        comment = "".join(f"# {line}\n" for line in textwrap.wrap(self.answer, 98))
        output.write_text(comment + self.best.to_toml(), path)

    def _page(self) -> str:
        from fabcore.report import pages

        return pages.plan_page(self)

    def _repr_html_(self) -> str:
        from fabcore.report import pages

        return pages.plan_display(self)

    def __repr__(self) -> str:
        return f"<fabcore.Plan: {self.answer}>"


def plan(
    telemetry: Any,
    max_delayed_pct: float | None = None,
    max_rejected_pct: float | None = None,
    growth_pct: float = 0,
    max_throttled_minutes: float | None = None,
    *,
    min_sku: str = "F2",
    max_sku: str = "F8192",
    today: ScenarioLike = None,
    without: Collection[str] = (),
    capacity: str | None = None,
    viewers: int | None = None,
    viewer_monthly_price: float | None = None,
    schedule_timezone: str = "UTC",
) -> Plan:
    """Find the cheapest F setup that meets a goal: by default, no operation delayed or rejected.

    `today` is the setup to compare with (by default the recorded one); its workload and prices
    hold for every setup. `without` rules out levers: "overage", "reservation",
    "surge_protection", "on_demand" or "schedules".
    """
    goal = Goal.from_limits(max_delayed_pct, max_rejected_pct, max_throttled_minutes)
    current = as_scenario(today)
    if growth_pct:
        current = current.replace(
            workload=msgspec.structs.replace(current.workload, growth_pct=growth_pct)
        )
    sizes = [s for s in skus.F_SKUS if skus.sku(min_sku).cu <= s.cu <= skus.sku(max_sku).cu]
    if not sizes:
        raise InputError(f"min_sku: got {min_sku}, which is larger than max_sku ({max_sku})")
    ruled_out = [without] if isinstance(without, str) else without
    for lever in ruled_out:
        if lever not in LEVERS:
            raise InputError(f'without: got "{lever}"; use {", ".join(LEVERS)}')
    if (viewers is None) != (viewer_monthly_price is None):
        raise InputError("viewers: give both the number of viewers and their monthly price")
    licences = Licences(viewers or 0, viewer_monthly_price or 0)
    if not (0 <= licences.viewers <= 10**9 and 0 <= licences.monthly_price <= 10**9):
        raise InputError(f"viewers: got {viewers} at {viewer_monthly_price}; use 0 or more")
    check_timezone(schedule_timezone, "schedule_timezone")

    replayer = Replayer(load(telemetry))
    if capacity is not None:
        any_size = current.replace(sku=sizes[0].name)
        names = [job.capacity for job in replayer.jobs(any_size, replayer.folded(any_size))]
        if capacity not in names:
            raise InputError(
                f'capacity: the telemetry has no "{capacity}".{suggestion(capacity, names)}'
            )
        replayer = replayer.only(capacity)
    levers = [lever for lever in LEVERS if lever not in ruled_out]
    return Plan(_Question(replayer, goal, current, sizes, levers, licences, schedule_timezone))
