"""A capacity's states, controls and known starting point, as the engine's `Setup`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fabcore import skus
from fabcore._ledger.arguments import Action, AutoscaleRule, Setup
from fabcore.experiences import CATEGORIES, VNET_GATEWAY
from fabcore.scenario import Autoscale, CapacityState, OnDemand, Scenario
from fabcore.timepoints import HOUR_TIMEPOINTS, TIMEPOINT_MINUTES

_SECONDS_PER_HOUR = 3600


class Window(NamedTuple):
    """Admitted work that is spread evenly over `length` timepoints."""

    kind: str
    opens: int
    length: int
    cu_seconds: float


class KnownState(NamedTuple):
    """What a capacity owes as a timepoint begins, and windows that no operation accounts for."""

    timepoint: int
    carryforward_cu_seconds: float
    windows: Sequence[Window] = ()
    surge_protection: bool = False


def _moved(on_demand: OnDemand, category: str) -> tuple[int, float | None]:
    # Fabric does not enforce a gateway's limit.
    cu_hours = None if category == VNET_GATEWAY else on_demand.limit_of(category)
    return CATEGORIES.index(category), None if cu_hours is None else cu_hours * _SECONDS_PER_HOUR


def _rule(rule: Autoscale, smallest: str) -> AutoscaleRule:
    minutes = (
        rule.up_after_minutes,
        rule.down_after_minutes,
        rule.cooldown_minutes,
        rule.lag_minutes,
    )
    up, down, cooldown, lag = (math.ceil(each / TIMEPOINT_MINUTES) for each in minutes)
    sizes = skus.sku(smallest).cu, skus.sku(rule.max_sku).cu
    return AutoscaleRule(*sizes, rule.up_above_pct, up, rule.down_below_pct, down, cooldown, lag)


def setup(
    scenario: Scenario,
    history: Sequence[CapacityState],
    mission_critical: Sequence[int] = (),
    known: Sequence[KnownState] = (),
) -> Setup:
    changes: list[tuple[int, Action, float]] = [
        (each.timepoint, "carryforward", each.carryforward_cu_seconds) for each in known
    ]
    changes += [(each.timepoint, "surge_protection", 1) for each in known if each.surge_protection]
    before = CapacityState(0, history[0].sku)
    for state in history:
        if state.sku.cu != before.sku.cu or state.resized_at != before.resized_at:
            changes.append((state.timepoint, "resize", state.sku.cu))
        if state.paused != before.paused:
            changes.append((state.timepoint, "pause" if state.paused else "resume", 0))
        if state.overage_cu_hours != before.overage_cu_hours:
            changes.append((state.timepoint, "overage", state.overage_cu_hours * _SECONDS_PER_HOUR))
        before = state

    surge = scenario.surge_protection
    limit = scenario.workspace_limit
    on_demand = scenario.on_demand
    block_hours = limit.block_hours if limit else None
    return Setup(
        cu=history[0].sku.cu,
        changes=sorted(changes, key=lambda change: change[0]),
        surge_pct=(surge.rejection_pct, surge.recovery_pct) if surge else None,
        workspace_daily_pct=limit.daily_pct if limit else None,
        block_timepoints=None if block_hours is None else round(block_hours * HOUR_TIMEPOINTS),
        mission_critical=mission_critical,
        on_demand=[_moved(on_demand, name) for name in on_demand.experiences] if on_demand else [],
        autoscale=_rule(scenario.autoscale, scenario.sku) if scenario.autoscale else None,
        open_windows=[
            (kind == "background", opens, length, round(cu_seconds, 3))
            for each in known
            for kind, opens, length, cu_seconds in each.windows
        ],
    )
