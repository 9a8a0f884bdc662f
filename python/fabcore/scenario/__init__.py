"""What to replay: a SKU, its controls, a change of workload, and prices."""

from fabcore.scenario.checks import check_names, named_skus, named_workspaces
from fabcore.scenario.model import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.scenario.sections import (
    F_CONTROLS,
    NO_CURRENCY,
    RECORDED,
    WEEKDAYS,
    Addition,
    Autoscale,
    CapacitySetup,
    Change,
    Edit,
    ExpectedMonth,
    OnDemand,
    Overage,
    Prices,
    Reservation,
    Schedule,
    Selection,
    Workload,
)
from fabcore.scenario.states import CapacityState, Event, capacity_states, with_resizes
