"""What is done to one capacity during a replay: for the engine, and for the bill."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from fabcore import limits, throttling
from fabcore._ledger.arguments import EXPERIENCES, Action, Setup
from fabcore.scenario import Scenario, checks
from fabcore.scenario.calendar import Event, events
from fabcore.skus import Sku

_SECONDS_PER_HOUR = 3600
# Recorded windows open late and last long, and carryforward is followed beyond them.
_AFTERMATH_TIMEPOINTS = (
    2 * limits.MAX_WINDOW // throttling.TIMEPOINT + throttling.LONGEST_TAIL_TIMEPOINTS
)


class State(NamedTuple):
    """How the capacity stands from a timepoint until the next state."""

    timepoint: int
    sku: Sku
    paused: bool = False
    overage_cu_hours: float = 0.0


def states(
    scenario: Scenario, sku: Sku, recorded: Sequence[Event], first: int, last: int
) -> list[State]:
    """Return each change of state, from the timepoint `first` until well after `last`."""
    for each in {sku, *(event.sku for event in recorded if event.sku)}:
        checks.check_controls(scenario, each)
    threshold = 0.0
    if overage := scenario.overage:
        threshold = overage.threshold_cu_hours or (
            (overage.threshold_pct or 0) * sku.cu_hours_per_day / 100
        )
    found = [State(first, sku, overage_cu_hours=threshold)]
    planned = events(scenario, first, last + _AFTERMATH_TIMEPOINTS)
    due = _with_lasting_pauses(sorted([*recorded, *planned], key=lambda event: event.timepoint))
    for timepoint, together in groupby(due, key=lambda event: max(event.timepoint, first)):
        state = found[-1]
        for event in together:
            state = State(
                timepoint,
                *(
                    old if new is None else new
                    for old, new in zip(state[1:], event[1:], strict=True)
                ),  # type: ignore[arg-type]
            )
        if timepoint == first:
            found[0] = state
        elif state[1:] != found[-1][1:]:
            found.append(state)
    return found


def _with_lasting_pauses(due: list[Event]) -> list[Event]:
    """A pause lasts at least one timepoint, so a resume in the same one waits for the next."""
    moved, paused_at, waiting = [], None, None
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


def setup(scenario: Scenario, history: Sequence[State], mission_critical: Sequence[int]) -> Setup:
    changes: list[tuple[int, Action, float]] = []
    before = State(0, history[0].sku)
    for state in history:
        if state.sku.cu != before.sku.cu:
            changes.append((state.timepoint, "resize", state.sku.cu))
        if state.paused != before.paused:
            changes.append((state.timepoint, "pause" if state.paused else "resume", 0))
        if state.overage_cu_hours != before.overage_cu_hours:
            changes.append((state.timepoint, "overage", state.overage_cu_hours * _SECONDS_PER_HOUR))
        before = state

    surge, limit, on_demand = (
        scenario.surge_protection,
        scenario.workspace_limit,
        scenario.on_demand,
    )
    block_hours = limit.block_hours if limit else None
    limit_cu_hours = on_demand.limit_cu_hours if on_demand else None
    hour_timepoints = _SECONDS_PER_HOUR / throttling.TIMEPOINT_SECONDS
    return Setup(
        cu=history[0].sku.cu,
        changes=changes,
        surge_pct=(surge.rejection_pct, surge.recovery_pct) if surge else None,
        workspace_daily_pct=limit.daily_pct if limit else None,
        block_timepoints=None if block_hours is None else round(block_hours * hour_timepoints),
        mission_critical=mission_critical,
        on_demand_experiences=[EXPERIENCES.index(e) for e in on_demand.experiences]
        if on_demand
        else [],
        on_demand_limit_cu_seconds=None
        if limit_cu_hours is None
        else limit_cu_hours * _SECONDS_PER_HOUR,
    )
