"""Rows that share an `operation_id` are slices of one operation, which is admitted once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fabcore.telemetry.ids import real_ids
from fabcore.telemetry.telemetry import Telemetry

_NONE = pl.DataFrame(
    schema={
        "row": pl.Int64(),
        "first_start": pl.Int64(),
        "admitted_as": pl.String(),
        "first_row": pl.Int64(),
    }
)


def find_slices(telemetry: Telemetry) -> pl.DataFrame:
    """Return, in order of `row`, each slice with its operation's first start, kind and row.

    `first_start` is in nanoseconds. Only hashes of the ids are held for the whole input.
    """
    if "operation_id" not in telemetry.columns:
        return _NONE
    named = real_ids(pl.col("operation_id")).is_not_null()
    id_hash = pl.col("operation_id").cast(pl.String).hash()
    hashes = np.concatenate(
        [
            batch.select(id_hash.filter(named)).to_series().to_numpy()
            for batch in telemetry.batches(["operation_id"])
        ]
    )
    hashes.sort()
    repeated = pl.DataFrame({"hash": np.unique(hashes[1:][hashes[1:] == hashes[:-1]])})
    if repeated.is_empty():
        return _NONE

    keys = [name for name in ("capacity", "operation_id") if name in telemetry.columns]
    candidates, offset = [], 0
    for batch in telemetry.batches([*keys, "start", "kind"]):
        numbered = batch.with_columns(row=pl.int_range(offset, offset + batch.height), hash=id_hash)
        candidates.append(
            numbered.join(repeated, on="hash", how="semi").select(
                "row", pl.col(*keys, "kind").cast(pl.String), pl.col("start").dt.epoch("ns")
            )
        )
        offset += batch.height
    return (
        pl.concat(candidates)
        .sort("start", "kind", "row")
        .select(
            "row",
            first_start=pl.col("start").first().over(keys),
            admitted_as=pl.col("kind").first().over(keys),
            first_row=pl.col("row").first().over(keys),
        )
        .sort("row")
    )


def join_slices(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Return a row per operation, in order, with the names and the delay of its first slice.

    Rows that share `key` are slices of one, unless the last of those columns is null.
    """
    rows, is_slice = rows.with_row_index("position"), pl.col(key[-1]).is_not_null()
    joined = [pl.min("position"), pl.col("end", "count").max(), pl.sum("cu_seconds")]
    others = pl.exclude(*key, "position", "end", "count", "cu_seconds")
    whole = rows.filter(is_slice).sort("start", others.exclude("start")).group_by(key)
    parts = [rows.filter(~is_slice), whole.agg(*joined, others.first())[rows.columns]]
    return pl.concat(parts).sort("position").drop("position")
