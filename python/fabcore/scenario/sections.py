"""The tables of a scenario file, with the type and range of each key."""

import datetime as dt
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from fabcore import limits, prices, throttling

Amount = Annotated[float, Meta(ge=0, le=1e9)]
Percent = Annotated[float, Meta(gt=0, le=100)]
_Reading = Annotated[float, Meta(ge=0, le=1e6)]
_Minutes = Annotated[float, Meta(ge=0, le=1e6)]
_Factor = Annotated[float, Meta(ge=0, le=1000)]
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
    up_after_minutes: _Minutes = 10.0
    down_below_pct: _Reading = 30.0
    down_after_minutes: _Minutes = 60.0
    cooldown_minutes: _Minutes = 30.0
    lag_minutes: _Minutes = 2.0


class Edit(Section, frozen=True):
    """A change to the operations that match every name given."""

    capacity: str | None = None
    workspace: str | None = None
    item: str | None = None
    operation: str | None = None
    user: str | None = None
    experience: str | None = None
    cost_factor: _Factor | None = None
    runs_factor: _Factor | None = None
    shift_hours: Annotated[float, Meta(ge=-8784, le=8784)] | None = None
    billable: bool | None = None

    @property
    def chosen_by(self) -> dict[str, str]:
        names = ("capacity", "workspace", "item", "operation", "user", "experience")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class Workload(Section, frozen=True):
    growth_pct: Annotated[float, Meta(ge=-100, le=limits.MAX_GROWTH_PCT)] = 0.0
    without_workspaces: tuple[str, ...] = ()
    merge_capacities: bool = False
    edits: tuple[Edit, ...] = ()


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


class CapacityPrices(Section, frozen=True):
    cu_hour: Amount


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


# The tables that only an F SKU can use.
F_CONTROLS = ("overage", "surge_protection", "workspace_limit", "on_demand", "autoscale")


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
    autoscale: Autoscale | None = None
    placement: dict[str, str] = msgspec.field(default_factory=dict)
    capacities: dict[str, CapacitySetup] = msgspec.field(default_factory=dict)
