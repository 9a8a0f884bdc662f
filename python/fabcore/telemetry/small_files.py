"""Many small exports read as one table, since typing a chunk costs 10 ms however short it is.

The result is what each file gives alone. Where a cell's meaning could depend on the rest of its
file, or anything is wrong, the files are read one by one.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from fabcore._files import Chunk, Locale, Options, Source, chunks_of, stacked
from fabcore.errors import InputError
from fabcore.telemetry import checks
from fabcore.telemetry.formats import recognise, vocabulary
from fabcore.telemetry.parsed import Context, ParsedRows, Trust
from fabcore.telemetry.parsing import parse_rows

_SMALL_BYTES = 1 << 19
_WINDOW_BYTES = 64 << 20
FEWEST_FILES = 8


@dataclass(frozen=True)
class Export:
    """A file read with others. `borrowed_order` is that of its dates, if only they show it."""

    chunk: Chunk
    part: ParsedRows
    locale: Locale
    borrowed_order: str | None


def read_together(sources: list[Source], options: Options) -> Iterator[Export | list[Chunk]]:
    """Yield for each source its export, or else its chunks, which are none if it is yet unread."""
    window: list[list[Chunk]] = []
    held_bytes = 0
    for source in sources:
        is_small = len(sources) >= FEWEST_FILES and source.size_bytes <= _SMALL_BYTES
        window.append(chunks := _chunks(source, options) if is_small else [])
        held_bytes += sum(int(chunk.frame.estimated_size()) for chunk in chunks)
        if held_bytes >= _WINDOW_BYTES:
            yield from _read_window(window, options)
            window, held_bytes = [], 0
    yield from _read_window(window, options)


def _chunks(source: Source, options: Options) -> list[Chunk]:
    """Return a file's only chunk. Any other source, and any error, waits for its turn."""
    if not (source.path and source.path.is_file()):
        return []
    chunks = chunks_of(source, vocabulary(options.columns))
    try:
        first, second = next(chunks, None), next(chunks, None)
    except InputError:
        return []
    return [first] if first and not second else []


def _read_window(window: list[list[Chunk]], options: Options) -> list[Export | list[Chunk]]:
    alike = defaultdict(list)
    for number, chunks in enumerate(window):
        for chunk in chunks:
            is_text = all(dtype == pl.String for dtype in chunk.frame.dtypes)
            if is_text and chunk.frame.height and chunk.stored_numbers is None:
                key = (*chunk.frame.columns, chunk.usual_decimal, chunk.guards_formulas)
                alike[key].append(number)
    found: list[Export | list[Chunk]] = list(window)
    for numbers in alike.values():
        if len(numbers) >= FEWEST_FILES:
            exports = _exports([window[number][0] for number in numbers], options)
            for number, export in zip(numbers, exports, strict=False):
                found[number] = export or window[number]
    return found


def _exports(chunks: list[Chunk], options: Options) -> Iterator[Export | None]:
    """Yield an export for each chunk, None for one to be read alone, or nothing if all are."""
    whole, locale, context = stacked(chunks), Locale.from_options(options), Context()
    whole = replace(whole, frame=whole.frame.rechunk(), rows=whole.rows.rechunk())
    try:
        formats = list(recognise(whole, locale, options.columns, context.tally))
        if len(formats) != 1:
            return
        [(found, reader)] = formats
        if found.holds != "operations" or found.trust not in (Trust.EXPORT, Trust.CANONICAL):
            return
        rows = parse_rows(found, reader, context, whole.name).frame
    except InputError:
        return
    has_doubtful_points = whole.usual_decimal is None and locale.decimal_by_header
    if locale.used_other_rows or has_doubtful_points or context.tally.sentences():
        return
    # As plain text, the names of many parts can be joined again at little cost.
    rows, first = rows.cast({pl.Categorical: pl.String}), 0
    dates, locale.telling_dates = locale.telling_dates, None
    days = months = None
    if dates is not None:
        days, months = dates.dt.day().to_numpy(), dates.dt.month().to_numpy()
    for chunk in chunks:
        own = slice(first, first := first + chunk.frame.height)
        frame = rows.slice(own.start, chunk.frame.height)
        extent = checks.extent_of(frame, replace(reader, chunk=chunk), "start", "end")
        part = ParsedRows(found, chunk.name, chunk.table, frame, extent)
        if checks.is_too_regular(frame):
            yield None
        elif days is None or (days[own] > 12).any():
            yield Export(chunk, part, replace(locale), None)
        elif months is not None and (days[own] != months[own]).any():
            yield Export(chunk, part, replace(locale, date_order=None), locale.date_order)
        else:
            yield None
