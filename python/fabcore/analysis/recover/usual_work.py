"""The work that a capacity has taken on, and the work that it usually gets."""

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Window
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, timepoints_of

KINDS = ("interactive", "background")
_MOST_USUAL_DAYS = 7


def days_back(times: pl.Expr, end: int) -> pl.Expr:
    return ((end - 1 - timepoints_of(times)) // DAY_TIMEPOINTS).alias("day")


def whole_days(first: int, end: int) -> int:
    # Data that is cut at midnight begins a little after it.
    return min((end - first + BACKGROUND_BLOCK_TIMEPOINTS) // DAY_TIMEPOINTS, _MOST_USUAL_DAYS)


def usual_day(work: pl.DataFrame, days: int) -> dict[str, float]:
    """The median day of each kind, so that the spike behind the throttling is not repeated."""
    usual = {}
    for kind in KINDS:
        rows = work.filter(pl.col("day").is_between(0, days - 1), kind=kind)
        daily = np.bincount(rows["day"].to_numpy(), rows["cu_seconds"].to_numpy(), days)
        usual[kind] = float(np.median(daily))
    return usual


def windows_and_work(
    replay: Replay, since: int, end: int, now: int
) -> tuple[list[Window], pl.DataFrame]:
    """The windows that opened after `since` and count in `now`, and the demand of the last days."""
    col, block = pl.col, now - now % BACKGROUND_BLOCK_TIMEPOINTS
    loads = col("outcome").is_not_null() & ~col("on_demand")
    if "billable" in replay.telemetry.columns:
        loads &= col("billable").fill_null(True)
    workspace = col("workspace") if "workspace" in replay.telemetry.columns else pl.lit("")
    opens = col("opens").clip(pl.when(col("kind") == "background").then(block).otherwise(now))
    length = col("opens") + col("length") - opens
    cost, windows, work = col("replayed_cu_seconds"), [], []
    for batch in replay.rows(["kind", "workspace", "billable"]):
        rows = batch.lazy().filter(loads)
        windows.append(
            rows.filter(col("opens") + col("length") > block, col("opens") > since)
            .filter(col("outcome") != "rejected", length > 0)
            .group_by("kind", opens.alias("from"), length.alias("lasts"))
            .agg((cost / col("length") * length).sum())
            .collect()
        )
        day = days_back(col("start"), end)
        work.append(
            rows.filter(day < _MOST_USUAL_DAYS)
            .group_by(day, "kind", workspace.alias("workspace"))
            .agg(cu_seconds=cost.sum())
            .collect()
        )
    summed = pl.concat(windows).group_by("kind", "from", "lasts").sum()
    return [Window._make(row) for row in summed.rows()], pl.concat(work)
