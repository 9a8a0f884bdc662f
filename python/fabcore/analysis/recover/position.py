"""Where a capacity stands at the end of its telemetry, or at three typed readings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import controls
from fabcore._ledger.arguments import Setup
from fabcore._ledger.controls import State
from fabcore._ledger.replayer import Job
from fabcore._util import wording
from fabcore.analysis import arguments, attribution, leaving_out
from fabcore.analysis.recover import readings, usual_work
from fabcore.analysis.recover.outlook import Outlook, rebuilt
from fabcore.errors import InputError, suggestion
from fabcore.replaying import replay
from fabcore.result import Result
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import (
    DAY_TIMEPOINTS,
    GAUGES,
    ROLLING_TIMEPOINTS,
    TIMEPOINT_MINUTES,
    TIMEPOINT_SECONDS,
)
from fabcore.timepoints import TIMEPOINT_MICROS, time_of, timepoint_of, timepoints_of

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
    """`idle` gets no new work, and `busy` the usual work, where the data shows what that is.

    `end` is the timepoint where the data ends. `idle.now` is later if throttling has yet to begin.
    """

    source: str
    capacity: str | None
    state: State
    end: int | None
    idle: Outlook
    overage_billed_cu_seconds: float = 0.0
    busy: Outlook | None = None
    daily_cu_seconds: float | None = None
    move: Move | None = None
    notes: list[str] = field(default_factory=list)


def position_from_gauges(gauges_pct: Sequence[float], scenario: Scenario) -> Position:
    if scenario.sku == RECORDED:
        raise InputError('sku: gauge readings need one, such as --sku F64 or scenario="F64"')
    sku, now = skus.sku(scenario.sku), _TYPED_TIMEPOINT
    state = controls.states(scenario.replace(changes=(), schedule=()), sku, [], now, now)[0]
    carryforward, committed, notes = readings.loads_from_readings(gauges_pct, sku)
    setup = _setup(scenario, state, now, carryforward, 0)
    outlook = rebuilt(setup, now, readings.windows_of(committed, now))
    return Position("gauges", None, state, None, outlook, notes=notes)


def position_from_replay(
    result: Result, at: datetime | str | None, capacity: str | None, workspace: str | None
) -> Position:
    """Of several capacities, take the one named, or else the one furthest from recovery."""
    names = arguments.chosen_capacities(result.capacities, capacity)
    jobs = [job for job in result.jobs if job.capacity in names]
    asked = None if at is None else arguments.timepoint_at(at)
    if asked is not None:
        covering = [job for job in jobs if _first(job) <= asked <= _end(job)]
        if not covering:
            since, until = time_of(min(map(_first, jobs))), time_of(max(map(_end, jobs)))
            raise InputError(
                f"at: got {at}, where there is no data; it runs from {wording.moment(since)} to "
                f"{wording.moment(until)} UTC"
            )
        jobs = covering
    if len(jobs) < len(result.jobs):
        result = result.with_timeline_of([job.capacity for job in jobs])
    chosen = [_freshest(result, job, asked) for job in jobs]
    ends = [_end(job) if asked is None else asked for _, job in chosen]
    # Data that ends early has had the time since to recover. Of equals, the freshest says most.
    latest = max(ends)
    waits = [_longest_minimum(source, job, latest, asked is None) for source, job in chosen]
    index = max(range(len(jobs)), key=lambda each: (waits[each], ends[each]))
    source, job = chosen[index]
    name = jobs[index].capacity

    pauses = result.replayer.recorded.pauses(name) if asked is None else []
    if (
        pauses
        and (pauses[-1].timepoint > _end(job) or pauses[-1].paused)
        and (job.commitments or result.scenario.sku == RECORDED)
    ):
        end = max(pauses[-1].timepoint, _end(job))
        state = _state_at(job, end)._replace(paused=bool(pauses[-1].paused))
        found = Position("pause", name, state, end, rebuilt(Setup(state.sku.cu), end, []))
    elif job.commitments:
        found = _of_series(source, job, _end(job) if asked is None else asked)
    else:
        found = _of_operations(source, job, asked, workspace)
    if workspace is not None and found.move is None:
        raise InputError("workspace: a move needs 24 hours or more of operations with workspaces")
    if earlier := [
        each.capacity
        for each, pair, until, wait in zip(jobs, chosen, ends, waits, strict=True)
        if until < latest and not wait and _longest_minimum(*pair, until, True)
    ]:
        note = f"The data of {wording.listed(earlier)} ends earlier, with gauges above 100."
        found.notes.insert(0, f"{note} With no new work, that has cleared since.")
    if others := [
        j.capacity for j, wait in zip(jobs, waits, strict=True) if wait and j.capacity != name
    ]:
        found.notes.insert(0, f"Gauges are also above 100 on {wording.listed(others)}.")
    return found


def _first(job: Job) -> int:
    return job.span_micros[0] // TIMEPOINT_MICROS


def _end(job: Job) -> int:
    """A series' last row, or the timepoint after the last operation has ended."""
    return job.span_micros[1] // TIMEPOINT_MICROS + (-1 if job.commitments else 1)


def _state_at(job: Job, now: int) -> State:
    return [job.states[0], *(state for state in job.states if state.timepoint <= now)][-1]


def _freshest(result: Result, job: Job, asked: int | None) -> tuple[Result, Job]:
    """A recorded series that outlasts the operations knows more than a replay of them."""
    series = result.replayer.recorded.series.get(job.capacity)
    if (
        job.commitments
        or asked is not None
        or series is None
        or result.scenario.sku != RECORDED
        or timepoint_of(series["timepoint"][-1]) < _end(job)
    ):
        return result, job
    alone = replay(series, Scenario(RECORDED, overage=result.scenario.overage))
    return alone, alone.jobs[0]


def _longest_minimum(result: Result, job: Job, now: int, onwards: bool) -> float:
    """The minimum recovery in minutes at `now`, or the longest from then on."""
    rows = result.timeline.filter(capacity=job.capacity)
    timepoints, minutes = rows["timepoint"], rows["minimum_recovery_minutes"]
    # A timeline stops a week after its last window, even with debt left.
    if (beyond := now - timepoint_of(timepoints[-1])) > 0:
        return max(float(minutes[-1]) - beyond * TIMEPOINT_MINUTES, 0)
    when = timepoints >= time_of(now) if onwards else timepoints == time_of(now)
    return float(np.max(minutes.filter(when).to_numpy(), initial=0))


def _setup(
    scenario: Scenario, state: State, now: int, carryforward: float, billed_cu_seconds: float
) -> Setup:
    """Overage that was billed before `now` stays spent."""
    left_cu_seconds = max(state.overage_cu_hours * 3600 - billed_cu_seconds, 0)
    return Setup(
        state.sku.cu,
        [(now, "carryforward", carryforward), (now, "overage", left_cu_seconds)],
        surge_pct=controls.setup(scenario, [state], []).surge_pct,
    )


def _overage_billed(rows: pl.DataFrame, now: int) -> float:
    recent = timepoints_of(pl.col("timepoint")).is_between(now - ROLLING_TIMEPOINTS, now - 1)
    return float(rows.filter(recent)["overage_cu_seconds"].sum())


def _of_series(result: Result, job: Job, asked: int) -> Position:
    assert job.commitments is not None
    scenario = result.scenario
    known = job.commitments.rows.filter(pl.col("timepoint") <= asked)["timepoint"]
    now = int(known[-1])
    timeline = result.timeline.filter(capacity=job.capacity)
    row, state = timeline.row(now - _first(job), named=True), _state_at(job, now)
    budget, carryforward = row["base_cu"] * TIMEPOINT_SECONDS, row[_CARRY]
    committed = [
        max(row[gauge.column] / 100 * gauge.horizon_timepoints * budget - carryforward, 0)
        for gauge in GAUGES
    ]
    billed, notes = _overage_billed(timeline, now), []
    series = result.replayer.recorded.series.get(job.capacity)
    if series is not None and not scenario.workload.growth_pct:
        # Lost events and real overage make a replay drift, so on the real SKU the record wins.
        recorded = series.filter(timepoint=time_of(now), base_cu=row["base_cu"]).to_dicts()
        if recorded and recorded[0].get(_CARRY) is not None:
            carryforward = recorded[0][_CARRY]
        if recorded and "overage_cu_seconds" in series.columns:
            billed = _overage_billed(series, now)
            if billed and not state.overage_cu_hours:
                notes.append(
                    "Overage was billed in the last 24 hours, and its threshold is taken as "
                    "spent. If it is not, give it, as in --overage 384."
                )
    setup = _setup(scenario, state, now, carryforward, billed)
    usage = row["interactive_cu_seconds"], row["background_cu_seconds"]
    windows = readings.windows_of(committed, now, usage)
    idle = rebuilt(setup, now, windows)
    found = Position("series", job.capacity, state, now, idle, billed, notes=notes)
    if not job.commitments.has_gauges:
        notes.append("The series lacks gauges, so the waits and costs are lower bounds.")
    if days := usual_work.whole_days(_first(job), now):
        work = pl.concat(
            timeline.select(
                usual_work.days_back(pl.col("timepoint"), now),
                kind=pl.lit(k),
                cu_seconds=f"{k}_cu_seconds",
            )
            for k in usual_work.KINDS
        )
        usual = usual_work.usual_day(work, days)
        found.busy, found.daily_cu_seconds = (
            rebuilt(setup, now, windows, usual),
            sum(usual.values()),
        )
    return found


def _of_operations(result: Result, job: Job, asked: int | None, workspace: str | None) -> Position:
    end = _end(job) if asked is None else asked
    if asked is not None:
        later = [
            batch.select(timepoints_of(pl.col("start")) >= asked).to_series().to_numpy()
            for batch in result.telemetry.batches(["start"])
        ]
        result = leaving_out.without(result, np.concatenate(later))
        job = result.jobs[result.capacities.index(job.capacity)]
    state, idle = _state_at(job, end), Outlook.from_job(job, end)
    rows = idle.ahead().rows
    # Work that has run may throttle only when its window opens.
    throttled = np.flatnonzero((rows["stage"] != "none").to_numpy())
    wait = int(throttled[0]) if throttled.size else 0
    now = end + wait
    timeline = attribution.timeline_of(result, [job.capacity])
    past = timeline.filter(pl.col("timepoint") < time_of(end))
    billed = _overage_billed(pl.concat([past, rows.head(wait)]), now)
    found = Position("operations", job.capacity, state, end, idle._replace(now=now), billed)
    if any(later.timepoint > end for later in job.states):
        found.notes.append("Changes and schedules after that time are left out.")
    days = usual_work.whole_days(_first(job), end)
    if not days:
        return found

    pauses = past.filter("paused")["timepoint"]
    since = timepoint_of(pauses[-1]) if len(pauses) else _first(job) - DAY_TIMEPOINTS * 2
    windows, work = usual_work.windows_and_work(result, job.capacity, since, end, now)
    setup = _setup(result.scenario, state, now, rows[_CARRY][wait] if rows.height else 0, billed)
    usual = usual_work.usual_day(work, days)
    found.busy, found.daily_cu_seconds = rebuilt(setup, now, windows, usual), sum(usual.values())
    if "workspace" in result.telemetry.columns:
        totals = work.drop_nulls().group_by("workspace").agg(pl.col("cu_seconds").sum())
        names = totals.sort("cu_seconds", "workspace", descending=[True, False])["workspace"]
        if workspace is not None and workspace not in names:
            hint = suggestion(workspace, names)
            raise InputError(f'workspace: "{workspace}" has no recent work on this capacity.{hint}')
        for name in names.head(1) if workspace is None else [workspace]:
            rest = usual_work.usual_day(work.filter(pl.col("workspace").ne_missing(name)), days)
            own = sum(usual_work.usual_day(work.filter(workspace=name), days).values())
            found.move = Move(name, own, rebuilt(setup, now, windows, rest))
    return found
