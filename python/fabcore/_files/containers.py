"""A source as chunks of tables. The first bytes, not the extension, say what a file is."""

import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import polars as pl

from fabcore._files import bounds, delimited, json_text, text
from fabcore._files.chunk import Chunk, Vocabulary, is_envelope, joined, numbered, split_header
from fabcore._files.delta import open_delta
from fabcore._files.sources import Source, is_delta, partitions, reading
from fabcore._files.tables import ParquetTable, Table
from fabcore._native import columns as native
from fabcore.errors import InputError

_PARQUET_MAGIC = b"PAR1"
_JSON_START = re.compile(rb'\s*(?:(?://|```).*\s+)?(\{|\[\s*[\[{\]"\d]|\[\s*$)')


def chunks_of(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object] = int
) -> Iterator[Chunk]:
    """Yield a source's rows in bounded chunks. `on_bytes` hears how much of the file is read."""
    parser, tables = json_text.Parser(vocabulary), tables_of(source, bounds.CHUNK_ROWS)
    with reading(source.name):
        for done, table in enumerate(tables, 1):
            yield from map(parser.open_envelopes, _typed_chunks(table, vocabulary))
            on_bytes(source.size_bytes * done // len(tables))
        if source.path and not tables:
            chunks = _file_chunks(source.name, source.path, vocabulary, on_bytes)
            yield from joined(map(parser.open_envelopes, chunks))


def tables_of(source: Source, rows: int) -> list[Table]:
    """Return a frame, Parquet or Delta in tables of about so many rows. Other files give none."""
    held: Any = source.frame
    with reading(source.name):
        if source.path and is_delta(source.path):
            held = open_delta(source.name, source.path)
        elif source.path and source.path.is_file():  # a pipe cannot be read twice
            with source.path.open("rb") as file:
                magic = file.read(4)
            is_parquet = magic == _PARQUET_MAGIC if magic else source.path.suffix == ".parquet"
            held = [source.path] if is_parquet else None
        if isinstance(held, pl.DataFrame):
            flat = pl.DataFrame({leaf.name: leaf for own in held for leaf in _unnested(own)})
            offsets = range(0, max(held.height, 1), rows)
            return [Table(source.name, flat.slice(at, rows), at + 1) for at in offsets]
        return [
            ParquetTable(source.name, run, values)
            for values, paths in groupby(held or (), partitions)
            for run in native.parquet_runs([path.absolute() for path in paths], rows)
        ]


def _unnested(column: pl.Series) -> list[pl.Series]:
    """Return a column, or for a struct its fields, named by their path."""
    if column.dtype != pl.Struct:
        return [column]
    fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
    return [leaf for field in fields for leaf in _unnested(field)]


def _typed_chunks(table: Table, vocabulary: Vocabulary) -> Iterable[Chunk]:
    has_envelope = any(split_header(header)[0] == "data" for header in table.schema)
    known = [header for header in table.schema if header in vocabulary or is_envelope(header)]
    headers = known if len(known) > bounds.FEW_KNOWN_COLUMNS else list(table.schema)
    # An envelope's own time is only when it was sent, and is dear to decode.
    headers = [header for header in headers if header != "time" or not has_envelope]
    form = "cheapest" if table.height >= bounds.CODED_FROM_ROWS else "plain"
    columns = table.read(dict.fromkeys(headers, form))
    frame = pl.DataFrame([column.as_enum() for column in columns.values()])
    chunk = Chunk(table.name, frame, numbered(table.first_row, frame.height))
    # A frame made from an export still has its total row and footer, and so has gaps.
    is_flat = not any(dtype.is_nested() or dtype == pl.Object for dtype in frame.dtypes)
    has_gaps = any(column.has_nulls() for column in frame)
    return chunk.tables() if is_flat and has_gaps and not has_envelope else [chunk]


def _file_chunks(
    name: str, path: Path, vocabulary: Vocabulary, on_bytes: Callable[[int], object]
) -> Iterator[Chunk]:
    named = {key: value for key, value in partitions(path).items() if key in vocabulary}
    with path.open("rb") as raw:
        is_zipped = raw.peek(2).startswith(b"\x1f\x8b")
        stream: Any = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if is_zipped else raw
        for chunk in _stream_chunks(name, stream, vocabulary):
            if not raw.closed and raw.seekable():
                on_bytes(raw.tell())
            new = [key for key in named if split_header(key)[1] not in chunk.headers_by_key]
            if new and chunk.frame.height and chunk.stored_numbers is None:
                added = (pl.lit(named[key]).alias(key) for key in new)
                chunk = replace(chunk, frame=chunk.frame.with_columns(added))
            yield chunk


def _stream_chunks(name: str, stream: io.BufferedReader, vocabulary: Vocabulary) -> Iterable[Chunk]:
    magic = stream.peek(4)[:4]
    if magic == _PARQUET_MAGIC:
        return chunks_of(Source(name, frame=pl.read_parquet(stream.read())), vocabulary)
    if magic == b"PK\x03\x04":
        from fabcore._files import workbook

        return workbook.chunks(name, stream, vocabulary)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name}: an old or encrypted Excel file; save it as plain xlsx or CSV")
    blocks = text.blocks(name, stream)
    first = next((block for block in blocks if not block.isspace()), b"")
    reader = json_text.chunks if _JSON_START.match(first) else delimited.chunks
    return reader(name, chain([first], blocks), vocabulary) if first else ()
