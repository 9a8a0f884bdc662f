"""Gets polars work in and out of PySpark's grouped functions.

Times cross as integers, because Spark and pandas would put them in the session's zone.
"""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from fabcore.timepoints import TIME

SparkFrame = Any
Task = Callable[[pl.DataFrame], pl.DataFrame]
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
    """Apply `work` to the rows of each value of `key`. It must return `schema`."""
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import to_arrow_schema

    columns = leaves(frame)
    names = list(columns)
    times = [name for name, (_, kind) in columns.items() if kind == "timestamp"]
    # Plain names, since Spark trips over dots and spaces in a grouped function's columns.
    sent = frame.select(
        *(
            (functions.unix_micros(column) if name in times else column).alias(f"c{number}")
            for number, (name, (column, _)) in enumerate(columns.items())
        ),
        key.alias("key"),
    )
    arrow_schema = to_arrow_schema(sent.schema)

    def with_arrow(table):  # type: ignore[no-untyped-def]
        import pyarrow

        rows = pl.DataFrame(table).drop("key")
        rows.columns = names
        found = work(rows.with_columns(pl.nth(names.index(name)).cast(TIME) for name in times))
        result = (
            found.select(list(schema))
            .with_columns(pl.selectors.datetime().dt.epoch("us"))
            .to_arrow()
        )
        # Spark takes no large strings.
        fields = (
            f.with_type(pyarrow.string()) if schema[f.name] == pl.String else f
            for f in result.schema
        )
        return result.cast(pyarrow.schema(fields))

    def with_pandas(table):  # type: ignore[no-untyped-def]
        import pyarrow

        return with_arrow(pyarrow.Table.from_pandas(table, arrow_schema)).to_pandas()  # type: ignore[no-untyped-call]

    groups = sent.groupBy("key")
    returns = ", ".join(f"{name} {_SPARK_TYPES[kind.base_type()]}" for name, kind in schema.items())
    if hasattr(groups, "applyInArrow"):
        result = groups.applyInArrow(with_arrow, returns)
    else:
        result = groups.applyInPandas(with_pandas, returns)
    instants = [name for name, kind in schema.items() if kind == pl.Datetime]
    return result.withColumns({name: functions.timestamp_micros(name) for name in instants})
