"""A source as chunks of tables. The first bytes, not the extension, say what a file is."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import polars as pl

from fabcore._files import bounds, delimited, headers_and_footers, json_lines, json_text, text
from fabcore._files.chunk import Chunk, Vocabulary, is_envelope, joined, numbered, split_header
from fabcore._files.delta import open_delta
from fabcore._files.parquet import Form, ParquetFile, Run, runs_of
from fabcore._files.sources import Source, is_delta, partitions, unreadable
from fabcore.errors import InputError

READ_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_PARQUET_MAGIC = b"PAR1"
_JSON_START = re.compile(rb'\s*(?:(?://|```).*\s+)?(\{|\[\s*[\[{\]"\d]|\[\s*$)')
_TYPED_CHUNK_ROWS = 250_000
# Coding text pays where many rows repeat a value, as one in ten of this many shows.
_SAMPLE_ROWS = 4096


def chunks_of(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object] = int
) -> Iterator[Chunk]:
    """Yield a source's rows in bounded chunks. `on_bytes` hears how much of the file is read."""
    parser = json_lines.Parser(vocabulary)
    try:
        raw = _raw_chunks(source, vocabulary, on_bytes)
        yield from joined(json_text.open_envelopes(chunk, parser) for chunk in raw)
    except READ_ERRORS as error:
        raise unreadable(source.name, error) from error
    except MemoryError as error:
        raise InputError(
            f"{source.name}: too large for memory; save it as JSON lines, CSV or Parquet"
        ) from error


def typed_table(source: Source) -> list[ParquetFile] | pl.DataFrame | None:
    """Return a source's Parquet files or its frame, or None for any other kind of file."""
    if source.path is None:
        return source.frame
    if is_delta(source.path):
        table = open_delta(source.name, source.path)
        if isinstance(table, pl.DataFrame):
            return table
        return [ParquetFile(source.name, path, partitions(path)) for path in table]
    if source.path.is_file():  # a pipe cannot be read twice
        with source.path.open("rb") as stream:
            if stream.read(4) == _PARQUET_MAGIC:
                return [ParquetFile(source.name, source.path, partitions(source.path))]
    return None


def _raw_chunks(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object]
) -> Iterator[Chunk]:
    table = typed_table(source)
    if isinstance(table, pl.DataFrame):
        yield from _frame_chunks(source.name, table, vocabulary)
    elif table:
        runs, forms = list(runs_of(table, _TYPED_CHUNK_ROWS)), dict[str, Form]()
        for done, run in enumerate(runs, 1):
            for chunk in _typed(source.name, _read(run, vocabulary, forms), run.first_row):
                yield _with_partitions(chunk, run.file.partitions, vocabulary)
            on_bytes(source.size_bytes * done // len(runs))
    elif source.path:
        with source.path.open("rb") as raw:
            is_zipped = raw.peek(2).startswith(b"\x1f\x8b")
            stream = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if is_zipped else raw
            for chunk in _stream_chunks(source.name, stream, stream.peek(4)[:4], vocabulary):
                on_bytes(raw.tell() if raw.seekable() else 0)
                yield _with_partitions(chunk, partitions(source.path), vocabulary)


def _with_partitions(chunk: Chunk, values: Mapping[str, str], vocabulary: Vocabulary) -> Chunk:
    added = [
        pl.lit(value).alias(key)
        for key, value in values.items()
        if key in vocabulary and split_header(key)[1] not in chunk.headers_by_key
    ]
    if not added or chunk.frame.is_empty() or chunk.stored_numbers is not None:
        return chunk
    return replace(chunk, frame=chunk.frame.with_columns(added))


def _wanted(headers: Iterable[str], vocabulary: Vocabulary) -> list[str]:
    known = [header for header in headers if header in vocabulary or is_envelope(header)]
    return known if len(known) > bounds.FEW_KNOWN_COLUMNS else list(headers)


def _read(run: Run, vocabulary: Vocabulary, forms: dict[str, Form]) -> pl.DataFrame:
    """Return the wanted columns, with text that repeats as an Enum. `forms` remembers which."""
    headers = _wanted(run.file.schema, vocabulary)
    if run.height >= bounds.CODED_FROM_ROWS and not forms:
        sample = run.head(_SAMPLE_ROWS)
        for header, column in sample.read(dict.fromkeys(headers, "coded")).items():
            repeats = len(column.values) < 0.9 * sample.height and not is_envelope(header)
            forms[header] = "coded" if repeats else "plain"
    columns = run.read({header: forms.get(header, "plain") for header in headers})
    return pl.DataFrame([column.as_enum() for column in columns.values()])


def _unnest(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the frame with each struct column replaced by its fields, named by their path."""
    columns: list[pl.Series] = []
    for column in frame:
        if column.dtype == pl.Struct:
            inner = _unnest(column.struct.unnest())
            columns += [field.alias(f"{column.name}.{field.name}") for field in inner]
        else:
            columns.append(column)
    return pl.DataFrame(list({column.name: column for column in columns}.values()))


def _frame_chunks(name: str, frame: pl.DataFrame, vocabulary: Vocabulary) -> Iterator[Chunk]:
    for offset in range(0, max(frame.height, 1), _TYPED_CHUNK_ROWS):
        flat = _unnest(frame.slice(offset, _TYPED_CHUNK_ROWS))
        wanted = pl.DataFrame([flat[header] for header in _wanted(flat.columns, vocabulary)])
        yield from _typed(name, wanted, offset + 1)


def _typed(name: str, frame: pl.DataFrame, first_row: int) -> Iterable[Chunk]:
    chunk = Chunk(name, frame, numbered(first_row, frame.height))
    # A frame made from an export still has its total row and footer, and so has gaps.
    is_plain = not any(dtype.is_nested() or dtype == pl.Object for dtype in frame.dtypes)
    is_export = is_plain and not any(split_header(h)[0] == "data" for h in frame.columns)
    has_gaps = any(column.null_count() for column in frame)
    return headers_and_footers.tables_in(chunk) if is_export and has_gaps else [chunk]


def _stream_chunks(
    name: str, stream: IO[bytes], magic: bytes, vocabulary: Vocabulary
) -> Iterator[Chunk]:
    if magic == _PARQUET_MAGIC:
        yield from _frame_chunks(name, pl.read_parquet(stream.read()), vocabulary)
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
