"""Tables in fabcore's own columns, or in a user's, renamed with `--column`."""

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, squash
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.throttling import STAGES

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_TRUTH_ADVICE = 'use "true" or "false"'


def _operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    billing = {"capacity": True, "ondemand": True}
    reader.choice("billing_mode", billing, pl.Boolean, 'use "Capacity" or "OnDemand"')
    return common.table(
        reader.time("start"),
        reader.time("end"),
        common.kind(reader),
        reader.number("cu_seconds"),
        *common.labels(reader, (*common.NAMES, "experience", "billing_mode")),
        common.operation_id(reader),
        common.number(reader, "delay_seconds"),
        common.billable(reader, _TRUTH_ADVICE),
        common.time(reader, "smoothing_start"),
        common.time(reader, "smoothing_end"),
        common.sku(reader),
        checks.whole_numbers(reader, "count", 1, limits.MAX_COUNT) if "count" in reader else None,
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
        *common.labels(reader, ["capacity"]),
        *(common.number(reader, name) for name in schema.SERIES if name.endswith("cu_seconds")),
        *(reader.number(name, percent_sign=1) for name in schema.GAUGES if name in reader),
        _truth(reader, "paused"),
        _rejecting(reader),
    )
    checks.require(frame, reader, _USAGE)
    return frame


CANONICAL = Format(
    "fabcore operations",
    "operations",
    Trust.CANONICAL,
    {name: (name,) for name in schema.OPERATIONS},
    schema.REQUIRED_OPERATIONS,
    _operations,
    mappable=True,
)
SERIES = Format(
    "fabcore series",
    "series",
    Trust.CANONICAL,
    {name: (name,) for name in (*schema.SERIES, "stage", "surge_protection", "blocked_workspaces")},
    ("timepoint", *_USAGE),
    _series,
    mappable=True,
)
