"""Whatever `evaluate` returned, as one typed table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl

from fabcore.collecting.tables import Table, column_in
from fabcore.errors import InputError
from fabcore.timepoints import TIME
from fabcore.wording import listed


@dataclass(frozen=True)
class Reply:
    """executeQueries can send rows and an error together: the rows are then only a part."""

    rows: pl.DataFrame
    error: str | None = None


def unpack(answer: Any) -> Reply:
    if isinstance(answer, pl.DataFrame):
        return Reply(answer)
    if isinstance(answer, Mapping) and ("results" in answer or "error" in answer):
        return _execute_queries(answer)
    if isinstance(answer, list | tuple) and all(isinstance(row, Mapping) for row in answer):
        return Reply(_from_rows(answer))
    if hasattr(answer, "iloc") and hasattr(answer, "columns"):
        return Reply(pl.from_pandas(answer) if len(answer) else pl.DataFrame())
    raise InputError(
        f"evaluate returned a {type(answer).__name__}; return a pandas or polars frame, "
        "a list of row dicts, or the parsed JSON of an executeQueries reply"
    )


def error_text(error: Any) -> str:
    """Return the words of an error, which Power BI nests in several ways.

    >>> error_text({"code": "Bad", "pbi.error": {"code": "Bad", "details": [
    ...     {"code": "DetailsMessage", "detail": {"type": 1, "value": "No <oii>T</oii>."}}]}})
    'Bad: No T.'
    """

    def words(part: Any) -> list[str]:
        if isinstance(part, Mapping):
            part = [part["detail"]] if "detail" in part else list(part.values())
        if isinstance(part, list):
            return [word for each in part for word in words(each)]
        return [re.sub("</?(oii|pii|ccon)>", "", part)] if isinstance(part, str) else []

    return ": ".join(dict.fromkeys(words(error))) or str(error)


def _execute_queries(body: Mapping[str, Any]) -> Reply:
    result = (body.get("results") or [{}])[0]
    table = (result.get("tables") or [{}])[0]
    errors = [error_text(part["error"]) for part in (body, result, table) if part.get("error")]
    if "rows" not in table and not errors:
        errors = ["the reply holds no table"]
    return Reply(_from_rows(table.get("rows") or []), " ".join(errors) or None)


def _from_rows(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    # Blanks are left out and 2.0 is written 2, so the first rows don't show the schema.
    return pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame()


def conform(rows: pl.DataFrame, table: Table, utc_offset: timedelta) -> pl.DataFrame:
    """Keep the table's columns under `Table[Column]` headers, with times moved to UTC."""
    if rows.is_empty():
        return pl.DataFrame(schema={table.header(c): kind for c, kind in table.required.items()})
    found = table.matched(rows.columns)
    if missing := [name for name in table.required if name not in found]:
        raise lacking(table, missing, rows.columns)
    kinds = table.required | table.optional
    return pl.DataFrame(
        _convert(rows[header], kinds[name], utc_offset).alias(table.header(name))
        for name, header in found.items()
    )


class MissingColumnError(InputError):
    """A table lacks a column under every spelling that is known."""


def lacking(table: Table, missing: Sequence[str], headers: Sequence[str]) -> InputError:
    return MissingColumnError(
        f"the table '{table.name}' lacks {listed(missing)}; "
        f"this version of the Metrics app has {listed([*map(column_in, headers)], most=30)}"
    )


def _convert(values: pl.Series, kind: pl.DataType, utc_offset: timedelta) -> pl.Series:
    if kind == TIME:
        converted = (_wall_clock(values) - utc_offset).dt.replace_time_zone("UTC")
    else:
        converted = values.cast(kind, strict=False)
    unread = values.filter(converted.is_null() & values.is_not_null())
    if len(unread):
        wanted = "a time such as 2026-03-17T09:00:30" if kind == TIME else "a number"
        raise InputError(f'the reply\'s column {values.name}: got "{unread[0]}"; expected {wanted}')
    return converted


def _wall_clock(values: pl.Series) -> pl.Series:
    """The model's times have no zone. One that a client attached on the way means nothing."""
    if values.dtype == pl.Datetime:
        return values.dt.replace_time_zone(None).dt.cast_time_unit("us")
    bare = values.cast(pl.String).str.replace(r"(Z|[+-]\d\d:\d\d)$", "").str.replace(" ", "T")
    return bare.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
