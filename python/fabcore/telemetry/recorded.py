"""The SKUs and pauses that telemetry records, as events."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from fabcore import skus
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, CapacityState, Event, Scenario, capacity_states
from fabcore.telemetry.schema import UNNAMED_CAPACITY, by_capacity
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import timepoint_of, timepoints_of
from fabcore.wording import option


class Recorded:
    """What the real capacities were set to."""

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry

    @cached_property
    def series(self) -> dict[str, pl.DataFrame]:
        return by_capacity(self._telemetry.series)

    def pauses(self, capacity: str) -> list[Event]:
        found = []
        for paused, resumed in self._pauses.get(capacity, []):
            found.append(Event(timepoint_of(paused), paused=True))
            if resumed is not None:
                found.append(Event(timepoint_of(resumed), paused=False))
        return found

    @property
    def paid_overage(self) -> bool:
        series = self._telemetry.series
        return "overage_cu_seconds" in series.columns and bool(series["overage_cu_seconds"].sum())

    def states(
        self, scenario: Scenario, capacity: str, span_micros: tuple[int, int], keep_pauses: bool
    ) -> list[CapacityState]:
        """Return a capacity's states under a scenario, which may follow the recorded ones."""
        follows = scenario.sku == RECORDED
        sizes = self.sizes(capacity) if follows else []
        pauses = self.pauses(capacity) if follows or keep_pauses else []
        return capacity_states(scenario, span_micros, sizes + pauses)

    def all_sizes(self) -> set[skus.Sku | None]:
        """Return every SKU that the operations record."""
        return {event.sku for own in self._sizes_of_operations.values() for event in own}

    def has_sizes(self, capacity: str) -> bool:
        is_recorded = capacity in self.series or capacity in self._sizes_of_operations
        return is_recorded and capacity not in self.unknown_skus

    @cached_property
    def unknown_skus(self) -> dict[str, str]:
        """For each capacity that was on a SKU of unknown size, that SKU's name."""
        return {
            capacity: name
            for capacity, rows in self._sightings.items()
            for name in rows["sku"].unique().sort()
            if not skus.find(name) and capacity not in self.series
        }

    def sizes(self, capacity: str) -> list[Event]:
        """Return the first SKU and each resize. A series knows best, for as long as it lasts."""
        if unknown := self.unknown_skus.get(capacity):
            raise InputError(
                f'sku: the telemetry records "{unknown}", whose size fabcore does not know; name '
                "one, such as "
                f"{option('scenario', 'F64')}"
            )
        found = self._sizes_of_operations.get(capacity, [])
        if (series := self.series.get(capacity)) is not None:
            exact = _sizes_of_series(series)
            first, last = exact[0].timepoint, timepoint_of(series["timepoint"][-1])
            before = [event for event in found if event.timepoint < first]
            found = before + exact + [event for event in found if event.timepoint > last]
        if not found:
            whose = "" if capacity == UNNAMED_CAPACITY else f' for the capacity "{capacity}"'
            raise InputError(
                f"sku: the telemetry records no SKU{whose}; name one, such as "
                f"{option('scenario', 'F64')}"
            )
        return found

    @cached_property
    def _pauses(self) -> dict[str, list[tuple]]:  # type: ignore[type-arg]
        parts = by_capacity(self._telemetry.pauses).items()
        return {
            name: part.sort("paused").select("paused", "resumed").rows() for name, part in parts
        }

    @cached_property
    def _sizes_of_operations(self) -> dict[str, list[Event]]:
        return {name: _sizes_of_sightings(rows) for name, rows in self._sightings.items()}

    @cached_property
    def _sightings(self) -> dict[str, pl.DataFrame]:
        if "sku" not in self._telemetry.columns or not self._telemetry.has_operations:
            return {}
        names = [name for name in ("capacity", "sku") if name in self._telemetry.columns]
        sightings = [
            batch.drop_nulls("sku")
            .group_by(*names, timepoints_of(pl.col("end")))
            .agg(timepoints_of(pl.col("start").max()))
            .with_columns(pl.col(names).cast(pl.String))
            for batch in self._telemetry.batches([*names, "start", "end"])
        ]
        in_order = pl.concat(sightings).sort("end", "start", "sku")
        return by_capacity(in_order)


def _sizes_of_sightings(sightings: pl.DataFrame) -> list[Event]:
    """Return as few resizes as the operations allow: each saw its SKU while it ran."""
    if sightings["sku"].n_unique() == 1:
        sightings = sightings.head(1)
    found: list[Event] = []
    # The latest timepoint in which each SKU is known, or may be assumed, to have held.
    held_until: dict[skus.Sku, int] = {}
    for name, start in sightings.select("sku", "start").iter_rows():
        if (sku := skus.find(name)) is None:
            continue
        if not found:
            found.append(Event(start, sku))
        elif sku != (current := found[-1].sku) and start > held_until.get(sku, start - 1):
            assert current is not None
            start = held_until[current] = max(start, held_until[current])
            found.append(Event(start, sku))
        if sku == found[-1].sku:
            held_until[sku] = max(start, held_until.get(sku, start))
    return found


def _sizes_of_series(series: pl.DataFrame) -> list[Event]:
    name = pl.col("sku") if "sku" in series.columns else pl.lit(None, pl.String).alias("sku")
    rows = series.select(timepoints_of(pl.col("timepoint")), "base_cu", name.forward_fill())
    changes = rows.filter(pl.struct("base_cu", "sku").rle_id().is_first_distinct())
    return [Event(timepoint, _sku_of(cu, name)) for timepoint, cu, name in changes.iter_rows()]


def _sku_of(cu: int, name: str | None) -> skus.Sku:
    named = skus.find(name or "")
    if named and named.cu == cu:
        return named
    if named and named.family == "P" and named.cu < cu:
        return replace(named, cu=cu)  # autoscale has added v-cores
    if name and not named:
        return skus.Sku(name, "P", cu)
    # A size that no F SKU has gets no controls and no price.
    return skus.f_sku_of(cu) or skus.Sku(f"{cu} CU", "P", cu)
