"""A tenant that is about to sign: four capacities in two regions, its bill and its scenario."""

import numpy as np
import polars as pl

from tests.analysis.loads import DAY, MODEL, days_of
from tests.support.workloads import operation, table
from tests.telemetry.bills import charge, export, running

# From Monday 2 March to 31 March 2026.
DAYS = 30
SCENARIO = """
sku = "recorded"

[capacities.premium]
region = "West Europe"
prices = { monthly = 4995, end = 2026-06-30 }

[capacities.dev]
schedule = [
  { days = ["mon", "tue", "wed", "thu", "fri"], time = 08:00:00, action = "resume" },
  { days = ["mon", "tue", "wed", "thu", "fri"], time = 17:00:00, action = "pause" },
]

[prices]
reservations = [{ cu = 64, region = "West Europe", end = 2026-08-31 }]
"""


def write_tenant(folder):
    """A P1 under contract, a reserved F64, an F8 that pauses, and an F16 in a second region."""
    noise = np.random.default_rng(1).uniform(0.95, 1.05, DAYS)

    def busy(capacity, sku, background_cu, peak_cu):
        names = {"capacity": capacity, "sku": sku, "workspace": capacity, "item": "Sales"}
        return days_of(
            DAYS, background_cu, peak_cu, factor=noise.__getitem__, step=600, **names, **MODEL
        )

    workdays = [day for day in range(DAYS) if day % 7 < 5]
    dev = table(
        *(
            operation(day * DAY + slot * 300, 1800, capacity="dev", sku="F8", workspace="Lab")
            for day in workdays
            for slot in range(9 * 12, 16 * 12)
        )
    )
    rows = [busy("premium", "P1", 30, 6), busy("prod", "F64", 36, 5), busy("north", "F16", 9, 1)]
    billed = range(1, DAYS + 1)
    bill = [
        *running(billed, 64, 36.4, "prod", kind="Reserved"),
        *running(billed, 16, 9.1, "north", region="northeurope", price=0.19),
        *running([day + 1 for day in workdays], 8 * 9 / 24, 1.75, "dev"),
        *(charge(day, "OneLake Data Stored", 100.0, price=0.02) for day in billed),
    ]
    folder.mkdir()
    pl.concat([*rows, dev], how="diagonal").write_parquet(folder / "operations.parquet")
    export(bill).write_csv(folder / "bill.csv")
    (scenario := folder.parent / "tenant.toml").write_text(SCENARIO)
    return folder, scenario
