"""What the bill shows: each day's size and use, prices, regions and reservations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from msgspec.structs import asdict

from fabcore import prices, skus
from fabcore.dates import DAY
from fabcore.errors import InputError
from fabcore.scenario import NO_CURRENCY, CapacitySetup, Reservation, Scenario
from fabcore.telemetry.bill.exports import SCHEMA
from fabcore.telemetry.ids import GUID
from fabcore.telemetry.names import Names
from fabcore.telemetry.schema import UNNAMED_CAPACITY
from fabcore.wording import Caveat

_CAPACITY = pl.col("capacity").cast(pl.String).fill_null(UNNAMED_CAPACITY)
_LINES = ("capacity", "overage", "pause", "on_demand", "storage")
# Prices change with the month's exchange rate, so only the latest days set them.
_LATEST_DAYS = 7
# One day at 24 times a size could be half a day at twice that size. Three in a row seldom are.
_STEADY_DAYS = 3
_NOTES = {
    "bill_unmatched": "The bill has {names:list}, which the telemetry does not name.",
    "bill_price_estimated": "All billed hours of {names:list} were reserved, so the pay-as-you-go "
    "price is estimated from the usual discount. Give --price or prices.cu_hour.",
}


def _sum(column: str, chosen: pl.Expr) -> pl.Expr:
    """Return the sum of the chosen rows. One unknown cost makes it unknown."""
    values = pl.col(column).filter(chosen)
    return pl.when(values.null_count() == 0 if column == "cost" else True).then(values.sum())


def _rate(cost: pl.Expr, is_reserved: bool) -> pl.Expr:
    """Return what a reserved or other CU-hour of the capacity itself has cost lately."""
    day, chosen = pl.col("date"), pl.col("_order").is_not_null() == is_reserved
    chosen &= pl.col("line").is_in(["capacity", "pause"]) & (cost > 0) & (pl.col("quantity") > 0)
    chosen &= day > day.filter(chosen).max() - _LATEST_DAYS * DAY
    return (cost.filter(chosen).sum() / _sum("quantity", chosen)).fill_nan(None)


@dataclass(eq=False, repr=False)
class Bill:
    """Fabric's part of the Azure bill. It is false if none was given."""

    _given: pl.DataFrame | None
    # `Telemetry.names`, and whether there is any telemetry.
    _names: Callable[[str], Names]
    _has_usage: bool

    def __bool__(self) -> bool:
        return self._given is not None and bool((self._given["line"] != "purchase").any())

    def _shown(self, name: str) -> str:
        return min(self._names("capacity").meant_by(name), default=name)

    @property
    def _present(self) -> list[str]:
        return self._names("capacity").shown or [UNNAMED_CAPACITY] * self._has_usage

    @cached_property
    def _named(self) -> pl.DataFrame:
        """The rows, with each capacity spelled one way: as the telemetry does, if it has it."""
        rows = pl.DataFrame(schema=SCHEMA) if self._given is None else self._given
        shown = {n.lower(): self._shown(n) for n in rows["capacity"].drop_nulls().unique().sort()}
        return rows.with_columns(pl.col("capacity").str.to_lowercase().replace(shown))

    @property
    def rows(self) -> pl.DataFrame:
        """A row per day, capacity and meter, without the purchases of reservations."""
        return self._named.filter(pl.col("line") != "purchase").select(pl.exclude("^_.*$"))

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """The same, where one capacity on each side is the same one unless both have names."""
        named = self._named["capacity"].drop_nulls().n_unique()
        only = self._present[0] if len(self._present) == 1 and named <= 1 else ""
        is_same = only and (not named or only == UNNAMED_CAPACITY or GUID.fullmatch(only))
        own = pl.lit(only) if is_same else _CAPACITY
        return self._named.with_columns(capacity=pl.when(pl.col("line").is_in(_LINES)).then(own))

    @cached_property
    def currency(self) -> str | None:
        currencies = self._named["currency"].drop_nulls().unique().sort().to_list()
        if len(currencies) > 1:
            problem = "the bill has amounts in {names:list}; give the exports of one currency"
            raise InputError(problem, "bill_currencies", names=currencies)
        return next(iter(currencies), None)

    @cached_property
    def days(self) -> pl.DataFrame:
        """A row per capacity and UTC day. `cu_hours` were paid for; `cost` leaves out storage."""
        col, line = pl.col, pl.col("line")
        is_pool = col("meter").fill_null("").str.contains("(?i)compute pool")
        by_day = self._rows.drop_nulls("capacity").group_by("capacity", "date")
        days = by_day.agg(
            col("region").drop_nulls().first(),
            cu_hours=_sum("quantity", line == "capacity"),
            used_cu_hours=_sum("quantity", (line == "capacity") & ~is_pool),
            **{f"{name}_cu_hours": _sum("quantity", line == name) for name in _LINES[1:-1]},
            unused_cost=_sum("cost", (line == "capacity") & is_pool),
            **{f"{name}_cost": _sum("cost", line == name) for name in _LINES},
            cost=_sum("cost", line != "storage"),
        ).sort("capacity", "date")
        # Azure is still adding to the last day, unless it matches the day or the week before.
        is_usual = pl.any_horizontal(col("cu_hours").diff(n).abs() < 0.01 for n in (1, 7))
        is_whole = (col("date") < col("date").max()) | is_usual.over("capacity").fill_null(False)
        return days.with_columns(is_whole=is_whole)

    @property
    def unused_reservations(self) -> pl.DataFrame:
        """The reserved CU-hours that nothing used, and their cost, per region and day."""
        is_unused = pl.col("line") == "unused_reservation"
        days = self._rows.filter(is_unused).group_by("region", "date", maintain_order=True)
        return days.agg(cu_hours=_sum("quantity", is_unused), cost=_sum("cost", is_unused))

    @cached_property
    def capacities(self) -> pl.DataFrame:
        """Each capacity's region, last day, pay-as-you-go price, and SKU if its size is steady.

        `discount_pct` is that of its reserved hours, where the bill shows both prices.
        """
        col = pl.col
        reserved = _rate(col("cost"), True)
        quoted = _rate(col("_cu_hour_price") * col("quantity"), True)
        # Some exports quote the reserved rate as the unit price.
        quoted = pl.when((quoted > 1.01 * reserved).fill_null(True)).then(quoted)
        paid = pl.coalesce(_rate(col("cost"), False), quoted)
        rates = self._rows.group_by("capacity").agg(paid=paid, reserved=reserved)
        cu = (col("cu_hours") / 24).round(2).filter("is_whole").tail(_STEADY_DAYS)
        was_paused = col("pause_cu_hours").tail(_STEADY_DAYS + 1).sum() > 0
        was_paused |= (col("date").diff().tail(_LATEST_DAYS) > DAY).any()  # a day with no rows
        is_steady = (cu.n_unique() == 1) & (cu.len() == _STEADY_DAYS) & ~was_paused
        latest = self.days.group_by("capacity").agg(
            col("region").drop_nulls().last(),
            sku=pl.when(is_steady).then(cu.last()),
            last_billed=col("date").filter(col("cu_hours") + col("on_demand_cu_hours") > 0).max(),
        )
        sizes = {float(sku.cu): sku.name for sku in skus.F_SKUS}
        price = pl.coalesce("paid", col("paid").max().over("region"))
        discount_pct = (100 - 100 * col("reserved") / price).clip(0, 100).round(3)
        usual_pct = discount_pct.median().fill_null(prices.RESERVATION_DISCOUNT_PCT)
        capacities = latest.join(rates, on="capacity").with_columns(
            col("sku").replace_strict(sizes, default=None, return_dtype=pl.String),
            cu_hour_price=pl.coalesce(price, col("reserved") / (1 - usual_pct / 100)).round(6),
            discount_pct=discount_pct,
            is_estimated=price.is_null() & col("reserved").is_not_null(),
        )
        return capacities.drop("paid", "reserved").sort("capacity")

    @cached_property
    def reservations(self) -> tuple[Reservation, ...]:
        """Those that the bill shows, less what capacities outside the telemetry take of them."""
        col = pl.col
        # A capacity that is known only by its id may be any of the bill's.
        is_any = not self._present or any(map(GUID.fullmatch, self._present))
        is_own = pl.lit(True) if is_any else col("capacity").is_in(self._present)
        is_elsewhere = (~is_own.any() & col("capacity").is_not_null().any()).over("region")
        since = col("date").min().over("region", "_order")
        is_bought = col("_is_upfront").any().over("region", "_order")
        is_hourly = col("line").is_in(["capacity", "unused_reservation"])
        rows = self._rows.with_columns(
            # One that is there on the bill's first day may be older, unless it was bought then.
            start=pl.when((since > col("date").min()) | is_bought).then(since),
            billed_until=col("date").filter(is_hourly).max().over("region"),
        ).filter((is_own | col("capacity").is_null()) & ~is_elsewhere)
        held = map(_reservation, rows.drop_nulls("_order").partition_by("region", "_order"))
        return tuple(each for each in held if each.cu)

    @property
    def caveats(self) -> list[Caveat]:
        """What to know about prices that come from this bill."""
        rows = self.capacities["capacity", "is_estimated"].rows() if self else []
        others = [name for name, _ in rows if self._present and name not in self._present]
        named = {"bill_unmatched": others, "bill_price_estimated": [n for n, own in rows if own]}
        return [Caveat(code, _NOTES[code], names=names) for code, names in named.items() if names]

    def completed(self, scenario: Scenario, facts: pl.DataFrame) -> Scenario:
        """Return a scenario with the regions, prices and reservations that it leaves out.

        `facts` is that table of the telemetry, whose regions outrank the bill's.
        """
        if self or (scenario.prices.held and facts["region"].count()):
            scenario = self._filled(scenario, facts)
        tables = [scenario.prices, *(o.prices for o in scenario.capacities.values() if o.prices)]
        known = {price for own in tables for price in (own.cu_hour, own.f_cu_hour, own.monthly)}
        if scenario.prices.currency != prices.CURRENCY and known == {None}:
            problem = "the default price is in USD; give --price or prices.cu_hour too"
            raise InputError(problem, parameter="prices.currency")
        return scenario

    def _filled(self, scenario: Scenario, facts: pl.DataFrame) -> Scenario:
        given, keys = scenario.prices, asdict(scenario.prices)
        priced = self.capacities.drop_nulls("cu_hour_price")
        has_price = given.cu_hour is not None or given.f_cu_hour is not None
        if given.currency is NO_CURRENCY and (priced.height or has_price):
            keys["currency"] = self.currency
        if given.reservation_discount_pct is prices.RESERVATION_DISCOUNT_PCT:
            keys["reservation_discount_pct"] = priced["discount_pct"].median()
        # A given reservation stands for all of its region's. Without one, that is the largest's.
        largest = max(self.reservations, key=lambda each: each.cu, default=Reservation(0)).region
        typed_in = {prices.region_key(each.region or largest) for each in given.held}
        others = (r for r in self.reservations if not typed_in or r.region not in {None, *typed_in})
        keys["reservations"] = (*given.reservations, *others)
        if has_price or keys["currency"] != self.currency:
            priced = priced.clear()
        # Where a capacity's region is unknown, the dearest price promises no false saving.
        keys["f_cu_hour"] = priced["cu_hour_price"].max() or given.f_cu_hour
        price_of = dict(priced["capacity", "cu_hour_price"].rows())
        price_in = dict(priced["region", "cu_hour_price"].rows())
        recorded = facts.drop_nulls("region").select(_CAPACITY, "region")
        regions = dict(self.capacities["capacity", "region"].rows() + recorded.rows())
        typed = {self._shown(name): name for name in scenario.capacities}
        setups: dict[str, Any] = dict(scenario.capacities)
        for name in self._present:
            own = setups.get(typed.get(name, name), CapacitySetup())
            region = own.region or scenario.region or regions.get(name)
            own_prices = asdict(own.prices) if own.prices else {}
            if price := price_of.get(name) or price_in.get(prices.region_key(region)):
                own_prices["f_cu_hour"] = own_prices.get("f_cu_hour") or price
            there = {"region": region, "prices": own_prices or None}
            setups[typed.get(name, name)] = asdict(own) | there
        return scenario.replace(prices=keys, capacities=setups)


def _reservation(rows: pl.DataFrame) -> Reservation:
    """Return the reservation behind one order's rows."""
    first, last = rows.row(0, named=True), rows["date"][-1]
    hours = rows.filter(pl.col("line") != "purchase").group_by("date").agg(pl.sum("quantity"))
    latest = hours.sort("date")["quantity"].tail(_LATEST_DAYS)
    cu = max([*latest / 24, *rows.filter(line="purchase")["quantity"].drop_nulls().tail(1), 0])
    end = None
    if (start := first["start"]) and (months := max(rows["_term_months"].fill_null(0))):
        end = pl.Series([start]).dt.offset_by(f"{months}mo")[0] - DAY
    # While it lasted, it would be among the rows of its region's later days.
    if hours.height and (first["billed_until"] or last) > last + DAY:
        end = last
    return Reservation(round(cu), first["region"], start=start, end=end)
