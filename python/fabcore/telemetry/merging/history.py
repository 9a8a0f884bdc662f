"""Item History, whose rows stand for several operations, against itself and other sources."""

import polars as pl

from fabcore.telemetry.merging import pool as pooling
from fabcore.telemetry.merging.pool import EXPORT, ID, NAMES, ROW, Pool
from fabcore.telemetry.parsed import ParsedRows, Tally, Trust


def drop_repeats(parts: list[ParsedRows], tally: Tally) -> None:
    """Drop the rows that a second pull has too, or has in a later state."""
    if not (pool := Pool(parts)).has_several_exports:
        return
    keys = [*pool.shared((*NAMES, "item_kind", "status", "_window", "start", "end")), "kind"]
    rows, col = pool.operations(), pl.col
    # A row that one pull caught running has grown by the next, with another end and status. But a
    # row that both pulls have is no later state of its neighbour.
    lone = rows.filter(pl.col(EXPORT).n_unique().over(keys) == 1)
    lone = lone.with_columns(_key=pl.struct(k for k in keys if k not in ("status", "end")).hash())
    pairs = lone.filter(pl.col("status").str.contains(pooling.IN_PROGRESS)).join(lone, on="_key")
    has_grown = (col("end") < col("end_right")) & (col("cu_seconds") <= col("cu_seconds_right"))
    overtaken = pairs.filter(pl.col(EXPORT) != pl.col(f"{EXPORT}_right"), has_grown)[ROW]
    pool.drop_repeats(pl.concat([pooling.repeats_across_exports(rows, keys), overtaken]), tally)


def _by_minute(pool: Pool) -> pl.DataFrame:
    """Item History files every slice under the minute in which its operation began."""
    first = pl.when(pl.col(ID).is_not_null()).then(pl.col("_begun").min().over(ID))
    minute = pl.coalesce(first, "_begun").dt.truncate("1m")
    return pool.operations().with_columns(pl.col("kind").cast(pl.String), _minute=minute)


def weigh(history: list[ParsedRows], single: list[ParsedRows], tally: Tally) -> None:
    """Either side may be partial, so per item, operation and minute the fuller one stays."""
    names = [*Pool([*history, *single]).shared(NAMES), "kind"]
    pools = Pool(history), Pool(single)
    sums, rows = map(_by_minute, pools)
    lost_sums, lost_rows = [], []
    # An item may have been renamed between two of Fabric's sources. An own table's is other work.
    namings = [names, [name for name in names if name in ("capacity", "operation", "kind")]]
    has_own = any(part.format.trust == Trust.CANONICAL for part in single)
    for keys in ([*each, "_minute"] for each in (namings[:1] if has_own else namings)):
        both = sums.group_by(keys).agg(summed=pl.sum("cu_seconds"))
        both = both.join(rows.group_by(keys).agg(listed=pl.sum("cu_seconds")), on=keys)
        is_listed = pl.col("listed") >= pl.col("summed") * 0.999
        lost_sums.append(sums.join(both.filter(is_listed), on=keys, how="semi")[ROW])
        lost_rows.append(rows.join(both.filter(~is_listed), on=keys, how="semi")[ROW])
        sums, rows = (side.join(both, on=keys, how="anti") for side in (sums, rows))
    dropped = pools[0].drop(pl.concat(lost_sums)) + pools[1].drop(pl.concat(lost_rows))
    template = "Dropped {n:# row} where Item History and another source overlap."
    tally.count(dropped, "history_overlaps", template)
