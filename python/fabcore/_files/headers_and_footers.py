"""What people and spreadsheets put around a table: titles, empty rows, totals and footers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from fabcore._files.chunk import Chunk, Vocabulary, is_envelope

_TOTAL = r"(?i)^\s*((grand|sub) ?)?(totals?|totale|totaal|total general|gesamt|summe|sum):?\s*$"
_FOOTER = r"(?i)^\s*(applied filters|no filters applied)"
_COMMENT = r"^\s*(```|#)"
_TIME = r"^\d.{4,20}\d:\d\d"
_CUT = r"(?i)^\s*exported data (exceeded|limited)"
# Beside the word "Total", a total row has only figures. A workspace may be called "Total" too.
_FIGURE = r"^[-+]?[\d\s.,'%]*([eE][-+]?\d+)?$"


def header_score(row: Sequence[str | None], vocabulary: Vocabulary) -> tuple[int, int]:
    """Return how much a row looks like the header: by its known names, or else its width."""
    cells = [cell for cell in row if cell and cell.strip() and len(cell) < 200]
    known = vocabulary.count(cells) + 2 * any(map(is_envelope, cells))
    # One known word may be a value, such as "Background".
    return (known, 0) if known > 1 else (0, len(cells))


def _suspects(frame: pl.DataFrame, header: str) -> pl.DataFrame:
    """Return the rows that may not be data, found by their first and last cells alone."""
    text = [column for column in frame if column.dtype == pl.String]
    first, last = text[0], text[-1]
    for forward, backward in zip(text[1:], text[-2::-1], strict=True):
        first = first.fill_null(forward) if first.null_count() else first
        last = last.fill_null(backward) if last.null_count() else last
    odd = f"{_FOOTER}|{_COMMENT}|{_CUT}|^\\s*$|{_TOTAL}"
    is_suspect = first.str.contains(odd) | last.str.contains(odd)
    is_suspect |= first.str.contains(header, literal=True)
    # A subtotal has its group's name first.
    for column in text[1:3]:
        is_suspect |= column.eq_missing("Total")
    return frame.with_row_index().filter(is_suspect.fill_null(True))


def _odd_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return the `index` of each row that is not data, `what` it is instead, and its `text`."""
    headers = [name.strip() for name in table.columns]
    frame = pl.DataFrame(column.alias(f"c{at}") for at, column in enumerate(table))
    rows = _suspects(frame, next(filter(None, headers), ""))
    if rows.is_empty():
        return rows
    cells = [pl.col(name).cast(pl.String).str.strip_chars().fill_null("") for name in frame.columns]

    def some_cell(pattern: str) -> pl.Expr:
        return pl.any_horizontal(cell.str.contains(pattern) for cell in cells)

    filled = pl.sum_horizontal(cell != "" for cell in cells)
    is_sparse = (filled == 1) | ((filled * 2 <= len(cells)) & ~some_cell(_TIME))
    is_figures = pl.all_horizontal(cell.str.contains(f"{_FIGURE}|{_TOTAL}") for cell in cells)
    after_name = (cell.str.contains(f"{_FIGURE}|{_TOTAL}") for cell in cells[1:])
    is_subtotal = pl.all_horizontal(True, *after_name) & ~some_cell(_TIME) & (filled < len(cells))
    # The total of a matrix may also have a word, such as the billing type "Both".
    is_unnamed = pl.all_horizontal(len(cells) > 3, *(cell == "" for cell in cells[1:3]))
    is_subtotal |= cells[0].str.contains(_TOTAL) & is_unnamed & ~some_cell(_TIME)
    is_header = pl.all_horizontal(
        cell.str.strip_chars("\ufeff") == name for cell, name in zip(cells, headers, strict=True)
    )
    what = (
        pl.when(filled == 0)
        .then(pl.lit("empty row"))
        .when(is_sparse & some_cell(_CUT))
        .then(pl.lit("cut"))
        .when((is_sparse & some_cell(_FOOTER)) | ((filled == 1) & some_cell(_COMMENT)))
        .then(pl.lit("footer row"))
        .when(some_cell(_TOTAL) & (is_figures | is_subtotal | is_sparse))
        .then(pl.lit("total row"))
        .when(is_header)
        .then(pl.lit("repeated header"))
    )
    return rows.select("index", what=what, text=pl.concat_str(cells)).drop_nulls("what")


def tables_in(chunk: Chunk) -> Iterator[Chunk]:
    """Yield the chunk less the rows that are not data. A repeated header starts a new table."""
    frame = chunk.frame.cast({pl.Enum: pl.String}) if pl.Enum in chunk.frame.dtypes else chunk.frame
    if frame.is_empty() or pl.String not in frame.dtypes:
        yield chunk
        return
    odd = _odd_rows(frame)
    if odd.is_empty():
        yield chunk
        return
    skipped = Counter(odd["what"].replace("cut", "footer row").to_list())
    cut = odd.filter(pl.col("what") == "cut")["text"]
    keep = pl.repeat(True, frame.height, eager=True).scatter(odd["index"], False)
    starts = [0, *odd.filter(pl.col("what") == "repeated header")["index"], frame.height]
    for number, (start, stop) in enumerate(pairwise(starts)):
        stored = chunk.stored_numbers
        yield replace(
            chunk,
            frame=frame[start:stop],
            rows=chunk.rows[start:stop],
            stored_numbers=None if stored is None else stored[start:stop],
            table=chunk.table + number,
            skipped=Counter() if number else skipped,
            cut_short=cut[0] if len(cut) else chunk.cut_short,
        ).filter(keep[start:stop])
