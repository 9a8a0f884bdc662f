"""Work that a scenario adds to the telemetry, as operations of a workspace of its own."""

from collections.abc import Collection
from datetime import tzinfo

import numpy as np
import polars as pl

from fabcore._ledger.choosing import capacity_named
from fabcore.dates import Span
from fabcore.errors import InputError
from fabcore.scenario import Addition
from fabcore.telemetry import KIND, OPERATIONS, UNNAMED_CAPACITY, Held, Telemetry
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import TIME, TIMEPOINT_MICROS

# Steady work is one operation in each block of background smoothing.
_STEP_MICROS = BACKGROUND_BLOCK_TIMEPOINTS * TIMEPOINT_MICROS


def _model_rows(telemetry: Telemetry, addition: Addition) -> pl.DataFrame:
    """Return the operations of the workspace that an addition is like."""
    is_model = telemetry.rows_of("workspace", [str(addition.like)])
    types = {name: OPERATIONS[name] for name in telemetry.columns}
    parts = (
        batch.filter(is_model).with_columns(pl.col("kind").cast(pl.String)).cast(types)
        for batch in telemetry.batches()
    )
    return pl.concat([pl.DataFrame(schema=types), *parts])


def home_of(telemetry: Telemetry, addition: Addition, capacities: Collection[str]) -> str:
    """Return the capacity that it names, or else its model's latest, or else the only one."""
    if addition.capacity is not None:
        return capacity_named(telemetry, addition.capacity)
    if len(capacities) == 1:
        return next(iter(capacities))
    if addition.like and (rows := _model_rows(telemetry, addition)).height:
        return rows["capacity"][int(rows["start"].arg_max() or 0)] or UNNAMED_CAPACITY
    problem = f'say with capacity which of {len(capacities)} capacities "{addition.name}" runs on'
    raise InputError(problem, parameter="workload.additions")


def operations_added(
    telemetry: Telemetry, addition: Addition, capacity: str, data: Span, zone: tzinfo
) -> Telemetry:
    """Return an addition's operations, where its dates lie within the data's period."""
    dates = addition.span_micros(zone)
    since, until = max(dates[0], data[0]), min(dates[1], data[1] + 1)
    if addition.like:
        rows = _model_rows(telemetry, addition).drop("workspace_id", strict=False)
        rows = rows.filter(pl.col("start").dt.epoch("us").is_between(since, until - 1))
        rows = rows.with_columns(pl.col("cu_seconds") * addition.factor)
    else:
        starts = pl.Series(np.arange(since, max(since, until), _STEP_MICROS)).cast(TIME)
        rows = pl.DataFrame({"start": starts, "end": starts}).with_columns(
            kind=pl.lit("background", KIND),
            cu_seconds=pl.lit((addition.cu or 0) * _STEP_MICROS / 1e6),
            item=pl.lit(addition.name),
        )
    rows = rows.with_columns(capacity=pl.lit(capacity), workspace=pl.lit(addition.name))
    absent = (name for name in telemetry.columns if name not in rows.columns)
    rows = rows.with_columns(pl.lit(None, OPERATIONS[name]).alias(name) for name in absent)
    return Telemetry(Held([rows]), [])
