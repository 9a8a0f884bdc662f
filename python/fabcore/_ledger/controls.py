"""A capacity's states, controls and known starting points, as the engine takes them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fabcore import skus
from fabcore.dates import Span
from fabcore.experiences import CATEGORIES, VNET_GATEWAY
from fabcore.scenario import CapacityState, OnDemand, Scenario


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


class Setup:
    """What the bindings read. `span_micros` is replayed even where it holds no operation."""

    def __init__(
        self,
        scenario: Scenario,
        history: Sequence[CapacityState],
        span_micros: Span | None = None,
        mission_critical: Sequence[int] = (),
        known: Sequence[KnownState] = (),
    ) -> None:
        self.cu = history[0].sku.cu
        self.span_micros = span_micros
        self.changes = list(_changes(history, known))
        self.open_windows = [window for each in known for window in each.windows]
        self.surge_protection = scenario.surge_protection
        self.workspace_limit = scenario.workspace_limit
        self.mission_critical = mission_critical
        self.on_demand = list(_on_demand_limits(scenario.on_demand)) if scenario.on_demand else []
        rule = scenario.autoscale
        self.autoscale = rule and (skus.sku(scenario.sku).cu, skus.sku(rule.max_sku).cu, rule)


def _changes(
    history: Sequence[CapacityState], known: Sequence[KnownState]
) -> Iterator[tuple[int, str, float]]:
    """Yield each change's timepoint, its action, and its CU, CU-seconds or truth."""
    for each in known:
        yield each.timepoint, "carryforward", each.carryforward_cu_seconds
        if each.surge_protection:
            yield each.timepoint, "surge_protection", True
    for before, state in pairwise([CapacityState(0, history[0].sku), *history]):
        if state.sku.cu != before.sku.cu or state.resized_at != before.resized_at:
            yield state.timepoint, "resize", state.sku.cu
        if state.paused != before.paused:
            yield state.timepoint, "pause" if state.paused else "resume", 0
        if state.overage_cu_hours != before.overage_cu_hours:
            yield state.timepoint, "overage", state.overage_cu_hours * 3600


def _on_demand_limits(on_demand: OnDemand) -> Iterator[tuple[int, float | None]]:
    """Yield each category's number, and its limit in CU-seconds."""
    for category in on_demand.experiences:
        # Fabric does not enforce a gateway's limit.
        cu_hours = None if category == VNET_GATEWAY else on_demand.limit_of(category)
        yield CATEGORIES.index(category), None if cu_hours is None else cu_hours * 3600
