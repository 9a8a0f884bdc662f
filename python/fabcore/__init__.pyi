from . import fleet, spark, synthetic, throttling, warehouse
from ._native import __version__
from .analysis.chargeback import Chargeback
from .analysis.explain import Explanation
from .analysis.forecast import Forecast
from .analysis.health import Health
from .analysis.hotspots import Hotspots
from .analysis.recover import Recovery
from .analysis.review import Review
from .analysis.verify import Verification
from .analysis.watch import Watch
from .anonymizing import anonymize
from .answers import Answer
from .api.chargeback import chargeback
from .api.explain import episode_causes, explain
from .api.forecast import forecast
from .api.health import health
from .api.hotspots import hotspots
from .api.plan import Plan, plan
from .api.recover import recover
from .api.result import Result, replay, sweep
from .api.review import review
from .api.verify import verify
from .api.watch import watch
from .collecting import Collection, collect, collect_tenant
from .dates import local_time
from .errors import InputError
from .scenario import Scenario
from .skus import Sku, sku
from .synthetic import generate
from .telemetry import Ingested, Inspection, Telemetry, ingest, inspect, read
from .wording import Caveat

__all__ = [
    "Answer",
    "Caveat",
    "Chargeback",
    "Collection",
    "Explanation",
    "Forecast",
    "Health",
    "Hotspots",
    "Ingested",
    "InputError",
    "Inspection",
    "Plan",
    "Recovery",
    "Result",
    "Review",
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
    "ingest",
    "inspect",
    "local_time",
    "plan",
    "read",
    "recover",
    "replay",
    "review",
    "sku",
    "spark",
    "sweep",
    "synthetic",
    "throttling",
    "verify",
    "warehouse",
    "watch",
]
