from .clock import local_time, zone_of
from .planning import Plan, forecast, plan
from .questions import chargeback, episode_causes, explain, health, hotspots, recover, verify, watch
from .result import Result, replay, sweep

__all__ = [
    "Plan",
    "Result",
    "chargeback",
    "episode_causes",
    "explain",
    "forecast",
    "health",
    "hotspots",
    "local_time",
    "plan",
    "recover",
    "replay",
    "sweep",
    "verify",
    "watch",
    "zone_of",
]
