"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore import spark, throttling, warehouse
from fabcore.analysis.health import Health, health
from fabcore.analysis.planning import Plan, plan
from fabcore.analysis.verification import Verification, verify
from fabcore.collecting import Collection, collect
from fabcore.errors import InputError
from fabcore.replaying import replay, sweep
from fabcore.result import Result
from fabcore.scenario import Scenario
from fabcore.skus import Sku, sku
from fabcore.synthetic import generate
from fabcore.telemetry import Telemetry, read

__all__ = [
    "Collection",
    "Health",
    "InputError",
    "Plan",
    "Result",
    "Scenario",
    "Sku",
    "Telemetry",
    "Verification",
    "collect",
    "generate",
    "health",
    "plan",
    "read",
    "replay",
    "sku",
    "spark",
    "sweep",
    "throttling",
    "verify",
    "warehouse",
]
