"""Reads the jobs table and Livy sessions into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, Options, SourceLike, list_sources, squash
from fabcore.errors import InputError, bad_value
from fabcore.spark import livy, pools
from fabcore.spark.limits import MAX_NODES, NODE_SIZES, ORIGINS, PYTHON_NOTEBOOK_VCORES
from fabcore.telemetry import (
    UNNAMED_CAPACITY,
    Names,
    caseless,
    check_amount,
    checked_times,
    conform,
    read_side_table,
    real_ids,
    require,
    require_columns,
    whole_numbers,
)
from fabcore.timepoints import TIME
from fabcore.wording import Caveat, Weight

CONTRACT = ("submitted", "duration_seconds", "origin", "node_vcores", "min_nodes", "nodes")
_NAMES = {
    "capacity": ("capacity", "capacityId"),
    "workspace": ("workspace", "workspaceName", "item.workspaceId", "workspaceId"),
    "item": ("item", "itemName", "name", "job"),
    "item_kind": ("item_kind", "itemType"),
    "operation": ("operation", "operationName"),
    "operation_id": ("operation_id", "livyId"),
    "user": ("user", "submitter.id"),
}
COLUMNS = {name: (name,) for name in CONTRACT} | _NAMES
_SCHEMA = {
    "submitted": TIME,
    "duration_seconds": pl.Float64(),
    "origin": pl.String(),
    **dict.fromkeys(pools.Pool._fields, pl.Int64()),
    **dict.fromkeys(_NAMES, pl.String()),
    "size_source": pl.String(),
    "recorded_end": TIME,
    "running_seconds": pl.Float64(),
    "attempt": pl.Float64(),
    "is_session": pl.Boolean(),
}
_ORIGINS = {squash(origin): origin for origin in ORIGINS}
_ORIGIN_ADVICE = f"use one of {', '.join(ORIGINS)}"


@dataclass(frozen=True)
class Jobs:
    """Checked jobs, each with a size. `given` is the caller's own frame, row for row."""

    rows: pl.DataFrame
    caveats: list[Caveat]
    given: pl.DataFrame | None = None

    @property
    def notes(self) -> list[str]:
        return [caveat.sentence for caveat in self.caveats]

    @property
    def table(self) -> pl.DataFrame:
        """The jobs table, with the names that the source has."""
        if self.given is not None:
            return self.given.with_columns(self.rows.select(CONTRACT))
        named = (name for name in _NAMES if self.rows[name].count())
        return self.rows.select(*CONTRACT, *named, "size_source")

    @property
    def workspaces(self) -> list[str]:
        return self.rows["workspace"].drop_nulls().unique().sort().to_list()

    def on(self, capacity: str | None) -> "Jobs":
        """Return the jobs of one capacity, or all."""
        if capacity is None:
            return self
        names = self.rows["capacity"].fill_null(UNNAMED_CAPACITY)
        is_own = names.str.to_lowercase() == capacity.lower()
        if not is_own.any():
            raise bad_value("capacity", capacity, f"use {', '.join(names.unique().sort()[:10])}")
        given = None if self.given is None else self.given.filter(is_own)
        return Jobs(self.rows.filter(is_own), self.caveats, given)


def _names(reader: ChunkReader) -> pl.DataFrame:
    """A caller's frame may use one of these headers for something else, such as a list."""
    nested = {column.name.strip() for column in reader.chunk.frame if column.dtype.is_nested()}
    blank = pl.repeat(None, len(reader), dtype=pl.String, eager=True)
    return pl.DataFrame(
        {name: blank if reader.header(name) in nested else reader.text(name) for name in _NAMES}
    ).with_columns(
        caseless(pl.col("user")).alias("user"), operation_id=real_ids(pl.col("operation_id"))
    )


def _plain_jobs(reader: ChunkReader) -> pl.DataFrame:
    require_columns(reader, CONTRACT[:3], "a jobs table")
    frame = _names(reader).with_columns(
        reader.number("duration_seconds"),
        reader.choice("origin", _ORIGINS, pl.String, _ORIGIN_ADVICE).alias("origin"),
        reader.number("node_vcores"),
        *(whole_numbers(reader, name, 1, MAX_NODES) for name in ("min_nodes", "nodes")),
    )
    reader.refuse(frame["origin"].is_null(), "origin", _ORIGIN_ADVICE)
    require(frame, reader, ["duration_seconds"])
    most_seconds = limits.MAX_SPAN.total_seconds()
    check_amount(frame["duration_seconds"], reader, most_seconds, "seconds")
    sizes = [float(size) for size in (PYTHON_NOTEBOOK_VCORES, *NODE_SIZES.values())]
    advice = f"use one of {', '.join(map(str, NODE_SIZES.values()))}, or 2 for a Python notebook"
    reader.refuse(~frame["node_vcores"].is_in(sizes), "node_vcores", advice)
    reader.refuse(frame["min_nodes"] > frame["nodes"], "min_nodes", "it cannot be above nodes")
    has_size = frame.select(pl.any_horizontal(pl.col(pools.Pool._fields).is_not_null())).to_series()
    for name in ("node_vcores", "nodes"):
        advice = "a job with a size needs both node_vcores and nodes"
        reader.refuse(has_size & frame[name].is_null(), name, advice)
    return frame.with_columns(pl.col("min_nodes").fill_null(pl.col("nodes")))


def _jobs_in(reader: ChunkReader) -> pl.DataFrame:
    is_livy = "livy_submitted" in reader and "duration_seconds" not in reader
    frame = livy.sessions(reader, _names(reader)) if is_livy else _plain_jobs(reader)
    frame = frame.with_columns(
        submitted=checked_times(reader, "livy_submitted" if is_livy else "submitted"),
        size_source=pl.lit("recorded"),
        is_session=is_livy,
    )
    return conform(frame, _SCHEMA)


def _is_request(reader: ChunkReader) -> bool:
    """The API's examples put the request's parameters beside the reply."""
    signs = ("submitted", "duration_seconds", "origin", "livy_submitted", "livy_start", "item")
    return len(reader) == 1 and reader.chunk.table > 0 and not any(s in reader for s in signs)


def open_jobs(sources: Sequence[Any], pool: pools.Pools, options: Options) -> Jobs:
    if len(sources) == 1 and isinstance(sources[0], Jobs):
        if pool:
            raise InputError("these jobs are sized already; give it to read_jobs", parameter="pool")
        return sources[0]
    given_pools, listing, paging = pools.by_workspace(pool), list_sources(*sources), livy.Paging()
    frames, notes, rows = [pl.DataFrame(schema=_SCHEMA)], list(listing.caveats), []
    for source in listing.sources:
        own, pages = [], 0
        for reader in read_side_table(source, COLUMNS, options, notes, livy.FIELDS):
            if _is_request(reader):
                continue
            if len(reader):
                own.append(_jobs_in(reader))
                rows.append(reader.chunk.rows)
            pages += reader.chunk.table > 0
        if all(frame["is_session"].all() for frame in own):
            names = frozenset(name for frame in own for name in frame["workspace"].unique())
            paging.add(source, pages, names)
        frames += own
    jobs = pl.concat(frames).with_row_index("position")
    for column in ("capacity", "workspace"):
        named = Names(column, lambda _: [jobs]).applied(jobs)  # noqa: B023
        jobs = named.with_columns(pl.col(column).cast(pl.String))
    jobs = _without_repeats(jobs, notes)
    has_sessions = jobs["is_session"].any()
    if has_sessions:
        notes += paging.caveats()
        jobs = livy.with_running_times(jobs, notes)
    jobs = pools.sized(jobs, given_pools).with_columns(livy.duration_seconds())
    if given_pools and (recorded := jobs.filter(size_source="recorded").height):
        words = "{--pool} leaves the recorded size of {jobs:# job} as it is."
        notes.append(Caveat("recorded_size_kept", words, jobs=recorded))
    given = listing.sources[0].frame if len(listing.sources) == 1 and not has_sessions else None
    if given is not None and given.height != jobs.height:
        given = given[pl.concat(rows).gather(jobs["position"]) - 1] if rows else given.clear()
    return Jobs(jobs.drop("position"), notes, given)


def _without_repeats(jobs: pl.DataFrame, notes: list[Caveat]) -> pl.DataFrame:
    """Return each job once. Of the copies in overlapping lists, the longest is the newest."""
    col = pl.col
    # An own table may give every run of a job the same id.
    attempt, second = col("attempt").fill_null(1), col("submitted").dt.epoch("s")
    run = pl.when("is_session").then(attempt).otherwise(second)
    key = pl.struct("capacity", col("operation_id").str.to_lowercase(), run.alias("run"))
    longest = ("running_seconds", "duration_seconds", "nodes")
    ranked = jobs.sort(longest, descending=True, nulls_last=True, maintain_order=True)
    kept = ranked.filter(col("operation_id").is_null() | key.is_first_distinct()).sort("position")
    if repeats := jobs.height - kept.height:
        words = "Left out {count:# repeat} of a job, by its id."
        notes.append(Caveat("repeated_jobs", words, Weight.ASIDE, count=repeats))
    return kept


def read_jobs(
    *sources: SourceLike,
    pool: pools.Pools = None,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Jobs:
    """Read Livy sessions or a jobs table, from all that `fabcore.read` takes, with its options.

    `pool` sizes the jobs that have no size: "medium:1-10", or a mapping from workspace to that.
    """
    return open_jobs(sources, pool, Options.parse(timezone, columns, date_order, decimal))
