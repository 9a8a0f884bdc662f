"""Capacity sizes and their published limits.

Source: Microsoft Learn's pages on licences, Power BI's limits, Spark and the warehouse, 2026.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

from fabcore.errors import bad_value

Family = Literal["F", "P", "A", "EM", "Trial"]


def _limit(*by_size: float) -> Any:
    """Return a limit, from its figures for 2 CU, 4 CU and so on, as far as Microsoft gives them."""
    figures = {2 ** (n + 1): figure for n, figure in enumerate(by_size)}
    return property(lambda sku: figures.get(sku.cu))


@dataclass(frozen=True)
class Sku:
    """One size of capacity. A limit is None where Microsoft publishes no figure.

    >>> sku("P1").cu, sku("P1").cu_hours_per_day, sku("P1").spark_burst_vcores
    (64, 1536, 384)
    """

    name: str
    family: Family
    cu: int
    # Of semantic models: the memory of one, and how many refresh at once.
    model_memory_gb = _limit(3, 3, 3, 5, 10, 25, 50, 100, 200, 400, 400)
    parallel_refreshes = _limit(1, 2, 5, 10, 20, 40, 80, 160, 320, 640, 1280)
    query_memory_gb = _limit(1, 1, 1, 2, 5, 10, 10, 10, 20, 40)
    # Per model, and per table.
    directquery_connections = _limit(5, 5, 10, 10, 10, 50, 75, 100, 200, 200)
    direct_lake_rows_millions = _limit(300, 300, 300, 300, 300, 1500, 3000, 6000, 12_000, 24_000)
    direct_lake_model_gb = _limit(10, 10, 10, 20, 40, *[math.inf] * 5)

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
    def starter_pool_nodes(self) -> int | None:
        """The most Medium nodes that a starter pool can have."""
        return min(max(self.cu // 4, 1), 200) if self.cu else None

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


def sku(name: str | Sku, parameter: str = "sku") -> Sku:
    """Return the SKU of that name, or raise `InputError` about that `parameter`."""
    named = name if isinstance(name, Sku) else find(str(name))
    if named is None:
        raise bad_value(parameter, str(name), f"use {KNOWN_NAMES}")
    return named


def f_sku_of(cu: float) -> Sku | None:
    """Return the F SKU of that size, for sources that record a size and no name."""
    return next((entry for entry in (F0, *F_SKUS) if entry.cu == cu), None)
