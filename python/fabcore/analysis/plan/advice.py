"""The best setups, and how they compare with today's."""

from functools import cached_property
from math import ceil, inf, isnan
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import Stretch, Trial
from fabcore.analysis.plan.budget import Budget, top_of
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.layout import rearranged
from fabcore.analysis.plan.needs import limit_of, smallest_sku
from fabcore.analysis.plan.outlook import Baseline, Options, Outlook
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.search import NEAR, threshold_cu_hours
from fabcore.analysis.plan.tenant import Tenant
from fabcore.billing import charge
from fabcore.scenario import Scenario
from fabcore.timepoints import DAY_TIMEPOINTS

_HEADROOM_STEPS_PCT = (2, 5, 10, 15, 20, 30, 50, 75, 100)
# Less than this share of the bill changes no decision.
_NOTABLE_SHARE = 0.01
PURCHASES = {"region": pl.String, "cu": pl.Int64, "start": pl.Date, "end": pl.Date}
PURCHASES["yearly_cost"] = pl.Float64
_OVERAGE = {"capacity": pl.String, "threshold_cu_hours": pl.Float64, "quota_cu": pl.Int64}
_RISKS = ("bad_month_cost", "most_daily_cost", "third_cu_hours", "third_miss_probability")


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
        self.currency = question.prices.currency
        self._unmoved = Tenant(question)
        self.tenant = rearranged(self._unmoved) if question.rearrange else self._unmoved
        self.weeks = self.tenant.weeks
        self.baseline = Baseline(self._unmoved)
        choice = self.tenant.cheapest()
        #: The best budget, or the one that comes nearest where none is within the limit.
        self.nearest = self.budget = Budget(self.tenant, choice) if choice else None
        if self.budget and (most_cost := question.max_monthly_cost) is not None:
            self.nearest = self.budget.within(most_cost)
            self.budget = self.nearest if top_of(self.nearest.costs) <= most_cost else None
        self.choice = choice = self.budget.choice if self.budget else None
        self.best = self.tenant.scenario(choice.setups) if choice else None
        self.chosen = Outlook(self.tenant, self.best, self.weeks) if self.best else None
        #: Whether there is more than one capacity, today or in the plan.
        self.has_several = len({*self.tenant.names, *question.accounts}) > 1
        self.viewers = round(choice.licence_cost / (question.viewer_price or 1)) if choice else 0
        #: The capacities under a contract whose price is not given.
        self.unpriced = [n for n in question.accounts if isnan(question.contract_price(n) or 0)]
        todays = {name: question.keepable_setup(name) for name in question.accounts}
        #: Whether the best setups are those in place.
        self.is_today = self.choice is not None and self.choice.setups == todays
        states = (s for each in self.tenant.unthrottled.capacities.values() for s in each.states)
        #: Every replay of a series keeps its pauses, and no scenario for a series can hold them.
        self.rests_on_pauses = any(state.paused for state in states)
        unexplained_cu = sum(each.unexplained_cu for each in self.tenant.needs.values())
        self.hides_demand = bool(unexplained_cu or self.tenant.unthrottled.lacks)

    @cached_property
    def options(self) -> Options:
        return Options(self.tenant, self.choice, self.confidence_pct)

    @property
    def parts(self) -> dict[str, Part]:
        costs = self.chosen.capacity_costs if self.chosen else {}
        setups = self.choice.setups if self.choice else {}
        todays = {name: sku.name for name in setups if (sku := self.question.todays_sku(name))}
        return {name: Part(setup, todays.get(name), costs[name]) for name, setup in setups.items()}

    @property
    def purchases(self) -> pl.DataFrame:
        prices = {pool.region: pool.yearly_cu_price for pool in self.tenant.pools}
        bought = self.budget.purchases if self.budget else []
        rows = [(p.region, p.cu, p.start, p.end, p.cu * prices[p.region]) for p in bought]
        return pl.DataFrame(rows, PURCHASES, orient="row")

    @cached_property
    def overage(self) -> pl.DataFrame:
        """What each threshold needs and may bill, and the risk of keeping it to a third."""
        rows = []
        for name, (setup, *_) in self.parts.items():
            if self.budget and (cu_hours := threshold_cu_hours(setup)):
                judge = self.tenant.judges[name]
                # Above a third of the daily CU-hours, Microsoft advises the next SKU.
                third = min(skus.sku(setup.sku).cu_hours_per_day / 3, cu_hours)
                lower = setup.replace(overage={"threshold_cu_hours": third})
                (verdict,) = judge([lower], Round.CONFIRMED if third == cu_hours else Round.CHOSEN)
                costs = self.budget.bad_month([name]), charge("overage", cu_hours, judge.price)
                risk = 1 - judge.confidence_pct(verdict) / 100
                rows.append((name, cu_hours, ceil(cu_hours / 24), *costs, third, risk))
        return pl.DataFrame(rows, _OVERAGE | dict.fromkeys(_RISKS, pl.Float64), orient="row")

    @cached_property
    def gap_cost(self) -> float:
        """What the gaps hide of the history's cost, where that is what the plan shows."""
        if self.weeks or not self.chosen:
            return 0
        cost = self.chosen.summary["gap_cost"]
        return cost if cost > _NOTABLE_SHARE * self.chosen.summary["total_cost"] else 0

    @property
    def at_least(self) -> bool:
        return bool(self.hides_demand or self.rests_on_pauses or self.gap_cost)

    @property
    def confidence_pct(self) -> float | None:
        """The share of fresh futures in which every capacity met the goal, at the least."""
        if not (self.choice and self.weeks):
            return None
        missed_pct = round(100 * sum(entry.risk for entry in self.choice.entries.values()), 6)
        judges = self.tenant.judges.values()
        return min(100 - missed_pct, *(judge.most_confidence_pct for judge in judges))

    @property
    def monthly_saving(self) -> float | None:
        """How much less than today's setup the best one is expected to cost."""
        today = self.baseline.monthly_cost
        best = self.chosen.monthly_cost if self.chosen else None
        return None if today is None or best is None else today - best

    @property
    def saving(self) -> float | None:
        """How much less than today's setup the best one would have cost over the history."""
        outlooks = filter(None, (self.baseline.outlook, self.chosen))
        costs = [each.summary["cost_with_licences"] for each in outlooks]
        return None if len(costs) < 2 or None in costs or self.unpriced else costs[0] - costs[1]

    @cached_property
    def keeps_today(self) -> bool:
        """Whether a setup that the question ruled out is in place, safe and cheaper."""
        today = self.baseline.outlook
        is_ending = any(map(self.question.contract_end, self.question.accounts))
        if round(self.monthly_saving or 0) >= 0 or not today or is_ending or self.is_today:
            return False
        setups = {name: own.setup for name, own in self.question.accounts.items()}
        fits = not any(any(self._unmoved.needs[n].broken_by(s)) for n, s in setups.items() if s)
        return fits and today.summary["meets_goal"] and self.baseline.risk <= self.question.risk

    @cached_property
    def unlockable(self) -> Unlockable | None:
        """The cheaper setup that only an unknown fact rules out."""
        tenant = self.tenant
        if not any(each.kept_sku or each.keeps_licences for each in tenant.needs.values()):
            return None
        free = tenant.cheapest(Round.CHOSEN, knows_all=True)
        if free is None or (self.choice and free.cost * NEAR > self.choice.cost):
            return None
        facts: dict[str, float] = {}
        for name, setup in free.setups.items():
            needs = tenant.needs[name]
            may_refresh = needs.refreshes or name not in tenant.unthrottled.with_operations
            fits_gb = limit_of(smallest_sku(setup), "model_memory_gb") / (2 if may_refresh else 1)
            for fact in needs.unknowns(setup):
                facts[fact] = 0 if fact == "viewers" else min(fits_gb, facts.get(fact, inf))
        saving = self.choice.cost - free.cost if self.choice else 0
        # A few minutes give a monthly saving only where charges by use play no part in it.
        entries = (*free.entries.values(), *(self.choice or free).entries.values())
        is_scaled = max(each.usage_cost for each in entries) > _NOTABLE_SHARE * saving
        known = None if is_scaled and self.question.is_brief else saving
        return Unlockable(tenant.scenario(free.setups), known, facts) if facts else None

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
            passes &= self.tenant.judges[name].goal.is_met_in(totals, days, work.is_series)[:, 0]
        return (0, *_HEADROOM_STEPS_PCT)[int(np.cumprod(passes).sum())]
