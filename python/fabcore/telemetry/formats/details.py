"""The Metrics app's timepoint tables, exported from the report or queried from its model."""

from dataclasses import replace

import polars as pl

from fabcore import experiences, limits
from fabcore._files import ChunkReader, split_header
from fabcore._util import dictionary_encode
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.timepoints import TIME, TIMEPOINT_SECONDS

# Between the longest interactive window (128 timepoints) and the background one (2,880), with
# room for a share that was rounded.
_BACKGROUND_FROM_TIMEPOINTS = 600


def _by_length(timepoints: pl.Expr) -> pl.Expr:
    is_long = timepoints >= _BACKGROUND_FROM_TIMEPOINTS
    return (
        pl.when(is_long).then(pl.lit("background")).when(timepoints > 0).then(pl.lit("interactive"))
    )


def kind_by_name(reader: ChunkReader) -> pl.Series:
    """Return the kind that each row's operation and item kind stand for, or null."""
    names = pl.DataFrame([reader.text("operation"), reader.text("item_kind")])
    codes, distinct = dictionary_encode(names)
    kinds = [experiences.traits(*row).kind for row in distinct.iter_rows()]
    return pl.Series(kinds, dtype=schema.KIND).gather(codes)


def _kind(reader: ChunkReader, frame: pl.DataFrame) -> pl.Series:
    """Return the kind by its column, else the model's table, the window, the share or the name."""
    owners = [split_header(reader.header(column))[0] for column in ("cu_seconds", "start")]
    by_table = [
        pl.lit(kind) for owner in owners for kind in schema.KIND.categories if kind in owner
    ]
    window = (pl.col("smoothing_end") - pl.col("smoothing_start")).dt.total_seconds()
    signs = pl.coalesce(
        pl.col("kind").cast(pl.String),
        *by_table,
        _by_length(window / TIMEPOINT_SECONDS),
        _by_length(pl.col("cu_seconds") / reader.number("share").replace(0, None)),
    )
    types = {name: schema.OPERATIONS[name] for name in signs.meta.root_names()}
    kinds = schema.conform(frame, types).select(signs.cast(schema.KIND))["kind"]
    if kinds.null_count():
        # An export is one table, so rows that show their kind speak for those too small to.
        shown = kinds.drop_nulls().unique()
        kinds = kinds.fill_null(kind_by_name(reader))
        reader.locale.used_other_rows |= kinds.has_nulls()
        if len(shown) == 1:
            kinds = kinds.fill_null(shown[0])
    reader.refuse(
        kinds.is_null(),
        "operation",
        "cannot tell if that is interactive or background; export the Smoothing start and"
        ' Smoothing end columns too, or add a column "kind"',
    )
    return kinds


def end_of(reader: ChunkReader, start: pl.Series, count: pl.Series | int = 1) -> pl.Series:
    """Return the ends. An operation that is still running has only its duration so far."""
    end = reader.time("end")
    if not end.null_count():
        return end
    seconds = reader.number("duration_seconds") / count
    checks.check_amount(seconds, reader, limits.MAX_SPAN.total_seconds(), "seconds")
    return end.fill_null((start.to_physical() + (seconds * 1e6).cast(pl.Int64)).cast(TIME))


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = common.table(reader, but=("end", "timepoint"))
    if "timepoint" in reader:
        # Several timepoints in one table are several exports.
        frame = frame.with_columns(_timepoint=reader.text("timepoint"))
    return frame.with_columns(end_of(reader, frame["start"]), _kind(reader, frame))


EXPORT = Format(
    "Metrics app timepoint table",
    "operations",
    Trust.EXPORT,
    {
        "start": ("Start", "Operation start time", "Start time"),
        "end": ("End", "Operation end time", "End time"),
        "cu_seconds": ("Total CU (s)", "Total CU in s"),
        "share": ("Timepoint CU (s)",),
        "kind": ("kind", "Utilization type", "Operation type"),
        **common.WORK,
        "operation_id": ("Operation ID",),
        "delay_seconds": ("Throttling (s)", "Throttling"),
        "duration_seconds": ("Duration (s)", "Duration in s"),
        "smoothing_start": ("Smoothing start", "Smoothing start time"),
        "smoothing_end": ("Smoothing end", "Smoothing end time"),
        "timepoint": ("Timepoint",),
    },
    ("start", "end", "cu_seconds"),
    _read,
    mappable=True,
)
# With its cost under "CU (s)", only the id or the share tells such a table from Item History.
SHORT_EXPORT = replace(
    EXPORT,
    fields={**EXPORT.fields, "cu_seconds": ("CU (s)",)},
    required=(*EXPORT.required, "operation_id|share"),
    mappable=False,
)
MODEL = replace(EXPORT, name="DAX timepoint detail", trust=Trust.MODEL)
