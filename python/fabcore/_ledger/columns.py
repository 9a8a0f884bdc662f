"""Telemetry's columns as the engine reads them: in place, with names as codes."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch
from fabcore._native import engine
from fabcore._util import rows_where
from fabcore.telemetry import Telemetry, is_rejected

Mask = NDArray[np.bool_]
MEASURES = ("start", "end", "cu_seconds", "delay_seconds", "count")
WINDOW = ("smoothing_start", "smoothing_end")
_TICKS_PER_SECOND: dict[Any, int] = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# Below this, joining a frame's chunks costs less than handing each to the engine.
_SMALLEST_CHUNK_ROWS = 20_000
# A batch is traced whole, which takes memory for each row.
MOST_BATCH_ROWS = 1_000_000


def recorded(telemetry: Telemetry, columns: Sequence[str]) -> list[str]:
    """Return those of the columns that the telemetry has. The engine skips the others' work."""
    return [name for name in columns if name in telemetry.columns]


def rejected(labels: pl.DataFrame) -> Mask:
    return rows_where(labels, "status", is_rejected)


def whole_batch(values: pl.DataFrame, codes: Any, missing_count: int = 1) -> Batch:
    """Return a frame's `MEASURES` and `WINDOW` as Series, of which `cut` makes arrays."""
    if any(values[name].has_nulls() for name in MEASURES[:3]):
        raise engine.BadInput("null")
    if len({kind.time_unit for kind in values.dtypes if isinstance(kind, pl.Datetime)}) > 1:
        values = values.with_columns(pl.selectors.datetime().dt.cast_time_unit("us"))
    batch: Batch = {column.name: column.to_physical() for column in values}
    for name, default in (("delay_seconds", 0.0), ("count", missing_count)):
        if name in batch:
            batch[name] = batch[name].cast(type(default)).fill_null(default)
    opens, closes = (batch.pop(name, None) for name in WINDOW)
    if opens is not None and closes is not None:
        # With both sides equal, the engine takes the window as not recorded.
        opens = opens.fill_null(closes).fill_null(0) if opens.has_nulls() else opens
        batch |= {"smoothing_start": opens, "smoothing_end": closes.fill_null(opens)}
    unit = values.schema["start"].time_unit  # type: ignore[attr-defined]
    return batch | {"ticks_per_second": _TICKS_PER_SECOND[unit], "profile": codes}


def cut(whole: Batch) -> list[Batch]:
    """Return the runs of rows that lie together in memory, as arrays."""
    lengths = whole["start"].chunk_lengths()
    if len(lengths) * _SMALLEST_CHUNK_ROWS > sum(lengths):
        lengths = [sum(lengths)]
    columns, batches = whole.keys() - {"ticks_per_second"}, []
    for end, length in zip(accumulate(lengths), lengths, strict=True):
        arrays = {name: np.asarray(whole[name][end - length : end]) for name in columns}
        for first in range(0, length, MOST_BATCH_ROWS):
            batches += [whole | {n: own[first:][:MOST_BATCH_ROWS] for n, own in arrays.items()}]
    return batches


def times_of_batch(whole: Batch) -> dict[str, pl.Series]:
    """Return `start` and `end` as times again."""
    (unit,) = (u for u, ticks in _TICKS_PER_SECOND.items() if ticks == whole["ticks_per_second"])
    return {name: whole[name].cast(pl.Datetime(unit, "UTC")) for name in ("start", "end")}


def number_of(numbers: dict[Any, int], key: object) -> int:
    """Return a key's number, which is the next free one if it is new."""
    return numbers.setdefault(key, len(numbers))
