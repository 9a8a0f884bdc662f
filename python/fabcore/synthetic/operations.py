"""Operations of the made-up tenant: office hours, nightly jobs and spikes."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Annotated

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import experiences, limits, prices, skus
from fabcore._util import Floats, require_own_threads
from fabcore.errors import bad_value
from fabcore.options import Option, SeedOption, checked
from fabcore.synthetic.tenant import ACTIVITIES, SPIKING, USERS, Activity
from fabcore.telemetry import KIND, OPERATIONS
from fabcore.timepoints import TIME, micros_of

FIRST_DAY = date(2026, 3, 2)
_DAY_SECONDS = 86_400
_OPERATIONS_PER_DAY = 10_000
_MOST_OPERATIONS = 50_000_000
_SPIKE_ROW_SHARE = 0.03
_WAREHOUSE_BURST = 2.5


def _pct(flags: str, text: str, least: float = 0, most: float = 1000) -> Option:
    return Option(text, flags=flags, metavar="PCT", least=least, most=most)


@checked
def generate(
    days: Annotated[int, Option("How many days.", least=1, most=limits.MAX_SPAN.days - 2)] = 7,
    sku: Annotated[
        str | Sequence[str], Option("The SKU that the load is sized for, or several: F64,F8.")
    ] = "F64",
    *,
    load_pct: Annotated[float, _pct("--load", "Average use of the SKU.", most=10_000)] = 55,
    operations: Annotated[
        int | None, Option("About this many per capacity.  [default: 10,000 a day]", least=1)
    ] = None,
    capacities: Annotated[int, Option("How many capacities.", least=1, most=10_000)] = 1,
    start: date = FIRST_DAY,
    seed: SeedOption = 0,
    growth_pct_per_month: Annotated[float, _pct("--growth", "Growth a month.", -90, 100)] = 0,
    month_end_pct: Annotated[float, _pct("--month-end", "More on a month's last two days.")] = 0,
    weekly_peak_pct: Annotated[float, _pct("--weekly-peak", "More on Monday mornings.")] = 0,
) -> pl.DataFrame:
    """Return about `operations` operations per capacity, in order of start.

    They use `load_pct` of the SKU on average, and spikes on top of that throttle it. The same
    arguments give the same table. Several SKUs, as a list or with commas, give a capacity each.
    """
    require_own_threads()
    names = sku.split(",") if isinstance(sku, str) else [sku] if isinstance(sku, skus.Sku) else sku
    sizes = [skus.sku(name) for name in names]
    capacities = len(sizes) if capacities == 1 else capacities
    operations = _OPERATIONS_PER_DAY * days if operations is None else operations
    if operations * capacities > _MOST_OPERATIONS:
        raise bad_value("operations", operations, f"use 1 to {_MOST_OPERATIONS // capacities:,}")
    if not limits.EARLIEST.year <= start.year <= limits.LATEST.year - 7:
        raise bad_value("start", start, f"use {limits.EARLIEST.year} to {limits.LATEST.year - 7}")
    tables = []
    for number in range(capacities):
        random, size = np.random.default_rng([seed, number]), sizes[number % len(sizes)]
        rows = _capacity(random, days, start.weekday(), size.cu, load_pct, operations)
        tables.append(
            rows.with_columns(capacity=pl.lit(f"Capacity {number + 1}"), sku=pl.lit(size.name))
        )
        if len(sizes) > 1 and number:
            # A workspace is on one capacity only.
            tables[-1] = tables[-1].with_columns(pl.col("workspace") + f" {number + 1}")
    first_micros = micros_of(datetime.combine(start, time()))

    def instant(seconds: pl.Expr) -> pl.Expr:
        return ((seconds * 1000).cast(pl.Int64) * 1000 + first_micros).cast(TIME)

    at = pl.col("at")
    table = pl.concat(tables).with_columns(start=instant(at), end=instant(at + pl.col("seconds")))
    table = table.sort("start", maintain_order=True)
    if growth_pct_per_month or month_end_pct or weekly_peak_pct:
        when = pl.col("start").dt
        is_monday_morning = (when.weekday() == 1) & when.hour().is_between(9, 10)
        is_peak = is_monday_morning & (pl.col("kind") == "interactive")
        factor = pl.lit(1 + growth_pct_per_month / 100).pow(at / 3600 / prices.HOURS_PER_MONTH)
        factor *= 1 + (when.day() >= when.month_end().dt.day() - 1) * month_end_pct / 100
        table = table.with_columns(
            (pl.col("cu_seconds") * factor * (1 + is_peak * weekly_peak_pct / 100)).round(3)
        )
    return table.select(name for name in OPERATIONS if name in table.columns)


def _capacity(
    random: np.random.Generator, days: int, weekday: int, cu: int, load_pct: float, operations: int
) -> pl.DataFrame:
    is_workday = (np.arange(days) + weekday) % 7 < 5
    cu_seconds = cu * days * _DAY_SECONDS * load_pct / 100
    load_shares = sum(activity.load_share for activity in ACTIVITIES)
    row_shares = sum(activity.row_share for activity in ACTIVITIES) / (1 - _SPIKE_ROW_SHARE)
    parts = []
    for activity in ACTIVITIES:
        at = _starts(
            random, activity, is_workday, round(operations * activity.row_share / row_shares)
        )
        parts.append(_rows(random, activity, at, cu_seconds * activity.load_share / load_shares))

    workdays = np.flatnonzero(is_workday) if is_workday.any() else np.arange(days)
    spikes = random.choice(workdays, max(1, round(0.6 * len(workdays))), replace=False)
    for number, day in enumerate(spikes):
        rows = max(10, round(operations * _SPIKE_ROW_SHARE / len(spikes)))
        begins = day * _DAY_SECONDS + random.uniform(9, 15.5) * 3600
        at = begins + random.uniform(0, 900, rows)
        # In minutes of the whole capacity: over 10 delays users, and over 60 rejects them.
        minutes = random.uniform(85, 100) if number % 3 == 0 else random.uniform(25, 50)
        parts.append(_rows(random, SPIKING[number % len(SPIKING)], at, cu * 60 * minutes))
    # Recorded work has met the guardrail, which slows a query that would pass it.
    most_cu = pl.when(pl.col("item_kind") == "Warehouse").then(_WAREHOUSE_BURST * max(cu, 1))
    return pl.concat(parts).with_columns(
        seconds=pl.max_horizontal("seconds", pl.col("cu_seconds") / most_cu)
    )


def _starts(
    random: np.random.Generator, activity: Activity, is_workday: NDArray[np.bool_], rows: int
) -> Floats:
    """Seconds since the first midnight."""
    days = len(is_workday)
    if activity.rhythm in ("nightly", "hourly"):
        period = _DAY_SECONDS if activity.rhythm == "nightly" else 3600
        due = np.arange(activity.hour * 3600, days * _DAY_SECONDS, period)
        return due + random.uniform(0, 30, len(due))
    hours = (np.arange(96) + 0.5) / 4
    busy = np.exp(-(((hours - 10.3) / 2) ** 2)) + 0.85 * np.exp(-(((hours - 15) / 2.2) ** 2))
    weights = np.outer(np.where(is_workday, 1, 0.06) * random.uniform(0.85, 1.15, days), busy)
    weights += 0.01 if activity.rhythm == "office" else 1.0
    quarters = random.choice(weights.size, max(rows, 1), p=weights.ravel() / weights.sum())
    return (quarters + random.random(len(quarters))) * 900


def _rows(
    random: np.random.Generator, activity: Activity, at: Floats, cu_seconds: float
) -> pl.DataFrame:
    scheduled = activity.rhythm in ("nightly", "hourly")
    size = random.lognormal(0, 0.15 if scheduled else 0.8, len(at))
    slowdown = 1 + activity.slowdown_pct_per_week / 100 * at / (7 * _DAY_SECONDS)
    cost = size * random.lognormal(0, 0.05 if scheduled else 0.5, len(at))
    users = pl.Series([f"user{number + 1:03}@example.com" for number in range(USERS)])
    who = users.gather((USERS * random.random(len(at)) ** 2).astype(np.uint32))
    return pl.DataFrame(
        {
            "at": at,
            "seconds": activity.median_seconds * size * slowdown,
            "cu_seconds": np.round(cost * cu_seconds / cost.sum(), 3),
        }
    ).with_columns(
        kind=pl.lit(experiences.traits(activity.operation, activity.item_kind).kind, KIND),
        user=pl.lit("scheduler") if scheduled else who,
        **{name: pl.lit(getattr(activity, name)) for name in Activity._fields[:4]},
    )
