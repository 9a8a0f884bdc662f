"""Operation events, as an eventstream lands them in JSON lines."""

import numpy as np
import polars as pl

_STEP = 250_000
_FIRST_US = 1_772_409_600 * 10**6
_MONTH_US = 30 * 86_400 * 10**6


def _events(numbers, total):
    random = np.random.default_rng(int(numbers[0]))
    ms = random.integers(1, 90_000, (2, len(numbers)))
    drawn = pl.DataFrame({"n": numbers, "duration": ms[0], "cost": ms[1], "who": ms[0] % 200})
    start = pl.col("n") * (_MONTH_US // total) + _FIRST_US
    end = start + pl.col("duration") * 1000
    opens = (end // 30_000_000 + 1) * 30_000_000

    def time(micros):
        return micros.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f0Z")

    def guid(prefix):
        return pl.lit(f"{prefix}-0000-4000-8000-") + pl.col("n").cast(pl.String).str.zfill(12)

    def by_kind(background, interactive):
        is_background = pl.col("cost") % 5 == 0
        return pl.when(is_background).then(pl.lit(background)).otherwise(pl.lit(interactive))

    data = pl.struct(
        capacityId=pl.lit("00000000-0000-4000-8000-0000000000c1"),
        capacitySku=pl.lit("F256"),
        billingMode=pl.lit("Capacity"),
        releaseType=pl.lit("Public"),
        workspaceName=pl.format("Ventas España {}", "who"),
        itemName=pl.format("Item {}", "who"),
        itemKind=pl.lit("Dataset"),
        operationName=by_kind("Dataset Scheduled Refresh", "Query"),
        operationId=guid("fedd67ac"),
        identityValue=pl.format("user{}@example.com", "who"),
        utilizationType=by_kind("Background", "Interactive"),
        status=pl.lit("Success"),
        capacityUnitMs="cost",
        durationMs="duration",
        throttlingDelayMs=pl.lit(0),
        operationStartTime=time(start),
        consumptionStartTime=time(end),
        windowStartTime=time(opens),
        windowEndTime=time(opens + by_kind(86_400, 300).cast(pl.Int64) * 10**6),
    )
    return drawn.select(
        specversion=pl.lit("1.0"),
        type=pl.lit("Microsoft.Fabric.CapacityOperationEvents.Operation"),
        id=guid("00000000"),
        time=time(end),
        dataschemaversion=pl.lit("1.2"),
        data=data,
    )


def write_events(path, total):
    with path.open("wb") as file:
        for first in range(0, total, _STEP):
            _events(np.arange(first, min(first + _STEP, total)), total).write_ndjson(file)
