"""What to replay: a SKU, its controls, a change of workload, and prices."""

from fabcore.scenario.calendar import Event
from fabcore.scenario.checks import check_names, check_timezone, named_skus, named_workspaces
from fabcore.scenario.model import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.scenario.sections import (
    F_CONTROLS,
    RECORDED,
    WEEKDAYS,
    Autoscale,
    CapacitySetup,
    Change,
    Edit,
    OnDemand,
    Overage,
    Prices,
    Schedule,
    SurgeProtection,
    Workload,
    WorkspaceLimit,
)
from fabcore.scenario.states import CapacityState, capacity_states, with_resizes

__all__ = [
    "RECORDED",
    "Autoscale",
    "CapacitySetup",
    "Change",
    "Edit",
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
