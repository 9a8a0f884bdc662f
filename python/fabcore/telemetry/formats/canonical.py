"""Tables in fabcore's own columns, or in a user's, renamed with `--column`."""

import re
from collections.abc import Callable

import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader, squash
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.throttling import STAGES
from fabcore.timepoints import TIME

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_TRUTH_ADVICE = 'use "true" or "false"'


def _own_sku(reader: ChunkReader) -> pl.Series:
    """Return the SKUs. In a table of one's own, a size between Microsoft's is a slip."""
    names = checks.sku_names(reader)
    slips = [
        n for n in names.unique().drop_nulls() if re.fullmatch(r"F\d{1,3}", n) and not skus.find(n)
    ]
    if slips:
        reader.refuse(names.cast(pl.String).is_in(slips), "sku", f"use {skus.KNOWN_NAMES}")
    return names


_READERS: dict[str, Callable[[ChunkReader], pl.Series | None]] = {
    "kind": common.kind,
    "operation_id": common.operation_id,
    "billable": lambda reader: common.billable(reader, _TRUTH_ADVICE),
    "billing_mode": common.billing_mode,
    "sku": _own_sku,
    "count": lambda reader: checks.whole_numbers(reader, "count", 1, limits.MAX_COUNT),
}


def canonical_column(reader: ChunkReader, name: str) -> pl.Series:
    """Return one column of the operations, typed and cleaned. Every container is read this way."""
    if name in common.NAMES:
        return common.label(reader, name)
    if read := _READERS.get(name):
        return pl.Series(name, read(reader))
    return reader.time(name) if schema.OPERATIONS[name] == TIME else reader.number(name)


def _operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    return common.table(
        *(canonical_column(reader, name) for name in reader.fields if name in reader)
    )


def _truth(reader: ChunkReader, column: str) -> pl.Series | None:
    return reader.choice(column, _TRUTH, pl.Boolean, _TRUTH_ADVICE) if column in reader else None


def _rejecting(reader: ChunkReader) -> pl.Series | None:
    """A timeline's stage knows of overage, which its gauges do not."""
    if "stage" not in reader:
        return _truth(reader, "rejecting")
    stages = {squash(stage): stage.endswith("rejection") for stage in STAGES}
    rejecting = reader.choice("stage", stages, pl.Boolean, None)
    if (surge := _truth(reader, "surge_protection")) is not None:
        rejecting |= surge.fill_null(False)
    if "blocked_workspaces" in reader:
        rejecting |= reader.number("blocked_workspaces").fill_null(0) > 0
    return rejecting.alias("rejecting")


def _series(reader: ChunkReader, context: Context) -> pl.DataFrame:
    sku = common.sku(reader)
    frame = common.table(
        reader.time("timepoint"),
        common.base_cu(reader, sku),
        sku,
        *common.labels(reader),
        *(common.number(reader, name) for name in schema.SERIES if name.endswith("cu_seconds")),
        *(reader.number(name, percent_sign=1) for name in schema.GAUGES if name in reader),
        common.overage_threshold(reader),
        _truth(reader, "paused"),
        _rejecting(reader),
    )
    checks.require(frame, reader, _USAGE)
    return frame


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
    ("timepoint", *_USAGE),
    _series,
    mappable=True,
)
