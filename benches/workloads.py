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


def guids(count, seed):
    random = np.random.default_rng(seed)
    text = np.frombuffer(random.bytes(18 * count).hex().encode(), np.uint8).reshape(-1, 36).copy()
    text[:, [8, 13, 18, 23]] = ord("-")
    return pl.Series(text.view("S36").ravel()).cast(pl.String)


def named(operations, seed=1):
    """Add what tenants hold: `kind` as text, ids, names, statuses and recorded windows.

    One operation in 200 failed, and one in 2,000 was rejected, so that it has no cost.
    """
    random, rows = np.random.default_rng(seed), operations.height
    item = (6000 * random.random(rows) ** 3).astype(np.uint32)
    background = (operations["kind"] == "background").to_numpy()
    work = np.where(background, 1 + item % 3, 0).astype(np.uint32)
    status = np.searchsorted([0.9945, 0.9995], random.random(rows)).astype(np.uint32)

    def pick(names, codes):
        return pl.Series(list(names)).gather(codes)

    opens = (
        pl.when(pl.col("kind") == "background")
        .then(pl.col("end").dt.truncate("10m") + pl.duration(minutes=10))
        .otherwise(pl.col("end").dt.truncate("30s") + pl.duration(seconds=30))
    )
    minutes = pl.when(pl.col("kind") == "background").then(1440).otherwise(5)
    return operations.with_columns(
        pl.col("kind").cast(pl.String),
        cu_seconds=pl.col("cu_seconds") * pl.Series(status != 2),
        capacity=pl.repeat("Production", rows),
        workspace=pick((f"Ventas España {n}" for n in range(300)), item % 300),
        item=pick((f"Sales and returns {n}" for n in range(6000)), item),
        item_kind=pick(("Dataset", "Dataset", "Warehouse", "SynapseNotebook"), work),
        operation=pick(
            ("Query", "Dataset Scheduled Refresh", "Warehouse Query", "Notebook Run"), work
        ),
        operation_id=guids(rows, seed),
        user=pick((f"user{n}@example.com" for n in range(5000)), random.integers(0, 5000, rows)),
        status=pick(("Success", "Failure", "Rejected"), status),
        delay_seconds=pl.repeat(0.0, rows),
        billable=pl.repeat(True, rows),
        smoothing_start=opens,
        smoothing_end=opens + pl.duration(minutes=minutes),
    ).rechunk()


def many_capacities(capacities=50, days=28, rows=400_000):
    """Return quiet capacities, interleaved in order of start."""
    parts = (
        standard(rows // capacities, days, seed).with_columns(capacity=pl.lit(f"Capacity {seed}"))
        for seed in range(capacities)
    )
    return pl.concat(parts).sort("start").rechunk()
