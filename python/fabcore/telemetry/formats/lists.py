"""Lists that go with usage: capacities, the sizes of semantic models, and names for ids."""

import re

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context

_USAGE = re.compile(r"CUs?(?![a-z])|(?i:(?<![a-z])cus?(?![a-z])|capacity ?unit|cost)")


def is_list(reader: ChunkReader) -> bool:
    """Return whether no header speaks of usage: a table that lacks a column is no list."""
    return not any(map(_USAGE.search, reader.chunk.frame.columns))


def read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = common.table(reader, always_utc=True)
    if "deleted" not in reader:
        return frame
    is_deleted = reader.flag("deleted").fill_null(False)
    return frame.with_columns(reader.text("state").set(is_deleted, "Deleted"))
