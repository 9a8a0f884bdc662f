"""The coming twelve months on a choice of setups: what to buy when, and what each month costs."""

from collections.abc import Iterable
from datetime import date, timedelta, timezone
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from fabcore import prices
from fabcore._util import Floats
from fabcore.analysis.forecast import ranged
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.search import kind_of, threshold_cu_hours, with_overage
from fabcore.analysis.plan.tenant import Choice, Tenant
from fabcore.billing import Billed, charge, running_costs
from fabcore.dates import midnight_micros, month_span_micros
from fabcore.scenario import Scenario, capacity_states, region_key
from fabcore.timepoints import HOUR_MICROS, HOUR_TIMEPOINTS, TIMEPOINT_MICROS

BUDGET = {"month": pl.Date, **dict.fromkeys(("cost", "cost_low", "cost_high"), pl.Float64)}
_MONTHS = 12
# A year is four horizons long, so it gets fewer futures. They are stratified by level.
_FUTURES = 40
_MOST_TRIES = 24
# A threshold is rounded up and checked only every five minutes, so a month bills over 31 of them.
_MOST_THRESHOLDS_A_MONTH = 35
_NOTHING = np.zeros((1, 1))


def _top(costs: Floats) -> float:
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
        self.starts = {name: self._start_of(name) for name in choice.entries}
        self.purchases = tenant.purchases(choice.setups, self.starts)
        self._uses: dict[str, dict[str, Floats]] = {}

    def _start_of(self, name: str) -> date:
        """Return the last day of a contract that is paid for and meets the goal, or else today."""
        sku = self._question.todays_sku(name)
        end = self._question.contract_end(name)
        if sku and end and self._tenant.judges[name].history([Scenario(sku.name)])["meets_goal"][0]:
            return max(end, self._question.start)
        return self._question.start

    def _share_from(self, day: date) -> Any:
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
            billed.append((states, (), judge.price, region_key(judge.region)))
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

    def _hourly_use(self, name: str) -> list[Any]:
        """Return an hour's CU-hours of work, its CU-hours of overage, and all charges by use."""
        judge = self._tenant.judges[name]
        entry = self.choice.entries[name]
        if not judge.weeks:
            past = judge.history([entry.setup])["cu_seconds", "overage_cu_hours", "days"].row(0)
            hours = 24 * max(past[2], 1)
            cost = entry.usage_cost / prices.HOURS_PER_MONTH * (not self._question.is_brief)
            return [_NOTHING + each for each in (past[0] / 3600 / hours, past[1] / hours, cost)]
        now = judge.demand.now
        marks = np.maximum(self._edges // TIMEPOINT_MICROS, now + np.arange(len(self._edges)))
        futures = judge.demand.futures(_FUTURES, int(marks[-1] - now), (self._question.seed, 2))
        totals, costs = judge.projected([entry.setup], futures, marks.tolist())
        figures = (totals["admitted"] + totals["on_demand"]) / 3600, totals["overage"] / 3600, costs
        return [each[:, 0] * HOUR_TIMEPOINTS / np.diff(marks) for each in figures]

    def _use(self, name: str) -> dict[str, Floats]:
        if name not in self._uses:
            work, overage, cost = (each * self._hours for each in self._hourly_use(name))
            paying = self._share_from(self.starts[name])
            overage = charge("overage", overage, self._tenant.judges[name].price)
            self._uses[name] = {"work": work, "overage": overage * paying, "cost": cost * paying}
        return self._uses[name]

    def _usage_costs(self, name: str) -> Floats:
        """Return what use adds. A plain SKU needs no futures for that."""
        return self._use(name)["cost"] if any(kind_of(self.choice.setups[name])) else _NOTHING

    def overage_costs(self, names: Iterable[str]) -> Floats:
        return sum((self._use(name)["overage"] for name in names), _NOTHING)[:, -_MONTHS:]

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
    def top_cost(self) -> float:
        return _top(self.costs)

    @property
    def expected(self) -> dict[str, Any]:
        """The scenario's table of what to expect, under a capacity's old name and any new one."""
        tables = (
            pl.DataFrame({"capacity": known_as, "month": self._months} | work | costs)
            for name, setup in self.choice.setups.items()
            for work in [ranged("cu_hours", self._use(name)["work"])]
            for costs in [ranged("cost", self._fixed_costs[name] + self._usage_costs(name))]
            for known_as in filter(None, (name, self._question.new_name(name, setup)))
        )
        months = pl.concat(tables).with_columns(pl.col(pl.Float64).round(2).clip(0)).to_dicts()
        return {"made": self._question.start, "months": [] if self._question.is_brief else months}

    def _with_lower_thresholds(self, most_cost: float) -> "Budget | None":
        """Return the budget with thresholds that cannot pass a limit, if the goal still holds."""
        entries = dict(self.choice.entries)
        judges = self._tenant.judges
        limits = {name: own for name, e in entries.items() if (own := threshold_cu_hours(e.setup))}
        daily = sum(charge("overage", own, judges[n].price) for n, own in limits.items())
        room = most_cost - _top(self.costs - self.overage_costs(limits))
        if room <= 0 or not daily:
            return None
        share = min(room / (daily * _MOST_THRESHOLDS_A_MONTH), 1)
        for name, cu_hours in limits.items():
            setup = with_overage(entries[name].setup, share * cu_hours)
            for stage in (Round.CHOSEN, Round.CONFIRMED):
                (verdict,) = judges[name]([setup], stage)
                if not self._tenant.searches[name].passes(verdict, stage):
                    return None
            entries[name] = entries[name]._replace(setup=setup, verdict=verdict)
        return Budget(self._tenant, self._tenant.choice_of(entries))

    def within(self, most_cost: float, tries: int = _MOST_TRIES) -> "Budget | None":
        """Return the first budget whose top fits, going from this one to setups that vary less."""
        fitting = self if self.top_cost <= most_cost else self._with_lower_thresholds(most_cost)
        if fitting and fitting.top_cost <= most_cost:
            return fitting
        top, name = max((_top(self._usage_costs(name)), name) for name in self.choice.entries)
        self._tenant.searches[name].rule_out(self.choice.setups[name])
        choice = self._tenant.cheapest() if top and tries else None
        if choice is None or choice.cost > most_cost:
            return None
        return Budget(self._tenant, choice).within(most_cost, tries - 1)
