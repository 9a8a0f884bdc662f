"""The windows that a capacity has open at one moment."""

import polars as pl

from fabcore._ledger import Replay, Window
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS


def open_windows(replay: Replay, since: int, now: int) -> list[Window]:
    """Return the windows that open after `since` and count in `now`, cut to what is left."""
    col, block = pl.col, now - now % BACKGROUND_BLOCK_TIMEPOINTS
    loads = (
        (col("outcome") != "rejected") & ~col("on_demand") & pl.coalesce(col("^billable$"), True)
    )
    opens = col("opens").clip(pl.when(col("kind") == "background").then(block).otherwise(now))
    length = col("opens") + col("length") - opens
    parts = [
        batch.lazy()
        .filter(loads, col("opens") > since, length > 0)
        .group_by("kind", opens.alias("from"), length.alias("lasts"))
        .agg((col("replayed_cu_seconds") / col("length") * length).sum())
        .collect()
        for batch in replay.rows(["kind", "billable"])
    ]
    summed = pl.concat(parts).group_by("kind", "from", "lasts").sum()
    return [Window._make(row) for row in summed.rows()]
