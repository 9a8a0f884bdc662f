"""What a capable user would write instead, for the same rules."""

import duckdb
import numba
import numpy as np
import polars as pl

from benches.workloads import CU, TIMEPOINT_MICROS

BUDGET = 30.0 * CU
HORIZONS = (20, 120, 2880)


def arrays(operations):
    start, end = (operations[name].to_physical().to_numpy() for name in ("start", "end"))
    return (
        start,
        end,
        (operations["kind"] == "background").to_numpy(),
        operations["cu_seconds"].to_numpy(),
    )


def floor(start, end, cu_seconds):
    return start.sum(), end.sum(), cu_seconds.sum()


def _timeline(interactive, background):
    """Usage, carryforward and gauges from the cost that opens in each timepoint."""
    rows = len(interactive)
    blocks = background[::20]

    def per_block(weights):
        return np.repeat(np.convolve(blocks, weights)[: len(blocks)], 20)[:rows]

    usage = np.convolve(interactive, np.full(10, 0.1))[:rows] + per_block(np.full(144, 1 / 2880))
    excess = np.concatenate([[0], np.cumsum(usage - BUDGET)[:-1]])
    carryforward = excess - np.minimum.accumulate(excess)
    committed = np.convolve(interactive, np.arange(10, 0, -1) / 10)[:rows] + carryforward
    left = np.arange(2880, 0, -20)
    gauges = [
        100 * (committed + per_block(np.minimum(left, h) / 2880)) / (h * BUDGET) for h in HORIZONS
    ]
    return usage, carryforward, *gauges


def _from_sums(first, opens, background, cu_seconds):
    """`first` must begin a ten-minute block."""
    rows = opens.max() - first + 2880
    both = np.bincount(2 * (opens - first) + background, cu_seconds, 2 * rows)
    return _timeline(both[0::2], both[1::2])


def with_numpy(first, end, background, cu_seconds):
    ends = end // TIMEPOINT_MICROS
    return _from_sums(
        first, np.where(background, (ends // 20 + 1) * 20, ends + 1), background, cu_seconds
    )


def with_polars(first, operations):
    ends, background = (
        pl.col("end").to_physical() // TIMEPOINT_MICROS,
        pl.col("kind") == "background",
    )
    opens = pl.when(background).then((ends // 20 + 1) * 20).otherwise(ends + 1)
    sums = (
        operations.lazy()
        .group_by(key=2 * opens + background)
        .agg(pl.col("cu_seconds").sum())
        .collect()
    )
    key, cu_seconds = (column.to_numpy() for column in sums)
    return _from_sums(first, key // 2, key % 2, cu_seconds)


def load_duckdb(operations):
    connection = duckdb.connect()
    connection.register(
        "source",
        operations.select(
            pl.col("end").to_physical(), "cu_seconds", background=pl.col("kind") == "background"
        ).to_arrow(),
    )
    connection.execute("create table operations as select * from source")
    return connection


def with_duckdb(first, connection):
    sums = connection.execute(
        f"""select case when background then ("end" // {20 * TIMEPOINT_MICROS} + 1) * 20
                        else "end" // {TIMEPOINT_MICROS} + 1 end as opens,
                   background, sum(cu_seconds) as cu_seconds
            from operations group by all"""
    ).fetchnumpy()
    return _from_sums(first, sums["opens"], sums["background"], sums["cu_seconds"])


@numba.njit
def with_numba(start, end, background, cu_seconds):
    """Enforced, on sorted rows, with no checks and no timeline. Returns delayed and rejected."""
    first = start[0] // TIMEPOINT_MICROS // 20 * 20
    rows = end.max() // TIMEPOINT_MICROS - first + 64
    interactive, blocks = np.zeros(rows), np.zeros(rows // 20 + 2)
    held = np.zeros(3)
    carryforward = level = 0.0
    row = delayed = rejected = 0
    for t in range(rows):
        if t % 20 == 0:
            held[:], level = 0, 0.0
            for age in range(min(144, t // 20 + 1)):
                rate = blocks[t // 20 - age] / 2880
                level += rate
                for gauge in range(3):
                    held[gauge] += rate * min(2880 - 20 * age, HORIZONS[gauge])
        usage, committed = level, carryforward
        for age in range(min(10, t + 1)):
            usage += interactive[t - age] / 10
            committed += interactive[t - age] * (10 - age) / 10
        stage = 0
        for gauge in range(3):
            if committed + held[gauge] > HORIZONS[gauge] * BUDGET:
                stage = gauge + 1
        carryforward = max(0.0, carryforward + usage - BUDGET)
        until = (first + t + 1) * TIMEPOINT_MICROS
        while row < len(start) and start[row] < until:
            if stage >= 2 + background[row]:
                rejected += 1
            elif background[row]:
                blocks[(end[row] // TIMEPOINT_MICROS - first) // 20 + 1] += cu_seconds[row]
            else:
                delayed += stage
                ends = (end[row] + stage * 20_000_000) // TIMEPOINT_MICROS
                interactive[ends - first + 1] += cu_seconds[row]
            row += 1
    return delayed, rejected
