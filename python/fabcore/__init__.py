"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore import fleet, spark, throttling, warehouse
from fabcore.analysis.chargeback.allocation import Chargeback, chargeback
from fabcore.analysis.explain.explanation import Explanation, explain
from fabcore.analysis.health import Health, health
from fabcore.analysis.plan import Plan, plan
from fabcore.analysis.recover import Recovery, recover
from fabcore.analysis.verify import Verification, verify
from fabcore.collecting import Collection, collect
from fabcore.errors import InputError
from fabcore.replaying import replay, sweep
from fabcore.result import Result
from fabcore.scenario import Scenario
from fabcore.skus import Sku, sku
from fabcore.synthetic import generate
from fabcore.telemetry import Telemetry, read

__all__ = [
    "Chargeback",
    "Collection",
    "Explanation",
    "Health",
    "InputError",
    "Plan",
    "Recovery",
    "Result",
    "Scenario",
    "Sku",
    "Telemetry",
    "Verification",
    "chargeback",
    "collect",
    "explain",
    "fleet",
    "generate",
    "health",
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
]
