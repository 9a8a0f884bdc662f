"""What was really billed, as typed or from the Azure bill, and the capacities that it is for."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from fabcore._ledger import UNATTRIBUTED
from fabcore.analysis.chargeback.periods import Period, minutes_of
from fabcore.analysis.chargeback.splitting import STORAGE
from fabcore.dates import month_named
from fabcore.errors import InputError, bad_value
from fabcore.telemetry import Bill, Names
from fabcore.timepoints import HOUR_MICROS, time_at
from fabcore.wording import Caveat, Weight

# An amount, an amount per capacity, or either per month.
Invoice = float | Mapping[str, Any] | None
# Capacities whose data differs by less than this share cover the same period.
_SAME_PERIOD = 0.02
# Data that only reaches a few hours into a day does not speak for that day's bill.
_EDGE_MICROS = 6 * HOUR_MICROS
# Beyond what list prices can be off by: the dearest region costs 1.72 times the US price, and a
# reservation 1 / 1.68 times.
_FAR = 1.75
_IS_FAR = (
    "The invoice of {cost:money}{names:on} for {month} is {factor:,g} times the {explained:money} "
    "that the telemetry explains; check its amount and period, the SKU and the price."
)
_LINES = ("capacity_cost", "overage_cost", "pause_cost", "on_demand_cost")


def entries_of(invoice: Any, path: str = "") -> list[tuple[str, str, float]]:
    """Return each month, capacity and amount. "" is all. Keys make a `path`, as "2026-03/prod"."""
    if isinstance(invoice, Mapping):
        paths = (f"{path}/{name}" if path else str(name).strip() for name in invoice)
        return [each for own in map(entries_of, invoice.values(), paths) for each in own]
    is_number = isinstance(invoice, Real | Decimal) and not isinstance(invoice, bool)
    if not (is_number and 0 <= float(invoice) < math.inf):
        raise bad_value("invoice", invoice, "use an amount of 0 or more")
    month, capacity = re.findall(r"(?s)(?:(\d{4}-\d\d)(?:/|$))?(.*)", path)[0]
    return [(month and month_named(month, "invoice"), capacity, float(invoice))]


def typed_amounts(
    entries: Sequence[tuple[str, float]], micros: dict[str, int], unpriced: set[str], known: Names
) -> dict[tuple[str, ...], float]:
    """Return one period's amounts, each under the capacities that share it.

    `micros` is how long each was billed. Those that share need a price and the same period.
    """
    amounts = {}
    for typed, amount in entries:
        names = tuple(known.chosen(typed or None, list(micros)))
        if names in amounts or (len(names) if typed else len(entries)) > 1:
            raise bad_value("invoice", typed or amount, "give one amount, or one for each name")
        amounts[names] = amount
    least = min((1 - _SAME_PERIOD) * max(micros.values()), max(micros.values()) - HOUR_MICROS)
    short = [name for name, own in micros.items() if own < least]
    odd = [name for name in micros if name in unpriced] or short
    if odd and any(len(names) > 1 for names in amounts):
        why = "has data that covers less time" if odd is short else "has no price"
        problem = "one amount cannot be split, as {odd:list} {why}; give one each, as {--invoice}"
        values = {"odd": odd, "why": why, "invoice": {odd[0]: 1000}}
        raise InputError(problem, "invoice_shared", parameter="invoice", **values)
    return amounts


def far_caveats(
    cost: float, explained: float, period: Period, minutes: float, **about: Any
) -> Iterator[Caveat]:
    """Yield a warning if an invoice, for the data or for `minutes`, is far from the replay."""
    scales = 1, minutes / (minutes_of(period.covered) or 1)
    if not any(scale / _FAR < cost / explained < scale * _FAR for scale in scales):
        values = {"cost": cost, "explained": explained, "factor": float(f"{cost / explained:.2g}")}
        template = _IS_FAR if period.month else _IS_FAR.replace(" for {month}", "")
        yield Caveat("invoice_far", template, Weight.WARNING, month=period.name, **values, **about)


def billed_days(bill: Bill, period: Period) -> pl.DataFrame:
    """Return `Bill.days` for a period, with each region's unused reservations shared out."""
    first, last = period.covered
    edge = min(_EDGE_MICROS, (last - first) // 2)
    is_in = pl.col("date").is_between(time_at(first + edge).date(), time_at(last - edge).date())
    if period.month:
        is_in = pl.col("date").dt.to_string("%Y-%m") == period.month
    days = bill.days.filter(is_in).filter(pl.col("cost").is_not_null().all().over("capacity"))
    unused = bill.unused_reservations.filter(is_in).group_by("region").agg(pl.sum("cost"))
    for region, cost in unused.rows():
        is_bearer = pl.col("region") == region if region in days["region"] else pl.lit(True)
        # Where nothing ran, its capacities bear it equally.
        weight = (pl.col("cu_hours") + 1e-9) * is_bearer.fill_null(False)
        days = days.with_columns(pl.col("capacity_cost", "cost") + cost * weight / weight.sum())
    return days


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
    days = days.with_columns(day="date", idle=False, cu_seconds=0.0, capacity_cu_seconds=0.0)
    others = days.filter(~col("capacity").is_in(rows["capacity"].unique().to_list()))
    others = others.with_columns(storage_cost=0.0, **dict.fromkeys(names, pl.lit(UNATTRIBUTED)))
    storage = days.filter(col("storage_cost") != 0).with_columns(col(_LINES) * 0)
    extras = pl.concat([others, storage.with_columns(**dict.fromkeys(names, pl.lit(STORAGE)))])
    return pl.concat([rows, extras.with_columns(debt_cost=0.0)], how="diagonal")
