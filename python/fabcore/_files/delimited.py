"""CSV and its relatives. Every cell stays text, to be typed once its meaning is known."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from fabcore._files import bounds, headers_and_footers, numbers, text
from fabcore._files.chunk import Chunk, Vocabulary, distinct_headers, numbered, quoted
from fabcore._native import columns as native
from fabcore.errors import InputError

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 18
_SURELY_THE_HEADER = 8  # known names in one row
_MOST_LINES = 250_000


@dataclass(frozen=True)
class _Header:
    score: tuple[int, ...]
    separator: str
    names: list[str]
    row: int
    end_byte: int


def _header_candidates(head: bytes, separator: str, vocabulary: Vocabulary) -> Iterator[_Header]:
    lines = head.splitlines(keepends=True)
    reader = csv.reader(
        (line.decode(errors="replace") for line in lines),
        delimiter=separator,
        skipinitialspace=True,
    )
    try:
        for row, cells in enumerate(islice(reader, bounds.MAX_ROWS_ABOVE_HEADER + 1), 1):
            if any(cell.strip() for cell in cells):
                score = (*headers_and_footers.header_score(cells, vocabulary), -row, len(cells))
                end_byte = sum(map(len, lines[: reader.line_num]))
                yield _Header(score, separator, cells, row, end_byte)
                if score[0] >= _SURELY_THE_HEADER:
                    return
    except csv.Error:
        return  # not with this separator


def _find_header(name: str, head: bytes, vocabulary: Vocabulary) -> _Header:
    best = None
    for separator in _SEPARATORS:
        for candidate in _header_candidates(head, separator, vocabulary):
            if best is None or candidate.score > best.score:
                best = candidate
        if best and best.score[0] >= _SURELY_THE_HEADER:
            break
    if best is None:
        raise InputError(f"{name}: found no header row; export the table again")
    return replace(best, names=distinct_headers(best.names))


class _RowEnds:
    """Finds where rows end, and remembers how the rows up to there are quoted."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._regular_bytes: int | None = None

    def last(self, data: bytes) -> int:
        """Return the end of the last line that no quoted cell goes on from."""
        found = native.quoting(data, ord(self._separator))
        self._regular_bytes = found[0] if found else None
        return found[0] if found else _last_loose_row_end(self._separator, data)

    def are_regular(self, rows: bytes) -> bool:
        """Return whether every quote of the rows just cut off opens or closes a cell."""
        known, self._regular_bytes = self._regular_bytes, None
        if known == len(rows):
            return True
        found = native.quoting(rows, ord(self._separator))
        return bool(found and found[1])


def _last_loose_row_end(separator: str, data: bytes) -> int:
    # A quote opens a cell only at its start. Elsewhere it is a character, such as an inch mark.
    cell = rb'(?:^|%b) *(")[^"]*(?:""[^"]*)*("|\Z)' % re.escape(separator.encode())
    cells = re.finditer(cell, data, re.MULTILINE)
    at = np.array([edge for found in cells for edge in (found.start(1), found.start(2))])
    end = text.last_line_end(data)
    while end and (inside := int(np.searchsorted(at, end))) % 2:
        end = data.rfind(b"\n", 0, at[inside - 1]) + 1
    return end


def _is_cut(data: bytes, header: _Header) -> bool:
    """Return whether the last row lacks cells, where the others have them or its line is open."""
    body, mark, cuts = data.rstrip(b"\r\n"), header.separator.encode(), len(header.names) - 1
    before, _, last = body.rpartition(b"\n")
    if last.count(b'"') % 2 or re.sub(rb'"[^"]*"', b"", last).count(mark) >= cuts:
        return False
    others = [line for line in before[-_HEAD_BYTES:].split(b"\n")[-20:] if line.strip()]
    return body == data or bool(others and all(line.count(mark) >= cuts for line in others))


def _parse_fast(data: bytes, header: _Header) -> pl.DataFrame | None:
    # A header of our own fixes the width, whatever the first row looks like.
    top = header.separator.join(f"c{index}" for index in range(len(header.names))) + "\n"
    try:
        frame = pl.read_csv(top.encode() + data, separator=header.separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    frame.columns = header.names
    return frame


def _parse_leniently(name: str, data: bytes, header: _Header, first_row: int) -> pl.DataFrame:
    """For rows of uneven length and loose quoting, which polars refuses or misreads."""
    width = len(header.names)
    rows: list[list[str | None]] = []
    lines = io.StringIO(text.decoded(name, data).replace("\0", ""), newline="")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if extra := [cell for cell in cells[width:] if cell.strip()]:
                raise InputError(
                    f"{name}, row {first_row + len(rows)}: got {len(cells)} cells under {width}"
                    f" headers, with {quoted(extra[0])} left over; put quotes around a value that"
                    f' holds "{header.separator}"'
                )
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
    except csv.Error as error:
        raise InputError(
            f"{name}, row {first_row + len(rows)}: broken quoting ({error}); close each quote, and"
            " double a quote inside a value"
        ) from error
    return pl.DataFrame(rows, schema=dict.fromkeys(header.names, pl.String), orient="row")


def _with_bounded_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """An empty line is one byte here, and a whole row of cells once parsed."""
    for block in blocks:
        step = (
            _MOST_LINES
            if not block.isspace() and native.count_lines(block) > 4 * _MOST_LINES
            else len(block) + 1
        )
        yield from (block[start : start + step] for start in range(0, len(block), step))


def chunks(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    first = next(blocks)
    head = first[:_HEAD_BYTES]
    header = _find_header(name, head, vocabulary)
    body = _with_bounded_lines(chain([first[header.end_byte :]], blocks))
    row, table, has_rows, ending = header.row + 1, 0, False, None
    # Where cells are split at semicolons, the decimal mark is usually a comma, but not always.
    usual_decimal = None if header.separator == ";" else "."
    row_ends = _RowEnds(header.separator)
    for data in text.whole_rows(name, body, row_ends.last):
        is_regular = row_ends.are_regular(data)
        if data.isspace():
            row += data.count(b"\n")
            continue
        frame = _parse_fast(data, header) if is_regular else None
        if frame is None:
            frame = _parse_leniently(name, data, header, row)
        if usual_decimal and header.separator != "," and numbers.has_dotted_dates(frame):
            usual_decimal = None
        whole = Chunk(name, frame, numbered(row, frame.height), table, usual_decimal, True)
        if min(column.null_count() for column in frame):
            whole = whole.filter(
                frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            )
        ending = None
        for chunk in headers_and_footers.tables_in(whole):
            table = chunk.table
            if len(chunk.rows) and chunk.rows[-1] == whole.rows[-1]:
                ending = data, chunk.rows[-1]
            yield chunk
        row, has_rows = row + frame.height, True
    if ending and _is_cut(ending[0], header):
        raise InputError(
            f"{name}, row {ending[1]}: the last row lacks cells, so the file is cut short; export"
            " or download it again"
        )
    if not has_rows:
        empty = pl.DataFrame(schema=dict.fromkeys(header.names, pl.String))
        yield Chunk(name, empty, numbered(row, 0))
