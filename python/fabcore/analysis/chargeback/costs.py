"""Each name's part of one period's bill, or of its invoices."""

import math
from collections.abc import Collection

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.chargeback.invoices import Invoice, invoiced, scaled_to
from fabcore.analysis.chargeback.splitting import Usage, parts_of
from fabcore.errors import InputError
from fabcore.timepoints import DAY_MICROS
from fabcore.wording import listed, option


def costs_of(replay: Replay, usage: Usage, invoice: Invoice, currency: str | None) -> pl.DataFrame:
    """Return each row's part of the bill, or of its capacity's invoice."""
    prices, used = (
        replay.scenario.prices,
        dict(usage.rows.group_by("capacity").agg(pl.sum("cu_seconds") / 3600).rows()),
    )
    sized = {name: each for name, each in usage.billed.items() if each}

    def running(is_invoiced: Collection[str]) -> dict[str, billing.Running]:
        # An invoice needs only the proportions of the charges, which any price gives.
        found = {}
        for name in usage.billed.keys() - sized.keys():
            price, cu_hours = 1.0 if name in is_invoiced else math.nan, used.get(name, 0.0)
            found[name] = billing.Running(price, cu_hours, 0, 0, price * cu_hours)
        billed = [
            each._replace(cu_hour=1.0) if name in is_invoiced else each
            for name, each in sized.items()
        ]
        return found | dict(
            zip(sized, billing.running_costs(billed, prices) if sized else (), strict=True)
        )

    unpriced = sorted(name for name, own in running(()).items() if not own.cu_hour_price > 0)
    days = {name: each.micros / DAY_MICROS if each else 0 for name, each in usage.billed.items()}
    # A capacity without data in the month has no part in its invoice.
    days = {name: own for name, own in days.items() if own or name in used} or days
    if not (replay.telemetry.has_operations or (usage.period and usage.period.month)):
        # Totals have no row for a day without work, so they do not show when a capacity existed.
        days = dict.fromkeys(days, 1.0)
    invoices = invoiced(
        invoice, days, [n for n in unpriced if n in days], replay.telemetry.names("capacity")
    )
    covered = {name for names in invoices for name in names}
    if (currency or prices.currency).upper() != prices.currency and (
        others := sorted(days.keys() - covered - set(unpriced))
    ):
        raise InputError(
            f"currency: {listed(others)} has no invoice, and its price is in {prices.currency}; "
            f"give {option('price')} too"
        )
    rows = scaled_to(parts_of(usage.rows, running(covered & set(unpriced))), invoices)
    is_sized = pl.col("capacity").is_in(list(sized)) if sized else pl.lit(False)
    return rows.filter(is_sized | ~pl.col("idle")).with_columns(
        capacity_cu_seconds=pl.when(is_sized).then("capacity_cu_seconds")
    )
