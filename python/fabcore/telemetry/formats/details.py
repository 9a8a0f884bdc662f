"""The Metrics app's timepoint tables, exported from the report or queried from its model."""

from dataclasses import replace

import polars as pl

from fabcore import experiences, limits
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parts import Context, Format, Trust
from fabcore.telemetry.tables import Cells
from fabcore.telemetry.tables.piece import split_header

# Between the longest interactive window (128 timepoints) and the background one (2,880), with
# room for a share that was rounded.
_BACKGROUND_FROM_TIMEPOINTS = 600


def _by_length(timepoints: pl.Series) -> pl.Series:
    length = pl.lit(timepoints)
    kind = pl.when(length >= _BACKGROUND_FROM_TIMEPOINTS).then(pl.lit("background"))
    return pl.select(kind.when(length > 0).then(pl.lit("interactive"))).to_series()


def kind_by_name(cells: Cells) -> pl.Series:
    names = common.table(cells.text("operation"), cells.text("item_kind"))
    key = names.select(pl.concat_str(pl.all().fill_null(""), separator="\n")).to_series()
    kinds = {text: experiences.traits(*text.rsplit("\n", 1)).kind for text in key.unique()}
    return key.replace_strict(kinds, default=None, return_dtype=pl.String)


def _kind_by_table(cells: Cells) -> pl.Series:
    """In the model, each kind has its own table."""
    owners = [split_header(cells.header(column))[0] for column in ("cu_seconds", "start")]
    named = [kind for owner in owners for kind in schema.KIND.categories if kind in owner]
    return pl.repeat(named[0] if named else None, len(cells), dtype=pl.String, eager=True)


def _kind(cells: Cells, frame: pl.DataFrame) -> pl.Series:
    kinds = common.kind(cells).cast(pl.String).fill_null(_kind_by_table(cells))
    if {"smoothing_start", "smoothing_end"} <= set(frame.columns):
        window = frame["smoothing_end"] - frame["smoothing_start"]
        kinds = kinds.fill_null(_by_length(window.dt.total_seconds() / 30))
    kinds = kinds.fill_null(_by_length(frame["cu_seconds"] / frame["_share"].replace(0, None)))
    if kinds.null_count():
        # An export is one table, so rows that show their kind speak for those too small to.
        shown = kinds.drop_nulls().unique()
        kinds = kinds.fill_null(kind_by_name(cells))
        if len(shown) == 1:
            kinds = kinds.fill_null(shown[0])
    cells.refuse(
        kinds.is_null(),
        "operation",
        "cannot tell if that is interactive or background; export the Smoothing start and"
        ' Smoothing end columns too, or add a column "kind"',
    )
    return kinds.cast(schema.KIND).alias("kind")


def end_of(cells: Cells, start: pl.Series, count: pl.Series | int = 1) -> pl.Series:
    """An operation that is still running has a duration so far and no end."""
    end = cells.time("end")
    if not end.null_count():
        return end
    seconds = cells.number("duration_seconds") / count
    checks.check_amount(seconds, cells, limits.MAX_SPAN.total_seconds(), "seconds")
    return end.fill_null((start.to_physical() + (seconds * 1e6).cast(pl.Int64)).cast(schema.TIME))


def _read(cells: Cells, context: Context) -> pl.DataFrame:
    start = cells.time("start")
    frame = common.table(
        start,
        end_of(cells, start),
        cells.number("cu_seconds"),
        *common.labels(cells),
        common.operation_id(cells),
        common.number(cells, "delay_seconds"),
        common.billable(cells),
        common.time(cells, "smoothing_start"),
        common.time(cells, "smoothing_end"),
        _share=cells.number("share"),
        # Several timepoints in one table are several exports.
        _timepoint=cells.text("timepoint") if "timepoint" in cells else None,
    )
    return frame.with_columns(_kind(cells, frame))


EXPORT = Format(
    "Metrics app timepoint table",
    "operations",
    Trust.EXPORT,
    {
        "start": ("Start", "Operation start time", "Start time"),
        "end": ("End", "Operation end time", "End time"),
        "cu_seconds": ("Total CU (s)",),
        "share": ("Timepoint CU (s)",),
        "kind": ("kind", "Utilization type"),
        "capacity": common.CAPACITY,
        "workspace": ("Workspace name", "Workspace"),
        "item": ("Item name", "Item", "Items", "Artifact name"),
        "item_kind": ("Item kind", "Artifact kind"),
        "operation": ("Operation", "Operation name"),
        "operation_id": ("Operation ID",),
        "user": ("User",),
        "status": ("Status",),
        "delay_seconds": ("Throttling (s)",),
        "duration_seconds": ("Duration (s)",),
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
