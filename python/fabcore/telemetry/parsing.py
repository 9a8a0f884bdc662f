"""One chunk through its format's reader and the validation."""

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader
from fabcore.telemetry import checks
from fabcore.telemetry.clock_changes import in_repeated_hour
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, Context, Format, ParsedRows

_SERIES = ("series", "carryforward", "sizes")


def parse_rows(kind: Format, reader: ChunkReader, context: Context, source: str = "") -> ParsedRows:
    """Return one chunk's rows in the schema's columns, or raise for the first bad one."""
    locale, holds = reader.locale, kind.holds
    for name in ("start", "timepoint") if holds in ("operations", "series") else ():
        reader.require_time_of_day(name)
    frame = kind.read(reader, context)
    if locale.saw_repeated_hour:
        frame = in_repeated_hour(frame, str(locale.options.zone), context.tally)
    if holds == "operations":
        frame = checks.operations(frame, reader).with_columns(reader.chunk.rows.alias(LINE))
        if locale.saw_no_seconds:
            frame = frame.with_columns((pl.col("start").dt.second() == 0).alias(TO_THE_MINUTE))
    elif holds in _SERIES:
        frame = checks.series(frame, reader)
        if locale.saw_no_seconds and holds != "sizes":
            repeats = frame.select(pl.col("^(capacity|timepoint)$")).is_duplicated()
            advice = "the seconds are lost, as when Excel saves a CSV; use the file as exported"
            reader.refuse(repeats, "timepoint", advice)
    elif holds == "breakdown":
        template = "Left out {n:# row} of usage by workload, which repeat it."
        context.tally.count(len(reader), "usage_by_workload", template)
    elif holds == "totals":
        checks.require(frame, reader, ["cu_seconds"])
        checks.check_amount(frame["cu_seconds"], reader, limits.MAX_CU_SECONDS, "CU-seconds")
    edges = checks.edges(frame, reader) if holds in ("operations", *_SERIES) else ()
    return ParsedRows(kind, source or reader.chunk.name, reader.chunk.table, frame, edges)
