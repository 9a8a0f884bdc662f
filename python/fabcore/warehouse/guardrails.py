"""The formulas of warehouse bursting.

Source: Microsoft Learn's page on burstable capacity, 2026. The guardrails are in `skus`.
"""

import math
from datetime import date
from numbers import Real

from fabcore import skus
from fabcore.errors import bad_value

# From this day a warehouse is metered by virtual node, and the same cores count far fewer CU.
METERED_BY_NODE = date(2026, 8, 1)
# What bursting then offers one workspace, all pools together, from each size of SKU up.
_WORKSPACE_CU = {
    2: 51,
    8: 77,
    16: 155,
    32: 310,
    64: 620,
    128: 1240,
    256: 2481,
    512: 4962,
    1024: 9924,
    2048: 19_849,
}
# Microsoft gives no figure for one pool. The totals equal the old guardrail's cores in three pools.
_POOLS = 3


def sized(sku: str | skus.Sku) -> skus.Sku:
    """Return a SKU that has CU."""
    if not (size := skus.sku(sku)).cu:
        raise bad_value(
            "sku", size.name, "an F0 has no CU and no scale factor, so name another SKU"
        )
    return size


def _checked(value: float, name: str, above_zero: bool = False) -> float:
    is_number = isinstance(value, Real) and math.isfinite(value)
    if not is_number or value < 0 or (above_zero and value == 0):
        raise bad_value(name, value, f"use a number {'above' if above_zero else 'from'} 0")
    return float(value)


def scale_factor(cu_seconds: float, duration_seconds: float, sku: str | skus.Sku) -> float:
    """How many times the SKU's CU some work used on average. Above 1, it is bursting.

    >>> scale_factor(1500, 100, "F8")
    1.875
    """
    seconds = _checked(duration_seconds, "duration_seconds", above_zero=True)
    return _checked(cu_seconds, "cu_seconds") / seconds / sized(sku).cu


def guardrail(sku: str | skus.Sku) -> int:
    """The highest scale factor of one workspace's queries, and of its ingestion.

    >>> guardrail("F2"), guardrail("F4"), guardrail("P1")
    (32, 16, 12)
    """
    return skus.sku(sku).warehouse_burst


def guardrail_cu(sku: str | skus.Sku, at: date | None = None) -> float:
    """Return the guardrail of one pool in CU, as metered on a date, or else before August 2026.

    >>> guardrail_cu("F2"), guardrail_cu("F4"), guardrail_cu("F8")
    (64, 64, 96)
    >>> round(guardrail_cu("F64", date(2026, 8, 1)))
    207
    """
    size = sized(sku)
    if at is not None and (at.year, at.month) >= (METERED_BY_NODE.year, METERED_BY_NODE.month):
        return _WORKSPACE_CU[max(cu for cu in _WORKSPACE_CU if cu <= size.cu)] / _POOLS
    return guardrail(sku) * size.cu


def aggregate_scale_factor(query_factor: float, ingestion_factor: float, workspaces: int) -> float:
    """The scale factor of a capacity whose workspaces each burst this much.

    >>> aggregate_scale_factor(3, 1.5, 2)
    9.0
    """
    each = _checked(query_factor, "query_factor") + _checked(ingestion_factor, "ingestion_factor")
    if _checked(workspaces, "workspaces") % 1:
        raise bad_value("workspaces", workspaces, "use a whole number")
    return each * workspaces


def ceiling(sku: str | skus.Sku, workspaces: int = 1) -> float:
    """The highest scale factor of a whole capacity.

    >>> ceiling("F64", workspaces=3)
    72.0
    """
    return aggregate_scale_factor(guardrail(sku), guardrail(sku), workspaces)


def minimum_duration_seconds(
    cu_seconds: float, sku: str | skus.Sku, at: date | None = None
) -> float:
    """The least time in which the guardrail lets this much work run.

    >>> minimum_duration_seconds(9600, "F8")
    100.0
    """
    return _checked(cu_seconds, "cu_seconds") / guardrail_cu(sku, at)
