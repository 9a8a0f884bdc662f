"""Finds one capacity's cheapest setup that meets the goal.

Throttling is not monotonic: a rejection now can spare many later. So nothing is bisected. The
setup that looks cheapest always goes on to the next round, until one is confirmed.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from fabcore import billing, prices, skus
from fabcore.analysis.plan.judging import Judge, Round, Verdict
from fabcore.analysis.plan.needs import largest_sku, moved_of
from fabcore.analysis.plan.space import Candidate, Space
from fabcore.scenario import Scenario

# Of setups this close in cost, the simpler one wins.
NEAR = 1.03
_UNLIMITED_CU_HOURS = 1e9
# A threshold costs nothing until used. Twice the futures' peak ran out in 3 of 44 real cases.
_AMPLE_FACTOR = 3
# This is the threshold that new capacities start with.
_LEAST_DAILY_SHARE = 0.25
_LOWER_THRESHOLDS = (0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Setups that are screened together share the drawing of each future.
_TOGETHER = 24
# A bound on a setup's cost takes only this share of the expected demand as sure.
_LEAST_DEMAND = 0.85


class Entry(NamedTuple):
    """A setup as far as it has been tried. Costs are a month's, and `risk` is a share."""

    setup: Scenario
    fixed_cost: float
    usage_cost: float
    stage: Round = Round.UNTRIED
    risk: float = 0

    @property
    def cost(self) -> float:
        return self.fixed_cost + self.usage_cost


@lru_cache(maxsize=4096)
def with_overage(setup: Scenario, cu_hours: float) -> Scenario:
    """Return the setup with that threshold, rounded up to two significant digits."""
    digits = min(2, 1 - math.floor(math.log10(max(cu_hours, 0.01))))
    rounded = round(math.ceil(max(cu_hours, 0.01) * 10.0**digits) / 10.0**digits, digits)
    return setup.replace(overage={"threshold_cu_hours": min(rounded, _UNLIMITED_CU_HOURS)})


def kind_of(setup: Scenario) -> tuple[bool, ...]:
    """Return whether a setup has overage, on-demand billing, a schedule and autoscale."""
    return tuple(map(bool, (setup.overage, moved_of(setup), setup.schedule, setup.autoscale)))


def threshold_cu_hours(setup: Scenario) -> float:
    return (setup.overage and setup.overage.threshold_cu_hours) or 0


def with_ample_overage(setup: Scenario, verdict: Verdict) -> Scenario:
    if threshold_cu_hours(setup) < _UNLIMITED_CU_HOURS:
        return setup
    least = _LEAST_DAILY_SHARE * skus.sku(setup.sku).cu_hours_per_day
    return with_overage(setup, max(_AMPLE_FACTOR * verdict.peak_overage_cu_hours, least))


class Search:
    """`risk` is the share of futures that may miss the goal. `today` is tried too, if given."""

    def __init__(self, judge: Judge, today: Scenario | None) -> None:
        self.judge = judge
        self.space = Space(judge)
        self.risk = judge.question.risk
        self._today = today
        weeks = 7 * np.arange(judge.weeks, dtype=float)
        level = judge.demand.levels(32, judge.question.seed, weeks).mean() if judge.weeks else 1
        self._sure = _LEAST_DEMAND * min(float(level), 1)
        self._extras = [Candidate(today)] if today else []
        # By size and kind, the overage threshold that setups must stay below.
        self._ceilings: dict[object, float] = {}
        self._changing = cache(self.space.changing_sizes)

    def rein_in(self, setup: Scenario, by_threshold: bool) -> None:
        """From now on, halve the threshold of setups of this size and kind, or leave them out."""
        cu_hours = threshold_cu_hours(setup) if by_threshold else 0
        self._ceilings[setup.sku, kind_of(setup)] = cu_hours
        self._extras += [Candidate(with_overage(setup, cu_hours / 2))] if cu_hours else []

    def passes(self, verdict: Verdict, stage: Round = Round.CONFIRMED) -> bool:
        # A few futures cannot tell a small risk from none, so the early rounds allow one miss.
        is_early = stage < Round.CONFIRMED and verdict.futures > 1
        return verdict.risk <= max(self.risk, is_early / verdict.futures) + 1e-9

    def cheapest(self, fixed_cost: Callable[[Scenario], float], last: Round) -> Entry | None:
        """Return the best setup. `fixed_cost` is infinite for one that may not be advised."""
        entries = self._entries([*self.space.fixed_sizes, *self._extras], fixed_cost)
        first = self._settle(entries, Round.SCREENED)
        leader = first.setup if first else Scenario(skus.F_SKUS[-1].name)
        for on_demand in dict.fromkeys([leader.on_demand, None]):
            entries += self._entries(self._changing(leader.sku, on_demand), fixed_cost)
        return self._settle(entries, last)

    def _entries(self, candidates: list[Candidate], cost: Callable[..., float]) -> list[Entry]:
        """Return each allowed setup with and without overage, at the least that it can cost."""
        judge = self.judge
        # A few days can get by on debt.
        is_long = judge.weeks > 0 or judge.coverage.days > 7
        must_serve = 0 in (judge.goal.max_rejected_pct, judge.goal.max_throttled_minutes)
        entries = []
        for setup, on_demand_cost, cu_hours in candidates:
            if (fixed := cost(setup)) == math.inf:
                continue
            served = largest_sku(setup).cu * prices.HOURS_PER_MONTH
            unserved = max(self._sure * cu_hours - served, 0) * (must_serve and is_long)
            pauses = any(entry.action for entry in setup.schedule)
            least = billing.charge("pause" if pauses else "overage", unserved, judge.price)
            least += self._sure * on_demand_cost
            if pauses or not unserved:
                entries.append(Entry(setup, fixed, least))
            if "overage" not in judge.question.without and setup.sku != skus.F0.name:
                entries.append(Entry(with_overage(setup, _UNLIMITED_CU_HOURS), fixed, least))
        return [each for each in entries if self._is_allowed(each.setup)]

    def _is_allowed(self, setup: Scenario) -> bool:
        return threshold_cu_hours(setup) < self._ceilings.get((setup.sku, kind_of(setup)), math.inf)

    def _simplicity(self, entry: Entry) -> tuple[float, ...]:
        """Overage needs no upkeep, so it is worth having wherever any future needs it."""
        setup = entry.setup
        upkeep = 2 * bool(setup.schedule) + 3 * bool(setup.autoscale) + bool(setup.surge_protection)
        upkeep += len(setup.on_demand.experiences) if setup.on_demand else setup.sku == skus.F0.name
        # Today's setup comes first while it is safe, and last once it is not.
        rank = (1 if entry.risk else -1) * (setup == self._today)
        # Autoscale acts only after the load has risen, and overage covers the minutes between.
        is_odd = bool(setup.overage) != bool(setup.autoscale)
        return rank, upkeep, entry.risk > 0, is_odd, round(entry.cost, 6), skus.sku(setup.sku).cu

    def _settle(self, entries: list[Entry], last: Round) -> Entry | None:
        """Try the entries, in place, until the best has passed the `last` round."""
        while entries:
            entries.sort(key=lambda each: each.cost)
            lead = entries[0]
            if lead.stage >= min(last, Round.CHOSEN):
                near = (each for each in entries if each.cost <= NEAR * entries[0].cost + 1e-9)
                lead = min(near, key=self._simplicity)
            if lead.stage >= last:
                return lead
            untried = [n for n, each in enumerate(entries) if each.stage == Round.UNTRIED]
            places = untried[:_TOGETHER] if lead.stage == Round.UNTRIED else [entries.index(lead)]
            batch = [entries.pop(place) for place in reversed(places)]
            stage = Round(lead.stage + 1)
            verdicts = self.judge([each.setup for each in batch], stage)
            for entry, verdict in zip(batch, verdicts, strict=True):
                entries += self._after(entry, stage, verdict)
        return None

    def _after(self, entry: Entry, stage: Round, verdict: Verdict) -> list[Entry]:
        if not self.passes(verdict, stage):
            return []
        usage_cost = entry.usage_cost if stage == Round.CONFIRMED else verdict.usage_cost
        setup = with_ample_overage(entry.setup, verdict) if stage == Round.CHOSEN else entry.setup
        entries = [Entry(setup, entry.fixed_cost, usage_cost, stage, verdict.risk)]
        peak = verdict.peak_overage_cu_hours
        is_open = threshold_cu_hours(setup) == _UNLIMITED_CU_HOURS and peak > 0
        if is_open and self.judge.goal.allows_throttling:
            # Where some throttling is allowed, a lower threshold saves money.
            for share in _LOWER_THRESHOLDS[:: 3 if self.judge.weeks else 1]:
                least = max(entry.usage_cost, share * usage_cost)
                entries.append(Entry(with_overage(setup, share * peak), entry.fixed_cost, least))
        return entries
