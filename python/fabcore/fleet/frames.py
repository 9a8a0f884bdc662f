"""Gets polars work in and out of PySpark."""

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
        columns: dict[str, tuple[Any, str]] = {}
        for field in fields:
            path = (*parents, field.name)
            kind = field.dataType.typeName()
            column = frame[".".join(map(quoted, path))]
            if kind == "struct":
                columns |= walk(field.dataType.fields, path)
            elif kind in ("map", "variant"):
                columns[".".join(path)] = functions.to_json(column), "string"
            elif kind not in ("array", "binary", "void"):
                columns[".".join(path)] = column, kind
        return columns

    return walk(frame.schema.fields, ())


def per_group(
    frame: SparkFrame, names: list[str], key: Any, work: Task, schema: Mapping[str, pl.DataType]
) -> SparkFrame:
    """Return the tables, in `schema`, that `work` makes of these columns for each `key`."""
    from pyspark.sql import functions

    columns = leaves(frame)
    # Plain names, since Spark trips over dots and spaces in a mapped function's columns.
    plain = (columns[name][0].alias(f"c{number}") for number, name in enumerate(names))
    sent = frame.select(*plain, key.cast("string").alias("key"))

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
    import pyarrow

    utc = pyarrow.timestamp("us", "UTC")
    fields = (f.with_type(utc) if getattr(f.type, "tz", None) else f for f in table.schema)
    return table.cast(pyarrow.schema(fields))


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


def _for_spark(rows: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> Any:
    """Return an Arrow table in the types that Spark was told of, with times as integers."""
    import pyarrow

    table = rows[list(schema)].with_columns(pl.selectors.datetime().dt.epoch("us")).to_arrow()
    # Spark takes no large strings.
    types = (f.with_type(pyarrow.string()) if f.type == "large_string" else f for f in table.schema)
    return table.cast(pyarrow.schema(types))
