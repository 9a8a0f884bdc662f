"""What the telemetry records about the real capacities: sizes, pauses, overage and throttling."""

from collections import defaultdict
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fabcore import skus
from fabcore._native import columns as native
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario, capacity_states
from fabcore.telemetry import resizes, throttled
from fabcore.telemetry.coverage import Coverage
from fabcore.telemetry.pause_pattern import Pauses, Timepoints
from fabcore.telemetry.schema import UNNAMED_CAPACITY, USAGE, by_capacity, of_capacity
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIME, time_of, timepoints_of
from fabcore.wording import shown_zone


def _operation_timepoints(telemetry: Telemetry) -> dict[str, Timepoints]:
    """Return when operations started or ended. All between would let a session hide a gap."""
    parts: dict[str, list[Timepoints]] = defaultdict(list)
    for codes, labels, times in telemetry.coded(["capacity"], ["start", "end"]):
        numbers = times.select(timepoints_of(pl.all())).get_columns()
        occupied = native.distinct_by_code(codes.astype(np.uint32), numbers)
        for name, timepoints in zip(labels["capacity"], occupied, strict=False):
            parts[name or UNNAMED_CAPACITY].append(timepoints)
    return {name: np.unique(np.concatenate(own)) for name, own in parts.items()}


def _worked(telemetry: Telemetry, capacity: str) -> Timepoints:
    return telemetry.derived(_operation_timepoints).get(capacity, np.empty(0, np.int64))


def _timepoints(rows: pl.DataFrame, column: str = "timepoint") -> Timepoints:
    times = rows.select(timepoints_of(pl.col(column).cast(TIME)).drop_nulls())
    return times[column].cast(pl.Int64).to_numpy()


def _latest(rows: pl.DataFrame) -> dict[str, Any]:
    """Return the last known value of each column that has any."""
    return {own.name: own.drop_nulls()[-1] for own in rows if own.count()}


class Recorded:
    """The history of the real capacities. `today_of` says where it has left each of them."""

    def __init__(self, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self._zone = shown_zone()
        self._pauses: dict[str, Pauses] = {}
        self._sizes: dict[str, list[Event]] = {}

    @cached_property
    def series(self) -> dict[str, pl.DataFrame]:
        """Each capacity's series, with every column of the schema."""
        return by_capacity(self.telemetry.merged.series)

    def series_of(self, capacity: str) -> pl.DataFrame:
        return self.series.get(capacity, self.telemetry.merged.series.clear())

    def listed(self, capacity: str) -> dict[str, Any]:
        """Return what lists of capacities say of one, as far as known: the columns of `FACTS`."""
        return _latest(of_capacity(self.telemetry.facts, capacity).sort("seen_at"))

    def is_deleted(self, capacity: str) -> bool:
        last = of_capacity(self.telemetry.merged.states, capacity)["state"][-1:]
        return "delet" in " ".join([self.listed(capacity).get("state", ""), *last]).lower()

    def billed(self, capacity: str) -> dict[str, Any]:
        """Return what the Azure bill says of a capacity, as far as known."""
        bill = self.telemetry.billed
        return _latest(bill.capacities.filter(capacity=capacity)) if bill else {}

    def states(
        self, scenario: Scenario, capacity: str, span_micros: tuple[int, int], keep_pauses: bool
    ) -> list[CapacityState]:
        """Return a capacity's states under a scenario, which may follow the recorded ones."""
        events = self.pauses(capacity) if keep_pauses else []
        if scenario.sku == RECORDED:
            pauses = self.pause_record(capacity)
            events = [*self.sizes(capacity), *pauses.assumed, *pauses.events]
            events += [] if scenario.overage else throttled.thresholds(self.series_of(capacity))
        return capacity_states(scenario, span_micros, events)

    def worked(self, capacity: str) -> Timepoints:
        """Return the timepoints in which a capacity's operations started or ended."""
        return _worked(self.telemetry, capacity)

    def _days_of_totals(self, capacity: str) -> Timepoints:
        """Return each hour's first timepoint, and the last, of the days that have totals."""
        days = np.unique(_timepoints(of_capacity(self.telemetry.merged.totals, capacity), "date"))
        return np.add.outer(days, [*range(0, DAY_TIMEPOINTS, HOUR_TIMEPOINTS), DAY_TIMEPOINTS - 1])

    def has_usage(self, capacity: str) -> bool:
        """Return whether a capacity has operations, a series or dated totals."""
        is_dated = capacity in self.series or self._days_of_totals(capacity).size > 0
        return is_dated or len(self.worked(capacity)) > 0

    def coverage(self, *capacities: str, worked: ArrayLike | None = None) -> Coverage:
        """Return what the data of a capacity covers, or of several whose work is joined.

        A caller that has the timepoints in which operations ran saves a scan with `worked`.
        """
        seen, existed = [], []
        for name in capacities:
            own = self.worked(name) if worked is None else np.asarray(worked, np.int64)
            series = self.series_of(name)
            existed.append(_timepoints(series))
            # Usage in the series where the operations have none is work that they miss.
            own = np.append(own, _timepoints(series.filter(USAGE == 0) if len(own) else series))
            if len(own := own if len(own) else self._days_of_totals(name).ravel()):
                pauses = np.clip(self.pause_record(name).spans, own.min(), own.max())
                seen += [own, *(np.arange(a, b, HOUR_TIMEPOINTS) for a, b in pauses)]
        return Coverage(np.concatenate(seen), np.concatenate(existed), self._zone)

    @cached_property
    def last_seen(self) -> dict[str, datetime]:
        """For each capacity that has any dated rows, when the last of them ends."""
        merged, worked = self.telemetry.merged, self.telemetry.derived(_operation_timepoints)
        lasts = [(name, own[-1] + 1) for name, own in worked.items()]
        for table, column, length in (
            (merged.series, "timepoint", 1),
            (merged.peaks, "timepoint", 1),
            (merged.gauges, "timepoint", 1),
            (merged.states, "at", 0),
            (merged.totals, "date", DAY_TIMEPOINTS),
        ):
            parts = by_capacity(table["capacity", column].drop_nulls(column)).items()
            lasts += [(name, _timepoints(rows, column).max() + length) for name, rows in parts]
        return {name: time_of(int(last)) for name, last in sorted(lasts)}

    @cached_property
    def held_back(self) -> pl.DataFrame:
        """Each `capacity` and `timepoint` under throttling or surge protection, by `stage`."""
        return throttled.timepoints(self.telemetry, lambda: max(self.last_seen.values()))

    @cached_property
    def throttling(self) -> pl.DataFrame:
        """The same, without surge protection."""
        return self.held_back.filter(pl.col("stage") != throttled.SURGE)

    def pause_record(self, capacity: str) -> Pauses:
        if capacity not in self._pauses:
            rows = of_capacity(self.telemetry.pauses, capacity)
            series = _timepoints(self.series_of(capacity))
            worked = partial(_worked, self.telemetry, capacity)
            self._pauses[capacity] = Pauses(rows, series, worked, self._zone)
        return self._pauses[capacity]

    def pauses(self, capacity: str) -> list[Event]:
        """Return each recorded pause and resume, in order."""
        return self.pause_record(capacity).events

    def all_sizes(self) -> set[skus.Sku | None]:
        """Return every SKU that the operations record."""
        sightings = self.telemetry.derived(resizes.sightings)
        return {skus.find(n) for rows in sightings.values() for n in rows["sku"].unique()}

    @cached_property
    def unknown_skus(self) -> dict[str, str]:
        """For each capacity that was on a SKU of unknown size, that SKU's name."""
        listed = by_capacity(self.telemetry.facts.drop_nulls("sku"))
        return {
            capacity: name
            for capacity, rows in (listed | self.telemetry.derived(resizes.sightings)).items()
            for name in rows["sku"].unique().sort()
            if not skus.find(name) and capacity not in self.series
        }

    def resizes(self, capacity: str) -> list[Event]:
        """Return the first SKU and each resize, as far as the telemetry has them."""
        if capacity not in self._sizes:
            tables = [of_capacity(self.telemetry.merged.sizes, capacity), self.series_of(capacity)]
            seen = self.telemetry.derived(resizes.sightings).get(capacity)
            self._sizes[capacity] = resizes.history(seen, tables, self.listed(capacity).get("sku"))
        return self._sizes[capacity]

    def has_sizes(self, capacity: str) -> bool:
        is_known = bool(self.resizes(capacity)) or "sku" in self.billed(capacity)
        return is_known and capacity not in self.unknown_skus

    def sizes(self, capacity: str) -> list[Event]:
        """Return the resizes, or else the billed ones. Raises if there is neither."""
        if self.has_sizes(capacity):
            return self.resizes(capacity) or resizes.billed(self.telemetry.billed, capacity)
        whose = "" if capacity == UNNAMED_CAPACITY else f' for the capacity "{capacity}"'
        unknown = self.unknown_skus.get(capacity)
        what = f'"{unknown}", whose size fabcore does not know' if unknown else f"no SKU{whose}"
        problem = "the telemetry records {what}; name one, such as {--scenario}"
        raise InputError(problem, "no_sku", parameter="sku", what=what, scenario="F64")
