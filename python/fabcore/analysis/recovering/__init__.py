"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recovering.recovery import Recovery, recover

__all__ = ["Recovery", "recover"]
