"""The best setups, what they will cost, and how that compares with today."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from fabcore import billing, prices
from fabcore._ledger import Replay, Stretch, Trial
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.forecast import Forecast
from fabcore.analysis.plan.floor import floor_of
from fabcore.analysis.plan.judging import meets_goal
from fabcore.analysis.plan.layout import rearranged
from fabcore.analysis.plan.needs import smallest_sku
from fabcore.analysis.plan.options import options_of, summaries_of
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.search import NEAR
from fabcore.analysis.plan.tenant import Choice, Tenant, todays_sku
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario
from fabcore.timepoints import DAY_TIMEPOINTS

HEADROOM_STEPS_PCT = (2, 5, 10, 15, 20, 30, 50, 75, 100)
_NOTABLE_SHARE = 0.01


class Part(NamedTuple):
    """One capacity of a plan. `monthly_cost` holds its share of the reservation."""

    best: Scenario
    today: str | None
    monthly_cost: float | None


class Unlockable(NamedTuple):
    """A cheaper setup that is not advised until the `facts` are given, as `plan`'s parameters."""

    scenario: Scenario
    monthly_saving: float
    facts: dict[str, float]


class Advice:
    """`best` is the cheapest setup that meets the goal, or None if there is none.

    Where `at_least` is set, the input hides demand, so the real need may be larger.
    """

    def __init__(self, question: Question, capacity: str | None) -> None:
        source = question.today.telemetry
        self.goal, self.currency = question.goal, question.today.scenario.prices.currency
        self.tenant: Tenant | None = None
        self.choice: Choice | None = None
        self.busiest_cu: dict[str, float] = {}
        self.horizon_weeks = 0
        if not source.has_operations and source.series.is_empty() and source.totals.height:
            self.question, (self.best, self.busiest_cu) = question, floor_of(question, capacity)
            return
        if capacity is not None and question.rearrange:
            raise InputError("capacity: rearranging needs all capacities; pin workspaces instead")
        if capacity is not None:
            question = replace(
                question, today=question.today.only(chosen_capacities(question.today, capacity))
            )
        self.question, tenant = question, Tenant(question)
        self.tenant = tenant = rearranged(tenant) if question.rearrange else tenant
        self.choice = tenant.cheapest()
        self.best = tenant.scenario(self.choice.setups) if self.choice else None
        self.horizon_weeks = max(search.judge.weeks for search in tenant.searches.values())

    @cached_property
    def best_replay(self) -> Replay | None:
        return self.question.today.under(self.best) if self.best and self.tenant else None

    def _forecast(self, replay: Replay | None) -> Forecast | None:
        if replay is None or not self.horizon_weeks:
            return None
        self.question.progress("Pricing the coming weeks")
        return Forecast(
            replay, self.horizon_weeks, self.question.seed, ZoneInfo(self.question.timezone)
        )

    @cached_property
    def forecast(self) -> Forecast | None:
        """The coming weeks on `best`. There is none where only the history is judged."""
        return self._forecast(self.best_replay)

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """The best setup's summary over the history, as in `options`."""
        return (
            summaries_of(self.tenant, [self.best]).row(0, named=True)
            if self.tenant and self.best
            else None
        )

    @cached_property
    def _options(self) -> tuple[pl.DataFrame, list[Scenario], list[int]]:
        return options_of(self.tenant, self.choice) if self.tenant else (pl.DataFrame(), [], [])

    @property
    def options(self) -> pl.DataFrame:
        """The summaries of the setups tried, over the history, cheapest first."""
        return self._options[0]

    @property
    def scenarios(self) -> list[Scenario]:
        """The setups of `options`, in its order."""
        return self._options[1]

    @property
    def trade_off(self) -> pl.DataFrame:
        """A few options that show what more or less money buys."""
        return self.options[self._options[2]] if self.tenant else self.options

    @cached_property
    def hides_demand(self) -> bool:
        return self.tenant is None or bool(self.tenant.unthrottled.lacks)

    @cached_property
    def rests_on_pauses(self) -> bool:
        """Every replay of a series keeps its pauses, and no scenario for a series can hold them."""
        capacities = self.tenant.unthrottled.capacities.values() if self.tenant else ()
        return any(state.paused for each in capacities for state in each.states)

    @cached_property
    def gaps_hide_cost(self) -> bool:
        best = None if self.horizon_weeks else self.summary
        return bool(best and best["gap_cost"] > _NOTABLE_SHARE * best["total_cost"])

    @property
    def at_least(self) -> bool:
        return self.hides_demand or self.rests_on_pauses or self.gaps_hide_cost

    @property
    def confidence_pct(self) -> float | None:
        """The share of fresh futures in which every capacity met the goal, at the least."""
        if not (self.choice and self.horizon_weeks):
            return None
        verdicts = filter(None, (entry.verdict for entry in self.choice.entries.values()))
        return 100 - sum(100 * each.misses / each.futures for each in verdicts)

    def _monthly(
        self, replay: Replay, forecast: Forecast | None, licence_cost: float
    ) -> dict[str, float] | None:
        """Return a month's cost and its range. A capacity without a forecast goes on as it was."""
        total = (
            forecast.total
            if forecast
            else dict.fromkeys(("monthly_cost", "monthly_cost_low", "monthly_cost_high"), 0.0)
        )
        rest = replay.summary.filter(
            ~pl.col("capacity").is_in([*(forecast.projections if forecast else ()), ""])
        )["monthly_cost"]
        if rest.has_nulls() or math.isnan(total["monthly_cost"]):
            return None
        return {name: cost + float(rest.sum()) + licence_cost for name, cost in total.items()}

    @cached_property
    def costs(self) -> dict[str, float] | None:
        """The expected `monthly_cost` of the tenant, licences included, with its range."""
        if not (self.best_replay and self.choice):
            return None
        return self._monthly(self.best_replay, self.forecast, self.choice.licence_cost)

    @property
    def monthly_cost(self) -> float | None:
        return self.costs["monthly_cost"] if self.costs else None

    @property
    def most_monthly_overage_cost(self) -> float:
        """What overage would bill if every day used all of its threshold."""
        rows = (
            self.best_replay.summary.select("overage_threshold_cu_hours", "cu_hour_price").rows()
            if self.best_replay
            else []
        )
        return float(
            sum(
                billing.charge("overage", hours * prices.HOURS_PER_MONTH / 24, price)
                for hours, price in rows
            )
        )

    @cached_property
    def by_capacity(self) -> dict[str, Part]:
        """With several capacities, each one's part of `best`."""
        if (
            not (self.choice and self.best_replay)
            or len(self.choice.entries) + len(self.question.today.spans_micros) == 2
        ):
            return {}
        costs = dict(self.best_replay.summary.select("capacity", "monthly_cost").rows())
        costs |= (
            self.forecast.summary.select("capacity", "monthly_cost").rows() if self.forecast else ()
        )
        todays = {name: todays_sku(self.question.today, name) for name in costs}
        return {
            name: Part(setup, sku.name if (sku := todays[name]) else None, costs[name])
            for name, setup in self.choice.setups.items()
        }

    @cached_property
    def today_replay(self) -> Replay | None:
        """The replay of today's setup, if that is known."""
        today = self.question.today
        if self.tenant is None or not all(todays_sku(today, name) for name in today.spans_micros):
            return None
        has_overage = any(today.scenario_of(name).overage for name in today.spans_micros)
        return None if today.recorded.paid_overage and not has_overage else today

    @cached_property
    def today(self) -> dict[str, Any] | None:
        """The summary of today's setup over the history, if that setup is known."""
        if not (self.tenant and self.today_replay):
            return None
        return summaries_of(
            Tenant(self.question) if self.tenant.moves else self.tenant,
            [self.today_replay.scenario],
        ).row(0, named=True)

    @cached_property
    def today_forecast(self) -> Forecast | None:
        """The coming weeks on today's setup, unless that follows recorded pauses or resizes."""
        replay = self.today_replay
        if replay and any(
            each.scenario.sku == RECORDED and len(each.states) > 2
            for each in replay.capacities.values()
        ):
            return None
        return self._forecast(replay)

    @cached_property
    def today_monthly_cost(self) -> float | None:
        if not (self.today_replay and self.today):
            return None
        costs = self._monthly(
            self.today_replay, self.today_forecast, self.today["monthly_licence_cost"]
        )
        return costs["monthly_cost"] if costs else None

    @property
    def monthly_saving(self) -> float | None:
        """How much less than today's setup the best one is expected to cost."""
        if self.costs is None or self.today_monthly_cost is None:
            return None
        return self.today_monthly_cost - self.costs["monthly_cost"]

    @property
    def saving(self) -> float | None:
        """How much less than today's setup the best one would have cost over the history."""
        if not self.summary or not self.today or self.today["total_cost"] is None:
            return None
        return float(self.today["cost_with_licences"] - self.summary["cost_with_licences"])

    @cached_property
    def unlockable(self) -> Unlockable | None:
        """The cheaper setup that only an unknown fact rules out."""
        tenant = self.tenant
        if tenant is None or not any(
            n.kept_model_gb or n.keeps_licences for n in tenant.needs.values()
        ):
            return None
        free = tenant.cheapest(knows_all=True)
        if free is None or (self.choice and free.cost * NEAR > self.choice.cost):
            return None
        facts: dict[str, float] = {}
        for name, setup in free.setups.items():
            for fact in tenant.needs[name].unknowns(setup):
                fits_gb = (smallest_sku(setup).model_memory_gb or 0) / (
                    2
                    if tenant.needs[name].refreshes
                    or name not in tenant.unthrottled.with_operations
                    else 1
                )
                facts[fact] = 0 if fact == "viewers" else min(fits_gb, facts.get(fact, math.inf))
        return (
            Unlockable(
                tenant.scenario(free.setups),
                self.choice.cost - free.cost if self.choice else 0,
                facts,
            )
            if facts
            else None
        )

    @cached_property
    def headroom_pct(self) -> int | None:
        """How much more than the history's load still meets the goal, of the steps tried."""
        if self.best_replay is None or self.at_least:
            return None
        factors, passes = (
            [1 + step / 100 for step in HEADROOM_STEPS_PCT],
            np.ones(len(HEADROOM_STEPS_PCT), np.bool_),
        )
        for name, own in self.best_replay.capacities.items():
            work = self.best_replay.work_of(name)
            futures = [[Stretch(work.first, work.end + 1, 0, factor, factor)] for factor in factors]
            totals = work.project(
                futures,
                [Trial(own.scenario, own.states[:1] if own.scenario.autoscale else own.states)],
                [work.first, work.end + 1],
            )
            passes &= meets_goal(
                self.goal, totals, (work.end - work.first) / DAY_TIMEPOINTS, work.is_series
            )[:, 0]
        return (0, *HEADROOM_STEPS_PCT)[int(np.cumprod(passes).sum())]
