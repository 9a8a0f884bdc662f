"""Sessions of the Livy API as jobs."""

from collections.abc import Iterator

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, Source, Vocabulary, chunks_of
from fabcore.spark.limits import MAX_NODES, NODE_SIZES, PYTHON_NOTEBOOK_VCORES, SCALE_UP_SECONDS
from fabcore.telemetry import check_amount, whole_numbers
from fabcore.wording import Caveat, Weight

FIELDS = {
    "livy_submitted": ("submittedDateTime",),
    "livy_start": ("startDateTime",),
    "livy_end": ("endDateTime",),
    "running": ("runningDuration.value",),
    "running_unit": ("runningDuration.timeUnit",),
    "attempt": ("attemptNumber",),
    "job_type": ("jobType",),
    "driver_cores": ("driverCores",),
    "executor_cores": ("executorCores",),
    "executors": ("numExecutors",),
    "dynamic": ("isDynamicAllocationEnabled",),
    "most_executors": ("dynamicAllocationMaxExecutors",),
}
_UNIT_SECONDS = {"seconds": 1.0, "minutes": 60.0, "hours": 3600.0, "days": 86_400.0}
_PAGING = {"token": ("continuationToken",), "uri": ("continuationUri",)}


def _time(reader: ChunkReader, column: str) -> pl.Series:
    """A time that is not set may come as the year 1."""
    times = pl.lit(reader.time(column))
    return pl.select(pl.when(times.dt.epoch("s") > 0).then(times)).to_series()


def _running_seconds(reader: ChunkReader) -> pl.Series:
    """Null for a session that never ran."""
    start, end = _time(reader, "livy_start"), _time(reader, "livy_end")
    reader.refuse(end < start, "livy_end", "the session ends before it starts")
    advice = 'use "Seconds", "Minutes", "Hours" or "Days"'
    unit = reader.choice("running_unit", _UNIT_SECONDS, pl.Float64, advice)
    value = reader.number("running")
    reader.refuse(value.is_not_null() & unit.is_null(), "running_unit", advice)
    stated = (value * unit).alias("running")
    between = ((end - start).dt.total_microseconds() / 1e6).alias("livy_end")
    for seconds in (stated, between):
        check_amount(seconds, reader, limits.MAX_SPAN.total_seconds(), "seconds")
    return stated.set((stated == 0).fill_null(False), None).fill_null(between)


def _origin() -> pl.Expr:
    """The API's own `origin` is not the trigger, so the names have to tell."""
    operation, item_kind = pl.col("operation"), pl.col("item_kind")
    signs = {
        "pipeline": operation.str.contains("(?i)pipeline"),
        "scheduler": operation.str.contains("(?i)schedul"),
        "job_definition": pl.coalesce(item_kind, operation).str.contains("(?i)spark ?job"),
        "lakehouse": pl.coalesce(item_kind, operation).str.contains("(?i)lakehouse"),
        "api": operation.str.contains("(?i)livy"),
    }
    origins = (pl.when(sign).then(pl.lit(origin)) for origin, sign in signs.items())
    return pl.coalesce(*origins, pl.lit("interactive"))


def _sizes(reader: ChunkReader) -> pl.DataFrame:
    """The driver and each executor get a node. Zero cores mean that no size was recorded."""
    largest = max(NODE_SIZES.values())
    most = {"driver_cores": largest, "executor_cores": largest}
    most |= dict.fromkeys(("executors", "most_executors"), MAX_NODES - 1)
    figures = pl.DataFrame([whole_numbers(reader, name, 0, most[name]) for name in most])
    cores, dynamic = pl.max_horizontal("driver_cores", "executor_cores"), pl.col("dynamic")
    executors = (
        pl.when(dynamic)
        .then(pl.max_horizontal("executors", "most_executors"))
        .otherwise("executors")
    )
    is_sized = (cores > 0) & executors.is_not_null()
    is_python = reader.text("job_type").str.contains("(?i)jupyter").fill_null(False)
    node = pl.coalesce(pl.when(cores <= size).then(size) for size in NODE_SIZES.values())

    def choose(recorded: pl.Expr, python: int) -> pl.Expr:
        # A Python notebook runs on one machine, whatever the workspace's pool.
        return pl.when(is_sized).then(recorded).when(pl.lit(is_python)).then(python).cast(pl.Int64)

    return figures.with_columns(dynamic=reader.flag("dynamic").fill_null(False)).select(
        node_vcores=choose(node, PYTHON_NOTEBOOK_VCORES),
        min_nodes=choose(pl.when(dynamic).then(1).otherwise(executors + 1), 1),
        nodes=choose(executors + 1, 1),
    )


def sessions(reader: ChunkReader, names: pl.DataFrame) -> pl.DataFrame:
    """`duration_seconds` stays null until the sizes are known."""
    return names.hstack(_sizes(reader)).with_columns(
        origin=_origin(),
        duration_seconds=pl.lit(None, pl.Float64),
        running_seconds=_running_seconds(reader),
        recorded_end=_time(reader, "livy_end"),
        attempt=reader.number("attempt"),
    )


def with_running_times(jobs: pl.DataFrame, notes: list[Caveat]) -> pl.DataFrame:
    """A session that never ran was demand all the same."""
    running = pl.col("running_seconds")
    unknown = jobs.filter(pl.col("is_session") & running.is_null()).height
    if not unknown:
        return jobs
    how = "the median of the same item, or else of all sessions"
    words = "For {count:# session} with no running time, it is taken as "
    words += f"{how if jobs['running_seconds'].count() else 'zero'}."
    notes.append(Caveat("running_time_assumed", words, count=unknown))
    typical = pl.coalesce(running, running.median().over("workspace", "item"), running.median(), 0)
    return jobs.with_columns(typical)


def duration_seconds() -> pl.Expr:
    """The time with all nodes at which an idle capacity repeats a session's running time."""
    running = pl.col("running_seconds")
    short_share = 1 - pl.col("min_nodes") / pl.col("nodes")
    with_all_nodes = running - running.clip(upper_bound=SCALE_UP_SECONDS) * short_share
    return (
        pl.when(pl.col("is_session") & (pl.col("size_source") != "cost"))
        .then(with_all_nodes)
        .otherwise("duration_seconds")
        .alias("duration_seconds")
    )


class Paging:
    """Finds the lists whose last page, the one without a continuation token, is missing."""

    def __init__(self) -> None:
        self._files: dict[frozenset[str], list[tuple[str, bool]]] = {}

    def add(self, source: Source, pages: int, workspaces: frozenset[str]) -> None:
        if pages and source.path and source.path.is_file():
            vocabulary = Vocabulary(header for (header,) in _PAGING.values())
            wrappers = (ChunkReader(chunk, _PAGING) for chunk in chunks_of(source, vocabulary))
            tokens = sum(reader.text("token").count() for reader in wrappers)
            self._files.setdefault(workspaces, []).append((source.name, tokens >= pages))

    def caveats(self) -> Iterator[Caveat]:
        # An empty last page does not say which workspace's list it ends.
        empty_ends = sum(not goes_on for _, goes_on in self._files.get(frozenset(), []))
        unended = [
            files[-1][0]
            for workspaces, files in self._files.items()
            if workspaces and all(goes_on for _, goes_on in files)
        ]
        if len(unended) > empty_ends:
            yield Caveat(
                "pages_missing",
                "Sessions are missing: the list in {files:list} goes on. Fetch pages until"
                " continuationToken is null.",
                Weight.WARNING,
                files=unended,
            )
