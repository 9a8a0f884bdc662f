"""What a scenario's edits do to single operations."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.choosing import rows_chosen
from fabcore._ledger.columns import recorded
from fabcore._ledger.preparation import Prepared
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

        def per_row(key: str, neutral: float) -> list[Any]:
            values = ((getattr(edit, key), rows) for edit, rows in pairs)
            return [np.where(rows, value, neutral) for value, rows in values if value is not None]

        costs, runs = per_row("cost_factor", 1.0), per_row("runs_factor", 1.0)
        self._cost = np.prod(costs, axis=0) if costs else None
        self._runs = _runs(telemetry, np.prod(runs, axis=0)) if runs else None
        hours = per_row("shift_hours", 0.0)
        self._shift_ms = (
            np.rint(sum(hours) * HOUR_MICROS / 1000).astype(np.int64) if hours else None
        )
        self._billing = [(rows, edit.billable) for edit, rows in pairs if edit.billable is not None]

    def applied(self, prepared: Prepared, rows: slice) -> Prepared:
        """Return the frame that holds those rows of the input, as edited."""
        for chosen, billable in self._billing:
            prepared = prepared.flagged(chosen[rows], billable=billable)
        for factors in (self._cost, self._runs):
            if factors is not None:
                cu_seconds = np.asarray(prepared.batch.cu_seconds) * factors[rows]
                prepared = prepared.replaced(cu_seconds=cu_seconds)
        batch = prepared.batch
        if self._runs is not None:
            count = self._runs[rows] * np.asarray(1 if batch.count is None else batch.count)
            prepared = prepared.replaced(count=np.rint(count).astype(np.int64))
            prepared = prepared.flagged(self._runs[rows] == 0, left_out=True)
        if self._shift_ms is None:
            return prepared
        shift = pl.Series(self._shift_ms[rows] * (batch.ticks_per_second // 1000))
        start, end, windows = batch.start + shift, batch.end + shift, batch.smoothing
        if windows is not None:
            # A recorded window moves as far as the usual opening does.
            block = np.where(prepared.is_background, BACKGROUND_BLOCK_TIMEPOINTS, 1)
            block_ticks = pl.Series(block * TIMEPOINT_SECONDS * batch.ticks_per_second)
            moved = (end // block_ticks - batch.end // block_ticks) * block_ticks
            windows = windows[0] + moved, windows[1] + moved
        first = (
            None
            if batch.first_start is None
            else np.minimum(batch.first_start + shift.to_numpy(), start.to_numpy())
        )
        return prepared.replaced(start=start, end=end, smoothing=windows, first_start=first)
