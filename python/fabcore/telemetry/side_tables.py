"""Reading of the tables that go with telemetry but are not part of it: Spark jobs and queries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, Fields, Options, Source, quoted, read_chunks
from fabcore.errors import InputError, suggestion
from fabcore.wording import listed, option


def read_side_table(
    source: Source, columns: Fields, options: Options, notes: list[str], more: Fields | None = None
) -> Iterator[ChunkReader]:
    """Yield a source's chunks. The caller's own headers may stand for `columns`, not for `more`."""
    for column in options.columns:
        if column not in columns:
            raise InputError(
                f'columns: got "{column}"; map one of {", ".join(columns)}.'
                f"{suggestion(column, columns)}"
            )
    given = source.frame if source.path is None else source.path
    assert given is not None
    reader = None
    for reader in read_chunks(given, fields={**columns, **(more or {})}, options=options):
        if reader.chunk.cut_short:
            notes.append(f"{source.name} is incomplete: {quoted(reader.chunk.cut_short, 200)}.")
        yield replace(reader, chunk=replace(reader.chunk, name=source.name))
    if reader is None:
        raise InputError(f"{source.name}: the file is empty; export it again")


def require_columns(reader: ChunkReader, columns: Sequence[str], table: str) -> None:
    if missing := [column for column in columns if column not in reader]:
        headers = [header.strip() for header in reader.chunk.frame.columns if header.strip()]
        wanted = [reader.header(column) for column in missing]
        raise InputError(
            f"{reader.chunk.name}: missing column {listed([quoted(name) for name in wanted])},"
            f" which {table} needs; name yours with {option('columns', {missing[0]: '…'})}."
            f"{suggestion(wanted[0], headers)} Its columns are"
            f" {listed([quoted(header, 40) for header in headers], 20)}."
        )


def checked_times(reader: ChunkReader, column: str, required: bool = True) -> pl.Series:
    times = reader.time(column)
    if required:
        reader.refuse(times.is_null(), column, "it needs a value")
    first, last = limits.EARLIEST, limits.LATEST
    reader.refuse(
        ~times.is_between(first, last, closed="left"),
        column,
        f"use a time from {first:%Y-%m-%d} and before {last:%Y-%m-%d}",
    )
    return times
