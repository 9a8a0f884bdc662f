"""What to replay: a SKU, its controls, a change of workload, and prices."""

from fabcore.scenario.model import RECORDED, Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.scenario.sections import (
    Change,
    OnDemand,
    Overage,
    Prices,
    Schedule,
    SurgeProtection,
    Workload,
    WorkspaceLimit,
)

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
