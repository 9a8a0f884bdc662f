"""What people and spreadsheets put around a table: titles, empty rows, totals and footers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from fabcore.telemetry.tables.piece import Piece, Vocabulary, is_envelope

_TOTAL = r"(?i)^\s*((grand|sub) ?)?(totals?|totale|totaal|total general|gesamt|summe|sum):?\s*$"
_FOOTER = r"(?i)^\s*(applied filters|no filters applied|filters applied|```|#)"
_CUT = r"(?i)^\s*exported data (exceeded|limited)"
# Beside the word "Total", a total row has only figures. A workspace may be called "Total" too.
_FIGURE = r"^[-+]?[\d\s.,'%]*([eE][-+]?\d+)?$"


def header_score(row: Sequence[str | None], vocabulary: Vocabulary) -> int:
    """How much a row looks like the header."""
    cells = [cell for cell in row if cell and len(cell) < 200]
    return vocabulary.count(cells) + any(map(is_envelope, cells))


def _odd_rows(frame: pl.DataFrame, header: str) -> pl.DataFrame:
    """Classify the rows that may not be data. A short or blank cell gives most of them away."""
    text = [pl.col(name) for name, dtype in frame.schema.items() if dtype == pl.String]
    first = pl.coalesce(text)
    suspect = (
        first.is_null()
        | first.str.contains(f"{_FOOTER}|{_CUT}|^\\s*$|{_TOTAL}")
        | first.str.contains(header, literal=True)
        | pl.coalesce(text[::-1]).str.contains(_TOTAL)
    )
    rows = frame.with_row_index("\0index").filter(suspect.fill_null(True))
    cells = [pl.col(name).cast(pl.String).str.strip_chars().fill_null("") for name in frame.columns]
    filled = pl.sum_horizontal(cell != "" for cell in cells)
    joined = pl.concat_str(cells)
    is_total = pl.any_horizontal(cell.str.contains(_TOTAL) for cell in cells) & pl.all_horizontal(
        cell.str.contains(f"{_FIGURE}|{_TOTAL}") for cell in cells
    )
    named = [(cell, name.strip()) for cell, name in zip(cells, frame.columns, strict=True)]
    is_header = pl.all_horizontal(cell.str.strip_chars("\ufeff") == name for cell, name in named)
    what = (
        pl.when(filled == 0)
        .then(pl.lit("empty row"))
        .when((filled == 1) & joined.str.contains(_CUT))
        .then(pl.lit("cut"))
        .when((filled == 1) & joined.str.contains(_FOOTER))
        .then(pl.lit("footer row"))
        .when(is_total)
        .then(pl.lit("total row"))
        .when(is_header)
        .then(pl.lit("repeated header"))
    )
    return rows.select(index="\0index", what=what, text=joined).drop_nulls("what")


def tables_in(piece: Piece) -> Iterator[Piece]:
    """Drop the rows that are not data. A repeated header starts the next table."""
    frame = piece.frame
    if frame.is_empty() or pl.String not in frame.dtypes:
        yield piece
        return
    odd = _odd_rows(frame, next((name.strip() for name in frame.columns if name.strip()), ""))
    if odd.is_empty():
        yield piece
        return
    skipped = Counter(odd["what"].replace("cut", "footer row").to_list())
    cut = odd.filter(pl.col("what") == "cut")["text"]
    keep = pl.repeat(True, frame.height, eager=True).scatter(odd["index"], False)
    starts = [0, *odd.filter(pl.col("what") == "repeated header")["index"], frame.height]
    for number, (start, stop) in enumerate(pairwise(starts)):
        stored = piece.stored_numbers
        yield replace(
            piece,
            frame=frame[start:stop],
            rows=piece.rows[start:stop],
            stored_numbers=None if stored is None else stored[start:stop],
            table=piece.table + number,
            skipped=Counter() if number else skipped,
            cut_short=cut[0] if len(cut) else piece.cut_short,
        ).filter(keep[start:stop])
