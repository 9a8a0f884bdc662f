"""`local_time`, for an admin who does not think in UTC."""

from contextlib import AbstractContextManager
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from fabcore._files import Options
from fabcore.wording import local_zone


def zone_of(name: str | float | tzinfo | None) -> tzinfo:
    zone = Options.parse(name).zone or timedelta()
    return timezone(zone) if isinstance(zone, timedelta) else ZoneInfo(zone)


def local_time(zone: str | float | tzinfo) -> AbstractContextManager[None]:
    """Return a context in which `at` and `month` are read, and answers show times, in a zone.

    Tables stay in UTC.
    """
    return local_zone(zone_of(zone))
