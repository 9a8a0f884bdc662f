"""Rows that share an `operation_id` are slices of one operation, which is admitted once."""

import numpy as np
import polars as pl

from fabcore.telemetry import Telemetry
from fabcore.telemetry.schema import NO_IDS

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
    named = ~pl.col("operation_id").cast(pl.String).is_in(NO_IDS)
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
