"""Seeded random operations and scenarios, and short ways to write small ones."""

import random
from datetime import datetime, timedelta, timezone

import polars as pl

from tests.support.model import NAMES, TIMEPOINT, table_opening

MONDAY = datetime(2026, 3, 2, tzinfo=timezone.utc)
MONDAY_MS = int(MONDAY.timestamp()) * 1000
WORKSPACES = ["Finance", "Sales", "Sandbox"]
TIMES = ["start", "end", "smoothing_start", "smoothing_end"]
PLAIN = ["start", "end", "kind", "cu_seconds"]


def at(seconds=0, **more):
    return MONDAY + timedelta(seconds=seconds, **more)


def operation(start=0, cu_seconds=0, kind="interactive", seconds=0, **columns):
    """One row, with `start` in seconds after Monday's midnight."""
    times = {"start": at(start), "end": at(start + seconds)}
    return {**times, "kind": kind, "cu_seconds": float(cu_seconds), **columns}


def table(*rows):
    return pl.DataFrame(rows, infer_schema_length=None)


def random_rows(seed, plain=False):
    """Some hours of work that throttles an F2 to F8, with times in milliseconds."""
    rng = random.Random(seed)
    hours = rng.choice([0.5, 3, 30])
    bursts = [MONDAY_MS + int(rng.uniform(0, hours * 3_600_000)) for _ in range(5)]
    heavy = rng.choice([2_000, 20_000, 60_000])
    rows = []
    for number in range(rng.randint(30, 120)):
        kind = rng.choice(["interactive", "interactive", "background"])
        start = rng.choice(bursts) + rng.randint(0, 1_500_000)
        start -= start % rng.choice([1, 10_000])
        row = {
            "start": start,
            "end": start
            + rng.choice([0, 10_000, rng.randint(0, 45_000), rng.randint(0, 6_000_000)]),
            "kind": kind,
            "cu_seconds": round(rng.random() ** 3 * (heavy if kind == "background" else 3_000), 3),
            "workspace": WORKSPACES[number % 3],
            "item": rng.choice("ab"),
            "operation": "Query",
            "operation_id": None,
            "status": "Success",
            "delay_seconds": 0.0,
            "billable": True,
            "billing_mode": "Capacity",
            "smoothing_start": None,
            "smoothing_end": None,
            "count": 1,
        }
        rows.append(row if plain else with_real_columns(rng, row, number, rows))
    return rows


def with_real_columns(rng, row, number, earlier):
    row["operation"] = rng.choice(["Query", *NAMES])
    row["operation_id"] = rng.choice([None, f"id{number}"])
    row["delay_seconds"] = rng.choice([0.0, 0.0, 20.0])
    row["billable"] = rng.random() > 0.05
    row["billing_mode"] = rng.choice(["OnDemand"] + ["Capacity"] * 15)
    sliceable = [r for r in earlier if r["operation_id"] and r["status"] == "Success"]
    roll = rng.random()
    if roll < 0.1:
        row.update(status="Rejected", cu_seconds=0.0, end=row["start"], delay_seconds=0.0)
    elif roll < 0.25 and sliceable:
        first = rng.choice(sliceable)
        start = first["end"] + rng.randint(1, 60_000)
        same = [
            "operation_id",
            "operation",
            "item",
            "workspace",
            "kind",
            "billable",
            "billing_mode",
        ]
        row.update({key: first[key] for key in same}, start=start, end=start + 60_000)
    if not row["operation_id"] and rng.random() < 0.3:
        row["count"] = rng.randint(2, 4)
    if rng.random() < 0.5:
        opens = table_opening(row["kind"], row["end"]) + rng.choice([0, 0, 0, -3, -1, 2, 7])
        lengths = (
            [10, 10, 1, 17, 21, 128] if row["kind"] == "interactive" else [2880, 2880, 100, 2879]
        )
        row["smoothing_start"] = opens * TIMEPOINT
        row["smoothing_end"] = (opens + rng.choice(lengths)) * TIMEPOINT
    return row


def random_scenario(seed, rows, plain=False):
    rng = random.Random(-seed - 1)
    first, last = min(row["start"] for row in rows), max(row["end"] for row in rows)
    moments = sorted(rng.sample(range(first // TIMEPOINT + 1, last // TIMEPOINT + 60), 5))
    effects = [{"action": "pause"}, {"action": "resume"}] * (rng.random() < 0.4)
    for effect in ({"sku": "F2"}, {"sku": "F16"}, {"overage_cu_hours": rng.choice([0, 2, 50])}):
        if rng.random() < 0.3:
            effects.insert(rng.randint(0, len(effects)), effect)
    changes = [
        {"at": datetime.fromtimestamp(30 * t + rng.choice([0, 17]), timezone.utc), **effect}
        for t, effect in zip(moments, effects, strict=False)
    ]
    rejection = rng.choice([5, 20, 100])
    optional = {
        "interactive_window": rng.choice([10, 13, 24, 128]),
        "overage": {"threshold_cu_hours": rng.choice([0.5, 3, 100])},
        "surge_protection": {"rejection_pct": rejection, "recovery_pct": rng.randint(3, rejection)},
        "workload": {"growth_pct": rng.choice([-50, 30, 50])},
    }
    if not plain:
        optional["workload"]["without_workspaces"] = rng.choice([[], ["Sandbox"]])
        optional["workspace_limit"] = {
            "daily_pct": rng.choice([1, 5, 20]),
            "mission_critical": rng.choice([[], ["Finance"]]),
            **rng.choice([{}, {"block_hours": 0.25}, {"block_hours": 30}]),
        }
        optional["on_demand"] = {
            "experiences": rng.sample(
                ["Spark", "Power BI Semantic Models", "Data Warehouse"], rng.randint(1, 2)
            ),
            **rng.choice([{}, {"limit_cu_hours": 0.5}]),
        }
    chosen = {key: value for key, value in optional.items() if rng.random() < 0.4}
    sku, roll = rng.choice(["F2", "F4", "F8"]), rng.random()
    if roll < 0.4:
        minutes = ("up_after", "down_after", "cooldown", "lag")
        chosen["autoscale"] = {f"{name}_minutes": rng.choice([0, 1, 5, 30]) for name in minutes} | {
            "max_sku": rng.choice(["F8", "F64"]),
            "up_above_pct": rng.choice([50, 80, 100]),
            "down_below_pct": rng.choice([10, 40]),
        }
    return {"sku": sku, "changes": changes, **chosen}


def frame(rows, plain=False):
    times = pl.col(TIMES).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    whole = table(*rows).with_columns(times, pl.col("operation_id").cast(pl.String))
    return whole.select(PLAIN) if plain else whole
