"""What to replay: a SKU, its controls, a change of workload, and prices."""

from fabcore.dates import zone_named as check_timezone
from fabcore.scenario.calendar import Event
from fabcore.scenario.checks import check_names, named_skus, named_workspaces
from fabcore.scenario.model import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.scenario.regions import region_key
from fabcore.scenario.sections import (
    F_CONTROLS,
    NO_CURRENCY,
    RECORDED,
    WEEKDAYS,
    Addition,
    Autoscale,
    Calendar,
    CapacityPrices,
    CapacitySetup,
    Change,
    Edit,
    Expected,
    ExpectedMonth,
    OnDemand,
    Overage,
    Prices,
    Reservation,
    Schedule,
    Selection,
    SurgeProtection,
    Unusual,
    Workload,
    WorkspaceLimit,
)
from fabcore.scenario.states import CapacityState, capacity_states, with_resizes
