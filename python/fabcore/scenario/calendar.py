"""When a scenario's changes and schedules fall."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from fabcore import skus
from fabcore.dates import zone_named
from fabcore.scenario.model import Scenario
from fabcore.scenario.sections import WEEKDAYS, Change, Schedule
from fabcore.timepoints import time_of, timepoint_of

# Long enough to reach the last 31st of a month.
_LOOK_BACK = timedelta(days=63)


class Event(NamedTuple):
    """One thing done to a capacity. A field that is None stays as it is."""

    timepoint: int
    sku: skus.Sku | None = None
    paused: bool | None = None
    overage_cu_hours: float | None = None


def events(scenario: Scenario, first_timepoint: int, last_timepoint: int) -> list[Event]:
    """Return the events up to `last_timepoint`, in order. At equal times, a change comes last.

    A schedule that goes back and forth was running before the telemetry began, so its earlier
    events count too: a capacity that pauses every night is paused at 02:00 on the first day.
    """
    days = (time_of(first_timepoint) - _LOOK_BACK).date(), time_of(last_timepoint).date()
    effects = [_event(0, entry) for entry in scenario.schedule]
    cycles = [
        field
        for field in Event._fields[1:]
        if len({getattr(effect, field) for effect in effects} - {None}) > 1
    ]
    due = []
    for timepoint, number in _occurrences(scenario.schedule, *days):
        effect = effects[number]
        if timepoint < first_timepoint:
            effect = Event(0, **{field: getattr(effect, field) for field in cycles})
        due.append(Event(timepoint, *effect[1:]))
    in_order = sorted(scenario.changes, key=lambda change: change.at)
    due += [_event(timepoint_of(change.at), change) for change in in_order]
    return sorted((e for e in due if e.timepoint <= last_timepoint), key=lambda e: e.timepoint)


def _event(timepoint: int, entry: Change | Schedule) -> Event:
    sku = skus.sku(entry.sku) if entry.sku else None
    paused = entry.action == "pause" if entry.action else None
    return Event(timepoint, sku, paused, entry.overage_cu_hours)


@lru_cache(maxsize=1024)
def _occurrences(schedule: tuple[Schedule, ...], first: date, last: date) -> list[tuple[int, int]]:
    """Return each timepoint in which an entry is due, with its number, in order of local time.

    A time that the clocks repeat falls once. One that they skip falls that much later, but never
    after the next entry: a pause at 02:30 must not overtake the resume at 03:00.
    """
    days = [first + timedelta(days=n) for n in range((last - first).days + 2)]
    due = sorted(
        (entry.timezone, datetime.combine(day, entry.time), number)
        for number, entry in enumerate(schedule)
        for day in days
        if _is_due(entry, day)
    )
    latest_first = []
    next_in_zone: dict[str, int] = {}
    for zone, local, number in reversed(due):
        timepoint = timepoint_of(local.replace(tzinfo=zone_named(zone)))
        next_in_zone[zone] = min(timepoint, next_in_zone.get(zone, timepoint))
        latest_first.append((next_in_zone[zone], number))
    return latest_first[::-1]


def _is_due(entry: Schedule, day: date) -> bool:
    if entry.days_of_month:
        from_end = day.day - monthrange(day.year, day.month)[1] - 1
        return day.day in entry.days_of_month or from_end in entry.days_of_month
    return entry.days is None or WEEKDAYS[day.weekday()] in entry.days
