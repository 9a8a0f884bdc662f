"""The coming twelve months on a choice of setups: what to buy when, and what each month costs."""

from collections.abc import Iterable
from datetime import date, timedelta, timezone
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from fabcore import billing, prices
from fabcore._util import Floats
from fabcore.analysis.forecast import WEEKS_PER_MONTH
from fabcore.analysis.plan.search import kind_of
from fabcore.analysis.plan.tenant import Choice, Tenant
from fabcore.dates import midnight_micros, month_span_micros
from fabcore.futures import RANGE_PCT
from fabcore.scenario import Scenario, capacity_states, region_key
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_MICROS

_MONTHS = 12
# A year is four horizons long, so it gets fewer futures. They are stratified by level.
_FUTURES = 40
BUDGET = {"month": pl.Date, **dict.fromkeys(("cost", "cost_low", "cost_high"), pl.Float64)}


class Use(NamedTuple):
    """One capacity's figures by future and month. `cost` is what use adds to the fixed cost."""

    cu_hours: Floats
    cost: Floats
    overage_cost: Floats


def ranged(name: str, values: Floats) -> dict[str, Any]:
    """Return the median over the futures, and its 90% range."""
    figures = np.percentile(values, (50, *RANGE_PCT), axis=0)
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _midnight(day: date) -> int:
    return midnight_micros(day, timezone.utc)


class Budget:
    """Months are UTC's, as on Azure's bill.

    Arrays also hold the month in which the plan starts, as if it had applied to all of it.
    """

    def __init__(self, tenant: Tenant, choice: Choice) -> None:
        self._tenant = tenant
        self._question = tenant.question
        self.choice = choice
        start = self._question.start
        count = _MONTHS + (start.day > 1)
        months = np.datetime64(start, "M") + np.arange(count)
        self._months: list[date] = months.astype("datetime64[D]").tolist()
        whole = np.array([month_span_micros(month, timezone.utc) for month in self._months])
        self._hours = np.diff(whole)[:, 0] / HOUR_MICROS
        self._edges = np.array([_midnight(start), *whole[:, 1]])
        #: The day on which each capacity gets its new setup.
        self.starts = {name: self._start_of(name) for name in choice.entries}
        self.purchases = tenant.purchases(choice.setups, self.starts)
        self._uses: dict[str, Use] = {}

    def _start_of(self, name: str) -> date:
        """Return the last day of a contract that is paid for and meets the goal, or else today."""
        question = self._question
        sku = question.todays_sku(name)
        end = question.contract_end(name)
        if (
            sku
            and end
            and self._tenant.searches[name].judge.history([Scenario(sku.name)])["meets_goal"][0]
        ):
            return max(end, question.start)
        return question.start

    def _share_from(self, day: date) -> Floats:
        """Return the share of each month that lies after the start of a day."""
        shares: Floats = np.diff(self._edges.clip(_midnight(day))) / np.diff(self._edges)
        return shares

    @cached_property
    def _fixed_costs(self) -> dict[str, Floats]:
        """Each capacity's size by the hour, its share of the reservations, and its contract."""
        tenant = self._tenant
        billed = []
        for name, setup in self.choice.setups.items():
            since = _midnight(self.starts[name])
            states = capacity_states(setup, (since, max(since, self._edges[-1])))
            states.insert(0, states[0]._replace(timepoint=0, paused=True))
            price = tenant.searches[name].judge.price
            billed.append((states, (), price, region_key(tenant.region_of(name))))
        # The last month may reach past a purchase's year, and takes it to be renewed.
        given = tenant.prices_with([replace(each, end=None) for each in self.purchases])
        months = (
            billing.running_costs([billing.Billed(span, *each) for each in billed], given)
            for span in pairwise(self._edges.tolist())
        )
        to_whole = self._hours * HOUR_MICROS / np.diff(self._edges)
        rents = np.array([[each.capacity_cost for each in month] for month in months]).T * to_whole
        costs = dict(zip(self.choice.setups, rents, strict=True))
        for name in costs:
            if end := self._question.contract_end(name):
                price = np.nan_to_num(self._question.contract_price(name) or 0)
                costs[name] += price * (1 - self._share_from(end + timedelta(days=1)))
        return costs

    def _use(self, name: str) -> Use:
        if name in self._uses:
            return self._uses[name]
        judge = self._tenant.searches[name].judge
        entry = self.choice.entries[name]
        if judge.weeks:
            now = judge.demand.now
            marks = np.maximum(self._edges // TIMEPOINT_MICROS, now + np.arange(len(self._edges)))
            futures = judge.demand.futures(_FUTURES, int(marks[-1] - now), (self._question.seed, 2))
            totals, costs = judge.projected([entry.setup], futures, marks.tolist())
            hours = np.diff(marks) * TIMEPOINT_MICROS / HOUR_MICROS
            overage = billing.charge("overage", totals["overage"] / 3600, judge.price)
            figures = ((totals["admitted"] + totals["on_demand"]) / 3600, costs, overage)
            hourly = [each[:, 0] / hours for each in figures]
        else:
            summary = judge.history([entry.setup]).row(0, named=True)
            hours = 24 * max(summary["days"], 1)
            overage = billing.charge("overage", summary["overage_cu_hours"], judge.price) / hours
            cost = 0 if self._question.is_brief else entry.usage_cost / prices.HOURS_PER_MONTH
            hourly = [
                np.full((1, 1), each)
                for each in (summary["cu_seconds"] / 3600 / hours, cost, overage)
            ]
        paying_hours = self._hours * self._share_from(self.starts[name])
        use = Use(hourly[0] * self._hours, hourly[1] * paying_hours, hourly[2] * paying_hours)
        return self._uses.setdefault(name, use)

    def _usage_costs(self, name: str) -> Floats:
        """Return what use adds, by future and month. A plain SKU needs no futures for that."""
        return self._use(name).cost if any(kind_of(self.choice.setups[name])) else np.zeros((1, 1))

    def _costs_of(self, name: str) -> Floats:
        return self._fixed_costs[name] + self._usage_costs(name)

    def top_usage_cost(self, name: str) -> float:
        return float(np.percentile(self._usage_costs(name), RANGE_PCT[1], axis=0).max())

    def overage_costs(self, names: Iterable[str]) -> Floats:
        """Return what overage bills on some capacities, by future and whole month."""
        costs = (self._use(name).overage_cost[:, -_MONTHS:] for name in names)
        return sum(costs, np.zeros((1, _MONTHS)))

    def bad_overage_cost(self, names: Iterable[str]) -> float:
        """Return the overage of the worst month in twenty, for as long as the goal must hold."""
        months = max(round(self._question.horizon_weeks / WEEKS_PER_MONTH), 1)
        return float(np.percentile(self.overage_costs(names)[:, :months], RANGE_PCT[1]))

    @cached_property
    def costs(self) -> Floats:
        """The tenant's cost by future and whole month. Licences begin with the first resize."""
        costs: Floats = sum(map(self._costs_of, self.choice.setups), np.zeros((1, 1)))
        return costs[:, -_MONTHS:] + self.choice.licence_cost

    @cached_property
    def table(self) -> pl.DataFrame:
        columns = {"month": self._months[-_MONTHS:], **ranged("cost", self.costs)}
        return pl.DataFrame(columns, BUDGET).head(0 if self._question.is_brief else _MONTHS)

    @property
    def year_range(self) -> list[float]:
        return [*np.percentile(self.costs.sum(axis=1), RANGE_PCT)]

    @property
    def top_cost(self) -> float:
        """The top of the range in the dearest month."""
        return float(ranged("cost", self.costs)["cost_high"].max())

    @cached_property
    def expected(self) -> dict[str, Any]:
        """The scenario's table of what each capacity should use and cost."""
        tables = (
            pl.DataFrame(
                {"capacity": name, "month": self._months}
                | ranged("cu_hours", self._use(name).cu_hours)
                | ranged("cost", self._costs_of(name))
            )
            for name in self.choice.setups
        )
        months = pl.concat(tables).with_columns(pl.col(pl.Float64).round(2).clip(0))
        return {
            "made": self._question.start,
            "months": months.to_dicts() * (not self._question.is_brief),
        }
