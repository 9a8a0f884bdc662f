"""The made-up tenant: its items, when they work, and how much of the load each one is."""

from typing import Literal, NamedTuple

from fabcore._util import packaged_rows

Rhythm = Literal["office", "nightly", "hourly", "always"]


class Activity(NamedTuple):
    """One operation of one item.

    `load_share` is its weight in the CU-seconds. Scheduled work runs at `hour` or hourly; other
    work gets `row_share` of the operations.
    """

    workspace: str
    item: str
    item_kind: str
    operation: str
    rhythm: Rhythm
    load_share: float
    median_seconds: float
    row_share: float
    hour: float
    slowdown_pct_per_week: float


ACTIVITIES = [
    Activity._make([*row[:5], *map(float, row[5:])])
    for row in packaged_rows(__package__, "tenant.csv")
]
# The reports that users sometimes hammer.
SPIKING = ACTIVITIES[:3]
USERS = 120
