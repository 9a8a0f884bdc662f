"""Reading of the tables that go with telemetry but are not part of it: Spark jobs and queries."""

from collections.abc import Iterator

import polars as pl

from fabcore._files import ChunkReader, Fields, Options, Source, quoted, read_chunks
from fabcore.errors import InputError, bad_value, suggestion
from fabcore.telemetry import checks
from fabcore.wording import Caveat, Weight

_CUT = "{file} is incomplete: {said}."
_REPEATED = "{file} has times in the hour that a clock change repeats: took them as the first."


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
    reader, file = None, source.name
    for reader in read_chunks(source, {**columns, **(more or {})}, options):
        if said := reader.chunk.cut_short:
            said = quoted(said, 200)
            caveats.append(Caveat("export_cut", _CUT, Weight.WARNING, file=file, said=said))
        yield reader
    if reader is None:
        raise InputError(f"{file}: the file is empty; export it again")
    if reader.locale.saw_repeated_hour:
        caveats.append(Caveat("repeated_hour", _REPEATED, file=file))


def checked_times(reader: ChunkReader, column: str, required: bool = True) -> pl.Series:
    times = reader.time(column)
    checks.require(times.to_frame(), reader, [column] * required)
    checks.check_time(times, reader)
    return times
