"""Files and frames as typed columns, knowing nothing of what the tables mean.

    fields = {"submitted": ("submittedDateTime", "submitted"), "nodes": ("nodes",)}
    for reader in read_chunks(source, fields, Options()):
        reader.time("submitted"), reader.number("nodes")

The fields of a nested JSON object are named by their path, as in `runningDuration.value`.
"""

from fabcore._files.chunk import Chunk, Vocabulary, numbered, quoted, split_header, squash, stacked
from fabcore._files.column import Locale, UnsettledError
from fabcore._files.containers import READ_ERRORS, chunks_of, typed_table
from fabcore._files.options import DATE_ORDERS, Options
from fabcore._files.parquet import Form, ParquetFile, Run, runs_of
from fabcore._files.reader import ChunkReader, Fields, read_chunks
from fabcore._files.sampling import is_sample
from fabcore._files.sources import (
    STORE_MANIFEST,
    Listing,
    Source,
    SourceLike,
    is_store,
    list_sources,
    partitions,
    unreadable,
    would_read,
)
from fabcore._files.spilling import Spill
from fabcore._files.times import typed_time
