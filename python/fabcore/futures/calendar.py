"""What is known besides the recorded work: the scenario's dates, gaps in the data, and the bill."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from fabcore._ledger import Replay, Work, steady_work
from fabcore.errors import InputError
from fabcore.futures.days import BLOCK, DAY, day_of, midnight
from fabcore.scenario import Addition, Edit, Scenario, Selection
from fabcore.telemetry import UNNAMED_CAPACITY, Gap, Telemetry, load
from fabcore.timepoints import time_of

# After four weeks without data, a week of new data stands alone: the work may be another.
_FRESH_START_GAP_DAYS, _FRESH_START_DAYS = 28, 7
# The longest horizon, with a margin.
_MOST_AHEAD = timedelta(weeks=110)
_Entry = TypeVar("_Entry", Edit, Addition)


class Period(NamedTuple):
    """From `start` on, days are drawn from this layer of the work, and `steady_cu` is added."""

    start: date = date.min
    layer: int = 0
    steady_cu: float = 0


class Outlook(NamedTuple):
    """`billed` holds each day's used CU-hours. The work's last layer is 1 CU of steady work."""

    periods: Sequence[Period] = (Period(),)
    missing: frozenset[date] = frozenset()
    unusual: frozenset[date] = frozenset()
    holidays: frozenset[date] = frozenset()
    long_gap: Gap | None = None
    growth_pct_per_month: float | None = None
    billed: Mapping[date, float] = {}
    has_month_end: bool = False


def _holds(entry: Selection | Addition, day: date) -> bool:
    return (entry.start or day) <= day <= (entry.end or day)


def _undated(entries: Sequence[_Entry], day: date) -> list[_Entry]:
    """Return the entries that hold on a day, as if they always did."""
    return [replace(each, start=None, end=None) for each in entries if _holds(each, day)]


def _with_workload(replay: Replay, **keys: object) -> Replay:
    workload = replace(replay.scenario.workload, **keys)
    is_same = workload == replay.scenario.workload
    return replay if is_same else replay.under(replay.scenario.replace(workload=workload))


def _removal(entry: Selection) -> Edit:
    return Edit(**asdict(entry), runs_factor=0)


def without_unusual(replay: Replay) -> Replay:
    """Return the replay without the work that the calendar calls unusual."""
    removals = map(_removal, replay.scenario.calendar.unusual)
    return _with_workload(replay, edits=(*replay.scenario.workload.edits, *removals))


def _layered(
    replay: Replay, name: str, zone: tzinfo, unusual: Sequence[Selection]
) -> tuple[Work, list[Period]]:
    """Return the work, with a layer for each set of edits and additions that is still to hold.

    A layer is the whole history as it would have been under that set.
    """
    work = replay.work_of(name)
    edits, additions = replay.scenario.workload.edits, replay.additions_of(name)
    today = day_of(work.end, zone)
    dated = (*edits, *additions)
    turns = {each.start for each in dated} | {each.end + DAY for each in dated if each.end}
    layers = {replay.scenario.workload: work}
    periods = []
    for day in [today, *sorted(day for day in turns if day and day > today)]:
        varied = _with_workload(
            replay,
            edits=(*_undated(edits, day), *map(_removal, unusual)),
            additions=tuple(each for each in _undated(additions, day) if each.like),
        )
        if (key := varied.scenario.workload) not in layers:
            layers[key] = varied.work_of(name) if name in varied.spans_micros else work.emptied()
        steady_cu = sum(each.cu or 0 for each in _undated(additions, day))
        periods.append(Period(day if periods else date.min, [*layers].index(key), steady_cu))
    steady = steady_work(midnight(today, zone), midnight(today + 2 * DAY, zone))
    return work._replace(layers=[*layers.values(), steady][1:]), periods


def _billed_use(telemetry: Telemetry, name: str) -> dict[date, float]:
    """Return the CU-hours of work on each whole day of the bill, however they were paid."""
    if not (bill := telemetry.billed):
        return {}
    work = pl.sum_horizontal(f"{way}_cu_hours" for way in ("used", "overage", "on_demand", "pause"))
    return dict(bill.days.filter("is_whole", capacity=name).select("date", work).rows())


def work_and_outlook(replay: Replay, name: str, zone: tzinfo) -> tuple[Work, Outlook]:
    """Return a capacity's work with its layers, and all else that bears on its future."""
    calendar, own = replay.scenario.calendar, replay.telemetry.names("capacity")
    whole_days = [
        each
        for each in calendar.unusual
        if each.chosen_by.keys() <= {"capacity"}
        if each.capacity is None or name in own.meant_by(each.capacity)
    ]
    items = [each for each in calendar.unusual if each not in whole_days]
    work, periods = _layered(replay, name, zone, items if replay.telemetry.has_operations else [])
    first, last = day_of(work.first, zone), day_of(work.end, zone)
    dates = [first + n * DAY for n in range((last - first).days + 1)]

    edges = np.arange(work.first, work.end + BLOCK, BLOCK)
    worked = edges[:-1][work.demand_cu_seconds(edges).any(axis=1)]
    coverage = replay.recorded.coverage(name, worked=worked if len(worked) else edges)
    long_gaps = [
        gap
        for gap in coverage.gaps
        if gap.days >= _FRESH_START_GAP_DAYS and (coverage.end - gap.end).days >= _FRESH_START_DAYS
    ]
    before = [day for day in dates if long_gaps and day < long_gaps[-1].end.astimezone(zone).date()]
    return work, Outlook(
        periods,
        coverage.missing_dates.union(before),
        frozenset(day for day in dates if any(_holds(each, day) for each in whole_days)),
        frozenset(calendar.days_off(first, last + _MOST_AHEAD)),
        long_gaps[-1] if long_gaps else None,
        replay.scenario.workload.growth_pct_per_month,
        _billed_use(replay.telemetry, name),
        bool(coverage.month_ends),
    )


def idle_history(scenario: Scenario, zone: tzinfo) -> Telemetry:
    """Return four weeks without load that end where the first addition starts, or else today."""
    additions = scenario.workload.additions
    if not additions or any(each.like for each in additions):
        problem = "without telemetry, give at least one addition, and each with its cu"
        raise InputError(problem, "no_additions", parameter="workload.additions")
    start = min(each.start or datetime.now(zone).date() for each in additions)
    end = time_of(midnight(start, zone) - 1)
    hours = pl.datetime_range(end - 28 * DAY, end, "1h", eager=True)
    rows = pl.DataFrame({"start": hours, "end": hours, "kind": "background", "cu_seconds": 0.0})
    names = sorted({each.capacity for each in additions if each.capacity}) or [UNNAMED_CAPACITY]
    return load(rows.join(pl.DataFrame({"capacity": names}), how="cross"))
