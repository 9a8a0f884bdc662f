"""What a scenario's edits do to single operations."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.arguments import Batch
from fabcore._ledger.choosing import Mask, rows_chosen
from fabcore._ledger.columns import recorded
from fabcore._util import Floats
from fabcore.scenario import Edit
from fabcore.telemetry import Telemetry
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_SECONDS


def _runs(telemetry: Telemetry, factors: Floats) -> Floats:
    """Return how many times each row runs, as a whole number of the operations behind it.

    A factor that is not whole is met in turn by each item's runs: 0.5 keeps every second one.
    """
    if (factors % 1 == 0).all():
        return factors
    names = recorded(telemetry, ["capacity", "item", "operation", "operation_id"])
    rows = pl.concat(
        batch.select(
            pl.col("start").dt.epoch("us"),
            "cu_seconds",
            *(pl.col(name).cast(pl.String) for name in names),
            count=pl.coalesce(pl.col("^count$"), 1).cast(pl.Int64),
            is_alone=pl.col("operation_id").is_null() if "operation_id" in names else True,
        )
        for batch in telemetry.batches(["start", "cu_seconds", "count", *names])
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

    def __init__(self, telemetry: Telemetry, edits: Sequence[Edit], zone: tzinfo) -> None:
        pairs = list(zip(edits, rows_chosen(telemetry, edits, zone) if edits else (), strict=True))

        def per_row(key: str, neutral: int) -> list[Any]:
            values = ((getattr(edit, key), rows) for edit, rows in pairs)
            return [np.where(rows, value, neutral) for value, rows in values if value is not None]

        costs, runs = per_row("cost_factor", 1), per_row("runs_factor", 1)
        self.cost = np.prod(costs, axis=0, dtype=float) if costs else None
        self.runs = _runs(telemetry, np.prod(runs, axis=0, dtype=float)) if runs else None
        hours = per_row("shift_hours", 0)
        self.shift_micros = (sum(hours) * HOUR_MICROS).round(-3).astype(np.int64) if hours else None
        # 1 makes an operation not billable and 2 billable, and 0 leaves it. The last edit wins.
        self.billing: Any = None
        for given in per_row("billable", -1):
            before = 0 if self.billing is None else self.billing
            self.billing = np.where(given < 0, before, given + 1).astype(np.uint32)

    def batch(self, batch: Batch, rows: slice, is_background: Mask) -> Batch:
        """Return the engine's columns for those rows. `is_background` goes by profile code.

        Where billing changes, codes point into the profiles as they are, unbillable, and billable.
        """
        for factors in (self.cost, self.runs):
            if factors is not None:
                batch = batch._replace(cu_seconds=batch.cu_seconds * factors[rows])
        if self.runs is not None:
            count = self.runs[rows] * (1 if batch.count is None else batch.count)
            batch = batch._replace(count=np.rint(count).astype(np.int64))
        kinds = batch.profile
        if self.billing is not None:
            batch = batch._replace(profile=kinds + self.billing[rows] * len(is_background))
        if self.shift_micros is None:
            return batch
        shift = self.shift_micros[rows] // 1000 * (batch.ticks_per_second // 1000)
        start, end, windows = batch.start + shift, batch.end + shift, batch.smoothing
        if windows is not None:
            # A recorded window moves as far as the usual opening does.
            block = np.where(is_background[kinds], BACKGROUND_BLOCK_TIMEPOINTS, 1)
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
            frame = frame.with_columns(billable=pl.when(given > 0).then(given == 2).otherwise(own))
        return frame
