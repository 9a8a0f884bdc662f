"""Capacity sizes and their published limits.

Source: Microsoft Learn's pages on licences, Power BI's limits, Spark and the warehouse, 2026.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from fabcore.errors import bad_value

Family = Literal["F", "P", "A", "EM", "Trial"]
# Limits by size, from 2 CU up and doubling. They stop where Microsoft's tables do.
_MODEL_MEMORY_GB = (3, 3, 3, 5, 10, 25, 50, 100, 200, 400, 400)
_PARALLEL_REFRESHES = (1, 2, 5, 10, 20, 40, 80, 160, 320, 640, 1280)
_STARTER_POOL_NODES = (1, 1, 2, 4, 8, 16, 32, 64, 128, 200, 200)
_QUERY_MEMORY_GB = (1, 1, 1, 2, 5, 10, 10, 10, 20, 40)
_DIRECTQUERY_CONNECTIONS = (5, 5, 10, 10, 10, 50, 75, 100, 200, 200)
_DIRECT_LAKE_ROWS_MILLIONS = (300, 300, 300, 300, 300, 1500, 3000, 6000, 12_000, 24_000)
_DIRECT_LAKE_MODEL_GB = (10, 10, 10, 20, 40, *[math.inf] * 5)
_Limit = TypeVar("_Limit", int, float)


@dataclass(frozen=True)
class Sku:
    """One size of capacity. A limit is None where Microsoft publishes no figure.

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

    def _limit(self, by_size: Sequence[_Limit]) -> _Limit | None:
        return {2 ** (n + 1): limit for n, limit in enumerate(by_size)}.get(self.cu)

    @property
    def model_memory_gb(self) -> int | None:
        """The most memory for one semantic model."""
        return self._limit(_MODEL_MEMORY_GB)

    @property
    def parallel_refreshes(self) -> int | None:
        """How many semantic models refresh at once."""
        return self._limit(_PARALLEL_REFRESHES)

    @property
    def starter_pool_nodes(self) -> int | None:
        """The most nodes of a Spark starter pool."""
        return self._limit(_STARTER_POOL_NODES)

    @property
    def query_memory_gb(self) -> int | None:
        """The most memory for one query of a semantic model."""
        return self._limit(_QUERY_MEMORY_GB)

    @property
    def directquery_connections(self) -> int | None:
        """The most DirectQuery connections of one semantic model."""
        return self._limit(_DIRECTQUERY_CONNECTIONS)

    @property
    def direct_lake_rows_millions(self) -> int | None:
        """The most rows of one Direct Lake table."""
        return self._limit(_DIRECT_LAKE_ROWS_MILLIONS)

    @property
    def direct_lake_model_gb(self) -> float | None:
        """The largest Direct Lake model on OneLake. Infinity means any size."""
        return self._limit(_DIRECT_LAKE_MODEL_GB)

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


def sku(name: str | Sku, parameter: str = "sku") -> Sku:
    """Return the SKU of that name, or raise `InputError` about that `parameter`."""
    named = name if isinstance(name, Sku) else find(str(name))
    if named is None:
        raise bad_value(parameter, str(name), f"use {KNOWN_NAMES}")
    return named


def f_sku_of(cu: float) -> Sku | None:
    """Return the F SKU of that size, for sources that record a size and no name."""
    return next((entry for entry in (F0, *F_SKUS) if entry.cu == cu), None)
