"""What is known besides the recorded work: the scenario's dates, gaps in the data, and the bill."""

from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from fabcore._ledger import Replay, Stretch, Work, steady_work
from fabcore.errors import InputError
from fabcore.futures.days import BLOCK, DAY, day_of, midnight
from fabcore.scenario import Edit, Scenario, Selection
from fabcore.telemetry import UNNAMED_CAPACITY, Coverage, Gap, Telemetry, load
from fabcore.timepoints import time_of


class Period(NamedTuple):
    """From `start` on, days are drawn from this layer of the work, and `steady_cu` is added."""

    start: date = date.min
    layer: int = 0
    steady_cu: float = 0


class Outlook(NamedTuple):
    """Days that are `left_out` say nothing of the future. `billed` has each day's CU-hours."""

    periods: Sequence[Period] = (Period(),)
    left_out: Set[date] = frozenset()
    holidays: Set[date] = frozenset()
    growth_pct_per_month: float | None = None
    billed: Mapping[date, float] = {}
    coverage: Coverage | None = None
    long_gap: Gap | None = None


def _holding(entries: Sequence[Any], day: date) -> list[Any]:
    """Return the scenario's entries that hold on a day, as if they always did."""
    holding = (each for each in entries if (each.start or day) <= day <= (each.end or day))
    return [replace(each, start=None, end=None) for each in holding]


def _varied(
    replay: Replay, removed: Sequence[Selection], edits: Sequence[Edit], **keys: Any
) -> Replay:
    removals = (Edit(**asdict(each), runs_factor=0) for each in removed)
    workload = replace(replay.scenario.workload, edits=(*edits, *removals), **keys)
    return replay.under(replay.scenario.replace(workload=workload))


def without_unusual(replay: Replay) -> Replay:
    """Return the replay without the work that the calendar calls unusual."""
    unusual = replay.scenario.calendar.unusual
    return _varied(replay, unusual, replay.scenario.workload.edits) if unusual else replay


def _layered(
    replay: Replay, name: str, zone: tzinfo, removed: Sequence[Selection]
) -> tuple[Work, list[Period]]:
    """Return the work, with a layer for each set of edits and additions that is still to hold.

    A layer is the whole history as it would have been under that set. The last is 1 steady CU.
    """
    work = replay.work_of(name)
    edits, additions = replay.scenario.workload.edits, replay.additions_of(name)
    today = day_of(work.end, zone)
    turns = {
        day for each in (*edits, *additions) for day in (each.start, each.end and each.end + DAY)
    }
    layers = {replay.scenario.workload: work}
    nothing = work.drawn([Stretch(work.first, work.first)])
    periods: list[Period] = []
    for day in [today, *sorted(day for day in turns if day and day > today)]:
        added = _holding(additions, day)
        copies = tuple(each for each in added if each.like)
        varied = _varied(replay, removed, _holding(edits, day), additions=copies)
        if (key := varied.scenario.workload) not in layers:
            layers[key] = varied.work_of(name) if name in varied.spans_micros else nothing
        steady_cu = sum(each.cu or 0 for each in added)
        periods.append(Period(day if periods else date.min, [*layers].index(key), steady_cu))
    steady = steady_work(midnight(today, zone), midnight(today + 2 * DAY, zone))
    return work._replace(layers=[*layers.values(), steady][1:]), periods


def work_and_outlook(replay: Replay, name: str, zone: tzinfo) -> tuple[Work, Outlook]:
    """Return a capacity's work with its layers, and all else that bears on its future."""
    calendar, bill = replay.scenario.calendar, replay.telemetry.billed
    whole_days = [
        each
        for each in calendar.unusual
        if each.chosen_by.keys() <= {"capacity"}
        if not each.capacity or name in replay.telemetry.names("capacity").meant_by(each.capacity)
    ]
    work, periods = _layered(
        replay, name, zone, [e for e in calendar.unusual if e not in whole_days]
    )
    edges = np.arange(work.first, work.end + BLOCK, BLOCK)
    worked = edges[:-1][work.demand_cu_seconds(edges).any(axis=1)]
    coverage = replay.recorded.coverage(name, worked=worked if len(worked) else edges)
    # After four weeks without data, a week of new data stands alone: the work may be another.
    long_gaps = [
        gap for gap in coverage.gaps if gap.days >= 28 and gap.end <= coverage.end - 7 * DAY
    ]
    first, last = day_of(work.first, zone), day_of(work.end, zone)
    since = long_gaps[-1].end.astimezone(zone).date() if long_gaps else first
    dates = [first + n * DAY for n in range((last - first).days + 1)]
    left_out = {day for day in dates if day < since or _holding(whole_days, day)}
    used = pl.sum_horizontal(f"{way}_cu_hours" for way in ("used", "overage", "on_demand", "pause"))
    billed = bill.days.filter("is_whole", capacity=name).select("date", used).rows() if bill else ()
    return work, Outlook(
        periods,
        left_out | coverage.missing_dates,
        calendar.days_off(first, last + 800 * DAY),
        replay.scenario.workload.growth_pct_per_month,
        {day: cu_hours for day, cu_hours in billed if not _holding(whole_days, day)},
        coverage,
        long_gaps[-1] if long_gaps else None,
    )


def idle_history(scenario: Scenario, zone: tzinfo) -> Telemetry:
    """Return four weeks without load that end where the first addition starts, or else today."""
    additions = scenario.workload.additions
    if not additions or any(each.like for each in additions):
        problem = "without telemetry, give at least one addition, and each with its cu"
        raise InputError(problem, "no_additions", parameter="workload.additions")
    end = time_of(
        midnight(min(each.start or datetime.now(zone).date() for each in additions), zone) - 1
    )
    hours = pl.datetime_range(end - 28 * DAY, end, "1h", eager=True)
    rows = pl.DataFrame({"start": hours, "end": hours, "kind": "background", "cu_seconds": 0.0})
    names = sorted({each.capacity for each in additions if each.capacity}) or [UNNAMED_CAPACITY]
    return load(rows.join(pl.DataFrame({"capacity": names}), how="cross"))
