"""A setup for each capacity, with the reservations and licences that they cause together."""

import math
from collections.abc import Mapping
from datetime import date
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl
from msgspec.structs import replace

from fabcore import billing, skus
from fabcore.analysis.plan.judging import SHARED_KEYS, Judge, Round
from fabcore.analysis.plan.needs import Needs, limited_work, needs_of, smallest_sku
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.reserving import Pool, Setups, by_region, shrinkage_of
from fabcore.analysis.plan.search import Entry, Search
from fabcore.billing import LICENCE_CU
from fabcore.scenario import F_CONTROLS, RECORDED, Prices, Reservation, Scenario
from fabcore.skus import Sku

# A year's commitment takes four weeks of data, or two working weeks that hold a month end.
RESERVES_FROM_DAYS = 27
_RESERVES_WITH_MONTH_END_FROM_DAYS = 9.5
_MOST_PASSES = 3


class Choice(NamedTuple):
    """`cost` is a month's, with the reservations and the licences."""

    entries: Mapping[str, Entry]
    licence_cost: float
    cost: float

    @property
    def setups(self) -> Setups:
        return {name: entry.setup for name, entry in self.entries.items()}


class Tenant:
    """The capacities with some workspaces moved. Those that `before` has unchanged are reused."""

    def __init__(
        self, question: Question, moves: Mapping[str, str] = {}, before: "Tenant | None" = None
    ) -> None:
        self.question = question
        self.moves = moves
        today = question.today
        shared = {key: getattr(today.scenario, key) for key in SHARED_KEYS}
        shared["placement"] = {
            name: target
            for name, target in today.scenario.placement.items()
            if not moves.keys() & {*today.telemetry.names("workspace").meant_by(name)}
        } | dict(moves)
        # Every setup is priced afterwards, at its own capacity's price.
        shared["prices"] = {"cu_hour": 1}
        self.unthrottled = today.under(Scenario.from_dict({"sku": skus.F_SKUS[-1].name, **shared}))
        self.names = list(self.unthrottled.capacities)
        #: The capacity of each workspace that ran on only one, where workspaces may move.
        self.homes: dict[str, str] = before.homes if before else self._homes()
        touched = {*moves.values(), *(self.homes[workspace] for workspace in moves)}
        self.searches: dict[str, Search] = {}
        self.needs: dict[str, Needs] = {}
        for name in self.names:
            if before and name not in touched and len(self.names) <= len(before.names) + 1:
                self.searches[name] = before.searches[name]
                self.needs[name] = before.needs[name]
                continue
            sources = self.sources(name)
            judge = Judge(question, self.unthrottled.only([name]), name, sources)
            kept = None if name in touched else question.keepable_setup(name)
            self.searches[name] = Search(judge, question.risk / len(self.names), kept)
            work = self.work.filter(capacity=name)
            self.needs[name] = self.needs_for(work, sources, judge.may_serve_models)

    def _homes(self) -> dict[str, str]:
        if not self.question.rearrange or "workspace" not in self.unthrottled.telemetry.columns:
            return {}
        pairs = self.unthrottled.sums(["workspace"]).select("workspace", "capacity").drop_nulls()
        return dict(pairs.unique("workspace", keep="none").sort("workspace").rows())

    @cached_property
    def work(self) -> pl.DataFrame:
        return limited_work(self.unthrottled)

    def sources(self, name: str) -> list[str]:
        """Return today's capacities whose work this one has, itself first."""
        others = sorted(self.homes[each] for each, target in self.moves.items() if target == name)
        return [each for each in dict.fromkeys([name, *others]) if each in self.question.accounts]

    def needs_for(self, work: pl.DataFrame, sources: list[str], may_serve: bool = False) -> Needs:
        """Return the needs of some of the work of these capacities."""
        question = self.question
        model_gb = question.largest_model_gb
        if model_gb is None:
            elsewhere = self.homes.keys() - set(work["workspace"])
            sizes = [gb for place, gb in question.models_on(sources) if place not in elsewhere]
            model_gb = None if None in sizes else max(sizes, default=None)
        hosts = {self.homes.get(each, sources[0]) for each in work.filter("model")["workspace"]}
        todays = [sku for each in hosts or sources if (sku := question.todays_sku(each))]
        needs = needs_of(work, todays, model_gb, may_serve)
        if len(sources) == 1 and (setup := question.accounts[sources[0]].setup):
            needs = needs.within(setup, 1 + question.today.scenario.workload.growth_pct / 100)
        is_licensed = bool(todays) and all(sku.cu < LICENCE_CU for sku in todays)
        viewers = frozenset() if is_licensed else needs.viewers
        count = len(viewers) if question.viewers is None else question.viewers
        is_unpriced = count > 0 and question.viewer_price is None and not is_licensed
        is_uncounted = needs.keeps_licences and question.viewers is None
        return needs._replace(viewers=viewers, keeps_licences=is_unpriced or is_uncounted)

    @cached_property
    def _viewed(self) -> list[str]:
        """The capacities that the question's viewers use: those with Power BI, on F64 or more."""
        served = [name for name, own in self.needs.items() if own.serves_models or own.viewers]
        names = served or self.names
        sizes = {name: map(self.question.todays_sku, self.sources(name)) for name in names}
        free = [name for name in names if any(sku and sku.cu >= LICENCE_CU for sku in sizes[name])]
        return free or names

    def viewers_to_license(self, sizes: Mapping[str, Sku]) -> int:
        below = [name for name, sku in sizes.items() if sku.cu < LICENCE_CU]
        if self.question.viewers is not None:
            return self.question.viewers if set(below) & set(self._viewed) else 0
        return len(frozenset[str]().union(*(self.needs[name].viewers for name in below)))

    def licence_cost(self, setups: Setups) -> float:
        sizes = {name: smallest_sku(setup) for name, setup in setups.items()}
        return self.viewers_to_license(sizes) * (self.question.viewer_price or 0)

    @cached_property
    def may_reserve(self) -> bool:
        is_allowed = "reservation" not in self.question.without and not self.question.is_new
        return is_allowed and any(
            own.days
            >= (_RESERVES_WITH_MONTH_END_FROM_DAYS if own.month_ends else RESERVES_FROM_DAYS)
            for own in (search.judge.coverage for search in self.searches.values())
        )

    def region_of(self, name: str) -> str | None:
        """Return a capacity's region as the plan spells it, or None if it is not known."""
        pool = next(each for each in self.pools if name in each.members)
        return pool.region if self._known_region(name) else None

    def _known_region(self, name: str) -> Any:
        return self.question.accounts[self.sources(name)[0]].region.value

    @cached_property
    def _regions(self) -> tuple[dict[str | None, list[str]], Prices]:
        sizes = {
            name: sku.cu if (sku := self.question.todays_sku(name)) else 0 for name in self.names
        }
        regions = {name: self._known_region(name) for name in self.names}
        return by_region(regions, sizes, self.question.today.scenario.prices)

    @cached_property
    def pools(self) -> list[Pool]:
        members, given = self._regions
        pools = []
        for region, names in members.items():
            judges = {name: self.searches[name].judge for name in names}
            demands = [judge.demand for judge in judges.values() if judge.weeks]
            pool = Pool(
                region,
                given,
                self.question.start,
                {name: judge.price for name, judge in judges.items()},
                [name for name in names if self.may_reserve and not judges[name].pauses_by_hand],
                shrinkage_of(demands if self.may_reserve else [], self.question.seed),
            )
            pools.append(pool)
        return pools

    def purchases(self, setups: Setups, starts: Mapping[str, date] = {}) -> list[Reservation]:
        bought = (each for pool in self.pools for each in pool.purchases(setups, starts))
        return sorted(bought, key=lambda each: each.start or date.min)

    def yearly_cost(self, purchase: Reservation) -> float:
        return next(pool for pool in self.pools if pool.region == purchase.region).yearly_cost(
            purchase.cu
        )

    def fixed_cost(self, setups: Setups) -> float:
        """Return what a month of the planned capacity and the licences costs."""
        return sum(pool.monthly_cost(setups) for pool in self.pools) + self.licence_cost(setups)

    def choice_of(self, entries: Mapping[str, Entry]) -> Choice:
        setups = {name: entry.setup for name, entry in entries.items()}
        cost = self.fixed_cost(setups) + sum(entry.usage_cost for entry in entries.values())
        return Choice(dict(sorted(entries.items())), self.licence_cost(setups), cost)

    def cheapest(self, knows_all: bool = False, last: Round = Round.CONFIRMED) -> Choice | None:
        """Return the best setups. With `knows_all`, unknown facts are taken to allow anything."""
        # Shared viewers pay once however many capacities go below F64, so both ways are tried.
        has_viewers = self.question.viewers or any(each.viewers for each in self.needs.values())
        ways = (True, False) if has_viewers and len(self.names) > 1 else (True,)
        choices = [self._improved(knows_all, last, counts_licences) for counts_licences in ways]
        return min(filter(None, choices), key=lambda choice: choice.cost, default=None)

    def _improved(self, knows_all: bool, last: Round, counts_licences: bool) -> Choice | None:
        """Return setups that no change to one capacity makes cheaper, by coordinate descent."""
        chosen: dict[str, Entry] = {}
        loads = {
            name: own.judge.demand.work.cells.cu_seconds for name, own in self.searches.items()
        }

        def cost(setups: Setups, pool: Pool) -> float:
            return pool.monthly_cost(setups) + counts_licences * self.licence_cost(setups)

        def added_cost(
            name: str, others: Setups, pool: Pool, base: float, setup: Scenario
        ) -> float:
            needs = self.needs[name]
            if any(needs.broken_by(setup)) or (not knows_all and any(needs.unknowns(setup))):
                return math.inf
            return max(cost({**others, name: setup}, pool) - base, 0)

        for _ in range(_MOST_PASSES if len(self.names) > 1 else 1):
            before = {name: entry.setup for name, entry in chosen.items()}
            for name in sorted(self.names, key=lambda name: -loads[name]):
                self.question.progress(f"Trying setups for {name}")
                others = {other: entry.setup for other, entry in chosen.items() if other != name}
                pool = next(each for each in self.pools if name in each.members)
                added = partial(added_cost, name, others, pool, cost(others, pool))
                if (entry := self.searches[name].cheapest(added, last)) is None:
                    return None
                chosen[name] = entry
            if before == {name: entry.setup for name, entry in chosen.items()}:
                break
            counts_licences = True
        return self.choice_of(chosen)

    def prices_with(self, purchases: list[Reservation]) -> Prices:
        """Return today's prices with these reservations too, and without any contract."""
        given = replace(self.question.today.scenario.prices, monthly=None, end=None)
        are_now = all(each.start == self.question.start for each in purchases)
        if len(self.pools) == 1 and are_now and not given.reservations:
            return replace(given, reserved_cu=given.reserved_cu + sum(p.cu for p in purchases))
        # Without a start, the first purchases also hold in a replay of the history.
        new = (replace(p, start=None) if p.start == self.question.start else p for p in purchases)
        return replace(given, reserved_cu=0, reservations=(*self._regions[1].held, *new))

    def scenario(self, setups: Setups) -> Scenario:
        """Return the one scenario that holds these setups, their reservations and the moves."""
        shared = {key: getattr(self.unthrottled.scenario, key) for key in SHARED_KEYS}
        shared["prices"] = self.prices_with(self.purchases(setups))
        general_price = billing.cu_hour_price(skus.F_SKUS[0], shared["prices"])
        own: dict[str, dict[str, Any]] = {}
        for name, setup in setups.items():
            own[name] = {
                key: getattr(setup, key) or None for key in ("sku", *F_CONTROLS, "schedule")
            }
            own[name]["region"] = self.region_of(name)
            if (price := self.searches[name].judge.price) != general_price:
                own[name]["prices"] = {"cu_hour": price}
        if len(setups) == 1:
            ((name, setup),) = setups.items()
            shared["prices"] = replace(shared["prices"], **own[name].get("prices", {}))
            return setup.replace(**shared, region=own[name]["region"])
        largest = max(map(smallest_sku, setups.values()), key=lambda sku: sku.cu)
        general = largest.name if shared["workload"].merge_capacities else RECORDED
        return Scenario.from_dict({"sku": general, "capacities": own, **shared})
