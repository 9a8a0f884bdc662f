"""Whatever `evaluate` returned, as one typed table."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from fabcore.collecting.tables import Table, column_in
from fabcore.errors import InputError
from fabcore.timepoints import TIME
from fabcore.wording import listed


class Reply(NamedTuple):
    """executeQueries can send rows and an error together: the rows are then only a part."""

    rows: pl.DataFrame
    error: str | None = None


def unpack(answer: Any) -> Reply:
    if isinstance(answer, pl.DataFrame):
        return Reply(answer)
    if isinstance(answer, Mapping) and ("results" in answer or "error" in answer):
        return _execute_queries(answer)
    if isinstance(answer, list | tuple) and all(isinstance(row, Mapping) for row in answer):
        # Blanks are left out and 2.0 is written 2, so the first rows don't show the schema.
        return Reply(pl.DataFrame(answer, infer_schema_length=None))
    if hasattr(answer, "iloc") and hasattr(answer, "columns"):
        return Reply(pl.from_pandas(answer) if len(answer) else pl.DataFrame())
    raise InputError(
        f"evaluate returned a {type(answer).__name__}; return a pandas or polars frame, "
        "a list of row dicts, or the parsed JSON of an executeQueries reply"
    )


def error_text(error: Any) -> str:
    """Return the words of an error, which Power BI nests. What it tags as private is quoted.

    >>> error_text({"code": "Bad", "pbi.error": {"code": "Bad", "details": [
    ...     {"code": "DetailsMessage", "detail": {"type": 1, "value": "No <oii>T</oii>."}}]}})
    "Bad: No 'T'."
    """

    def words(part: Any) -> list[str]:
        if isinstance(part, Mapping):
            part = [part["detail"]] if "detail" in part else list(part.values())
        if isinstance(part, list):
            return [word for each in part for word in words(each)]
        return [re.sub("'?</?(oii|pii|ccon)>'?", "'", part)] if isinstance(part, str) else []

    return ": ".join(dict.fromkeys(words(error))) or str(error)


def _execute_queries(body: Mapping[str, Any]) -> Reply:
    result = (body.get("results") or [{}])[0]
    table = (result.get("tables") or [{}])[0]
    errors = [error_text(part["error"]) for part in (body, result, table) if part.get("error")]
    if "rows" not in table and not errors:
        errors = ["the reply holds no table"]
    return Reply(unpack(table.get("rows") or []).rows, " ".join(errors) or None)


def conform(rows: pl.DataFrame, table: Table, utc_offset: timedelta) -> pl.DataFrame:
    """Return all of the table's columns under their usual names, with times moved to UTC."""
    complete = pl.DataFrame(schema=table.columns)
    if rows.is_empty():
        return complete
    columns = [
        _converted(rows[header], table.columns[name], utc_offset).alias(name)
        for name, header in headers_of(table, rows.columns).items()
    ]
    return pl.concat([complete, pl.DataFrame(columns)], how="diagonal")


def headers_of(table: Table, headers: Sequence[str]) -> dict[str, str]:
    """Return a reply's header for each column that it has. Raises if it lacks a required one."""
    matched = table.matched(headers)
    if missing := [name for name in table.required if name not in matched]:
        raise InputError(
            "the table '{table}' lacks {missing:list}; this version of the Metrics app has {has}",
            "missing_column",
            table=table.name,
            missing=missing,
            has=listed([*map(column_in, headers)], most=30),
        )
    return matched


def _converted(values: pl.Series, kind: pl.DataType, utc_offset: timedelta) -> pl.Series:
    if kind == TIME:
        # The model's times have no zone, so one that a client attached on the way is dropped.
        text = values.cast(pl.String).str.replace(r"(Z|[+-]\d\d:\d\d)$", "").str.replace(" ", "T")
        wall_clock = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
        converted = (wall_clock - utc_offset).dt.replace_time_zone("UTC")
    else:
        converted = values.cast(kind, strict=False)
    unread = values.filter(converted.is_null() & values.is_not_null())
    if len(unread):
        wanted = "a time such as 2026-03-17T09:00:30" if kind == TIME else "a number"
        raise InputError(f'the reply\'s column {values.name}: got "{unread[0]}"; expected {wanted}')
    return converted
