"""A source as chunks of tables. The first bytes, not the extension, say what a file is."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import polars as pl

from fabcore._files import bounds, delimited, headers_and_footers, json_lines, json_text, text
from fabcore._files.chunk import Chunk, Vocabulary, is_envelope, joined, numbered, split_header
from fabcore._files.delta import read_delta
from fabcore._files.sources import Source, is_delta, unreadable
from fabcore.errors import InputError

PARQUET_MAGIC = b"PAR1"
READ_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_JSON_START = re.compile(rb'\s*(?:(?://|```).*\s+)?(\{|\[\s*[\[{\]"\d]|\[\s*$)')
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TYPED_PIECE_ROWS = 500_000


def chunks_of(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object] = int
) -> Iterator[Chunk]:
    """Yield a source's rows in bounded chunks. `on_bytes` hears how much of the file is read."""
    parser = json_lines.Parser(vocabulary)
    try:
        yield from joined(
            json_text.open_envelopes(_with_partitions(chunk, source, vocabulary), parser)
            for chunk in _raw_chunks(source, vocabulary, on_bytes)
        )
    except READ_ERRORS as error:
        raise unreadable(source.name, error) from error
    except MemoryError as error:
        raise InputError(
            f"{source.name}: too large for memory; save it as JSON lines, CSV or Parquet"
        ) from error


def partitions(source: Source) -> dict[str, str]:
    """The columns that Spark moves out of its files and into folder names, as in `capacity=A`."""
    folders = source.path.parent.parts if source.path else ()
    pairs = (unquote(folder).partition("=") for folder in folders)
    return {key: value for key, _, value in pairs if value and value != _NULL_PARTITION}


def _with_partitions(chunk: Chunk, source: Source, vocabulary: Vocabulary) -> Chunk:
    added = [
        pl.lit(value).alias(key)
        for key, value in partitions(source).items()
        if key in vocabulary and split_header(key)[1] not in chunk.headers_by_key
    ]
    if not added or chunk.frame.is_empty() or chunk.stored_numbers is not None:
        return chunk
    return replace(chunk, frame=chunk.frame.with_columns(added))


def scan_parquet(path: Path) -> pl.LazyFrame:
    if not str(path.absolute()).isprintable():  # polars opens only names in UTF-8
        return pl.read_parquet(path.read_bytes()).lazy()
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def _slices(table: pl.LazyFrame, columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
    """Yield at least one frame, of at most `rows` rows each."""
    height = table.select(pl.len()).collect().item()
    chosen = table.select(pl.selectors.by_name(columns))
    for offset in range(0, max(height, 1), rows):
        yield chosen.slice(offset, rows).collect()


def _unnest(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace each struct column by its fields, named by their path."""
    columns: list[pl.Series] = []
    for column in frame:
        if column.dtype == pl.Struct:
            inner = _unnest(column.struct.unnest())
            columns += [field.alias(f"{column.name}.{field.name}") for field in inner]
        else:
            columns.append(column)
    return pl.DataFrame(list({column.name: column for column in columns}.values()))


def _typed(name: str, table: pl.LazyFrame, vocabulary: Vocabulary) -> Iterator[Chunk]:
    schema = table.collect_schema()
    wanted = [h for h in schema if h in vocabulary or is_envelope(h) or schema[h] == pl.Struct]
    # A table that will not be recognised keeps its other columns, for the message.
    columns = wanted if len(wanted) > 4 else schema.names()
    row = 1
    for frame in _slices(table, columns, _TYPED_PIECE_ROWS):
        chunk = Chunk(name, _unnest(frame), numbered(row, frame.height))
        # A frame made from an export still has its total row and footer, and so has gaps.
        is_plain = not any(dtype.is_nested() or dtype == pl.Object for dtype in chunk.frame.dtypes)
        has_gaps = any(column.null_count() for column in chunk.frame)
        yield from headers_and_footers.tables_in(chunk) if is_plain and has_gaps else [chunk]
        row += frame.height


def _raw_chunks(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object]
) -> Iterator[Chunk]:
    if source.path is None:
        assert source.frame is not None
        yield from _typed(source.name, source.frame.lazy(), vocabulary)
    elif is_delta(source.path):
        yield from _typed(source.name, read_delta(source.name, source.path).lazy(), vocabulary)
    else:
        with source.path.open("rb") as raw:
            if raw.peek(4).startswith(PARQUET_MAGIC) and source.path.is_file():
                table = scan_parquet(source.path)
                height = table.select(pl.len()).collect().item()
                for chunk in _typed(source.name, table, vocabulary):
                    on_bytes(source.size_bytes * chunk.rows[-1] // height if len(chunk.rows) else 0)
                    yield chunk
                return
            zipped = raw.peek(2).startswith(b"\x1f\x8b")
            stream = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if zipped else raw
            for chunk in _stream_chunks(source.name, stream, stream.peek(4)[:4], vocabulary):
                on_bytes(raw.tell() if raw.seekable() else 0)
                yield chunk


def _stream_chunks(
    name: str, stream: IO[bytes], magic: bytes, vocabulary: Vocabulary
) -> Iterator[Chunk]:
    if magic == PARQUET_MAGIC:
        yield from _typed(name, pl.read_parquet(stream.read()).lazy(), vocabulary)
    elif magic == b"PK\x03\x04":
        from fabcore._files import workbook

        # One read of the limit would reserve all of it, however small the file.
        megabytes = islice(iter(lambda: stream.read(1 << 20), b""), bounds.MAX_WORKBOOK_BYTES >> 20)
        yield from workbook.chunks(name, b"".join(megabytes), vocabulary)
    elif magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name}: an old or encrypted Excel file; save it as plain xlsx or CSV")
    else:
        blocks = text.blocks(name, stream)
        first = next((block for block in blocks if not block.isspace()), b"")
        if first:
            reader = json_text.chunks if _JSON_START.match(first) else delimited.chunks
            yield from reader(name, chain([first], blocks), vocabulary)
