"""One chunk through its format's reader and the validation."""

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry import checks
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, Context, Format, ParsedRows


def parse_rows(found: Format, reader: ChunkReader, context: Context, source: str) -> ParsedRows:
    """Read and validate one chunk."""
    for name in ("start", "timepoint") if found.holds in ("operations", "series") else ():
        reader.require_time_of_day(name)
    frame, extent = found.read(reader, context), None
    if found.holds == "operations":
        frame = checks.operations(frame, reader).with_columns(reader.chunk.rows.alias(LINE))
        extent = checks.extent_of(frame, reader, "start", "end")
        if reader.locale.saw_no_seconds:
            frame = frame.with_columns((pl.col("start").dt.second() == 0).alias(TO_THE_MINUTE))
    elif found.holds in ("series", "carryforward"):
        frame = checks.series(frame, reader)
        extent = checks.extent_of(frame, reader, "timepoint", "timepoint")
        if reader.locale.saw_no_seconds:
            repeats = frame.select(pl.col("^(capacity|timepoint)$")).is_duplicated()
            advice = "the seconds are lost, as when Excel saves a CSV; use the file as exported"
            reader.refuse(repeats, "timepoint", advice)
    elif found.holds == "breakdown":
        context.tally.add(len(reader), "row", "Left out {} of usage by workload, which repeat it.")
    elif found.holds == "totals":
        frame = checks.totals(frame, reader)
    return ParsedRows(found, source, reader.chunk.table, frame, extent)
