"""The highest load of overlapping warehouse work, and the guardrail that held then."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import peak_loads
from fabcore._util import dictionary_encode
from fabcore.scenario import Event
from fabcore.timepoints import TIME, TIMEPOINT_MICROS
from fabcore.warehouse.guardrails import METERED_BY_NODE, guardrail_cu
from fabcore.warehouse.work import IS_BY_NODE, extra_seconds, in_pools, limit_cu

POOL = ["capacity", "workspace", "pool"]
# What holds for work on one SKU under one way of metering.
TERMS = ["sku", "sku_cu", "limit_cu", "is_by_node"]
# Sums of rates are not exact.
TOLERANCE = 1 + 1e-9


def with_terms(work: pl.DataFrame, sizes: Mapping[str, Sequence[Event]]) -> pl.DataFrame:
    """Return the work with the `TERMS` at its start. That on an F0, which has none, is dropped."""
    starts, numbers = work["start"].to_numpy(), np.zeros(work.height, np.int64)
    rows: list[tuple[str, float, float, float] | None] = [None]
    for capacity, events in sizes.items():
        own = (work["capacity"] == capacity).to_numpy()
        resizes = [event.timepoint * TIMEPOINT_MICROS for event in events[1:]]
        numbers[own] = len(rows) + np.searchsorted(resizes, starts[own], side="right")
        rows += [
            (sku.name, sku.cu, guardrail_cu(sku), guardrail_cu(sku, METERED_BY_NODE))
            if (sku := event.sku) and sku.cu
            else None
            for event in events
        ]
    schema = {"sku": pl.String} | dict.fromkeys(["sku_cu", "limit_cu", "by_node_cu"], pl.Float64)
    terms = pl.DataFrame([row or [None] * len(schema) for row in rows], schema, orient="row")
    limit = pl.when(IS_BY_NODE).then("by_node_cu").otherwise("limit_cu")
    work = work.hstack(terms[numbers]).with_columns(limit_cu=limit, is_by_node=IS_BY_NODE)
    return work.drop("by_node_cu").drop_nulls("sku_cu")


def peaks(work: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Return each group's `operations` and `cu_seconds`, and its `peak_cu` at the time `start`.

    `extra_seconds` is the least by which its worst operation or stretch would end later.
    """
    codes, groups = dictionary_encode(work[by])
    totals = (
        work.with_columns(group=codes)
        .group_by("group")
        .agg(
            operations=pl.sum("count"),
            cu_seconds=pl.sum("cu_seconds"),
            alone=extra_seconds(pl.col("limit_cu")).max(),
        )
        .sort("group")
    )
    highest = peak_loads(work, codes, groups["limit_cu"].to_list())
    longest = pl.max_horizontal("alone", "extra_seconds").round(9)
    return (
        groups.hstack(totals)
        .hstack(highest)
        .with_columns(extra_seconds=longest)
        .drop("group", "alone")
    )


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
    work = in_pools(rows).with_columns(
        pl.col("pool").fill_null("query"), limit_cu=limit_cu(skus.F_SKUS[0])
    )
    pools = peaks(work, [*POOL, "limit_cu"])
    clear = (sku for sku in skus.F_SKUS if pools.filter(passes_guardrail(sku)).is_empty())
    return next(clear, skus.F_SKUS[-1]).cu
