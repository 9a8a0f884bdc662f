"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore import fleet, spark, throttling, warehouse
from fabcore._ledger import Caveat
from fabcore._native import __version__
from fabcore.analysis import (
    Chargeback,
    Explanation,
    Forecast,
    Health,
    Hotspots,
    Recovery,
    Verification,
    Watch,
)
from fabcore.anonymizing import anonymize
from fabcore.api import (
    Plan,
    Result,
    chargeback,
    episode_causes,
    explain,
    forecast,
    health,
    hotspots,
    local_time,
    plan,
    recover,
    replay,
    sweep,
    verify,
    watch,
)
from fabcore.collecting import Collection, collect, collect_tenant
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.skus import Sku, sku
from fabcore.synthetic import generate
from fabcore.telemetry import Inspection, Telemetry, inspect, read

__all__ = [
    "Caveat",
    "Chargeback",
    "Collection",
    "Explanation",
    "Forecast",
    "Health",
    "Hotspots",
    "InputError",
    "Inspection",
    "Plan",
    "Recovery",
    "Result",
    "Scenario",
    "Sku",
    "Telemetry",
    "Verification",
    "Watch",
    "__version__",
    "anonymize",
    "chargeback",
    "collect",
    "collect_tenant",
    "episode_causes",
    "explain",
    "fleet",
    "forecast",
    "generate",
    "health",
    "hotspots",
    "inspect",
    "local_time",
    "plan",
    "read",
    "recover",
    "replay",
    "sku",
    "spark",
    "sweep",
    "throttling",
    "verify",
    "warehouse",
    "watch",
]
