"""Limits on input, each far above anything real. The engine's integers are sized for them."""

from datetime import datetime, timedelta, timezone

EARLIEST = datetime(1970, 1, 1, tzinfo=timezone.utc)
LATEST = datetime(2200, 1, 1, tzinfo=timezone.utc)
MAX_SPAN = timedelta(days=5 * 365 + 2)
# The largest SKU needs almost four years to use this much.
MAX_CU_SECONDS = 1e12
MAX_WINDOW = timedelta(hours=48)
MAX_DELAY_SECONDS = 1e9
MAX_COUNT = 2**32 - 1
MAX_GROWTH_PCT = 10_000
MAX_CAPACITIES = 10_000
# Of all capacities together: about a thousand capacity-years, and a hundred in one timeline.
MAX_TIMEPOINTS = 10**9
MAX_TIMELINE_ROWS = 10**8
