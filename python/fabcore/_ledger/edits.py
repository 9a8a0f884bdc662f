"""What a scenario does to single operations: leaves them out, moves them, or edits them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch
from fabcore._util import Floats, dictionary_encode
from fabcore.errors import InputError
from fabcore.experiences import traits
from fabcore.scenario import Edit, check_names
from fabcore.telemetry import TELLING_EXPERIENCE, UNNAMED_CAPACITY, Telemetry
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_SECONDS

Mask = NDArray[np.bool_]
_NAMED = ("capacity", "workspace", "item")


def _rows_with(telemetry: Telemetry, column: str, typed: str, key: str | None) -> Mask:
    """Return the operations that have a name. With a `key`, one that none has is an error."""
    columns = TELLING_EXPERIENCE if column == "experience" else [column]
    meant = {typed.strip().lower()}
    if column in _NAMED:
        meant = {name.lower() for name in telemetry.names(column).meant_by(typed)} or meant
    parts, seen = [], set[str]()
    for batch in telemetry.batches(["start", *columns], derive=False):
        codes, rows = dictionary_encode(batch.with_columns(start=0))
        names = [_names(column, row) for row in rows.to_dicts()]
        seen.update(*names)
        parts.append(np.array([any(n.lower() in meant for n in own) for own in names])[codes])
    found = np.concatenate(parts)
    if key and not found.any():
        check_names([typed], seen, f"{key}.{column}", column)
    return found


def _names(column: str, row: dict[str, Any]) -> list[str]:
    names = [row.get(column) or (UNNAMED_CAPACITY if column == "capacity" else None)]
    if column == "experience":
        named = traits(*map(row.get, TELLING_EXPERIENCE))
        names += [named.experience, named.category]
    return [name for name in names if name]


def _runs(telemetry: Telemetry, factors: Floats) -> Floats:
    """Return how many times each row runs, as a whole number of the operations behind it.

    A factor that is not whole is met in turn by each item's runs: 0.5 keeps every second one.
    """
    if (factors % 1 == 0).all():
        return factors
    names = [n for n in ("capacity", "item", "operation", "operation_id") if n in telemetry.columns]
    wanted = [pl.col("start").dt.epoch("us"), pl.col("cu_seconds", *names)]
    count = pl.col("count").fill_null(1) if "count" in telemetry.columns else pl.lit(1)
    batches = telemetry.batches(["start", "cu_seconds", "count", *names])
    rows = pl.concat(
        batch.with_columns(pl.col(name).cast(pl.String) for name in names).select(
            *wanted,
            count=count.cast(pl.Int64),
            is_alone=pl.col("operation_id").is_null() if "operation_id" in names else True,
        )
        for batch in batches
    )
    rows = rows.with_columns(factor=factors).with_row_index().filter(pl.col("factor") % 1 != 0)
    own = [name for name in names if name != "operation_id"]
    # The slices of one operation share its turn.
    operation = ["factor", *names, pl.when("is_alone").then("index").alias("alone")]
    counts = pl.col("count") * (pl.col("index").cum_count().over(operation) == 1)
    rows = rows.sort("start", "cu_seconds", *names).with_columns(turn=counts)
    rows = rows.with_columns(pl.col("turn").cum_sum().over("factor", *own))
    turn, factor = pl.col("turn").first().over(operation), pl.col("factor")
    ran = (turn * factor + 0.5).floor() - ((turn - pl.col("count")) * factor + 0.5).floor()
    runs = factors.copy()
    runs[rows["index"].to_numpy()] = rows.select(ran / pl.col("count")).to_series().to_numpy()
    return runs


class Edited:
    """A value per operation for each thing that the edits change, and None for the others."""

    def __init__(self, telemetry: Telemetry, edits: Sequence[Edit], is_partial: bool) -> None:
        self.cost: Floats | None = None
        self.runs: Floats | None = None
        self.shift_micros: NDArray[np.int64] | None = None
        # 1 makes an operation billable, 2 not, and 0 leaves it.
        self.billing: NDArray[np.uint32] | None = None
        height = sum(batch.height for batch in telemetry.batches(["start"])) if edits else 0
        for number, edit in enumerate(edits):
            key, chosen = (
                None if is_partial else f"workload.edits[{number}]",
                np.ones(height, np.bool_),
            )
            for column, typed in edit.chosen_by.items():
                chosen &= _rows_with(telemetry, column, typed, key)
            if key and not chosen.any():
                raise InputError("no operation has all of these names", parameter=key)

            if edit.cost_factor is not None:
                self.cost = np.where(chosen, edit.cost_factor, 1.0) * (
                    1 if self.cost is None else self.cost
                )
            if edit.runs_factor is not None:
                self.runs = np.where(chosen, edit.runs_factor, 1.0) * (
                    1 if self.runs is None else self.runs
                )
            if edit.shift_hours is not None:
                shift = np.where(chosen, round(edit.shift_hours * HOUR_MICROS, -3), 0).astype(
                    np.int64
                )
                self.shift_micros = shift + (0 if self.shift_micros is None else self.shift_micros)
            if edit.billable is not None:
                before = 0 if self.billing is None else self.billing
                self.billing = np.where(chosen, 1 if edit.billable else 2, before).astype(np.uint32)
        if self.runs is not None:
            self.runs = _runs(telemetry, self.runs)

    def batch(self, batch: Batch, rows: slice, is_background: Mask) -> Batch:
        """Return the engine's columns for those rows. `is_background` goes by profile code."""
        for factors in (self.cost, self.runs):
            if factors is not None:
                batch = batch._replace(cu_seconds=batch.cu_seconds * factors[rows])
        if self.runs is not None:
            count = self.runs[rows] * (1 if batch.count is None else batch.count)
            batch = batch._replace(count=np.rint(count).astype(np.int64))
        if self.shift_micros is None:
            return batch
        shift = self.shift_micros[rows] // 1000 * (batch.ticks_per_second // 1000)
        start, end, windows = batch.start + shift, batch.end + shift, batch.smoothing
        if windows is not None:
            # A recorded window moves as far as the usual opening does.
            block = np.where(is_background[batch.profile], BACKGROUND_BLOCK_TIMEPOINTS, 1)
            block = block * TIMEPOINT_SECONDS * batch.ticks_per_second
            moved = (end // block - batch.end // block) * block
            windows = windows[0] + moved, windows[1] + moved
        first = None if batch.first_start is None else np.minimum(batch.first_start + shift, start)
        return batch._replace(start=start, end=end, smoothing=windows, first_start=first)

    def table(self, frame: pl.DataFrame, rows: slice) -> pl.DataFrame:
        """Return those rows of the input with the times, counts and billing that are replayed."""
        if self.shift_micros is not None:
            shift = pl.Series(self.shift_micros[rows]).cast(pl.Duration("us"))
            frame = frame.with_columns(
                frame[n] + shift for n in ("start", "end") if n in frame.columns
            )
        if self.runs is not None and "count" in frame.columns:
            count = frame["count"].fill_null(1) * pl.Series(self.runs[rows])
            frame = frame.with_columns(count.round().cast(pl.Int64))
        if self.billing is not None:
            given, own = (
                pl.lit(pl.Series(self.billing[rows])),
                pl.coalesce(pl.col("^billable$"), True),
            )
            frame = frame.with_columns(billable=pl.when(given > 0).then(given == 1).otherwise(own))
        return frame


def capacity_named(telemetry: Telemetry, typed: str, new: Iterable[str] = ()) -> str:
    """Return the name that a replay shows for a capacity: recorded, or else among the `new`."""
    same = (name.strip() for name in new if name.strip().lower() == typed.strip().lower())
    return next(iter([*telemetry.names("capacity").meant_by(typed), *same, typed.strip()]))


def placed(
    telemetry: Telemetry, placement: Sequence[tuple[str, str]]
) -> tuple[list[str], NDArray[np.uint32] | None]:
    """Return the capacities that get work, and each operation's position among them, from 1."""
    if not placement:
        return [], None
    new = sorted(typed for _, typed in placement)
    moves = {
        workspace: capacity_named(telemetry, target, new)
        for typed, target in placement
        for workspace in telemetry.names("workspace").meant_by(typed)
    }
    targets, parts = sorted(set(moves.values())), []
    numbers = {workspace: targets.index(target) + 1 for workspace, target in moves.items()}
    for batch in telemetry.batches(["workspace"]):
        codes, names = dictionary_encode(batch)
        parts.append(
            np.array([numbers.get(name, 0) for name in names["workspace"]], np.uint32)[codes]
        )
    return targets, np.concatenate(parts)
