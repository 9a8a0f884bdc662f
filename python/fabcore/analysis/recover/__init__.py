"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recover.choosing import recovery_from_gauges, recovery_of
from fabcore.analysis.recover.position import position_of
from fabcore.analysis.recover.recovery import Recovery
