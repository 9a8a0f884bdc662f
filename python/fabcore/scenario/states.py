"""How a capacity stands over time: its SKU, pauses and overage threshold."""

from calendar import monthrange
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from fabcore import limits, skus, throttling
from fabcore.dates import DAY, dates_between, zone_named
from fabcore.scenario import checks
from fabcore.scenario.model import Scenario
from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, Overage, Schedule
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT, TIMEPOINT_MICROS, time_of, timepoint_of

# Recorded windows open late and last long, and carryforward is followed beyond them.
_AFTERMATH_TIMEPOINTS = 2 * limits.MAX_WINDOW // TIMEPOINT + throttling.LONGEST_TAIL_TIMEPOINTS
# Long enough to reach the last 31st of a month.
_LOOK_BACK = 63 * DAY


class Event(NamedTuple):
    """One thing done to a capacity. A field that is None stays as it is."""

    timepoint: int
    sku: Sku | None = None
    paused: bool | None = None
    overage_cu_hours: float | None = None
    resized_at: int | None = None


class CapacityState(NamedTuple):
    """How the capacity stands from a timepoint until the next state."""

    timepoint: int
    sku: Sku
    paused: bool = False
    overage_cu_hours: float = 0.0
    # Under autoscale, the timepoint of the last planned resize, which counts even to the same SKU.
    resized_at: int | None = None

    def after(self, event: Event) -> "CapacityState":
        """Return the state from the event's timepoint on."""
        pairs: Iterable[Any] = zip(self, event, strict=True)
        return CapacityState(*[old if new is None else new for old, new in pairs])


def capacity_states(
    scenario: Scenario, span_micros: tuple[int, int], recorded: Sequence[Event] = ()
) -> list[CapacityState]:
    """Return each change of state, from the start of the span until well after its end.

    On the recorded SKUs, the first of the `recorded` events names the one to begin with.
    """
    first, last = (micros // TIMEPOINT_MICROS for micros in span_micros)
    sku = recorded[0].sku if scenario.sku == RECORDED else skus.sku(scenario.sku)
    assert sku is not None
    for each in {sku, *(event.sku for event in recorded if event.sku)}:
        checks.check_controls(scenario, each)
    overage = scenario.overage or Overage()
    from_pct = (overage.threshold_pct or 0) * sku.cu_hours_per_day / 100
    threshold = overage.threshold_cu_hours or from_pct
    due = [*recorded, *_events(scenario, first, last + _AFTERMATH_TIMEPOINTS)]
    if scenario.autoscale:
        due = [e._replace(resized_at=max(e.timepoint, first)) if e.sku else e for e in due]
    return _states(CapacityState(first, sku, overage_cu_hours=threshold), due)


def with_resizes(
    states: Sequence[CapacityState], resizes: Sequence[tuple[int, int]]
) -> list[CapacityState]:
    """Return the states with the sizes that a replay went through, as timepoints and CU."""
    others = [Event(each.timepoint, None, each.paused, each.overage_cu_hours) for each in states]
    return _states(states[0], others + [Event(at, skus.f_sku_of(cu)) for at, cu in resizes])


def _states(first: CapacityState, events: Sequence[Event]) -> list[CapacityState]:
    """Return each state that events lead to. A pause lasts at least one timepoint."""
    by_timepoint = {first.timepoint: first}
    state, paused_at = first, None
    for event in sorted(events, key=lambda event: event.timepoint):
        if event.paused is False and event.timepoint == paused_at:
            event = event._replace(timepoint=event.timepoint + 1)
        paused_at = event.timepoint if event.paused else paused_at
        state = state.after(event._replace(timepoint=max(event.timepoint, state.timepoint)))
        by_timepoint[state.timepoint] = state
    return [next(same) for _, same in groupby(by_timepoint.values(), key=lambda each: each[1:])]


def _events(scenario: Scenario, first_timepoint: int, last_timepoint: int) -> list[Event]:
    """Return the events up to `last_timepoint`: the schedule's, and then the changes, which win.

    A schedule that goes back and forth was running before the telemetry began, so its earlier
    events count too: a capacity that pauses every night is paused at 02:00 on the first day.
    """
    days = (time_of(first_timepoint) - _LOOK_BACK).date(), time_of(last_timepoint).date()
    effects = [_event(0, entry) for entry in scenario.schedule]
    values = {field: {getattr(each, field) for each in effects} for field in Event._fields}
    cycles = [field for field, own in values.items() if len(own - {None}) > 1]
    earlier = [Event(0, **{field: getattr(each, field) for field in cycles}) for each in effects]
    due = [
        Event(timepoint, *(earlier if timepoint < first_timepoint else effects)[number][1:])
        for timepoint, number in _occurrences(scenario.schedule, *days)
    ]
    in_order = sorted(scenario.changes, key=lambda change: change.at)
    due += [_event(timepoint_of(change.at), change) for change in in_order]
    return [event for event in due if event.timepoint <= last_timepoint]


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
    due = sorted(
        (entry.timezone, datetime.combine(day, entry.time), number)
        for number, entry in enumerate(schedule)
        for day in dates_between(first, last + DAY)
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
