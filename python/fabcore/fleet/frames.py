"""Gets polars work in and out of PySpark.

Times cross as integers, because Spark would put them in the session's zone.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from fabcore.errors import InputError
from fabcore.fleet import parcels

SparkFrame = Any
# A group's rows, in memory or in a Parquet file.
Group = pl.DataFrame | Path
Task = Callable[[Group], pl.DataFrame]
_SPARK_TYPES = {
    pl.String: "string",
    pl.Boolean: "boolean",
    pl.Int32: "int",
    pl.Int64: "bigint",
    pl.Float64: "double",
    pl.Datetime: "bigint",
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def leaves(frame: SparkFrame) -> dict[str, tuple[Any, str]]:
    """Return each column and its type's name, with the fields of structs as `data.field`.

    A map or a VARIANT comes as JSON text, since its fields are in no schema.
    """
    from pyspark.sql import functions

    def walk(fields: Any, parents: tuple[str, ...]) -> dict[str, tuple[Any, str]]:
        found: dict[str, tuple[Any, str]] = {}
        for field in fields:
            path, kind = (*parents, field.name), field.dataType.typeName()
            if kind == "struct":
                found |= walk(field.dataType.fields, path)
            elif kind in ("map", "variant"):
                text = functions.to_json(frame[".".join(map(quoted, path))])
                found[".".join(path)] = text, "string"
            elif kind not in ("array", "binary", "void"):
                found[".".join(path)] = frame[".".join(map(quoted, path))], kind
        return found

    return walk(frame.schema.fields, ())


def per_group(
    frame: SparkFrame, key: Any, work: Task, schema: Mapping[str, pl.DataType]
) -> SparkFrame:
    """Return the tables, in `schema`, that `work` makes of the rows of each value of `key`."""
    from pyspark.sql import functions

    columns = leaves(frame)
    names = list(columns)
    times = [name for name, (_, kind) in columns.items() if kind == "timestamp"]
    # Plain names, since Spark trips over dots and spaces in a mapped function's columns.
    sent = frame.select(
        *(
            (functions.unix_micros(column) if name in times else column).alias(f"c{number}")
            for number, (name, (column, _)) in enumerate(columns.items())
        ),
        key.cast("string").alias("key"),
    )

    def apply(batches: Iterable[Any]) -> Iterator[Any]:
        for tables in parcels.unpacked(batches, names, times):
            yield from _for_spark(_worked(work, tables), schema).to_batches()

    returns = ", ".join(f"{name} {_SPARK_TYPES[kind.base_type()]}" for name, kind in schema.items())
    packed = sent.mapInArrow(parcels.packed, parcels.SCHEMA)
    result = packed.repartition("key").sortWithinPartitions("key").mapInArrow(apply, returns)
    instants = [name for name, kind in schema.items() if kind == pl.Datetime]
    return result.withColumns({name: functions.timestamp_micros(name) for name in instants})


def _worked(work: Task, tables: Iterator[Any]) -> pl.DataFrame:
    """Return what `work` makes of one group. A large one goes to disk, to be read in batches."""
    from pyarrow import parquet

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


def _for_spark(found: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> Any:
    """Return an Arrow table in the types that Spark was told of."""
    import pyarrow

    table = (
        found.select(list(schema)).with_columns(pl.selectors.datetime().dt.epoch("us")).to_arrow()
    )
    # Spark takes no large strings.
    fields = (
        f.with_type(pyarrow.string()) if schema[f.name] == pl.String else f for f in table.schema
    )
    return table.cast(pyarrow.schema(fields))
