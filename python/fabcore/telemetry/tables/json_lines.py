"""One JSON object per line, parsed by polars into only the fields that are wanted."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fabcore.telemetry.tables import bounds, records
from fabcore.telemetry.tables.piece import Vocabulary, is_envelope, split_header

_SAMPLE_LINES = 24
_CACHE_BYTES = 1 << 18


def _snake(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    _snake,
    str.lower,
    str.upper,
    lambda name: name[0].upper() + name[1:],
)


def line_ends(name: str, data: bytes, rows: Callable[[int], int]) -> np.ndarray:
    """Return where each line ends, having refused any that is nested too deeply."""
    chars = np.frombuffer(data, np.uint8)
    newlines, openers = [], []
    # Steps that fit the processor's cache are three times as fast as one pass.
    for at in range(0, len(chars), _CACHE_BYTES):
        step = chars[at : at + _CACHE_BYTES]
        newlines.append(np.flatnonzero(step == ord("\n")) + at)
        openers.append(np.flatnonzero((step | 0x20) == ord("{")) + at)
    ends = np.concatenate([*newlines, np.full(int(not data.endswith(b"\n")), len(data))])
    per_line = np.diff(np.searchsorted(np.concatenate(openers), ends), prepend=0)
    for index in np.flatnonzero(per_line > bounds.MAX_JSON_DEPTH):
        records.check_depth(f"{name}, row {rows(int(index))}", _line(data, ends, int(index)))
    return ends


def _line(data: bytes, ends: np.ndarray, index: int) -> bytes:
    return data[ends[index - 1] + 1 if index else 0 : ends[index]]


def _unseen_fields(seen: list[str], vocabulary: Vocabulary) -> list[str] | None:
    """Spell the fields that the sample lacks as the file would, or None if it has no one style."""
    keys = {split_header(name)[1] for name in seen}
    family = max(vocabulary.families, key=lambda f: len(keys & {split_header(n)[1] for n in f}))
    usual = {split_header(name)[1]: name for name in family}
    if len(keys & set(usual)) < 3:
        return None
    seen = [name for name in seen if split_header(name)[1] in usual]
    prefix = max((name[: name.rfind(".") + 1] for name in seen), key=len)
    for spell in _SPELLINGS:
        if all(name.rpartition(".")[2] == spell(usual[split_header(name)[1]]) for name in seen):
            return [prefix + spell(name) for key, name in usual.items() if key not in keys]
    return None


def _schema(sample: list[dict[str, Any]], vocabulary: Vocabulary) -> Any:
    """Describe the wanted fields of these objects, or return None if polars cannot be trusted."""
    schema: dict[str, Any] = {}
    for key in dict.fromkeys(key for record in sample for key in record):
        values = [record[key] for record in sample if record.get(key) is not None]
        types = set(map(type, values))
        if is_envelope(key) and types == {dict}:
            inner = _schema(values, vocabulary)
            if inner is None:
                return None
            schema[key] = pl.Struct(inner)
        elif key in vocabulary or is_envelope(key):
            if types and types <= {int, float}:
                schema[key] = pl.Float64
            elif types <= {str} or types == {bool}:
                schema[key] = pl.Boolean if bool in types else pl.String
            else:
                return None
    if any(map(is_envelope, schema)):
        return schema
    unseen = _unseen_fields(list(schema), vocabulary)
    return None if unseen is None else schema | dict.fromkeys(unseen, pl.String)


@cache
def _polars_hides_wrong_types() -> bool:
    """Older versions read a value of an unexpected type as null."""
    return pl.read_ndjson(b'{"a":1}', schema={"a": pl.String}).item() is None


def unnest(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace each struct column by its fields, named by their path."""
    columns: list[pl.Series] = []
    for column in frame:
        if column.dtype == pl.Struct:
            inner = unnest(column.struct.unnest())
            columns += [field.alias(f"{column.name}.{field.name}") for field in inner]
        else:
            columns.append(column)
    return pl.DataFrame(list({column.name: column for column in columns}.values()))


def parse(data: bytes, ends: np.ndarray, vocabulary: Vocabulary) -> pl.DataFrame | None:
    """Return a row per line, or None where only the exact parser will do."""
    picks = np.unique(np.linspace(0, len(ends) - 1, _SAMPLE_LINES).astype(int))
    try:
        sample = [msgspec.json.decode(_line(data, ends, int(index))) for index in picks]
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    if not vocabulary.families or not all(isinstance(record, dict) for record in sample):
        return None
    schema = _schema(sample, vocabulary)
    if schema is None:
        return None
    try:
        frame = unnest(pl.read_ndjson(data, schema=schema))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, RuntimeError):
        return None
    if frame.height != len(ends):
        return None
    if _polars_hides_wrong_types() and any(_lost_values(data, column) for column in frame):
        return None
    # A line in another shape or spelling than the sample's comes back almost empty.
    filled = frame.select(pl.sum_horizontal(pl.all().is_not_null()).min()).item()
    if filled < 4:
        return None
    return frame.select(column for column in frame if column.null_count() < len(column))


def _lost_values(data: bytes, column: pl.Series) -> bool:
    if not column.null_count():
        return False
    key = f'{column.name.rpartition(".")[2]}"'.encode()
    named = data.count(b'"' + key) + data.count(b"." + key)
    present = len(column) - column.null_count()
    return named > present and named > present + sum(
        data.count(key + null) for null in (b":null", b": null")
    )
