"""Warehouse bursting: scale factors, and the guardrail that each SKU puts on them."""

from fabcore.warehouse.bursting import Bursting, analyse
from fabcore.warehouse.guardrails import (
    aggregate_scale_factor,
    ceiling,
    guardrail,
    guardrail_cu,
    minimum_duration_seconds,
    scale_factor,
)
from fabcore.warehouse.insights import COLUMNS, Queries, open_queries, read_queries
from fabcore.warehouse.peaks import smallest_clear_cu
from fabcore.warehouse.work import guardrail_hits
