"""The Metrics app's timepoint tables, exported from the report or queried from its model."""

from dataclasses import replace

import polars as pl

from fabcore import experiences, limits
from fabcore._files import ChunkReader, split_header
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.timepoints import TIME, TIMEPOINT_SECONDS

# Between the longest interactive window (128 timepoints) and the background one (2,880), with
# room for a share that was rounded.
_BACKGROUND_FROM_TIMEPOINTS = 600


def _by_length(timepoints: pl.Series) -> pl.Series:
    length = pl.lit(timepoints)
    kind = pl.when(length >= _BACKGROUND_FROM_TIMEPOINTS).then(pl.lit("background"))
    return pl.select(kind.when(length > 0).then(pl.lit("interactive"))).to_series()


def kind_by_name(reader: ChunkReader) -> pl.Series:
    names = common.table(reader.text("operation"), reader.text("item_kind"))
    key = names.select(pl.concat_str(pl.all().fill_null(""), separator="\n")).to_series()
    kinds = {text: experiences.traits(*text.rsplit("\n", 1)).kind for text in key.unique()}
    return key.replace_strict(kinds, default=None, return_dtype=pl.String)


def _kind_by_table(reader: ChunkReader) -> pl.Series:
    """In the model, each kind has its own table."""
    owners = [split_header(reader.header(column))[0] for column in ("cu_seconds", "start")]
    named = [kind for owner in owners for kind in schema.KIND.categories if kind in owner]
    return pl.repeat(named[0] if named else None, len(reader), dtype=pl.String, eager=True)


def _kind(reader: ChunkReader, frame: pl.DataFrame) -> pl.Series:
    kinds = common.kind(reader).cast(pl.String).fill_null(_kind_by_table(reader))
    if {"smoothing_start", "smoothing_end"} <= set(frame.columns):
        window = frame["smoothing_end"] - frame["smoothing_start"]
        kinds = kinds.fill_null(_by_length(window.dt.total_seconds() / TIMEPOINT_SECONDS))
    kinds = kinds.fill_null(
        _by_length(frame["cu_seconds"] / reader.number("share").replace(0, None))
    )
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
    return kinds.cast(schema.KIND).alias("kind")


def end_of(reader: ChunkReader, start: pl.Series, count: pl.Series | int = 1) -> pl.Series:
    """An operation that is still running has a duration so far and no end."""
    end = reader.time("end")
    if not end.null_count():
        return end
    seconds = reader.number("duration_seconds") / count
    checks.check_amount(seconds, reader, limits.MAX_SPAN.total_seconds(), "seconds")
    return end.fill_null((start.to_physical() + (seconds * 1e6).cast(pl.Int64)).cast(TIME))


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    start = reader.time("start")
    frame = common.table(
        start,
        end_of(reader, start),
        reader.number("cu_seconds"),
        *common.labels(reader),
        common.operation_id(reader),
        common.number(reader, "delay_seconds"),
        common.billable(reader),
        common.time(reader, "smoothing_start"),
        common.time(reader, "smoothing_end"),
        # Several timepoints in one table are several exports.
        _timepoint=reader.text("timepoint") if "timepoint" in reader else None,
    )
    return frame.with_columns(_kind(reader, frame))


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
        **common.CAPACITY,
        "workspace": ("Workspace name", "Workspace"),
        "item": ("Item name", "Item", "Items", "Artifact name"),
        "item_kind": ("Item kind", "Artifact kind"),
        "operation": ("Operation", "Operation name"),
        "operation_id": ("Operation ID",),
        "user": ("User",),
        "status": ("Status",),
        **common.IDS,
        "delay_seconds": ("Throttling (s)", "Throttling"),
        "duration_seconds": ("Duration (s)", "Duration in s"),
        "billable": ("Billing type",),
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
