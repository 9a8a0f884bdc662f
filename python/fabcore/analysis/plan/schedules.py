"""Schedules that fit the first half of the data. The search then tests them on all of it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import time, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger import Replay
from fabcore.analysis.plan.coverage import Coverage, month_ends
from fabcore.scenario import WEEKDAYS, Schedule
from fabcore.skus import Sku
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_SECONDS

# Each weekday must be seen once to choose, and once more to test.
LEAST_DAYS = 13
_MOST_SCALE = 8
_MONTH_END_DAYS = 5
_NEVER = 2**63 - 1

Entries = tuple[Schedule, ...]
Week = NDArray[np.bool_]


def cuts_work(unthrottled: Replay) -> bool:
    """Whether anything that a replay admits is still running in one of its pauses.

    The ledger only rejects what starts in a pause, so a goal does not see this.
    """
    pauses = {}
    for each in unthrottled.capacities.values():
        edges = [state.timepoint * TIMEPOINT_MICROS for state in each.states]
        paused = np.array([state.paused for state in each.states])
        # A last pause that never comes gives every operation a next one.
        begins, ends = np.array(edges)[paused], np.array([*edges[1:], _NEVER])[paused]
        pauses[each.name] = np.append(begins, _NEVER), ends
    for batch in unthrottled.rows(["end"]):
        ran = batch.filter(pl.col("outcome") != "rejected").select(
            "capacity", pl.col("start", "end").dt.epoch("us")
        )
        for (capacity,), rows in ran.partition_by("capacity", as_dict=True).items():
            begins, ends = pauses[str(capacity)]
            following = np.searchsorted(ends, rows["start"].to_numpy(), side="right")
            if (rows["end"].to_numpy() > begins[following]).any():
                return True
    return False


class Fitter:
    def __init__(self, coverage: Coverage, timezone: str, has_margin: bool) -> None:
        """With `has_margin`, a pause keeps an hour clear of the work that was seen."""
        self._timezone, self._pause_margins = timezone, (1,) if has_margin else (0, 1)
        # Hours that a gap hides would look idle, so each half needs a week without one.
        first, last = coverage.longest_stretch
        self._cut = max(first + (last - first) / 2, first + timedelta(days=7))
        halves = (coverage.whole.first, self._cut), (self._cut, coverage.whole.last)
        self._by_month = all(month_ends(*half, coverage.silences) for half in halves)

    def _hour_of_week(self, times: pl.Expr) -> pl.Expr:
        local = times.dt.convert_time_zone(self._timezone)
        return (local.dt.weekday().cast(pl.Int32) - 1) * 24 + local.dt.hour()

    def pauses(self, unthrottled: Replay) -> list[Entries]:
        """Pauses over the hours in which nothing at all ran."""
        if any(each.is_series for each in unthrottled.capacities.values()):
            return []
        week = np.zeros(7 * 24, np.bool_)
        for batch in unthrottled.rows(["end"]):
            spans = (
                batch.select(
                    pl.col("start", "end").dt.cast_time_unit("us").dt.replace_time_zone("UTC"),
                    "capacity",
                    "outcome",
                )
                .filter(
                    pl.col("start") < self._cut,
                    pl.col("outcome").is_not_null(),
                )
                .select(
                    self._hour_of_week(pl.col("start", "end")),
                    long=pl.col("end") - pl.col("start") > timedelta(days=6),
                )
                .unique()
            )
            for first, last, long in spans.iter_rows():
                hours = len(week) if long else (last - first) % len(week) + 1
                week[(first + np.arange(hours)) % len(week)] = True
        return list(
            self._around(week, {"action": "resume"}, {"action": "pause"}, self._pause_margins)
        )

    def scalings(
        self, unthrottled: Replay, skus: Sequence[Sku], may_resize: Callable[[Sku, Sku], bool]
    ) -> Iterator[tuple[Sku, Entries]]:
        """Yield small SKUs, each with a larger one for the hours in which the load exceeds it."""
        cu = (
            pl.sum_horizontal("interactive_cu_seconds", "background_cu_seconds") / TIMEPOINT_SECONDS
        )
        hours = (
            unthrottled.timeline.filter(pl.col("timepoint") < self._cut)
            .with_columns(cu=cu.rolling_mean(GAUGES[0].horizon_timepoints).over("capacity"))
            .group_by("capacity", pl.col("timepoint").dt.truncate("1h"))
            .agg(peak=pl.col("cu").max(), mean=pl.col("cu").mean())
            .with_columns(hour=self._hour_of_week(pl.col("timepoint")))
        )
        for low in skus:
            highs = [s for s in skus if may_resize(low, s) and s.cu <= _MOST_SCALE * low.cu]
            # The peaks call for more hours; by the mean, overage or patience covers the rest.
            for measure in ("peak", "mean"):
                busy = hours.filter(pl.col(measure) > low.cu)
                week = np.isin(np.arange(7 * 24), busy["hour"].to_numpy())
                for high in highs:
                    up, down = {"sku": high.name}, {"sku": low.name}
                    yield from ((low, entries) for entries in self._around(week, up, down))
                    yield from ((low, e) for e in self._at_month_end(busy["timepoint"], up, down))

    def _around(
        self, week: Week, on: dict[str, Any], off: dict[str, Any], margins: Sequence[int] = (0, 1)
    ) -> Iterator[Entries]:
        """One stretch a day that covers the busy hours: as they are, and with an hour to spare."""
        if not week.any():
            return
        busy = np.flatnonzero(week.reshape(7, 24).any(axis=0))
        gaps = np.diff(busy, append=busy[0] + 24) - 1
        longest = int(gaps.argmax())
        for spare in margins:
            idle_hours = int(gaps[longest]) - 2 * spare
            begins = (int(busy[(longest + 1) % len(busy)]) - spare) % 24 if idle_hours > 0 else 0
            busy_days = np.roll(week, -begins).reshape(7, 24)
            # One quiet Tuesday is luck, so working days go together, and so does the weekend.
            days = [d for d in range(7) if (busy_days[:5] if d < 5 else busy_days[5:]).any()]
            if idle_hours > 0:
                next_day, ends = divmod(begins + 24 - idle_hours, 24)
                yield (
                    self._weekly(days, begins, on),
                    self._weekly([d + next_day for d in days], ends, off),
                )
            elif len(days) < 7:
                yield self._weekly(days[:1], 0, on), self._weekly([days[-1] + 1], 0, off)

    def _weekly(self, days: list[int], hour: int, effect: dict[str, Any]) -> Schedule:
        names = None if len(days) == 7 else tuple(WEEKDAYS[day % 7] for day in days)
        return Schedule(time(hour), days=names, timezone=self._timezone, **effect)

    def _at_month_end(
        self, busy: pl.Series, up: dict[str, Any], down: dict[str, Any]
    ) -> Iterator[Entries]:
        if not self._by_month or busy.is_empty():
            return
        local = busy.dt.convert_time_zone(self._timezone)
        day, length = (
            days.cast(pl.Int32).to_numpy()
            for days in (local.dt.day(), local.dt.month_end().dt.day())
        )
        # The last day of a month is -1, and the first of the next is 0.
        offsets = np.where(day > length / 2, day - length, day) - 1
        if np.abs(offsets).max() <= _MONTH_END_DAYS:
            first, after = min(int(offsets.min()), -1), max(int(offsets.max()), -1) + 2
            yield tuple(
                Schedule(time(0), days_of_month=(number,), timezone=self._timezone, **effect)
                for number, effect in ((first, up), (after, down))
            )
