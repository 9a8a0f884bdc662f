"""The functions that users call, and the facades that they return. All only delegate."""

from fabcore.api.clock import local_time, zone_of
from fabcore.api.planning import Plan, plan
from fabcore.api.questions import chargeback, episode_causes, explain, health, recover, verify
from fabcore.api.result import Result, replay, sweep
