"""The coming twelve months on a choice of setups: what to buy when, and what each month costs."""

from collections.abc import Iterable
from datetime import date, timedelta, timezone
from functools import cache, cached_property
from itertools import pairwise
from math import ceil

import numpy as np
import polars as pl
from msgspec.structs import replace

from fabcore import prices
from fabcore._util import Floats
from fabcore.analysis.forecast import ranged
from fabcore.analysis.plan.search import kind_of
from fabcore.analysis.plan.tenant import Choice, Tenant
from fabcore.billing import Billed, charge, running_costs
from fabcore.dates import midnight_micros, month_span_micros
from fabcore.scenario import Scenario, capacity_states
from fabcore.timepoints import HOUR_MICROS, HOUR_TIMEPOINTS, TIMEPOINT_MICROS

BUDGET = {"month": pl.Date, **dict.fromkeys(("cost", "cost_low", "cost_high"), pl.Float64)}
_MONTHS = 12
# A year is four horizons long, so it gets fewer futures. Three of them lie above the range.
_FUTURES = 60
# A contract is paid anyway, so it is used to its end unless it will probably miss the goal.
_LIKELY = 0.5
_NOTHING = np.zeros((1, 1))


def top_of(costs: Floats) -> float:
    """Return the top of the range in the dearest month."""
    return float(max(ranged("cost", costs)["cost_high"]))


class Budget:
    """Arrays go by future and month. Months are UTC's, as on Azure's bill.

    Before the twelve comes the month in which the plan starts, as if it had applied to all of it.
    """

    def __init__(self, tenant: Tenant, choice: Choice) -> None:
        self._tenant = tenant
        self._question = tenant.question
        self.choice = choice
        start = self._question.start
        months = np.datetime64(start, "M") + np.arange(_MONTHS + (start.day > 1))
        self._months: list[date] = months.astype("datetime64[D]").tolist()
        whole = np.array([month_span_micros(month, timezone.utc) for month in self._months])
        self._hours = np.diff(whole)[:, 0] / HOUR_MICROS
        self._edges = np.array([midnight_micros(start, timezone.utc), *whole[:, 1]])
        #: The day on which each capacity gets its new setup.
        self.starts = dict.fromkeys(choice.entries, start)
        for name in (name for name in choice.entries if tenant.waiting_risk(name) < _LIKELY):
            self.starts[name] = max(start, self._question.contract_end(name) or start)
        self.purchases = tenant.purchases(choice.setups, self.starts)
        self._use = cache(self._projected)

    def _share_from(self, day: date) -> Floats:
        """Return the share of each month that lies after the start of a day."""
        return np.diff(self._edges.clip(midnight_micros(day, timezone.utc))) / np.diff(self._edges)

    @cached_property
    def _fixed_costs(self) -> dict[str, Floats]:
        """Each capacity's size by the hour, its share of the reservations, and its contract."""
        billed = []
        for name, setup in self.choice.setups.items():
            since = midnight_micros(self.starts[name], timezone.utc)
            states = capacity_states(setup, (since, max(since, self._edges[-1])))
            states.insert(0, states[0]._replace(timepoint=0, paused=True))
            judge = self._tenant.judges[name]
            billed.append((states, (), judge.price, prices.region_key(judge.region)))
        # The last month may reach past a purchase's year, and takes it to be renewed.
        given = self._tenant.prices_with([replace(each, end=None) for each in self.purchases])
        months = ([Billed(span, *own) for own in billed] for span in pairwise(self._edges.tolist()))
        rents = np.array([[c.capacity_cost for c in running_costs(m, given)] for m in months]).T
        rents *= self._hours * HOUR_MICROS / np.diff(self._edges)
        for name, rent in zip(self.choice.setups, rents, strict=True):
            if end := self._question.contract_end(name):
                price = np.nan_to_num(self._question.contract_price(name) or 0)
                rent += price * (1 - self._share_from(end + timedelta(days=1)))
        return dict(zip(self.choice.setups, rents, strict=True))

    def _projected(self, name: str) -> dict[str, Floats]:
        """Return a capacity's `cu_hours`, its charges by `use`, and the `overage` among them."""
        judge = self._tenant.judges[name]
        entry = self.choice.entries[name]
        if judge.weeks:
            now = judge.demand.now
            marks = np.maximum(self._edges // TIMEPOINT_MICROS, now + np.arange(len(self._edges)))
            futures = judge.demand.futures(_FUTURES, int(marks[-1] - now), (self._question.seed, 2))
            totals, costs = judge.projected([entry.setup], futures, marks.tolist())
            figures = totals["admitted"] + totals["on_demand"], totals["overage"], costs
            hourly = [each[:, 0] * HOUR_TIMEPOINTS / np.diff(marks) for each in figures]
        else:
            cu_seconds, days = judge.history([entry.setup])["cu_seconds", "days"].row(0)
            cost = 0 if self._question.is_brief else entry.usage_cost / prices.HOURS_PER_MONTH
            hourly = [cu_seconds / (24 * max(days, 1)), 0, cost]
        work, overage, use = (_NOTHING + each * self._hours for each in hourly)
        paying = self._share_from(self.starts[name])
        overage = charge("overage", overage / 3600, judge.price)
        return {"cu_hours": work / 3600, "use": use * paying, "overage": overage * paying}

    def _usage_costs(self, name: str) -> Floats:
        """Return what use adds. A plain SKU needs no futures for that."""
        return self._use(name)["use"] if any(kind_of(self.choice.setups[name])) else _NOTHING

    def bad_month(self, names: Iterable[str]) -> float | None:
        """Return the overage of the worst month in twenty, for as long as the goal must hold."""
        months = ceil(self._tenant.weeks / prices.WEEKS_PER_MONTH)
        costs = sum((self._use(name)["overage"] for name in names), _NOTHING)[:, -_MONTHS:]
        return float(np.percentile(costs[:, :months], 95)) if months else None

    @cached_property
    def costs(self) -> Floats:
        """The tenant's costs in the twelve months, with the licences."""
        each = (own + self._usage_costs(name) for name, own in self._fixed_costs.items())
        return sum(each, _NOTHING + self.choice.licence_cost)[:, -_MONTHS:]

    @cached_property
    def table(self) -> pl.DataFrame:
        columns = {"month": self._months[-_MONTHS:], **ranged("cost", self.costs)}
        return pl.DataFrame(columns, BUDGET).head(0 if self._question.is_brief else _MONTHS)

    @property
    def saved(self) -> Scenario:
        """The plan with dated purchases, and what it expects under each old name and new one."""
        tables = (
            pl.DataFrame({"capacity": known_as, "month": self._months} | work | costs)
            for name, setup in self.choice.setups.items()
            for work in [ranged("cu_hours", self._use(name)["cu_hours"])]
            for costs in [ranged("cost", self._fixed_costs[name] + self._usage_costs(name))]
            for known_as in filter(None, (name, self._question.new_name(name, setup)))
        )
        months = pl.concat(tables).with_columns(pl.col(pl.Float64).round(2).clip(0)).to_dicts()
        made = {"made": self._question.start, "months": [] if self._question.is_brief else months}
        return self._tenant.scenario(self.choice.setups, self.starts).replace(expected=made)

    def within(self, most_cost: float) -> "Budget":
        """Return the first budget whose top fits, or else the nearest, of setups that vary less."""
        top, name = max((top_of(self._usage_costs(name)), name) for name in self.choice.entries)
        if top_of(self.costs) <= most_cost or not top:
            return self
        is_mostly_overage = top_of(self._use(name)["overage"]) > top / 2
        self._tenant.searches[name].rein_in(self.choice.setups[name], is_mostly_overage)
        if (choice := self._tenant.cheapest()) is None or choice.cost > most_cost:
            return self
        steadier = Budget(self._tenant, choice).within(most_cost)
        return min(self, steadier, key=lambda budget: top_of(budget.costs))
