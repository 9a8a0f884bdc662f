"""What a scenario's edits do to single operations."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.choosing import rows_chosen
from fabcore._ledger.columns import WINDOW, recorded
from fabcore._ledger.preparation import Prepared
from fabcore._util import Floats
from fabcore.scenario import Edit
from fabcore.telemetry import OPERATIONS, Telemetry, conform
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import TIMEPOINT_SECONDS


def _runs(telemetry: Telemetry, factors: Floats) -> Floats:
    """Return how many times each row runs, as a whole number of the operations behind it.

    A factor that is not whole is met in turn by each item's runs: 0.5 keeps every second one.
    """
    if (factors % 1 == 0).all():
        return factors
    col, item = pl.col, ["factor", *recorded(telemetry, ["capacity", "item", "operation"])]
    types = {n: OPERATIONS[n] for n in ["start", "cu_seconds", *item[1:], "operation_id", "count"]}
    rows = pl.concat(conform(batch, types) for batch in telemetry.batches(types))
    rows = rows.with_columns(col("count").fill_null(1), factor=factors).with_row_index()
    # The slices of one operation share its turn.
    operation = [*item, "operation_id", pl.when(col("operation_id").is_null()).then("index")]
    rows = (
        rows.filter(col("factor") % 1 != 0)
        .sort("start", "cu_seconds", *item[1:], "operation_id")
        .with_columns(turn=col("count") * (col("index").cum_count().over(operation) == 1))
        .with_columns(col("turn").cum_sum().over(item))
    )
    turn, factor = col("turn").first().over(operation), col("factor")
    ran = (turn * factor + 0.5).floor() - ((turn - col("count")) * factor + 0.5).floor()
    runs = rows.select(ran / col("count")).to_series()
    return pl.Series(factors).scatter(rows["index"], runs).to_numpy()


def _shifted(prepared: Prepared, hours: Floats) -> Prepared:
    batch, ticks_per_second = prepared.batch, prepared.batch["ticks_per_second"]
    shift = np.rint(hours * 3_600_000).astype(np.int64) * (ticks_per_second // 1000)
    times = {name: batch[name] + pl.Series(shift) for name in ("start", "end")}
    if "first_start" in batch:
        times["first_start"] = np.minimum(batch["first_start"] + shift, times["start"].to_numpy())
    # A recorded window moves as far as the usual opening does.
    block = np.where(prepared.is_background, BACKGROUND_BLOCK_TIMEPOINTS, 1)
    block_ticks = pl.Series(block * TIMEPOINT_SECONDS * ticks_per_second)
    moved = (times["end"] // block_ticks - batch["end"] // block_ticks) * block_ticks
    return prepared.replaced(**times, **{n: batch[n] + moved for n in WINDOW if n in batch})


class Edited:
    """A value per operation for each thing that the edits change, and None for the others."""

    def __init__(self, telemetry: Telemetry, edits: Sequence[Edit], zone: tzinfo) -> None:
        pairs = list(zip(edits, rows_chosen(telemetry, edits, zone) if edits else (), strict=True))

        def per_row(key: str, join: np.ufunc) -> Any:
            values = ((getattr(edit, key), rows) for edit, rows in pairs)
            own = [np.where(rows, float(x), join.identity) for x, rows in values if x is not None]
            return join.reduce(own) if own else None

        runs = per_row("runs_factor", np.multiply)
        self._runs = None if runs is None else _runs(telemetry, runs)
        self._cost = per_row("cost_factor", np.multiply)
        self._hours = per_row("shift_hours", np.add)
        self._billing = [(rows, edit.billable) for edit, rows in pairs if edit.billable is not None]

    def applied(self, prepared: Prepared, rows: slice) -> Prepared:
        """Return the frame that holds those rows of the input, as edited."""
        for chosen, billable in self._billing:
            prepared = prepared.flagged(chosen[rows], billable=billable)
        for factors in (self._cost, self._runs):
            if factors is not None:
                cu_seconds = np.asarray(prepared.batch["cu_seconds"]) * factors[rows]
                prepared = prepared.replaced(cu_seconds=cu_seconds)
        if self._runs is not None:
            count = self._runs[rows] * np.asarray(prepared.batch.get("count", 1))
            prepared = prepared.replaced(count=np.rint(count).astype(np.int64))
            prepared = prepared.flagged(self._runs[rows] == 0, left_out=True)
        return prepared if self._hours is None else _shifted(prepared, self._hours[rows])
