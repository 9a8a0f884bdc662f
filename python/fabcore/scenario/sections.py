"""The tables of a scenario file, with the type and range of each key."""

import datetime as dt
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from fabcore import limits, prices
from fabcore.dates import Span, days_span_micros
from fabcore.errors import bad_value
from fabcore.throttling import INTERACTIVE_WINDOW_TIMEPOINTS, LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS

Amount = Annotated[float, Meta(ge=0, le=1e9)]
Percent = Annotated[float, Meta(gt=0, le=100)]
_Reading = Annotated[float, Meta(ge=0, le=1e6)]
_Factor = Annotated[float, Meta(ge=0, le=1000)]
_Total = Annotated[float, Meta(ge=0, le=1e15)]
_WholeCu = Annotated[int, Meta(ge=0, le=10**9)]
_Window = Meta(ge=INTERACTIVE_WINDOW_TIMEPOINTS, le=LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
_Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DayOfMonth = Annotated[int, Meta(ge=-31, le=31)]
Action = Literal["pause", "resume"]
RECORDED = "recorded"
WEEKDAYS = get_args(_Day)
# msgspec tells a default from a given value by identity, so this is a string of its own.
NO_CURRENCY = prices.CURRENCY.upper()
# The tables that only an F SKU can use.
F_CONTROLS = ("overage", "surge_protection", "workspace_limit", "on_demand", "autoscale")


class Section(
    Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, forbid_unknown_fields=True
):
    """A table whose checks run when it becomes part of a `Scenario`."""


class Dated(Section, frozen=True, kw_only=True):
    """What holds from one local day to another. Both count, and either may be open."""

    start: dt.date | None = None
    end: dt.date | None = None

    def span_micros(self, zone: dt.tzinfo) -> Span:
        return days_span_micros(self.start, self.end, zone)


class Overage(Section, frozen=True):
    """The most overage per rolling 24 hours: in CU-hours, or in percent of the SKU's daily ones."""

    threshold_cu_hours: Amount | None = None
    threshold_pct: Amount | None = None


class SurgeProtection(Section, frozen=True):
    """Readings of the 24-hour gauge at which background work is stopped, and let in again."""

    rejection_pct: Percent
    recovery_pct: Percent


class WorkspaceLimit(Section, frozen=True):
    """The share of the daily CU-hours at which a workspace is blocked."""

    daily_pct: Percent
    block_hours: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    mission_critical: tuple[str, ...] = ()


class OnDemand(Section, frozen=True):
    """Billing categories that leave the ledger, with one limit per 24 hours or one for each."""

    experiences: Annotated[tuple[str, ...], Meta(min_length=1)]
    limit_cu_hours: Amount | dict[str, Amount] | None = None

    def limit_of(self, category: str) -> float | None:
        limits = self.limit_cu_hours
        return limits.get(category) if isinstance(limits, dict) else limits

    def __hash__(self) -> int:
        return hash(self.experiences)


class Autoscale(Section, frozen=True):
    """A rule that doubles the SKU by the 10-minute gauge and halves it by the 60-minute one."""

    max_sku: str
    up_above_pct: _Reading = 80.0
    up_after_minutes: _Reading = 10.0
    down_below_pct: _Reading = 30.0
    down_after_minutes: _Reading = 60.0
    cooldown_minutes: _Reading = 30.0
    lag_minutes: _Reading = 2.0


class Selection(Dated, frozen=True):
    """The operations that match every name given, within the dates."""

    capacity: str | None = None
    workspace: str | None = None
    item: str | None = None
    operation: str | None = None
    user: str | None = None
    experience: str | None = None

    @property
    def chosen_by(self) -> dict[str, str]:
        names = ("capacity", "workspace", "item", "operation", "user", "experience")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class Edit(Selection, frozen=True):
    """A change to some operations."""

    cost_factor: _Factor | None = None
    runs_factor: _Factor | None = None
    shift_hours: Annotated[float, Meta(ge=-8784, le=8784)] | None = None
    billable: bool | None = None


class Addition(Dated, frozen=True):
    """A new workspace: `cu` of steady background work, or `factor` times the one it is `like`."""

    name: str
    capacity: str | None = None
    cu: _Reading | None = None
    like: str | None = None
    factor: _Factor = 1.0


class Workload(Section, frozen=True):
    growth_pct: Annotated[float, Meta(ge=-100, le=limits.MAX_GROWTH_PCT)] = 0.0
    without_workspaces: tuple[str, ...] = ()
    merge_capacities: bool = False
    edits: tuple[Edit, ...] = ()
    additions: tuple[Addition, ...] = ()
    growth_pct_per_month: Annotated[float, Meta(gt=-100, le=100)] | None = None


class Calendar(Section, frozen=True):
    """`holidays` is a country, such as "NL", or a part of one, such as "DE-BY"."""

    holidays: str | None = None
    # Work that says nothing about the future. A replay still holds it.
    unusual: tuple[Selection, ...] = ()

    def days_off(self, first: dt.date, last: dt.date) -> set[dt.date]:
        """Return the public holidays from one day to another."""
        if not self.holidays:
            return set()
        from holidays import country_holidays  # slow to load, and few scenarios need it

        code, _, part = self.holidays.strip().upper().partition("-")
        try:
            days = country_holidays(code, part or None, range(first.year, last.year + 1))
        except NotImplementedError:
            fix = 'use a country\'s ISO code, such as "NL", or "DE-BY" for a part of one'
            raise bad_value("calendar.holidays", self.holidays, fix) from None
        return {day for day in days if first <= day <= last}


class Change(Section, frozen=True):
    """Something an admin does once. A time without an offset is UTC."""

    at: dt.datetime
    action: Action | None = None
    sku: str | None = None
    overage_cu_hours: Amount | None = None


class Schedule(Section, frozen=True):
    """A change that repeats: daily, unless `days` or `days_of_month` (-1 is the last) says when."""

    time: Annotated[dt.time, Meta(tz=False)]
    days: Annotated[tuple[_Day, ...], Meta(min_length=1)] | None = None
    days_of_month: Annotated[tuple[_DayOfMonth, ...], Meta(min_length=1)] | None = None
    timezone: str = "UTC"
    action: Action | None = None
    sku: str | None = None
    overage_cu_hours: Amount | None = None

    @property
    def days_text(self) -> str:
        if self.days_of_month:
            return f"on day {'/'.join(map(str, self.days_of_month))} of the month"
        if self.days and set(self.days) != set(WEEKDAYS):
            return "weekdays" if set(self.days) == set(WEEKDAYS[:5]) else "/".join(self.days)
        return "daily"


class Reservation(Dated, frozen=True):
    """CU for the F SKUs of one region. Its days are in UTC."""

    cu: _WholeCu
    region: str | None = None


class CapacityPrices(Section, frozen=True):
    """`f_cu_hour` replaces the list price of F SKUs. `monthly` and `end` are a P SKU's contract."""

    cu_hour: Amount | None = None
    f_cu_hour: Amount | None = None
    monthly: Amount | None = None
    end: dt.date | None = None


class Prices(CapacityPrices, frozen=True):
    reserved_cu: _WholeCu = 0
    reservations: tuple[Reservation, ...] = ()
    reservation_discount_pct: Annotated[float, Meta(ge=0, le=100)] = prices.RESERVATION_DISCOUNT_PCT
    currency: Annotated[str, Meta(pattern="^[A-Z]{3}$")] = NO_CURRENCY

    @property
    def held(self) -> tuple[Reservation, ...]:
        """All reservations. `reserved_cu` is one without a region or an end."""
        return tuple(r for r in (Reservation(self.reserved_cu), *self.reservations) if r.cu)

    def reserved_on(self, day: dt.date, region: str | None = None) -> int:
        """Return the CU reserved on a day: in all, or those that may serve a region."""
        return sum(
            each.cu
            for each in self.held
            if (each.start or day) <= day <= (each.end or day)
            and prices.region_key(each.region or region) == prices.region_key(region or each.region)
        )


class ExpectedMonth(Section, frozen=True):
    """A capacity's use and cost in a month, each with its range."""

    capacity: str
    month: str
    cu_hours: _Total
    cu_hours_low: _Total
    cu_hours_high: _Total
    cost: _Total | None = None
    cost_low: _Total | None = None
    cost_high: _Total | None = None


class Expected(Section, frozen=True):
    """What a saved plan expected, on the day it was `made`."""

    made: dt.date
    months: tuple[ExpectedMonth, ...] = ()


class CapacitySetup(Section, frozen=True):
    """What differs on one capacity. A table here replaces the general one."""

    sku: str | None = None
    overage: Overage | None = None
    surge_protection: SurgeProtection | None = None
    workspace_limit: WorkspaceLimit | None = None
    on_demand: OnDemand | None = None
    autoscale: Autoscale | None = None
    changes: tuple[Change, ...] | None = None
    schedule: tuple[Schedule, ...] | None = None
    prices: CapacityPrices | None = None
    region: str | None = None


class ScenarioKeys(CapacitySetup, frozen=True):
    """The keys of a scenario: the setup of every capacity, and what holds for all of them."""

    sku: str
    changes: tuple[Change, ...] = ()
    schedule: tuple[Schedule, ...] = ()
    prices: Prices = Prices()
    interactive_window: Annotated[int, _Window] | None = None
    workload: Workload = Workload()
    placement: dict[str, str] = msgspec.field(default_factory=dict)
    capacities: dict[str, CapacitySetup] = msgspec.field(default_factory=dict)
    calendar: Calendar = Calendar()
    expected: Expected | None = None
