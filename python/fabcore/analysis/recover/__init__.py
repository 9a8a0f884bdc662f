"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recover.recovery import Recovery, recover

__all__ = ["Recovery", "recover"]
