"""Files and frames as typed columns, knowing nothing of what the tables mean.

The fields of a nested object are named by their path, as in `runningDuration.value`.
"""

from fabcore._files.cells import Fields, UnsettledError
from fabcore._files.chunk import Chunk, Vocabulary, numbered, quoted, split_header, squash, stacked
from fabcore._files.containers import chunks_of, tables_of
from fabcore._files.options import DATE_ORDERS, Locale, Options
from fabcore._files.reader import ChunkReader, read_chunks
from fabcore._files.sources import (
    STORE_MANIFEST,
    Listing,
    Source,
    SourceLike,
    is_store,
    list_sources,
    partitions,
    reading,
    would_read,
)
from fabcore._files.tables import Columns, ParquetTable, Spill, SpilledTable, Table, frame_of
from fabcore._files.times import typed_time
