"""Judges plan, recover, watch and hotspots on data that they have not seen.

Run it as `python -m benches.advice [PART...] [--tenants N] [--first-seed N]`.
"""

import argparse
import time
from datetime import timedelta

import numpy as np
import polars as pl

import fabcore
from benches.tenants import tenant
from fabcore.analysis.watch.lookout import ALERT_FROM_PROBABILITY, Lookout
from fabcore.skus import F_SKUS
from fabcore.timepoints import timepoint_of

WEEK = timedelta(weeks=1)


def coming(rows, cut, scenarios):
    """Return each scenario's misses and monthly cost in the 13 weeks after the cut."""
    found = fabcore.sweep(rows.filter(pl.col("start") >= cut), scenarios)
    return (found["delayed"] + found["rejected"]).to_numpy(), found["monthly_cost"].to_numpy()


def plans(seeds):
    for without in ((), ("overage", "on_demand")):
        scores = []
        for seed in seeds:
            rows, first = tenant(seed)
            began, cut = time.perf_counter(), first + 4 * WEEK
            plan = fabcore.plan(rows.filter(pl.col("start") < cut), without=without)
            expected, low, high = plan.costs.values()
            seconds = time.perf_counter() - began
            overages = [None] if without else [None, {"threshold_cu_hours": 1e6}]
            plain = [
                {"sku": sku.name, "overage": overage, "prices": {"reserved_cu": reserved}}
                for sku in F_SKUS[:11]
                for overage in overages
                for reserved in (0, sku.cu)
            ]
            (missed, *misses), (cost, *costs) = coming(rows, cut, [plan.best, *plain])
            hindsight = min(own for own, miss in zip(costs, misses, strict=True) if not miss)
            is_covered = 0.999 * low <= cost <= 1.001 * high
            scores.append(
                (not missed, cost / hindsight, is_covered, (high - low) / expected, seconds)
            )
            print(
                f"  {seed}: {plan.best.label}: {missed} missed, {cost:,.0f} against "
                f"{hindsight:,.0f}, forecast {low:,.0f} to {high:,.0f}, {seconds:.1f} s"
            )
        held, ratio, covered, width, seconds = np.mean(scores, axis=0)
        print(
            f"plan without {without}: held for {held:.0%}, at {ratio:.2f} times hindsight; the "
            "range "
            f"covered {covered:.0%} and was {width:.0%} of the cost wide; {seconds:.1f} s each"
        )


def tight(seed):
    """Return six weeks, their start, and the largest SKU that they throttle for ten hours."""
    rows, first = tenant(seed, weeks=6)
    minutes = fabcore.sweep(rows, F_SKUS[:10])["throttled_minutes"]
    return rows, first, F_SKUS[(minutes > 600).arg_true().max()].name


def waits(seeds):
    ratios = []
    for seed in seeds:
        rows, first, sku = tight(seed)
        result = fabcore.replay(rows, sku)
        is_new = (pl.col("start") - pl.col("end").shift() > timedelta(minutes=30)).fill_null(True)
        joined = result.episodes.group_by(is_new.cum_sum().alias("n")).agg(
            pl.min("start"), pl.max("end")
        )
        late = joined.filter(
            pl.col("start") > first + 4 * WEEK, pl.col("end") - pl.col("start") > timedelta(hours=1)
        )
        for start, end in late.sort("start").head(4).select("start", "end").rows():
            at = start + timedelta(minutes=15)
            found = fabcore.recover(
                rows.filter(pl.col("start") < at + timedelta(minutes=1)),
                sku,
                at=at,
                as_recorded=False,
            )
            ratios.append(found.busy_wait_minutes / ((end - at) / timedelta(minutes=1)))
    within = np.mean([0.5 <= ratio <= 2 for ratio in ratios])
    print(
        f"recover: {within:.0%} of {len(ratios)} waits within a factor of 2; median ratio "
        f"{np.median(ratios):.2f}"
    )


def warnings(seeds):
    checks = []
    for seed in seeds:
        rows, first, sku = tight(seed)
        timeline = fabcore.replay(rows, sku).timeline.with_columns(capacity=pl.lit("a"))
        lookout = Lookout(fabcore.replay(rows, sku)._replay, "default")
        is_throttled = (timeline["stage"] != "none").to_numpy()
        gauges = timeline.select(pl.max_horizontal("^.*(delay|rejection)_pct$")).to_series()
        for hour in range(4 * 168, 6 * 168 - 2):
            now = timepoint_of(first) + 120 * hour
            if not is_throttled[row := now - lookout.first]:
                chance = lookout.chance(now, now + 120).probability
                checks.append((is_throttled[row : row + 121].any(), chance, gauges[row]))
    is_due, chances, gauges = np.array(checks).T

    def f1(warns):
        return 2 * (warns * is_due).sum() / (warns.sum() + is_due.sum())

    best, pct = max((f1(gauges > pct), pct) for pct in range(30, 100, 5))
    print(
        f"watch: F1 {f1(chances >= ALERT_FROM_PROBABILITY):.2f} against {best:.2f} for the best "
        "gauge threshold "
        f"({pct}%), on {len(checks):,} unthrottled hours of which {is_due.sum():.0f} were followed "
        "by throttling"
    )


def changes(seeds):
    dated = false = 0
    for seed in seeds:
        rows, first = tenant(seed, weeks=4)
        day = first + timedelta(int(8 + seed % 15))
        is_dearer = (pl.col("item") == "report 3") & (pl.col("start") >= day)
        dearer = rows.with_columns(pl.col("cu_seconds") * pl.when(is_dearer).then(3).otherwise(1))
        found = fabcore.hotspots(dearer, "F8192").items.drop_nulls("changed_at")
        dated += found.filter(item="report 3", changed_at=day).height
        # A job's cost follows the tenant's level, which can really jump.
        false += found.filter(
            pl.col("item") != "report 3", pl.col("item").str.starts_with("report")
        ).height
    print(f"hotspots: {dated} of {len(seeds)} changes dated to the day, and {false} false alarms")


if __name__ == "__main__":
    parts = {"plan": plans, "recover": waits, "watch": warnings, "hotspots": changes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tenants", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    given = parser.parse_args()
    for part in given.parts:
        parts[part](range(given.first_seed, given.first_seed + given.tenants))
