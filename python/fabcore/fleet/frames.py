"""Gets polars work in and out of PySpark.

Rows cross the shuffle in compressed Arrow parcels, as Spark's cost is mostly per row.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow
from pyarrow import parquet
from pyspark.sql import functions

from fabcore.errors import InputError

# It takes a Parquet file of a group's rows.
Task = Callable[[Path], pl.DataFrame]
# Spark 3.5 puts 10,000 parcels in a batch whatever their size, and a batch holds 2 GB.
_PARCEL_BYTES = 200_000
_TABLE_BYTES = 32_000_000
# Any other column is a 64-bit integer, or a time that travels as one.
_SPARK_TYPES = {"String": "string", "Boolean": "boolean", "Int32": "int", "Float64": "double"}


def leaves(frame: Any, parent: Any = None, prefix: str = "") -> dict[str, tuple[Any, str]]:
    """Return each column and its type's name, with the fields of structs as `data.field`.

    A map or a VARIANT comes as JSON text, since its fields are in no schema.
    """
    columns: dict[str, tuple[Any, str]] = {}
    for field in frame.schema if parent is None else frame.select(parent).schema[0].dataType:
        name, kind = field.name, field.dataType.typeName()
        column = frame["`" + name.replace("`", "``") + "`"] if parent is None else parent[name]
        if kind == "struct":
            columns |= leaves(frame, column, f"{prefix}{name}.")
        elif kind in ("map", "variant"):
            columns[prefix + name] = functions.to_json(column), "string"
        elif kind not in ("array", "binary", "void"):
            columns[prefix + name] = column, kind
    return columns


def per_group(frame: Any, names: list[str], key: Any, work: Task, schema: pl.Schema) -> Any:
    """Return the tables, in `schema`, that `work` makes of these columns for each `key`."""
    instants = [name for name, kind in schema.items() if kind == pl.Datetime]

    def apply(batches: Iterable[Any]) -> Iterator[Any]:
        pairs = (p for b in batches for p in zip(b["key"].to_pylist(), b["parcel"], strict=True))
        for _, own in groupby(pairs, itemgetter(0)):
            tables = _gathered(_opened(parcel) for _, parcel in own)
            rows = _worked(work, (table.rename_columns(names) for table in tables))
            table = rows[list(schema)].with_columns(pl.col(instants).dt.epoch("us")).to_arrow()
            # Spark takes no large strings.
            types = (f.with_type(pyarrow.string()) if _is_text(f) else f for f in table.schema)
            yield from table.cast(pyarrow.schema(types)).to_batches()

    columns = leaves(frame)
    # Plain names, since Spark trips over dots and spaces in a mapped function's columns.
    plain = (columns[name][0].alias(f"c{number}") for number, name in enumerate(names))
    sent = frame.select(*plain, functions.lit(key).cast("string").alias("key"))
    packed = sent.mapInArrow(_packed, "key string, parcel binary").repartition("key")
    returns = (f"{name} {_SPARK_TYPES.get(str(kind), 'bigint')}" for name, kind in schema.items())
    result = packed.sortWithinPartitions("key").mapInArrow(apply, ", ".join(returns))
    return result.withColumns({name: functions.timestamp_micros(name) for name in instants})


def _is_text(field: Any) -> bool:
    return field.type in ("string", "large_string")


def _worked(work: Task, tables: Iterator[Any]) -> pl.DataFrame:
    """Return what `work` makes of one group. It goes to disk, to be read in batches."""
    with TemporaryDirectory(prefix="fabcore-") as folder:
        # One file, since the reader takes rows that two files share for repeats. Without Arrow's
        # schema, its instants lose the zone of Spark's session.
        path = Path(folder, "rows.parquet")
        table = next(tables)
        text = [field.name for field in table.schema if _is_text(field)]
        settings = {"use_dictionary": text, "write_statistics": False, "store_schema": False}
        with parquet.ParquetWriter(path, table.schema, **settings) as writer:
            while table is not None:
                writer.write_table(table)
                table = next(tables, None)
        try:
            return work(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the frame")) from None


def _packed(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield batches of a `key` and a `parcel` of its rows."""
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


def _parcel(batch: Any) -> bytes:
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(pyarrow.compress(sink.getvalue(), "lz4", asbytes=True))


def _opened(parcel: Any) -> Any:
    stream = pyarrow.input_stream(parcel.as_buffer(), compression="lz4")
    return pyarrow.ipc.open_stream(stream).read_next_batch()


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
