"""What a plan is asked, and where the tenant stands today."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from fabcore import billing, skus
from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.plan.needs import smallest_sku
from fabcore.errors import InputError, bad_value
from fabcore.prices import HOURS_PER_MONTH, region_key
from fabcore.scenario import F_CONTROLS, Prices, Reservation, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY, Today, silence_caveats, today_of
from fabcore.throttling import GAUGES
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_MICROS, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, Weight, duration, listed, option

LEVERS = ("overage", "reservation", "surge_protection", "on_demand", "schedules", "autoscale")
# An export of one day begins a little after midnight, and ends a little before.
_BRIEF_BELOW_HOURS = 20
NEW_NAMES = [f"new {number}" for number in range(1, 200)]


def controls_of(setup: Scenario) -> dict[str, Any]:
    """Return the keys that a plan chooses for a capacity."""
    return {key: getattr(setup, key) or None for key in ("sku", *F_CONTROLS, "schedule")}


def scoped(replay: Replay, capacity: str | None, now: datetime) -> tuple[Replay, list[Caveat]]:
    """Return the replay of the capacities to plan for, and notes on the rest and on old data."""
    asked = chosen_capacities(replay, capacity)
    today = today_of(replay.recorded, replay.scenario)
    notes = [n for n in silence_caveats(today, now) if n.values.get("capacity", asked[0]) in asked]
    if per_user := [n for n in asked if n in today and str(today[n].unknown_sku).startswith("PP")]:
        text = "Left out {names:list}: Premium Per User is a licence, and no capacity to buy."
        notes.append(Caveat("per_user", text, Weight.WARNING, names=per_user))
    if not (names := {*asked} - {*per_user}):
        raise InputError(notes[-1].sentence)
    retired = {name for name, own in today.items() if own.retired}
    # Whoever asks only about a retired capacity gets it.
    return replay.only([*(names - retired or names), *NEW_NAMES]), notes


@dataclass(frozen=True)
class Goal:
    """What a setup must achieve on a capacity. A limit that is None does not apply."""

    max_delayed_pct: float | None
    max_rejected_pct: float | None
    max_throttled_minutes: float | None

    @property
    def allows_throttling(self) -> bool:
        return bool(self.max_delayed_pct or self.max_rejected_pct or self.max_throttled_minutes)

    def is_met(self) -> pl.Expr:
        """Return whether a summary meets it. A series has no operations, so shares are of time."""
        col = pl.col
        minutes = col("days") * 1440
        rejecting = col("interactive_rejection_minutes") + col("background_rejection_minutes")
        limits = []
        for limit, operations, time in (
            (self.max_delayed_pct, col("delayed"), col("interactive_delay_minutes")),
            (self.max_rejected_pct, col("rejected"), rejecting),
        ):
            if limit is not None:
                by_count = 100 * operations <= limit * col("operations")
                limits.append(pl.coalesce(by_count, 100 * time <= limit * minutes))
        if self.max_throttled_minutes is not None:
            limits.append(col("throttled_minutes") <= self.max_throttled_minutes)
        if self.max_rejected_pct is None:
            # Turning work away by a pause is no way to keep the throttled minutes down.
            limits.append((col("paused_minutes") == 0) | (col("rejected").fill_null(0) == 0))
        return pl.all_horizontal(limits)

    def is_met_in(self, totals: Mapping[str, Any], days: float, is_series: bool) -> Any:
        """Return whether each trial of a projection over one period meets it in each future."""
        names = {gauge.stage: f"gauge_{number}" for number, gauge in enumerate(GAUGES)}
        names |= {"throttled": "throttled", "paused": "paused"}
        times = {f"{n}_minutes": totals[f"{own}_timepoints"].ravel() for n, own in names.items()}
        counts = pl.DataFrame({n: totals[n].ravel() for n in ("operations", "delayed", "rejected")})
        minutes = pl.DataFrame(times).select(pl.all() * TIMEPOINT_MINUTES, days=days)
        table = minutes.hstack(counts.clear(counts.height) if is_series else counts)
        return table.select(self.is_met()).to_numpy().reshape(totals["overage"].shape[:2]).copy()

    def __str__(self) -> str:
        limits = {"delayed": self.max_delayed_pct, "rejected": self.max_rejected_pct}
        if self.max_delayed_pct == self.max_rejected_pct == 0:
            limits = {"delayed or rejected": 0}
        parts = [
            f"at most {limit:g}% of operations {outcome}" if limit else f"no operation {outcome}"
            for outcome, limit in limits.items()
            if limit is not None
        ]
        if (minutes := self.max_throttled_minutes) is not None:
            parts += [f"at most {duration(minutes)} of throttling" if minutes else "no throttling"]
        return listed(parts)


@dataclass(frozen=True)
class Question:
    """`today` is the replay of today's setup, whose workload and prices hold for every other.

    It `is_new` if it stands in for missing telemetry. `notes` are about what is left out of it.
    `risk` is the share of futures that may miss the goal. `fabcore.plan` explains the rest.
    """

    today: Replay
    goal: Goal
    goals: Mapping[str, Goal]
    max_monthly_cost: float | None
    min_sku: skus.Sku
    max_sku: skus.Sku
    without: Collection[str]
    viewers: int | None
    viewer_price: float | None
    largest_model_gb: float | None
    zone: tzinfo
    horizon_weeks: int
    risk: float
    seed: int
    capacity: str | None
    rearrange: bool
    pinned: Collection[str]
    max_capacities: int | None
    progress: Callable[[str], object]
    is_new: bool = False
    notes: Sequence[Caveat] = ()

    def __post_init__(self) -> None:
        if self.min_sku.cu > self.max_sku.cu:
            most = option("max_sku", self.max_sku.name)
            raise bad_value("min_sku", self.min_sku.name, f"it is larger than {most}")
        if not self.sizes:
            raise InputError("an F0 needs on-demand billing", parameter="max_sku")
        for name in ("pinned", "max_capacities"):
            if getattr(self, name) and not self.rearrange:
                raise InputError("it applies only with {--rearrange}", "needs", parameter=name)

    @property
    def sizes(self) -> list[skus.Sku]:
        """The SKUs to choose from. An F0 is part of on-demand billing."""
        known = skus.F_SKUS if "on_demand" in self.without else (skus.F0, *skus.F_SKUS)
        return [sku for sku in known if self.min_sku.cu <= sku.cu <= self.max_sku.cu]

    @cached_property
    def prices(self) -> Prices:
        """Today's prices, with the reservations that are left for the plan."""
        given = self.today.scenario.prices
        held = (r for r in given.reservations if (r.end or date.max) >= self.start)
        given = replace(given, reservations=tuple(map(self.backdated, held)))
        if self.capacity is None or not given.held:
            return given
        # The capacities that were not asked about go on using their part of the region's.
        today = today_of(self.today.recorded, self.today.scenario)
        live = {**self.accounts} | {n: o for n, o in today.items() if o.last_seen and not o.retired}
        cu = [sku.cu * sku.has_controls if (sku := own.sku.value) else 0 for own in live.values()]
        keys = [region_key(own.region.value) for own in live.values()]
        regions, held_in = billing.pooled_regions(keys, cu, given)
        taken_cu = (
            sum(own for own, key in zip(cu, regions, strict=True) if key == regions[0]) - cu[0]
        )
        near = [each for each, key in zip(given.held, held_in, strict=True) if key == regions[0]]
        left_cu = np.diff((np.cumsum([0, *(each.cu for each in near)]) - taken_cu).clip(0)).tolist()
        left = (replace(each, cu=cu) for each, cu in zip(near, left_cu, strict=True))
        return replace(given, reserved_cu=0, reservations=tuple(left))

    def backdated(self, each: Reservation) -> Reservation:
        """Return it without a start if it has begun, so that it covers a replay of the history."""
        return replace(each, start=None) if (each.start or date.min) <= self.start else each

    @cached_property
    def start(self) -> date:
        """The plan's first day, whose midnight is the nearest to the data's end."""
        end = max(last for _, last in self.today.spans_micros.values())
        return (time_of(end // TIMEPOINT_MICROS) + timedelta(hours=12)).astimezone(self.zone).date()

    @cached_property
    def is_brief(self) -> bool:
        """Whether there is less than a day of data, which says nothing about a month."""
        spans = self.today.spans_micros.values()
        return all(last - first < _BRIEF_BELOW_HOURS * HOUR_MICROS for first, last in spans)

    @cached_property
    def accounts(self) -> Mapping[str, Today]:
        """How each capacity that is planned for stands today."""
        today = self.today
        return {n: Today(today.recorded, n, today.scenario_of(n)) for n in today.spans_micros}

    def origins(self, names: Sequence[str]) -> list[str]:
        """Return the recorded capacities behind these, which a scenario may have made up."""
        recorded = self.today.recorded.last_seen
        return list(names if recorded.keys() >= set(names) else recorded)

    def todays_sku(self, name: str) -> skus.Sku | None:
        """Return the smallest SKU that a capacity runs on today, if that is known."""
        if self.is_new or (account := self.accounts.get(name)) is None:
            return None
        return smallest_sku(account.setup) if account.setup else account.sku.value

    def new_name(self, name: str, setup: Scenario) -> str | None:
        """Return a name that Azure allows for a capacity that has to be created."""
        if name in self.accounts and not self.is_new and self.contract_price(name) is None:
            return None
        letters = "" if name == UNNAMED_CAPACITY else re.sub("^[^a-z]+|[^a-z0-9]", "", name.lower())
        number = [*self.accounts, name].index(name) + 1 if len(self.accounts) > 1 else ""
        return f"{letters[:50] or f'fabric{number}'}{setup.sku.lower()}"

    def contract_price(self, name: str) -> float | None:
        """Return what a month of a SKU outside the F family costs, or NaN if that is not given."""
        if (sku := self.todays_sku(name)) is None or sku.family == "F":
            return None
        own = self.today.scenario_of(name).prices
        # A general price is that of the F SKUs.
        if own.monthly is None and own.cu_hour == self.prices.cu_hour:
            return math.nan
        return billing.cu_hour_price(sku, own) * sku.cu * HOURS_PER_MONTH

    def contract_end(self, name: str) -> date | None:
        has_contract = self.contract_price(name) is not None
        return self.today.scenario_of(name).prices.end if has_contract else None

    def f_price(self, name: str) -> float:
        """Return the pay-as-you-go price of an F SKU in the place of a capacity."""
        own = self.today.scenario_of(name).prices
        if self.contract_price(name) is not None:
            own = replace(own, cu_hour=self.prices.cu_hour)
        if math.isnan(price := billing.cu_hour_price(skus.F_SKUS[0], own)):
            problem = f"{name} needs the price of an F SKU in {own.currency}"
            raise InputError(problem, parameter="prices.cu_hour")
        return price

    def keepable_setup(self, name: str) -> Scenario | None:
        """Return today's setup as one to choose, if the question allows all of it."""
        today = self.accounts[name].setup
        if today is None or self.todays_sku(name) not in self.sizes:
            return None
        keys = controls_of(today)
        levers = keys | {"schedules": today.schedule}
        has_limit = today.workspace_limit or (today.on_demand and today.on_demand.limit_cu_hours)
        if today.changes or has_limit or any(map(levers.get, self.without)):
            return None
        return Scenario.from_dict(keys)
