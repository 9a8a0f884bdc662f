"""Turns telemetry into the engine's input, after the passes that need the whole input."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch
from fabcore._ledger.columns import MEASURES, cut, recorded, rows_within, whole_batch
from fabcore._ledger.fills import find_fills
from fabcore._native import engine
from fabcore.telemetry import KIND, MOST_KEPT_ROWS, TELLING_EXPERIENCE, Telemetry, find_slices

_PROFILE = ("kind", "capacity", "status", "billable", "billing_mode", *TELLING_EXPERIENCE)
# The columns that decide a row's class and capacity.
Profile = dict[str, Any]


class Prepared(NamedTuple):
    """The batches of one frame, and what their profile codes stand for."""

    batches: list[Batch]
    profiles: list[Profile]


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
    labels = recorded(telemetry, [*_PROFILE, *["workspace"] * by_workspace])
    values = recorded(telemetry, [*MEASURES, "smoothing_start", "smoothing_end"])
    kept: list[Prepared] = []
    offset = 0
    for frame in telemetry.coded(labels, values, derive=False):
        if not set(frame.labels["kind"]) <= set(KIND.categories):
            raise engine.BadInput("kind")
        prepared = _prepare(frame.values, frame.codes, frame.labels.to_dicts(), whole, offset)
        offset += frame.values.height
        kept = [*kept, prepared] if offset <= MOST_KEPT_ROWS else []
        yield prepared
    if kept:
        whole.kept[by_workspace] = kept


def _with_flag(codes: Any, profiles: list[Profile], flag: str, rows: NDArray[np.bool_]) -> Any:
    """Return codes that point some rows to copies of their profiles, which have the flag."""
    if not rows.any():
        return codes
    codes = codes + rows * np.uint32(len(profiles))
    profiles += [each | {flag: True} for each in profiles]
    return codes


def _prepare(
    values: pl.DataFrame, codes: Any, profiles: list[Profile], whole: Preparation, offset: int
) -> Prepared:
    batch: Any = whole_batch(values, codes)
    if batch.count is not None and batch.count.min() < 1:
        raise engine.BadInput("count")
    if batch.delay_seconds is not None and batch.delay_seconds.max() > 0:
        codes = _with_flag(codes, profiles, "delayed", (batch.delay_seconds > 0).to_numpy())

    slices, rows = rows_within(whole.slices, offset, values.height)
    if slices.height:
        first_start = batch.start.to_numpy().copy()
        micros, per_micro = slices["first_start"].to_numpy(), batch.ticks_per_second // 10**6
        first_start[rows] = micros * per_micro if per_micro else micros // 1000
        count = np.ones_like(first_start) if batch.count is None else batch.count.to_numpy().copy()
        count[rows[(slices["row"] != slices["first_row"]).to_numpy()]] = 0
        batch = batch._replace(first_start=first_start, count=count)
        kinds = np.array([each["kind"] for each in profiles])
        differs = np.zeros(values.height, np.bool_)
        differs[rows] = slices["admitted_as"].to_numpy() != kinds[codes[rows]]
        codes = _with_flag(codes, profiles, "admitted_as_other_kind", differs)

    fills, rows = rows_within(whole.fills, offset, values.height)
    if fills.height:
        cu_seconds = batch.cu_seconds.to_numpy().copy()
        cu_seconds[rows] = fills["cu_seconds"]
        filled_seconds = np.full(values.height, np.nan)
        filled_seconds[rows] = fills["seconds"]
        batch = batch._replace(cu_seconds=cu_seconds, filled_seconds=filled_seconds)
    return Prepared(cut(batch._replace(profile=codes)), profiles)
