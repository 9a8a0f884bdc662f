"""Each day's totals once."""

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.pool import EXPORT, ROW, Pool, without
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.timepoints import TIME

_KEY = "_domain_key"
_COLUMNS = schema.TOTALS | {"_time": TIME, "_rank": pl.String(), _KEY: pl.String()}
_SUMS = ("cu_seconds", "count", "users", "rejected", "throttling_minutes")
# The columns that a table may split its usage by, the one that says most first.
_GRAINS = ("item", "workspace", "user", "operation", "item_kind", "experience", "billable")
# Tables of one day differ by their rounding, and by more only if one is cut.
_WHOLE_SHARE = 0.99


def _rank(part: ParsedRows) -> str:
    """Return a key that sorts the most trusted tables first, and among those the finest."""
    is_hourly = "_time" in part.frame and (part.frame["_time"].dt.hour() > 0).any()
    return str([int(part.format.trust), *(n not in part.frame for n in _GRAINS), not is_hourly])


def merge(parts: list[ParsedRows], domains: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Return the totals. Each table holds all of a day's usage, so the best uncut one wins."""
    if not any(part.frame.height for part in parts):
        return pl.DataFrame(schema=schema.TOTALS)
    for part in parts:
        part.frame = part.frame.with_columns(_rank=pl.lit(_rank(part)))
    pool, col = Pool(parts), pl.col
    # The Chargeback table has only a key, and the table Domains has the names.
    names = dict(row for part in domains for row in part.frame.select(_KEY, "domain").rows())
    named = col(_KEY).replace_strict(names, default=None, return_dtype=pl.String)
    rows = given = pool.rows(_COLUMNS).with_columns(col("domain").fill_null(named))
    if pool.has_several_exports:
        keys = [name for name in _COLUMNS if name not in (*_SUMS, _KEY)]
        # Of exports that hold the same thing, the latest has the most.
        used, day = col("cu_seconds").sum().over(*keys, EXPORT), ["capacity", "date"]
        fullest = col(EXPORT).get(col("used").arg_max()).over(keys)
        rows = rows.with_columns(used=used).filter(col(EXPORT) == fullest)
        rows = rows.with_columns(used=col("cu_seconds").sum().over(*day, "_rank"))
        rows = rows.filter(col("used") >= _WHOLE_SHARE * col("used").max().over(day))
        # A total with no date overlaps any day of its capacity.
        is_apart = col("date").is_not_null() | (col("date").count().over("capacity") == 0)
        rows = rows.filter(is_apart, col("_rank") == col("_rank").min().over(day))
    template = "Dropped {n:# row} of totals that another table also covers."
    tally.count(pool.drop(without(given, rows[ROW])[ROW]), "totals_overlap", template)
    return rows[list(schema.TOTALS)]
