"""Files and frames as tables of typed cells, knowing nothing of what the tables mean.

    fields = {"submitted": ("submittedDateTime", "submitted"), "nodes": ("nodes",)}
    for cells in read_chunks("jobs/*.csv", fields=fields):
        cells.time("submitted"), cells.number("nodes")

The fields of a nested JSON object are named by their path, as in `runningDuration.value`.
"""

from collections.abc import Iterator
from typing import Any

from fabcore._files.chunk import Chunk, Vocabulary
from fabcore._files.column import Locale, UnsettledError
from fabcore._files.containers import chunks
from fabcore._files.options import Options
from fabcore._files.reader import ChunkReader, Fields
from fabcore._files.sources import Source, list_sources

__all__ = [
    "Chunk",
    "ChunkReader",
    "Fields",
    "Locale",
    "Options",
    "Source",
    "UnsettledError",
    "Vocabulary",
    "chunks",
    "list_sources",
    "read_chunks",
]


def read_chunks(
    *sources: Any, fields: Fields, options: Options | None = None
) -> Iterator[ChunkReader]:
    """Yield each chunk of each source, seen through `fields` and the caller's own column names."""
    options = options or Options()
    named = {column: (header,) for column, header in options.columns.items()}
    fields = {column: (*named.get(column, ()), *headers) for column, headers in fields.items()}
    vocabulary = Vocabulary(header for headers in fields.values() for header in headers)
    for source in list_sources(*sources).sources:
        locale = Locale.from_options(options)
        for chunk in chunks(source, vocabulary):
            yield ChunkReader(chunk, fields, locale)
