"""Capacity sizes and their published limits.

Source: Microsoft Learn's pages on licences, Power BI's limits, Spark and the warehouse, 2026.
"""

from dataclasses import dataclass
from typing import Literal

from fabcore.errors import InputError

Family = Literal["F", "P", "A", "EM", "Trial"]
_SIZES = [2**power for power in range(1, 12)]
_MODEL_MEMORY_GB = dict(zip(_SIZES, (3, 3, 3, 5, 10, 25, 50, 100, 200, 400, 400), strict=True))
_PARALLEL_REFRESHES = dict(zip(_SIZES, (1, 2, 5, 10, 20, 40, 80, 160, 320, 640, 1280), strict=True))


@dataclass(frozen=True)
class Sku:
    """One size of capacity.

    >>> sku("P1").cu, sku("P1").cu_hours_per_day, sku("P1").spark_burst_vcores
    (64, 1536, 384)
    """

    name: str
    family: Family
    cu: int

    @property
    def cu_hours_per_day(self) -> int:
        return 24 * self.cu

    @property
    def has_controls(self) -> bool:
        """Whether it can use overage, surge protection, on-demand billing and a reservation."""
        return self.family == "F"

    @property
    def can_pause(self) -> bool:
        return self.family in ("F", "A")

    @property
    def model_memory_gb(self) -> int | None:
        """The most memory for one semantic model. None where Microsoft publishes no figure."""
        return _MODEL_MEMORY_GB.get(self.cu)

    @property
    def parallel_refreshes(self) -> int | None:
        """How many semantic models refresh at once. None where Microsoft publishes no figure."""
        return _PARALLEL_REFRESHES.get(self.cu)

    @property
    def spark_vcores(self) -> int:
        return 2 * self.cu

    @property
    def spark_burst_vcores(self) -> int:
        if self.family == "Trial":
            return self.spark_vcores
        return max(3 * self.spark_vcores, 20) if self.cu else 0

    @property
    def spark_queue(self) -> int:
        return 0 if self.family == "Trial" or not self.cu else max(self.cu, 4)

    @property
    def warehouse_burst(self) -> int:
        """The guardrail: the highest scale factor that warehouse work can reach."""
        return {2: 32, 4: 16}.get(self.cu, 12)


F_SKUS = tuple(Sku(f"F{2**power}", "F", 2**power) for power in range(1, 14))
# No CU and no base price: all its work is billed on demand.
F0 = Sku("F0", "F", 0)
SKUS = (
    F0,
    *F_SKUS,
    *(Sku(f"P{size}", "P", 32 * 2**size) for size in range(1, 6)),
    *(Sku(f"A{size}", "A", 4 * 2**size) for size in range(1, 9)),
    *(Sku(f"EM{size}", "EM", 4 * 2**size) for size in range(1, 4)),
    *(Sku(name, "Trial", 64) for name in ("Trial", "FT1", "FTL64")),
    Sku("FTL4", "Trial", 4),
)
_BY_NAME = {entry.name.upper(): entry for entry in SKUS}
KNOWN_NAMES = (
    "F2 to F8192 (doubling), F0, P1 to P5, A1 to A8, EM1 to EM3, Trial, FT1, FTL4 or FTL64"
)


def find(name: str) -> Sku | None:
    """Look a SKU up by name, in any letter case."""
    return _BY_NAME.get(name.strip().upper())


def sku(name: str | Sku) -> Sku:
    """Return the SKU of that name, or raise `InputError`."""
    found = name if isinstance(name, Sku) else find(str(name))
    if found is None:
        raise InputError(f'sku: got "{name}"; use {KNOWN_NAMES}')
    return found


def f_sku_of(cu: float) -> Sku | None:
    """Return the F SKU of that size, for sources that record a size and no name."""
    return next((entry for entry in (F0, *F_SKUS) if entry.cu == cu), None)
