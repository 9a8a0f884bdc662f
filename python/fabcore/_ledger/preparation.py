"""Turns telemetry into the engine's columns, after the passes that need the whole input."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch, Ticks
from fabcore._ledger.fills import find_fills
from fabcore._native import engine
from fabcore._util import dictionary_encode
from fabcore.telemetry import (
    KIND,
    MOST_KEPT_ROWS,
    REQUIRED_OPERATIONS,
    TELLING_EXPERIENCE,
    Telemetry,
    find_slices,
)

_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_KINDS = set(KIND.categories)
_PROFILE = ("kind", "status", "billable", "billing_mode", *TELLING_EXPERIENCE)
_MEASURES = ("delay_seconds", "smoothing_start", "smoothing_end", "count")
# Below this, joining a frame's chunks costs less than handing each to the engine.
_SMALLEST_CHUNK_ROWS = 20_000
# A batch is traced whole, which takes memory for each row.
MOST_BATCH_ROWS = 1_000_000


class Prepared(NamedTuple):
    """Batches, and what their codes stand for. A profile holds the columns that decide a class."""

    batches: list[Batch]
    profiles: list[dict[str, Any]]
    capacities: list[str | None]


class Preparation:
    """What is known of an input as a whole."""

    def __init__(self, telemetry: Telemetry) -> None:
        self.slices = find_slices(telemetry.sharing_ids())
        self.fills = find_fills(telemetry, self.slices)
        self.kept: dict[bool, list[Prepared]] = {}


def prepared_batches(telemetry: Telemetry, by_workspace: bool) -> Iterator[Prepared]:
    """Yield every operation, in order. Raises `engine.BadInput` on values it cannot convert."""
    whole = telemetry.derived(Preparation)
    if by_workspace in whole.kept:
        yield from whole.kept[by_workspace]
        return
    profile = [*_PROFILE, "workspace"] if by_workspace else list(_PROFILE)
    wanted = list(dict.fromkeys([*REQUIRED_OPERATIONS, *profile, *_MEASURES, "capacity"]))
    worth_keeping = len(set(wanted) & set(telemetry.columns)) > len(REQUIRED_OPERATIONS)
    kept: list[Prepared] = []
    offset = 0
    for batch in telemetry.batches(wanted, derive=False):
        prepared = _prepare(batch, profile, whole, offset)
        offset += batch.height
        kept = [*kept, prepared] if worth_keeping and offset <= MOST_KEPT_ROWS else []
        yield prepared
    if kept:
        whole.kept[by_workspace] = kept


def _cuts(batch: pl.DataFrame) -> Iterator[slice]:
    """Yield the runs of rows that lie together in memory, which the engine reads in place."""
    lengths = batch["start"].chunk_lengths()
    if len(lengths) * _SMALLEST_CHUNK_ROWS > batch.height:
        lengths = [batch.height]
    for end, length in zip(accumulate(lengths), lengths, strict=True):
        for first in range(end - length, end, MOST_BATCH_ROWS):
            yield slice(first, min(end, first + MOST_BATCH_ROWS))


def _prepare(batch: pl.DataFrame, profile: list[str], whole: Preparation, offset: int) -> Prepared:
    if any(batch[name].has_nulls() for name in REQUIRED_OPERATIONS):
        raise engine.BadInput("null")
    batch = _in_one_time_unit(batch)
    unit = batch.schema["start"].time_unit  # type: ignore[attr-defined]
    start: Any = batch["start"].to_physical()
    end: Any = batch["end"].to_physical()
    cu_seconds: Any = batch["cu_seconds"]
    delay_seconds, count = _optional(batch, "delay_seconds", 0.0), _optional(batch, "count", 1)
    if count is not None and count.min() < 1:
        raise engine.BadInput("count")
    traits = batch[[name for name in profile if name in batch.columns]]
    if delay_seconds is not None:
        traits = traits.with_columns(delayed=delay_seconds > 0)

    first_start = filled_seconds = None
    slices, rows = _within(whole.slices, offset, batch.height)
    if slices.height:
        first_start = start.to_numpy().copy()
        micros = slices["first_start"].cast(pl.Datetime("us"))
        first_start[rows] = micros.dt.epoch(unit).to_numpy()
        count = np.ones(batch.height, np.int64) if count is None else count.to_numpy().copy()
        count[rows[(slices["row"] != slices["first_row"]).to_numpy()]] = 0
        background = (batch["kind"].cast(KIND, strict=False) == "background").to_numpy().copy()
        background[rows] = (slices["admitted_as"] == "background").to_numpy()
        traits = traits.with_columns(admitted_as_background=pl.Series(background))
    fills, rows = _within(whole.fills, offset, batch.height)
    if fills.height:
        cu_seconds, filled_seconds = cu_seconds.to_numpy().copy(), np.full(batch.height, np.nan)
        cu_seconds[rows], filled_seconds[rows] = fills["cu_seconds"], fills["seconds"]

    profile_codes, profiles = _profiles(traits)
    capacity_codes, capacities = _capacities(batch)
    columns = Batch(
        _TICKS_PER_SECOND[unit],
        start,
        end,
        cu_seconds,
        profile_codes,
        capacity_codes,
        first_start,
        delay_seconds,
        filled_seconds,
        _recorded_windows(batch),
        count,
    )
    return Prepared([columns.take(rows) for rows in _cuts(batch)], profiles, capacities)


def _in_one_time_unit(batch: pl.DataFrame) -> pl.DataFrame:
    units = {kind.time_unit for kind in batch.dtypes if isinstance(kind, pl.Datetime)}
    if len(units) == 1:
        return batch
    return batch.with_columns(pl.selectors.datetime().dt.cast_time_unit("us"))


def _optional(batch: pl.DataFrame, name: str, default: float) -> Any:
    if name not in batch.columns:
        return None
    column = batch[name].cast(pl.Int64 if isinstance(default, int) else pl.Float64)
    return column.fill_null(default) if column.has_nulls() else column


def _recorded_windows(batch: pl.DataFrame) -> tuple[Any, Any] | None:
    if not {"smoothing_start", "smoothing_end"} <= set(batch.columns):
        return None
    opens, closes = batch["smoothing_start"].to_physical(), batch["smoothing_end"].to_physical()
    if opens.has_nulls() or closes.has_nulls():
        # With both sides equal, the engine takes the window as not recorded.
        opens = opens.fill_null(closes).fill_null(0)
        closes = closes.fill_null(opens)
    return opens, closes


def _within(table: pl.DataFrame, offset: int, height: int) -> tuple[pl.DataFrame, Ticks]:
    """The part of a table sorted by `row` that falls in a batch, and its rows there."""
    if table.is_empty():
        return table, np.empty(0, np.int64)
    rows = table["row"].to_numpy()
    first, last = map(int, np.searchsorted(rows, [offset, offset + height]))
    return table.slice(first, last - first), rows[first:last] - offset


def _profiles(traits: pl.DataFrame) -> tuple[Any, list[dict[str, Any]]]:
    kind = traits.schema["kind"]
    if traits.width == 1 and isinstance(kind, pl.Enum) and set(kind.categories) <= _KINDS:
        return traits["kind"].to_physical(), [{"kind": k} for k in kind.categories]
    codes, profiles = dictionary_encode(traits)
    if not set(profiles["kind"]) <= _KINDS:
        raise engine.BadInput("kind")
    return codes, profiles.to_dicts()


def _capacities(batch: pl.DataFrame) -> tuple[NDArray[np.uint32] | None, list[str | None]]:
    if "capacity" not in batch.columns:
        return None, [None]
    column = batch["capacity"]
    if isinstance(column.dtype, pl.Enum) and not column.has_nulls():
        known = column.dtype.categories.to_list()
        return (column.to_physical().cast(pl.UInt32).to_numpy() if len(known) > 1 else None), known
    codes, names = dictionary_encode(batch[["capacity"]])
    return (codes if names.height > 1 else None), names["capacity"].to_list()
