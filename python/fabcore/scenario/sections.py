"""The tables of a scenario file, with the type and range of each key."""

import datetime as dt
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fabcore import limits, prices, throttling

Amount = Annotated[float, Meta(ge=0, le=1e9)]
Percent = Annotated[float, Meta(gt=0, le=100)]
Action = Literal["pause", "resume"]
RECORDED = "recorded"
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Section(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """A table whose checks run when it becomes part of a `Scenario`."""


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
    """Experiences that leave the ledger, each with the same limit per rolling 24 hours."""

    experiences: Annotated[tuple[str, ...], Meta(min_length=1)]
    limit_cu_hours: Amount | None = None


class Workload(Section, frozen=True):
    growth_pct: Annotated[float, Meta(ge=-100, le=limits.MAX_GROWTH_PCT)] = 0.0
    without_workspaces: tuple[str, ...] = ()
    merge_capacities: bool = False


class Change(Section, frozen=True):
    """Something an admin does once. A time without an offset is UTC."""

    at: dt.datetime
    action: Action | None = None
    sku: str | None = None
    overage_cu_hours: Amount | None = None


class Schedule(Section, frozen=True):
    """A change that repeats: daily, unless `days` or `days_of_month` (-1 is the last) says when."""

    time: Annotated[dt.time, Meta(tz=False)]
    days: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    days_of_month: Annotated[tuple[int, ...], Meta(min_length=1)] | None = None
    timezone: str = "UTC"
    action: Action | None = None
    sku: str | None = None
    overage_cu_hours: Amount | None = None


class Prices(Section, frozen=True):
    cu_hour: Amount | None = None
    reserved_cu: Annotated[int, Meta(ge=0, le=10**9)] = 0
    reservation_discount_pct: Annotated[float, Meta(ge=0, le=100)] = prices.RESERVATION_DISCOUNT_PCT
    currency: Annotated[str, Meta(pattern="^[A-Z]{3}$")] = prices.CURRENCY


_Window = Annotated[
    int,
    Meta(
        ge=throttling.INTERACTIVE_WINDOW_TIMEPOINTS,
        le=throttling.LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS,
    ),
]


class ScenarioKeys(Section, frozen=True):
    """The keys of a scenario, for the modules that `Scenario` is built on."""

    sku: str
    interactive_window: _Window | None = None
    overage: Overage | None = None
    surge_protection: SurgeProtection | None = None
    workspace_limit: WorkspaceLimit | None = None
    on_demand: OnDemand | None = None
    workload: Workload = Workload()
    changes: tuple[Change, ...] = ()
    schedule: tuple[Schedule, ...] = ()
    prices: Prices = Prices()
