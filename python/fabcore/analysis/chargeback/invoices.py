"""What was really billed, as typed or from the Azure bill, and the capacities that it is for."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from fabcore import billing
from fabcore._ledger import UNATTRIBUTED
from fabcore.analysis.chargeback.periods import Period, minutes_of, time_at
from fabcore.analysis.chargeback.splitting import STORAGE
from fabcore.dates import month_named
from fabcore.errors import InputError, bad_value
from fabcore.prices import HOURS_PER_MONTH
from fabcore.scenario import check_names
from fabcore.telemetry import Names, Telemetry
from fabcore.timepoints import HOUR_MICROS
from fabcore.wording import Caveat, Weight

# An amount, an amount per capacity, or either per month.
Invoice = float | Mapping[str, Any] | None
# Each amount, under the capacities that share it.
Amounts = dict[tuple[str, ...], float]
# Capacities whose data differs by less than this share cover the same period.
_SAME_PERIOD = 0.02
# Data that only reaches a few hours into a day does not speak for that day's bill.
_EDGE_MICROS = 6 * HOUR_MICROS
# Beyond what list prices can be off by: the dearest region costs 1.72 times the US price, and a
# reservation 1 / 1.68 times.
_FAR_FACTOR = 1.75
_FAR = (
    "The invoice of {cost:money}{names:on}{month} is {factor:,g} times the {explained:money} that "
    "the telemetry explains; check its amount and period, the SKU and the price."
)
_LINES = ("capacity_cost", "overage_cost", "pause_cost", "on_demand_cost")


def per_month(invoice: Invoice) -> dict[str, Invoice]:
    """Return the invoices that are named by month."""
    if isinstance(invoice, Mapping) and all(re.fullmatch(r"\d{4}-\d\d", str(n)) for n in invoice):
        return {month_named(name, "invoice"): own for name, own in invoice.items()}
    return {}


def _amount(invoice: Any) -> float:
    is_number = isinstance(invoice, Real | Decimal) and not isinstance(invoice, bool)
    if not (is_number and math.isfinite(invoice) and invoice >= 0):
        raise bad_value("invoice", invoice, "use an amount of 0 or more")
    return float(invoice)


def typed_amounts(
    invoice: Invoice, days: Mapping[str, float], unpriced: Collection[str], known: Names
) -> Amounts:
    """Return the amounts of one period's invoice. `days` is how long each capacity was billed.

    One amount for several goes by their costs, so they need a price and the same period.
    """
    amounts: Amounts = {}
    for typed, amount in invoice.items() if isinstance(invoice, Mapping) else ():
        names = tuple(known.meant_by(str(typed)) or [str(typed)])
        check_names(names, days, "invoice", "capacity")
        if len(names) > 1 or names in amounts:
            raise bad_value("invoice", str(typed), "name each capacity once, with one amount")
        amounts[names] = _amount(amount)
    if invoice is None or isinstance(invoice, Mapping):
        return amounts
    longest = max(days.values())
    short = [n for n, own in days.items() if longest - own > max(_SAME_PERIOD * longest, 1 / 24)]
    if len(days) > 1 and (odd := [name for name in days if name in unpriced] or short):
        why = (
            "the data of {odd:list} covers less time" if odd is short else "{odd:list} has no price"
        )
        problem = "one amount cannot be split over {names:list}, since " + why
        values = {"names": list(days), "odd": odd, "invoice": {odd[0]: 1000}}
        fix = "; give each its own, as in {--invoice}"
        raise InputError(problem + fix, "invoice_shared", parameter="invoice", **values)
    return {tuple(days): _amount(invoice)}


def caveats(
    cost: float, explained: float, period: Period, names: Sequence[str], currency: str
) -> list[Caveat]:
    """Return a warning if an invoice is far from the cost that the replay has `explained`."""
    month_minutes = minutes_of(period.whole) if period.month else 60 * HOURS_PER_MONTH
    # It may be for the data's own period, or for a whole month.
    expected = explained, explained * month_minutes / (minutes_of(period.covered) or 1)
    if not explained or any(own / _FAR_FACTOR < cost < own * _FAR_FACTOR for own in expected):
        return []
    values = {"cost": cost, "explained": explained, "factor": float(f"{cost / explained:.2g}")}
    month = period.name and f" for {period.name}"
    return [
        Caveat(
            "invoice_far",
            _FAR,
            Weight.WARNING,
            names=names,
            month=month,
            currency=currency,
            **values,
        )
    ]


def scaled_to(rows: pl.DataFrame, amounts: Amounts) -> pl.DataFrame:
    """Return the rows with the costs of each amount's capacities adding up to it."""
    for names, amount in amounts.items():
        is_own = pl.col("capacity").is_in(list(names))
        if not (total := float(rows.filter(is_own)["total_cost"].sum())):
            raise InputError("the data holds no time or usage to split it by", parameter="invoice")
        factor = pl.when(is_own).then(amount / total).otherwise(1.0)
        rows = rows.with_columns(pl.col(billing.COSTS) * factor)
    return rows


def billed_days(telemetry: Telemetry, period: Period) -> pl.DataFrame:
    """Return `Bill.days` for a period, with each region's unused reservations shared out."""
    bill = telemetry.billed
    first, last = period.covered
    edge = min(_EDGE_MICROS, (last - first) // 2)
    is_in = pl.col("date").is_between(time_at(first + edge).date(), time_at(last - edge).date())
    if period.month:
        is_in = pl.col("date").dt.to_string("%Y-%m") == period.month
    unused = dict(
        bill.unused_reservations.filter(is_in).group_by("region").agg(pl.sum("cost")).rows()
    )
    # Where nothing ran, storage shows which capacities the region has.
    weight = pl.col("cu_hours") + 1e-9
    share = (
        pl.col("region").replace_strict(unused, default=0.0) * weight / weight.sum().over("region")
    )
    days = bill.days.filter(is_in).filter(pl.col("cost").is_not_null().all().over("capacity"))
    return days.with_columns(pl.col("capacity_cost", "cost") + share)


def as_billed(rows: pl.DataFrame, days: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Return the rows with each line of the bill in place of the replay's, and rows for storage.

    A line goes to those who caused it in the replay, and by usage if the replay has none of it.
    """
    col = pl.col
    lines = days.group_by("capacity").agg(col(*_LINES).sum().name.prefix("billed_"))
    rows = rows.join(lines, on="capacity", how="left")
    for line in _LINES:
        bases = (col(line), col("served_cu_seconds") * ~col("idle"), col("idle").cast(pl.Float64))
        share = pl.coalesce((own / own.sum().over("capacity")).fill_nan(None) for own in bases)
        rows = rows.with_columns(pl.coalesce(share * col(f"billed_{line}"), line).alias(line))
    # Debt that is still owed is on no bill.
    rows = rows.with_columns(col("debt_cost") * col("billed_capacity_cost").is_null())
    zeros = dict.fromkeys(
        ("cu_seconds", "capacity_cu_seconds", "storage_cost", *billing.COSTS), 0.0
    )
    days = days.with_columns(day="date", idle=False)
    others = days.filter(~col("capacity").is_in(rows["capacity"].unique().to_list()))
    extras = [
        own.select("capacity", "day", "idle", *kept).with_columns(
            **{name: pl.lit(label) for name in names},
            **{name: pl.lit(zero) for name, zero in zeros.items() if name not in kept},
        )
        for own, label, kept in (
            (others, UNATTRIBUTED, _LINES),
            (days.filter(col("storage_cost") != 0), STORAGE, ("storage_cost",)),
        )
    ]
    return pl.concat([rows, *extras], how="diagonal")
