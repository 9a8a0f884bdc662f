"""Gets polars work in and out of PySpark."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow
from pyarrow import parquet
from pyspark.sql import functions

from fabcore.errors import InputError
from fabcore.fleet import parcels

# It takes a group's rows, in memory or in a Parquet file.
Task = Callable[[pl.DataFrame | Path], pl.DataFrame]
_SPARK_TYPES = {
    pl.String: "string",
    pl.Boolean: "boolean",
    pl.Int32: "int",
    pl.Int64: "bigint",
    pl.Float64: "double",
    pl.Datetime: "bigint",
}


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
    columns = leaves(frame)
    # Plain names, since Spark trips over dots and spaces in a mapped function's columns.
    plain = (columns[name][0].alias(f"c{number}") for number, name in enumerate(names))
    sent = frame.select(*plain, functions.lit(key).cast("string").alias("key"))

    def apply(batches: Iterable[Any]) -> Iterator[Any]:
        for tables in parcels.unpacked(batches):
            named = (_in_utc(table).rename_columns(names) for table in tables)
            yield from _for_spark(_worked(work, named), schema).to_batches()

    returns = ", ".join(f"{name} {_SPARK_TYPES[kind.base_type()]}" for name, kind in schema.items())
    packed = sent.mapInArrow(parcels.packed, parcels.SCHEMA)
    result = packed.repartition("key").sortWithinPartitions("key").mapInArrow(apply, returns)
    instants = [name for name, kind in schema.items() if kind == pl.Datetime]
    return result.withColumns({name: functions.timestamp_micros(name) for name in instants})


def _in_utc(table: Any) -> Any:
    """Return an Arrow table whose instants no longer carry the zone of Spark's session."""
    utc = pyarrow.timestamp("us", "UTC")
    fields = (f.with_type(utc) if getattr(f.type, "tz", None) else f for f in table.schema)
    return table.cast(pyarrow.schema(fields))


def _worked(work: Task, tables: Iterator[Any]) -> pl.DataFrame:
    """Return what `work` makes of one group. A large one goes to disk, to be read in batches."""
    first = next(tables)
    if (second := next(tables, None)) is None:
        return work(pl.DataFrame(first))
    with TemporaryDirectory(prefix="fabcore-") as folder:
        # One file, since the reader takes rows that two files share for repeats.
        path = Path(folder, "rows.parquet")
        text = [field.name for field in first.schema if field.type in ("string", "large_string")]
        with parquet.ParquetWriter(
            path, first.schema, use_dictionary=text, write_statistics=False
        ) as writer:
            for table in chain([first, second], tables):
                writer.write_table(table)
        del first, second, table
        try:
            return work(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the frame")) from None


def _for_spark(rows: pl.DataFrame, schema: pl.Schema) -> Any:
    """Return an Arrow table in the types that Spark was told of, with times as integers."""
    table = rows[list(schema)].with_columns(pl.selectors.datetime().dt.epoch("us")).to_arrow()
    # Spark takes no large strings.
    types = (f.with_type(pyarrow.string()) if f.type == "large_string" else f for f in table.schema)
    return table.cast(pyarrow.schema(types))
