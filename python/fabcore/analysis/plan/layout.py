"""Which workspaces to move. Layouts are judged by replaying the sum of their workspaces' cells."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from fabcore import billing, prices
from fabcore._ledger import Stretch, Trial, Work, joined
from fabcore.analysis.forecast import FUTURES
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.question import NEW_NAMES
from fabcore.analysis.plan.search import NEAR
from fabcore.analysis.plan.tenant import Tenant
from fabcore.errors import InputError
from fabcore.scenario import CapacityState, Scenario, check_names
from fabcore.skus import Sku
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_SECONDS

# Five weeks hold a month end.
_MOST_DAYS = 35
# Up to this many layouts, all are tried. Beyond it, each step of a descent replays only a few.
_MOST_LAYOUTS = 70_000
_MOST_PER_STEP = 16
# A move must save this share of the bill to be worth making.
_MOVE_SHARE = 0.001
_IMPOSSIBLE = 1e12
# Some coming day will be busier than any that was seen.
_BUSY_DAY = 1.1
# The capacity of each unit.
Layout = tuple[str, ...]


class Unit(NamedTuple):
    """Work that moves as one: a workspace, or everything that is pinned to a capacity."""

    workspace: str | None
    home: str
    work: Work
    mean_cu: float
    least_cu: int
    viewers: frozenset[str]


class Layouts:
    """The ways to place the workspaces of a tenant, each in its own region."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._question = question = tenant.question
        replay = tenant.unthrottled
        if replay.with_operations != tenant.names or "workspace" not in replay.telemetry.columns:
            problem = "it needs operations with workspaces on every capacity"
            raise InputError(problem, parameter="rearrange")
        known = replay.telemetry.names("workspace")
        check_names([n for n in question.pinned if not known.meant_by(n)], known.shown, "pinned")
        pinned = {name for typed in question.pinned for name in known.meant_by(typed)}
        self._movable = sorted(tenant.homes.keys() - pinned)
        self._sizes = [sku for sku in question.sizes if sku.cu]
        works = defaultdict(list)
        for (home, workspace), work in replay.work_by("workspace").items():
            works[home, workspace if workspace in self._movable else ""].append(work)
        self._end = max(own[0].end for own in works.values())
        first = min(own[0].first for own in works.values())
        self._first = max(first, self._end - _MOST_DAYS * DAY_TIMEPOINTS)
        self._units = [self._unit(*place, *joined([works[place]])) for place in sorted(works)]
        self._most = question.max_capacities or len(tenant.names) + 2
        # A capacity with a goal or a contract of its own neither takes nor gives workspaces.
        self._regions = {
            name: prices.region_key(tenant.region_of(name))
            for name in tenant.names
            if name not in question.goals and not question.contract_end(name)
        }
        taken = {name.lower() for name in question.today.recorded.last_seen} | {*tenant.names}
        fresh = (name for name in NEW_NAMES if name not in taken)
        for region in sorted(set(self._regions.values())):
            self._regions |= dict.fromkeys(islice(fresh, min(self._most - 1, 2)), region)
        self._growth = 1.0
        self._cost = cache(self._cheapest_sku_cost)

    def _unit(self, home: str, workspace: str, work: Work) -> Unit:
        rows = self._tenant.work.filter(capacity=home)
        is_movable = rows["workspace"].is_in([*self._movable, ""]).fill_null(False)
        own = rows.filter(workspace=workspace) if workspace else rows.filter(~is_movable)
        needs = self._tenant.needs_for(own, [home])
        if "on_demand" not in self._question.without:
            needs = needs._replace(spark_vcores=0, warehouse_cu=0)
        fits = (sku.cu for sku in self._sizes if not needs.objection(Scenario(sku.name)))
        seconds = max(self._end - self._first, DAY_TIMEPOINTS) * TIMEPOINT_SECONDS
        mean_cu = work.demand_cu_seconds([self._first, self._end]).sum() / seconds
        least_cu = next(fits, self._sizes[-1].cu)
        return Unit(workspace or None, home, work, mean_cu, least_cu, needs.viewers)

    def _overage_cu(self, work: Work, sku: Sku, mean_cu: float) -> float:
        """Return the mean CU that overage pays for, or infinity if the goal is missed."""
        future = [Stretch(self._first, self._end, 0, self._growth, self._growth)]
        marks = [self._first, self._end + DAY_TIMEPOINTS]
        days = (self._end - self._first) / DAY_TIMEPOINTS
        has_overage = "overage" not in self._question.without
        goal = self._question.goal
        for threshold in (0,) * (goal.allows_throttling or not has_overage) + (1e9,) * has_overage:
            trial = Trial(Scenario(sku.name), [CapacityState(self._first, sku, False, threshold)])
            totals = work.project([future], [trial], marks)
            if threshold:
                return max(totals["overage"].item() / (days * 86_400), mean_cu - sku.cu)
            if mean_cu <= sku.cu and goal.is_met_in(totals, days, False).item():
                return 0
        return math.inf

    def _cheapest_sku_cost(self, group: frozenset[int], is_exact: bool) -> float:
        """Return a month on the cheapest SKU for these units, or a bound from their mean load."""
        question = self._question
        units = [self._units[number] for number in group]
        mean_cu = sum(unit.mean_cu for unit in units) * self._growth
        cu_month_price = question.f_price(units[0].home) * prices.HOURS_PER_MONTH
        may_reserve = self._tenant.pool_of[units[0].home].may_reserve
        discount = question.prices.reservation_discount_pct / 100 * may_reserve
        viewers = len(frozenset[str]().union(*(unit.viewers for unit in units)))
        viewers = viewers if question.viewers is None else min(viewers, question.viewers)

        def cost_on(sku: Sku, overage_cu: float) -> float:
            rent = sku.cu * cu_month_price * (1 - discount)
            licences = viewers * (question.viewer_price or 0) * (sku.cu < billing.LICENCE_CU)
            return rent + licences + billing.charge("overage", overage_cu, cu_month_price)

        least_cu = max(mean_cu * ("overage" in question.without), *(u.least_cu for u in units))
        bounds = {s: cost_on(s, max(mean_cu - s.cu, 0)) for s in self._sizes if s.cu >= least_cu}
        best = _IMPOSSIBLE if is_exact else min(bounds.values(), default=_IMPOSSIBLE)
        for work in joined([[unit.work for unit in units]]) if is_exact else ():
            for sku in sorted(bounds, key=bounds.__getitem__):
                if bounds[sku] < best:
                    best = min(best, cost_on(sku, self._overage_cu(work, sku, mean_cu)))
        return best

    def _total(self, layout: Layout, is_exact: bool) -> float:
        groups = defaultdict(list)
        for number, place in enumerate(layout):
            groups[place].append(number)
        cost = sum(self._cost(frozenset(each), is_exact) for each in groups.values())
        excess = max(len(groups) - self._most, 0)
        return cost * (1 + _MOVE_SHARE * len(self._moves(layout))) + _IMPOSSIBLE * excess

    def _moves(self, layout: Layout) -> dict[str, str]:
        places = zip(self._units, layout, strict=True)
        return {str(unit.workspace): place for unit, place in places if place != unit.home}

    def _cheapest(self, best: Layout, others: Iterable[Layout], most: int | None) -> Layout:
        """Return the cheapest layout by branch and bound, after replaying at `most` so many."""
        least = self._total(best, True)
        for bound, layout in sorted((self._total(each, False), each) for each in others)[:most]:
            if bound < least and (cost := self._total(layout, True)) < least:
                best = layout
                least = cost
        return best

    def proposal(self, growth: float) -> dict[str, str]:
        """Return the workspaces to move, with their new capacity, for a multiple of the load."""
        self._question.progress("Trying where workspaces could go")
        self._growth = growth
        self._cost.cache_clear()
        layout = tuple(unit.home for unit in self._units)
        choices = [[u.home, *(self._others(u.home) if u.workspace else ())] for u in self._units]
        if math.prod(map(len, choices)) <= _MOST_LAYOUTS:
            return self._moves(self._cheapest(layout, product(*choices), None))
        for source in [*self._regions] * 3:
            layout = self._cheapest(layout, self._steps_from(source, layout), _MOST_PER_STEP)
        return self._moves(layout)

    def _others(self, source: str) -> list[str]:
        region = self._regions.get(source)
        return [name for name, own in self._regions.items() if own == region and name != source]

    def _steps_from(self, source: str, layout: Layout) -> Iterator[Layout]:
        """Yield layouts in which a capacity's largest or smallest workspaces go to one other."""
        own = [n for n, place in enumerate(layout) if place == source and self._units[n].workspace]
        own.sort(key=lambda number: -self._units[number].mean_cu)
        counts = {round(each) for each in np.geomspace(1, len(own), 9)} if own else ()
        parts = {frozenset(p) for n in counts for p in (own[:n], own[-n:], own[n:], own[n - 1 : n])}
        # Empty capacities are all alike, so one of them will do.
        spare = [name for name in self._others(source) if name not in layout][1:]
        for target, part in product({*self._others(source)} - {*spare}, parts):
            yield tuple(target if number in part else place for number, place in enumerate(layout))


def _growths(tenant: Tenant) -> list[float]:
    """Return multiples of the history's load to lay out for. A whole plan then judges each."""
    if not (demands := [judge.demand for judge in tenant.judges.values() if judge.weeks]):
        return [1.0, NEAR]
    ahead = np.array([7.0 * tenant.weeks])
    levels = [demand.levels(FUTURES, tenant.question.seed, ahead) for demand in demands]
    percentiles = np.percentile(levels, (50, 100 - 100 * tenant.question.risk, 99))
    return [max(level, 1) * _BUSY_DAY for level in percentiles]


def rearranged(tenant: Tenant) -> Tenant:
    """Return the tenant with the moves that save the most, or as it is if none saves enough."""
    most = tenant.question.max_capacities or math.inf
    proposals = map(Layouts(tenant).proposal, _growths(tenant))
    distinct = dict.fromkeys(tuple(moves.items()) for moves in proposals if moves)
    others = (Tenant(tenant.question, dict(moves), tenant) for moves in distinct)
    if not (allowed := [each for each in (tenant, *others) if len(each.names) <= most]):
        problem = f"pinned workspaces and regions need more than {most}"
        raise InputError(problem, parameter="max_capacities")

    def cost(each: Tenant) -> float:
        choice = each.cheapest(Round.CHOSEN)
        handicap = NEAR + _MOVE_SHARE * len(each.moves) if each.moves else 1
        return choice.cost * handicap if choice else math.inf

    return min(allowed, key=cost)
