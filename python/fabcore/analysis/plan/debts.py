"""What the end of the data and its gaps hide from a summary, as expressions over one."""

import polars as pl

from fabcore import billing
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES

# Carryforward below this throttles nothing, so it is no debt to worry about.
_HARMLESS_MINUTES = GAUGES[0].horizon_timepoints * TIMEPOINT_MINUTES
_DAYS = pl.col("days").clip(1)
_RUNNING_CU = (pl.col("capacity_cu_hours") / (24 * pl.col("days"))).fill_nan(None)
_MEAN_CU = _RUNNING_CU.fill_null(pl.col("sku").str.slice(1).cast(pl.Int64, strict=False))

#: The admitted work that loads the capacity.
LEDGER_CU_HOURS = pl.col("cu_seconds") / 3600 - pl.col("on_demand_cu_hours")
#: The work of an average day that neither the capacity nor a pause pays for. Smoothing moves up to
#: a day of work past the end of the data, where it looks free.
DAILY_SHORTFALL_CU_HOURS = (LEDGER_CU_HOURS - pl.col("pause_cu_hours")) / _DAYS - 24 * _MEAN_CU
_UNBILLED_CU_HOURS = (DAILY_SHORTFALL_CU_HOURS * _DAYS - pl.col("overage_cu_hours")).clip(0)
#: The overage that this period would also pay if the work went on.
HIDDEN_OVERAGE_COST = billing.charge("overage", _UNBILLED_CU_HOURS, pl.col("cu_hour_price"))
USAGE_COST = pl.col("total_cost") - pl.col("capacity_cost") + HIDDEN_OVERAGE_COST
#: What the gaps would add if they were like the other days. The capacity is paid through a gap and
#: use is not, which flatters a setup that pays by use.
GAP_COST = USAGE_COST * pl.col("gap_days") / _DAYS

_AFTER_END_MINUTES = pl.col("throttled_after_end_minutes")
_USUAL_MINUTES = (pl.col("throttled_minutes") - _AFTER_END_MINUTES) / _DAYS
_PAYABLE = pl.max_horizontal("overage_threshold_cu_hours", pl.col("overage_cu_hours") / _DAYS)
#: Whether the setup only gets by because the data ends.
LEAVES_DEBT = (
    (pl.col("debt_cu_hours") > _MEAN_CU * _HARMLESS_MINUTES / 60)
    | _AFTER_END_MINUTES.gt(_USUAL_MINUTES.clip(_HARMLESS_MINUTES))
    | DAILY_SHORTFALL_CU_HOURS.gt(_PAYABLE)
)
