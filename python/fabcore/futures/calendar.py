"""What is known besides the recorded work: the scenario's dates, gaps in the data, and the bill."""

from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from fabcore._ledger import Replay, Stretch, steady_work
from fabcore.dates import DAY, dates_between
from fabcore.errors import InputError
from fabcore.futures.days import BLOCK, day_of, midnight
from fabcore.scenario import Edit, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY, Telemetry, load
from fabcore.timepoints import time_of, timepoint_of

# The layer that days are drawn from, and the steady CU that are added.
Period = tuple[int, float]


def _holding(entries: Sequence[Any], day: date) -> list[Any]:
    """Return the scenario's entries that hold on a day, as if they always did."""
    holding = (each for each in entries if (each.start or day) <= day <= (each.end or day))
    return [replace(each, start=None, end=None) for each in holding]


def _varied(replay: Replay, removed: Sequence[Any], edits: Sequence[Edit], **keys: Any) -> Replay:
    removals = (Edit(**asdict(each), runs_factor=0) for each in removed)
    workload = replace(replay.scenario.workload, edits=(*edits, *removals), **keys)
    return replay.under(replay.scenario.replace(workload=workload))


def without_unusual(replay: Replay) -> Replay:
    """Return the replay without the work that the calendar calls unusual."""
    unusual = replay.scenario.calendar.unusual
    return _varied(replay, unusual, replay.scenario.workload.edits) if unusual else replay


class Outlook:
    """A capacity's work, and all else that bears on its future."""

    def __init__(self, replay: Replay, name: str, zone: tzinfo) -> None:
        calendar, meant_by = replay.scenario.calendar, replay.telemetry.names("capacity").meant_by
        self.zone = zone
        self.work = work = replay.work_of(name)
        self.growth_pct_per_month = replay.scenario.workload.growth_pct_per_month
        items = [each for each in calendar.unusual if each.chosen_by.keys() - {"capacity"}]
        others = set(calendar.unusual).difference(items)
        unusual = [each for each in others if not each.capacity or name in meant_by(each.capacity)]
        #: By their first day.
        self.periods = self._layer(replay, name, items)

        edges = np.arange(work.first, work.end + BLOCK, BLOCK)
        worked = edges[:-1][work.demand_cu_seconds(edges).any(axis=1)]
        self.coverage = replay.recorded.coverage(name, worked=worked if len(worked) else edges)
        # After four weeks without data, a week of new data stands alone: the work may be another.
        gaps = [gap for gap in self.coverage.gaps if gap.end <= self.coverage.end - 7 * DAY]
        self.long_gap = next((gap for gap in reversed(gaps) if gap.days >= 28), None)
        first = day_of(timepoint_of(self.long_gap.end) if self.long_gap else work.first, zone)
        dates = dates_between(first, day_of(work.end, zone))
        known = (day for day in dates if day not in self.coverage.missing_dates)
        #: The days that say something of the future.
        self.dates = [day for day in known if not _holding(unusual, day)]
        self.holidays = calendar.days_off(first, dates[-1] + 800 * DAY)

        bill = replay.telemetry.billed
        used = pl.sum_horizontal("^(used|overage|on_demand|pause)_cu_hours$")
        days = bill and bill.days.filter("is_whole", capacity=name).select("date", used).rows()
        #: Each day's CU-hours by the bill.
        self.billed = [(day, hours) for day, hours in days or () if not _holding(unusual, day)]

    def _layer(self, replay: Replay, name: str, removed: Sequence[Any]) -> dict[date, Period]:
        """Give the work a layer for each set of edits and additions that is still to hold.

        A layer is the whole history as it would have been under that set. The last is 1 steady CU.
        """
        edits, additions = replay.scenario.workload.edits, replay.additions_of(name)
        today = day_of(self.work.end, self.zone)
        turns = [day for e in (*edits, *additions) for day in (e.start, e.end and e.end + DAY)]
        layers = {replay.scenario.workload: self.work}
        nothing = self.work.drawn([Stretch(self.work.first, self.work.first)])
        periods: dict[date, Period] = {}
        for day in [today, *sorted({day for day in turns if day and day > today})]:
            added = _holding(additions, day)
            copies = tuple(each for each in added if each.like)
            varied = _varied(replay, removed, _holding(edits, day), additions=copies)
            if (key := varied.scenario.workload) not in layers:
                layers[key] = varied.work_of(name) if name in varied.spans_micros else nothing
            steady_cu = sum(each.cu or 0 for each in added)
            periods[day if periods else date.min] = [*layers].index(key), steady_cu
        steady = steady_work(midnight(today, self.zone), midnight(today + 2 * DAY, self.zone))
        self.work = self.work._replace(layers=[*layers.values(), steady])
        return periods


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
