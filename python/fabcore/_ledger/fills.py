"""Costs and durations for operations that the real capacity rejected, and so never measured."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits
from fabcore._native import columns as native
from fabcore._util import dictionary_encode, rows_where
from fabcore.telemetry import Telemetry, is_rejected, join_slices

_NONE = pl.DataFrame(
    schema={
        "row": pl.Int64(),
        "count": pl.Int64(),
        "cu_seconds": pl.Float64(),
        "seconds": pl.Float64(),
        "matched": pl.Boolean(),
    }
)
_NAMES = ("capacity", "kind", "operation", "item")
_NO_GROUP = 2**32 - 1


def find_fills(telemetry: Telemetry, slices: pl.DataFrame) -> pl.DataFrame:
    """Return, in order of `row`, the cost and duration that each rejected row is replayed with.

    They are the medians of the same item and operation, else of the operation, else of the kind,
    on the same capacity, however they were billed. `matched` is false where nothing of that kind
    ran.
    """
    if "status" not in telemetry.columns or not any(
        rows_where(batch, "status", is_rejected).any() for batch in telemetry.batches(["status"])
    ):
        return _NONE
    rows, rejected, names = _rows(telemetry)
    is_rejected_name, numbers = rows_where(names, "status", is_rejected), rejected["row"].to_numpy()
    # The engine checks the other rows, but of these it sees only what is filled in.
    is_sound = pl.col("cu_seconds").is_between(0, limits.MAX_CU_SECONDS) & (
        pl.col("end") - pl.col("start")
    ).is_between(0, limits.MAX_SPAN.total_seconds() * 1e6)
    if not rejected.select(is_sound.all()).item():
        telemetry.check()
    if not slices.is_empty():
        rows = _with_slices_joined(rows, slices, names, is_rejected_name)
    costs, seconds = _medians(rows, names, is_rejected_name)[:, rejected["name"].to_numpy()]
    count = rejected["count"].to_numpy() if "count" in rows.columns else np.ones_like(numbers)
    total = _in_whole_millis(np.nan_to_num(costs, posinf=0, neginf=0) * count)
    filled = [numbers, count, total.clip(0, limits.MAX_CU_SECONDS), np.nan_to_num(seconds)]
    return pl.DataFrame([*filled, ~np.isnan(costs)], schema=_NONE.schema, orient="col")


def _in_whole_millis(cu_seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return costs rounded twice, so that float noise picks no side for a halfway median."""
    return np.rint(np.round(cu_seconds * 1000, 4)) / 1000


def _rows(telemetry: Telemetry) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return all rows, the rejected ones, and the names and statuses that `name` points into."""
    labels = [*_NAMES, "status"]
    measures = [pl.col("cu_seconds"), pl.col("start", "end").dt.epoch("us")]
    if "delay_seconds" in telemetry.columns:
        measures.append(pl.col("delay_seconds").cast(pl.Float64).fill_null(0))
    if "count" in telemetry.columns:
        measures.append(pl.col("count").cast(pl.Int64).fill_null(1))
    parts, rejected, names, first_name, offset = [], [], [], 0, 0
    for batch in telemetry.batches(
        [*labels, "start", "end", "cu_seconds", "delay_seconds", "count"]
    ):
        codes, distinct = dictionary_encode(batch[[n for n in labels if n in batch.columns]])
        own = np.flatnonzero(rows_where(distinct, "status", is_rejected).take(codes))
        codes += first_name
        parts.append(
            batch.drop(distinct.columns).select(measures).hstack([pl.Series("name", codes)])
        )
        rejected.append(parts[-1][own].with_columns(row=own + offset))
        names.append(distinct.cast(pl.String))
        first_name, offset = first_name + distinct.height, offset + batch.height
    known = pl.concat(
        [pl.DataFrame(schema=dict.fromkeys(labels, pl.String)), *names], how="diagonal"
    )
    known = known.with_columns(pl.col("capacity").fill_null(""))
    return pl.concat(parts, rechunk=False), pl.concat(rejected), known


def _with_slices_joined(
    rows: pl.DataFrame, slices: pl.DataFrame, names: pl.DataFrame, is_rejected: NDArray[np.bool_]
) -> pl.DataFrame:
    """Return the rows in any order, with one for all the slices of an operation that ran."""
    own = rows[slices["row"]]
    # Between slices that start together, the names decide, so that the order of rows does not.
    rank = names.select(pl.concat_str(pl.col(_NAMES).fill_null(""), separator="\n").rank("dense"))
    own = pl.DataFrame([rank[:, 0].gather(own["name"]).alias("rank"), *own, slices["first_row"]])
    own = own.filter(~is_rejected[own["name"].to_numpy()])
    whole = join_slices(own if "count" in own.columns else own.with_columns(count=1), ["first_row"])
    is_alone = pl.repeat(True, rows.height, eager=True).scatter(slices["row"], False)
    return pl.concat([rows.filter(is_alone), whole[rows.columns]], rechunk=False)


def _medians(
    rows: pl.DataFrame, names: pl.DataFrame, is_rejected: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return the cost and the seconds for each rejected name, NaN where nothing like it ran."""
    cost, count = rows["cu_seconds"], rows["count"] if "count" in rows.columns else None
    delay = pl.col("delay_seconds") if "delay_seconds" in rows.columns else 0
    seconds = ((pl.col("end") - pl.col("start")) / 1e6 - delay).clip(0)
    values = [cost if count is None else cost / count, rows.lazy().select(seconds).collect()[:, 0]]
    found = np.full((2, names.height), np.nan)
    for depth in range(len(_NAMES), 1, -1):
        keys = names[list(_NAMES[:depth])]
        # A missing name matches nothing.
        is_named = keys.select(pl.all_horizontal(pl.all().is_not_null()))[:, 0].to_numpy()
        pending = is_rejected & is_named & np.isnan(found[0])
        codes, distinct = dictionary_encode(keys)
        wanted = np.intersect1d(codes[pending], codes[~is_rejected])
        if not len(wanted):
            continue
        group_of = np.full(distinct.height, _NO_GROUP, np.uint32)
        group_of[wanted] = np.arange(len(wanted))
        groups = group_of[codes]
        pending &= groups != _NO_GROUP
        peers = np.where(is_rejected, np.uint32(_NO_GROUP), groups)
        medians = np.array(native.medians(rows["name"], peers, len(wanted), values, count))
        found[:, pending] = medians[:, groups[pending]]
    return found
