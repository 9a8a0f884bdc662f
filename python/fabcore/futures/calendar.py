"""What is known besides the recorded work: the scenario's dates, gaps in the data, and the bill."""

from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from fabcore._ledger import Replay, Stretch, rows_chosen, steady_work
from fabcore.dates import DAY, dates_between
from fabcore.errors import InputError
from fabcore.futures.days import BLOCK, day_of, midnight
from fabcore.scenario import Edit, Scenario, Selection
from fabcore.telemetry import UNNAMED_CAPACITY, Telemetry, load
from fabcore.timepoints import DAY_TIMEPOINTS, time_of, timepoint_of


def holding(entries: Sequence[Any], day: date) -> tuple[Any, ...]:
    """Return the scenario's entries that hold on a day, as if they always did."""
    held = (each for each in entries if (each.start or day) <= day <= (each.end or day))
    return tuple(replace(each, start=None, end=None) for each in held)


def _varied(replay: Replay, removed: Sequence[Any], edits: Sequence[Edit], **keys: Any) -> Replay:
    removals = (Edit(**asdict(each), runs_factor=0) for each in removed)
    workload = replace(replay.scenario.workload, edits=(*edits, *removals), **keys)
    is_same = workload == replay.scenario.workload
    return replay if is_same else replay.under(replay.scenario.replace(workload=workload))


def without_unusual(replay: Replay, today: date = date.min) -> Replay:
    """Return the replay without unusual work. Edits that last from `today` on always held."""
    edits = replay.scenario.workload.edits
    lasting = [replace(e, start=None) if holding([e], today) and not e.end else e for e in edits]
    return _varied(replay, replay.scenario.calendar.unusual, lasting)


class Outlook:
    """A capacity's work, and all else that bears on its future."""

    def __init__(self, replay: Replay, name: str, zone: tzinfo) -> None:
        calendar, telemetry, cells = replay.scenario.calendar, replay.telemetry, replay.folded.cells
        self.zone = zone
        self.workload = replay.scenario.workload
        # What is still to come on a capacity that has lost all its work goes where that work went.
        heirs = {old: n for n in sorted(cells) for old in replay.folded.sources[n] - cells.keys()}
        left = (a for old in heirs if heirs[old] == name for a in replay.additions_of(old))
        self.additions = [*replay.additions_of(name), *(replace(a, capacity=name) for a in left)]
        work = replay.work_of(name)
        today = day_of(work.end + DAY_TIMEPOINTS // 2, zone)
        self.usual = without_unusual(replay, today)
        items = [each for each in calendar.unusual if each.chosen_by.keys() - {"capacity"}]
        edits, copies = self.workload.edits, [each for each in self.additions if each.like]
        turns = (day for e in (*edits, *copies) for day in (e.start, e.end and e.end + DAY))
        #: The coming days on which an edit or a copy of a workspace starts or stops.
        self.turns = sorted({day for day in turns if day and day > today})
        # The layers are the history as it would be under what holds today and from each turn, then
        # the usual work of the real days, and last 1 steady CU.
        states = [(holding(edits, day), holding(copies, day)) for day in (today, *self.turns)]
        replays = [*(_varied(replay, items, e, additions=c) for e, c in states), self.usual]
        nothing = work.drawn([Stretch(work.first, work.first)])
        layers = [each.work_of(name) if name in each.spans_micros else nothing for each in replays]
        since = midnight(day_of(work.end, zone), zone)
        self.work = work._replace(layers=[*layers, steady_work(since, since + 2 * DAY_TIMEPOINTS)])

        def recurs(item: Selection) -> bool:
            dated, ever = rows_chosen(telemetry, [item, replace(item, start=None, end=None)], zone)
            return bool(ever.sum() > dated.sum())

        meant_by = telemetry.names("capacity").meant_by
        # Without an item that runs on other days too, a day would look quieter than it usually is.
        own = (e for e in calendar.unusual if not e.capacity or name in meant_by(e.capacity))
        unusual = [each for each in own if each not in items or recurs(each)]
        edges = np.arange(work.first, work.end + BLOCK, BLOCK)
        worked = edges[:-1][work.demand_cu_seconds(edges).any(axis=1)]
        self.coverage = replay.recorded.coverage(name, worked=worked if len(worked) else edges)
        # After four weeks without data, a week of new data stands alone: the work may be another.
        gaps = [gap for gap in self.coverage.gaps if gap.end <= self.coverage.end - 7 * DAY]
        self.long_gap = next((gap for gap in reversed(gaps) if gap.days >= 28), None)
        first = day_of(timepoint_of(self.long_gap.end) if self.long_gap else work.first, zone)
        known = sorted({*dates_between(first, today)} - self.coverage.missing_dates)
        #: The days that say something of the future.
        self.dates = [day for day in known if not holding(unusual, day)]
        if len(self.dates) < min(len(known), 3):
            raise InputError(f'too few days of "{name}" are left', parameter="calendar.unusual")
        self.holidays = calendar.days_off(first, today + 800 * DAY)

        bill = telemetry.billed
        used = pl.sum_horizontal("^(used|overage|on_demand|pause)_cu_hours$")
        days = bill and bill.days.filter("is_whole", capacity=name).select("date", used).rows()
        #: Each day's CU-hours by the bill.
        self.billed = [(day, hours) for day, hours in days or () if not holding(unusual, day)]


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
