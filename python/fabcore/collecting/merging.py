"""How a fresh reply joins what is stored: each row once, and nothing stored is lost."""

from dataclasses import dataclass

import polars as pl

from fabcore.collecting.source import stack
from fabcore.collecting.tables import OPERATIONS, STATES, History


@dataclass(frozen=True)
class Merged:
    rows: pl.DataFrame
    kept_rows: int  # stored rows that the reply no longer has


def merge(table: History, stored: pl.DataFrame | None, fresh: pl.DataFrame) -> Merged:
    if table is OPERATIONS:
        fresh = _with_ends(fresh)
        kept, fresh = _by_minute(fresh.clear() if stored is None else stored, fresh)
    else:
        identity = [table.header(table.time_column)]
        if table is STATES:
            identity.append(table.header("Capacity state"))
        fresh = fresh.unique(maintain_order=True)
        kept = fresh.clear() if stored is None else stored.join(fresh, on=identity, how="anti")
    rows = stack([fresh, kept])
    # A full sort makes the file independent of how the queries were split.
    return Merged(rows.sort(rows.columns), kept.height)


def _with_ends(operations: pl.DataFrame) -> pl.DataFrame:
    """End an unfinished operation where it has got to: one blank end would stop every replay."""
    needed = {OPERATIONS.header(name): kind for name, kind in OPERATIONS.optional.items()}
    operations = stack([operations, pl.DataFrame(schema=needed)])
    so_far = pl.duration(seconds=OPERATIONS.col("Duration (s)").fill_null(0).cast(pl.Int64))
    ends = OPERATIONS.col("OperationEndTime").fill_null(OPERATIONS.time + so_far)
    return operations.with_columns(ends)


def _by_minute(stored: pl.DataFrame, fresh: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Take each start minute whole from one side.

    Rows have no id. Two can be equal and both real, and a running operation changes its end,
    cost and status. Only the start stays, so the fresh minute replaces the stored one unless
    it has lost operations without gaining cost.
    """
    minute = OPERATIONS.time.dt.truncate("1m").alias("minute")

    def totals(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by(minute).agg(
            count=OPERATIONS.col("Operations").sum(),
            cu_seconds=OPERATIONS.col("CU (s)").sum().round(3),
        )

    both = totals(stored).join(totals(fresh), on="minute", how="left", suffix="_fresh")
    shrunk = both.filter(
        pl.col("count_fresh").is_null()
        | (
            (pl.col("count_fresh") < pl.col("count"))
            & (pl.col("cu_seconds_fresh") <= pl.col("cu_seconds"))
        )
    )
    return (
        stored.with_columns(minute).join(shrunk, on="minute", how="semi").drop("minute"),
        fresh.with_columns(minute).join(shrunk, on="minute", how="anti").drop("minute"),
    )
