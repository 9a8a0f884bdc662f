"""Who pays? The replay's bill, an invoice or the Azure bill, split by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timezone
from typing import Any

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.arguments import DIMENSIONS, By, columns_of
from fabcore.analysis.attribution import named
from fabcore.analysis.chargeback import invoices, splitting
from fabcore.analysis.chargeback.answer import Chargeback
from fabcore.analysis.chargeback.groups import COST_CENTRE, UNMAPPED, Groups, with_cost_centres
from fabcore.analysis.chargeback.periods import Period, days_of, minutes_of
from fabcore.analysis.chargeback.usage import usage_of
from fabcore.dates import ALWAYS, Span, clipped, days_span_micros, month_named
from fabcore.errors import InputError
from fabcore.prices import HOURS_PER_MONTH
from fabcore.timepoints import time_at

BY_CHOICES = (*DIMENSIONS, COST_CENTRE, "month", "day")
Months = str | date | Sequence[str | date] | None


@dataclass
class Allocation:
    """How to split a replay's bill. `fabcore.chargeback` says what each term means."""

    replay: Replay
    by: By
    month: Months
    invoice: invoices.Invoice
    as_recorded: bool | None
    groups: Groups | None = None
    idle: str = "apart"
    currency: str | None = None
    capacity: str | None = None

    def __post_init__(self) -> None:
        self.usage = usage = usage_of(self.replay, self.invoice is not None, self.as_recorded)
        present = [*usage.columns, "month", "day", *[COST_CENTRE] * ("workspace" in usage.columns)]
        self.columns = columns_of(self.by, present, BY_CHOICES)
        if self.groups is None and COST_CENTRE in self.columns:
            problem = "cost centres need a table of workspaces; give it with {--groups}"
            raise InputError(problem, "needs_groups", parameter="by")
        if self.groups is not None and COST_CENTRE not in self.columns:
            self.columns = columns_of([COST_CENTRE, *self.columns], present, BY_CHOICES)
        self.labels = [name for name in self.columns if name not in ("capacity", "month", "day")]
        self.known = self.replay.telemetry.names("capacity")
        chosen = self.known.chosen(self.capacity, list(usage.billed))
        self.billed = {name: usage.billed[name] for name in chosen}
        self.typed = [] if self.invoice is None else invoices.entries_of(self.invoice)
        self.bill = self.replay.telemetry.billed
        #: The days of the Azure bill, if that is what is split.
        self.bill_span = ALWAYS
        if self.bill and usage.is_dated and not self.typed:
            days = self.bill.days.drop_nulls("cost").sort("date")
            if self.billed.keys() & set(days["capacity"]):
                self.bill_span = days_span_micros(days["date"][0], days["date"][-1], timezone.utc)
                self.currency = self.bill.currency
        self.paid_in = (self.currency or self.replay.scenario.prices.currency).upper()
        self.invoiced: list[float] = []
        self.caveats = usage.caveats

    def chargeback(self) -> Chargeback:
        periods = self._periods()
        sums, unmapped = self._sums(periods), []
        if self.groups is not None:
            sums = with_cost_centres(sums, self.groups, self.replay.telemetry.names("workspace"))
            unmapped = sorted(set(sums.filter(pl.col(COST_CENTRE) == UNMAPPED)["workspace"]))
        shown = list(dict.fromkeys(["month", *self.columns])) if len(periods) > 1 else self.columns
        tables = []
        for period in periods:
            running = {day: self._running(period, span) for day, span in period.parts.items()}
            rows = sums.filter(month=period.month)
            rows = splitting.parts_of(rows, running, self.usage.unsized, self.idle == "spread")
            rows = rows.with_columns(pl.col(self.labels).fill_null(splitting.IDLE))
            rows = self._invoiced(rows, period).with_columns(month=pl.lit(period.month))
            tables.append(splitting.by_name(rows, shown))
        table = splitting.in_cents(pl.concat(tables)) if self.invoiced else pl.concat(tables)
        dated = periods if self.usage.is_dated else []
        edges = [time_at(edge) for each in dated for edge in each.covered]
        about = min(edges, default=None), max(edges, default=None), unmapped, shown
        return Chargeback(table, self.paid_in, *about, self.caveats, dated, self.invoiced)

    def _periods(self) -> list[Period]:
        invoiced = {month for month, _, _ in self.typed}
        months: Any = self.month or [*invoiced - {""}]
        months = months if isinstance(months, list | tuple) else [months]
        if not self.usage.is_dated and (months or {"month", "day"} & {*self.columns}):
            problem = "the totals have no dates; use FUAM's or the Chargeback app's"
            raise InputError(problem, parameter="month" if months else "by")
        edges = [edge for each in self.billed.values() for edge in each.span_micros]
        data, zone = (min(edges), max(edges)), self.usage.zone
        if "month" in self.columns and not months:
            months = days_of(data, zone)
        names = sorted(set(map(month_named, months))) or [""]
        if invoiced not in (set(), {*names}) and (invoiced != {""} or len(names) > 1):
            example = dict.fromkeys(names[:2], 1000)
            problem = "give one for each month, as in {--invoice}"
            raise InputError(problem, "invoice_months", parameter="invoice", invoice=example)
        return [Period(name, data, self.bill_span, zone, "day" in self.columns) for name in names]

    def _sums(self, periods: Sequence[Period]) -> pl.DataFrame:
        """Return the amounts per `capacity`, name, `month` and `day`."""
        names = list(dict.fromkeys("workspace" if n == COST_CENTRE else n for n in self.labels))
        sums = self.usage.sums(names, [span for each in periods for span in each.parts.values()])
        keys = [(each.month, day) for each in periods for day in each.parts]
        dates = pl.DataFrame(keys, {"month": pl.String, "day": pl.Date}, orient="row")
        amounts = pl.col(splitting.AMOUNTS)
        sums = sums.select("capacity", *map(named, names), amounts, *dates[sums["period"]])
        return sums.filter(pl.col("capacity").is_in([*self.billed]), pl.sum_horizontal(amounts) > 0)

    def _running(self, period: Period, part: Span) -> dict[str, billing.Running]:
        """Return what each capacity costs for being there, in a part of a period."""
        scenario, billed = self.replay.scenario, {}
        own_scenarios = self.replay.own_scenarios(self.usage.billed)
        for name, each in self.usage.billed.items():
            # An invoice needs only the proportions of the charges, which any price gives.
            price = each.cu_hour or 1.0
            has_contract = own_scenarios.get(name, scenario).prices.monthly is not None
            if period.month and has_contract and each.states[0].sku.family != "F":
                price *= 60 * HOURS_PER_MONTH / minutes_of(period.whole)
            billed[name] = each.within(clipped(part, period.covered))._replace(cu_hour=price)
        costs = zip(billed, billing.running_costs([*billed.values()], scenario.prices), strict=True)
        return {name: own for name, own in costs if name in self.billed}

    def _invoiced(self, rows: pl.DataFrame, period: Period) -> pl.DataFrame:
        """Return the rows at what was really billed, where that is known."""
        unpriced = {name for name, each in self.billed.items() if not each.cu_hour}
        micros = {name: each.within(period.covered).micros for name, each in self.billed.items()}
        if not (period.month or self.replay.telemetry.has_operations):
            # Totals have no row for a day without work, so they do not show when it existed.
            micros = dict.fromkeys(micros, 1)
        # A capacity without data in the month has no part in its invoice.
        worked = set(rows.filter(idle=False)["capacity"])
        micros = {name: own for name, own in micros.items() if own or name in worked} or micros
        typed = [entry[1:] for entry in self.typed if entry[0] in ("", period.month)]
        amounts = invoices.typed_amounts(typed, micros, unpriced, self.known)
        minutes = minutes_of(period.whole) if period.month else 60 * HOURS_PER_MONTH
        if is_azure := self.bill_span != ALWAYS:
            days = invoices.billed_days(self.bill, period)
            # An F SKU that the bill lacks may be one of the bill's others, under another name.
            lacking = (self.billed[n].states[0].sku for n in micros.keys() - {*days["capacity"]})
            if self.capacity or any(sku.family == "F" for sku in lacking):
                days = days.filter(pl.col("capacity").is_in([*self.billed]))
            amounts = {name: float(own["cost"].sum()) for name, own in days.group_by("capacity")}
            minutes = 1440 * days["date"].n_unique()
        covered, priced_in = set().union(*amounts), self.replay.scenario.prices.currency
        if self.paid_in != priced_in and (others := sorted(micros.keys() - covered - unpriced)):
            problem = "{names:list} has no invoice, and no price in this currency; give one"
            raise InputError(problem, "currencies", parameter="currency", names=others)
        factors = {name: self.billed[name].cu_hour for name in unpriced - covered}
        for names, amount in sorted(amounts.items()):
            self.invoiced.append(amount)
            replayed = float(rows.filter(pl.col("capacity").is_in(names))["total_cost"].sum())
            if replayed and self.paid_in == priced_in and not unpriced & {*names}:
                about = {"names": names * (len(self.billed) > len(names)), "currency": priced_in}
                self.caveats += invoices.far_caveats(amount, replayed, period, minutes, **about)
            if not (is_azure or replayed):
                raise InputError("the data holds nothing to split it by", parameter="invoice")
            factors |= {} if is_azure else dict.fromkeys(names, amount / replayed)
        factor = pl.col("capacity").replace_strict(factors, default=1.0, return_dtype=pl.Float64)
        rows = rows.with_columns(pl.col(billing.COSTS) * factor) if factors else rows
        return invoices.as_billed(rows, days, self.labels) if is_azure else rows
