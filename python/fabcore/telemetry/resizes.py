"""A capacity's SKUs over time, from its operations, its series and lists of capacities."""

from dataclasses import replace

import polars as pl

from fabcore import skus
from fabcore.scenario import Event
from fabcore.telemetry.bill import Bill
from fabcore.telemetry.schema import by_capacity
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT, timepoint_of, timepoints_of


def sightings(telemetry: Telemetry) -> dict[str, pl.DataFrame]:
    """Return each `sku` that operations show, by the timepoints of their `end` and `start`."""
    if "sku" not in telemetry.columns or not telemetry.has_operations:
        return {}
    names = ["capacity", "sku"]
    seen = pl.concat(batch.labels for batch in telemetry.coded(names)).drop_nulls("sku").unique()
    is_resized = seen["capacity"].is_duplicated().any()
    parts = []
    for codes, labels, times in telemetry.coded(names, ["start", "end"]):
        rows = times.with_columns(code=pl.Series(codes))
        if is_resized:
            rows = rows.group_by("code", pl.col("end").dt.truncate(TIMEPOINT)).agg(pl.max("start"))
        else:
            rows = rows.group_by("code").min()  # only the first sighting matters
        times = rows.select(timepoints_of(pl.col("start", "end")))
        parts.append(labels[rows["code"]].hstack(times).drop_nulls("sku"))
    return by_capacity(pl.concat(parts).sort("end", "start", "sku"))


def _of_sightings(rows: pl.DataFrame) -> list[Event]:
    """Return as few resizes as the operations allow: each saw its SKU while it ran."""
    events: list[Event] = []
    # The latest timepoint in which each SKU is known, or may be assumed, to have held.
    held_until: dict[skus.Sku | None, int] = {}
    for name, start in rows["sku", "start"][: 1 if rows["sku"].n_unique() == 1 else None].rows():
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


def _sku_of(cu: int, name: str | None) -> skus.Sku:
    """Return the SKU of a size. `name` may be that of another size, but tells the family."""
    named = skus.find(name or "")
    if name and not named:
        return skus.Sku(name, "P", cu)
    if named and (named.cu == cu or (named.family == "P" and named.cu < cu)):
        return replace(named, cu=cu)  # autoscale adds v-cores to a P SKU
    family = named.family if named else "F"
    alike = (sku for sku in skus.SKUS if sku.family == family and sku.cu == cu)
    # A size that no SKU has gets no controls and no price.
    return next(alike, skus.Sku(f"{cu} CU", "P", cu))


def billed(bill: Bill, capacity: str) -> list[Event]:
    """Return the sizes that a bill shows for two days running, in which no pause was charged."""
    cu, sizes = pl.col("cu"), [float(each.cu) for each in skus.F_SKUS]
    days = bill.days.filter(capacity=capacity).with_columns(cu=(pl.col("cu_hours") / 24).round(2))
    is_held = cu.is_in(sizes) & (cu == cu.shift(-1))
    held = days.with_columns(eve=cu.shift()).filter(is_held, pause_cu_hours=0)
    # The mean of the day before tells for how long it had the new size already.
    share = ((pl.col("eve") - cu.shift()) / cu.diff()).clip(0, 1)
    first = (timepoints_of(pl.col("date")) - (share * DAY_TIMEPOINTS).round()).fill_null(0)
    changes = held.filter(cu.ne_missing(cu.shift())).select(first.cast(pl.Int64), cu)
    return [Event(timepoint, skus.f_sku_of(size)) for timepoint, size in changes.rows()]


def history(seen: pl.DataFrame | None, series: list[pl.DataFrame], sku: str | None) -> list[Event]:
    """Return the first SKU and each resize. A later series knows best, and a list's `sku` least."""
    events = [] if seen is None else _of_sightings(seen)
    for rows in (rows for rows in series if rows.height):
        name = pl.coalesce(pl.col("sku").forward_fill(), pl.lit(sku, pl.String)).alias("sku")
        changes = rows.select(timepoints_of(pl.col("timepoint")), "base_cu", name)
        changes = changes.filter(pl.struct("base_cu", "sku").rle_id().is_first_distinct())
        exact = [Event(timepoint, _sku_of(cu, name)) for timepoint, cu, name in changes.rows()]
        before = [event for event in events if event.timepoint < exact[0].timepoint]
        after = [event for event in events if event.timepoint > timepoint_of(rows["timepoint"][-1])]
        events = before + exact + after
    return events or ([Event(0, listed)] if (listed := skus.find(sku or "")) else [])
