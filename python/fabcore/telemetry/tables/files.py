"""A source as pieces of tables. The first bytes, not the extension, say what a file is."""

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

from fabcore.errors import InputError
from fabcore.telemetry.tables import bounds, delimited, furniture, json_text, text
from fabcore.telemetry.tables.piece import Piece, Vocabulary, is_envelope, numbered, split_header
from fabcore.telemetry.tables.sources import Source, is_delta, unreadable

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


def pieces(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object] = int
) -> Iterator[Piece]:
    """Yield a source's rows in bounded pieces. `on_bytes` hears how much of the file is read."""
    try:
        for piece in _raw_pieces(source, vocabulary, on_bytes):
            yield json_text.open_envelopes(_with_partitions(piece, source, vocabulary), vocabulary)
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


def _with_partitions(piece: Piece, source: Source, vocabulary: Vocabulary) -> Piece:
    added = [
        pl.lit(value).alias(key)
        for key, value in partitions(source).items()
        if key in vocabulary and split_header(key)[1] not in piece.headers_by_key
    ]
    if not added or piece.frame.is_empty() or piece.stored_numbers is not None:
        return piece
    return replace(piece, frame=piece.frame.with_columns(added))


def scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def slices(table: pl.LazyFrame, columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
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


def _typed(name: str, table: pl.LazyFrame, vocabulary: Vocabulary) -> Iterator[Piece]:
    schema = table.collect_schema()
    wanted = [h for h in schema if h in vocabulary or is_envelope(h) or schema[h] == pl.Struct]
    # A table that will not be recognised keeps its other columns, for the message.
    columns = wanted if len(wanted) > 4 else schema.names()
    row = 1
    for frame in slices(table, columns, _TYPED_PIECE_ROWS):
        piece = Piece(name, _unnest(frame), numbered(row, frame.height))
        # A frame made from an export still has its total row and footer, and so has gaps.
        is_plain = not any(dtype.is_nested() or dtype == pl.Object for dtype in piece.frame.dtypes)
        has_gaps = any(column.null_count() for column in piece.frame)
        yield from furniture.tables_in(piece) if is_plain and has_gaps else [piece]
        row += frame.height


def _delta(source: Source, path: Path, vocabulary: Vocabulary) -> Iterator[Piece]:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError as error:
        raise InputError(
            f'{source.name}: a Delta table needs fabcore\'s "delta" extra; pip install deltalake'
            " pyarrow"
        ) from error
    try:
        table = DeltaTable(str(path.absolute()))
        if any("://" in uri and not uri.startswith("file://") for uri in table.file_uris()):
            raise InputError(f"{source.name}: its data is remote; fabcore reads only local files")
        frame = pl.read_delta(str(path.absolute()))
    except DeltaError as error:
        raise unreadable(source.name, error) from error
    yield from _typed(source.name, frame.lazy(), vocabulary)


def _raw_pieces(
    source: Source, vocabulary: Vocabulary, on_bytes: Callable[[int], object]
) -> Iterator[Piece]:
    if source.path is None:
        assert source.frame is not None
        yield from _typed(source.name, source.frame.lazy(), vocabulary)
    elif is_delta(source.path):
        yield from _delta(source, source.path, vocabulary)
    else:
        with source.path.open("rb") as raw:
            if raw.peek(4).startswith(PARQUET_MAGIC) and source.path.is_file():
                table = scan_parquet(source.path)
                height = table.select(pl.len()).collect().item()
                for piece in _typed(source.name, table, vocabulary):
                    on_bytes(source.size_bytes * piece.rows[-1] // height if len(piece.rows) else 0)
                    yield piece
                return
            zipped = raw.peek(2).startswith(b"\x1f\x8b")
            stream = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if zipped else raw
            for piece in _stream_pieces(source.name, stream, stream.peek(4)[:4], vocabulary):
                on_bytes(raw.tell() if raw.seekable() else 0)
                yield piece


def _stream_pieces(
    name: str, stream: IO[bytes], magic: bytes, vocabulary: Vocabulary
) -> Iterator[Piece]:
    if magic == PARQUET_MAGIC:
        yield from _typed(name, pl.read_parquet(stream.read()).lazy(), vocabulary)
    elif magic == b"PK\x03\x04":
        from fabcore.telemetry.tables import workbook

        # One read of the limit would reserve all of it, however small the file.
        megabytes = islice(iter(lambda: stream.read(1 << 20), b""), bounds.MAX_WORKBOOK_BYTES >> 20)
        yield from workbook.pieces(name, b"".join(megabytes), vocabulary)
    elif magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name}: an old or encrypted Excel file; save it as plain xlsx or CSV")
    else:
        blocks = text.blocks(name, stream)
        first = next((block for block in blocks if not block.isspace()), b"")
        if first:
            reader = json_text.pieces if _JSON_START.match(first) else delimited.pieces
            yield from reader(name, chain([first], blocks), vocabulary)
