"""The highest load of overlapping warehouse work, and the guardrail that held then."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import peak_loads
from fabcore._util import dictionary_encode
from fabcore.scenario import Event
from fabcore.timepoints import TIME, TIMEPOINT_MICROS
from fabcore.warehouse.guardrails import METERED_BY_NODE, guardrail_cu
from fabcore.warehouse.work import IS_BY_NODE, in_pools, limit_cu

POOL = ["capacity", "workspace", "pool"]
# What holds for work on one SKU under one way of metering.
_TERMS = {"sku": pl.String, "sku_cu": pl.Float64, "limit_cu": pl.Float64, "is_by_node": pl.Boolean}
TERMS = list(_TERMS)
# Sums of rates are not exact.
TOLERANCE = 1 + 1e-9


def with_terms(work: pl.DataFrame, sizes: Mapping[str, Sequence[Event]]) -> pl.DataFrame:
    """Return the work with the `TERMS` at its start. That on an F0, which has none, is dropped."""
    starts, numbers = work["start"].to_numpy(), np.zeros(work.height, np.int64)
    terms: list[tuple[Any, ...]] = [(None,) * len(TERMS)] * 2
    for capacity, events in sizes.items():
        own = (work["capacity"] == capacity).to_numpy()
        resizes = [event.timepoint * TIMEPOINT_MICROS for event in events[1:]]
        numbers[own] = len(terms) + 2 * np.searchsorted(resizes, starts[own], side="right")
        # Each size has a row for either way of metering.
        for sku, at in product((event.sku for event in events), (None, METERED_BY_NODE)):
            row = sku and sku.cu and (sku.name, sku.cu, guardrail_cu(sku, at), bool(at))
            terms.append(row or terms[0])
    table = pl.DataFrame(terms, _TERMS, orient="row")
    numbers += work.select(IS_BY_NODE).to_series().to_numpy()
    return work.hstack(table[numbers]).drop_nulls("sku")


def peaks(work: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Return each group's `operations` and `cu_seconds`, and its `peak_cu` at the time `start`.

    `extra_seconds` is the least by which its worst operation or stretch would end later.
    """
    codes, groups = dictionary_encode(work[by])
    loads = peak_loads(work, codes, groups["limit_cu"].to_list())
    return groups.hstack(loads).with_columns(pl.col("extra_seconds").round(9))


def tightest(peaks: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Return, of the peaks under each of the `TERMS`, the one nearest to its guardrail."""
    col = pl.col
    totals = peaks.with_columns(
        col("operations", "cu_seconds").sum().over(by), col("extra_seconds").max().over(by)
    )
    nearest = totals.sort(col("peak_cu") / col("limit_cu"), "start").unique(by, keep="last")
    return nearest.rename({"start": "peak_at"}).with_columns(
        col("peak_at").cast(TIME),
        peak_scale_factor=col("peak_cu") / col("sku_cu"),
        guardrail=col("limit_cu") / col("sku_cu"),
    )


def passes_guardrail(sku: skus.Sku) -> pl.Expr:
    """Return whether a row of `peaks` would be above a SKU's guardrail."""
    return pl.col("peak_cu") > limit_cu(sku) * TOLERANCE


def smallest_clear_cu(rows: pl.DataFrame) -> int:
    """Return the CU of the smallest F SKU whose guardrail no workspace passes, or of the largest.

    `rows` are warehouse operations as `as_running` gives them.
    """
    if rows.is_empty():
        return 0
    work = in_pools(rows).with_columns(pl.col("pool").fill_null("query"))
    pools = peaks(work.with_columns(limit_cu=limit_cu(skus.F_SKUS[0])), [*POOL, "limit_cu"])
    clear = (sku for sku in skus.F_SKUS if pools.filter(passes_guardrail(sku)).is_empty())
    return next(clear, skus.F_SKUS[-1]).cu
