"""Rows that share an `operation_id` are slices of one operation, which is admitted once."""

from collections.abc import Sequence

import polars as pl

from fabcore._native import columns as native


def find_slices(sharing_ids: pl.DataFrame) -> pl.DataFrame:
    """Return, in order of `row`, each slice with its operation's first start, kind and row.

    `first_start` is in microseconds.
    """
    key, kind = ["capacity", "operation_id"], pl.col("kind").cast(pl.String)
    start = pl.col("start").dt.epoch("us")
    firsts = {"first_start": start, "admitted_as": kind, "first_row": pl.col("row")}
    named = (each.first().over(key).alias(name) for name, each in firsts.items())
    return sharing_ids.sort("start", kind, "row").select("row", *named).sort("row")


def join_slices(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Return a row per operation, in order, with the names and the delay of its first slice.

    Rows that share `key` are slices of one, unless the last of those columns is null.
    """
    ids = rows[key[-1]]
    # Nearly every operation is one row, and only the others are worth sorting.
    slices = native.repeated_rows(ids.hash().set(ids.is_null(), 0))
    if not len(slices):
        return rows
    is_slice = pl.repeat(False, rows.height, eager=True).scatter(slices, True)
    rows = rows.with_row_index("position")
    joined = [pl.min("position"), pl.col("end", "count").max(), pl.sum("cu_seconds")]
    others = pl.exclude(*key, "position", "end", "count", "cu_seconds")
    whole = rows.filter(is_slice).sort("start", others.exclude("start")).group_by(key)
    parts = [rows.filter(~is_slice), whole.agg(*joined, others.first())[rows.columns]]
    return pl.concat(parts).sort("position").drop("position")
