"""The standard workload and its variations."""

import numpy as np
import polars as pl

from fabcore.telemetry.schema import KIND
from fabcore.timepoints import TIME

ROWS, DAYS, CU = 10_000_000, 30, 256
FIRST_MICROS = 1_772_409_600_000_000
DAY_MICROS = 86_400_000_000
TIMEPOINT_MICROS = 30_000_000


def standard(rows=ROWS, days=DAYS, seed=0, first_day=0):
    """Office-hour load at 60% of an F256, a fifth of it background, with a spike most days."""
    random = np.random.default_rng(seed)
    hours = (np.arange(days * 2880) % 2880) / 120
    weights = 1 + 0.8 * np.sin((hours - 7) / 24 * 2 * np.pi)
    timepoints = np.repeat(np.arange(len(hours)), random.multinomial(rows, weights / weights.sum()))
    start = np.sort(timepoints * TIMEPOINT_MICROS + random.integers(0, 30_000, rows) * 1000)
    background = random.random(rows) < 0.2
    seconds = random.lognormal(np.where(background, 4, 0.5), 1.2)
    cost = random.lognormal(np.where(background, 2, 0), 1.3)
    for spike in random.integers(0, days * DAY_MICROS, max(1, days * 2 // 3)):
        first, last = np.searchsorted(start, [spike, spike + 900_000_000])
        cost[first:last] *= np.where(background[first:last], 1, random.uniform(10, 30))
    start += FIRST_MICROS + first_day * DAY_MICROS
    return pl.DataFrame(
        {
            "start": pl.Series(start).cast(TIME),
            "end": pl.Series(start + (seconds * 1000).astype(np.int64) * 1000).cast(TIME),
            "kind": pl.Series(["interactive", "background"], dtype=KIND).gather(
                background.astype(np.uint32)
            ),
            "cu_seconds": np.round(cost * 0.6 * CU * days * 86_400 / cost.sum(), 3),
        }
    ).rechunk()


def with_real_columns(operations):
    """Add what operation events carry: recorded windows, ids, names, status and delay."""
    number = pl.int_range(pl.len())
    background = pl.col("kind") == "background"
    opens = (
        pl.when(background)
        .then(pl.col("end").dt.truncate("10m") + pl.duration(minutes=10))
        .otherwise(pl.col("end").dt.truncate("30s") + pl.duration(seconds=30))
    )
    return operations.with_columns(
        capacity=pl.lit("00000000-0000-4000-8000-0000000000c1"),
        workspace=pl.format("Workspace {}", number.hash(1) % 50),
        item=pl.format("Item {}", number.hash(1) % 2000),
        item_kind=pl.when(background).then(pl.lit("Warehouse")).otherwise(pl.lit("Dataset")),
        operation=pl.when(background).then(pl.lit("Warehouse Query")).otherwise(pl.lit("Query")),
        operation_id=pl.format("operation-{}", number.hash(2)),
        user=pl.format("user{}@example.com", number.hash(3) % 5000),
        status=pl.lit("Success"),
        delay_seconds=pl.lit(0.0),
        billable=pl.lit(True),
        smoothing_start=opens,
        smoothing_end=opens + pl.duration(minutes=pl.when(background).then(1440).otherwise(5)),
    ).rechunk()


def many_capacities(capacities=500, days=2):
    """As many operations as the standard workload, interleaved in order of start."""
    parts = (
        standard(ROWS // capacities, days, seed).with_columns(capacity=pl.lit(f"Capacity {seed}"))
        for seed in range(capacities)
    )
    return pl.concat(parts).sort("start").rechunk()
