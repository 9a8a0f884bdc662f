"""Each day's totals once."""

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.pool import ROW, Pool, repeats_across_exports, stack
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.schema import conform

_KEY = "_domain_key"
_SUMS = ("cu_seconds", "count")


def _name_domains(parts: list[ParsedRows], domains: list[ParsedRows]) -> None:
    """The Chargeback table has only a key, and the table Domains has the names."""
    names = dict(row for part in domains for row in part.frame.select(_KEY, "domain").rows())
    for part in parts:
        if names and _KEY in part.frame.columns and "domain" not in part.frame.columns:
            named = pl.col(_KEY).replace_strict(names, default=None, return_dtype=pl.String)
            part.frame = part.frame.with_columns(domain=named)


def merge(parts: list[ParsedRows], domains: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Formats name things differently, so the best one that has a day speaks for all of it."""
    _name_domains(parts, domains)
    days: set[tuple[object, ...]] = set()
    for trust in sorted({part.format.trust for part in parts if part.frame.height}):
        pool = Pool(part for part in parts if part.format.trust == trust)
        rows = pool.rows([*schema.TOTALS, "_time"])
        keys = [
            name for name in (*schema.TOTALS, "_time") if name in rows.columns and name not in _SUMS
        ]
        own = conform(rows, {name: schema.TOTALS[name] for name in ("capacity", "date")}).rows()
        # A total with no date overlaps any day of its capacity.
        covered = days | {(capacity, None) for capacity, _ in days}
        outranked = rows[ROW].filter(pl.Series([day in covered for day in own]))
        dropped = pool.drop(pl.concat([outranked, repeats_across_exports(rows, keys)]))
        tally.add(dropped, "row", "Dropped {} of totals that another export also covers.")
        days.update(own)
    if not parts:
        return pl.DataFrame(schema={"cu_seconds": pl.Float64})
    rows = stack([part.frame for part in parts], schema.TOTALS)
    present = {"date", *rows.columns}
    return conform(rows, {name: t for name, t in schema.TOTALS.items() if name in present})
