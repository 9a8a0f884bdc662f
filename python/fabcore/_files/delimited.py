"""CSV and its relatives. Every cell stays text, to be typed once its meaning is known."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import polars as pl

from fabcore._files import bounds, headers_and_footers, numbers, text
from fabcore._files.chunk import Chunk, Vocabulary, distinct_headers, numbered, quoted
from fabcore._native import columns as native
from fabcore.errors import InputError

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 18
_SURELY_THE_HEADER = 8  # known names in one row
_WITNESS_ROWS = 20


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


def _splits(
    name: str, blocks: Iterator[bytes], header: _Header
) -> Iterator[tuple[native.Split, bool]]:
    """Yield the rows in runs, each with whether its last line is left open."""
    rest = b""
    for block in chain(blocks, [None]):
        rest += block or b""
        while rest:
            split = native.split_rows(rest, ord(header.separator), len(header.names), block is None)
            yield split, block is None
            if not split.end:
                break
            rest = rest[split.end :]
        text.check_row_length(name, rest)


def _refusal(name: str, row: int, header: _Header, problem: tuple[str, int, str]) -> InputError:
    kind, cells, extra = problem
    if kind == "encoding":
        return text.mixed_encoding(name)
    if kind == "quoting":
        advice = "close each quote, and double a quote inside a value"
        return InputError(f"{name}, row {row}: broken quoting; {advice}")
    return InputError(
        f"{name}, row {row}: got {cells} cells under {len(header.names)} headers, with"
        f' {quoted(extra)} left over; put quotes around a value that holds "{header.separator}"'
    )


def chunks(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    first = next(blocks)
    header = _find_header(name, first[:_HEAD_BYTES], vocabulary)
    row, chunk, cut_row = header.row + 1, None, None
    # Where cells are split at semicolons, the decimal mark is usually a comma, but not always.
    usual_decimal = None if header.separator == ";" else "."
    for split, is_open in _splits(name, chain([first[header.end_byte :]], blocks), header):
        rows, row = pl.Series(split.rows) + row, row + split.count
        if split.problem:
            raise _refusal(name, row, header, split.problem)
        if rows.is_empty():
            continue
        frame = pl.DataFrame(dict(zip(header.names, map(pl.Series, split.columns), strict=True)))
        if usual_decimal and header.separator != "," and numbers.has_dotted_dates(frame):
            usual_decimal = None
        whole = Chunk(name, frame, rows, chunk.table if chunk else 0, usual_decimal, True)
        for chunk in headers_and_footers.tables_in(whole):
            yield chunk
        # A last row that lacks cells is cut if its line is open, or the rows above have them all.
        *above, last = pl.Series(split.widths).tail(_WITNESS_ROWS) < frame.width
        is_data = bool(chunk and rows[-1] in chunk.rows.tail(1))
        cut_row = rows[-1] if is_data and last and (is_open or (above and not any(above))) else None
    if cut_row:
        raise InputError(
            f"{name}, row {cut_row}: the last row lacks cells, so the file is cut short; export"
            " or download it again"
        )
    if chunk is None:
        empty = pl.DataFrame(schema=dict.fromkeys(header.names, pl.String))
        yield Chunk(name, empty, numbered(row, 0))
