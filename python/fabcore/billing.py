"""What a replay costs: quantities from the ledger, times the scenario's prices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import prices
from fabcore.ledger.controls import State
from fabcore.scenario import Prices
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT_MICROS

_HOUR_MICROS = 3_600_000_000
COSTS = ("capacity_cost", "overage_cost", "pause_cost", "on_demand_cost", "debt_cost")


class Running(NamedTuple):
    """What one capacity costs for being there. NaN stands for a price that is not known."""

    cu_hour_price: float
    capacity_cu_hours: float
    reserved_cu_hours: float
    reservation_cost: float
    capacity_cost: float


def cu_hour_price(sku: Sku, given: Prices) -> float:
    """The pay-as-you-go price, or NaN if Microsoft lists none and the scenario gives none."""
    if given.cu_hour is not None:
        return given.cu_hour
    return prices.CU_HOUR_BY_FAMILY.get(sku.family, np.nan)


def running_costs(
    capacities: Sequence[tuple[tuple[int, int], Sequence[State]]], given: Prices
) -> list[Running]:
    """Price the capacities of one replay, each given as its span and states.

    A reservation is one pool, applied hour by hour. Each capacity bears it in proportion to the
    CU-hours that it covered there.
    """
    first = min(span[0] for span, _ in capacities)
    last = max(span[1] for span, _ in capacities)
    inner = range((first // _HOUR_MICROS + 1) * _HOUR_MICROS, last, _HOUR_MICROS)
    edges = np.array([first, *(inner if given.reserved_cu else ()), last])
    used = np.array([_cu_hours(span, states, edges) for span, states in capacities])
    pool = given.reserved_cu * np.diff(edges) / _HOUR_MICROS
    demand = used.sum(axis=0)
    covered = used @ np.divide(pool, demand, out=np.ones_like(pool), where=demand > pool)
    shares = covered / covered.sum() if covered.any() else np.full(len(used), 1 / len(used))
    found = []
    for (span, states), hours, reserved, share in zip(
        capacities, used.sum(axis=1), covered, shares * pool.sum(), strict=True
    ):
        billed = [s for s in states if s.timepoint * TIMEPOINT_MICROS < span[1]] or states[:1]
        price = float(np.max([cu_hour_price(sku, given) for sku in {s.sku for s in billed}]))
        reservation = share * price * (1 - given.reservation_discount_pct / 100)
        found.append(
            Running(price, hours, share, reservation, reservation + (hours - reserved) * price)
        )
    return found


def _cu_hours(
    span: tuple[int, int], states: Sequence[State], edges: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The CU-hours for which a capacity ran between each pair of edges."""
    starts = [span[0], *(state.timepoint * TIMEPOINT_MICROS for state in states[1:]), span[1]]
    times = np.clip(starts, *span) - span[0]
    cu = [0 if state.paused else state.sku.cu for state in states]
    so_far = np.concatenate([[0], np.cumsum(np.diff(times) / _HOUR_MICROS * cu)])
    between: NDArray[np.float64] = np.diff(np.interp(edges - span[0], times, so_far))
    return between


def priced(quantities: pl.DataFrame) -> pl.DataFrame:
    """Add the other costs to rows that hold `Running`'s fields, the ledger's CU-hours and days."""
    price = pl.col("cu_hour_price")
    return totalled(
        quantities.with_columns(pl.col(Running._fields).fill_nan(None)).with_columns(
            overage_cost=pl.col("overage_cu_hours") * price * prices.OVERAGE_MULTIPLIER,
            pause_cost=pl.col("pause_cu_hours") * price,
            on_demand_cost=pl.col("on_demand_weighted_cu_hours") * price,
            debt_cost=pl.col("debt_cu_hours") * price,
        )
    )


def totalled(costs: pl.DataFrame) -> pl.DataFrame:
    total = sum((pl.col(name) for name in COSTS[1:]), pl.col(COSTS[0]))
    return costs.with_columns(total_cost=total, monthly_cost=monthly(total))


def monthly(cost: pl.Expr) -> pl.Expr:
    """Scale a cost over `days` to a month of 730 hours."""
    return pl.when(pl.col("days") > 0).then(cost / (24 * pl.col("days")) * prices.HOURS_PER_MONTH)


def bill(summary: pl.DataFrame) -> pl.DataFrame:
    """Return a line per capacity and charge. The lines add up to the summary's `total_cost`."""
    col = pl.col
    pay_as_you_go = col("capacity_cost") - col("reservation_cost")
    unreserved_cu_hours = (
        pl.when(col("reserved_cu_hours") == 0)
        .then(col("capacity_cu_hours"))
        .otherwise((pay_as_you_go / col("cu_hour_price")).fill_nan(0))
    )
    lines = {
        "capacity": (unreserved_cu_hours, pay_as_you_go),
        "reservation": (col("reserved_cu_hours"), col("reservation_cost")),
        **{
            name: (col(f"{name}_cu_hours"), col(f"{name}_cost"))
            for name in ("overage", "pause", "on_demand", "debt")
        },
    }
    parts = [
        summary.select(
            "capacity",
            line=pl.lit(name),
            cu_hours=cu_hours,
            cost=cost,
            monthly_cost=monthly(cost),
            days=col("days"),
        )
        for name, (cu_hours, cost) in lines.items()
    ]
    return pl.concat(parts).sort("capacity", maintain_order=True)
