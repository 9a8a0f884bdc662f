"""How a fresh reply revises a stored day: each row once, and nothing stored is lost."""

import polars as pl

from fabcore.collecting.source import Source
from fabcore.collecting.tables import ITEMS, KEY, OPERATIONS, STATES, Table

UNKNOWN_ITEM = "(not in Item History Main)"
IS_UNNAMED = pl.col("ArtifactName").eq_missing(UNKNOWN_ITEM)


def revised(table: Table, stored: pl.DataFrame, fresh: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Return the day's rows, and how many of them are stored ones that the reply lacks."""
    if table is OPERATIONS:
        # An unfinished operation ends where it has got to: one blank end would stop every replay.
        so_far = pl.duration(seconds=pl.col("Duration (s)").fill_null(0).cast(pl.Int64))
        fresh = fresh.with_columns(
            pl.col("OperationEndTime").fill_null(pl.col(table.time) + so_far)
        )
        minute = pl.col(table.time).dt.truncate("1m").alias("minute")
        shrunk = _shrunk_minutes(stored.with_columns(minute), fresh.with_columns(minute))
        kept = stored.with_columns(minute).join(shrunk, on="minute", how="semi").drop("minute")
        fresh = fresh.with_columns(minute).join(shrunk, on="minute", how="anti").drop("minute")
    else:
        identity = [table.time, "Capacity state"] if table is STATES else [table.time]
        fresh = fresh.unique()
        kept = stored.join(fresh, on=identity, how="anti")
    # A full sort makes the file independent of how the queries were split.
    return pl.concat([fresh, kept], how="diagonal").sort(fresh.columns), kept.height


def _shrunk_minutes(stored: pl.DataFrame, fresh: pl.DataFrame) -> pl.DataFrame:
    """Return the start minutes in which the reply has lost operations without gaining cost.

    Rows have no id. Two can be equal and both real, and a running operation changes its end,
    cost and status. Only the start stays, so each minute is taken whole from one side.
    """
    sums = {"count": pl.sum("Operations"), "cu_seconds": pl.sum("CU (s)").round(3)}
    before, after = (rows.group_by("minute").agg(**sums) for rows in (stored, fresh))
    has_fewer = pl.col("count_right") < pl.col("count")
    is_no_dearer = pl.col("cu_seconds_right") <= pl.col("cu_seconds")
    both = before.join(after, on="minute", how="left")
    return both.filter((has_fewer & is_no_dearer).fill_null(True))


class Items:
    """Item History Main, which gives operations their workspace, item and kind."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._known: pl.DataFrame | None = None
        self._asked: set[str] = set()

    def joined(self, operations: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        """Return operations with their items, from the model or else from the stored day.

        No row is lost or repeated, unless no item at all is known: that is an empty reply.
        """
        known = self._covering(set(operations[KEY].drop_nulls()))
        known = pl.concat([known, stored.filter(~IS_UNNAMED).select(known.columns)])
        if known.is_empty():
            return stored.clear()
        # A renamed item may be listed twice, which would double its cost.
        items = known.unique(KEY, keep="first", maintain_order=True).with_columns(is_listed=True)
        # Dropping an unlisted row would understate the load, and a replay needs its kind.
        assumed = {"ArtifactName": UNKNOWN_ITEM, "UtilizationType": "Background"}
        filled = (pl.when("is_listed").then(c).otherwise(pl.lit(v)) for c, v in assumed.items())
        return operations.join(items, on=KEY, how="left").with_columns(filled).drop("is_listed")

    def _covering(self, keys: set[str]) -> pl.DataFrame:
        """Ask by key for what the first reply lacks: it may be cut, or older than an item."""
        if self._known is None:
            self._known, _ = self._source.attempt(ITEMS)
        missing = sorted(keys - set(self._known[KEY]) - self._asked)
        self._asked.update(missing)
        self._known = pl.concat([self._known, self._source.by_key(ITEMS, missing)])
        return self._known
