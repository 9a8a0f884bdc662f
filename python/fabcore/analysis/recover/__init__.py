"""How do I get out? The wait, and each way to cut it short."""

from fabcore.analysis.recover.outlook import LASTING_TIMEPOINTS, WORK_TIMEPOINTS, Standing
from fabcore.analysis.recover.position import Position
from fabcore.analysis.recover.readings import windows_of
from fabcore.analysis.recover.recovery import (
    Recovery,
    option_text,
    recovery_from_gauges,
    recovery_of,
    remedy_text,
    wait_text,
)
from fabcore.analysis.recover.remedies import options
