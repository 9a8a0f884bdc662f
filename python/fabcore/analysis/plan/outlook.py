"""How one setup of the whole tenant did on the history, and what it will cost."""

import math
from datetime import date, timedelta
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
        facts = (fact for each in accounts for fact in (each.sku, each.overage_cu_hours))
        if question.is_new or any(fact.value is None for fact in facts):
            return None
        # A saving must not come from comparing with a reservation that is left to lapse.
        held = (r for r in question.prices.reservations if (r.end or date.max) >= question.start)
        lasting = replace(question.prices, reservations=tuple(replace(r, end=None) for r in held))
        recorded = [each.capacity for each in accounts if each.sku.source == "recorded"]
        is_scripted = any(len(replay.recorded.sizes(name)) > _MOST_RESIZES for name in recorded)
        weeks = 0 if is_scripted or any(a.pauses.value is None for a in accounts) else self._weeks
        return Outlook(self._tenant, replay.under(replay.scenario.replace(prices=lasting)), weeks)

    @cached_property
    def billed(self) -> dict[str | None, float]:
        """A month of the bill's last weeks, by capacity. None has the reserved hours not used."""
        if not (bill := self._question.today.telemetry.billed):
            return {}
        sizes = {name: own.sku.value for name, own in self._question.accounts.items()}
        # A capacity that has been resized since is no longer what the bill shows.
        billed = dict(bill.capacities["capacity", "sku"].rows())
        names = [n for n, sku in sizes.items() if billed.get(n) in (None, sku and sku.name)]
        days = bill.days.filter("is_whole", pl.col("capacity").is_in(names or [""]))
        last = max(days["date"], default=date.min + _BILLED)
        days = days.filter(pl.col("date") > last - _BILLED)
        first = min(days["date"], default=last)
        is_recent = last >= self._question.start - _BILL_LAG and last - first >= _LEAST_BILLED
        if not is_recent or days["cost"].has_nulls():
            return {}
        unused = bill.unused_reservations.filter(pl.col("date").is_between(first, last))
        unused = unused.join(days, on="region", how="semi")
        # A day without a row was paused, so all days count.
        months = (24 * (last - first).days + 24) / prices.HOURS_PER_MONTH
        both = pl.concat([days, unused], how="diagonal_relaxed")
        return dict(both.group_by("capacity").agg(pl.sum("cost") / months).rows())

    def _cost_of(self, name: str) -> float | None:
        if (contract := self._question.contract_price(name)) is not None:
            return None if math.isnan(contract) else contract
        if name in self.billed or not self.outlook:
            return self.billed.get(name)
        # A SKU that never changed, and has no charges by use, needs no futures.
        replay = self.outlook.replay
        setup = self._question.accounts[name].setup
        if setup and not any(kind_of(setup)) and len(replay.capacities[name].states) == 1:
            return dict(replay.summary["capacity", "monthly_capacity_cost"].rows()).get(name)
        return self.outlook.capacity_costs[name]

    @cached_property
    def capacity_costs(self) -> dict[str, float | None]:
        return {name: self._cost_of(name) for name in self._question.accounts}

    @property
    def licence_cost(self) -> float:
        return float(self.outlook.summary["monthly_licence_cost"]) if self.outlook else 0

    @cached_property
    def monthly_cost(self) -> float | None:
        costs = list(self.capacity_costs.values())
        if None in costs or self._question.is_brief:
            return None
        return sum(filter(None, costs)) + self.billed.get(None, 0) + self.licence_cost
