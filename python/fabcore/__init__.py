"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

from fabcore.errors import InputError
from fabcore.skus import Sku, sku

__all__ = ["InputError", "Sku", "sku"]
