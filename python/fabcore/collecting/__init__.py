"""Copy the Capacity Metrics app's history into a folder that `fabcore.read` takes."""

from fabcore.collecting.account import Collection, SuspectDataWarning
from fabcore.collecting.run import collect

__all__ = ["Collection", "SuspectDataWarning", "collect"]
