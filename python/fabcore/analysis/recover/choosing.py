"""Which capacity needs a way out, and from when."""

from collections.abc import Sequence
from datetime import datetime

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis import arguments
from fabcore.analysis.incident import Lookout, Standing, known_from_readings, up_to
from fabcore.analysis.recover.position import Outlook, Position, position_of
from fabcore.analysis.recover.recovery import Recovery
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario, capacity_states
from fabcore.timepoints import HOUR_TIMEPOINTS, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, Weight

# Sources send nothing for idle time, so the last operation may end ten minutes before the data.
_LULL = HOUR_TIMEPOINTS // 6
_NO_DATA = "got {typed}, where there is no data; it runs from {first} to {last}"
_OTHERS = {
    "also_throttled": "Gauges are also above 100 on {names:list}.",
    "cleared_since": "The data of {names:list} ends earlier, with gauges above 100. With no new "
    "work, that has cleared since.",
}


def recovery_from_gauges(gauges_pct: Sequence[float], scenario: Scenario) -> Recovery:
    """Return the way out from three readings."""
    if scenario.sku == RECORDED:
        problem = "gauge readings need one, such as {--scenario}"
        raise InputError(problem, "no_sku", parameter="sku", scenario="F64")
    known, caveats = known_from_readings(gauges_pct, skus.sku(scenario.sku))
    (state,) = capacity_states(scenario.replace(changes=(), schedule=()), (0, 0))
    idle = Outlook(Standing(scenario, state, known, scenario.prices), known.timepoint)
    recovery = Recovery(Position(idle))
    recovery.caveats[:0] = caveats
    return recovery


def recovery_of(
    replay: Replay, at: datetime | None, capacity: str | None, workspace: str | None, now: datetime
) -> Recovery:
    """Return the way out for the capacity furthest from recovery, or likeliest to throttle."""
    chosen = replay.only(arguments.chosen_capacities(replay, capacity))
    asked = at and arguments.timepoint_at(at)
    past = up_to(chosen, asked) if asked else chosen
    lookouts = [Lookout(replay, name, past) for name in chosen.capacities]
    covering = {e.name: e for e in lookouts if e.first <= (asked or e.end) <= e.end + _LULL}
    if not (ends := {name: min(asked or each.end, each.end) for name, each in covering.items()}):
        first = time_of(min(each.first for each in lookouts))
        last = time_of(max(each.end for each in lookouts))
        raise InputError(_NO_DATA, "no_data_then", parameter="at", typed=at, first=first, last=last)
    # The gauges are enough to compare them. Data that ends early has had the time since to recover.
    waits = {n: Outlook(covering[n].standing(t), t).ahead().wait_minutes() for n, t in ends.items()}
    ages = {name: max(ends.values()) - end for name, end in ends.items()}
    left = {name: waits[name] - ages[name] * TIMEPOINT_MINUTES for name in ends}

    def urgency(name: str) -> tuple[float, float, int]:
        chance = covering[name].situation(ends[name]).throttling_probability
        return max(left[name], 0), chance * (ages[name] < HOUR_TIMEPOINTS), ends[name]

    name = max(ends, key=urgency)
    caveats = [
        Caveat(code, template, Weight.WARNING, names=names)
        for (code, template), is_left in zip(_OTHERS.items(), (True, False), strict=True)
        if (names := [n for n in ends if waits[n] and (left[n] > 0) == is_left and n != name])
    ]
    recovery = Recovery(position_of(covering[name], ends[name]), workspace, now)
    recovery.caveats = [*caveats, *recovery.caveats, *chosen.omissions, *replay.telemetry.caveats]
    return recovery
