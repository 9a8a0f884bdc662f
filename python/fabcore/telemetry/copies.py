"""Whether a streamed table may be another one saved again, told from its earliest rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl


def may_be_copies(tables: Sequence[pl.LazyFrame]) -> bool:
    """Of several equally long tables. A wrong yes only costs memory: the full reader decides."""
    if all("operation_id" in table.collect_schema() for table in tables):
        return False
    if len({table.collect_schema()["start"] for table in tables}) > 1:
        return True
    by_first_start = defaultdict(list)
    for table in tables:
        by_first_start[_first_start(table)].append(table)
    return any(len(group) > 1 and _begin_alike(group) for group in by_first_start.values())


def _first_start(table: pl.LazyFrame) -> object:
    # With the filter, Parquet's statistics skip nearly all of a sorted file.
    starts = table.select("start")
    top = starts.head(1).collect().to_series()
    if top.count():
        starts = starts.filter(pl.col("start") <= pl.lit(top.to_physical()[0]).cast(top.dtype))
    return starts.min().collect().to_series().to_physical()[0]


def _begin_alike(tables: Sequence[pl.LazyFrame]) -> bool:
    capacities = defaultdict(list)
    for table in tables:
        facts = table.select("start", "cu_seconds", "^capacity$")
        rows = facts.filter(pl.col("start") == pl.col("start").min()).collect()
        names = rows.get_column("capacity", default=pl.Series()).cast(pl.String)
        costs = frozenset(Counter(rows["cu_seconds"]).items())
        capacities[costs].append(frozenset(name.strip().lower() for name in names if name))
    # A table that names no capacity may be a copy of any.
    alike = (names for names in capacities.values() if len(names) > 1)
    return any(not all(names) or len(set(names)) < len(names) for names in alike)
