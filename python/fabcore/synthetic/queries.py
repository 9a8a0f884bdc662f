"""Query insights of the made-up tenant."""

from uuid import UUID

import numpy as np
import polars as pl

from fabcore.experiences import WAREHOUSE
from fabcore.telemetry import has_experience

_COMMANDS = {
    "SELECT": "SELECT region, SUM(amount) FROM dbo.sales GROUP BY region",
    "INSERT": "INSERT INTO dbo.sales SELECT * FROM staging.sales",
}
_INSERT_SHARE = 0.2
_CPU_MS_PER_CU_SECOND = 500


def generate_queries(operations: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Return `queryinsights.exec_requests_history` for operations from `generate`.

    Each warehouse operation of the first capacity is a billing interval with one to three requests.
    """
    billed = operations.filter(
        has_experience(operations, WAREHOUSE), capacity=operations["capacity"].min()
    )
    random = np.random.default_rng([seed, 2])
    counts = random.integers(1, 4, billed.height)
    rows = billed[np.repeat(np.arange(billed.height), counts)]
    length_ms = (rows["end"] - rows["start"]).dt.total_milliseconds().to_numpy()
    elapsed_ms = (length_ms * random.uniform(0.6, 1, rows.height)).astype(np.int64)
    wait_ms = ((length_ms - elapsed_ms) * random.random(rows.height)).astype(np.int64)
    cpu_ms = rows["cu_seconds"].to_numpy() / np.repeat(counts, counts) * _CPU_MS_PER_CU_SECOND
    kinds = pl.Series(list(_COMMANDS)).gather((random.random(rows.height) < _INSERT_SHARE) * 1)
    ids = [str(UUID(bytes=random.bytes(16), version=4)).upper() for _ in range(rows.height)]

    def after_start(ms: np.ndarray) -> pl.Series:
        return rows["start"] + pl.Series(ms * 1000).cast(pl.Duration("us"))

    return pl.DataFrame(
        {
            "distributed_statement_id": pl.Series(ids, dtype=pl.String),
            "database_name": rows["item"],
            "start_time": after_start(wait_ms),
            "end_time": after_start(wait_ms + elapsed_ms),
            "statement_type": kinds,
            "total_elapsed_time_ms": elapsed_ms,
            "login_name": rows["user"],
            "status": pl.repeat("Succeeded", rows.height, eager=True),
            "allocated_cpu_time_ms": (cpu_ms * random.uniform(0.7, 1.3, rows.height)).astype(int),
            "command": kinds.replace(_COMMANDS),
        }
    ).sort("start_time", maintain_order=True)
