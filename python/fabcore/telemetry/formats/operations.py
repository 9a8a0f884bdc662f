"""The Metrics app's operations: its timepoint tables, and Item History."""

from dataclasses import replace

import polars as pl

from fabcore import experiences, limits
from fabcore._files import ChunkReader, UnsettledError, split_header
from fabcore._util import dictionary_encode
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context
from fabcore.timepoints import TIME, TIMEPOINT_SECONDS
from fabcore.wording import Weight

# Between the longest interactive window (128 timepoints) and the background one (2,880), with
# room for a share that was rounded.
_BACKGROUND_FROM_TIMEPOINTS = 600
# Fabric delays an operation by 20 seconds, so a column with far more is in milliseconds.
_LONG_DELAY_SECONDS = 100
# The columns that Item History keeps in its table Main.
_IN_MAIN = ("workspace", "item", "item_kind", "operation", "kind", "experience", "billable")


def _by_length(timepoints: pl.Expr) -> pl.Expr:
    is_long = timepoints >= _BACKGROUND_FROM_TIMEPOINTS
    kind = pl.when(is_long).then(pl.lit("background")).otherwise(pl.lit("interactive"))
    return pl.when(timepoints > 0).then(kind)


def _kind_by_name(reader: ChunkReader) -> pl.Series:
    """Return the kind that each row's operation and item kind stand for, or null."""
    names = pl.DataFrame([reader.text("operation"), reader.text("item_kind")])
    codes, distinct = dictionary_encode(names)
    kinds = [experiences.traits(*row).kind for row in distinct.iter_rows()]
    return pl.Series(kinds, dtype=schema.KIND).gather(codes)


def _kind(reader: ChunkReader, frame: pl.DataFrame) -> pl.Series:
    """Return the kind by its column, else the model's table, the window, the share or the name."""
    tables = [split_header(reader.header(column))[0] for column in ("cu_seconds", "start")]
    by_table = [pl.lit(kind) for name in tables for kind in schema.KIND.categories if kind in name]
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
        kinds = kinds.fill_null(_kind_by_name(reader))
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


def _ends(reader: ChunkReader, start: pl.Series, count: pl.Series | int = 1) -> pl.Series:
    """Return the ends. An operation that is still running has only its duration so far."""
    end = reader.time("end")
    if not end.null_count():
        return end
    seconds = reader.number("duration_seconds") / count
    checks.check_amount(seconds, reader, limits.MAX_SPAN.total_seconds(), "seconds")
    return end.fill_null((start.to_physical() + (seconds * 1e6).cast(pl.Int64)).cast(TIME))


def timepoint_table(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return a row per operation, with its total so far, from the report or from the model."""
    frame = common.table(reader, but=("end",))
    return frame.with_columns(_ends(reader, frame["start"]), _kind(reader, frame))


def is_timepoint_table(reader: ChunkReader) -> bool:
    """Return whether it is neither Item History, nor a user's own table that lacks its kind."""
    cost = split_header(reader.header("cu_seconds"))[1]
    if "share" in reader or cost == "cuseconds":
        return "share" in reader
    if "cu_seconds" in reader.locale.options.columns:
        return "operation" in reader or "smoothing_start" in reader
    return cost != "cus" or "operation_id" in reader


def item_history_main(reader: ChunkReader, context: Context) -> pl.DataFrame:
    common.table(reader)  # a bad value is refused here, where its row is known
    names = (reader.text(name).alias(reader.fields[name][0]) for name in _IN_MAIN if name in reader)
    return pl.DataFrame([reader.text("key"), *names])


def _with_main(reader: ChunkReader, context: Context) -> ChunkReader:
    """Join the names and the kind on, where they came as a table of their own."""
    if "kind" in reader or "operation" in reader or not len(reader):
        return reader
    advice = "give the table Item History Main too, which has its names and its kind"
    if not context.lookups:
        raise UnsettledError(f"{reader.describe(0, 'key')}; {advice}")
    main = pl.concat(context.lookups, how="diagonal").unique("key", keep="first")
    keys = reader.text("key").to_frame().with_row_index()
    joined = keys.join(main.with_columns(is_known=True), on="key", how="left").sort("index")
    reader.refuse(joined["is_known"].is_null(), "key", "Item History Main has no such row")
    frame = reader.chunk.frame.with_columns(joined.drop("index", "key", "is_known"))
    return replace(reader, chunk=replace(reader.chunk, frame=frame, stored_numbers=None))


def _delay_seconds(reader: ChunkReader, count: pl.Series, context: Context) -> pl.Series:
    """Return each operation's delay. One user found the row's sum in milliseconds."""
    total = reader.number("delay_seconds")
    each = total / count
    longest = reader.number("duration_seconds").fill_null(0) / count + _LONG_DELAY_SECONDS
    if not (each.is_finite() & (each > longest) & (total >= 1000)).any():
        return each
    template = "Read Item History's throttling as milliseconds in {n:# row}."
    context.tally.count((each > 0).sum(), "delay_in_milliseconds", template, Weight.NOTE)
    return common.divided(each, 1000)


def item_history(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return rows that each stand for `count` like operations."""
    reader = _with_main(reader, context)
    frame = common.table(reader, but=("end", "kind", "count"))
    count = common.column(reader, "count").fill_null(1).clip(1)
    kinds = common.column(reader, "kind")
    kinds = kinds.fill_null(_kind_by_name(reader)) if kinds.has_nulls() else kinds
    if "delay_seconds" in reader:
        frame = frame.with_columns(_delay_seconds(reader, count, context))
    template = (
        "Item History's starts are cut to the minute and its windows are not used ({n:# row}), so"
        " check the replay against the series with `fabcore verify`."
    )
    context.tally.count(len(reader), "item_history", template, Weight.NOTE)
    template = "Read the blank cost of {n:# row} in Item History as 0."
    context.tally.count(frame["cu_seconds"].null_count(), "blank_costs", template, Weight.NOTE)
    end = _ends(reader, frame["start"], count)
    return frame.with_columns(end, kinds, count, pl.col("cu_seconds").fill_null(0))
