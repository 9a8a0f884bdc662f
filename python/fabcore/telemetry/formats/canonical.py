"""Tables in fabcore's own columns, or in a user's, renamed with `--column`."""

import polars as pl

from fabcore import limits
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parts import Context, Format, Trust
from fabcore.telemetry.tables import Cells
from fabcore.telemetry.tables.piece import squash
from fabcore.throttling import STAGES

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_TRUTH_ADVICE = 'use "true" or "false"'


def _operations(cells: Cells, context: Context) -> pl.DataFrame:
    billing = {"capacity": True, "ondemand": True}
    cells.choice("billing_mode", billing, pl.Boolean, 'use "Capacity" or "OnDemand"')
    return common.table(
        cells.time("start"),
        cells.time("end"),
        common.kind(cells),
        cells.number("cu_seconds"),
        *common.labels(cells, (*common.NAMES, "experience", "billing_mode")),
        common.operation_id(cells),
        common.number(cells, "delay_seconds"),
        common.billable(cells, _TRUTH_ADVICE),
        common.time(cells, "smoothing_start"),
        common.time(cells, "smoothing_end"),
        common.sku(cells),
        checks.whole_numbers(cells, "count", 1, limits.MAX_COUNT) if "count" in cells else None,
    )


def _truth(cells: Cells, column: str) -> pl.Series | None:
    return cells.choice(column, _TRUTH, pl.Boolean, _TRUTH_ADVICE) if column in cells else None


def _rejecting(cells: Cells) -> pl.Series | None:
    """A timeline's stage knows of overage, which its gauges do not."""
    if "stage" not in cells:
        return _truth(cells, "rejecting")
    stages = {squash(stage): stage.endswith("rejection") for stage in STAGES}
    rejecting = cells.choice("stage", stages, pl.Boolean, None)
    if (surge := _truth(cells, "surge_protection")) is not None:
        rejecting |= surge.fill_null(False)
    if "blocked_workspaces" in cells:
        rejecting |= cells.number("blocked_workspaces").fill_null(0) > 0
    return rejecting.alias("rejecting")


def _series(cells: Cells, context: Context) -> pl.DataFrame:
    sku = common.sku(cells)
    frame = common.table(
        cells.time("timepoint"),
        common.base_cu(cells, sku),
        sku,
        *common.labels(cells, ["capacity"]),
        *(common.number(cells, name) for name in schema.SERIES if name.endswith("cu_seconds")),
        *(cells.number(name, percent_sign=1) for name in schema.GAUGES if name in cells),
        _truth(cells, "paused"),
        _rejecting(cells),
    )
    checks.require(frame, cells, _USAGE)
    return frame


OPERATIONS = Format(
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
