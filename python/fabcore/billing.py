"""What a replay costs: quantities from the ledger, times the scenario's prices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timezone
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import prices, skus
from fabcore._util import Floats
from fabcore.dates import Span
from fabcore.scenario import CapacityState, Prices, Scenario, region_key
from fabcore.skus import Sku
from fabcore.timepoints import DAY_MICROS, HOUR_MICROS, TIMEPOINT_MICROS

COSTS = ("capacity_cost", "overage_cost", "pause_cost", "on_demand_cost", "debt_cost")
_Amount = TypeVar("_Amount", bound=Any)
_Mask = NDArray[np.bool_]
_Micros = NDArray[np.int64]
# Below this size, everyone who views Power BI content needs a licence.
LICENCE_CU = 64
# A week without a row may be lost data. Longer than a month, it fits no rhythm of work either.
SILENT_FROM_MICROS = 7 * DAY_MICROS
_UNBILLED_FROM_MICROS = 35 * DAY_MICROS


class Billed(NamedTuple):
    """The period for which a capacity is billed. `silences` are long stretches without data."""

    span_micros: Span
    states: Sequence[CapacityState]
    silences: Sequence[Span] = ()
    # Its own price, where that differs from the general one.
    cu_hour: float | None = None
    region: str = ""

    @classmethod
    def of(
        cls,
        own: Scenario,
        span: Span,
        states: Sequence[CapacityState],
        silences: Sequence[Span] = (),
    ) -> "Billed":
        """Return it with the price and region of the scenario that holds on the capacity."""
        price = _highest_price(cls(span, states), own.prices)
        return cls(
            span, states, silences, None if np.isnan(price) else price, region_key(own.region)
        )

    @property
    def unbilled(self) -> list[Span]:
        """The silences in which nothing says that the capacity existed."""
        long = [each for each in self.silences if each[1] - each[0] > _UNBILLED_FROM_MICROS]
        return [tuple(np.clip(each, *self.span_micros).tolist()) for each in long]

    @property
    def micros(self) -> int:
        first, last = self.span_micros
        return last - first - sum(until - since for since, until in self.unbilled)


class Running(NamedTuple):
    """What one capacity costs for being there. NaN stands for a price that is not known."""

    cu_hour_price: float
    capacity_cu_hours: float
    reserved_cu_hours: float
    reservation_cost: float
    capacity_cost: float
    monthly_reservation_cost: float = np.nan
    monthly_capacity_cost: float = np.nan


def cu_hour_price(sku: Sku, given: Prices) -> float:
    """Return the price by contract or pay-as-you-go, or NaN if none is given or listed."""
    if given.monthly is not None and sku.family != "F":
        # The v-cores that autoscale adds are not part of the contract.
        return given.monthly / prices.HOURS_PER_MONTH / (skus.find(sku.name) or sku).cu
    if given.cu_hour is not None:
        return given.cu_hour
    if sku.family == "F" and given.f_cu_hour is not None:
        return given.f_cu_hour
    is_listed = given.currency == prices.CURRENCY
    return prices.CU_HOUR_BY_FAMILY.get(sku.family, np.nan) if is_listed else np.nan


def charge(line: str, cu_hours: _Amount, price: _Amount | float) -> _Amount:
    """Return the cost of CU-hours on one line of the bill, from the pay-as-you-go price."""
    cost: _Amount = cu_hours * price * (prices.OVERAGE_MULTIPLIER if line == "overage" else 1)
    return cost


def hourly_cost(sizes: Sequence[Sku], given: Prices) -> float:
    """Return what these capacities cost together for an hour."""
    running = running_costs(
        [Billed((0, HOUR_MICROS), [CapacityState(0, sku)]) for sku in sizes], given
    )
    return sum(each.capacity_cost for each in running)


def running_table(running: Iterable[Running]) -> pl.DataFrame:
    """Return a row for each, with null for a price that is not known."""
    rows = [tuple(map(float, each)) for each in running]
    schema = dict.fromkeys(Running._fields, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def running_costs(capacities: Sequence[Billed], given: Prices) -> list[Running]:
    """Return the cost of the capacities of one replay.

    A region's reservations are one pool for its F SKUs, applied hour by hour. Each bears it in
    proportion to the CU-hours that it covered. In the monthly costs, every capacity runs all month.
    """
    spans = np.array([each.span_micros for each in capacities])
    first, last = int(spans.min()), int(spans.max())
    hours = range((first // HOUR_MICROS + 1) * HOUR_MICROS, last, HOUR_MICROS)
    cuts = [edge for each in capacities for silence in each.unbilled for edge in silence]
    edges = np.array(
        [first, *sorted({*(hours if given.held else ()), *cuts} - {first, last}), last]
    )
    is_unbilled = np.zeros((len(capacities), len(edges) - 1), np.bool_)
    for row, each in zip(is_unbilled, capacities, strict=True):
        for since, until in each.unbilled:
            row |= (since <= edges[:-1]) & (edges[:-1] < until)
    known_micros = np.diff(np.clip(edges, spans[:, :1], spans[:, 1:])) * ~is_unbilled
    micros = np.diff(edges) * (known_micros.any(axis=0) | ~is_unbilled.any(axis=0))
    used = np.array([_cu_hours(*each[:2], edges) for each in capacities]) * ~is_unbilled
    on_f = (
        np.array([_cu_hours(*each[:2], edges, True) for each in capacities]) if given.held else used
    )
    on_f = on_f * ~is_unbilled
    is_f = np.array([any(state.sku.has_controls for state in each.states) for each in capacities])
    pools = list(_pools(capacities, on_f.sum(axis=1), is_f, given, edges[:-1]))
    price = np.array([_highest_price(each, given) for each in capacities])

    def costs(used: Floats, on_f: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the reserved CU-hours that each bears, used or not, their cost, and all cost."""
        reserved, unreserved = np.zeros(len(used)), used.sum(axis=1)
        for members, cu in pools:
            pool, demand = cu * micros / HOUR_MICROS, members @ on_f
            part = np.divide(pool, demand, out=np.ones_like(pool), where=demand > pool)
            covered = members * (on_f @ part)
            bearers = next(each for each in (covered, members, is_f, ~is_f) if each.any())
            reserved += pool.sum() * bearers / bearers.sum()
            unreserved -= covered
        reservation = reserved * price * (1 - given.reservation_discount_pct / 100)
        return reserved, reservation, reservation + unreserved * price

    # Shares of one pool add up only over one period, so all are stretched to the same first.
    lacking = (micros - known_micros) / np.maximum(known_micros.sum(axis=1, keepdims=True), 1)
    stretched = [each + each.sum(axis=1, keepdims=True) * lacking for each in (used, on_f)]
    months = max(micros.sum(), 1) / HOUR_MICROS / prices.HOURS_PER_MONTH
    per_month = np.where(
        spans[:, 1] > spans[:, 0], np.array(costs(*stretched)[1:]) / months, np.nan
    )
    columns = price, used.sum(axis=1), *costs(used, on_f), *per_month
    return [Running(*row) for row in np.transpose(columns).tolist()]


def pooled_regions(
    regions: Sequence[str], sizes: Sequence[float], given: Prices
) -> tuple[list[str], list[str]]:
    """Return the region in which each F capacity counts, and each reservation of `given.held`.

    A capacity without a region ("") is in one whose reservation would serve no other, or else in
    the only one that is known. A reservation without a region is in the one with the most `sizes`.
    """
    known, held = set(regions) - {""}, [region_key(each.region) for each in given.held]
    vacant = sorted(set(held) - known - {""})
    assumed = next(iter(vacant or (known if len(known) == 1 else ())), "")
    own = [region or assumed for region in regions]
    busiest = max(sorted(set(own)), key=lambda key: np.dot(sizes, np.array(own) == key), default="")
    return own, [region or busiest for region in held]


def _pools(
    capacities: Sequence[Billed], cu_hours: Floats, is_f: _Mask, given: Prices, times: _Micros
) -> Iterator[tuple[_Mask, Floats]]:
    """Yield for each region the capacities that it serves, and its reserved CU at those times."""
    regions = [each.region if own else "" for each, own in zip(capacities, is_f, strict=True)]
    regions, held_in = pooled_regions(regions, cu_hours.tolist(), given)
    for region in dict.fromkeys(held_in):
        cu = np.zeros(len(times))
        for each in compress(given.held, (own == region for own in held_in)):
            since, until = each.span_micros(timezone.utc)
            cu += each.cu * ((since <= times) & (times < until))
        yield is_f & (np.array(regions) == region), cu


def _highest_price(capacity: Billed, given: Prices) -> float:
    if capacity.cu_hour is not None:
        return capacity.cu_hour
    (_, last), states = capacity[:2]
    billed = [s for s in states if s.timepoint * TIMEPOINT_MICROS < last] or states[:1]
    return float(np.max([cu_hour_price(sku, given) for sku in {s.sku for s in billed}]))


def _cu_hours(
    span: Span, states: Sequence[CapacityState], edges: _Micros, f_only: bool = False
) -> Floats:
    """Return the CU-hours for which a capacity ran between each pair of edges."""
    starts = [span[0], *(state.timepoint * TIMEPOINT_MICROS for state in states[1:]), span[1]]
    times = np.clip(starts, *span) - span[0]
    cu = [0 if s.paused or (f_only and not s.sku.has_controls) else s.sku.cu for s in states]
    so_far = np.concatenate([[0], np.cumsum(np.diff(times) / HOUR_MICROS * cu)])
    between: Floats = np.diff(np.interp(edges - span[0], times, so_far))
    return between


def priced(quantities: pl.DataFrame) -> pl.DataFrame:
    """Return every cost, for rows with `Running`'s fields, the ledger's CU-hours and days."""
    price = pl.col("cu_hour_price")
    return totalled(
        quantities.with_columns(pl.col(Running._fields).fill_nan(None)).with_columns(
            *(
                charge(line, pl.col(f"{line}_cu_hours"), price).alias(f"{line}_cost")
                for line in ("overage", "pause", "debt")
            ),
            on_demand_cost=charge("on_demand", pl.col("on_demand_weighted_cu_hours"), price),
        )
    )


def totalled(costs: pl.DataFrame) -> pl.DataFrame:
    charges = [pl.col(name) for name in COSTS[1:]]
    return costs.with_columns(
        total_cost=sum(charges, pl.col(COSTS[0])),
        monthly_cost=sum(map(monthly, charges), pl.col("monthly_capacity_cost")),
    )


def monthly(cost: pl.Expr) -> pl.Expr:
    """Scale a cost over `days` to a month of 730 hours."""
    return pl.when(pl.col("days") > 0).then(cost / (24 * pl.col("days")) * prices.HOURS_PER_MONTH)


def unreserved_cu_hours() -> pl.Expr:
    """Return, over `Running`'s fields, the CU-hours that are paid as you go."""
    col = pl.col
    cu_hours = ((col("capacity_cost") - col("reservation_cost")) / col("cu_hour_price")).fill_nan(0)
    return pl.when(col("reserved_cu_hours") == 0).then(col("capacity_cu_hours")).otherwise(cu_hours)


def bill(summary: pl.DataFrame) -> pl.DataFrame:
    """Return a line per capacity and charge. The lines add up to the summary's `total_cost`."""
    col = pl.col
    pay_as_you_go = col("capacity_cost") - col("reservation_cost")
    monthly_reservation = col("monthly_reservation_cost")
    monthly_pay_as_you_go = col("monthly_capacity_cost") - monthly_reservation
    lines = {
        "capacity": (unreserved_cu_hours(), pay_as_you_go, monthly_pay_as_you_go),
        "reservation": (col("reserved_cu_hours"), col("reservation_cost"), monthly_reservation),
        **{
            name: (col(f"{name}_cu_hours"), col(f"{name}_cost"), monthly(col(f"{name}_cost")))
            for name in ("overage", "pause", "on_demand", "debt")
        },
    }
    parts = [
        summary.select(
            "capacity",
            line=pl.lit(name),
            cu_hours=cu_hours,
            cost=cost,
            monthly_cost=monthly_cost,
            days=col("days"),
        )
        for name, (cu_hours, cost, monthly_cost) in lines.items()
    ]
    return pl.concat(parts).sort("capacity", maintain_order=True)


def usage_costs(
    totals: Mapping[str, NDArray[Any]], price: float, planned_cu_hours: Floats
) -> Floats:
    """Return what periods of a projection cost beyond the planned capacity. Debt is the last one's.

    The sizes that autoscale adds are paid as you go.
    """
    owed = np.zeros_like(totals["overage"])
    owed[..., -1] = totals["carryforward_left"][..., -1]
    added_cu_hours = (
        totals["cu_timepoints"] * TIMEPOINT_MICROS / HOUR_MICROS - planned_cu_hours
    ).round(6)
    at_list = (totals["pause"] + totals["on_demand_weighted"] + owed) / 3600 + added_cu_hours
    costs: Floats = charge("overage", totals["overage"] / 3600, price) + at_list * price
    return costs


def hourly_cu(
    states: Sequence[CapacityState], span: Span, step_micros: int = HOUR_MICROS
) -> Floats:
    """Return the CU-hours for which a capacity runs in each hour, or other step, of a span."""
    return _cu_hours(span, states, np.append(np.arange(*span, step_micros), span[1]))


def cheapest_reservation(cu: Floats, sizes: Mapping[float, float], given: Prices) -> int:
    """Return the CU to reserve for a year, at least those held. `cu` is the use of each hour.

    `sizes` gives, for each factor by which that use may shrink, its share of the year.
    """
    uses = np.concatenate([cu * factor for factor in sizes])
    order = np.argsort(-uses)
    time_used = np.cumsum(np.repeat(list(sizes.values()), len(cu))[order]) / len(cu)
    # A reserved CU pays once it is used for more of the year than its discount leaves to pay.
    paying = uses[order][time_used > 1 - given.reservation_discount_pct / 100]
    return max(given.reserved_cu, int(paying[0] + 1e-6) if paying.size else 0)


def monthly_cu_hours_paid(cu: Floats, reserved_cu: int, given: Prices) -> float:
    """Return the pay-as-you-go CU-hours that cost as much as a month of this hourly use."""
    reserved = reserved_cu * (1 - given.reservation_discount_pct / 100)
    return float(reserved + np.maximum(cu - reserved_cu, 0).mean()) * prices.HOURS_PER_MONTH
