"""The tables that every reader ends in. Nothing downstream knows a source's own column names."""

from collections.abc import Iterable, Mapping

import polars as pl

from fabcore.timepoints import TIME


def _text(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.String())


UNNAMED_CAPACITY = "default"
KIND = pl.Enum(["interactive", "background"])

REQUIRED_OPERATIONS = ("start", "end", "kind", "cu_seconds")
OPERATIONS: dict[str, pl.DataType] = {
    "start": TIME,
    "end": TIME,
    "kind": KIND,
    "cu_seconds": pl.Float64(),
    **_text("capacity", "workspace", "workspace_id", "domain", "item", "item_id", "item_kind"),
    **_text("operation", "operation_id", "user", "status"),
    "delay_seconds": pl.Float64(),
    "billable": pl.Boolean(),
    **_text("experience", "billing_mode", "billing_category"),
    "smoothing_start": TIME,
    "smoothing_end": TIME,
    "sku": pl.String(),
    "count": pl.Int64(),
}
TELLING_EXPERIENCE = ("operation", "item_kind", "experience", "billing_category")

GAUGES = ("interactive_delay_pct", "interactive_rejection_pct", "background_rejection_pct")
THRESHOLD = "overage_threshold_cu_hours"
CARRYFORWARD = "carryforward_cu_seconds"
OVERAGE = "overage_cu_seconds"
USAGE_COLUMNS = ("interactive_cu_seconds", "background_cu_seconds")
SERIES: dict[str, pl.DataType] = {
    "capacity": pl.String(),
    "timepoint": TIME,
    "base_cu": pl.Int64(),
    **dict.fromkeys((*USAGE_COLUMNS, CARRYFORWARD, *GAUGES, OVERAGE, THRESHOLD), pl.Float64()),
    "pause_cu_seconds": pl.Float64(),
    "paused": pl.Boolean(),
    # Whether work was being turned away, where the source says more than its gauges do.
    "rejecting": pl.Boolean(),
    "sku": pl.String(),
}
USAGE = pl.col("interactive_cu_seconds") + pl.col("background_cu_seconds")
# Whether overage cleared the gauges. The first payment follows a timepoint after they pass 100.
IS_PAID = pl.max_horizontal(OVERAGE, pl.col(OVERAGE).shift(-1).over("capacity"), 0) > 0

STATES = {"at": TIME, **_text("capacity", "state", "reason", "activation")}
# `resumed` is null for a pause that outlasts the telemetry.
PAUSES: dict[str, pl.DataType] = {"capacity": pl.String(), "paused": TIME, "resumed": TIME}

# `date` is null where a source gives one total for its whole period.
TOTALS: dict[str, pl.DataType] = {
    "capacity": pl.String(),
    "date": pl.Date(),
    **_text("workspace", "workspace_id", "item", "item_id", "item_kind", "operation", "user"),
    **_text("experience", "domain"),
    "billable": pl.Boolean(),
    "cu_seconds": pl.Float64(),
    "count": pl.Int64(),
    "users": pl.Int64(),
    "rejected": pl.Int64(),
    # The time that the operations were held back, all added up.
    "throttling_minutes": pl.Float64(),
}

# What is known of a capacity or a semantic model besides its usage. Any value may be null.
FACTS: dict[str, pl.DataType] = {
    **_text("capacity", "region", "workspace", "item", "sku", "state"),
    "model_gb": pl.Float64(),
    # When the list was taken.
    "seen_at": TIME,
}


def is_rejected(status: str | None) -> bool:
    """Whether a status says that the capacity turned the operation away.

    Fabric writes `Rejected` and longer forms, such as `RejectedSurgeProtection`.
    """
    return (status or "").lower().startswith("rejected")


def is_on_demand(billing_mode: str | None) -> bool:
    return billing_mode == "OnDemand"


def by_capacity(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return the rows of each capacity."""
    parts = table.partition_by("capacity", as_dict=True)
    return {str(name or UNNAMED_CAPACITY): part for (name,), part in parts.items()}


def of_capacity(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return one capacity's rows, with those that name none."""
    return table.filter(pl.col("capacity").fill_null(name) == name)


def stacked(frames: Iterable[pl.DataFrame], types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Return the rows of any number of frames, in exactly these columns."""
    return pl.concat([pl.DataFrame(schema=dict(types)), *(conform(own, types) for own in frames)])


def conform(frame: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Return exactly these columns in these types, null where the frame lacks one."""
    own = frame.schema
    return frame.with_columns(
        pl.col(name).cast(dtype) if name in own else pl.lit(None).cast(dtype).alias(name)
        for name, dtype in types.items()
        if own.get(name) != dtype
    )[list(types)][: frame.height]
