"""Costs and durations for operations that the real capacity rejected, and so never measured."""

import numpy as np
import polars as pl

from fabcore import limits
from fabcore._util import rows_where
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
    telemetry.check()
    rows = _rows(telemetry)
    rejected = rows.filter("rejected").drop("cu_seconds")
    ran = _operations(rows.filter(~pl.col("rejected")), slices)
    rejected = rejected.with_columns(
        cu_seconds=pl.lit(None, pl.Float64), seconds=pl.lit(None, pl.Float64)
    )
    for depth in range(len(_NAMES), 1, -1):
        keys = list(_NAMES[:depth])
        wanted = rejected.filter(pl.col("cu_seconds").is_null()).select(keys).unique()
        peers = ran.join(wanted, on=keys, how="semi")
        if peers.is_empty():
            continue
        weighted = "count" in telemetry.columns
        medians = peers.group_by(keys).agg(
            found_cost=_median("cu_seconds", weighted), found_seconds=_median("seconds", weighted)
        )
        rejected = (
            rejected.join(medians, on=keys, how="left")
            .with_columns(
                pl.coalesce("cu_seconds", "found_cost"), pl.coalesce("seconds", "found_seconds")
            )
            .drop("found_cost", "found_seconds")
        )
    costs = _in_whole_millis(rejected["cu_seconds"].fill_null(0) * rejected["count"])
    return rejected.select(
        "row",
        "count",
        costs.clip(0, limits.MAX_CU_SECONDS),
        pl.col("seconds").fill_null(0),
        matched=pl.col("cu_seconds").is_not_null(),
    ).sort("row")


def _in_whole_millis(cu_seconds: pl.Series) -> pl.Series:
    """Return costs rounded twice, so that float noise picks no side for a halfway median."""
    millis = np.rint(np.round(cu_seconds.to_numpy() * 1000, 4))
    return pl.Series(cu_seconds.name, millis / 1000)


def _rows(telemetry: Telemetry) -> pl.DataFrame:
    """Return all rows, narrow: names become hashes, and a missing name matches nothing."""
    wanted = [*_NAMES, "start", "end", "cu_seconds", "status", "delay_seconds", "count"]
    parts, offset = [], 0
    for batch in telemetry.batches(wanted):
        absent = (pl.lit(None).alias(name) for name in wanted if name not in batch.columns)
        text = pl.col(*_NAMES).cast(pl.String)
        parts.append(
            batch.with_columns(absent)
            .with_columns(text)
            .with_columns(pl.col("capacity").fill_null(""))
            .select(
                *(pl.when(pl.col(n).is_not_null()).then(pl.col(n).hash()) for n in _NAMES),
                "cu_seconds",
                pl.col("start", "end").dt.epoch("us"),
                pl.col("delay_seconds").cast(pl.Float64).fill_null(0),
                pl.col("count").cast(pl.Int64).fill_null(1),
                row=pl.int_range(offset, offset + batch.height),
                rejected=pl.Series(rows_where(batch, "status", is_rejected)),
            )
        )
        offset += batch.height
    return pl.concat(parts)


def _operations(rows: pl.DataFrame, slices: pl.DataFrame) -> pl.DataFrame:
    """Return a row per operation, with its own cost and its duration less any delay."""
    if not slices.is_empty():
        keys = slices.select("row", "first_row")
        rows = join_slices(rows.join(keys, on="row", how="left"), ["first_row"])
    return rows.select(
        *_NAMES,
        "count",
        pl.col("cu_seconds") / pl.col("count"),
        seconds=((pl.col("end") - pl.col("start")) / 1e6 - pl.col("delay_seconds")).clip(0),
    )


def _median(name: str, weighted: bool) -> pl.Expr:
    """Return the median, with weights as if each row stood there `count` times."""
    if not weighted:
        return pl.col(name).median()
    values, doubled = pl.col(name).sort(), 2 * pl.col("count").sort_by(name).cum_sum()
    total = pl.col("count").sum()
    return (values.filter(doubled >= total).first() + values.filter(doubled > total).first()) / 2
