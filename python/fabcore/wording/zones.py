"""The admin's own clock: the zone in which typed times are read, and sentences show theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timezone, tzinfo

_ZONE = ContextVar[tzinfo]("zone")


@contextmanager
def local_zone(zone: tzinfo) -> Iterator[None]:
    token = _ZONE.set(zone)
    try:
        yield
    finally:
        _ZONE.reset(token)


def shown_zone(default: tzinfo = timezone.utc) -> tzinfo:
    """Return the admin's zone. As text, it is its name."""
    return _ZONE.get(default)


def as_shown(time: datetime) -> datetime:
    return time.astimezone(shown_zone()) if time.tzinfo else time
