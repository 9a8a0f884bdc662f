"""A setup for each capacity, with the reservations and licences that they cause together."""

import math
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from msgspec.structs import replace

from fabcore import billing, skus
from fabcore.analysis.plan.judging import SHARED_KEYS, Judge, Round
from fabcore.analysis.plan.needs import Needs, limited_work, needs_of, smallest_sku
from fabcore.analysis.plan.question import Question, controls_of
from fabcore.analysis.plan.reserving import Setups, pools_of
from fabcore.analysis.plan.search import Entry, Search
from fabcore.scenario import RECORDED, Prices, Reservation, Scenario
from fabcore.telemetry import today_of

_MOST_PASSES = 3


class Choice(NamedTuple):
    """`cost` is a month's, with the reservations and the licences."""

    entries: Mapping[str, Entry]
    setups: Setups
    licence_cost: float
    cost: float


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
        self.homes: dict[str, str] = before.homes if before else {}
        if question.rearrange and not before and "workspace" in today.telemetry.columns:
            pairs = self.unthrottled.sums(["workspace"])["workspace", "capacity"].drop_nulls()
            self.homes = dict(pairs.unique("workspace", keep="none").rows())
        touched = {*moves.values(), *(self.homes[workspace] for workspace in moves)}
        self.work = limited_work(self.unthrottled)
        self.searches: dict[str, Search] = {}
        self.needs: dict[str, Needs] = {}
        for name in self.names:
            if before and name not in touched:
                self.searches[name] = before.searches[name]
                self.needs[name] = before.needs[name]
                continue
            sources = self.sources(name)
            judge = Judge(question, self.unthrottled.only([name]), name, sources)
            kept = None if name in touched else question.keepable_setup(name)
            self.searches[name] = Search(judge, kept)
            # A series does not say what it serves, but interactive use is nearly always Power BI.
            work = judge.demand.work
            may_serve = judge.is_series and work.demand_cu_seconds([work.first, work.end])[0, 0] > 1
            self.needs[name] = self.needs_for(self.work.filter(capacity=name), sources, may_serve)
        self.judges = {name: search.judge for name, search in self.searches.items()}
        self.weeks = max(judge.weeks for judge in self.judges.values())
        self.pools, self.held = pools_of(list(self.judges.values()))
        self.pool_of = {name: pool for pool in self.pools for name in pool.judges}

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
            accounts = today_of(question.today.recorded)
            models = pl.concat(accounts[name].models for name in question.origins(sources))
            sizes = [gb for at, gb in models["workspace", "model_gb"].rows() if at not in elsewhere]
            model_gb = None if None in sizes else max(sizes, default=None)
        hosts = {self.homes.get(each, sources[0]) for each in work.filter("model")["workspace"]}
        todays = [sku for each in hosts or sources if (sku := question.todays_sku(each))]
        needs = needs_of(work, todays, model_gb, may_serve)
        if len(sources) == 1 and (setup := question.accounts[sources[0]].setup):
            needs = needs.within(setup, 1 + question.today.scenario.workload.growth_pct / 100)
            if "operations_incomplete" in question.today.only(sources).lacks:
                needs = needs._replace(unexplained_cu=smallest_sku(setup).cu)
        is_licensed = bool(todays) and not needs.has_free_viewers
        viewers = frozenset() if is_licensed else needs.viewers
        count = len(viewers) if question.viewers is None else question.viewers
        is_unpriced = count > 0 and question.viewer_price is None and not is_licensed
        is_uncounted = needs.keeps_licences and question.viewers is None
        return needs._replace(viewers=viewers, keeps_licences=is_unpriced or is_uncounted)

    def viewers_to_license(self, sizes: Mapping[str, skus.Sku]) -> int:
        """Return how many viewers need a licence that they lack today, on these SKUs."""
        below = {name for name, sku in sizes.items() if sku.cu < billing.LICENCE_CU}
        if self.question.viewers is None:
            return len(frozenset[str]().union(*(self.needs[name].viewers for name in below)))
        # A given number of viewers use the capacities with Power BI, by preference the free ones.
        served = {name for name, own in self.needs.items() if own.serves_models or own.viewers}
        viewed = served or set(self.names)
        free = {name for name in viewed if self.needs[name].has_free_viewers}
        return self.question.viewers if below & (free or viewed) else 0

    def licence_cost(self, setups: Setups) -> float:
        sizes = {name: smallest_sku(setup) for name, setup in setups.items()}
        return self.viewers_to_license(sizes) * (self.question.viewer_price or 0)

    def region_of(self, name: str) -> str | None:
        """Return a capacity's region as the plan spells it, or None if it is not known."""
        return self.judges[name].region and self.pool_of[name].region

    def waiting_risk(self, name: str) -> float:
        """Return the chance that a contract's SKU misses the goal, or 1 if it is no way to wait."""
        sku = self.question.todays_sku(name)
        if not (sku and self.question.contract_end(name)) or self.needs[name].unexplained_cu:
            return 1
        alike = Scenario(f"F{2 ** int(math.log2(sku.cu))}")
        return self.judges[name]([alike], Round.CHOSEN)[0].risk

    def purchases(self, setups: Setups, starts: Mapping[str, date] = {}) -> list[Reservation]:
        bought = (each for pool in self.pools for each in pool.purchases(setups, starts))
        return sorted(bought, key=lambda each: each.start or date.min)

    def fixed_cost(self, setups: Setups) -> float:
        """Return what a month of the planned capacity and the licences costs."""
        return sum(pool.monthly_cost(setups) for pool in self.pools) + self.licence_cost(setups)

    def cheapest(self, last: Round = Round.CONFIRMED, knows_all: bool = False) -> Choice | None:
        """Return the best setups. With `knows_all`, unknown facts are taken to allow anything."""
        # Shared viewers pay once however many capacities go below F64, so both ways are tried.
        has_viewers = self.question.viewers or any(each.viewers for each in self.needs.values())
        ways = (True, False) if has_viewers and len(self.names) > 1 else (True,)
        choices = [self._improved(knows_all, last, counts_licences) for counts_licences in ways]
        return min(filter(None, choices), key=lambda choice: choice.cost, default=None)

    def _improved(self, knows_all: bool, last: Round, counts_licences: bool) -> Choice | None:
        """Return setups that no change to one capacity makes cheaper, by coordinate descent."""
        chosen: dict[str, Entry] = {}
        setups: Setups = {}
        by_load = sorted(self.names, key=lambda n: -self.judges[n].demand.work.cells.cu_seconds)

        def cost(name: str, setups: Setups) -> float:
            licences = counts_licences * self.licence_cost(setups)
            return self.pool_of[name].monthly_cost(setups) + licences

        def added_cost(name: str, others: Setups, known: Any, setup: Scenario) -> float:
            if (sizes := (setup.sku, setup.schedule)) not in known:
                known[sizes] = max(cost(name, {**others, name: setup}) - cost(name, others), 0)
            return math.inf if self.needs[name].objection(setup, knows_all) else known[sizes]

        for _ in range(_MOST_PASSES if len(self.names) > 1 else 1):
            for name in by_load:
                self.question.progress(f"Trying setups for {name}")
                others = {other: entry.setup for other, entry in chosen.items() if other != name}
                # Each may take the risk that the others leave. Those to come keep an equal share.
                share = self.question.risk / len(self.names)
                taken = (chosen[n].risk if n in chosen else share for n in by_load if n != name)
                self.searches[name].risk = self.question.risk - sum(taken)
                added = partial(added_cost, name, others, {})
                if (entry := self.searches[name].cheapest(added, last)) is None:
                    return None
                chosen[name] = entry
            if setups == (setups := {name: chosen[name].setup for name in sorted(chosen)}):
                break
            counts_licences = True
        total = self.fixed_cost(setups) + sum(entry.usage_cost for entry in chosen.values())
        return Choice(chosen, setups, self.licence_cost(setups), total)

    def prices_with(self, purchases: list[Reservation]) -> Prices:
        """Return today's prices with these reservations too, and without any contract."""
        given = replace(self.question.prices, monthly=None, end=None)
        are_now = all(each.start == self.question.start for each in purchases)
        if len(self.pools) == 1 and are_now and not given.reservations:
            return replace(given, reserved_cu=given.reserved_cu + sum(p.cu for p in purchases))
        new = map(self.question.backdated, purchases)
        return replace(given, reserved_cu=0, reservations=(*self.held, *new))

    def scenario(self, setups: Setups, starts: Mapping[str, date] = {}) -> Scenario:
        """Return the one scenario that holds these setups, their reservations and the moves."""
        shared = {key: getattr(self.unthrottled.scenario, key) for key in SHARED_KEYS}
        shared["prices"] = self.prices_with(self.purchases(setups, starts))
        general_price = billing.cu_hour_price(skus.F_SKUS[0], shared["prices"])
        own: Any = {n: controls_of(s) | {"region": self.region_of(n)} for n, s in setups.items()}
        for name in setups:
            price = self.judges[name].price
            given: Any = {} if price == general_price else {"cu_hour": price}
            # A review needs the contract for the months before the move.
            if (monthly := self.question.contract_price(name) or 0) > 0:
                given |= {"monthly": monthly, "end": self.question.contract_end(name)}
            own[name]["prices"] = given or None
        if len(setups) == 1:
            ((name, setup),) = setups.items()
            shared["prices"] = replace(shared["prices"], **own[name]["prices"] or {})
            return setup.replace(**shared, region=own[name]["region"])
        largest = max(map(smallest_sku, setups.values()), key=lambda sku: sku.cu)
        general = largest.name if shared["workload"].merge_capacities else RECORDED
        return Scenario.from_dict({"sku": general, "capacities": own, **shared})
