"""How many vCores the Spark operations in telemetry held, judged by their cost."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fabcore import skus
from fabcore._util.dictionary import rows_where
from fabcore.experiences import SPARK
from fabcore.spark.limits import CU_PER_VCORE
from fabcore.telemetry import Telemetry, executed, load
from fabcore.telemetry.recorded import by_capacity
from fabcore.telemetry.schema import is_on_demand
from fabcore.timepoints import TIMEPOINT_MICROS

_PEAKS: WeakKeyDictionary[Telemetry, dict[str, float]] = WeakKeyDictionary()


def peak_vcores(telemetry: Any) -> dict[str, float]:
    """The most Spark vCores in use on each capacity that has any, on-demand usage aside.

    It is the highest average of a timepoint, because a session's slices overlap a little. The
    scan is kept for as long as the `Telemetry` is.
    """
    loaded = load(telemetry)
    if loaded not in _PEAKS:
        work = executed.operations_that_ran(loaded, SPARK, ["billing_mode"])
        if work.height:
            work = work.filter(~rows_where(work, "billing_mode", is_on_demand))
        _PEAKS[loaded] = {
            capacity: round(_peak_cu(executed.cu_load(part)) / CU_PER_VCORE, 3)
            for capacity, part in by_capacity(work).items()
        }
    return dict(_PEAKS[loaded])


def _peak_cu(load: executed.Load) -> float:
    # A timepoint with no change in it is as high as the one after the last change.
    changes = load.times // TIMEPOINT_MICROS
    starts = np.union1d(changes, changes + 1) * TIMEPOINT_MICROS
    return float(load.between(starts, starts + TIMEPOINT_MICROS).max()) / TIMEPOINT_MICROS


def exceeds_burst(telemetry: Any, sku: str | skus.Sku, capacity: str | None = None) -> bool:
    """Whether the Spark operations, as they ran, need more than the SKU's burst vCores.

    If so, jobs would queue, be refused or run longer. Without `capacity`, any one counts.
    """
    limit = skus.sku(sku).spark_burst_vcores
    peaks = peak_vcores(telemetry)
    return any(peak > limit for name, peak in peaks.items() if capacity in (None, name))
