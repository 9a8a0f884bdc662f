"""A setup for each capacity, with one reservation and the licences that they cause together."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from fabcore import billing, prices, skus
from fabcore._ledger import Replay
from fabcore._util import Floats
from fabcore.analysis.forecast import FUTURES
from fabcore.analysis.plan.judging import SHARED_KEYS, Judge, Round
from fabcore.analysis.plan.needs import Needs, limited_work, needs_of, smallest_sku
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.search import Entry, Search
from fabcore.billing import LICENCE_CU
from fabcore.errors import InputError
from fabcore.scenario import F_CONTROLS, RECORDED, Scenario, capacity_states
from fabcore.skus import Sku
from fabcore.timepoints import DAY_MICROS, HOUR_MICROS

_RESERVES_FROM_DAYS = 27
_MONTHS_AHEAD = (np.arange(12) + 0.5) * 365 / 12
_MOST_PASSES = 3
Setups = Mapping[str, Scenario]


class Choice(NamedTuple):
    """`cost` is a month's, with the reservation and the licences."""

    entries: Mapping[str, Entry]
    reserved_cu: int
    licence_cost: float
    cost: float

    @property
    def setups(self) -> Setups:
        return {name: entry.setup for name, entry in self.entries.items()}


def todays_sku(today: Replay, name: str) -> Sku | None:
    """Return the smallest SKU that a capacity is set to, or the last that it is recorded on."""
    if name not in today.spans_micros:
        return None
    if (setup := today.scenario_of(name)).sku != RECORDED:
        return smallest_sku(setup.replace(capacities={}))
    return today.recorded.sizes(name)[-1].sku if today.recorded.has_sizes(name) else None


class Tenant:
    """The capacities with some workspaces moved. Those that `before` has unchanged are reused."""

    def __init__(
        self, question: Question, moves: Mapping[str, str] = {}, before: "Tenant | None" = None
    ) -> None:
        self.question, self.moves, today = question, moves, question.today
        shared = {key: getattr(today.scenario, key) for key in SHARED_KEYS}
        shared["placement"] = {
            name: target
            for name, target in today.scenario.placement.items()
            if not moves.keys() & {*today.telemetry.names("workspace").meant_by(name)}
        } | dict(moves)
        # Every setup is priced afterwards, at its own capacity's price.
        self.prices, shared["prices"] = today.scenario.prices, {"cu_hour": 1}
        self.unthrottled = today.under(Scenario.from_dict({"sku": skus.F_SKUS[-1].name, **shared}))
        self.names = list(self.unthrottled.capacities)
        self.homes: dict[str, str] = before.homes if before else self._homes()
        touched = {
            name for workspace, target in moves.items() for name in (target, self.homes[workspace])
        }
        risk = (1 - question.confidence_pct / 100) / len(self.names)
        self.searches: dict[str, Search] = {}
        self.needs: dict[str, Needs] = {}
        for name in self.names:
            if before and name not in touched and len(self.names) <= len(before.names) + 1:
                self.searches[name], self.needs[name] = before.searches[name], before.needs[name]
                continue
            judge = Judge(question, self.unthrottled.only([name]), name, self._price(name))
            self.searches[name] = Search(
                judge, risk, None if name in touched else self._todays_setup(name)
            )
            self.needs[name] = self.needs_for(
                self.work.filter(capacity=name), self.sources(name), name
            )
        self._hourly: dict[object, Floats] = {}

    def _homes(self) -> dict[str, str]:
        """Return the capacity of each workspace that ran on only one."""
        if not self.question.rearrange or "workspace" not in self.unthrottled.telemetry.columns:
            return {}
        batches = self.unthrottled.rows(["workspace"])
        pairs = pl.concat(
            b.filter(pl.col("outcome").is_not_null()).select("workspace", "capacity").unique()
            for b in batches
        )
        return dict(
            pairs.unique().drop_nulls().unique("workspace", keep="none").sort("workspace").rows()
        )

    @cached_property
    def work(self) -> pl.DataFrame:
        return limited_work(self.unthrottled)

    def sources(self, name: str) -> list[str]:
        """Return today's capacities whose work this one has."""
        return sorted(
            {name, *(self.homes[each] for each, target in self.moves.items() if target == name)}
            & self.question.today.spans_micros.keys()
        )

    def needs_for(
        self, work: pl.DataFrame, sources: Collection[str], name: str | None = None
    ) -> Needs:
        """Return the needs of work from these capacities: all of `name`'s, or a workspace's."""
        question, facts = self.question, self.unthrottled.telemetry.facts.drop_nulls("model_gb")
        workspaces = set(work["workspace"].drop_nulls())
        recorded = [
            gb
            for capacity, workspace, gb in facts.select("capacity", "workspace", "model_gb").rows()
            if workspace in workspaces
            or (capacity in (None, *sources) and workspace not in self.homes)
        ]
        model_gb = (
            max(recorded, default=None)
            if question.largest_model_gb is None
            else question.largest_model_gb
        )
        # A series does not say what it serves, and interactive use is nearly always Power BI's.
        demand = self.searches[name].judge.demand.work if name else None
        may_serve = bool(
            demand
            and demand.is_series
            and demand.demand_cu_seconds([demand.first, demand.end])[0, 0] > 1
        )
        homes = {
            self.homes.get(each, name) for each in work.filter("model")["workspace"].unique()
        } & {*sources} or sources
        todays = [sku for each in homes if (sku := todays_sku(question.today, str(each)))]
        found = needs_of(work, todays, model_gb, may_serve)
        if todays and all(sku.cu < LICENCE_CU for sku in todays):
            # Its viewers have their licences already.
            found = found._replace(viewers=frozenset())
        if question.viewers is not None:
            found = found._replace(keeps_licences=False)
        if self.viewer_price is None and (
            question.viewers or (question.viewers is None and found.viewers)
        ):
            found = found._replace(
                keeps_licences=not todays or any(sku.cu >= LICENCE_CU for sku in todays)
            )
        return found

    @property
    def viewer_price(self) -> float | None:
        listed = prices.VIEWER_MONTHLY_PRICE if self.prices.currency == prices.CURRENCY else None
        return (
            listed
            if self.question.viewer_monthly_price is None
            else self.question.viewer_monthly_price
        )

    def own_price(self, name: str) -> float | None:
        """Return the price that today's scenario gives a capacity, unless it is not an F SKU's."""
        today = self.question.today
        source = next(iter([name] if name in today.spans_micros else self.sources(name)))
        sku, own = todays_sku(today, source), today.scenario_of(source).prices.cu_hour
        return own if sku is None or sku.family == "F" else self.prices.cu_hour

    def _price(self, name: str) -> float:
        price = self.own_price(name)
        if math.isnan(
            price := billing.cu_hour_price(skus.F_SKUS[0], self.prices) if price is None else price
        ):
            raise InputError(
                f"prices.cu_hour: {name} needs the price of an F SKU in {self.prices.currency}"
            )
        return price

    def _todays_setup(self, name: str) -> Scenario | None:
        """Return today's setup as one to keep, if the question allows all of it."""
        today, sku = self.question.today.scenario_of(name), todays_sku(self.question.today, name)
        levers = {"schedules": today.schedule} | {
            key: getattr(today, key)
            for key in ("overage", "surge_protection", "on_demand", "autoscale")
        }
        if (
            sku not in self.question.sizes
            or today.changes
            or today.workspace_limit
            or (today.on_demand and today.on_demand.limit_cu_hours is not None)
            or any(levers.get(lever) for lever in self.question.without)
        ):
            return None
        keys = {key: getattr(today, key) for key in (*F_CONTROLS, "schedule")}
        return Scenario.from_dict({"sku": sku if today.sku == RECORDED else today.sku, **keys})

    @cached_property
    def _viewed(self) -> list[str]:
        """The capacities that the question's viewers use: those with Power BI, on F64 or more."""
        names = [
            name
            for name in self.names
            if self.needs[name].serves_models or self.needs[name].viewers
        ] or self.names
        todays = {
            name: [todays_sku(self.question.today, each) for each in self.sources(name)]
            for name in names
        }
        return [
            name for name in names if any(sku and sku.cu >= LICENCE_CU for sku in todays[name])
        ] or names

    def viewers_to_license(self, sizes: Mapping[str, Sku]) -> int:
        below = [name for name, sku in sizes.items() if sku.cu < LICENCE_CU]
        if self.question.viewers is not None:
            return self.question.viewers if set(below) & set(self._viewed) else 0
        return len(frozenset[str]().union(*(self.needs[name].viewers for name in below)))

    @cached_property
    def may_reserve(self) -> bool:
        covered = [search.judge.coverage for search in self.searches.values()]
        is_long = any(
            each.has_month_end or each.shortest_days >= _RESERVES_FROM_DAYS for each in covered
        )
        return is_long and "reservation" not in self.question.without

    @cached_property
    def _year(self) -> dict[float, float]:
        """For each factor by which the capacities may shrink within a year, its share of it."""
        demands = [search.judge.demand for search in self.searches.values() if search.judge.weeks]
        if not demands:
            return {1.0: 1.0}
        sizes = [each.days.cu_seconds.mean() + 1e-9 for each in demands]
        levels = np.average(
            [each.levels(FUTURES, self.question.seed, _MONTHS_AHEAD) for each in demands],
            axis=0,
            weights=sizes,
        )
        factors, months = np.unique(2 ** np.rint(np.log2(levels)).clip(-3, 0), return_counts=True)
        return dict(zip(factors.tolist(), (months / months.sum()).tolist(), strict=True))

    def _hourly_cu(self, setup: Scenario) -> Floats:
        if (shape := (setup.sku, setup.schedule)) not in self._hourly:
            first = (
                max(span[1] for span in self.unthrottled.spans_micros.values())
                // HOUR_MICROS
                * HOUR_MICROS
            )
            span = first, first + 91 * DAY_MICROS
            self._hourly[shape] = billing.hourly_cu(capacity_states(setup, span), span)
        return self._hourly[shape]

    def fixed(self, setups: Setups) -> tuple[int, float, float]:
        """Return the CU to reserve, and a month's cost of the planned capacity and of licences."""
        hourly = [self._hourly_cu(setup) for setup in setups.values()]
        cu = np.sum(hourly, axis=0) if hourly else np.zeros(1)
        reserved = (
            billing.cheapest_reservation(cu, self._year, self.prices)
            if self.may_reserve
            else self.prices.reserved_cu
        )
        own = [
            (self.searches[name].judge.price, each.mean() + 1e-9)
            for name, each in zip(setups, hourly, strict=True)
        ]
        price = (
            sum(p * weight for p, weight in own) / sum(weight for _, weight in own) if own else 0
        )
        viewers = self.viewers_to_license(
            {name: smallest_sku(setup) for name, setup in setups.items()}
        )
        return (
            reserved,
            billing.monthly_cu_hours_paid(cu, reserved, self.prices) * price,
            viewers * (self.viewer_price or 0),
        )

    def cheapest(self, knows_all: bool = False, last: Round = Round.CONFIRMED) -> Choice | None:
        """Return the best setups. With `knows_all`, unknown facts are taken to allow anything."""
        # Shared viewers pay once however many capacities go below F64, so both ways are tried.
        has_licences = len(self.names) > 1 and (
            self.question.viewers or any(n.viewers for n in self.needs.values())
        )
        found = [
            self._improved(knows_all, last, counts)
            for counts in ((True, False) if has_licences else (True,))
        ]
        return min(filter(None, found), key=lambda choice: choice.cost, default=None)

    def _improved(self, knows_all: bool, last: Round, counts_licences: bool) -> Choice | None:
        """Return setups that no change to a single capacity makes cheaper."""
        chosen: dict[str, Entry] = {}
        for number in range(_MOST_PASSES if len(self.names) > 1 else 1):
            before = dict(chosen)
            for name in sorted(
                self.names, key=lambda name: -self.searches[name].judge.demand.work.cells.cu_seconds
            ):
                self.question.progress(f"Trying setups for {name}")
                others = {n: entry.setup for n, entry in chosen.items() if n != name}
                weight = float(counts_licences or number > 0)
                added = partial(
                    self._added_cost, name, others, self.fixed(others), knows_all, weight
                )
                if (entry := self.searches[name].cheapest(added, last)) is None:
                    return None
                chosen[name] = entry
            if all(name in before and before[name].setup == chosen[name].setup for name in chosen):
                break
        reserved, capacity_cost, licence_cost = self.fixed({n: e.setup for n, e in chosen.items()})
        cost = capacity_cost + licence_cost + sum(entry.usage_cost for entry in chosen.values())
        return Choice(dict(sorted(chosen.items())), reserved, licence_cost, cost)

    def _added_cost(
        self,
        name: str,
        others: Setups,
        without_it: tuple[int, float, float],
        knows_all: bool,
        licence_weight: float,
        setup: Scenario,
    ) -> float:
        needs = self.needs[name]
        if any(needs.broken_by(setup)) or (not knows_all and any(needs.unknowns(setup))):
            return math.inf
        _, capacity_cost, licence_cost = self.fixed({**others, name: setup})
        return max(
            capacity_cost - without_it[1] + licence_weight * (licence_cost - without_it[2]), 0
        )

    def scenario(self, setups: Setups) -> Scenario:
        """Return the one scenario that holds these setups, their reservation and the moves."""
        shared = {key: getattr(self.unthrottled.scenario, key) for key in SHARED_KEYS}
        shared["prices"] = msgspec.structs.replace(self.prices, reserved_cu=self.fixed(setups)[0])
        if len(setups) == 1:
            ((name, setup),) = setups.items()
            shared["prices"] = msgspec.structs.replace(
                shared["prices"], cu_hour=self.own_price(name)
            )
            return setup.replace(**shared)
        own = {
            name: {key: getattr(setup, key) or None for key in ("sku", *F_CONTROLS, "schedule")}
            | (
                {}
                if (price := self.own_price(name)) == self.prices.cu_hour
                else {"prices": {"cu_hour": price}}
            )
            for name, setup in setups.items()
        }
        general = (
            max(map(smallest_sku, setups.values()), key=lambda sku: sku.cu).name
            if shared["workload"].merge_capacities
            else RECORDED
        )
        return Scenario.from_dict({"sku": general, "capacities": own, **shared})
