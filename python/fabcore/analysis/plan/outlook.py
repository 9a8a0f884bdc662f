"""How one setup of the whole tenant did on the history, and what it will cost."""

import math
from datetime import timedelta
from functools import cached_property
from typing import Any

import polars as pl
from msgspec.structs import replace

from fabcore import prices
from fabcore._ledger import Replay
from fabcore.analysis.forecast import Forecast
from fabcore.analysis.plan.options import summaries_of
from fabcore.analysis.plan.search import kind_of
from fabcore.analysis.plan.tenant import Tenant

_COSTS = ("monthly_cost", "monthly_cost_low", "monthly_cost_high")
# More sizes than this are the work of a script, and not steps towards today's.
_MOST_RESIZES = 3
# Whole weeks of the bill, and at least one, that end at most about a month before the telemetry.
_BILLED = timedelta(days=28)
_LEAST_BILLED = timedelta(days=6)
_BILL_LAG = timedelta(days=35)


class Outlook:
    """With 0 `weeks` it has no forecast, and a month costs what the history did."""

    def __init__(self, tenant: Tenant, replay: Replay, weeks: int) -> None:
        self._tenant = tenant
        self.replay = replay
        self.weeks = weeks

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The summary over the history and all capacities, as in a plan's `options`."""
        return summaries_of(self._tenant, [self.replay.scenario]).row(0, named=True)

    @cached_property
    def forecast(self) -> Forecast | None:
        if not self.weeks:
            return None
        question = self._tenant.question
        question.progress("Pricing the coming weeks")
        return Forecast(self.replay, self.weeks, question.seed, question.zone)

    @cached_property
    def capacity_costs(self) -> dict[str, float | None]:
        """Each capacity's monthly cost. One without a forecast goes on as it was."""
        if self._tenant.question.is_brief:
            return dict.fromkeys(self.replay.capacities)
        tables = [self.replay.summary, *([self.forecast.summary] if self.forecast else [])]
        return dict(row for table in tables for row in table["capacity", "monthly_cost"].rows())

    @cached_property
    def costs(self) -> dict[str, float] | None:
        """The tenant's `monthly_cost`, licences included, with its range."""
        total = self.forecast.total if self.forecast else dict.fromkeys(_COSTS, 0.0)
        projected = self.forecast.projections if self.forecast else {}
        rest = [cost for name, cost in self.capacity_costs.items() if name not in projected]
        if None in rest or math.isnan(total["monthly_cost"]):
            return None
        added = sum(filter(None, rest)) + self.summary["monthly_licence_cost"]
        return {name: total[name] + added for name in _COSTS}

    @property
    def monthly_cost(self) -> float | None:
        return self.costs["monthly_cost"] if self.costs else None


class Baseline:
    """What today really costs: by its contract or the bill, or else by a replay of its setup."""

    def __init__(self, tenant: Tenant, weeks: int) -> None:
        self._tenant = tenant
        self._question = tenant.question
        self._weeks = weeks

    @cached_property
    def outlook(self) -> Outlook | None:
        """Today's setup, if that is known. It has no forecast if it changes without a rhythm."""
        question = self._question
        replay = question.today
        accounts = question.accounts.values()
        if question.is_new or any(
            None in (a.sku.value, a.overage_cu_hours.value) for a in accounts
        ):
            return None
        given = replay.scenario.prices
        if given.reservations:
            # A saving must not come from comparing with a reservation that has lapsed.
            held = (
                each
                for each in given.reservations
                if (each.end or question.start) >= question.start
            )
            lasting = replace(given, reservations=tuple(replace(each, end=None) for each in held))
            replay = replay.under(replay.scenario.replace(prices=lasting))
        recorded = [a.capacity for a in accounts if a.sku.source == "recorded"]
        is_scripted = any(len(replay.recorded.sizes(name)) > _MOST_RESIZES for name in recorded)
        varies = is_scripted or any(each.pauses.value is None for each in accounts)
        return Outlook(self._tenant, replay, 0 if varies else self._weeks)

    @cached_property
    def _billed_days(self) -> pl.DataFrame:
        """The bill's last four weeks, for the capacities that it shows on today's SKU."""
        question = self._question
        bill = question.today.telemetry.billed
        sizes = {
            name: sku and sku.name
            for name in question.accounts
            for sku in [question.todays_sku(name)]
        }
        names = [
            n
            for n, sku in bill.capacities["capacity", "sku"].rows()
            if n in sizes and sku in (None, sizes[n])
        ]
        date = pl.col("date")
        days = bill.days.filter("is_whole", pl.col("capacity").is_in(names))
        days = days.filter(date > date.max() - _BILLED, date.max() >= question.start - _BILL_LAG)
        return days.filter((date.max() - date.min() >= _LEAST_BILLED) & ~pl.col("cost").has_nulls())

    def _a_month(self, rows: pl.DataFrame) -> float:
        """Return the monthly cost of some rows of the bill. A day without a row was paused."""
        first, last = min(self._billed_days["date"]), max(self._billed_days["date"])
        cost = rows.filter(pl.col("date").is_between(first, last))["cost"].sum()
        return float(cost) / (24 * (last - first).days + 24) * prices.HOURS_PER_MONTH

    @property
    def is_billed(self) -> bool:
        return bool(self._question.today.telemetry.billed and self._billed_days.height)

    def _cost_of(self, name: str) -> float | None:
        if (contract := self._question.contract_price(name)) is not None:
            return None if math.isnan(contract) else contract
        if self.is_billed and (days := self._billed_days.filter(capacity=name)).height:
            return self._a_month(days)
        if not self.outlook:
            return None
        # A SKU that never changed, and has no charges by use, needs no futures.
        own = self.outlook.replay.capacities[name]
        setup = self._question.accounts[name].setup
        if setup and not any(kind_of(setup)) and len(own.states) == 1:
            cost: float | None = self.outlook.replay.summary.filter(capacity=name)[
                "monthly_capacity_cost"
            ][0]
            return cost
        return self.outlook.capacity_costs[name]

    @cached_property
    def capacity_costs(self) -> dict[str, float | None]:
        return {name: self._cost_of(name) for name in self._question.accounts}

    @cached_property
    def unused_cost(self) -> float:
        """A month of the reserved hours that the bill shows unused in the capacities' regions."""
        if not self.is_billed:
            return 0
        unused = self._question.today.telemetry.billed.unused_reservations
        return self._a_month(unused.join(self._billed_days, on="region", how="semi"))

    @cached_property
    def monthly_cost(self) -> float | None:
        costs = list(self.capacity_costs.values())
        if None in costs or self._question.is_brief:
            return None
        licences = self.outlook.summary["monthly_licence_cost"] if self.outlook else 0
        return float(sum(filter(None, costs)) + self.unused_cost + licences)
