"""CSV and its relatives. Every cell stays text, to be typed once its meaning is known."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from fabcore._files import bounds, text
from fabcore._files.chunk import Chunk, Vocabulary, distinct_headers, has_dotted_dates, quoted
from fabcore._native import columns as native
from fabcore.errors import InputError

_HEAD_BYTES = 1 << 18
_SURELY_THE_HEADER = 8  # known names in one row
_WITNESS_ROWS = 20
_PROBLEMS = {
    "encoding": text.MIXED_ENCODING,
    "quoting": "{file}, row {row}: broken quoting; close each quote, and double one inside a value",
    "extra_cell": "{file}, row {row}: got {cells} cells under {width} headers, with {extra} left"
    ' over; put quotes around a value that holds "{mark}"',
}


def _header(name: str, head: bytes, vocabulary: Vocabulary) -> tuple[str, list[str], int, int]:
    """Return the separator, and the likeliest header's names, its row, and where it ends."""
    lines, candidates = head.splitlines(keepends=True), []
    for separator in ",;\t|":
        decoded = (line.decode(errors="replace") for line in lines)
        reader = csv.reader(decoded, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # not with this separator
            for row, cells in enumerate(islice(reader, bounds.MAX_ROWS_ABOVE_HEADER + 1), 1):
                score = (*vocabulary.header_score(cells), -row, len(cells))
                header = separator, cells, row, sum(map(len, lines[: reader.line_num]))
                if score[0] >= _SURELY_THE_HEADER:
                    return header
                candidates += [(score, header)] if any(score[:2]) else []
    if not candidates:
        raise InputError(f"{name}: found no header row; export the table again")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def chunks(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    first = next(blocks)
    separator, cells, row, end = _header(name, first[:_HEAD_BYTES], vocabulary)
    headers, rest, chunk, cut_row = distinct_headers(cells), b"", None, None
    # Where cells are split at semicolons, the decimal mark is usually a comma, but not always.
    doubts_points = separator == ";"
    for block in chain([first[end:]], blocks, [None]):
        rest += block or b""
        while rest:
            split = native.split_rows(rest, ord(separator), len(headers), block is None)
            rows, row, rest = pl.Series(split.rows) + row + 1, row + split.count, rest[split.end :]
            if split.problem:
                code, count, extra = split.problem
                values: dict[str, Any] = {"file": name, "row": row + 1, "mark": separator}
                values |= {"cells": count, "width": len(headers), "extra": quoted(extra)}
                raise InputError(_PROBLEMS[code], code, **values)
            if not split.end:
                break
            if len(rows):
                frame = pl.DataFrame(
                    [*map(pl.Series.alias, map(pl.Series, split.columns), headers)]
                )
                doubts_points = doubts_points or (separator != "," and has_dotted_dates(frame))
                whole = Chunk(name, frame, rows, chunk.table if chunk else 0, doubts_points, True)
                *_, chunk = tables = list(whole.tables())
                yield from tables
                # A short last row is cut if its line is open, or the rows above are whole.
                *above, is_short = pl.Series(split.widths).tail(_WITNESS_ROWS) < frame.width
                is_cut = is_short and (block is None or (above and not any(above)))
                cut_row = rows[-1] if is_cut and rows[-1] in chunk.rows.tail(1) else None
        text.check_row_length(name, rest)
    if cut_row:
        problem = "the last row lacks cells, so the file is cut short; export or download it again"
        raise InputError(f"{name}, row {cut_row}: {problem}")
    if chunk is None:
        blank = pl.DataFrame(schema=dict.fromkeys(headers, pl.String))
        yield Chunk(name, blank, pl.Series(dtype=pl.UInt32))
