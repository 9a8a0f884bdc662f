"""Schedules that fit the first half of the data. The search then tests them on all of it."""

from collections.abc import Iterator, Sequence
from datetime import time, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.plan.judging import Judge
from fabcore.scenario import WEEKDAYS, Scenario, Schedule, capacity_states
from fabcore.skus import Sku
from fabcore.telemetry import TWO_WEEKS_DAYS, month_end_offset
from fabcore.throttling import GAUGES
from fabcore.timepoints import EPOCH, HOUR_MICROS, TIMEPOINT_SECONDS, micros_of

_MOST_SCALE = 8
# A resize across this size cancels running jobs.
LARGE_CU = 512
# Every zone's hours begin on a quarter of UTC's.
_QUARTER_MICROS = HOUR_MICROS // 4
_WEEK_HOURS = np.arange(7 * 24)

Entries = tuple[Schedule, ...]
Flags = NDArray[np.bool_]


def may_resize(small: Sku, large: Sku) -> bool:
    """Return whether a capacity can go back and forth without losing licences or running jobs."""
    borders = (billing.LICENCE_CU, LARGE_CU)
    return small.cu < large.cu and all((small.cu < cu) == (large.cu < cu) for cu in borders)


class Fitter:
    """Time is counted in quarters of an hour, from the one in which the data begins."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._zone = judge.question.zone
        # Hours that a gap hides would look idle, so each half needs a week without one.
        first, last = max(judge.coverage.stretches, key=lambda each: each[1] - each[0])
        self.has_enough_days = last - first >= timedelta(days=TWO_WEEKS_DAYS)
        cut = max(first + (last - first) / 2, first + timedelta(days=7))
        self._by_month = len({day < cut.date() for day in judge.coverage.month_ends}) == 2
        since, until = judge.unthrottled.spans_micros[judge.name]
        self._first = since // _QUARTER_MICROS
        self._count = until // _QUARTER_MICROS + 1 - self._first
        self._cut = min(micros_of(cut) // _QUARTER_MICROS - self._first, self._count)

    def _quarters(self, times: pl.Expr, less_micros: int = 0) -> pl.Expr:
        quarters = (times.dt.epoch("us") - less_micros) // _QUARTER_MICROS - self._first
        return quarters.clip(0, self._count - 1)

    @cached_property
    def _local(self) -> pl.DataFrame:
        """The `hour` of the week and the `offset` from a month's turn, up to the cut."""
        steps = (timedelta(minutes=15 * (self._first + n)) for n in range(self._cut))
        times = [(EPOCH + step).astimezone(self._zone) for step in steps]
        rows = [(24 * each.weekday() + each.hour, month_end_offset(each.date())) for each in times]
        return pl.DataFrame(rows, {"hour": pl.Int64, "offset": pl.Int64}, orient="row")

    @cached_property
    def _is_working(self) -> Flags:
        """For each quarter, whether anything at all ran in it."""
        changes = np.zeros(self._count + 1, np.int64)
        first = self._quarters(pl.col("start"))
        last = pl.max_horizontal(first, self._quarters(pl.col("end"), less_micros=1))
        for batch in self._judge.unthrottled.rows(["end"]):
            spans = batch.drop_nulls("outcome").select(first, last=last).unique().to_numpy()
            np.add.at(changes, spans[:, 0], 1)
            np.add.at(changes, spans[:, 1] + 1, -1)
        return np.cumsum(changes[:-1]) > 0

    def _cuts_work(self, entries: Entries) -> bool:
        """Return whether anything ran in a pause. The ledger rejects only what starts in one."""
        span = self._first * _QUARTER_MICROS, (self._first + self._count) * _QUARTER_MICROS
        states = capacity_states(Scenario("F2", schedule=entries), span)
        return bool(self._is_working[billing.hourly_cu(states, span, _QUARTER_MICROS) == 0].any())

    @cached_property
    def pauses(self) -> list[Entries]:
        """Pauses over the idle hours. For the weeks to come, they keep an hour clear."""
        if self._judge.is_series:
            return []
        hours = self._local["hour"].to_numpy()[self._is_working[: self._cut]]
        margins = (1,) if self._judge.weeks else (0, 1)
        fitted = self._around(hours, {"action": "resume"}, {"action": "pause"}, margins)
        return [entries for entries in fitted if not self._cuts_work(entries)]

    def scalings(self, unthrottled: Replay, skus: Sequence[Sku]) -> Iterator[tuple[Sku, Entries]]:
        """Yield small SKUs, each with a larger one for the hours in which the load exceeds it."""
        cu = pl.sum_horizontal("^(interactive|background)_cu_seconds$") / TIMEPOINT_SECONDS
        quarters = unthrottled.timeline.select(
            quarter=self._quarters(pl.col("timepoint")),
            cu=cu.rolling_mean(GAUGES[0].horizon_timepoints),
        ).filter(pl.col("quarter") < self._cut)
        hours = (
            quarters.hstack(self._local[quarters["quarter"]])
            .group_by(pl.col("hour").rle_id().alias("run"), "hour", "offset")
            .agg(peak=pl.max("cu"), mean=pl.mean("cu"))
        )
        for low in skus:
            highs = [s for s in skus if may_resize(low, s) and s.cu <= _MOST_SCALE * low.cu]
            # The peaks call for more hours; by the mean, overage or patience covers the rest.
            for measure, high in ((each, high) for each in ("peak", "mean") for high in highs):
                busy = hours.filter(pl.col(measure) > low.cu)
                effects = {"sku": high.name}, {"sku": low.name}
                yield from ((low, each) for each in self._around(busy["hour"].to_numpy(), *effects))
                yield from ((low, each) for each in self._at_month_end(busy["offset"], *effects))

    def _around(
        self, hours: Any, on: dict[str, Any], off: dict[str, Any], margins: Sequence[int] = (0, 1)
    ) -> Iterator[Entries]:
        """Yield one stretch a day that covers these hours of the week, with each margin."""
        week = np.isin(_WEEK_HOURS, hours)
        if not week.any():
            return
        busy = np.flatnonzero(week.reshape(7, 24).any(axis=0))
        gaps = np.diff(busy, append=busy[0] + 24) - 1
        longest = int(gaps.argmax())
        is_workday = np.isin(np.arange(7), list(self._judge.demand.days.workdays))
        for spare in margins:
            idle_hours = int(gaps[longest]) - 2 * spare
            begins = (int(busy[(longest + 1) % len(busy)]) - spare) % 24 if idle_hours > 0 else 0
            busy_days = np.roll(week, -begins).reshape(7, 24)
            # One quiet Tuesday is luck, so working days go together, and so does the weekend.
            days = [day for day in range(7) if busy_days[is_workday == is_workday[day]].any()]
            if idle_hours > 0:
                next_day, ends = divmod(begins + 24 - idle_hours, 24)
                last_days = [day + next_day for day in days]
                yield self._weekly(days, begins, on), self._weekly(last_days, ends, off)
            elif len(days) < 7:
                firsts = [day for day in days if (day - 1) % 7 not in days]
                afters = [day + 1 for day in days if (day + 1) % 7 not in days]
                yield self._weekly(firsts, 0, on), self._weekly(afters, 0, off)

    def _weekly(self, days: list[int], hour: int, effect: dict[str, Any]) -> Schedule:
        names = None if len(days) == 7 else tuple(WEEKDAYS[day % 7] for day in days)
        return Schedule(time(hour), days=names, timezone=str(self._zone), **effect)

    def _at_month_end(
        self, offsets: pl.Series, up: dict[str, Any], down: dict[str, Any]
    ) -> Iterator[Entries]:
        if self._by_month and len(offsets) and not offsets.has_nulls():
            # The last day of a month is -1 in both, but its first is offset 0 and day 1.
            days = min(*offsets, -1), max(*offsets, -1) + 2
            yield tuple(
                Schedule(time(0), days_of_month=(day,), timezone=str(self._zone), **effect)
                for day, effect in zip(days, (up, down), strict=True)
            )
