"""The loop that a capable user would write instead, for the same rules."""

import numba
import numpy as np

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
