"""The time that the data speaks for. A replay takes days without data as idle; a plan must not."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger import Replay
from fabcore.telemetry import USAGE, Telemetry, by_capacity
from fabcore.timepoints import EPOCH, HOUR_MICROS, TIMEPOINT_MICROS

# A weekend and one holiday are ordinary quiet.
_GAP_WEEKDAYS = 2
_HOUR = timedelta(hours=1)
_DAY = timedelta(days=1)

# Numbers of hours, which count from 1970.
Hours = NDArray[np.int64]


class Stretch(NamedTuple):
    first: datetime
    last: datetime

    @property
    def days(self) -> float:
        return (self.last - self.first) / _DAY

    @property
    def whole_weekdays(self) -> int:
        midnight = self.first + (EPOCH - self.first) % _DAY
        return max(int(np.busday_count(midnight.date(), self.last.date())), 0)

    def outside(self, others: Iterable["Stretch"]) -> Iterator["Stretch"]:
        """The parts of this span that none of the others touches."""
        first = self.first
        for other in [*sorted(others), Stretch(self.last, self.last)]:
            if first < (last := min(other.first, self.last)):
                yield Stretch(first, last)
            first = max(first, other.last)


def month_ends(first: datetime, last: datetime, silences: Sequence[Stretch] = ()) -> int:
    """How many times the period, less its silences, covers the working hours of a month's end."""
    count = 0
    for part in Stretch(first, last).outside(silences):
        sooner, later = part.first + 18 * _HOUR, part.last + 6 * _HOUR
        count += max(12 * (later.year - sooner.year) + later.month - sooner.month, 0)
    return count


class Coverage:
    """A silence holds a whole weekday without data. One that is too long for a holiday is a gap."""

    def __init__(self, unthrottled: Replay) -> None:
        rows = unthrottled.summary.select("capacity", "start", "end").rows()
        spans = {name: Stretch(first, last) for name, first, last in rows}
        silences = {}
        for each in unthrottled.capacities.values():
            hours = _hours_seen(unthrottled, each.name, is_series=each.is_series)
            silences[each.name] = list(_silences(spans[each.name], hours))
        self.silences = [silence for own in silences.values() for silence in own]
        self.gaps = {
            name: gaps
            for name, own in silences.items()
            if (gaps := [silence for silence in own if silence.whole_weekdays >= _GAP_WEEKDAYS])
        }
        self.gap_days = {name: sum(gap.days for gap in self.gaps.get(name, ())) for name in spans}
        self._billed_gap_days = {
            name: max(self.gap_days[name] - (spans[name].days - days), 0)
            if self.gap_days[name]
            else 0
            for name, days in unthrottled.summary.select("capacity", "days").rows()
        }
        self.shortest_days = min(span.days - self.gap_days[name] for name, span in spans.items())
        self.has_month_end = all(month_ends(*span, silences[name]) for name, span in spans.items())
        self.whole = Stretch(min(row[1] for row in rows), max(row[2] for row in rows))
        self.longest_stretch = max(
            self.whole.outside(gap for gaps in self.gaps.values() for gap in gaps),
            key=lambda stretch: stretch.days,
            default=Stretch(self.whole.first, self.whole.first),
        )

    def without_gaps(self, summaries: pl.DataFrame) -> pl.DataFrame:
        """Summaries whose `days` and capacity leave out the gaps, which are in `gap_days`."""
        if not self.gaps:
            return summaries.with_columns(gap_days=pl.lit(0.0))
        col = pl.col
        gap_days = col("capacity").replace_strict(self._billed_gap_days, return_dtype=pl.Float64)
        share = pl.when(gap_days > 0).then(1 - gap_days / col("days")).otherwise(1.0)
        return summaries.with_columns(col("days", "capacity_cu_hours") * share, gap_days=gap_days)


def _silences(span: Stretch, hours: Hours) -> Iterator[Stretch]:
    for before in np.flatnonzero(np.diff(hours) > 24):
        first, last = (EPOCH + int(hour) * _HOUR for hour in (hours[before] + 1, hours[before + 1]))
        silence = Stretch(max(first, span.first), min(last, span.last))
        if silence.whole_weekdays:
            yield silence


def _hours_seen(replay: Replay, capacity: str, is_series: bool) -> Hours:
    """The hours with an operation, a row of the series or a recorded pause, in order."""
    recorded, operations = replay.recorded, replay.telemetry.derived(_operation_hours)
    merged = replay.scenario.workload.merge_capacities
    found = [np.empty(0, np.int64)]
    for name in {*operations, *recorded.series} if merged else [capacity]:
        if name in operations and not is_series:
            found.append(operations[name])
        if (series := recorded.series.get(name)) is not None:
            if not is_series:
                # Usage in the series where the operations have none is what they miss.
                series = series.filter(USAGE == 0)
            found.append(series.select(_hour("timepoint").unique()).to_series().to_numpy())
        events = recorded.pauses(name)
        hours = [event.timepoint * TIMEPOINT_MICROS // HOUR_MICROS for event in events]
        # A pause without a resume says nothing of when the later work began again.
        found += [
            np.arange(first, last + 1)
            for event, first, last in zip(events, hours, hours[1:], strict=False)
            if event.paused
        ]
    return np.unique(np.concatenate(found))


def _operation_hours(telemetry: Telemetry) -> dict[str, Hours]:
    """Return the hours of starts and ends. All that lies between would let a session hide a gap."""
    parts = [
        batch.with_columns(_hour("start", "end"))
        .unique()
        .with_columns(pl.exclude("start", "end").cast(pl.String).fill_null(""))
        for batch in telemetry.batches(["capacity", "start", "end"])
    ]
    return {
        name: np.union1d(part["start"].to_numpy(), part["end"].to_numpy())
        for name, part in by_capacity(pl.concat(parts) if parts else pl.DataFrame()).items()
    }


def _hour(*names: str) -> pl.Expr:
    return pl.col(*names).dt.epoch("us") // HOUR_MICROS
