"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore import throttling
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
    "InputError",
    "Result",
    "Scenario",
    "Sku",
    "Telemetry",
    "Verification",
    "collect",
    "generate",
    "read",
    "replay",
    "sku",
    "sweep",
    "throttling",
    "verify",
]
