"""The admin's own clock: the zone in which typed times are read, and sentences show theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timezone, tzinfo

_ZONES = ContextVar[tuple[tzinfo, tzinfo]]("zones", default=(timezone.utc, timezone.utc))


@contextmanager
def zones_set(typed: tzinfo, shown: tzinfo) -> Iterator[None]:
    token = _ZONES.set((typed, shown))
    try:
        yield
    finally:
        _ZONES.reset(token)


def typed_zone() -> tzinfo:
    return _ZONES.get()[0]


def shown_zone() -> tzinfo:
    """Return the zone of the times in sentences. As text, it is its name."""
    return _ZONES.get()[1]


def as_shown(time: datetime) -> datetime:
    return time.astimezone(shown_zone()) if time.tzinfo else time
