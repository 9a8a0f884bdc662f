"""Telemetry's tables as files that `read` turns back into the same tables."""

import polars as pl

from fabcore.telemetry import OPERATIONS, REQUIRED_OPERATIONS, Telemetry, stacked

_TOTALS_HEADERS = {"cu_seconds": "CU (s)", "count": "Operations", "billable": "Billing type"}
_SIZES_HEADERS = {
    "timepoint": "Item History Summary[WindowStartTime]",
    "base_cu": "BaseCapacityUnits",
}
_REASONS = {
    "interactive_delay": "InteractiveDelay",
    "interactive_rejection": "InteractiveRejected",
    "background_rejection": "AllRejected",
}


def files_of(telemetry: Telemetry) -> dict[str, pl.DataFrame]:
    """Return the rows of each file by its name, in only the columns that fabcore knows."""
    # An experience that is only derived would outrank the name that it came from.
    batches = [rows.cast({"kind": pl.String}) for rows in telemetry.batches(derive=False)]
    operations = stacked(batches, {name: OPERATIONS[name] for b in batches for name in b.columns})
    series, facts = telemetry.series, telemetry.facts
    if "pause_cu_seconds" in series and "paused" not in series:
        # A pause's bill would imply a second pause, some seconds from the one in the pauses' file.
        series = series.with_columns(paused=False)
    totals = telemetry.totals.rename(lambda name: _TOTALS_HEADERS.get(name, name))
    is_dated = pl.col("date").is_not_null() if "date" in totals else pl.lit(False)
    is_model = pl.coalesce("item", "model_gb").is_not_null()
    files = {
        "operations": _with_equal_slices_apart(operations),
        "series": series,
        "pauses": _as_states(telemetry.pauses, telemetry.merged.overloads),
        "sizes": telemetry.merged.sizes.rename(_SIZES_HEADERS),
        "daily-totals": totals.filter(is_dated),
        "totals": totals.filter(~is_dated),
        "regions": facts.filter(~is_model, pl.coalesce("region", "sku").is_not_null()),
        "models": facts.filter(is_model, pl.col("model_gb").count() > 0),
    }
    return {
        f"{name}.parquet": rows.select(column.name for column in rows if column.count())
        for name, rows in files.items()
        if rows.height
    }


def _with_equal_slices_apart(operations: pl.DataFrame) -> pl.DataFrame:
    """Two events can be equal in all but their event id. In a table, one would pass for a repeat.

    So their costs are parted in the last binary digits, far below what a replay counts.
    """
    if "operation_id" not in operations:
        return operations
    key = ["operation_id", *REQUIRED_OPERATIONS]
    nth = pl.when(pl.col("operation_id").is_not_null()).then(pl.int_range(pl.len()).over(key))
    return operations.with_columns(pl.col("cu_seconds") * (1 + nth.fill_null(0) * 2.0**-50))


def _as_states(pauses: pl.DataFrame, overloads: pl.DataFrame) -> pl.DataFrame:
    """Return the changes of state that give these pauses and overloads, as System Events."""
    over = overloads.filter(pl.col("end").ne_missing(pl.col("start").shift(-1)).over("capacity"))
    changes = (
        rows.drop_nulls(time).select(
            "capacity",
            pl.col(time).alias("Capacity state transition time"),
            pl.lit(state).alias("Capacity state"),
            reason.alias("Capacity state change reason"),
        )
        for rows, time, state, reason in (
            (pauses, "paused", "Suspended", pl.lit("ManuallyPaused")),
            (pauses, "resumed", "Active", pl.lit("ManuallyResumed")),
            (overloads, "start", "Overloaded", pl.col("stage").replace(_REASONS)),
            (over, "end", "Active", pl.lit("NotOverloaded")),
        )
    )
    return pl.concat(changes)
