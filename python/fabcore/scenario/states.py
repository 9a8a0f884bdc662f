"""How a capacity stands over time: its SKU, pauses and overage threshold."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, groupby
from typing import NamedTuple

from fabcore import limits, skus, throttling
from fabcore.scenario import checks
from fabcore.scenario.calendar import Event, events
from fabcore.scenario.model import Scenario
from fabcore.scenario.sections import RECORDED
from fabcore.skus import Sku
from fabcore.timepoints import TIMEPOINT, TIMEPOINT_MICROS

# Recorded windows open late and last long, and carryforward is followed beyond them.
_AFTERMATH_TIMEPOINTS = 2 * limits.MAX_WINDOW // TIMEPOINT + throttling.LONGEST_TAIL_TIMEPOINTS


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
    planned = events(scenario, first, last + _AFTERMATH_TIMEPOINTS)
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
