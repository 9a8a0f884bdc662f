"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recover.answer import Recovery
from fabcore.analysis.recover.recovery import recovery_at, recovery_from_gauges, recovery_of
