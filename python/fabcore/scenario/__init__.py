"""What to replay: a SKU, its controls, a change of workload, and prices."""

from fabcore.scenario.calendar import Event
from fabcore.scenario.checks import check_timezone, check_workspaces, named_workspaces
from fabcore.scenario.model import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.scenario.sections import (
    RECORDED,
    WEEKDAYS,
    Change,
    OnDemand,
    Overage,
    Prices,
    Schedule,
    SurgeProtection,
    Workload,
    WorkspaceLimit,
)
from fabcore.scenario.states import CapacityState, capacity_states

__all__ = [
    "RECORDED",
    "Change",
    "OnDemand",
    "Overage",
    "Prices",
    "Scenario",
    "ScenarioLike",
    "Schedule",
    "SurgeProtection",
    "Workload",
    "WorkspaceLimit",
    "as_scenario",
    "as_scenarios",
]
