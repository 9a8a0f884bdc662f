"""The same replays on Spark, a capacity per task. Needs the `spark` extra."""

from fabcore.fleet.driver import replay, sweep

__all__ = ["replay", "sweep"]
