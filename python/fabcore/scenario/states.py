"""How a capacity stands over time: its SKU, pauses and overage threshold."""

from calendar import monthrange
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache, reduce
from itertools import accumulate, groupby
from typing import NamedTuple

from fabcore import limits, skus, throttling
from fabcore.dates import zone_named
from fabcore.scenario import checks
from fabcore.scenario.model import Scenario
from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, Schedule
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT, TIMEPOINT_MICROS, time_of, timepoint_of

# Recorded windows open late and last long, and carryforward is followed beyond them.
_AFTERMATH_TIMEPOINTS = 2 * limits.MAX_WINDOW // TIMEPOINT + throttling.LONGEST_TAIL_TIMEPOINTS
# Long enough to reach the last 31st of a month.
_LOOK_BACK = timedelta(days=63)


class Event(NamedTuple):
    """One thing done to a capacity. A field that is None stays as it is."""

    timepoint: int
    sku: Sku | None = None
    paused: bool | None = None
    overage_cu_hours: float | None = None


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
        return self._replace(**{k: new for k, new in event._asdict().items() if new is not None})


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
    threshold = 0.0
    if overage := scenario.overage:
        threshold = overage.threshold_cu_hours or (
            (overage.threshold_pct or 0) * sku.cu_hours_per_day / 100
        )
    states = [CapacityState(first, sku, overage_cu_hours=threshold)]
    planned = _events(scenario, first, last + _AFTERMATH_TIMEPOINTS)
    due = _with_lasting_pauses(sorted([*recorded, *planned], key=lambda event: event.timepoint))
    for timepoint, together in groupby(due, key=lambda event: max(event.timepoint, first)):
        due_now = list(together)
        state = reduce(CapacityState.after, due_now, states[-1])._replace(timepoint=timepoint)
        if scenario.autoscale and any(event.sku for event in due_now):
            state = state._replace(resized_at=timepoint)
        if timepoint == first:
            states[0] = state
        elif state[1:] != states[-1][1:]:
            states.append(state)
    return states


def with_resizes(
    states: Sequence[CapacityState], resizes: Sequence[tuple[int, int]]
) -> list[CapacityState]:
    """Return the states with the sizes that a replay went through, as timepoints and CU."""
    changes = [
        Event(each.timepoint, None, each.paused, each.overage_cu_hours) for each in states[1:]
    ]
    changes += [Event(timepoint, skus.f_sku_of(cu)) for timepoint, cu in resizes]
    merged = accumulate(
        sorted(changes, key=lambda event: event.timepoint), CapacityState.after, initial=states[0]
    )
    return list({state.timepoint: state for state in merged}.values())


def _with_lasting_pauses(due: list[Event]) -> list[Event]:
    """Return the events with a resume moved on where a pause would last no timepoint."""
    moved = []
    paused_at = waiting = None
    for event in due:
        if event.paused is False and event.timepoint == paused_at:
            waiting = Event(event.timepoint + 1, paused=False)
            moved += [event._replace(paused=None), waiting]
            continue
        if event.paused:
            if event.timepoint == paused_at and waiting in moved:
                moved.remove(waiting)
            paused_at = event.timepoint
        moved.append(event)
    return sorted(moved, key=lambda event: event.timepoint)


def _events(scenario: Scenario, first_timepoint: int, last_timepoint: int) -> list[Event]:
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
