"""Where a capacity stands at the end of its telemetry, or at three typed readings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import Capacity, Future, KnownState, Replay, Work
from fabcore.analysis import arguments
from fabcore.analysis.recover import readings
from fabcore.analysis.recover.commitments import open_windows
from fabcore.analysis.recover.outlook import LASTING_TIMEPOINTS, WORK_TIMEPOINTS, Outlook, Standing
from fabcore.errors import InputError, suggestion
from fabcore.futures import Demand, coming_hours, comparable_shifts
from fabcore.scenario import RECORDED, CapacityState, Scenario, capacity_states
from fabcore.telemetry import load
from fabcore.throttling import GAUGES, ROLLING_TIMEPOINTS
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    TIMEPOINT_MICROS,
    TIMEPOINT_MINUTES,
    time_of,
    timepoint_of,
    timepoints_of,
)
from fabcore.wording import listed, moment, option, shown_zone

_CARRY = "carryforward_cu_seconds"
# Typed readings have no time. Any start of a 10-minute block will do.
_TYPED_TIMEPOINT = DAY_TIMEPOINTS


class Move(NamedTuple):
    """A workspace, its usual work, and the outlook with that work gone elsewhere."""

    workspace: str
    daily_cu_seconds: float
    outlook: Outlook


@dataclass
class Position:
    """`idle` gets no new work, and any `futures` the work expected, shortest wait first.

    `end` is the timepoint where the data ends. `idle.now` is later if throttling has yet to begin.
    """

    source: str
    capacity: str | None
    state: CapacityState
    end: int | None
    idle: Outlook
    overage_billed_cu_seconds: float = 0.0
    futures: Sequence[Outlook] = ()
    daily_cu_seconds: float | None = None
    move: Move | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def busy(self) -> Outlook | None:
        """The future with the median wait."""
        return self.futures[len(self.futures) // 2] if self.futures else None

    @property
    def busier(self) -> Outlook | None:
        """The future that a remedy must stand: four in five have a shorter wait."""
        found = self.futures[len(self.futures) * 4 // 5] if self.futures else None
        return found and found._replace(
            quiet_timepoints=max(found.quiet_timepoints, LASTING_TIMEPOINTS)
        )

    def expect(self, standing: Standing, demand: Demand) -> Future | None:
        """Add the futures of the coming hours, and return the one of `busier`."""
        drawn = coming_hours(demand, WORK_TIMEPOINTS + standing.known.timepoint - demand.now)
        if not drawn:
            return None
        works = [demand.work.drawn(each) for each in drawn]
        outlooks = [standing.outlook(work) for work in works]
        order = sorted(range(len(drawn)), key=lambda n: outlooks[n].ahead().wait_minutes())
        self.futures = [outlooks[n] for n in order]
        self.daily_cu_seconds = float(np.median([_first_day_cu_seconds(work) for work in works]))
        return drawn[order[len(order) * 4 // 5]]


def _first_day_cu_seconds(work: Work) -> float:
    return float(work.demand_cu_seconds([work.first, work.first + DAY_TIMEPOINTS]).sum())


def position_from_gauges(gauges_pct: Sequence[float], scenario: Scenario) -> Position:
    if scenario.sku == RECORDED:
        raise InputError(f"sku: gauge readings need one, such as {option('scenario', 'F64')}")
    sku, now = skus.sku(scenario.sku), _TYPED_TIMEPOINT
    unchanging = scenario.replace(changes=(), schedule=())
    state = capacity_states(unchanging, (now * TIMEPOINT_MICROS, now * TIMEPOINT_MICROS))[0]
    carryforward, committed, notes = readings.loads_from_readings(gauges_pct, sku)
    known = KnownState(now, carryforward, readings.windows_of(committed, now))
    outlook = Standing(scenario, state, known).outlook()
    return Position("gauges", None, state, None, outlook, notes=notes)


def position_from_replay(
    replay: Replay, at: datetime | str | None, capacity: str | None, workspace: str | None
) -> Position:
    """Of several capacities, take the one named, or else the one furthest from recovery."""
    names = arguments.chosen_capacities(replay, capacity)
    candidates = [own for own in replay.capacities.values() if own.name in names]
    asked = None if at is None else arguments.timepoint_at(at)
    if asked is not None:
        covering = [own for own in candidates if _first(own) <= asked <= _end(own)]
        if not covering:
            since, until = (
                time_of(min(map(_first, candidates))),
                time_of(max(map(_end, candidates))),
            )
            raise InputError(
                f"at: got {at}, where there is no data; it runs from {moment(since)} to "
                f"{moment(until)} {shown_zone()}"
            )
        candidates = covering
    replay = replay.only([own.name for own in candidates])
    chosen = [_freshest(replay, own, asked) for own in candidates]
    ends = [_end(own) if asked is None else asked for _, own in chosen]
    # Data that ends early has had the time since to recover. Of equals, the freshest says most.
    latest = max(ends)
    waits = [_longest_minimum(source, own, latest, asked is None) for source, own in chosen]
    index = max(range(len(candidates)), key=lambda each: (waits[each], ends[each]))
    source, own = chosen[index]
    name = candidates[index].name

    pauses = replay.recorded.pauses(name) if asked is None else []
    if (
        pauses
        and (pauses[-1].timepoint > _end(own) or pauses[-1].paused)
        and (own.is_series or own.scenario.sku == RECORDED)
    ):
        end = max(pauses[-1].timepoint, _end(own))
        state = _state_at(own, end)._replace(paused=bool(pauses[-1].paused))
        idle = Standing(own.scenario, state, KnownState(end, 0)).outlook()
        found = Position("pause", name, state, end, idle)
    elif own.is_series:
        found = _of_series(source, own, _end(own) if asked is None else asked)
    else:
        found = _of_operations(source, own, asked, workspace)
    if workspace is not None and found.move is None:
        raise InputError("workspace: a move needs 24 hours or more of operations with workspaces")
    if earlier := [
        each.name
        for each, pair, until, wait in zip(candidates, chosen, ends, waits, strict=True)
        if until < latest and not wait and _longest_minimum(*pair, until, True)
    ]:
        note = f"The data of {listed(earlier)} ends earlier, with gauges above 100."
        found.notes.insert(0, f"{note} With no new work, that has cleared since.")
    if others := [
        j.name for j, wait in zip(candidates, waits, strict=True) if wait and j.name != name
    ]:
        found.notes.insert(0, f"Gauges are also above 100 on {listed(others)}.")
    return found


def _first(own: Capacity) -> int:
    return own.span_micros[0] // TIMEPOINT_MICROS


def _end(own: Capacity) -> int:
    """A series' last row, or the timepoint after the last operation has ended."""
    return own.span_micros[1] // TIMEPOINT_MICROS + (-1 if own.is_series else 1)


def _state_at(own: Capacity, now: int) -> CapacityState:
    return [own.states[0], *(state for state in own.states if state.timepoint <= now)][-1]


def _freshest(replay: Replay, own: Capacity, asked: int | None) -> tuple[Replay, Capacity]:
    """A recorded series that outlasts the operations knows more than a replay of them."""
    series = replay.recorded.series.get(own.name)
    if (
        own.is_series
        or asked is not None
        or series is None
        or own.scenario.sku != RECORDED
        or timepoint_of(series["timepoint"][-1]) < _end(own)
    ):
        return replay, own
    alone = Replay(load(series), Scenario(RECORDED, overage=own.scenario.overage))
    return alone, alone.capacities[own.name]


def _longest_minimum(replay: Replay, own: Capacity, now: int, onwards: bool) -> float:
    """The minimum recovery in minutes at `now`, or the longest from then on."""
    rows = replay.timeline.filter(capacity=own.name)
    timepoints, minutes = rows["timepoint"], rows["minimum_recovery_minutes"]
    # A timeline stops a week after its last window, even with debt left.
    if (beyond := now - timepoint_of(timepoints[-1])) > 0:
        return max(float(minutes[-1]) - beyond * TIMEPOINT_MINUTES, 0)
    when = timepoints >= time_of(now) if onwards else timepoints == time_of(now)
    return float(np.max(minutes.filter(when).to_numpy(), initial=0))


def overage_billed(rows: pl.DataFrame, now: int) -> float:
    recent = timepoints_of(pl.col("timepoint")).is_between(now - ROLLING_TIMEPOINTS, now - 1)
    return float(rows.filter(recent)["overage_cu_seconds"].sum())


def _of_series(replay: Replay, own: Capacity, asked: int) -> Position:
    assert own.series_timepoints is not None
    scenario = own.scenario
    now = int(own.series_timepoints.filter(own.series_timepoints <= asked)[-1])
    timeline = replay.timeline.filter(capacity=own.name)
    row, state = timeline.row(now - _first(own), named=True), _state_at(own, now)
    carryforward = row[_CARRY]
    committed = [
        max(gauge.load_cu_seconds(row[gauge.column], row["base_cu"]) - carryforward, 0)
        for gauge in GAUGES
    ]
    billed, notes = overage_billed(timeline, now), []
    series = replay.recorded.series.get(own.name)
    if series is not None and not scenario.workload.growth_pct:
        # Lost events and real overage make a replay drift, so on the real SKU the record wins.
        recorded = series.filter(timepoint=time_of(now), base_cu=row["base_cu"]).to_dicts()
        if recorded and recorded[0].get(_CARRY) is not None:
            carryforward = recorded[0][_CARRY]
        if recorded and "overage_cu_seconds" in series.columns:
            billed = overage_billed(series, now)
            if billed and not state.overage_cu_hours:
                notes.append(
                    "Overage was billed in the last 24 hours, and its threshold is taken as "
                    f"spent. If it is not, give it with {option('overage')}."
                )

    usage = row["interactive_cu_seconds"], row["background_cu_seconds"]
    known = KnownState(now, carryforward, readings.windows_of(committed, now, usage))
    standing = Standing(scenario, state, known, billed)
    found = Position("series", own.name, state, now, standing.outlook(), billed, notes=notes)
    if "no_gauges" in own.lacks:
        notes.append("The series lacks gauges, so the waits and costs are lower bounds.")
    found.expect(standing, Demand(replay.work_of(own.name), shown_zone(), now))
    return found


def _of_operations(
    replay: Replay, own: Capacity, asked: int | None, workspace: str | None
) -> Position:
    end, enforced = _end(own) if asked is None else asked, replay.under(replay.scenario, False)
    if asked is not None:
        replay = replay.without(timepoints_of(pl.col("start")) >= asked)
    replay, state = replay.only([own.name]), _state_at(own, end)
    idle = Outlook(replay, [each for each in own.states if each.timepoint <= state.timepoint], end)
    rows = idle.ahead().rows
    # Work that has run may throttle only when its window opens.
    throttled = np.flatnonzero((rows["stage"] != "none").to_numpy())
    wait = int(throttled[0]) if throttled.size else 0
    now = end + wait
    past = replay.timeline.filter(pl.col("timepoint") < time_of(end))
    billed = overage_billed(pl.concat([past, rows.head(wait)]), now)
    found = Position("operations", own.name, state, end, idle._replace(now=now), billed)
    if any(later.timepoint > end for later in own.states):
        found.notes.append("Changes and schedules after that time are left out.")
    demand = Demand(enforced.work_of(own.name), shown_zone(), end)
    if not comparable_shifts(demand):
        return found

    pauses = past.filter("paused")["timepoint"]
    since = timepoint_of(pauses[-1]) if len(pauses) else _first(own) - DAY_TIMEPOINTS * 2
    known = KnownState(
        now, rows[_CARRY][wait] if rows.height else 0, open_windows(replay, since, now)
    )
    standing = Standing(own.scenario, state, known, billed)
    future = found.expect(standing, demand)
    if (
        future is not None
        and "workspace" in replay.telemetry.columns
        and (name := _to_move(replay, end, workspace))
    ):
        rest = enforced.without(pl.col("workspace") == name).work_of(own.name).drawn(future)
        moved = _first_day_cu_seconds(demand.work.drawn(future)) - _first_day_cu_seconds(rest)
        found.move = Move(
            name, moved, standing.outlook(rest)._replace(quiet_timepoints=LASTING_TIMEPOINTS)
        )
    return found


def _to_move(replay: Replay, end: int, typed: str | None) -> str | None:
    """Return the workspace that was asked for, or else the one with the most work of late."""
    is_recent = (
        (timepoints_of(pl.col("start")) >= end - 7 * DAY_TIMEPOINTS)
        & pl.col("outcome").is_not_null()
        & ~pl.col("on_demand")
    )
    parts = (
        batch.filter(is_recent).group_by("workspace").agg(pl.sum("replayed_cu_seconds"))
        for batch in replay.rows(["workspace"])
    )
    totals = pl.concat(parts).drop_nulls().group_by("workspace").sum()
    names = totals.sort("replayed_cu_seconds", "workspace", descending=[True, False])[
        "workspace"
    ].to_list()
    meant = (
        names
        if typed is None
        else [n for n in replay.telemetry.names("workspace").meant_by(typed) if n in names]
    )
    if typed is not None and not meant:
        raise InputError(
            f'workspace: "{typed}" has no recent work on this capacity.{suggestion(typed, names)}'
        )
    return meant[0] if meant else None
