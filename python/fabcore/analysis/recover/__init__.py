"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recover.recovery import (
    Recovery,
    option_text,
    recovery_from_gauges,
    recovery_of,
    wait_text,
)
