"""What a capacity allows Spark, and the constants of admission.

Source: Microsoft Learn's pages on Spark concurrency, job admission, starter pools and autoscale
billing, 2026. The sizes per SKU are in `skus`.
"""

from dataclasses import dataclass
from numbers import Real

from fabcore import skus
from fabcore.errors import InputError
from fabcore.wording import option

NODE_SIZES = {"small": 4, "medium": 8, "large": 16, "xlarge": 32, "xxlarge": 64}
PYTHON_NOTEBOOK_VCORES = 2
TRIAL_NODE_VCORES = 16
CU_PER_VCORE = 0.5
SCALE_UP_SECONDS = 60
QUEUE_EXPIRY_SECONDS = 86_400
ORIGINS = ("interactive", "api", "lakehouse", "pipeline", "scheduler", "job_definition")
# The one lakehouse job that can queue.
TABLE_MAINTENANCE = "table_maintenance"
_QUEUEING = ("pipeline", "scheduler", "job_definition")
_QUEUEING_ON_AUTOSCALE = (*_QUEUEING, "api", TABLE_MAINTENANCE)
# Limits on input, far above anything real.
MAX_NODES = 10_000
MAX_AUTOSCALE_CU = 1_000_000


@dataclass(frozen=True)
class Limits:
    """`vcores` is for all jobs together, and `job_vcores` for one.

    >>> off = Limits.for_sku("F64", job_bursting=False)
    >>> off.vcores, off.job_vcores, off.queue_length
    (384, 128, 64)
    """

    sku: skus.Sku
    job_bursting: bool
    autoscale_max_cu: int | None
    vcores: int
    job_vcores: int
    node_vcores: int
    queue_length: int
    queueing_origins: tuple[str, ...]

    @classmethod
    def for_sku(
        cls, sku: str | skus.Sku, job_bursting: bool = True, autoscale_max_cu: int | None = None
    ) -> "Limits":
        size = skus.sku(sku)
        node = TRIAL_NODE_VCORES if size.family == "Trial" else max(NODE_SIZES.values())
        if autoscale_max_cu is None:
            if not size.cu:
                raise InputError(
                    "on an F0, Spark has only the CU that you allow; give "
                    f"{option('autoscale_max_cu')}",
                    parameter="sku",
                )
            burst = size.spark_burst_vcores
            one_job = burst if job_bursting else size.spark_vcores
            return cls(size, job_bursting, None, burst, one_job, node, size.spark_queue, _QUEUEING)
        cu = _checked_autoscale_cu(size, autoscale_max_cu)
        vcores = round(cu / CU_PER_VCORE)
        return cls(size, job_bursting, cu, vcores, vcores, node, cu, _QUEUEING_ON_AUTOSCALE)

    def on(self, sku: skus.Sku) -> "Limits":
        """The same settings on another SKU."""
        return Limits.for_sku(sku, self.job_bursting, self.autoscale_max_cu)

    @property
    def label(self) -> str:
        if self.autoscale_max_cu is not None:
            return f"{self.sku.name} with autoscale billing up to {self.autoscale_max_cu:,} CU"
        return self.sku.name if self.job_bursting else f"{self.sku.name} with job bursting off"


def _checked_autoscale_cu(sku: skus.Sku, cu: float) -> int:
    if not sku.has_controls:
        raise InputError(f"autoscale billing exists on F SKUs only, not on {sku.name}")
    if not (isinstance(cu, Real) and 1 <= cu <= MAX_AUTOSCALE_CU and cu == int(cu)):
        raise InputError(
            f"got {cu!r}; use a whole number from 1 to {MAX_AUTOSCALE_CU:,}",
            parameter="autoscale_max_cu",
        )
    return int(cu)
