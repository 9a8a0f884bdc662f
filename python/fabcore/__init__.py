"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore.collecting import Collection, collect
from fabcore.errors import InputError
from fabcore.skus import Sku, sku

__all__ = ["Collection", "InputError", "Sku", "collect", "sku"]
