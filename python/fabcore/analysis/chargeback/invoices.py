"""What was really billed, and the capacities that it belongs to."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from fabcore import billing
from fabcore.errors import InputError
from fabcore.scenario import check_names
from fabcore.telemetry import Names
from fabcore.wording import listed, option

# An amount, an amount per capacity, or either per month.
Invoice = float | Mapping[str, Any] | None
# Capacities whose data differs by less than this share cover the same period.
_SAME_PERIOD = 0.02


def _amount(invoice: Any) -> float:
    is_number = isinstance(invoice, Real | Decimal) and not isinstance(invoice, bool)
    if not (is_number and math.isfinite(invoice) and invoice >= 0):
        raise InputError(f"invoice: got {invoice!r}; use an amount of 0 or more")
    return float(invoice)


def invoiced(
    invoice: Invoice, days: Mapping[str, float], unpriced: list[str], known: Names
) -> dict[tuple[str, ...], float]:
    """Return each amount under the capacities that share it. `days` is how long each was billed.

    One amount for several goes by their costs, so they need a price and the same period.
    """
    if invoice is None:
        return {}
    if isinstance(invoice, Mapping):
        found: dict[tuple[str, ...], float] = {}
        for typed, amount in invoice.items():
            names = tuple(known.meant_by(str(typed)) or [str(typed)])
            check_names(names, days, "invoice", "capacity")
            if len(names) > 1 or names in found:
                raise InputError(f'invoice: "{typed}" is not one capacity with one amount')
            found[names] = _amount(amount)
        return found
    amount, longest = _amount(invoice), max(days.values())
    short = [
        name for name, own in days.items() if longest - own > max(_SAME_PERIOD * longest, 1 / 24)
    ]
    if len(days) > 1 and (unpriced or short):
        why = (
            f"{listed(unpriced)} has no price"
            if unpriced
            else f"the data of {listed(short)} covers less time than the rest"
        )
        raise InputError(
            f"invoice: one amount cannot be split over {listed(list(days))}, since {why}; give"
            f" each its own, as in {option('invoice', {next(iter(days)): 1000})}"
        )
    return {tuple(days): amount}


def scaled_to(rows: pl.DataFrame, invoices: Mapping[tuple[str, ...], float]) -> pl.DataFrame:
    """Return the rows with the costs of each invoice's capacities adding up to it."""
    costs = pl.col("total_cost", *billing.COSTS)
    for names, amount in invoices.items():
        is_own = pl.col("capacity").is_in(list(names))
        if not (total := float(rows.filter(is_own)["total_cost"].sum())):
            raise InputError("invoice: the data holds no time or usage to split it by")
        rows = rows.with_columns(costs * pl.when(is_own).then(amount / total).otherwise(1.0))
    return rows
