"""How many vCores the Spark operations in telemetry held, judged by their cost."""

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._util import rows_where
from fabcore.experiences import SPARK
from fabcore.spark.limits import CU_PER_VCORE
from fabcore.telemetry import (
    Load,
    TelemetryLike,
    by_capacity,
    cu_load,
    is_on_demand,
    load,
    operations_that_ran,
)
from fabcore.timepoints import TIMEPOINT_MICROS


def peak_vcores(telemetry: TelemetryLike) -> dict[str, float]:
    """Return the most Spark vCores in use on each capacity that has any, on-demand usage aside.

    It is the highest average of a timepoint, because a session's slices overlap a little.
    """
    work = operations_that_ran(load(telemetry), SPARK, ["billing_mode"])
    return peaks_of(work.filter(~rows_where(work, "billing_mode", is_on_demand)))


def peaks_of(work: pl.DataFrame) -> dict[str, float]:
    """Return `peak_vcores` for Spark operations that ran on the capacity's own vCores."""
    parts = by_capacity(work).items()
    return {name: round(_peak_cu(cu_load(part)) / CU_PER_VCORE, 3) for name, part in parts}


def _peak_cu(load: Load) -> float:
    # A timepoint with no change in it is as high as the one after the last change.
    changes = load.times // TIMEPOINT_MICROS
    starts = np.union1d(changes, changes + 1) * TIMEPOINT_MICROS
    return float(load.between(starts, starts + TIMEPOINT_MICROS).max()) / TIMEPOINT_MICROS


def exceeds_burst(
    telemetry: TelemetryLike, sku: str | skus.Sku, capacity: str | None = None
) -> bool:
    """Whether the Spark operations, as they ran, need more than the SKU's burst vCores.

    If so, jobs would queue, be refused or run longer. Without `capacity`, any one counts.
    """
    limit = skus.sku(sku).spark_burst_vcores
    peaks = peak_vcores(telemetry)
    return any(peak > limit for name, peak in peaks.items() if capacity in (None, name))
