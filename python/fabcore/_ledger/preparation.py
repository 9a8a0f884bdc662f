"""Turns telemetry into the engine's input, after the passes that need the whole input."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger.columns import MEASURES, recorded, rows_within, whole_batch
from fabcore._ledger.fills import find_fills
from fabcore._native import engine
from fabcore.telemetry import KIND, MOST_KEPT_ROWS, TELLING_EXPERIENCE, Telemetry, find_slices

_PROFILE = ("kind", "capacity", "status", "billable", "billing_mode", *TELLING_EXPERIENCE)
# The columns that decide a row's class and capacity.
Profile = dict[str, Any]


class Prepared(NamedTuple):
    """One frame's columns, not yet `cut`, and what its profile codes stand for."""

    batch: Any
    profiles: list[Profile]

    def flagged(self, rows: NDArray[np.bool_], **flags: bool) -> "Prepared":
        """Return it with some rows pointing to copies of their profiles that have the flags."""
        if not rows.any():
            return self
        codes = self.batch.profile + rows * np.uint32(len(self.profiles))
        copies = [each | flags for each in self.profiles]
        return Prepared(self.batch._replace(profile=codes), self.profiles + copies)

    def replaced(self, **columns: Any) -> "Prepared":
        return self._replace(batch=self.batch._replace(**columns))

    @property
    def is_background(self) -> NDArray[np.bool_]:
        return np.array([each["kind"] == "background" for each in self.profiles])[
            self.batch.profile
        ]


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
    for codes, names, frame in telemetry.coded(labels, values, derive=False):
        if not set(names["kind"]) <= set(KIND.categories):
            raise engine.BadInput("kind")
        prepared = _completed(Prepared(whole_batch(frame, codes), names.to_dicts()), whole, offset)
        offset += frame.height
        kept = [*kept, prepared] if offset <= MOST_KEPT_ROWS else []
        yield prepared
    if kept:
        whole.kept[by_workspace] = kept


def _completed(prepared: Prepared, whole: Preparation, offset: int) -> Prepared:
    """Return a frame with its delays marked, its slices tied together and its costs filled in."""
    batch, height = prepared.batch, len(prepared.batch.start)
    if batch.count is not None and batch.count.min() < 1:
        raise engine.BadInput("count")
    if batch.delay_seconds is not None and batch.delay_seconds.max() > 0:
        prepared = prepared.flagged((batch.delay_seconds > 0).to_numpy(), delayed=True)

    slices, rows = rows_within(whole.slices, offset, height)
    if slices.height:
        first_start = batch.start.to_numpy().copy()
        micros, per_micro = slices["first_start"].to_numpy(), batch.ticks_per_second // 10**6
        first_start[rows] = micros * per_micro if per_micro else micros // 1000
        count = np.ones_like(first_start) if batch.count is None else batch.count.to_numpy().copy()
        count[rows[(slices["row"] != slices["first_row"]).to_numpy()]] = 0
        differs = np.zeros(height, np.bool_)
        differs[rows] = (
            slices["admitted_as"] == "background"
        ).to_numpy() != prepared.is_background[rows]
        prepared = prepared.replaced(first_start=first_start, count=count)
        prepared = prepared.flagged(differs, admitted_as_other_kind=True)

    fills, rows = rows_within(whole.fills, offset, height)
    if fills.height:
        cu_seconds = batch.cu_seconds.to_numpy().copy()
        cu_seconds[rows] = fills["cu_seconds"]
        filled_seconds = np.full(height, np.nan)
        filled_seconds[rows] = fills["seconds"]
        prepared = prepared.replaced(cu_seconds=cu_seconds, filled_seconds=filled_seconds)
    return prepared
