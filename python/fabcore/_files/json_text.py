"""JSON lines, JSON documents, and JSON inside the cells of another table."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from fabcore._files import json_lines, records, text
from fabcore._files.chunk import Chunk, Vocabulary, is_envelope, numbered, quoted
from fabcore.errors import InputError

_ARRAY_BATCH = 20_000


def chunks(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    first = next(blocks)
    blocks = chain([first], blocks)
    if _is_lines(first):
        yield from _lines(name, text.whole_rows(name, blocks), vocabulary)
        return
    records.check_depth(name, first)
    whole = io.BytesIO()
    whole.writelines(blocks)
    data = whole.getvalue()
    # The values stay views of `data` until their batch is parsed.
    values = records.decode(name, data, msgspec.json.Decoder(msgspec.Raw).decode_lines)
    if len(values) == 1 and first.lstrip().startswith(b"["):
        values = records.decode(name, data, msgspec.json.Decoder(list[msgspec.Raw]).decode)
    if not values:
        yield Chunk(name, pl.DataFrame(), numbered(1, 0))
    steps = range(0, len(values), _ARRAY_BATCH)
    yield from _lines(name, (_as_lines(values[at : at + _ARRAY_BATCH]) for at in steps), vocabulary)


def _as_lines(values: list[msgspec.Raw]) -> bytes:
    # Valid JSON has no NUL, and a line break only between tokens.
    return b"\0".join(values).replace(b"\n", b" ").replace(b"\0", b"\n")


def _is_lines(block: bytes) -> bool:
    """Whether a second value starts on the line after the first."""
    first, _, rest = block.lstrip()[: block.find(b"\n", 100) + 1000].partition(b"\n")
    return first.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] not in (
        b"",
        b",",
        b"]",
        b"}",
    )


def _lines(name: str, chunks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    """A line that wraps lists of records, as an API's reply does, gives tables of its own."""
    row, table, parser = 1, 0, json_lines.Parser(vocabulary)
    for data in chunks:
        if data.isspace():
            row += data.count(b"\n")
            continue
        lines = parser.parse(data, partial(_row_place, name, row))
        unknown = []
        for index, value in lines.others:
            found = list(_wrapped(name, value, vocabulary))
            for chunk in found:
                table += 1
                yield replace(chunk, table=table)
            if not found and not (isinstance(value, dict) and "FrameType" in value):
                records.require_objects(name, [value], [row + index])
                unknown.append((index, value))
        if unknown:
            lines.add(unknown, vocabulary)
        if lines.frames:
            indexes, frame = lines.joined()
            yield Chunk(name, frame, indexes + row)
        row += lines.count


def _row_place(name: str, first_row: int, index: int) -> str:
    return f"{name}, row {first_row + index}"


def _wrapped(name: str, value: Any, vocabulary: Vocabulary) -> Iterator[Chunk]:
    search = records.Search(vocabulary)
    tables = list(search.tables(value))
    error = search.errors[0] if search.errors else None
    if error and not tables:
        raise InputError(f"{name}: holds no rows, only the error {quoted(error, 300)}")
    for table in tables or ([[]] if search.saw_empty_list else []):
        records.require_objects(name, table, range(1, len(table) + 1))
        frame = records.to_frame(table, vocabulary)
        yield Chunk(name, frame, numbered(1, frame.height), cut_short=error)


def open_envelopes(chunk: Chunk, parser: json_lines.Parser) -> Chunk:
    """Replace a `data` column that holds JSON text by its fields."""
    for column in chunk.frame:
        if not (is_envelope(column.name) and column.dtype in (pl.String, pl.Binary)):
            continue
        cells = column.cast(pl.String, strict=False)
        if not any(some.str.contains(r"^\s*\{").any() for some in (cells.head(1), cells)):
            continue
        inner = _cells_to_frame(chunk, column.name.strip(), cells, parser)
        columns = {other.name: other for other in chunk.frame if other.name != column.name}
        for field in inner:
            name = f"{column.name.strip()}.{field.name}"
            # Where only some rows hold their object as text, the others have these columns already.
            if name in columns:
                field = columns[name].cast(pl.String).fill_null(field.cast(pl.String))
            columns[name] = field.alias(name)
        return open_envelopes(replace(chunk, frame=pl.DataFrame(list(columns.values()))), parser)
    return chunk


def _cells_to_frame(
    chunk: Chunk, header: str, cells: pl.Series, parser: json_lines.Parser
) -> pl.DataFrame:
    lines = parser.parse(
        cells, lambda index: f"{chunk.name}, row {chunk.rows[index]}, column {header}"
    )
    if lines.others:
        rows = (chunk.rows[index] for index, _ in lines.others)
        records.require_objects(chunk.name, [value for _, value in lines.others], rows)
        lines.add(lines.others, parser.vocabulary)
    return lines.joined()[1]
