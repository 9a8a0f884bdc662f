"""Telemetry's tables as files that `read` turns back into the same tables."""

import polars as pl

from fabcore.telemetry import OPERATIONS, REQUIRED_OPERATIONS, Telemetry, stacked

_TOTALS_HEADERS = {"cu_seconds": "CU (s)", "count": "Operations", "billable": "Billing type"}
_SIZES_HEADERS = {
    "timepoint": "Item History Summary[WindowStartTime]",
    "base_cu": "BaseCapacityUnits",
}
_STATE_HEADERS = {"at": "State transition time", "reason": "State change reason"}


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
        "pauses": _with_pauses(telemetry.merged.states, telemetry.pauses).rename(_STATE_HEADERS),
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


def _with_pauses(states: pl.DataFrame, pauses: pl.DataFrame) -> pl.DataFrame:
    """Return the changes of state, with each pause and resume, which a series may have shown."""
    changes = (
        pauses.select("capacity", at=name, state=pl.lit(name), reason=pl.lit(name))
        for name in ("paused", "resumed")
    )
    rows = stacked([states, *changes], states.drop("activation").schema).drop_nulls("at")
    return rows.unique(["capacity", "at"], keep="last").sort("at")
