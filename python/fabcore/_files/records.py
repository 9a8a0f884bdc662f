"""Any JSON, decoded in Python: exact about odd shapes and mixed types, but slow."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fabcore._files import bounds
from fabcore._files.chunk import Vocabulary, is_envelope, quoted
from fabcore.errors import InputError

Record = dict[str, Any]
Place = Callable[[int], str]
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = 1 << 20
# With this many known fields, an object is a record and not a wrapper.
FEWEST_FIELDS = 2
# Columns of the tables that Kusto adds to a result.
_ABOUT_A_QUERY = {"Value", "SeverityName", "PrettyName"}


def check_depth(place: str, data: bytes) -> None:
    """Refuse deep nesting before a parser recurses into it."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    depth = quotes = 0
    for at in range(0, len(marks), _STEP):
        step = marks[at : at + _STEP]
        is_quote = step == ord('"')
        quotes_so_far = quotes + np.cumsum(is_quote)
        is_bracket = ~is_quote & (quotes_so_far % 2 == 0)
        depths = depth + np.cumsum(np.where((step | 0x20) == ord("{"), 1, -1) * is_bracket)
        if depths.max() > bounds.MAX_JSON_DEPTH:
            raise too_deep(place)
        depth, quotes = int(depths[-1]), int(quotes_so_far[-1])


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: JSON is nested deeper than the limit of {bounds.MAX_JSON_DEPTH}")


def decode(place: str, data: bytes, parse: Callable[[bytes], Any] = msgspec.json.decode) -> Any:
    try:
        return parse(data)
    except RecursionError as error:
        raise too_deep(place) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: its encoding changes part-way; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        at = int(byte[1]) if byte else len(data)
        near = data[max(at - 40, 0) : at + 20].decode(errors="replace").strip()
        line = data.count(b"\n", 0, at) + 1
        where = f"{place}, line {line}" if b"\n" in data.strip() else place
        reason = str(error).removeprefix("JSON is malformed: ").split(" (byte")[0].lower()
        raise InputError(f"{where}: not valid JSON ({reason}) near {quoted(near)}") from error


def decode_line(line: bytes, place: Place, index: int) -> Any:
    if line.count(b"{") + line.count(b"[") > bounds.MAX_JSON_DEPTH:
        check_depth(place(index), line)
    return decode(place(index), line)


def flatten(record: Record, prefix: str = "") -> Record:
    """Name the fields of inner objects by their path, as in `data.itemName`."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _column(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if types == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(name, values, pl.Int64)
    if float in types and types <= {int, float} and all(abs(v or 0) < 1e300 for v in values):
        return pl.Series(name, [None if v is None else float(v) for v in values], pl.Float64)
    if types - {str}:
        values = [
            v if v is None or isinstance(v, str) else msgspec.json.encode(v).decode()
            for v in values
        ]
    return pl.Series(name, values, pl.String)


def shown_paths(known: list[str], paths: list[str]) -> list[str]:
    """Return a few unknown fields, for the message about a table that may not be recognised."""
    return [] if len(known) > 4 else [path for path in paths[:20] if path not in known]


def to_frame(records: Iterable[Record], vocabulary: Vocabulary) -> pl.DataFrame:
    flat = [flatten(record) for record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    known = [key for key in keys if key in vocabulary or is_envelope(key)]
    wanted = known + shown_paths(known, keys)
    return pl.DataFrame([_column(key, [record.get(key) for record in flat]) for key in wanted])


def is_record(value: Any, vocabulary: Vocabulary) -> bool:
    """Whether an object has known fields of its own or in its envelope, unlike a wrapper."""
    if not isinstance(value, dict):
        return False
    known = (key for key in value if key in vocabulary and not isinstance(value[key], list | dict))
    if len(list(islice(known, FEWEST_FIELDS))) == FEWEST_FIELDS:
        return True
    has_envelope = any(is_envelope(key) and isinstance(value[key], str | dict) for key in value)
    return has_envelope or vocabulary.count(flatten(value)) >= FEWEST_FIELDS


@dataclass
class Search:
    """Finds the lists of records in a document, under whatever wrappers an API put around them."""

    vocabulary: Vocabulary
    errors: list[str] = field(default_factory=list)
    saw_empty_list: bool = False

    def tables(self, value: Any) -> Iterator[list[Any]]:
        if isinstance(value, list):
            self.saw_empty_list |= not value
            if any(is_record(inner, self.vocabulary) for inner in value):
                yield value
            else:
                for inner in value:
                    yield from self.tables(inner)
        elif is_record(value, self.vocabulary):
            yield [value]
        elif isinstance(value, dict) and (rows := _kusto_rows(value)) is not None:
            self.saw_empty_list |= not rows
            yield from [rows] if rows else []
        elif isinstance(value, dict):
            for key, inner in value.items():
                if key.lower() in ("error", "oneapierrors", "exceptions") and inner:
                    said = inner.get("message") or inner if isinstance(inner, dict) else inner
                    self.errors.append(str(said))
                elif key == "rows" and inner and isinstance(inner, list) and _are_objects(inner):
                    yield inner  # even of unknown columns, which the refusal then lists
                else:
                    yield from self.tables(inner)


def _kusto_rows(table: Record) -> list[Record] | None:
    """Return the records of a table that names its columns once, as Kusto's replies do."""
    keys = {key.lower(): value for key, value in table.items()}
    columns, rows = keys.get("columns"), keys.get("rows")
    if not (isinstance(columns, list) and isinstance(rows, list) and _are_objects(columns)):
        return None
    names = [str(column.get("ColumnName") or column.get("name")) for column in columns]
    if keys.get("tablekind", "PrimaryResult") != "PrimaryResult" or _ABOUT_A_QUERY & set(names):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        raise InputError(f"the reply of Kusto is incomplete: {quoted(rows[-1], 300)}")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _are_objects(values: list[Any]) -> bool:
    return all(isinstance(value, dict) for value in values)


def require_objects(name: str, values: list[Any], rows: Iterable[int]) -> None:
    for value, row in zip(values, rows, strict=True):
        if not isinstance(value, dict):
            raise InputError(f"{name}, row {row}: got {quoted(value)}; use a JSON object")
