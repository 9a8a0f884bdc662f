"""Reads `queryinsights.exec_requests_history`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, Options, SourceLike, list_sources
from fabcore.errors import InputError
from fabcore.telemetry import (
    check_amount,
    checked_times,
    read_ids,
    read_side_table,
    require_columns,
)
from fabcore.wording import Caveat, Weight

_AMOUNTS = ("total_elapsed_time_ms", "allocated_cpu_time_ms")
_TEXTS = ("login_name", "database_name", "statement_type", "command")
COLUMNS = {name: (name,) for name in ("start_time", "end_time", *_AMOUNTS, *_TEXTS)}
COLUMNS["operation_id"] = ("distributed_statement_id",)
_MOST_MS = limits.MAX_SPAN.total_seconds() * 1000
# Comments, string literals and quoted names may hold any word.
_NOT_KEYWORDS = r"""(?s)--[^\n]*|/\*.*?\*/|'[^']*'|\[[^\]]*\]|"[^"]*\""""
_READS = r"(?i)^[\s;(]*(select|with)\b"
_WRITES = r"(?i)\b(insert|update|delete|merge|into)\b"


@dataclass(frozen=True)
class Queries:
    """One row per request. `start` and `end` are in microseconds."""

    rows: pl.DataFrame
    caveats: list[Caveat]


def _pool() -> pl.Expr:
    """Fabric runs SELECT statements in one pool, and all others in the ingestion pool."""
    text = pl.coalesce("statement_type", pl.col("command").str.replace_all(_NOT_KEYWORDS, " "))
    reads = text.str.contains(_READS) & ~text.str.contains(_WRITES)
    return pl.when(reads).then(pl.lit("query")).when(~reads).then(pl.lit("ingestion"))


def _requests(reader: ChunkReader) -> pl.DataFrame:
    length = "end_time" if "end_time" in reader else "total_elapsed_time_ms"
    require_columns(reader, ["start_time", length], "query insights")
    start, end = checked_times(reader, "start_time"), checked_times(reader, "end_time", False)
    elapsed_ms, cpu_ms = map(reader.number, _AMOUNTS)
    check_amount(elapsed_ms, reader, _MOST_MS, "ms")
    check_amount(cpu_ms, reader, limits.MAX_CU_SECONDS * 1000, "ms")
    reader.refuse(end < start, "end_time", "the request ends before it starts")
    reader.refuse(end.is_null() & elapsed_ms.is_null(), length, "it needs a value")
    begins = start.dt.epoch("us")
    return pl.DataFrame(
        {
            "operation_id": read_ids(reader, "operation_id"),
            "item": reader.text("database_name"),
            "user": reader.text("login_name"),
            "start": begins,
            "end": end.dt.epoch("us").fill_null(begins + (elapsed_ms * 1000).cast(pl.Int64)),
            "cpu_ms": cpu_ms,
            "statement_type": reader.text("statement_type"),
            "command": reader.raw("command").cast(pl.String).str.strip_chars().replace("", None),
        }
    ).select(pl.exclude("statement_type", "command"), pool=_pool())


def open_queries(sources: Sequence[Any], options: Options) -> Queries:
    if len(sources) == 1 and isinstance(sources[0], Queries):
        return sources[0]
    listing = list_sources(*sources)
    notes = list(listing.caveats)
    frames = [
        _requests(reader)
        for source in listing.sources
        for reader in read_side_table(source, COLUMNS, options, notes)
        if len(reader)
    ]
    if not frames:
        raise InputError(f"{listing.sources[0].name}: holds no requests; check the export's period")
    rows, key = pl.concat(frames), pl.col("operation_id").str.to_lowercase()
    distinct = rows.filter(key.is_null() | key.is_first_distinct())
    if repeats := rows.height - distinct.height:
        template = "Left out {repeats:# repeat} of a request, by its id."
        notes.append(Caveat("repeated_requests", template, Weight.ASIDE, repeats=repeats))
    return Queries(distinct, notes)


def read_queries(
    *sources: SourceLike,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Queries:
    """Read query insights, from all that `fabcore.read` takes, with its options."""
    return open_queries(sources, Options.parse(timezone, columns, date_order, decimal))
