"""What the telemetry records about the real capacities: sizes, pauses, overage and throttling."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fabcore import skus
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario, capacity_states
from fabcore.telemetry import throttled
from fabcore.telemetry.coverage import Coverage
from fabcore.telemetry.pause_pattern import PausePattern, Span
from fabcore.telemetry.schema import THRESHOLD, UNNAMED_CAPACITY, USAGE, by_capacity, of_capacity
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    HOUR_TIMEPOINTS,
    TIMEPOINT,
    time_of,
    timepoint_of,
    timepoints_of,
)
from fabcore.wording import Caveat, Weight, shown_zone

Timepoints = NDArray[np.int64]
_DAY = timedelta(days=1)
_NONE = np.empty(0, np.int64)


def _operation_timepoints(telemetry: Telemetry) -> dict[str, Timepoints]:
    """Return when operations started or ended. All between would let a session hide a gap."""
    parts = defaultdict(list)
    for codes, labels, times in telemetry.coded(["capacity"], ["start", "end"]):
        for edge in times.select(timepoints_of(pl.all())):
            seen = pl.Series(codes.astype(np.int64) << 32 | edge.to_numpy()).unique().to_numpy()
            for code, name in enumerate(labels["capacity"]):
                parts[name or UNNAMED_CAPACITY].append(seen[seen >> 32 == code] & 0xFFFFFFFF)
    timepoints = {name: np.unique(np.concatenate(own)) for name, own in parts.items()}
    return {name: own for name, own in timepoints.items() if len(own)}


def _sizes_of_operations(telemetry: Telemetry) -> dict[str, pl.DataFrame]:
    """Return each `sku` that operations show, by the timepoints of their `end` and `start`."""
    if "sku" not in telemetry.columns or not telemetry.has_operations:
        return {}
    sightings = []
    for codes, labels, times in telemetry.coded(["capacity", "sku"], ["start", "end"]):
        rows = times.select(timepoints_of(pl.all()), code=pl.Series(codes))
        rows = rows.group_by("code", "end").agg(pl.max("start"))
        sightings.append(labels[rows["code"]].hstack(rows["start", "end"]).drop_nulls("sku"))
    return by_capacity(pl.concat(sightings).sort("end", "start", "sku"))


def _timepoints(series: pl.DataFrame | None) -> Timepoints:
    if series is None:
        return _NONE
    return series.select(timepoints_of(pl.col("timepoint"))).to_series().cast(pl.Int64).to_numpy()


class Recorded:
    """The history of the real capacities. `today_of` says where it has left each of them."""

    def __init__(self, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self._zone = shown_zone()

    @cached_property
    def series(self) -> dict[str, pl.DataFrame]:
        return by_capacity(self.telemetry.series)

    @cached_property
    def peaks(self) -> dict[str, pl.DataFrame]:
        """Rows like those of a series, from charts that keep only the peak of every few minutes."""
        return by_capacity(self.telemetry.merged.peaks)

    def listed(self, capacity: str) -> dict[str, Any]:
        """Return what lists of capacities say of one, as far as known: the columns of `FACTS`."""
        rows = of_capacity(self.telemetry.facts, capacity).sort("seen_at")
        return {own.name: own.drop_nulls()[-1] for own in rows if own.count()}

    def billed(self, capacity: str) -> Mapping[str, Any]:
        """Return what the Azure bill says of a capacity, as far as known."""
        bill = self.telemetry.billed
        rows = bill.capacities.filter(capacity=capacity) if bill else ()
        return {own.name: own[0] for own in rows if own.count()}

    def states(
        self, scenario: Scenario, capacity: str, span_micros: tuple[int, int], keep_pauses: bool
    ) -> list[CapacityState]:
        """Return a capacity's states under a scenario, which may follow the recorded ones."""
        if scenario.sku != RECORDED:
            events = self.pauses(capacity) if keep_pauses else []
            return capacity_states(scenario, span_micros, events)
        events = [*self.sizes(capacity), *self.pauses(capacity)]
        for paused, resumed in self._assumed_pauses(capacity):
            events += [Event(paused, paused=True), Event(resumed, paused=False)]
        if not scenario.overage:
            events += self.thresholds(capacity)
        return capacity_states(scenario, span_micros, events)

    def caveats(self, capacity: str) -> Iterator[Caveat]:
        """Yield what a replay on the recorded setup had to assume about a capacity."""
        whose = [] if capacity == UNNAMED_CAPACITY else [capacity]
        if span := self._before_pause_record(capacity):
            code, weight, taken = "pauses_unknown", Weight.WARNING, "it is billed as never paused"
            if self._assumed_pauses(capacity):
                code, weight, taken = "pauses_assumed", Weight.NOTE, "they are taken to be alike"
            template = "Pauses{whose:on} are recorded from {since:day}. Before that, " + taken + "."
            yield Caveat(code, template, weight, whose=whose, since=time_of(span[1]))

    def coverage(self, *capacities: str, worked: ArrayLike | None = None) -> Coverage:
        """Return what the data of a capacity covers, or of several whose work is joined.

        A caller that has the timepoints in which operations ran saves a scan with `worked`.
        """
        seen, existed = [], []
        for name in capacities:
            own = self._worked(name) if worked is None else np.asarray(worked, np.int64)
            series = self.series.get(name)
            existed.append(_timepoints(series))
            if len(own) and series is not None:
                # Usage in the series where the operations have none is work that they miss.
                series = series.filter(USAGE == 0)
            own = np.concatenate([own, _timepoints(series)])
            own = own if len(own) else self._days_of_totals(name)
            if len(own):
                hours = (np.arange(*pause, HOUR_TIMEPOINTS) for pause in self._ended_pauses(name))
                paused = np.concatenate([_NONE, *hours])
                seen += [own, paused[(own.min() < paused) & (paused < own.max())]]
        return Coverage(np.concatenate(seen), np.concatenate(existed), self._zone)

    def has_usage(self, capacity: str) -> bool:
        """Return whether a capacity has operations, a series or dated totals, and so a coverage."""
        timed = capacity in self.series or len(self._worked(capacity))
        return bool(timed or len(self._days_of_totals(capacity)))

    def _worked(self, capacity: str) -> Timepoints:
        return self.telemetry.derived(_operation_timepoints).get(capacity, _NONE)

    @cached_property
    def _totals(self) -> dict[str, pl.DataFrame]:
        return by_capacity(self.telemetry.totals)

    def _days_of_totals(self, capacity: str) -> Timepoints:
        """Return each hour's first timepoint, and the last, of the days that have totals."""
        if (totals := self._totals.get(capacity)) is None:
            return _NONE
        days = totals["date"].drop_nulls().unique().cast(pl.Int64).to_numpy()
        within = [*range(0, DAY_TIMEPOINTS, HOUR_TIMEPOINTS), DAY_TIMEPOINTS - 1]
        return np.add.outer(days * DAY_TIMEPOINTS, within).ravel()

    @cached_property
    def ends_of_records(self) -> dict[str, datetime]:
        """When each capacity's series, peaks and changes of state end."""
        ends = [(name, time_of(self.pauses(name)[-1].timepoint)) for name in self._pauses]
        for name, rows in (*self.series.items(), *self.peaks.items()):
            ends.append((name, rows["timepoint"][-1] + TIMEPOINT))
        for name, rows in by_capacity(self.telemetry.merged.overloads).items():
            ends.append((name, rows["end"][-1]))
        return dict(sorted(ends))

    @cached_property
    def last_seen(self) -> dict[str, datetime]:
        """For each capacity that has any dated rows, when the last of them ends."""
        worked = self.telemetry.derived(_operation_timepoints)
        days = {name: self._days_of_totals(name) for name in self._totals}
        # A total does not say when in its day the data ends, so only a later day counts.
        daily = {name: time_of(int(own.max()) + 1) for name, own in days.items() if len(own)}
        ends = [(name, time_of(int(own[-1]) + 1)) for name, own in worked.items()]
        timed = dict(sorted([*ends, *self.ends_of_records.items()]))
        later = {n: end for n, end in daily.items() if n not in timed or end - timed[n] > _DAY}
        return timed | later

    @cached_property
    def throttling(self) -> pl.DataFrame:
        """Each `capacity` and `timepoint` with recorded throttling, and its worst `stage`."""
        return self.telemetry.derived(throttled.timepoints)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """The same by stretch: `capacity`, `start`, `end`, worst `stage`, `delayed`, `rejected`."""
        return throttled.episodes(self.throttling)

    @cached_property
    def _pauses(self) -> dict[str, pl.DataFrame]:
        return by_capacity(self.telemetry.pauses.sort("paused"))

    def pauses(self, capacity: str) -> list[Event]:
        """Return each recorded pause and resume, in order."""
        rows = (
            self._pauses[capacity]["paused", "resumed"].rows() if capacity in self._pauses else []
        )
        return [
            Event(timepoint_of(at), paused=is_pause)
            for row in rows
            for at, is_pause in zip(row, (True, False), strict=True)
            if at
        ]

    def _ended_pauses(self, capacity: str) -> list[Span]:
        times = [event.timepoint for event in self.pauses(capacity)]
        return list(zip(times[::2], times[1::2], strict=False))

    def _pause_record(self, capacity: str) -> Span | None:
        """Return the span in which a pause would have been recorded, or None if there is none."""
        edges = [event.timepoint for event in self.pauses(capacity)]
        if capacity in self.series:
            edges += _timepoints(self.series[capacity])[[0, -1]].tolist()
        return (min(edges), max(edges)) if edges else None

    def pause_pattern(self, capacity: str, last: timedelta | None = None) -> PausePattern | None:
        """Return the rhythm of the pauses, in all their record or its `last` part, if any."""
        if (known := self._pause_record(capacity)) is None:
            return None
        if capacity not in self.series:
            known = known[0], max(known[1], self._worked(capacity).max(initial=0))
        first = max(known[0], known[1] - last // TIMEPOINT) if last else known[0]
        return PausePattern(self._ended_pauses(capacity), (first, known[1]), self._zone)

    def _before_pause_record(self, capacity: str) -> Span | None:
        """Return the span, if over a day, in which a capacity that pauses has only operations."""
        known = self._pause_record(capacity) if len(self._ended_pauses(capacity)) > 1 else None
        if known is None:
            return None
        first = int(self._worked(capacity).min(initial=known[0]))
        return (first, known[0]) if known[0] - first > DAY_TIMEPOINTS else None

    def _assumed_pauses(self, capacity: str) -> list[Span]:
        """Return the pauses before their record: the app keeps operations for twice as long."""
        span = self._before_pause_record(capacity)
        pattern = span and self.pause_pattern(capacity)
        return list(pattern.pauses_in(span, self._worked(capacity))) if span and pattern else []

    def has_paid_overage(self, capacity: str) -> bool:
        series = self.series.get(capacity, pl.DataFrame())
        return "overage_cu_seconds" in series.columns and bool(series["overage_cu_seconds"].sum())

    @property
    def paid_overage(self) -> bool:
        return any(map(self.has_paid_overage, self.series))

    def thresholds(self, capacity: str) -> list[Event]:
        """Return each change of the overage threshold. The first holds from before the series."""
        column = pl.col(THRESHOLD)
        series = self.series.get(capacity, pl.DataFrame())
        if THRESHOLD not in series.columns:
            return []
        rows = series.select(timepoints_of(pl.col("timepoint")), column).drop_nulls()
        changes = rows.filter(column.ne_missing(column.shift())).rows()
        if not any(cu_hours for _, cu_hours in changes):
            return []
        changes[0] = throttled.overage_on_from(series), changes[0][1]
        return [Event(timepoint, overage_cu_hours=cu_hours) for timepoint, cu_hours in changes]

    def all_sizes(self) -> set[skus.Sku | None]:
        """Return every SKU that the operations record."""
        return {
            skus.find(name) for rows in self._sightings.values() for name in rows["sku"].unique()
        }

    def records_sku(self, capacity: str) -> bool:
        """Return whether the telemetry, and not only the bill, says how large a capacity is."""
        return bool(self._own_sizes(capacity))

    def has_sizes(self, capacity: str) -> bool:
        is_known = self.records_sku(capacity) or "sku" in self.billed(capacity)
        return is_known and capacity not in self.unknown_skus

    @cached_property
    def unknown_skus(self) -> dict[str, str]:
        """For each capacity that was on a SKU of unknown size, that SKU's name."""
        listed = by_capacity(self.telemetry.facts.drop_nulls("sku"))
        return {
            capacity: name
            for capacity, rows in (listed | self._sightings).items()
            for name in rows["sku"].unique().sort()
            if not skus.find(name) and capacity not in self.series
        }

    def sizes(self, capacity: str) -> list[Event]:
        """Return the first SKU and each resize, or raise if there is none."""
        if self.has_sizes(capacity):
            return self._own_sizes(capacity) or [Event(0, skus.sku(self.billed(capacity)["sku"]))]
        unknown = self.unknown_skus.get(capacity)
        problem = '"{unknown}", whose size fabcore does not know' if unknown else "no SKU{whose}"
        raise InputError(
            "the telemetry records " + problem + "; name one, such as {--scenario}",
            "sku_unknown" if unknown else "no_sku",
            parameter="sku",
            unknown=unknown,
            whose="" if capacity == UNNAMED_CAPACITY else f' for the capacity "{capacity}"',
            scenario="F64",
        )

    @cached_property
    def _sightings(self) -> dict[str, pl.DataFrame]:
        return self.telemetry.derived(_sizes_of_operations)

    @cached_property
    def _known_sizes(self) -> dict[str, list[Event]]:
        return {}

    def _own_sizes(self, capacity: str) -> list[Event]:
        """Return the recorded SKUs. A series knows best, for as long as it lasts."""
        if capacity not in self._known_sizes:
            listed = self.listed(capacity).get("sku")
            events = _resizes_seen(self._sightings.get(capacity))
            for rows in (
                by_capacity(self.telemetry.merged.sizes).get(capacity),
                self.series.get(capacity),
            ):
                if rows is not None:
                    first, last = _timepoints(rows)[[0, -1]]
                    before = [event for event in events if event.timepoint < first]
                    after = [event for event in events if event.timepoint > last]
                    events = before + _resizes_of_series(rows, listed) + after
            if not events and (sku := skus.find(listed or "")):
                events = [Event(0, sku)]
            self._known_sizes[capacity] = events
        return self._known_sizes[capacity]


def _resizes_seen(sightings: pl.DataFrame | None) -> list[Event]:
    """Return as few resizes as the operations allow: each saw its SKU while it ran."""
    if sightings is None:
        return []
    if sightings["sku"].n_unique() == 1:
        sightings = sightings.head(1)
    events: list[Event] = []
    # The latest timepoint in which each SKU is known, or may be assumed, to have held.
    held_until: dict[skus.Sku | None, int] = {}
    for name, start in sightings.select("sku", "start").iter_rows():
        if (sku := skus.find(name)) is None:
            continue
        if not events:
            events.append(Event(start, sku))
        elif sku != (current := events[-1].sku) and start > held_until.get(sku, start - 1):
            start = held_until[current] = max(start, held_until[current])
            events.append(Event(start, sku))
        if sku == events[-1].sku:
            held_until[sku] = max(start, held_until.get(sku, start))
    return events


def _resizes_of_series(series: pl.DataFrame, listed: str | None) -> list[Event]:
    name = pl.col("sku") if "sku" in series.columns else pl.lit(None, pl.String).alias("sku")
    rows = series.select(timepoints_of(pl.col("timepoint")), "base_cu", name.forward_fill())
    changes = rows.filter(pl.struct("base_cu", "sku").rle_id().is_first_distinct())
    return [Event(at, _sku_of(cu, name or listed)) for at, cu, name in changes.iter_rows()]


def _sku_of(cu: int, name: str | None) -> skus.Sku:
    """Return the SKU of a size. `name` may be that of another size, but tells the family."""
    named = skus.find(name or "")
    if name and not named:
        return skus.Sku(name, "P", cu)
    if named and named.cu == cu:
        return named
    if named and named.family == "P" and named.cu < cu:
        return replace(named, cu=cu)  # autoscale has added v-cores
    family = named.family if named else "F"
    # A size that no SKU has gets no controls and no price.
    alike = (sku for sku in skus.SKUS if (sku.family, sku.cu) == (family, cu))
    return next(alike, skus.Sku(f"{cu} CU", "P", cu))
