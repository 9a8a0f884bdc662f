"""Work that a scenario adds to the telemetry, as operations of a workspace of its own."""

from collections.abc import Collection
from datetime import timezone, tzinfo

import numpy as np
import polars as pl

from fabcore._ledger.choosing import capacity_named, rows_chosen
from fabcore._ledger.folding import FoldKey
from fabcore.dates import Span, clipped
from fabcore.errors import InputError
from fabcore.scenario import Addition, Selection
from fabcore.telemetry import KIND, OPERATIONS, UNNAMED_CAPACITY, Held, Telemetry, conform
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import TIME, TIMEPOINT_MICROS

# Steady work is one operation in each block of background smoothing.
_STEP_MICROS = BACKGROUND_BLOCK_TIMEPOINTS * TIMEPOINT_MICROS


def _model_rows(telemetry: Telemetry, like: str, zone: tzinfo, *unusual: Selection) -> pl.DataFrame:
    """Return the usual operations of the workspace that an addition is like."""
    is_model, *are_unusual = rows_chosen(telemetry, [Selection(workspace=like), *unusual], zone)
    is_model &= ~np.any(are_unusual, axis=0)
    types = {name: OPERATIONS[name] for name in telemetry.columns if name != "workspace_id"}
    parts = []
    for batch in telemetry.batches():
        own, is_model = np.split(is_model, [batch.height])
        parts.append(conform(batch.filter(own).cast({"kind": pl.String}), types))
    return pl.concat(parts)


def home_of(telemetry: Telemetry, addition: Addition, capacities: Collection[str]) -> str:
    """Return the capacity that it names, or else its model's latest, or else the only one."""
    if addition.capacity is not None:
        return capacity_named(telemetry, addition.capacity)
    if len(capacities) == 1:
        return next(iter(capacities))
    if addition.like and (rows := _model_rows(telemetry, addition.like, timezone.utc)).height:
        return rows["capacity"][int(rows["start"].arg_max() or 0)] or UNNAMED_CAPACITY
    problem = f'say with capacity which of {len(capacities)} capacities "{addition.name}" runs on'
    raise InputError(problem, parameter="workload.additions")


def operations_added(
    telemetry: Telemetry, addition: Addition, home: str, data: Span, key: FoldKey, zone: tzinfo
) -> Telemetry:
    """Return an addition's operations, where its dates lie within the data's period."""
    since, until = clipped(addition.span_micros(zone), (data[0], data[1] + 1))
    if addition.like:
        rows = _model_rows(telemetry, addition.like, zone, *key.not_copied)
        rows = rows.filter(pl.col("start").dt.epoch("us").is_between(since, until - 1))
        rows = rows.with_columns(pl.col("cu_seconds") * addition.factor)
    else:
        starts = pl.Series(np.arange(since, until, _STEP_MICROS)).cast(TIME)
        rows = pl.DataFrame({"start": starts, "end": starts}).with_columns(
            kind=pl.lit("background", KIND),
            cu_seconds=pl.lit((addition.cu or 0) * _STEP_MICROS / 1e6),
            item=pl.lit(addition.name),
        )
    rows = rows.with_columns(capacity=pl.lit(home), workspace=pl.lit(addition.name))
    return Telemetry(Held([rows]), [])
