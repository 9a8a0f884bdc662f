"""Tables in fabcore's own columns, or in a user's, renamed with `--column`."""

import re

import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader, squash
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.throttling import STAGES


def canonical_column(reader: ChunkReader, name: str) -> pl.Series:
    """Return one column of the operations. Every container is read this way."""
    if name == "count":
        return checks.whole_numbers(reader, name, 1, limits.MAX_COUNT)
    values = common.column(reader, name)
    if name == "sku":
        # In a table of one's own, a size between Microsoft's is a slip.
        unknown = (sku for sku in values.unique().drop_nulls() if not skus.find(sku))
        if slips := [sku for sku in unknown if re.fullmatch(r"F\d{1,3}", sku)]:
            reader.refuse(values.cast(pl.String).is_in(slips), name, f"use {skus.KNOWN_NAMES}")
    return values


def _operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    return pl.DataFrame(
        [canonical_column(reader, name) for name in reader.fields if name in reader]
    )


def _series(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = common.table(reader).with_columns(common.size_cu(reader))
    checks.require(frame, reader, schema.USAGE_COLUMNS)
    if "stage" not in reader:
        return frame
    # A timeline's stage knows of overage, which its gauges do not.
    stages = {squash(stage): stage.endswith("rejection") for stage in STAGES}
    rejecting = reader.choice("stage", stages, pl.Boolean, None)
    rejecting |= reader.flag("surge_protection").fill_null(False)
    rejecting |= reader.number("blocked_workspaces").fill_null(0) > 0
    return frame.with_columns(rejecting=rejecting)


CANONICAL = Format(
    "fabcore operations",
    "operations",
    Trust.CANONICAL,
    {name: (name,) for name in schema.OPERATIONS} | common.CAPACITY,
    schema.REQUIRED_OPERATIONS,
    _operations,
    mappable=True,
    # A table with a share per timepoint lists operations again, whatever its other headers.
    fits=lambda reader: not common.has_header(reader, "Timepoint CU (s)"),
)
SERIES = Format(
    "fabcore series",
    "series",
    Trust.CANONICAL,
    {name: (name,) for name in (*schema.SERIES, "stage", "surge_protection", "blocked_workspaces")}
    | common.CAPACITY,
    ("timepoint", *schema.USAGE_COLUMNS),
    _series,
    mappable=True,
)
