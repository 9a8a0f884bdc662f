"""Reading of the tables that go with telemetry but are not part of it: Spark jobs and queries."""

from collections.abc import Iterator, Sequence

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, Fields, Options, Source, quoted, read_chunks
from fabcore.errors import InputError, bad_value, suggestion
from fabcore.wording import Caveat, Weight, listed


def read_side_table(
    source: Source,
    columns: Fields,
    options: Options,
    caveats: list[Caveat],
    more: Fields | None = None,
) -> Iterator[ChunkReader]:
    """Yield a source's chunks. The caller's own headers may stand for `columns`, not for `more`."""
    for column in options.columns:
        if column not in columns:
            fix = f"map one of {', '.join(columns)}.{suggestion(column, columns)}"
            raise bad_value("columns", column, fix)
    reader = None
    for reader in read_chunks(source, {**columns, **(more or {})}, options):
        if said := reader.chunk.cut_short:
            template = "{file} is incomplete: {said}."
            caveats.append(
                Caveat(
                    "export_cut", template, Weight.WARNING, file=source.name, said=quoted(said, 200)
                )
            )
        yield reader
    if reader is None:
        raise InputError(f"{source.name}: the file is empty; export it again")
    if reader.locale.saw_repeated_hour:
        template = (
            "{file} has times in the hour that a clock change repeats: took them as the first."
        )
        caveats.append(Caveat("repeated_hour", template, file=source.name))


def require_columns(reader: ChunkReader, columns: Sequence[str], table: str) -> None:
    if missing := [column for column in columns if column not in reader]:
        headers = [header.strip() for header in reader.chunk.frame.columns if header.strip()]
        wanted = [reader.header(column) for column in missing]
        raise InputError(
            "{file}: missing column {wanted:list}, which {table} needs; name yours with"
            " {--columns}.{near} Its columns are {headers}.",
            "missing_column",
            file=reader.chunk.name,
            wanted=list(map(quoted, wanted)),
            table=table,
            columns={missing[0]: "…"},
            near=suggestion(wanted[0], headers),
            headers=listed([quoted(header, 40) for header in headers], 20),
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
