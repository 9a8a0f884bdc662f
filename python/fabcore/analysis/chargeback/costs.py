"""Each row's part of one period's cost: as replayed, as invoiced, or as on the Azure bill."""

from collections.abc import Collection, Sequence
from datetime import timezone
from typing import NamedTuple

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.arguments import By
from fabcore.analysis.chargeback import invoices
from fabcore.analysis.chargeback.groups import Groups
from fabcore.analysis.chargeback.periods import Months, Period, minutes_of
from fabcore.analysis.chargeback.splitting import IDLE, Usage, parts_of
from fabcore.dates import ALWAYS, Span, clipped, days_span_micros
from fabcore.errors import InputError
from fabcore.prices import HOURS_PER_MONTH
from fabcore.scenario import check_names
from fabcore.timepoints import DAY_MICROS
from fabcore.wording import Caveat

_OTHER_CURRENCY = "{names:list} has no invoice, and its price is in {other}; give it a price too"


class Terms(NamedTuple):
    """How to split a bill. `fabcore.chargeback` says what each term means."""

    by: By = "workspace"
    month: Months = None
    invoice: invoices.Invoice = None
    groups: Groups | None = None
    idle: str = "apart"
    currency: str | None = None
    capacity: str | None = None


class Costing:
    """It prices the usage of `capacities`, and collects the amounts that were `invoiced`."""

    def __init__(self, replay: Replay, usage: Usage, terms: Terms, labels: Sequence[str]) -> None:
        self._replay = replay
        self._usage = usage
        self._terms = terms
        self._labels = labels
        self.capacities = list(usage.billed)
        if (typed := terms.capacity) is not None:
            self.capacities = replay.telemetry.names("capacity").meant_by(typed) or [typed]
            check_names(self.capacities, usage.billed, "capacity", "capacity")
        currency = terms.currency
        bill = replay.telemetry.billed
        self.bill_span = ALWAYS
        if bill and usage.is_dated and terms.invoice is None:
            days = bill.days.drop_nulls("cost").sort("date")
            if set(days["capacity"]) & set(self.capacities):
                self.bill_span = days_span_micros(days["date"][0], days["date"][-1], timezone.utc)
                currency = bill.currency
        self.currency = (currency or replay.scenario.prices.currency).upper()
        self.invoiced: list[float] = []
        self.caveats: list[Caveat] = []

    def costs(self, rows: pl.DataFrame, period: Period) -> pl.DataFrame:
        """Return the rows of usage with their costs, and rows for what nobody used."""
        billed, telemetry = self._usage.billed, self._replay.telemetry
        unpriced = {name for name in self.capacities if not billed[name].cu_hour}
        days = {name: self._days(name, period) for name in self.capacities}
        # A capacity without data in the month has no part in its invoice.
        days = {name: own for name, own in days.items() if own or name in rows["capacity"]} or days
        invoice = invoices.per_month(self._terms.invoice).get(period.month, self._terms.invoice)
        amounts = invoices.typed_amounts(invoice, days, unpriced, telemetry.names("capacity"))
        bill = self._billed_days(period, days)
        on_bill = {(n,): own for n, own in bill.group_by("capacity").agg(pl.sum("cost")).rows()}
        covered = {name for names in amounts | on_bill for name in names}
        priced_in = self._replay.scenario.prices.currency
        if self.currency != priced_in and (others := sorted(days.keys() - covered - unpriced)):
            values = {"names": others, "other": priced_in}
            raise InputError(_OTHER_CURRENCY, "currencies", parameter="currency", **values)
        rows = self._replayed(rows, period)
        minutes = minutes_of(period.whole) if period.month else 60 * HOURS_PER_MONTH
        scale = (1440 * bill["date"].n_unique() or minutes) / (minutes_of(period.covered) or 1)
        about = {"month": period.name and f" for {period.name}", "currency": self.currency}
        for names, amount in sorted((amounts | on_bill).items()):
            self.invoiced.append(amount)
            is_known = self.currency == priced_in and {*names} <= days.keys() - unpriced
            own = rows.filter(pl.col("capacity").is_in(names))
            explained = float(own["total_cost"].sum()) * is_known
            shown = names if len(billed) > len(names) else ()
            self.caveats += invoices.far_caveats(amount, explained, scale, names=shown, **about)
        for name in unpriced - covered:
            factor = pl.when(pl.col("capacity") == name).then(billed[name].cu_hour).otherwise(1.0)
            rows = rows.with_columns(pl.col(billing.COSTS) * factor)
        rows = invoices.scaled_to(rows, amounts)
        return invoices.as_billed(rows, bill, self._labels) if on_bill else rows

    def _replayed(self, rows: pl.DataFrame, period: Period) -> pl.DataFrame:
        running = {day: self._running(period, span) for day, span in period.parts.items()}
        rows = parts_of(rows, running).with_columns(pl.col(self._labels).fill_null(IDLE))
        for name in self._usage.unsized:
            # With no size there is no idle part, and an invoice goes by usage.
            is_own, cu_hours = pl.col("capacity") == name, pl.col("cu_seconds") / 3600
            rows = rows.filter(~(is_own & pl.col("idle"))).with_columns(
                pl.when(~is_own).then("capacity_cu_seconds"),
                capacity_cost=pl.when(is_own).then(cu_hours).otherwise("capacity_cost"),
            )
        return billing.totalled(rows)

    def _running(self, period: Period, part: Span) -> dict[str, billing.Running]:
        """Return what each capacity costs for being there, in a part of a period."""
        scenario, billed = self._replay.scenario, {}
        own_scenarios = self._replay.own_scenarios(self._usage.billed)
        for name, each in self._usage.billed.items():
            # An invoice needs only the proportions of the charges, which any price gives.
            price = each.cu_hour or 1.0
            has_contract = own_scenarios.get(name, scenario).prices.monthly is not None
            if period.month and has_contract and each.states[0].sku.family != "F":
                price *= 60 * HOURS_PER_MONTH / minutes_of(period.whole)
            span = clipped(each.span_micros, clipped(part, period.covered))
            billed[name] = each._replace(span_micros=span, cu_hour=price)
        costs = zip(billed, billing.running_costs([*billed.values()], scenario.prices), strict=True)
        return {name: own for name, own in costs if name in self.capacities}

    def _days(self, name: str, period: Period) -> float:
        if not (period.month or self._replay.telemetry.has_operations):
            # Totals have no row for a day without work, so they do not show when it existed.
            return 1.0
        own = self._usage.billed[name]
        return (
            own._replace(span_micros=clipped(own.span_micros, period.covered)).micros / DAY_MICROS
        )

    def _billed_days(self, period: Period, present: Collection[str]) -> pl.DataFrame:
        if self.bill_span == ALWAYS:
            return pl.DataFrame(schema={"capacity": pl.String, "date": pl.Date, "cost": pl.Float64})
        days = invoices.billed_days(self._replay.telemetry, period)
        unmatched = (self._usage.billed[name] for name in {*present} - {*days["capacity"]})
        # An F SKU that the bill lacks may be one of the bill's others, under another name.
        if self._terms.capacity or any(each.states[0].sku.family == "F" for each in unmatched):
            return days.filter(pl.col("capacity").is_in(self.capacities))
        return days
