"""The best setups, and how they compare with today's."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fabcore import billing, prices, skus
from fabcore._ledger import Stretch, Trial
from fabcore.analysis.plan.affording import affordable
from fabcore.analysis.plan.budget import Budget
from fabcore.analysis.plan.judging import MOST_CONFIDENCE_PCT, meets_goal
from fabcore.analysis.plan.layout import rearranged
from fabcore.analysis.plan.needs import limit_of, smallest_sku
from fabcore.analysis.plan.options import Options, options_of
from fabcore.analysis.plan.outlook import Baseline, Outlook
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.search import NEAR
from fabcore.analysis.plan.tenant import Tenant
from fabcore.scenario import Scenario
from fabcore.timepoints import DAY_TIMEPOINTS

_HEADROOM_STEPS_PCT = (2, 5, 10, 15, 20, 30, 50, 75, 100)
# Less than this share of the bill changes no decision.
_NOTABLE_SHARE = 0.01


class Part(NamedTuple):
    """One capacity of a plan. `monthly_cost` holds its share of the reservation."""

    best: Scenario
    today: str | None
    monthly_cost: float | None


class Unlockable(NamedTuple):
    """A cheaper setup that is not advised until the `facts` are given, as `plan`'s parameters."""

    scenario: Scenario
    monthly_saving: float | None
    facts: dict[str, float]


class Advice:
    """The search's result. `choice` and `chosen` are None if no setup meets the goal."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.currency = question.today.scenario.prices.currency
        self._unmoved = Tenant(question)
        self.tenant = rearranged(self._unmoved) if question.rearrange else self._unmoved
        self.weeks = max(search.judge.weeks for search in self.tenant.searches.values())
        self.baseline = Baseline(self._unmoved, self.weeks)
        choice = self.tenant.cheapest()
        self.budget = choice and Budget(self.tenant, choice)
        #: The budget of the cheapest setup, whether or not it is within the limit.
        self.cheapest = self.budget
        if self.budget and question.max_monthly_cost is not None:
            self.budget = affordable(self.tenant, self.budget, question.max_monthly_cost)
        self.choice = self.budget and self.budget.choice
        self.best = self.choice and self.tenant.scenario(self.choice.setups)
        self.chosen = self.best and Outlook(
            self.tenant, question.today.under(self.best), self.weeks
        )

    @property
    def today(self) -> Outlook | None:
        return self.baseline.outlook

    @cached_property
    def options(self) -> Options:
        return options_of(self.tenant, self.choice)

    @cached_property
    def parts(self) -> dict[str, Part]:
        if not (self.choice and self.chosen):
            return {}
        todays = {name: self.question.todays_sku(name) for name in self.choice.setups}
        return {
            name: Part(setup, (sku := todays[name]) and sku.name, self.chosen.capacity_costs[name])
            for name, setup in self.choice.setups.items()
        }

    @property
    def has_several(self) -> bool:
        """Whether there is more than one capacity, today or in the plan."""
        return len({*self.tenant.names, *self.question.today.spans_micros}) > 1

    @cached_property
    def rests_on_pauses(self) -> bool:
        """Every replay of a series keeps its pauses, and no scenario for a series can hold them."""
        capacities = self.tenant.unthrottled.capacities.values()
        return any(state.paused for each in capacities for state in each.states)

    @cached_property
    def gap_cost(self) -> float:
        """What the gaps hide of the history's cost, where that is what the plan shows."""
        if self.weeks or not self.chosen:
            return 0
        cost = self.chosen.summary["gap_cost"]
        return cost if cost > _NOTABLE_SHARE * self.chosen.summary["total_cost"] else 0

    @property
    def at_least(self) -> bool:
        return bool(self.tenant.unthrottled.lacks or self.rests_on_pauses or self.gap_cost)

    @property
    def confidence_pct(self) -> float | None:
        """The share of fresh futures in which every capacity met the goal, at the least."""
        if not (self.choice and self.weeks):
            return None
        verdicts = filter(None, (entry.verdict for entry in self.choice.entries.values()))
        missed_pct = sum(100 * each.misses / each.futures for each in verdicts)
        return min(100 - missed_pct, MOST_CONFIDENCE_PCT)

    @property
    def most_monthly_overage_cost(self) -> float:
        """What overage would bill if every day used all of its threshold."""
        if not self.chosen:
            return 0
        rows = self.chosen.replay.summary
        daily = billing.charge("overage", rows["overage_threshold_cu_hours"], rows["cu_hour_price"])
        return float(daily.sum()) * prices.HOURS_PER_MONTH / 24

    @property
    def monthly_saving(self) -> float | None:
        """How much less than today's setup the best one is expected to cost."""
        today, best = (each and each.monthly_cost for each in (self.baseline, self.chosen))
        return None if today is None or best is None else today - best

    @property
    def saving(self) -> float | None:
        """How much less than today's setup the best one would have cost over the history."""
        if not (self.chosen and self.today) or self.today.summary["total_cost"] is None:
            return None
        if any(
            math.isnan(self.question.contract_price(name) or 0) for name in self.question.accounts
        ):
            return None
        today, best = (each.summary["cost_with_licences"] for each in (self.today, self.chosen))
        return float(today - best)

    @cached_property
    def todays_risk(self) -> float:
        """The highest chance that a capacity is throttled on today's setup."""
        forecast = self.today and self.today.forecast
        return max(forecast.summary["throttling_probability"]) if forecast else 0

    @property
    def is_today(self) -> bool:
        """Whether the best setups are those in place."""
        todays = {name: self.question.keepable_setup(name) for name in self.question.accounts}
        return self.choice is not None and self.choice.setups == todays

    @cached_property
    def keeps_today(self) -> bool:
        """Whether a setup that the question ruled out is in place, safe and cheaper."""
        today = self.question.today
        is_ending = any(map(self.question.contract_end, self.question.accounts))
        if round(self.monthly_saving or 0) >= 0 or not self.today or is_ending or self.is_today:
            return False
        for name, needs in self._unmoved.needs.items():
            sku = (own := self.question.todays_sku(name)) and skus.f_sku_of(own.cu)
            on_demand = today.scenario_of(name).on_demand
            if sku and any(needs.broken_by(Scenario(sku.name, on_demand=on_demand))):
                return False
        return self.today.summary["meets_goal"] and self.todays_risk <= self.question.risk

    @cached_property
    def unlockable(self) -> Unlockable | None:
        """The cheaper setup that only an unknown fact rules out."""
        tenant = self.tenant
        if not any(each.kept_sku or each.keeps_licences for each in tenant.needs.values()):
            return None
        free = tenant.cheapest(knows_all=True)
        if free is None or (self.choice and free.cost * NEAR > self.choice.cost):
            return None
        facts: dict[str, float] = {}
        for name, setup in free.setups.items():
            needs = tenant.needs[name]
            may_refresh = needs.refreshes or name not in tenant.unthrottled.with_operations
            fits_gb = limit_of(smallest_sku(setup), "model_memory_gb") / (2 if may_refresh else 1)
            for fact in needs.unknowns(setup):
                facts[fact] = 0 if fact == "viewers" else min(fits_gb, facts.get(fact, math.inf))
        saving = self.choice.cost - free.cost if self.choice else 0
        by_use = [
            each.usage_cost for own in (free, self.choice) if own for each in own.entries.values()
        ]
        is_known = not (self.question.is_brief and max(by_use) >= _NOTABLE_SHARE * saving)
        return (
            Unlockable(tenant.scenario(free.setups), saving if is_known else None, facts)
            if facts
            else None
        )

    @cached_property
    def headroom_pct(self) -> int | None:
        """How much more than the history's load still meets the goal, of the steps tried."""
        if not self.chosen or self.at_least or self.question.is_new:
            return None
        factors = [1 + step / 100 for step in _HEADROOM_STEPS_PCT]
        passes = np.ones(len(factors), np.bool_)
        for name, own in self.chosen.replay.capacities.items():
            work = self.chosen.replay.work_of(name)
            futures = [[Stretch(work.first, work.end + 1, 0, factor, factor)] for factor in factors]
            trial = Trial(own.scenario, own.states[:1] if own.scenario.autoscale else own.states)
            totals = work.project(futures, [trial], [work.first, work.end + 1])
            days = (work.end - work.first) / DAY_TIMEPOINTS
            passes &= meets_goal(
                self.tenant.searches[name].judge.goal, totals, days, work.is_series
            )[:, 0]
        return (0, *_HEADROOM_STEPS_PCT)[int(np.cumprod(passes).sum())]
