"""JSON of any shape, decoded in Python to find its records, or to say what is wrong with it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from fabcore._files import bounds
from fabcore._files.chunk import Vocabulary, is_envelope, quoted
from fabcore._files.text import MIXED_ENCODING
from fabcore._native import columns as native
from fabcore.errors import InputError

Record = dict[str, Any]
# With this many known fields, an object is a record and not a wrapper.
FEWEST_FIELDS = 2
# Columns of the tables that Kusto adds to a result.
_ABOUT_A_QUERY = {"Value", "SeverityName", "PrettyName"}


def decode(place: str, data: bytes, parse: Callable[[bytes], Any] = msgspec.json.decode) -> Any:
    if native.json_depth(data) > bounds.MAX_JSON_DEPTH:  # before a parser recurses into it
        raise InputError(f"{place}: JSON is nested deeper than {bounds.MAX_JSON_DEPTH} levels")
    try:
        return parse(data)
    except UnicodeDecodeError as error:
        raise InputError(MIXED_ENCODING, "encoding", file=place) from error
    except msgspec.DecodeError as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        at = int(byte[1]) if byte else len(data)
        near = data[max(at - 40, 0) : at + 20].decode(errors="replace").strip()
        line = data.count(b"\n", 0, at) + 1
        where = f"{place}, line {line}" if b"\n" in data.strip() else place
        reason = str(error).removeprefix("JSON is malformed: ").split(" (byte")[0].lower()
        raise InputError(f"{where}: not valid JSON ({reason}) near {quoted(near)}") from error


def _paths(record: Record, prefix: str = "") -> Iterator[str]:
    """Yield the path of each field that holds no list, as in `data.itemName`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key


def is_record(value: Any, vocabulary: Vocabulary) -> bool:
    """Return whether an object has known fields or an envelope, unlike a wrapper."""
    return isinstance(value, dict) and (
        any(is_envelope(key) and isinstance(value[key], str | dict) for key in value)
        or vocabulary.count(_paths(value)) >= FEWEST_FIELDS
    )


def tables_in(value: Any, vocabulary: Vocabulary, errors: list[str]) -> Iterator[list[Any]]:
    """Yield the lists of records under whatever an API wraps them in, and add to its `errors`."""
    if isinstance(value, list):
        if not value or any(is_record(inner, vocabulary) for inner in value):
            yield value
        else:
            yield from (table for inner in value for table in tables_in(inner, vocabulary, errors))
    elif is_record(value, vocabulary):
        yield [value]
    elif isinstance(value, dict) and (rows := _kusto_rows(value)) is not None:
        yield rows
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key.lower() in ("error", "oneapierrors", "exceptions") and inner:
                message = inner.get("message") if isinstance(inner, dict) else None
                errors.append(str(message or inner))
            elif key == "rows" and _are_objects(inner):
                yield inner  # even of unknown columns, which the refusal then lists
            else:
                yield from tables_in(inner, vocabulary, errors)


def _kusto_rows(table: Record) -> list[Record] | None:
    """Return the records of a table that names its columns once, as Kusto's replies do."""
    keys = {key.lower(): value for key, value in table.items()}
    columns, rows = keys.get("columns"), keys.get("rows")
    if not (columns and _are_objects(columns) and isinstance(rows, list)):
        return None
    names = [str(column.get("ColumnName") or column.get("name")) for column in columns]
    if keys.get("tablekind", "PrimaryResult") != "PrimaryResult" or _ABOUT_A_QUERY & set(names):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        raise InputError(f"the reply of Kusto is incomplete: {quoted(rows[-1], 300)}")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _are_objects(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, dict) for value in values)
