"""The formulas of warehouse bursting.

Source: Microsoft Learn's page on burstable capacity, 2026. The guardrails are in `skus`.
"""

from datetime import date
from typing import Annotated

from fabcore import skus
from fabcore._util import packaged_rows
from fabcore.errors import bad_value
from fabcore.options import Option, checked

# From this day a warehouse is metered by virtual node, and the same cores count far fewer CU.
METERED_BY_NODE = date(2026, 8, 1)
_WORKSPACE_CU = {int(a): int(b) for a, b in packaged_rows("fabcore.warehouse", "workspace_cu.csv")}
# Microsoft gives no figure for one pool. The totals equal the old guardrail's cores in three pools.
_POOLS = 3
_Amount = Annotated[float, Option("", least=0)]
_Seconds = Annotated[float, Option("", above=0)]
_Count = Annotated[int, Option("", least=0)]


def sized(sku: str | skus.Sku) -> skus.Sku:
    """Return a SKU that has CU."""
    if not (size := skus.sku(sku)).cu:
        raise bad_value("sku", size.name, "an F0 has no CU and no scale factor; name another SKU")
    return size


@checked
def scale_factor(cu_seconds: _Amount, duration_seconds: _Seconds, sku: str | skus.Sku) -> float:
    """How many times the SKU's CU some work used on average. Above 1, it is bursting.

    >>> scale_factor(1500, 100, "F8")
    1.875
    """
    return cu_seconds / duration_seconds / sized(sku).cu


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


@checked
def aggregate_scale_factor(
    query_factor: _Amount, ingestion_factor: _Amount, workspaces: _Count
) -> float:
    """The scale factor of a capacity whose workspaces each burst this much.

    >>> aggregate_scale_factor(3, 1.5, 2)
    9.0
    """
    return (query_factor + ingestion_factor) * workspaces


def ceiling(sku: str | skus.Sku, workspaces: int = 1) -> float:
    """The highest scale factor of a whole capacity.

    >>> ceiling("F64", workspaces=3)
    72.0
    """
    return aggregate_scale_factor(guardrail(sku), guardrail(sku), workspaces)


@checked
def minimum_duration_seconds(
    cu_seconds: _Amount, sku: str | skus.Sku, at: date | None = None
) -> float:
    """The least time in which the guardrail lets this much work run.

    >>> minimum_duration_seconds(9600, "F8")
    100.0
    """
    return cu_seconds / guardrail_cu(sku, at)
