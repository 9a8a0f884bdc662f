"""JSON lines, JSON documents, and JSON inside the cells of another table."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import msgspec
import polars as pl

from fabcore.errors import InputError
from fabcore.telemetry.tables import json_lines, records, text
from fabcore.telemetry.tables.piece import Piece, Vocabulary, is_envelope, numbered, quoted

_ARRAY_BATCH = 20_000


def pieces(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Piece]:
    first = next(blocks)
    blocks = chain([first], blocks)
    if _is_lines(first):
        yield from _lines(name, text.whole_rows(name, blocks), vocabulary)
        return
    records.check_depth(name, first)
    data = b"".join(blocks)
    # The values stay views of `data` until their batch is parsed.
    values = records.decode(name, data, msgspec.json.Decoder(msgspec.Raw).decode_lines)
    if len(values) == 1 and first.lstrip().startswith(b"["):
        values = records.decode(name, data, msgspec.json.Decoder(list[msgspec.Raw]).decode)
    if not values:
        yield Piece(name, pl.DataFrame(), numbered(1, 0))
    steps = range(0, len(values), _ARRAY_BATCH)
    yield from _lines(name, (_as_lines(values[at : at + _ARRAY_BATCH]) for at in steps), vocabulary)


def _as_lines(values: list[msgspec.Raw]) -> bytes:
    # Valid JSON has no NUL, and a line break only between tokens.
    return b"\0".join(values).replace(b"\n", b" ").replace(b"\0", b"\n")


def _is_lines(block: bytes) -> bool:
    """Whether a second value starts on the line after the first."""
    first, _, rest = block[: 1 << 24].lstrip().partition(b"\n")
    return first.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] not in (
        b"",
        b",",
        b"]",
        b"}",
    )


def _lines(name: str, chunks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Piece]:
    row, replies = 1, 0
    for data in chunks:
        ends = json_lines.line_ends(name, data, row.__add__)
        frame = json_lines.parse(data, ends, vocabulary)
        if frame is not None:
            yield Piece(name, frame, numbered(row, len(ends)))
        else:
            for piece in _exact(name, data, row, vocabulary):
                replies += piece.table
                yield replace(piece, table=replies) if piece.table else piece
        row += len(ends)


def _exact(name: str, data: bytes, first_row: int, vocabulary: Vocabulary) -> Iterator[Piece]:
    """Decode line by line. A line that wraps lists of records gives tables of its own."""
    values = [
        (row, records.decode(f"{name}, row {row}", line))
        for row, line in enumerate(data.split(b"\n"), first_row)
        if line.strip()
    ]
    search = records.Search(vocabulary)
    plain: list[tuple[int, Any]] = []
    for is_record, run in groupby(values, lambda entry: search.is_record(entry[1])):
        if is_record:
            plain += run
            continue
        for row, value in run:
            found = list(_wrapped(name, value, vocabulary))
            yield from found
            if not found:
                plain.append((row, value))
    if plain:
        rows, objects = map(list, zip(*plain, strict=True))
        records.require_objects(name, objects, rows)
        frame = records.to_frame(objects, vocabulary)
        yield Piece(name, frame, pl.Series(rows, dtype=pl.UInt32)[: frame.height])


def _wrapped(name: str, value: Any, vocabulary: Vocabulary) -> Iterator[Piece]:
    search = records.Search(vocabulary)
    tables = list(search.tables(value))
    error = search.errors[0] if search.errors else None
    if error and not tables:
        raise InputError(f"{name}: holds no rows, only the error {quoted(error, 300)}")
    for table in tables or [[]] * search.saw_empty_list:
        records.require_objects(name, table, range(1, len(table) + 1))
        frame = records.to_frame(table, vocabulary)
        yield Piece(name, frame, numbered(1, frame.height), table=1, cut_short=error)


def open_envelopes(piece: Piece, vocabulary: Vocabulary) -> Piece:
    """Replace a `data` column that holds JSON text by its fields."""
    for column in piece.frame:
        if not (is_envelope(column.name) and column.dtype in (pl.String, pl.Binary)):
            continue
        cells = column.cast(pl.String, strict=False).str.strip_chars()
        if not cells.str.starts_with("{").any():
            continue
        cells = cells.replace("", None).fill_null("{}").str.replace_all("\n", " ", literal=True)
        inner = _cells_to_frame(piece, column.name, cells, vocabulary)
        frame = piece.frame.drop(column.name)
        for field in inner:
            name = f"{column.name.strip()}.{field.name}"
            # Where only some rows hold their object as text, the others have these columns already.
            if name in frame.columns:
                field = frame[name].cast(pl.String).fill_null(field.cast(pl.String))
            frame = (
                frame.with_columns(field.alias(name))
                if frame.width
                else field.alias(name).to_frame()
            )
        return open_envelopes(replace(piece, frame=frame), vocabulary)
    return piece


def _cells_to_frame(
    piece: Piece, header: str, cells: pl.Series, vocabulary: Vocabulary
) -> pl.DataFrame:
    data = cells.str.join("\n").cast(pl.Binary).item()
    ends = json_lines.line_ends(piece.name, data, piece.rows.item)
    frame = json_lines.parse(data, ends, vocabulary)
    if frame is not None:
        return frame
    objects = [
        records.decode(f"{piece.name}, row {row}, column {header.strip()}", line)
        for row, line in zip(piece.rows, data.split(b"\n"), strict=True)
    ]
    records.require_objects(piece.name, objects, piece.rows)
    return records.to_frame(objects, vocabulary)
