"""Tenants to judge advice on. This shares no code and no model with fabcore or its generator.

Work comes from people and from schedules. Each day's mood follows from the day before, growth may
bend or jump, bursts have a heavy tail, and there are holidays and month-end closes.
"""

from datetime import datetime, timedelta, timezone

import numpy as np
import polars as pl

DAY = 86_400


def tenant(seed, weeks=17, queries_per_day=2500):
    """Return one capacity's operations, and the midnight at which they begin."""
    rng = np.random.default_rng([977, seed])
    first = datetime(2026, 1, 5, tzinfo=timezone.utc) + timedelta(int(rng.integers(0, 200)))
    dates = [first + timedelta(n) for n in range(7 * weeks)]
    days = np.arange(len(dates))
    cu = 2 ** rng.uniform(2, 7)
    interactive_share = rng.uniform(0.2, 0.65)

    # Half of the tenants draw a new growth, and four in ten a new level, after their first week.
    early, late = rng.choice([0, 0.02, 0.04, 0.08, -0.02], 2, p=[0.3, 0.25, 0.25, 0.1, 0.1])
    bend, jump = rng.integers(7, len(days), 2)
    monthly = np.where((days >= bend) & (rng.random() < 0.5), late, early)
    level = np.cumprod((1 + monthly) ** (1 / 30.4))
    if rng.random() < 0.4:
        level *= np.where(days >= jump, rng.choice([0.7, 1.3, 1.6]), 1)
    mood, wobble = np.zeros(len(days)), rng.uniform(0.03, 0.15)
    for day in days[1:]:
        mood[day] = 0.4 * mood[day - 1] + rng.normal(0, wobble)
    is_weekend = np.array([date.weekday() >= 5 for date in dates])
    is_off = is_weekend | (rng.random(len(days)) < 0.015)
    is_close = np.array([(date + timedelta(3)).day <= 3 for date in dates]) & ~is_off
    people = level * np.exp(mood) * np.where(is_off, rng.uniform(0.02, 0.2), 1)
    people *= np.where(is_close, rng.choice([1, 1.3, 1.7]), 1)
    people *= np.array([rng.choice([1, 1.15, 1.4]), 1, 1, 1, 0.85, 1, 1])[
        [date.weekday() for date in dates]
    ]

    parts = []

    def add(at, cost, seconds, kind, items):
        columns = {"at": at, "cu_seconds": cost, "seconds": seconds, "item": items}
        parts.append(pl.DataFrame(columns).with_columns(kind=pl.lit(kind)))

    day = np.repeat(days, rng.poisson(queries_per_day * people))
    morning = rng.uniform(7, 11)
    hour = np.where(
        rng.random(len(day)) < 0.55,
        rng.normal(morning, 1.1, len(day)),
        rng.normal(morning + 5, 1.7, len(day)),
    )
    hour = np.where(rng.random(len(day)) < 0.06, rng.uniform(0, 24, len(day)), hour % 24)
    report = np.minimum(rng.zipf(1.5, len(day)), 25)
    dearness = rng.lognormal(0, 0.6, 26)
    cost = rng.gamma(0.8, 1, len(day)) * dearness[report]
    cost *= cu * interactive_share * DAY / queries_per_day / cost.mean()
    add(
        day * DAY + hour * 3600,
        cost,
        rng.exponential(2, len(day)),
        "interactive",
        [f"report {n}" for n in report],
    )

    for day in np.flatnonzero(~is_off & (rng.random(len(days)) < rng.uniform(0.02, 0.3))):
        minutes = min(8 * (1 + rng.pareto(3)), 60) * level[day]
        at = day * DAY + rng.uniform(morning - 1, morning + 7) * 3600 + rng.uniform(0, 1200, 40)
        add(
            at,
            np.full(40, cu * 60 * minutes / 40),
            np.full(40, 5.0),
            "interactive",
            ["report 1"] * 40,
        )

    shares = rng.dirichlet(np.ones(10)) * cu * (1 - interactive_share) * DAY
    for job, share in enumerate(shares):
        every = rng.choice([1, 4, 24, 24, 168])
        at = np.arange(rng.uniform(0, every * 3600), len(days) * DAY - 7200, every * 3600)
        day = (at // DAY).astype(int)
        cost = (
            share
            * min(every, 48)
            / 24
            * level[day]
            * np.exp(mood[day] / 2)
            * rng.lognormal(0, 0.2, len(at))
        )
        add(at, cost, rng.uniform(60, 2400, len(at)), "background", [f"job {job}"] * len(at))

    def instant(seconds):
        return pl.lit(first) + pl.duration(milliseconds=(seconds * 1000).cast(pl.Int64))

    rows = (
        pl.concat(parts)
        .sort("at")
        .select(
            start=instant(pl.col("at")),
            end=instant(pl.col("at") + pl.col("seconds")),
            kind="kind",
            cu_seconds=pl.col("cu_seconds").round(3),
            workspace="space " + pl.col("item").str.slice(-1),
            item="item",
        )
    )
    return rows, first
