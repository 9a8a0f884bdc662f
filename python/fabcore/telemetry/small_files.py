"""Many small exports typed as one table, since typing a chunk costs 10 ms however short it is.

The result is what each file gives alone. Where a cell's meaning could depend on the rest of its
file, or anything is wrong, the files are read one by one.
"""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from fabcore._files import Chunk, ChunkReader, Locale, Options, UnsettledError, stacked
from fabcore.errors import InputError
from fabcore.telemetry import checks
from fabcore.telemetry.formats import recognise
from fabcore.telemetry.parsed import Context, ParsedRows, Trust
from fabcore.telemetry.parsing import parse_rows

SMALL_BYTES = 1 << 19
FEWEST_FILES, MOST_FILES = 4, 256


class Export(NamedTuple):
    """A file read with others. `borrowed_order` is that of its dates, if only they show it."""

    part: ParsedRows
    locale: Locale
    borrowed_order: str | None


def likeness(chunks: list[Chunk]) -> object:
    """Return a key that is equal for files which can be typed together, or None."""
    if len(chunks) != 1 or not (chunk := chunks[0]).guards_formulas or chunk.frame.is_empty():
        return None
    return *chunk.frame.columns, chunk.doubts_points


def parsed_together(chunks: list[Chunk], options: Options) -> list[Export | None]:
    """Return an export for each chunk, or None for one to be read alone."""
    alone: list[Export | None] = [None] * len(chunks)
    if len(chunks) < FEWEST_FILES:
        return alone
    whole, locale, context = stacked(chunks), Locale.from_options(options), Context()
    whole = replace(whole, frame=whole.frame.rechunk(), rows=whole.rows.rechunk())
    try:
        [(kind, reader)] = recognise(whole, locale, options.columns, context.tally)
        if kind.holds != "operations" or kind.trust not in (Trust.EXPORT, Trust.CANONICAL):
            return alone
        # As plain text, the names of many parts can be joined again at little cost.
        rows = parse_rows(kind, reader, context).frame.cast({pl.Categorical: pl.String})
    except ValueError:  # bad input, or events of several types
        return alone
    if locale.used_other_rows or locale.saw_no_seconds or context.tally.caveats():
        return alone
    exports = []
    for chunk in chunks:
        frame, rows = rows[: chunk.frame.height], rows[chunk.frame.height :]
        own = replace(reader, chunk=chunk, locale=Locale.from_options(options))
        part = ParsedRows(
            kind, chunk.name, chunk.table, frame, checks.extent_of(frame, own, "start", "end")
        )
        exports.append(None if checks.is_too_regular(frame) else _export(part, own, locale))
    return exports


def _export(part: ParsedRows, own: ChunkReader, shared: Locale) -> Export | None:
    """Return the export, if its own dates are written as those of all the files."""
    borrowed_order = None
    try:
        own.require_time_of_day("start")
        own.time("start")
    except UnsettledError:
        borrowed_order = shared.date_order
    except InputError:
        return None
    locale = own.locale
    is_alike = locale.date_marks == shared.date_marks and not locale.saw_no_seconds
    if not is_alike or shared.date_order == "ymd":
        return None
    locale.saw_local_times = shared.saw_local_times
    return Export(part, locale, borrowed_order)
