"""What the bill shows: each day's size and use, prices, regions and reservations."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl
from msgspec.structs import asdict, replace

from fabcore import prices, skus
from fabcore.errors import InputError
from fabcore.scenario import (
    NO_CURRENCY,
    CapacityPrices,
    CapacitySetup,
    Prices,
    Reservation,
    Scenario,
    region_key,
)
from fabcore.telemetry.bill.exports import SCHEMA
from fabcore.telemetry.ids import GUID
from fabcore.telemetry.names import Names
from fabcore.telemetry.schema import UNNAMED_CAPACITY
from fabcore.wording import Caveat

_OWN = pl.col("capacity").cast(pl.String).fill_null(UNNAMED_CAPACITY)
_LINES = ("capacity", "overage", "pause", "on_demand", "storage")
# Prices change with the month's exchange rate, so only the latest days set them.
_LATEST = timedelta(days=7)
# One day at 24 times a size could be half a day at twice that size. Three in a row seldom are.
_STEADY_DAYS = 3


def _sum(column: str, chosen: pl.Expr) -> pl.Expr:
    """Return the sum of the chosen rows. One unknown cost makes it unknown."""
    values = pl.col(column).filter(chosen)
    return pl.when(values.null_count() == 0 if column == "cost" else True).then(values.sum())


def _latest(chosen: pl.Expr) -> pl.Expr:
    return chosen & (pl.col("date") > pl.col("date").filter(chosen).max() - _LATEST)


def _rate(chosen: pl.Expr) -> pl.Expr:
    """Return what a CU-hour of the chosen rows cost lately."""
    chosen = _latest(chosen & (pl.col("cost") > 0) & (pl.col("quantity") > 0))
    return (_sum("cost", chosen) / _sum("quantity", chosen)).fill_nan(None)


class Bill:
    """Fabric's part of the Azure bill. It is false if none was given."""

    def __init__(
        self, rows: pl.DataFrame | None, names: Callable[[str], Names], has_usage: bool
    ) -> None:
        """`names` is `Telemetry.names`, and `has_usage` says whether there is any telemetry."""
        rows = pl.DataFrame(schema=SCHEMA) if rows is None else rows
        self._names = names
        self._has_usage = has_usage
        spelled = {name.lower(): name for name in rows["capacity"].drop_nulls().unique().sort()}
        shown = {key: self._shown(name) for key, name in spelled.items()}
        rows = rows.with_columns(pl.col("capacity").str.to_lowercase().replace(shown))
        #: A row per day, capacity and meter, without the purchases of reservations.
        self.rows = rows.filter(pl.col("line") != "purchase").select(pl.exclude("^_.*$"))
        # One capacity on each side is the same one, unless both have names that differ.
        own = _OWN
        if self and len(self._present) == 1 and len(shown) <= 1:
            (only,) = self._present
            if not shown or only == UNNAMED_CAPACITY or GUID.fullmatch(only):
                own = pl.lit(only)
        self._rows = rows.with_columns(capacity=pl.when(pl.col("line").is_in(_LINES)).then(own))

    def _shown(self, name: str) -> str:
        return min(self._names("capacity").meant_by(name), default=name)

    @property
    def _present(self) -> list[str]:
        return self._names("capacity").shown or [UNNAMED_CAPACITY] * self._has_usage

    def __bool__(self) -> bool:
        return not self.rows.is_empty()

    @cached_property
    def currency(self) -> str | None:
        currencies = self.rows["currency"].drop_nulls().unique().sort().to_list()
        if len(currencies) > 1:
            problem = "the bill has amounts in {names:list}; give the exports of one currency"
            raise InputError(problem, "bill_currencies", names=currencies)
        return next(iter(currencies), None)

    @cached_property
    def days(self) -> pl.DataFrame:
        """A row per capacity and UTC day. `cu_hours` were paid for; `cost` leaves out storage."""
        col, line = pl.col, pl.col("line")
        is_idle = (line == "capacity") & col("meter").str.contains("(?i)compute pool").fill_null(
            False
        )
        days = (
            self._rows.drop_nulls("capacity")
            .group_by("capacity", "date")
            .agg(
                col("region").drop_nulls().first(),
                cu_hours=_sum("quantity", line == "capacity"),
                used_cu_hours=_sum("quantity", (line == "capacity") & ~is_idle),
                **{f"{name}_cu_hours": _sum("quantity", line == name) for name in _LINES[1:-1]},
                unused_cost=_sum("cost", is_idle),
                **{f"{name}_cost": _sum("cost", line == name) for name in _LINES},
                cost=_sum("cost", line != "storage"),
            )
            .sort("capacity", "date")
        )
        # Azure is still adding to the last day, unless it matches the day or the week before.
        is_usual = [(col("cu_hours") - col("cu_hours").shift(n)).abs() < 0.01 for n in (1, 7)]
        is_past = col("date") < col("date").max()
        is_whole = is_past | pl.any_horizontal(is_usual).over("capacity").fill_null(False)
        return days.with_columns(is_whole=is_whole)

    @property
    def unused_reservations(self) -> pl.DataFrame:
        """The reserved CU-hours that nothing used, and their cost, per region and day."""
        is_unused = pl.col("line") == "unused_reservation"
        days = self.rows.filter(is_unused).group_by("region", "date", maintain_order=True)
        return days.agg(cu_hours=_sum("quantity", is_unused), cost=_sum("cost", is_unused))

    @cached_property
    def _prices(self) -> pl.DataFrame:
        """Per capacity, what a reserved CU-hour costs and, if the bill shows it, any other."""
        col, is_reserved = pl.col, pl.col("_order").is_not_null()
        quoted = col("_price").filter(_latest(is_reserved & (col("_price") > 0))).median()
        rows = self._rows.filter(col("line").is_in(["capacity", "pause"]))
        rates = rows.group_by("capacity").agg(
            paid=_rate(~is_reserved), reserved=_rate(is_reserved), quoted=quoted
        )
        # Some exports quote the reserved rate as the unit price.
        is_plausible = (col("quoted") > 1.01 * col("reserved")).fill_null(True)
        return rates.with_columns(paid=pl.coalesce("paid", pl.when(is_plausible).then("quoted")))

    @cached_property
    def capacities(self) -> pl.DataFrame:
        """Each capacity's region, pay-as-you-go price, last day, and SKU if its size is steady."""
        col = pl.col
        cu = (col("cu_hours") / 24).round(2).filter("is_whole").tail(_STEADY_DAYS)
        was_paused = col("pause_cu_hours").tail(_STEADY_DAYS + 1).sum() > 0
        is_steady = (cu.n_unique() == 1) & (cu.len() == _STEADY_DAYS) & ~was_paused
        sizes = {float(sku.cu): sku.name for sku in skus.F_SKUS}
        undiscounted = col("reserved") / (1 - prices.RESERVATION_DISCOUNT_PCT / 100)
        return (
            self.days.group_by("capacity", maintain_order=True)
            .agg(
                col("region").drop_nulls().last(),
                cu=pl.when(is_steady).then(cu.last()),
                last_billed=col("date")
                .filter(col("cu_hours") + col("on_demand_cu_hours") > 0)
                .max(),
            )
            .join(self._prices, on="capacity", how="left")
            .select(
                "capacity",
                "region",
                sku=col("cu").replace_strict(sizes, default=None, return_dtype=pl.String),
                cu_hour_price=pl.coalesce("paid", undiscounted).round(6),
                last_billed="last_billed",
            )
        )

    @property
    def discount_pct(self) -> float | None:
        """How much less a reserved CU-hour costs, if the bill shows both prices."""
        discount = 100 * (1 - pl.col("reserved") / pl.col("paid"))
        median: float | None = self._prices.select(discount.median().clip(0, 100).round(3)).item()
        return median

    @cached_property
    def reservations(self) -> tuple[Reservation, ...]:
        """Those that the bill shows, less what capacities outside the telemetry take of them."""
        col = pl.col
        is_own = col("capacity").is_in(self._present) if self._present else pl.lit(True)
        is_elsewhere = (is_own.any().not_() & col("capacity").is_not_null().any()).over("region")
        rows = self._rows.filter((is_own | col("capacity").is_null()) & ~is_elsewhere)
        unreserved = rows.filter(col("_order").is_null() & (col("line") == "capacity"))
        paid_until = dict(unreserved.group_by("region").agg(col("date").max()).rows())
        orders = rows.drop_nulls("_order").partition_by("region", "_order")
        held = (_reservation(own, self._rows["date"][0], paid_until) for own in orders)
        return tuple(each for each in held if each.cu)

    @property
    def caveats(self) -> list[Caveat]:
        """What to know about prices that come from this bill."""
        if not self:
            return []
        templates = {
            "bill_unmatched": "The bill has {names:list}, which the telemetry does not name.",
            "bill_price_estimated": "All billed hours of {names:list} were reserved, so the "
            "pay-as-you-go price is estimated from the usual discount. Give yours with {--price}.",
        }
        others = set(self.capacities["capacity"]) - set(self._present) if self._present else ()
        estimated = self._prices.filter(pl.col("paid").is_null()).drop_nulls("reserved")["capacity"]
        return [
            Caveat(code, template, names=sorted(names))
            for (code, template), names in zip(templates.items(), (others, estimated), strict=True)
            if len(names)
        ]

    def completed(self, scenario: Scenario, facts: pl.DataFrame) -> Scenario:
        """Return a scenario with the regions, prices and reservations that it leaves out.

        `facts` is that table of the telemetry, whose regions outrank the bill's.
        """
        if not (self or (scenario.prices.held and facts["region"].count())):
            return scenario
        billed = self.capacities
        general, priced = self._general_prices(scenario.prices), billed.drop_nulls("cu_hour_price")
        is_billed = general["f_cu_hour"] != scenario.prices.f_cu_hour
        price_of = dict(priced["capacity", "cu_hour_price"].rows() * is_billed)
        price_in = dict(priced["region", "cu_hour_price"].rows() * is_billed)
        recorded = facts.drop_nulls("region").select(_OWN, "region")
        regions = dict(billed["capacity", "region"].rows() + recorded.rows())
        typed = {self._shown(name): name for name in scenario.capacities}
        setups: dict[str, Any] = dict(scenario.capacities)
        for name in self._present:
            own = setups.get(typed.get(name, name), CapacitySetup())
            region = own.region or scenario.region or regions.get(name)
            price = price_of.get(name) or price_in.get(region_key(region))
            own_prices: Any = own.prices
            if price and price != general["f_cu_hour"]:
                given = own.prices or CapacityPrices()
                own_prices = replace(given, f_cu_hour=given.f_cu_hour or price)
            if region or own_prices:
                setups[typed.get(name, name)] = replace(own, region=region, prices=own_prices)
        return Scenario(**asdict(scenario) | {"prices": general, "capacities": setups})

    def _general_prices(self, given: Prices) -> dict[str, Any]:
        keys = asdict(given)
        if not given.held:
            keys["reservations"] = self.reservations
        # Where a capacity's region is unknown, the dearest price promises no false saving.
        price = self.capacities["cu_hour_price"].max()
        is_priced = given.cu_hour is not None or given.f_cu_hour is not None
        if given.currency is NO_CURRENCY and (price or is_priced):
            keys["currency"] = self.currency
        if not is_priced and keys["currency"] == self.currency:
            keys["f_cu_hour"] = price
        if given.reservation_discount_pct is prices.RESERVATION_DISCOUNT_PCT:
            keys["reservation_discount_pct"] = self.discount_pct
        return keys


def _reservation(
    rows: pl.DataFrame, first_day: date, paid_until: Mapping[str, date]
) -> Reservation:
    """Return the reservation behind one order's rows. `paid_until` is by region."""
    is_purchase, region = pl.col("line") == "purchase", rows["region"][0]
    hours = rows.filter(~is_purchase).group_by("date", maintain_order=True).agg(pl.sum("quantity"))
    cu = hours["quantity"].tail(_LATEST.days).max() or 24 * rows["quantity"].max()
    start, last, months = rows["date"][0], rows["date"][-1], rows["_term_months"].max()
    if start == first_day and not rows.select((is_purchase & pl.col("_is_upfront")).any()).item():
        start = None
    end = start and months and pl.Series([start]).dt.offset_by(f"{months}mo")[0] - timedelta(days=1)
    # While it lasted, it would have covered some of a later day's hours.
    if hours.height and paid_until.get(region, last) > last + timedelta(days=1):
        end = last
    return Reservation(round(cu / 24), region, start=start, end=end or None)
