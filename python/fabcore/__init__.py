"""Replay Microsoft Fabric telemetry through Fabric's capacity rules."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so a command pays only for its own.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
