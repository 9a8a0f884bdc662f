"""The tables that add to a capacity's load: sizes, daily totals, billing modes and names."""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from fabcore.collecting import clock
from fabcore.collecting.capacities import Entry
from fabcore.collecting.clock import midnight
from fabcore.collecting.folder import Folder
from fabcore.collecting.source import Source
from fabcore.collecting.tables import DAILY, ITEM_NAMES, MODEL_SIZES, ON_DEMAND, SERIES, SIZES
from fabcore.dates import DAY

_SIZE = "Item size (GB)"
_WORK = ["Date", "Operation name"]


def _first_whole_day() -> date:
    return clock.now().date() - (SERIES.retention_days - 2) * DAY


def copy_sizes(source: Source, folder: Folder, first: date) -> None:
    """Store the capacity's sizes for the days that the series lacks."""
    if first < _first_whole_day():
        sizes = source.between(SIZES, midnight(first + DAY), midnight(_first_whole_day()))
        day = pl.col(SIZES.time).dt.date()
        is_new = pl.struct(day, pl.exclude(SIZES.time)).rle_id().is_first_distinct()
        folder.save_days(SIZES, sizes.sort(SIZES.time).filter(is_new))


def copy_totals(source: Source, folder: Folder, first: date) -> pl.DataFrame:
    """Return how each operation was billed on each day, after storing the daily totals."""
    # A date is the app's own, and is not moved to UTC.
    by_date = replace(source, utc_offset=timedelta())
    start = midnight(max(first - DAY, _first_whole_day() + DAY))
    end = midnight(clock.now().date() + 2 * DAY)
    totals = by_date.between(DAILY, start, end)
    folder.save_days(DAILY, _with_names(source, totals).drop("Capacity Id"))
    on_demand = by_date.between(ON_DEMAND, start, end)
    own, moved = (rows.group_by(_WORK).agg(pl.sum("CU (s)")) for rows in (totals, on_demand))
    both = own.join(moved, on=_WORK, how="full", coalesce=True)
    # The switch is for a whole capacity. The totals may include on-demand work, so half will do.
    is_moved = pl.col("CU (s)_right") * 2 > pl.col("CU (s)").fill_null(0)
    mode = pl.when(is_moved).then(pl.lit("OnDemand")).otherwise(pl.lit("Capacity"))
    return both.select("Date", OperationName="Operation name", billing_mode=mode)


def with_billing_modes(operations: pl.DataFrame, modes: pl.DataFrame, day: date) -> pl.DataFrame:
    """Return a day's rows with the mode of their operation on the nearest day that is known."""
    if modes.is_empty():
        return operations
    nearest = modes.sort((pl.col("Date") - midnight(day)).abs(), "Date").drop("Date")
    on = "OperationName"
    return operations.join(nearest.unique(on, keep="first"), on=on, how="left")


def copy_present(source: Source, folder: Folder, entry: Entry) -> None:
    """Store how the app lists the capacity, and the size of each semantic model."""
    # The app calls the tenant's home region "Default".
    region = entry["Region without default"] or entry["Region"]
    row = entry | {"Region": None if region == "Default" else region}
    listing = pl.DataFrame([row]).cast(pl.String).drop("Region without default")
    folder.save("region", listing.with_columns(pl.lit(clock.now()).alias("Seen at")))
    sizes = _with_names(source, source.whole(MODEL_SIZES).filter(pl.col(_SIZE) > 0))
    largest = sizes.sort("Item Id", _SIZE).filter(pl.col("Item Id").is_last_distinct())
    if largest.height:
        folder.save("models", largest.with_columns(pl.lit(source.capacity).alias("Capacity Id")))


def _with_names(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows that have an `Item Id` with the names of the item and its workspace."""
    names = source.by_key(ITEM_NAMES, sorted(set(rows["Item Id"].drop_nulls())))
    ids = pl.col("Item Id").str.to_lowercase()
    names = names.with_columns(ids).unique("Item Id", keep="first")
    named = rows.with_columns(ids).join(names, on="Item Id", how="left")
    return named.with_columns(pl.coalesce("Item name", "Item Id"))
