from . import fleet, spark, synthetic, throttling, warehouse
from ._ledger import Caveat
from ._native import __version__
from .analysis import (
    Chargeback,
    Explanation,
    Forecast,
    Health,
    Hotspots,
    Recovery,
    Verification,
    Watch,
)
from .anonymizing import anonymize
from .api import (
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
from .collecting import Collection, collect, collect_tenant
from .errors import InputError
from .scenario import Scenario
from .skus import Sku, sku
from .synthetic import generate
from .telemetry import Inspection, Telemetry, inspect, read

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
    "synthetic",
    "throttling",
    "verify",
    "warehouse",
    "watch",
]
