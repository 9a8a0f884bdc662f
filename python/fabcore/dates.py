"""Zones, months and local days, as people name them."""

import re
from contextlib import AbstractContextManager
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from fabcore import limits
from fabcore.errors import bad_value, suggestion
from fabcore.timepoints import micros_of, time_at
from fabcore.wording import local_zone

# From its first microsecond since 1970, up to but not including its second.
Span = tuple[int, int]
ALWAYS = (-(2**62), 2**62)
DAY = timedelta(days=1)


@cache
def zone_named(name: str | float | tzinfo, key: str = "timezone") -> tzinfo:
    """Return the zone of a name in any letter case, or of an offset: "+05:30", "UTC+11", -8."""
    text = str(name).strip().replace("−", "-").lower()
    if text in ("utc", "z", "gmt"):
        return timezone.utc
    if offset := re.fullmatch(r"(?:utc|gmt)?\s*([+-]?)(\d\d?)(?::?([0-5]\d)|([.,]\d+))?", text):
        sign, hours, minutes, fraction = offset.groups("")
        size = float(hours + fraction.replace(",", ".")) + int(minutes or 0) / 60
        # Real offsets are whole quarter hours: "5.30" is a slip for 5:30, not 5 h 18 min.
        if size <= 14 and size * 4 == round(size * 4):
            return timezone(timedelta(hours=-size if sign == "-" else size))
    known = {each.lower(): each for each in available_timezones() - {"localtime", "Factory"}}
    if text in known:
        return ZoneInfo(known[text])
    fix = "use a zone such as Europe/Madrid, or an offset from UTC such as +05:30 or -8."
    raise bad_value(key, str(name), fix + suggestion(str(name), known.values()))


def local_time(zone: str | float | tzinfo) -> AbstractContextManager[None]:
    """Return a context in which dates are read, and answers show times, in a zone."""
    return local_zone(zone_named(zone))


def clipped(span: Span, to: Span) -> Span:
    """Return the part of a span within another, which may be of no length."""
    return min(max(span[0], to[0]), to[1]), min(max(span[1], to[0]), to[1])


def midnight_micros(day: date, zone: tzinfo) -> int:
    """Return the start of a local day."""
    return micros_of(datetime.combine(day, time(), zone))


def local_date(micros: int, zone: tzinfo) -> date:
    return time_at(micros).astimezone(zone).date()


def dates_between(first: date, last: date) -> list[date]:
    """Return the days from one to another. Both count."""
    return [first + n * DAY for n in range((last - first).days + 1)]


def days_span_micros(first: date | None, last: date | None, zone: tzinfo) -> Span:
    """Return the time from one local day to another. Both count, and None is an open end."""
    since = midnight_micros(first, zone) if first else ALWAYS[0]
    return since, midnight_micros(last + DAY, zone) if last else ALWAYS[1]


def month_named(month: str | date, key: str = "month") -> str:
    """Return a month as "2026-03"."""
    text = f"{month:%Y-%m}" if isinstance(month, date) else str(month).strip()
    parts = re.fullmatch("([0-9]{4})-(0?[1-9]|1[0-2])", text)
    if not parts or not limits.EARLIEST.year <= int(parts[1]) < limits.LATEST.year:
        raise bad_value(key, str(month), "use a year and a month, such as 2026-03")
    return f"{parts[1]}-{int(parts[2]):02}"


def month_span_micros(month: str | date, zone: tzinfo) -> Span:
    """Return the start and end of a local month."""
    first = date.fromisoformat(f"{month_named(month)}-01")
    return midnight_micros(first, zone), midnight_micros((first + 31 * DAY).replace(day=1), zone)
