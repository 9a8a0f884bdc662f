"""The setups that were tried, the best of them, and how it compares with today."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import msgspec
import polars as pl

from fabcore import limits, skus
from fabcore._ledger import Replay
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.search import Search
from fabcore.analysis.plan.space import Space
from fabcore.billing import Licences
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS

HEADROOM_STEPS_PCT = (2, 5, 10, 15, 20, 30, 50, 75, 100)
_SHOWN_CHEAPER = 4
_NOTABLE_SHARE = 0.01
_Advice = TypeVar("_Advice", bound="Advice")


class Advice:
    """`best` is the cheapest setup that meets the goal, or None if there is none.

    `options` holds the summaries of the setups tried, cheapest first, with `meets_goal`, and
    `scenarios` holds those setups in the same order. Where `at_least` is set, the input hides
    demand or has pauses that `best` lacks, so the real need may be larger than `best`.
    """

    def __init__(self, question: Question) -> None:
        self._question, self.goal, self.licences = question, question.goal, question.licences
        today = question.today.scenario
        base = Scenario(
            skus.F_SKUS[-1].name,
            today.interactive_window,
            workload=today.workload,
            prices=today.prices,
        )
        self.space = Space(
            question.today.under(base),
            question.sizes,
            question.levers,
            self.goal,
            question.timezone,
        )
        self._search = Search(self.space, question.licences)
        tried, scenarios = self._search.run()
        unsafe = tried["meets_goal"] & tried["leaves_debt"]
        self.ruled_out = tried.filter(unsafe)
        self.options = tried.filter(~unsafe).drop("eligible", "leaves_debt")
        self.scenarios = [s for s, out in zip(scenarios, unsafe, strict=True) if not out]
        meeting = self.options["meets_goal"].arg_true()
        self.best = self.scenarios[meeting[0]] if len(meeting) else None
        capacities = self.space.unthrottled.capacities.values()
        self.hides_demand = bool(self.space.unthrottled.lacks)
        # Every replay of a series keeps its pauses, and no scenario for a series can hold them.
        self.rests_on_pauses = any(state.paused for each in capacities for state in each.states)
        best = self.summary
        self.gaps_hide_cost = bool(best and best["gap_cost"] > _NOTABLE_SHARE * best["total_cost"])
        self.at_least = self.hides_demand or self.rests_on_pauses or self.gaps_hide_cost

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """The best setup's row of `options`."""
        return self.options.filter("meets_goal").row(0, named=True) if self.best else None

    @cached_property
    def best_replay(self) -> Replay | None:
        return self._question.today.under(self.best) if self.best else None

    @cached_property
    def closest(self) -> dict[str, Any] | None:
        """Where no setup meets the goal, the row of `options` that users would feel least."""
        position = self._closest_position
        return None if position is None else self.options.row(position, named=True)

    @cached_property
    def closest_replay(self) -> Replay | None:
        if (position := self._closest_position) is None:
            return None
        return self._question.today.under(self.scenarios[position])

    @property
    def _closest_position(self) -> int | None:
        if self.best or self.options.is_empty():
            return None
        felt = ("rejected", "delayed", "throttled_minutes", "position")
        return int(self.options.with_row_index("position").sort(felt)["position"][0])

    @cached_property
    def today(self) -> dict[str, Any] | None:
        """The summary of today's setup under the same workload, if that setup is known."""
        today = self._question.today
        scenario, recorded = today.scenario, today.recorded
        if scenario.sku == RECORDED and not all(map(recorded.has_sizes, today.spans_micros)):
            return None
        if recorded.paid_overage and not scenario.overage:
            return None
        return self._search.judge([scenario]).row(0, named=True)

    @property
    def today_replay(self) -> Replay | None:
        """The replay of today's setup, if that is known."""
        return self._question.today if self.today else None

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
    def by_capacity(self: _Advice) -> dict[str, _Advice]:
        """With several capacities, a plan for each on its own. `best` is one setup for all."""
        names, question = self.space.unthrottled.capacities, self._question
        if len(names) == 1:
            return {}
        # Viewers and a reservation that is already held belong to no one capacity.
        unreserved = msgspec.structs.replace(question.today.scenario.prices, reserved_cu=0)
        today = question.today.under(question.today.scenario.replace(prices=unreserved))
        alone = replace(question, licences=Licences())
        return {name: type(self)(replace(alone, today=today.only([name]))) for name in names}
