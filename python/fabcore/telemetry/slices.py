"""Rows that share an `operation_id` are slices of one operation, which is admitted once."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._native import columns as native
from fabcore.telemetry.schema import OPERATIONS, REQUIRED_OPERATIONS, conform

_FACTS = ("capacity", *REQUIRED_OPERATIONS, "operation")


def rows_sharing_ids(scan: Callable[[Sequence[str]], Iterable[pl.DataFrame]]) -> pl.DataFrame:
    """Return the `row` and the facts of each operation whose id comes more than once.

    `operation_id` is a hash there. Only hashes are held for the whole input.
    """
    hashes = np.concatenate([np.empty(0, np.uint64), *map(_id_hashes, scan(["operation_id"]))])
    rows = np.flatnonzero(_is_repeated(hashes))
    types = {name: OPERATIONS[name] for name in _FACTS}
    parts, offset = (
        [pl.DataFrame(schema=types | {"row": pl.Int64(), "operation_id": pl.UInt64()})],
        0,
    )
    if len(rows):
        for frame in scan(_FACTS):
            own = rows[slice(*np.searchsorted(rows, [offset, offset + frame.height]))]
            some = frame[own - offset].with_columns(pl.col("kind").cast(pl.String))
            parts.append(conform(some, types).with_columns(row=own, operation_id=hashes[own]))
            offset += frame.height
    return pl.concat(parts).with_columns(pl.col("capacity", "operation").fill_null(""))


def _is_repeated(hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return which hashes, other than 0, come more than once."""
    if not (repeated := native.repeated(hashes)).size:
        return np.zeros(len(hashes), np.bool_)
    wanted = pl.DataFrame({"hash": repeated})
    rows = pl.DataFrame({"hash": hashes}).with_row_index().join(wanted, on="hash", how="semi")
    found = np.zeros(len(hashes), np.bool_)
    found[rows["index"].to_numpy()] = True
    return found


def _id_hashes(frame: pl.DataFrame) -> NDArray[np.uint64]:
    if "operation_id" not in frame.columns:
        return np.zeros(frame.height, np.uint64)
    ids = frame["operation_id"]
    return (ids.hash() * ids.is_not_null() if ids.has_nulls() else ids.hash()).to_numpy()


def find_slices(sharing_ids: pl.DataFrame) -> pl.DataFrame:
    """Return, in order of `row`, each slice with its operation's first start, kind and row.

    `first_start` is in microseconds.
    """
    key, kind = ["capacity", "operation_id"], pl.col("kind").cast(pl.String)
    return (
        sharing_ids.sort("start", kind, "row")
        .select(
            "row",
            first_start=pl.col("start").dt.epoch("us").first().over(key),
            admitted_as=kind.first().over(key),
            first_row=pl.col("row").first().over(key),
        )
        .sort("row")
    )


def join_slices(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Return a row per operation, in order, with the names and the delay of its first slice.

    Rows that share `key` are slices of one, unless the last of those columns is null.
    """
    ids = rows[key[-1]]
    # Nearly every operation is one row, and only the others are worth sorting.
    is_slice = pl.Series(_is_repeated(ids.hash().to_numpy())) & ids.is_not_null()
    if not is_slice.any():
        return rows
    rows = rows.with_row_index("position")
    joined = [pl.min("position"), pl.col("end", "count").max(), pl.sum("cu_seconds")]
    others = pl.exclude(*key, "position", "end", "count", "cu_seconds")
    whole = rows.filter(is_slice).sort("start", others.exclude("start")).group_by(key)
    parts = [rows.filter(~is_slice), whole.agg(*joined, others.first())[rows.columns]]
    return pl.concat(parts).sort("position").drop("position")
