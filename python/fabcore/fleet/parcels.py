"""Rows cross the shuffle in compressed Arrow parcels, as Spark's cost is mostly per row."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl
import pyarrow

SCHEMA = "key string, parcel binary"
# Spark 3.5 puts 10,000 parcels in a batch whatever their size, and a batch holds 2 GB.
_PARCEL_BYTES = 200_000
_TABLE_BYTES = 32_000_000


def packed(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield batches in `SCHEMA`, from Arrow batches whose last column is `key`."""
    for table in _gathered(batch for batch in batches if batch.num_rows):
        keys = pl.DataFrame(table.select(["key"])).with_row_index()
        parcels = []
        for (key,), own in keys.group_by("key"):
            rows = table if own.height == keys.height else table.take(own["index"].to_numpy())
            most_rows = max(_PARCEL_BYTES * own.height // rows.nbytes, 1)
            parcels += [(key, _parcel(batch)) for batch in rows.drop(["key"]).to_batches(most_rows)]
        owners, contents = zip(*parcels, strict=True)
        columns = [pyarrow.array(owners, "string"), pyarrow.array(contents, "binary")]
        yield pyarrow.record_batch(columns, ["key", "parcel"])


def unpacked(batches: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """Yield the Arrow tables of each key, from batches in `SCHEMA` that are sorted by it."""

    def opened(parcel: Any) -> Any:
        stream = pyarrow.input_stream(parcel.as_buffer(), compression="lz4")
        return pyarrow.ipc.open_stream(stream).read_next_batch()

    pairs = (pair for b in batches for pair in zip(b["key"].to_pylist(), b["parcel"], strict=True))
    for _, own in groupby(pairs, itemgetter(0)):
        yield _gathered(opened(parcel) for _, parcel in own)


def _parcel(batch: Any) -> bytes:
    """Return a batch as a compressed Arrow stream."""
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(pyarrow.compress(sink.getvalue(), "lz4", asbytes=True))


def _gathered(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield tables of about `_TABLE_BYTES`, so that the work per table is worth its calls."""
    held = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _TABLE_BYTES:
            yield pyarrow.Table.from_batches(held)
            held = []
            size = 0
    if held:
        yield pyarrow.Table.from_batches(held)
