"""What a replay did with the operations, summed by name and period in one pass of the engine."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fabcore._ledger import tables
from fabcore._ledger.capacity import Capacity
from fabcore._ledger.folding import Folded
from fabcore._native import engine
from fabcore.dates import Span
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_MINUTES

UNATTRIBUTED = "(no operations)"
OUTCOME_SUMS = (
    *("operations", "delayed", "rejected", "cu_seconds", "rejected_cu_seconds"),
    *("unbilled_cu_seconds", "on_demand_cu_seconds", "on_demand_weighted_cu_seconds"),
)
SHARE_SUMS = (
    *("served_cu_seconds", "throttled_minutes", "usage_cu_seconds", "carryforward_cu_seconds"),
    *("overage_cu_seconds", "pause_cu_seconds", "debt_cu_seconds"),
)
LOG_COST_SUMS = ("measured", "log_cost", "log_cost_squared")


def sums_of_operations(
    folded: Folded,
    runs: engine.Runs,
    capacities: Mapping[str, Capacity],
    by: Sequence[str],
    periods_micros: Sequence[Span],
    with_log_costs: bool,
) -> pl.DataFrame:
    """Return every sum per capacity, name and period. `runs` has a run for each capacity."""
    timepoints = np.reshape(periods_micros, (-1, 2)) // TIMEPOINT_MICROS
    tally = engine.Tally(
        runs,
        folded.run_numbers(capacities),
        [capacities[name].span_micros[1] if name in capacities else 0 for name in folded.ledgers],
        folded.key.smoothing,
        [(since, until) for since, until in timepoints.clip(-(2**30), 2**30).tolist()],
        with_log_costs,
    )
    names = []
    with folded.naming_bad_input():
        for batches, lookups, codes, labels in folded.named_batches(by):
            # Codes differ from batch to batch, so the engine knows a name by its hash.
            hashes = labels.hash_rows() if by else pl.zeros(labels.height, pl.UInt64, eager=True)
            names.append(hashes.to_frame("name").hstack(labels.select(by).get_columns()))
            tally.add(batches, lookups, codes, hashes.to_numpy())
    lines = pl.DataFrame(tally.finish())
    known = pl.concat(names).unique("name").sort("name")
    return lines.hstack(known[known["name"].search_sorted(lines["name"])][:, 1:]).with_columns(
        capacity=tables.labels(list(folded.ledgers), lines["ledger"].to_numpy()),
        throttled_minutes=pl.col("throttled_timepoints") * TIMEPOINT_MINUTES,
    )


def sums_of_series(
    timeline: pl.DataFrame,
    debt_cu_seconds: float,
    by: Sequence[str],
    periods_micros: Sequence[Span],
) -> pl.DataFrame:
    """Return the shares of one capacity without operations, all under one name."""
    col = pl.col
    micros = timeline["timepoint"].dt.epoch("us").to_numpy()
    edges = np.ravel(periods_micros)
    # After an odd number of edges, a time lies inside a period.
    passed = np.searchsorted(edges, micros, side="right")
    usage = col("interactive_cu_seconds") + col("background_cu_seconds")
    rows = timeline.with_columns(
        period=passed // 2,
        usage_cu_seconds=usage,
        carryforward_cu_seconds=col("carryforward_cu_seconds") * (micros == edges[passed - 1]),
        debt_cu_seconds=debt_cu_seconds * (micros == micros[-1]),
        throttled_minutes=(col("stage") != "none") * TIMEPOINT_MINUTES,
    ).filter(passed % 2 == 1)
    charged = col("overage_cu_seconds") + col("debt_cu_seconds")
    return (
        rows.group_by("capacity", "period", maintain_order=True)
        .agg(pl.sum(*SHARE_SUMS[1:]))
        .with_columns(
            *(pl.lit(UNATTRIBUTED).alias(name) for name in by if name != "billable"),
            cu_seconds="usage_cu_seconds",
            served_cu_seconds=(col("usage_cu_seconds") - charged).clip(0),
        )
    )
