"""`local_time`, for an admin who does not think in UTC."""

from contextlib import AbstractContextManager
from datetime import tzinfo

from fabcore.dates import zone_named
from fabcore.wording import local_zone


def local_time(zone: str | float | tzinfo) -> AbstractContextManager[None]:
    """Return a context in which dates are read, and answers show times, in a zone.

    Tables stay in UTC.
    """
    return local_zone(zone_named(zone))
