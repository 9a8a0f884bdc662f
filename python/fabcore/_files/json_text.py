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
        yield from _lines(name, text.whole_lines(name, blocks), vocabulary)
        return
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
    """Return whether a second value starts on the line after the first."""
    first, _, rest = block.lstrip()[: block.find(b"\n", 100) + 1000].partition(b"\n")
    return first.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] not in (
        b"",
        b",",
        b"]",
        b"}",
    )


def _lines(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    """Yield the lines' records. A line that wraps lists of them gives tables of its own."""
    row, table, parser = 1, 0, json_lines.Parser(vocabulary)
    for data in blocks:
        if data.isspace():
            row += data.count(b"\n")
            continue
        place, pulled = partial(_row_place, name, row), parser.pull(data, records.FEWEST_FIELDS)
        if pulled.others:
            lines = data.split(b"\n")
            for index, line in pulled.others:
                value = records.decode(place(index), line)
                is_record = records.is_record(value, vocabulary)
                tables = [] if is_record else list(_wrapped(name, value, parser))
                for chunk in tables:
                    yield replace(chunk, table=(table := table + 1))
                if tables or (isinstance(value, dict) and "FrameType" in value):
                    lines[index] = b" "
            pulled = parser.objects(b"\n".join(lines), place)
        if len(pulled.taken):
            yield Chunk(name, parser.frame(pulled), pl.Series(pulled.taken) + row)
        row += pulled.count


def _row_place(name: str, first_row: int, index: int) -> str:
    return f"{name}, row {first_row + index}"


def _wrapped(name: str, value: Any, parser: json_lines.Parser) -> Iterator[Chunk]:
    search = records.Search(parser.vocabulary)
    tables = list(search.tables(value))
    error = search.errors[0] if search.errors else None
    if error and not tables:
        raise InputError(f"{name}: holds no rows, only the error {quoted(error, 300)}")
    for table in tables or ([[]] if search.saw_empty_list else []):
        frame = parser.decoded(table, partial(_row_place, name, 1))
        yield Chunk(name, frame, numbered(1, frame.height), cut_short=error)


def open_envelopes(chunk: Chunk, parser: json_lines.Parser) -> Chunk:
    """Return the chunk with the fields of a `data` column of JSON text in its place."""
    for column in chunk.frame:
        if not (is_envelope(column.name) and column.dtype in (pl.String, pl.Binary)):
            continue
        cells = column.cast(pl.String, strict=False)
        if not any(some.str.contains(r"^\s*\{").any() for some in (cells.head(1), cells)):
            continue
        inner = parser.frame(
            parser.objects(cells, partial(_cell_place, chunk, column.name.strip()))
        )
        columns = {other.name: other for other in chunk.frame if other.name != column.name}
        for field in inner:
            name = f"{column.name.strip()}.{field.name}"
            # Where only some rows hold their object as text, the others have these columns already.
            if name in columns:
                field = columns[name].cast(pl.String).fill_null(field.cast(pl.String))
            columns[name] = field.alias(name)
        return open_envelopes(replace(chunk, frame=pl.DataFrame(list(columns.values()))), parser)
    return chunk


def _cell_place(chunk: Chunk, header: str, index: int) -> str:
    return f"{chunk.name}, row {chunk.rows[index]}, column {header}"
