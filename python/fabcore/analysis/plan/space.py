"""The setups that a plan chooses from, short of their overage threshold."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import msgspec
import polars as pl

from fabcore import billing, skus
from fabcore._ledger import Replay
from fabcore.analysis.plan import schedules
from fabcore.analysis.plan.coverage import Coverage
from fabcore.analysis.plan.goal import Goal, ledger_cu_hours
from fabcore.experiences import CATEGORIES
from fabcore.scenario import Scenario
from fabcore.telemetry import names_experiences

LEVERS = ("overage", "reservation", "surge_protection", "on_demand", "schedules")
_MOST_EXPERIENCES = 4
_SURGE_PCT = ((90, 70), (70, 50), (50, 40), (30, 20))
# Without on-demand billing there are few setups, so each can be tried with many.
_MORE_SURGE_PCT = tuple((pct, pct - gap) for pct in range(100, 10, -10) for gap in (0, 10))


class Candidate(NamedTuple):
    """A setup, and a cost that it cannot get below with any overage threshold."""

    scenario: Scenario
    least_cost: float

    @property
    def is_plain(self) -> bool:
        return not (
            self.scenario.schedule or self.scenario.on_demand or self.scenario.surge_protection
        )


class Space:
    """`unthrottled` is a replay on the largest SKU, with the workload and prices of all setups."""

    def __init__(
        self,
        unthrottled: Replay,
        sizes: Sequence[skus.Sku],
        levers: Collection[str],
        goal: Goal,
        timezone: str,
    ) -> None:
        self.unthrottled, self.sizes, self.goal = unthrottled, sizes, goal
        self._base = unthrottled.scenario
        self.coverage = Coverage(self.unthrottled)
        self.first, self.last = self.coverage.whole
        self.shortest_days = self.coverage.shortest_days
        self.fits_schedules = (
            min(self.shortest_days, self.coverage.longest_stretch.days) >= schedules.LEAST_DAYS
        )
        self.is_series = any(each.is_series for each in unthrottled.capacities.values())
        self.knows_experiences = names_experiences(unthrottled.telemetry.columns)
        possible = {
            "overage": True,
            "reservation": self.coverage.has_month_end,
            "surge_protection": bool(goal.max_rejected_pct) and not self.is_series,
            "on_demand": self.knows_experiences and not self.is_series,
            "schedules": self.fits_schedules,
        }
        self.levers = [lever for lever in LEVERS if lever in levers and possible[lever]]
        self._fitter = schedules.Fitter(self.coverage, timezone)
        fitted = self._fitter.pauses(self.unthrottled) if "schedules" in self.levers else []
        self._pauses = [
            entries
            for entries in dict.fromkeys(fitted)
            if not schedules.cuts_work(unthrottled.under(self._base.replace(schedule=entries)))
        ]
        self.pauses_cut_work = any(entries not in self._pauses for entries in fitted)
        self._capacity: dict[tuple[str, schedules.Entries], tuple[int, float, float]] = {}

    def candidates(self) -> Iterator[Candidate]:
        scheduling = "schedules" in self.levers
        for moved in self._on_demand_choices():
            surges = dict.fromkeys(_SURGE_PCT if moved else _SURGE_PCT + _MORE_SURGE_PCT)
            base = self._base.replace(on_demand={"experiences": moved} if moved else None)
            unthrottled = self.unthrottled.under(base)
            shapes = [(sku, entries) for sku in self.sizes for entries in [(), *self._pauses]]
            if scheduling:
                shapes += self._fitter.scalings(unthrottled, self.sizes)
            for sku, entries in dict.fromkeys(shapes):
                found = self._candidate(base, sku, entries, unthrottled.summary)
                yield found
                for rejection, recovery in (
                    surges if not entries and "surge_protection" in self.levers else ()
                ):
                    surge = {"rejection_pct": rejection, "recovery_pct": recovery}
                    yield found._replace(scenario=found.scenario.replace(surge_protection=surge))

    def _on_demand_choices(self) -> list[tuple[str, ...]]:
        """Every combination of the experiences that use the most."""
        if "on_demand" not in self.levers:
            return [()]
        each = [self._base.replace(on_demand={"experiences": [name]}) for name in CATEGORIES]
        already = self.unthrottled.summary["on_demand_cu_hours"].sum()
        used = (
            self.unthrottled.sweep(each)
            .group_by("number")
            .agg(pl.col("on_demand_cu_hours").sum())
            .filter(pl.col("on_demand_cu_hours") > float(already) * (1 + 1e-9))
            .sort("on_demand_cu_hours", "number", descending=True)
        )
        names = sorted(CATEGORIES[number] for number in used["number"].head(_MOST_EXPERIENCES))
        return [moved for size in range(len(names) + 1) for moved in combinations(names, size)]

    def _candidate(
        self, base: Scenario, sku: skus.Sku, entries: schedules.Entries, unthrottled: pl.DataFrame
    ) -> Candidate:
        keys: dict[str, Any] = {"sku": sku.name, "schedule": entries}
        if (sku.name, entries) not in self._capacity:
            self._capacity[sku.name, entries] = self._cheapest_capacity(self._base.replace(**keys))
        reserved_cu, least_cost, cu_hours = self._capacity[sku.name, entries]
        keys["prices"] = msgspec.structs.replace(base.prices, reserved_cu=reserved_cu)
        pauses = any(entry.action for entry in entries)
        if not (pauses and self.goal.max_rejected_pct):
            least_cost += float(unthrottled["on_demand_cost"].sum())
        if not self.goal.allows_rejections:
            # All work is admitted. What the capacity cannot serve, even with three more days for
            # the last windows, is billed as overage, or at best as a pause or as debt.
            demand = unthrottled.select(ledger_cu_hours().sum()).item()
            unserved = demand - cu_hours - 3 * sku.cu_hours_per_day * unthrottled.height
            price = billing.cu_hour_price(sku, base.prices)
            least_cost += billing.charge("pause" if pauses else "overage", max(unserved, 0), price)
        return Candidate(base.replace(**keys), least_cost)

    def _cheapest_capacity(self, scenario: Scenario) -> tuple[int, float, float]:
        """The best reservation, and the capacity's cost and CU-hours. One that is held, stays."""
        replayed = list(self.unthrottled.under(scenario).capacities.values())
        capacities = [each.billed for each in replayed]
        held = scenario.prices.reserved_cu
        levels = {held}
        if "reservation" in self.levers:
            sizes = {state.sku.cu for state in replayed[0].states}
            levels |= {
                max(held, cu * count) for cu in sizes for count in range(1, len(replayed) + 1)
            }

        @cache
        def priced(level: int) -> tuple[int, float, float]:
            costs = billing.running_costs(
                capacities, msgspec.structs.replace(scenario.prices, reserved_cu=level)
            )
            return (
                level,
                sum(c.capacity_cost for c in costs),
                sum(c.capacity_cu_hours for c in costs),
            )

        # Each further reserved CU is used less than the one before, so the cost has one low.
        steps = list(pairwise(sorted(levels)))
        rising = bisect_left(steps, True, key=lambda step: priced(step[1])[1] >= priced(step[0])[1])
        return priced(sorted(levels)[rising])
