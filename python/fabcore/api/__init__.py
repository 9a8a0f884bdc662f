"""The functions that users call, and the facades that they return. All only delegate."""

from fabcore.api.clock import local_time, zone_of
from fabcore.api.planning import Plan, forecast, plan
from fabcore.api.questions import (
    chargeback,
    episode_causes,
    explain,
    health,
    hotspots,
    recover,
    verify,
    watch,
)
from fabcore.api.result import Result, replay, sweep
