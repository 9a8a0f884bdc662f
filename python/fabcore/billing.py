"""What a replay costs: quantities from the ledger, times the scenario's prices."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timezone
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import prices, skus
from fabcore._util import Floats
from fabcore.dates import Span, clipped
from fabcore.scenario import CapacityState, Prices, Scenario
from fabcore.skus import Sku
from fabcore.timepoints import HOUR_MICROS, HOUR_TIMEPOINTS, TIMEPOINT_MICROS

COSTS = ("capacity_cost", "overage_cost", "pause_cost", "on_demand_cost", "debt_cost")
# The charges beside the capacity itself, and the column of CU-hours that each is priced on.
CHARGED_CU_HOURS = {line: f"{line}_cu_hours" for line in ("overage", "pause", "on_demand", "debt")}
CHARGED_CU_HOURS["on_demand"] = "on_demand_weighted_cu_hours"
_INSTANT_HOURS = 1 / HOUR_MICROS
_Amount = TypeVar("_Amount", bound=Any)
_Weight = Callable[[CapacityState], float]
# Below this size, everyone who views Power BI content needs a licence.
LICENCE_CU = 64


class Billed(NamedTuple):
    """A capacity for the period of its bill. `gaps` are not billed: it may not have existed."""

    span_micros: Span
    states: Sequence[CapacityState]
    gaps: Sequence[Span] = ()
    # None if the price is not known.
    cu_hour: float | None = None
    region: str = ""

    @classmethod
    def of(
        cls, own: Scenario, span: Span, states: Sequence[CapacityState], gaps: Sequence[Span] = ()
    ) -> "Billed":
        """Return it in the region, and at the highest price, that its own scenario gives it."""
        sizes = {s.sku for s in states if s.timepoint * TIMEPOINT_MICROS < span[1]}
        each = [cu_hour_price(sku, own.prices) for sku in sizes or [states[0].sku]]
        price = None if math.isnan(sum(each)) else max(each)
        return cls(span, states, gaps, price, prices.region_key(own.region))

    @property
    def micros(self) -> int:
        gaps = (clipped(gap, self.span_micros) for gap in self.gaps)
        return self.span_micros[1] - self.span_micros[0] - sum(end - start for start, end in gaps)

    def within(self, span: Span) -> "Billed":
        return self._replace(span_micros=clipped(self.span_micros, span))

    def hours(self, edges: NDArray[np.int64], weight: _Weight) -> Floats:
        """Return the billed hours between each pair of edges, times each state's weight."""
        first, last = self.span_micros
        starts = [state.timepoint * TIMEPOINT_MICROS for state in self.states[1:]]
        times = np.clip([first, *starts, last], first, last) - first
        so_far = np.cumsum([0, *np.diff(times) / HOUR_MICROS * [*map(weight, self.states)]])
        within = (np.clip(edges, *span) - first for span in (self.span_micros, *self.gaps))
        whole, *gaps = (np.diff(np.interp(each, times, so_far)) for each in within)
        return np.asarray(whole - sum(gaps))


def _running_cu(state: CapacityState) -> int:
    return 0 if state.paused else state.sku.cu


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
    span = 0, HOUR_MICROS
    billed = [Billed(span, [CapacityState(0, s)], (), cu_hour_price(s, given)) for s in sizes]
    return sum(each.capacity_cost for each in running_costs(billed, given))


def running_table(running: Iterable[Running]) -> pl.DataFrame:
    """Return a row for each, with null for a price that is not known."""
    schema = dict.fromkeys(Running._fields, pl.Float64)
    return pl.DataFrame([*map(tuple, running)], schema, orient="row").fill_nan(None)


def running_costs(capacities: Sequence[Billed], given: Prices) -> list[Running]:
    """Return the cost of the capacities of one replay.

    A region's reservations are one pool for its F SKUs, applied hour by hour. Each bears it in
    proportion to the CU-hours that it covered. In the monthly costs, every capacity runs all month.
    """
    spans = np.array([each.span_micros for each in capacities])
    first, last = int(spans.min()), int(spans.max())
    whole_hours = range((first // HOUR_MICROS + 1) * HOUR_MICROS, last, HOUR_MICROS)
    edges = np.array([first, *(whole_hours if given.held else ()), last])

    def integral(weight: _Weight) -> Floats:
        return np.array([each.hours(edges, weight) for each in capacities])

    known, used = integral(lambda _: 1), integral(_running_cu)
    on_f = integral(lambda s: _running_cu(s) * s.sku.has_controls) if given.held else used
    hours = np.diff(edges) / HOUR_MICROS
    for gap in (gap for each in capacities for gap in each.gaps):
        # In a gap, a reservation is billed only for as long as another capacity is.
        hours = np.where(np.diff(np.clip(edges, *gap)) > 0, known.max(axis=0), hours)
    is_f = np.array([any(state.sku.has_controls for state in each.states) for each in capacities])
    regions = [each.region if own else "" for each, own in zip(capacities, is_f, strict=True)]
    regions, held_in = pooled_regions(regions, on_f.sum(axis=1).tolist(), given)
    pools = {region: np.zeros(len(hours)) for region in held_in}
    for region, each in zip(held_in, given.held, strict=True):
        since, until = each.span_micros(timezone.utc)
        pools[region] += each.cu * hours * ((since <= edges[:-1]) & (edges[:-1] < until))
    price = np.array([each.cu_hour for each in capacities], np.float64)

    def costs(used: Floats, on_f: Floats) -> Floats:
        """Return the reserved CU-hours that each bears, used or not, their cost, and all cost."""
        reserved, unreserved = np.zeros(len(used)), used.sum(axis=1)
        for region, pool in pools.items():
            members = is_f & (np.array(regions) == region)
            demand = members @ on_f
            part = np.divide(pool, demand, out=np.ones_like(pool), where=demand > pool)
            covered = members * (on_f @ part)
            bearers = next(each for each in (covered, members, is_f, ~is_f) if each.any())
            reserved += pool.sum() * bearers / bearers.sum()
            unreserved -= covered
        reservation = reserved * price * (1 - given.reservation_discount_pct / 100)
        return np.array([reserved, reservation, reservation + unreserved * price])

    # Shares of one pool add up only over one period, so all are stretched to the same first.
    lacking = (hours - known) / np.maximum(known.sum(axis=1, keepdims=True), _INSTANT_HOURS)
    stretched = costs(*(each + each.sum(axis=1, keepdims=True) * lacking for each in (used, on_f)))
    months = max(hours.sum(), _INSTANT_HOURS) / prices.HOURS_PER_MONTH
    per_month = np.where(spans[:, 1] > spans[:, 0], stretched[1:] / months, np.nan)
    columns = price, used.sum(axis=1), *costs(used, on_f), *per_month
    return [Running(*row) for row in np.transpose(columns).tolist()]


def pooled_regions(
    regions: Sequence[str], sizes: Sequence[float], given: Prices
) -> tuple[list[str], list[str]]:
    """Return the region in which each F capacity counts, and each reservation of `given.held`.

    A capacity without a region ("") is in one whose reservation would serve no other, or else in
    the only one that is known. A reservation without a region is in the one with the most `sizes`.
    """
    known, held = set(regions) - {""}, [prices.region_key(each.region) for each in given.held]
    vacant = sorted(set(held) - known - {""})
    assumed = next(iter(vacant or (known if len(known) == 1 else ())), "")
    own = [region or assumed for region in regions]
    busiest = max(sorted(set(own)), key=lambda key: np.dot(sizes, np.array(own) == key), default="")
    return own, [region or busiest for region in held]


def priced(quantities: pl.DataFrame) -> pl.DataFrame:
    """Return every cost, for rows with `Running`'s fields, the ledger's CU-hours and days."""
    price = pl.col("cu_hour_price").fill_nan(None)
    costs = {f"{n}_cost": charge(n, pl.col(own), price) for n, own in CHARGED_CU_HOURS.items()}
    return totalled(quantities.with_columns(pl.col(Running._fields).fill_nan(None), **costs))


def totalled(costs: pl.DataFrame) -> pl.DataFrame:
    charges = [pl.col(name) for name in COSTS[1:]]
    monthly_cost = sum(map(_monthly, charges), pl.col("monthly_capacity_cost"))
    return costs.with_columns(total_cost=sum(charges, pl.col(COSTS[0])), monthly_cost=monthly_cost)


def _monthly(cost: pl.Expr) -> pl.Expr:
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
    reserved = col("reserved_cu_hours"), col("reservation_cost"), col("monthly_reservation_cost")
    rest = col("capacity_cost") - reserved[1], col("monthly_capacity_cost") - reserved[2]
    lines = {"capacity": (unreserved_cu_hours(), *rest), "reservation": reserved}
    for line in CHARGED_CU_HOURS:
        lines[line] = col(f"{line}_cu_hours"), col(f"{line}_cost"), _monthly(col(f"{line}_cost"))
    parts = []
    for line, figures in lines.items():
        named = map(pl.Expr.alias, figures, ("cu_hours", "cost", "monthly_cost"))
        parts.append(summary.select("capacity", pl.lit(line).alias("line"), *named, "days"))
    return pl.concat(parts).sort("capacity", maintain_order=True)


def usage_costs(totals: Mapping[str, Floats], price: float, planned_cu_hours: Floats) -> Floats:
    """Return what periods of a projection cost beyond the planned capacity. Debt is the last one's.

    The sizes that autoscale adds are paid as you go.
    """
    owed = np.zeros_like(totals["overage"])
    owed[..., -1] = totals["carryforward_left"][..., -1]
    run_cu_hours = totals["cu_timepoints"] / HOUR_TIMEPOINTS
    added_cu_hours = (run_cu_hours - planned_cu_hours).round(6)
    at_list = (totals["pause"] + totals["on_demand_weighted"] + owed) / 3600 + added_cu_hours
    return np.array(charge("overage", totals["overage"] / 3600, price) + at_list * price)


def hourly_cu(states: Sequence[CapacityState], span: Span, step: int = HOUR_MICROS) -> Floats:
    """Return the CU-hours for which a capacity runs in each `step` of microseconds in a span."""
    edges = np.append(np.arange(*span, step), span[1])
    return Billed(span, states).hours(edges, _running_cu)
