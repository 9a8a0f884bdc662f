"""Real-Time hub's capacity events: operations, 30-second summaries and changes of state.

Their times are UTC even where they carry no zone, so `--timezone` does not move them.
"""

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader
from fabcore._native import columns as native
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.ids import read_ids
from fabcore.telemetry.parsed import Context
from fabcore.timepoints import TIME
from fabcore.wording import Weight

_MAX_DURATION_MS = limits.MAX_SPAN.total_seconds() * 1000
_LONGEST_ROW_NUMBER = 12
_STATES = "(?i)^(active|overload|suspend|pause|resum|delet)"


def _without_placeholders(frame: pl.DataFrame, reader: ChunkReader) -> pl.DataFrame:
    """Return the rows without the names that an event marks as placeholders beside an id."""
    for name in ("workspace", "item"):
        if all(field in reader for field in (name, f"{name}_id", f"{name}_is_virtual")):
            is_real = ~reader.flag(f"{name}_is_virtual") | frame[f"{name}_id"].is_null()
            frame = frame.with_columns(pl.when(is_real.fill_null(True)).then(name))
    return frame


def _event_ids(reader: ChunkReader) -> dict[str, pl.Series]:
    """Return a hash of each event's id, and whether it is a plain number, as a row number is."""
    ids = read_ids(reader, "event")
    is_numbered = ids.is_null()
    if not (ids.str.len_bytes() > _LONGEST_ROW_NUMBER).all(ignore_nulls=False):
        # Zero is no id, but counting may start there.
        ids = ids.set(reader.text("event").eq_missing("0"), "0")
        is_numbered = ids.str.contains(rf"^\d{{1,{_LONGEST_ROW_NUMBER}}}$").fill_null(False)
    hashes = pl.Series(native.id_hashes(ids)).replace(0, None)
    return {"_event": hashes, "_is_numbered": is_numbered}


def _table(reader: ChunkReader) -> pl.DataFrame:
    """Return the schema's columns, in its units: an event counts in milliseconds."""
    frame = common.table(reader, always_utc=True)
    in_millis = (own for own in frame if own.name.endswith("_seconds"))
    return frame.with_columns(common.divided(own, 1000) for own in in_millis)


def operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = _without_placeholders(_table(reader), reader)
    duration_ms = reader.number("duration_ms")
    checks.check_amount(duration_ms, reader, _MAX_DURATION_MS, "milliseconds")
    is_untimed = duration_ms.is_null() & (frame["cu_seconds"] > 0)
    reader.refuse(is_untimed, "duration_ms", "it needs a value")
    known = frame["billing_mode"].count() if "billing_mode" in reader else 0
    template = "Counted {n:# event} with no known billingMode as billed to the capacity."
    context.tally.count(frame.height - known, "billing_mode_unknown", template)
    # An event has no end. A Spark slice ends at its `consumptionStartTime`.
    duration = (duration_ms.fill_null(0) * 1000).cast(pl.Int64)
    end = pl.max_horizontal(pl.col("^end$").to_physical(), pl.col("start").to_physical() + duration)
    return frame.with_columns(
        start=(end - duration).cast(TIME), end=end.cast(TIME), _begun="start", **_event_ids(reader)
    )


def summaries(reader: ChunkReader, context: Context) -> pl.DataFrame:
    fields = (*schema.USAGE_COLUMNS, "total")
    interactive, background, total = (common.divided(reader.number(name), 1000) for name in fields)
    frame = _table(reader).with_columns(
        common.size_cu(reader),
        interactive.fill_null((total - background).clip(0)),
        background.fill_null((total - interactive).clip(0)),
        # Microsoft says that events may always have zero for overage.
        common.divided(reader.number(schema.OVERAGE), 1000).replace(0, None),
        common.divided(reader.number(schema.THRESHOLD), 3_600_000).replace(0, None),
    )
    checks.require(frame, reader, schema.USAGE_COLUMNS)
    common.count_unbilled(reader, context)
    return frame


def states(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return the changes of state. The Metrics app's System Events are on the app's own clock."""
    frame = common.table(reader, always_utc="event" in reader.fields, but=("sku",))
    checks.require(frame, reader, ("at", "state"))
    unknown = ~frame["state"].cast(pl.String).str.contains(_STATES)
    template = "Took {n:# change} to a state that fabcore does not know as Active."
    context.tally.count(unknown.sum(), "state_unknown", template, Weight.WARNING)
    return frame
