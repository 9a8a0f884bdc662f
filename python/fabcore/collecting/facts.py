"""The tables that add to a capacity's load: none is needed, so none may stop the copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from fabcore.collecting import clock
from fabcore.collecting.capacities import Entry
from fabcore.collecting.clock import DAY, midnight
from fabcore.collecting.connection import Trouble, trouble
from fabcore.collecting.folder import Folder
from fabcore.collecting.source import Source
from fabcore.collecting.tables import DAILY, ITEM_NAMES, MODEL_SIZES, ON_DEMAND, SERIES, SIZES
from fabcore.errors import InputError
from fabcore.wording import Caveat

_SIZE = "Item size (GB)"
_WORK = ["Date", "Operation name"]


class Facts:
    def __init__(self, source: Source, folder: Folder) -> None:
        self.caveats: list[Caveat] = []
        self._source = source
        self._folder = folder
        self._billing_modes = pl.DataFrame()

    @contextmanager
    def _noting_failure(self, what: str, is_in_every_version: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as failure:
            if not (isinstance(failure, InputError) or trouble(failure)):
                raise
            if is_in_every_version or trouble(failure) is not Trouble.NO_TABLE:
                template = "No {what} were copied: {reason}"
                self.caveats.append(Caveat("not_copied", template, what=what, reason=str(failure)))

    def copy_since(self, first: date) -> None:
        """Store the daily totals, and the capacity's sizes for the days that the series lacks."""
        today = clock.now().date()
        first_whole = today - (SERIES.retention_days - 2) * DAY
        with self._noting_failure("earlier SKUs"):
            if first < first_whole:
                sizes = self._source.between(SIZES, midnight(first + DAY), midnight(first_whole))
                day = pl.col(SIZES.time).dt.date()
                is_new = pl.struct(day, pl.exclude(SIZES.time)).rle_id().is_first_distinct()
                self._folder.save_days(SIZES, sizes.sort(SIZES.time).filter(is_new))
        # A date is the app's own, and is not moved to UTC.
        by_date = replace(self._source, utc_offset=timedelta())
        period = midnight(max(first - DAY, first_whole + DAY)), midnight(today + 2 * DAY)
        with self._noting_failure("daily totals and on-demand Spark"):
            totals = by_date.between(DAILY, *period)
            self._folder.save_days(DAILY, self._with_names(totals).drop("Capacity Id"))
            self._billing_modes = _billing_modes(totals, by_date.between(ON_DEMAND, *period))

    def with_billing_modes(self, operations: pl.DataFrame, day: date) -> pl.DataFrame:
        """Return a day's rows with the mode of their operation on the nearest day that is known."""
        if (modes := self._billing_modes).is_empty():
            return operations
        nearest = modes.sort((pl.col("Date") - midnight(day)).abs(), "Date").drop("Date")
        on = "OperationName"
        return operations.join(nearest.unique(on, keep="first"), on=on, how="left")

    def copy_present(self, entry: Entry) -> None:
        """Store how the app lists the capacity, and the size of each semantic model."""
        # The app calls the tenant's home region "Default".
        region = entry["Region without default"] or entry["Region"]
        row = entry | {"Region": None if region == "Default" else region}
        listing = pl.DataFrame([row]).cast(pl.String).drop("Region without default")
        self._folder.save("region", listing.with_columns(pl.lit(clock.now()).alias("Seen at")))
        with self._noting_failure("sizes of semantic models", is_in_every_version=True):
            sizes = self._with_names(self._source.whole(MODEL_SIZES).filter(pl.col(_SIZE) > 0))
            largest = sizes.sort("Item Id", _SIZE).filter(pl.col("Item Id").is_last_distinct())
            if largest.height:
                owner = pl.lit(self._source.capacity).alias("Capacity Id")
                self._folder.save("models", largest.with_columns(owner))

    def _with_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return rows that have an `Item Id` with the names of the item and its workspace."""
        names = self._source.by_key(ITEM_NAMES, sorted(set(rows["Item Id"].drop_nulls())))
        ids = pl.col("Item Id").str.to_lowercase()
        names = names.with_columns(ids).unique("Item Id", keep="first")
        named = rows.with_columns(ids).join(names, on="Item Id", how="left")
        return named.with_columns(pl.coalesce("Item name", "Item Id"))


def _billing_modes(totals: pl.DataFrame, on_demand: pl.DataFrame) -> pl.DataFrame:
    """Return how each operation was billed on each day. The switch is for a whole capacity.

    It is unknown whether the totals include on-demand work, so a half of them is enough.
    """
    own, moved = (rows.group_by(_WORK).agg(pl.sum("CU (s)")) for rows in (totals, on_demand))
    both = own.join(moved, on=_WORK, how="full", coalesce=True)
    is_moved = pl.col("CU (s)_right") * 2 > pl.col("CU (s)").fill_null(0)
    mode = pl.when(is_moved).then(pl.lit("OnDemand")).otherwise(pl.lit("Capacity"))
    return both.select("Date", OperationName="Operation name", billing_mode=mode)
