"""Turns telemetry into the engine's input, after the passes that need the whole input."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger.arguments import LIMITS, Batch
from fabcore._ledger.columns import MEASURES, WINDOW, Mask, cut, recorded, rejected, whole_batch
from fabcore._native import engine
from fabcore.telemetry import KIND, MOST_KEPT_ROWS, TELLING_EXPERIENCE, Telemetry, find_slices

_PROFILE = ("kind", "capacity", "status", "billable", "billing_mode", *TELLING_EXPERIENCE)
# The columns that decide a row's class and capacity.
Profile = dict[str, Any]
_NAMES = ("capacity", "kind", "operation", "item")
# Hashes of ever less of a name. A missing item or operation gives 0, which matches nothing.
_LIKENESSES = {
    f"first_{depth}": pl.struct(_NAMES[:depth]).hash()
    * pl.all_horizontal(pl.col(_NAMES[1:depth]).is_not_null())
    for depth in (4, 3, 2)
}


class Prepared(NamedTuple):
    """One frame's columns, not yet `cut`, and what its profile codes stand for."""

    batch: Batch
    profiles: list[Profile]

    def flagged(self, rows: Mask, **flags: bool) -> "Prepared":
        """Return it with some rows pointing to copies of their profiles that have the flags."""
        if not rows.any():
            return self
        codes = self.batch["profile"] + rows.astype(np.uint32) * len(self.profiles)
        copies = [each | flags for each in self.profiles]
        return Prepared(self.batch | {"profile": codes}, self.profiles + copies)

    def replaced(self, **columns: Any) -> "Prepared":
        return Prepared(self.batch | columns, self.profiles)

    @property
    def is_background(self) -> Mask:
        by_profile = np.array([each["kind"] == "background" for each in self.profiles])
        return np.asarray(by_profile[self.batch["profile"]])


def _find_fills(telemetry: Telemetry, slices: pl.DataFrame) -> pl.DataFrame:
    """Return, in order of `row`, the cost and duration that each rejected row is replayed with.

    They are the medians of the same item and operation, else of the operation, else of the kind,
    on the same capacity. `matched` is false where nothing of that kind ran.
    """
    fills = engine.Fills(LIMITS, slices["row", "first_row"].to_numpy())
    statuses = telemetry.coded(["status"]) if "status" in telemetry.columns else ()
    if any(rejected(each.labels).any() for each in statuses):
        frames = telemetry.coded([*_NAMES, "status"], recorded(telemetry, MEASURES))
        for codes, labels, values in frames:
            likenesses = labels.select(**_LIKENESSES).to_numpy()
            if not fills.add(cut(whole_batch(values, codes)), likenesses, rejected(labels)):
                telemetry.check()
    return pl.DataFrame(fills.finish())


class Preparation:
    """What is known of an input as a whole: its slices, and the costs of what was rejected."""

    def __init__(self, telemetry: Telemetry) -> None:
        self.slices = find_slices(telemetry.sharing_ids())
        self.fills = _find_fills(telemetry, self.slices)
        self.kept: dict[bool, list[Prepared]] = {}


def prepared_batches(telemetry: Telemetry, by_workspace: bool) -> Iterator[Prepared]:
    """Yield every operation, in order. Raises `engine.BadInput` on values it cannot convert."""
    whole = telemetry.derived(Preparation)
    if by_workspace in whole.kept:
        yield from whole.kept[by_workspace]
        return
    labels = recorded(telemetry, [*_PROFILE, *["workspace"] * by_workspace])
    values = recorded(telemetry, [*MEASURES, *WINDOW])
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


def _within(table: pl.DataFrame, offset: int, height: int) -> pl.DataFrame:
    """Return the part of a table sorted by `row` that falls in a frame, with its rows there."""
    first, end = np.searchsorted(table["row"].to_numpy(), [offset, offset + height])
    part = table[first:end]
    return part.with_columns(own_row=pl.col("row") - offset) if part.height else part


def _patched(column: Any, part: pl.DataFrame, values: Any) -> Any:
    # numpy takes large memory in huge pages, which is twice as fast as a copy by polars.
    patched = np.concatenate(column.get_chunks() if isinstance(column, pl.Series) else [column])
    patched[part["own_row"].to_numpy()] = values
    return patched


def _completed(prepared: Prepared, whole: Preparation, offset: int) -> Prepared:
    """Return a frame with its delays marked, its slices tied together and its costs filled in."""
    batch, height = prepared.batch, len(prepared.batch["start"])
    if "count" in batch and batch["count"].min() < 1:
        raise engine.BadInput("count")
    if "delay_seconds" in batch and batch["delay_seconds"].max() > 0:
        prepared = prepared.flagged((batch["delay_seconds"] > 0).to_numpy(), delayed=True)
    if (slices := _within(whole.slices, offset, height)).height:
        ticks = slices["first_start"] * max(batch["ticks_per_second"] // 10**6, 1)
        ticks //= max(10**6 // batch["ticks_per_second"], 1)
        later = slices.filter(pl.col("row") != pl.col("first_row"))
        is_background = prepared.is_background
        admitted = _patched(is_background, slices, slices["admitted_as"] == "background")
        prepared = prepared.replaced(
            first_start=_patched(batch["start"], slices, ticks),
            count=_patched(batch.get("count", np.ones(height, np.int64)), later, 0),
        ).flagged(admitted != is_background, admitted_as_other_kind=True)
    if (fills := _within(whole.fills, offset, height)).height:
        prepared = prepared.replaced(
            cu_seconds=_patched(batch["cu_seconds"], fills, fills["cu_seconds"]),
            filled_seconds=_patched(np.broadcast_to(np.nan, height), fills, fills["seconds"]),
        )
    return prepared
