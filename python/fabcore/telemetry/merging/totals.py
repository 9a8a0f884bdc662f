"""Each day's totals once."""

from collections import defaultdict

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.pool import ROW, Pool, repeats_across_exports
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.timepoints import TIME

_KEY = "_domain_key"
_COLUMNS = schema.TOTALS | {"_time": TIME}
_SUMS = ("cu_seconds", "count", "users", "rejected", "throttling_minutes")
# The columns that a table may split its usage by, the one that says most first.
_GRAINS = ("item", "workspace", "user", "operation", "item_kind")
# Tables of one day differ by their rounding, and by more only if one is cut.
_WHOLE_SHARE = 0.99


def _name_domains(parts: list[ParsedRows], domains: list[ParsedRows]) -> None:
    """The Chargeback table has only a key, and the table Domains has the names."""
    names = dict(row for part in domains for row in part.frame.select(_KEY, "domain").rows())
    for part in parts:
        if names and _KEY in part.frame.columns and "domain" not in part.frame.columns:
            named = pl.col(_KEY).cast(pl.String).replace_strict(names, default=None)
            part.frame = part.frame.with_columns(domain=named)


def _grain(part: ParsedRows) -> tuple[bool, ...]:
    """Return a key by which finer tables sort first."""
    times = part.frame.get_column("_time", default=None)
    is_hourly = times is not None and (times.dt.hour() > 0).any()
    return (*(name not in part.frame.columns for name in _GRAINS), not is_hourly)


def _usage_by_day(parts: list[ParsedRows]) -> pl.DataFrame:
    """Drop the repeats among tables of one grain, and return each row's capacity, day and cost."""
    pool = Pool(parts)
    rows = pool.rows(_COLUMNS)
    pool.drop(repeats_across_exports(rows, [name for name in _COLUMNS if name not in _SUMS]))
    return Pool(parts).rows(_COLUMNS).with_columns(day=pl.struct("capacity", "date").hash())


def merge(parts: list[ParsedRows], domains: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Return the totals. One kind of table speaks for all of a day, since each holds all its usage.

    That is the most trusted, and of those the finest that is not cut.
    """
    if not parts:
        return pl.DataFrame(schema={"cu_seconds": pl.Float64})
    _name_domains(parts, domains)
    height = sum(part.frame.height for part in parts)
    kinds = defaultdict(list)
    for part in parts:
        if part.frame.height:
            kinds[part.format.trust, _grain(part)].append(part)
    ranked = sorted(kinds)
    days = [
        _usage_by_day(kinds[kind]).with_columns(rank=rank, trust=int(kind[0]))
        for rank, kind in enumerate(ranked)
    ]
    if len(days) > 1:
        col = pl.col
        rows = pl.concat(days).with_columns(used=col("cu_seconds").sum().over("day", "rank"))
        is_whole = col("used") >= _WHOLE_SHARE * col("used").max().over("day", "trust")
        # A total with no date overlaps any day of its capacity.
        is_overlapped = col("date").is_null() & (col("date").count().over("capacity") > 0)
        rows = rows.with_columns(is_whole=is_whole)
        is_best = col("rank") == col("rank").filter("is_whole").min().over("day")
        for (rank,), outranked in rows.filter(is_overlapped | ~is_best).group_by("rank"):
            Pool(kinds[ranked[rank]]).drop(outranked[ROW])
    rows = schema.stacked((part.frame for part in parts), schema.TOTALS)
    template = "Dropped {n:# row} of totals that another table also covers."
    tally.count(height - rows.height, "totals_overlap", template)
    present = {"date", *(name for part in parts for name in part.frame.columns)}
    return rows.select(name for name in schema.TOTALS if name in present)
