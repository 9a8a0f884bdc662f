"""Many small exports typed as one table, since typing a chunk costs 10 ms however short it is.

The result is what each file gives alone. Where a cell's meaning could depend on the rest of its
file, or anything is wrong, the files are read one by one.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fabcore._files import Chunk, ChunkReader, Locale, UnsettledError, stacked
from fabcore.errors import InputError
from fabcore.telemetry import checks
from fabcore.telemetry.formats import recognise
from fabcore.telemetry.parsed import Context, ParsedRows, Trust
from fabcore.telemetry.parsing import parse_rows

SMALL_BYTES = 1 << 19
FEWEST_FILES, MOST_FILES = 4, 256


def typed_together(files: list[tuple[Locale, Chunk]]) -> Iterator[ParsedRows | None]:
    """Yield each file's rows, or None for one to be read alone. Yield nothing if all are."""
    if len(files) < FEWEST_FILES:
        return
    shared, context = Locale.from_options(files[0][0].options), Context()
    whole = stacked([chunk for _, chunk in files])
    try:
        [(kind, reader)] = recognise(whole, shared, shared.options.columns, context.tally)
        if kind.holds != "operations" or kind.trust not in (Trust.EXPORT, Trust.CANONICAL):
            return
        # As plain text, the names of many parts can be joined again at little cost.
        rows = parse_rows(kind, reader, context).frame.cast({pl.Categorical: pl.String})
    except ValueError:  # bad input, or events of several types
        return
    if shared.used_other_rows or shared.saw_no_seconds or context.tally.caveats():
        return
    for locale, chunk in files:
        frame, rows = rows[: chunk.frame.height], rows[chunk.frame.height :]
        own = replace(reader, chunk=chunk, locale=locale)
        part = ParsedRows(kind, chunk.name, chunk.table, frame, checks.edges(frame, own))
        yield part if not checks.is_too_regular(frame) and _has_like_dates(own, shared) else None


def _has_like_dates(own: ChunkReader, shared: Locale) -> bool:
    """Return whether a file writes dates as all do. If so, it may borrow their order."""
    locale, is_in_doubt = own.locale, False
    try:
        own.require_time_of_day("start")
        own.time("start")
    except InputError as error:
        if not (is_in_doubt := isinstance(error, UnsettledError)):
            return False
    is_alike = locale.date_marks == shared.date_marks and not locale.saw_no_seconds
    if is_alike := is_alike and shared.date_order != "ymd":
        locale.date_order = shared.date_order
        locale.is_order_borrowed |= is_in_doubt
        locale.saw_local_times = shared.saw_local_times
    return is_alike
