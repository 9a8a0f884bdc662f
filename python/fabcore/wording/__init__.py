"""Figures, times and messages as people read them. It knows nothing of Fabric."""

from fabcore.wording.figures import (
    UNKNOWN,
    chance,
    counted,
    day,
    duration,
    heading,
    listed,
    moment,
    money,
    number,
    percent,
    share,
    zoned,
)
from fabcore.wording.messages import FLAGS, Caveat, Weight, option, worded
from fabcore.wording.zones import as_shown, local_zone, shown_zone
