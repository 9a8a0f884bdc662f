"""Telemetry's columns as the engine reads them: in place, with names as codes."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.arguments import Batch
from fabcore._native import engine
from fabcore.telemetry import Telemetry

MEASURES = ("start", "end", "cu_seconds", "delay_seconds", "count")
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# Below this, joining a frame's chunks costs less than handing each to the engine.
_SMALLEST_CHUNK_ROWS = 20_000
# A batch is traced whole, which takes memory for each row.
MOST_BATCH_ROWS = 1_000_000


def recorded(telemetry: Telemetry, columns: Sequence[str]) -> list[str]:
    """Return those of the columns that the telemetry has. The engine skips the others' work."""
    return [name for name in columns if name in telemetry.columns]


def whole_batch(values: pl.DataFrame, codes: Any, missing_count: int = 1) -> Batch:
    """Return the `MEASURES` and recorded windows, as columns that `cut` makes arrays of."""
    if any(values[name].has_nulls() for name in MEASURES[:3]):
        raise engine.BadInput("null")
    if len({kind.time_unit for kind in values.dtypes if isinstance(kind, pl.Datetime)}) > 1:
        values = values.with_columns(pl.selectors.datetime().dt.cast_time_unit("us"))
    columns: dict[str, Any] = {column.name: column.to_physical() for column in values}
    for name, default in (("delay_seconds", 0.0), ("count", missing_count)):
        if name in columns:
            column = columns[name].cast(type(default))
            columns[name] = column.fill_null(default) if column.has_nulls() else column
    opens, closes = columns.pop("smoothing_start", None), columns.pop("smoothing_end", None)
    if opens is not None and closes is not None:
        if opens.has_nulls() or closes.has_nulls():
            # With both sides equal, the engine takes the window as not recorded.
            opens = opens.fill_null(closes).fill_null(0)
            closes = closes.fill_null(opens)
        columns["smoothing"] = opens, closes
    unit = values.schema["start"].time_unit  # type: ignore[attr-defined]
    return Batch(_TICKS_PER_SECOND[unit], profile=codes, **columns)


def cut(whole: Batch) -> list[Batch]:
    """Return the runs of rows that lie together in memory."""
    lengths = whole.start.chunk_lengths()  # type: ignore[attr-defined]
    if len(lengths) * _SMALLEST_CHUNK_ROWS > sum(lengths):
        lengths = [sum(lengths)]
    return [
        whole.take(slice(first, min(end, first + MOST_BATCH_ROWS)))
        for end, length in zip(accumulate(lengths), lengths, strict=True)
        for first in range(end - length, end, MOST_BATCH_ROWS)
    ]


def times_of_batch(whole: Any) -> dict[str, pl.Series]:
    """Return `start` and `end` as times again."""
    (unit,) = (unit for unit, ticks in _TICKS_PER_SECOND.items() if ticks == whole.ticks_per_second)
    return {name: getattr(whole, name).cast(pl.Datetime(unit, "UTC")) for name in ("start", "end")}


def rows_within(table: pl.DataFrame, offset: int, height: int) -> tuple[pl.DataFrame, Any]:
    """Return the part of a table sorted by `row` that falls in a frame, and its rows there."""
    rows = table["row"].to_numpy()
    first, last = map(int, np.searchsorted(rows, [offset, offset + height]))
    return table.slice(first, last - first), rows[first:last].astype(np.int64) - offset


def number_of(numbers: dict[Any, int], key: object) -> int:
    """Return a key's number, which is the next free one if it is new."""
    return numbers.setdefault(key, len(numbers))
