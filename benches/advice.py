"""Judges forecast, plan, recover, watch and hotspots on weeks that they have not seen.

Run it as `python -m benches.advice [PART...] [--load real|generated] [--every N]`.
"""

import argparse
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import fabcore
from benches import real
from benches.real import WEEK, Case
from benches.tenants import tenant
from fabcore.analysis.incident.lookout import ALERT_FROM_PROBABILITY, Lookout
from fabcore.skus import F_SKUS
from fabcore.timepoints import timepoint_of

col = pl.col


def interval_score(low, high):
    """Return Winkler's score of a 90% range: its width, plus 20 times its miss."""
    return high - low + 20 * ((low - col("truth")).clip(0) + (col("truth") - high).clip(0))


def ranges(cases):
    """Weekly CU-hours, as shares of the history's mean week. The rival says 1 ± 0.5."""
    tables = []
    for case in cases:
        history = case.between(0, 4)
        weeks = fabcore.forecast(history, "F8192", case.weeks - 4).weeks
        truth = [case.between(n, n + 1)["cu_seconds"].sum() / 3600 for n in range(4, case.weeks)]
        table = weeks.select(col("^cu_hours.*$"), truth=pl.Series(truth))
        tables.append(
            (table / (history["cu_seconds"].sum() / 3600 / 4)).with_columns(name=pl.lit(case.name))
        )
    low, high = col("cu_hours_low"), col("cu_hours_high")
    weeks = pl.concat(tables)
    held_out = weeks.filter(~col("name").is_in(real.FITTED))
    for label, own in {"all": weeks, "held out": held_out}.items():
        if label == "all" or 0 < own.height < weeks.height:
            covered, score, error = own.select(
                covered=col("truth").is_between(low, high).mean(),
                score=interval_score(low, high).sum() / interval_score(0.5, 1.5).sum(),
                error=(col("truth") - col("cu_hours")).abs().sum() / (col("truth") - 1).abs().sum(),
            ).row(0)
            print(
                f"forecast, {label}: {covered:.0%} of {own.height} weeks in the 90% range; against "
                f"the plain rival, interval score {score:.2f} and mean error {error:.2f}"
            )


def outcomes(rows, scenarios):
    """Return whether each scenario delays or rejects nothing, and its monthly cost."""
    summaries = fabcore.sweep(rows, scenarios)
    held = summaries["delayed"] + summaries["rejected"] == 0
    return held.to_numpy(), summaries["monthly_cost"].to_numpy()


def plan_score(case, without):
    history = case.between(0, 4)
    began = time.process_time()
    plan = fabcore.plan(history, without=without, horizon_weeks=case.weeks - 4)
    _, low, high = plan.costs.values()
    seconds = time.process_time() - began
    plain = [
        {"sku": sku.name, "overage": overage, "prices": {"reserved_cu": reserved}}
        for sku in F_SKUS
        for overage in ([None] if without else [None, {"threshold_cu_hours": 1e6}])
        for reserved in (0, sku.cu)
    ]
    # The simple rule: the cheapest on the history plus 10%, with ample overage if that is allowed.
    passes, costs = outcomes(history, [each | {"workload": {"growth_pct": 10}} for each in plain])
    passes = passes & [bool(without or each["overage"]) for each in plain]
    rule = np.where(passes, costs, np.inf).argmin()
    held, costs = outcomes(case.between(4, case.weeks), [*plain, plan.best])
    hindsight = costs[:-1][held[:-1]].min(initial=costs.max())
    is_bare = [not each["overage"] for each in plain]
    sku_alone = costs[:-1][held[:-1] & is_bare].min(initial=costs.max())
    print(
        f"  {case.name}: {plan.best.label}: {'held' if held[-1] else 'missed'} at {costs[-1]:,.0f} "
        f"against {hindsight:,.0f}, forecast {low:,.0f} to {high:,.0f}, {seconds:.1f} s"
    )
    return {
        "is_held_out": case.name not in real.FITTED,
        "claimed": plan.confidence_pct / 100,
        "covered": bool(0.999 * low <= costs[-1] <= 1.001 * high),
        "seconds": seconds,
        "held": bool(held[-1]),
        "cost": costs[-1] / hindsight,
        "cost_over_sku": costs[-1] / sku_alone,
        "rule_held": bool(held[rule]),
        "rule_cost": costs[rule] / hindsight,
    }


def plans(cases):
    for lever, without in {"with": (), "without": ("overage", "on_demand")}.items():
        scores = pl.DataFrame([plan_score(case, without) for case in cases])
        for label, own in {"all": scores, "held out": scores.filter("is_held_out")}.items():
            if label == "all" or 0 < own.height < scores.height:
                mean, median = own.mean().row(0, named=True), own.median().row(0, named=True)
                print(
                    f"plan {lever} overage, {label} {own.height}: held for {mean['held']:.0%} of a "
                    f"claimed {mean['claimed']:.0%}; bill in its range for {mean['covered']:.0%}; "
                    f"{median['cost']:.2f} times hindsight (median; mean {mean['cost']:.2f}), and "
                    f"{median['cost_over_sku']:.2f} times hindsight's SKU with no overage (mean "
                    f"{mean['cost_over_sku']:.2f}); "
                    f"{mean['seconds']:.1f} CPU-seconds each. The simple rule held for "
                    f"{mean['rule_held']:.0%} at {median['rule_cost']:.2f} "
                    f"(mean {mean['rule_cost']:.2f})"
                )


def tight(case):
    """Return six weeks, and the largest SKU that they throttle for ten hours."""
    rows = case.between(0, 6)
    minutes = fabcore.sweep(rows, F_SKUS)["throttled_minutes"]
    return rows, F_SKUS[(minutes > 600).arg_true().max()].name


def waits(cases):
    ratios = []
    for case in cases:
        rows, sku = tight(case)
        result = fabcore.replay(rows, sku)
        is_new = (col("start") - col("end").shift() > timedelta(minutes=30)).fill_null(True)
        joined = result.episodes.group_by(is_new.cum_sum().alias("n")).agg(
            pl.min("start"), pl.max("end")
        )
        late = joined.filter(
            col("start") > case.first + 4 * WEEK, col("end") - col("start") > timedelta(hours=1)
        )
        for start, end in late.sort("start").head(4).select("start", "end").rows():
            at = start + timedelta(minutes=15)
            recovery = fabcore.recover(
                rows.filter(col("start") < at + timedelta(minutes=1)),
                sku,
                at=at,
                as_recorded=False,
            )
            ratios.append(recovery.busy_wait_minutes / ((end - at) / timedelta(minutes=1)))
    within = np.mean([0.5 <= ratio <= 2 for ratio in ratios])
    print(
        f"recover: {within:.0%} of {len(ratios)} waits within a factor of 2; median ratio "
        f"{np.median(ratios):.2f}"
    )


def warnings(cases):
    checks = []
    for case in cases:
        rows, sku = tight(case)
        result = fabcore.replay(rows, sku)
        timeline = result.timeline
        lookout = Lookout(result._replay, "default")
        is_throttled = (timeline["stage"] != "none").to_numpy()
        gauges = timeline.select(pl.max_horizontal("^.*(delay|rejection)_pct$")).to_series()
        for hour in range(4 * 168, 6 * 168 - 2):
            now = timepoint_of(case.first) + 120 * hour
            if not is_throttled[row := now - lookout.first]:
                chance = lookout.chance(now, now + 120).throttling_probability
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


def changes(cases):
    dated = false = 0
    cases = [case for case in cases if "item" in case.rows.columns]
    for number, case in enumerate(cases):
        rows = case.between(0, 4)
        day = case.first + timedelta(8 + number % 15)
        is_dearer = (col("item") == "report 3") & (col("start") >= day)
        dearer = rows.with_columns(col("cu_seconds") * pl.when(is_dearer).then(3).otherwise(1))
        changed = fabcore.hotspots(dearer, "F8192").items.drop_nulls("changed_at")
        dated += changed.filter(item="report 3", changed_at=day).height
        # A job's cost follows the tenant's level, which can really jump.
        false += changed.filter(
            col("item") != "report 3", col("item").str.starts_with("report")
        ).height
    if cases:
        print(f"hotspots: {dated} of {len(cases)} changes dated to the day; {false} false alarms")


if __name__ == "__main__":
    parts = {"forecast": ranges, "plan": plans, "recover": waits, "watch": warnings}
    parts["hotspots"] = changes
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--load", choices=["real", "generated"], help="by default both")
    parser.add_argument("--series", type=Path, default=real.SERIES, help="other hourly demand")
    parser.add_argument("--every", type=int, default=1, help="judge only every Nth case")
    parser.add_argument("--tenants", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    loads = {}
    if given.load != "generated" and given.series.exists():
        title = real.CREDIT if given.series == real.SERIES else f"Real demand: {given.series}."
        loads[title] = list(real.cases(given.series))
    elif given.load != "generated":
        print(f"Real demand is not judged: {given.series} is absent.")
    if given.load != "real":
        seeds = range(given.first_seed, given.first_seed + given.tenants)
        loads["Generated tenants."] = [Case(f"tenant {n}", *tenant(n), 17) for n in seeds]
    for title, cases in loads.items():
        print(title)
        for part in given.parts:
            began = time.process_time()
            parts[part](cases[:: given.every])
            print(f"({part}: {time.process_time() - began:.0f} CPU-seconds)")
