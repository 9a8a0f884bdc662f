"""Item History, from the Metrics app's model. A row stands for several like operations."""

from dataclasses import replace

import polars as pl

from fabcore._files import ChunkReader, UnsettledError
from fabcore.telemetry.formats import common, details
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.wording import Weight

_MAIN = {"key": ("ItemHistoryUniquKey", "ItemHistoryUniqueKey"), "kind": ("UtilizationType",)}
_MAIN |= common.WORK
_JOINED = ("workspace", "item", "item_kind", "operation", "kind", "experience", "billable")
# Fabric delays an operation by 20 seconds, so a column with far more is in milliseconds.
_LONG_DELAY_SECONDS = 100


def _main(reader: ChunkReader, context: Context) -> pl.DataFrame:
    common.table(reader)  # a bad value is refused here, where its row is known
    names = (reader.text(name).alias(_MAIN[name][0]) for name in _JOINED if name in reader)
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


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    reader = _with_main(reader, context)
    frame = common.table(reader, but=("end", "kind", "count"))
    count = common.column(reader, "count").fill_null(1).clip(1)
    kinds = common.column(reader, "kind")
    if kinds.null_count():
        kinds = kinds.fill_null(details.kind_by_name(reader))
    if "delay_seconds" in reader:
        frame = frame.with_columns(_delay_seconds(reader, count, context))
    if "window" in reader:
        frame = frame.with_columns(_window=reader.time("window"))
    template = (
        "Item History's starts are cut to the minute and its windows are not used ({n:# row}), so"
        " check the replay against the series with `fabcore verify`."
    )
    context.tally.count(len(reader), "item_history", template, Weight.NOTE)
    template = "Read the blank cost of {n:# row} in Item History as 0."
    context.tally.count(frame["cu_seconds"].null_count(), "blank_costs", template, Weight.NOTE)
    end = details.end_of(reader, frame["start"], count)
    return frame.with_columns(end, kinds, count, pl.col("cu_seconds").fill_null(0))


MAIN = Format("Item History Main", "lookup", Trust.HISTORY, _MAIN, ("key", "operation"), _main)
OPERATIONS = Format(
    "Item History",
    "operations",
    Trust.HISTORY,
    {
        **_MAIN,
        "start": ("OperationStartTime",),
        "end": ("OperationEndTime",),
        "cu_seconds": ("CU (s)",),
        "count": ("Operations",),
        "delay_seconds": ("Throttling (s)",),
        "duration_seconds": ("Duration (s)",),
        "billing_mode": ("billing_mode",),
        "window": ("WindowStartTime",),
    },
    ("start", "cu_seconds", "end|count"),
    _read,
)
