"""A Spark simulation in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore import prices
from fabcore.spark.admitted import Admitted
from fabcore.spark.limits import starter_pool_nodes
from fabcore.spark.pools import ASSUMED, Pool
from fabcore.wording import counted, duration, listed, moment, money, option, shown_zone

REASONS = {
    "no_free_vcores": "too few vCores were free",
    "queue_ahead": "other jobs were ahead in the queue",
    "queue_full": "the queue was full",
    "queue_expiry": "24 hours passed in the queue",
    "pool_too_large": "the pool is too large for this setup",
    "throttling": "the capacity was rejecting background work",
    "surge_protection": "surge protection was on",
    "pause": "the capacity was paused",
}


def _trouble(totals: Mapping[str, Any]) -> str:
    wait = duration(totals["longest_wait_seconds"] / 60)
    parts = {
        "refused": "refused (HTTP 430)",
        "expired": "expired in the queue",
        "queued": f"queued for up to {wait}",
    }
    return listed([f"{totals[name]:,} {text}" for name, text in parts.items() if totals[name]])


def outcome(simulation: Admitted) -> str:
    totals, label = simulation.totals, simulation.label
    if trouble := _trouble(totals):
        return f"{label}, {counted(totals['jobs'], 'job')}: {trouble}."
    jobs = "the job starts" if totals["jobs"] == 1 else f"all {totals['jobs']:,} jobs start"
    peak = max(simulation.summary["peak_vcores"])
    most = simulation.sizes[-1].vcores
    return f"On {label} {jobs} at once, with at most {peak:,} of {most:,} vCores."


def answer(simulation: Admitted) -> str:
    parts = [outcome(simulation)]
    if simulation.turned_away:
        clean = simulation.alternatives.filter(pl.col("refused") + pl.col("expired") == 0)
        parts.append(
            f"None is turned away on {clean['setup'][0]}."
            if clean.height
            else "No larger size stops that."
        )
    if assumed := simulation.source.rows.filter(size_source="assumed").height:
        parts.append(
            f"That assumes {ASSUMED} for {counted(assumed, 'job')} of unknown size;"
            f" {option('pool')} sets it."
        )
    return " ".join(parts)


def name_of(job: Mapping[str, Any], row: int) -> str:
    return f"#{row + 1} {job['item'] or job['operation_id'] or ''}".rstrip()


def why(simulation: Admitted, row: int) -> str:
    limits, holders = simulation.limits_met(row), simulation.holders(row)
    job = simulation.source.rows.row(row, named=True) | simulation.outcomes.row(row, named=True)
    reason = job["reason"]
    fate = {
        "ran": f"waited {duration(job['wait_seconds'] / 60)}" if reason else "started at once",
        "refused": "was refused",
        "expired": "expired",
    }[job["outcome"]]
    because = f": {REASONS[reason]}" if reason else ""
    if job["outcome"] == "refused" and reason == "no_free_vcores":
        who = f"{job['origin']} jobs do" if limits.queue_length else "a trial does"
        because += f", and {who} not queue"
    if job["node_vcores"] > limits.node_vcores:
        state = f"nodes have at most {limits.node_vcores} vCores here"
    elif reason == "pool_too_large":
        state = f"one job gets at most {limits.job_vcores:,}"
    else:
        held = int(holders["vcores"].sum())
        state = f"{counted(holders.height, 'job')} held {held:,} of {limits.vcores:,}"
    return (
        f"Job {name_of(job, row)}, submitted {moment(job['submitted'])} {shown_zone()}, "
        f"{fate}{because}."
        f" It needed {job['min_nodes'] * job['node_vcores']:,} vCores, and {state}."
    )


def notes(simulation: Admitted) -> list[str]:
    others = simulation.others.notes if simulation.others else []
    parts = (_coverage, _sizes, _resizes, _pools, _ledger)
    return [*simulation.source.notes, *(n for part in parts for n in part(simulation)), *others]


def _coverage(simulation: Admitted) -> Iterator[str]:
    names = simulation.source.workspaces
    covered = f"cover {counted(len(names), 'workspace')}: {listed(names, 10)}"
    yield (
        f"The jobs {covered if names else 'name no workspace'}. All workspaces of a capacity share"
        " its vCores, so any that are missing add to the contention."
    )


def _sizes(simulation: Admitted) -> Iterator[str]:
    rows = simulation.source.rows
    sources = dict(rows["size_source"].value_counts().iter_rows())
    if "assumed" in sources:
        most = starter_pool_nodes(simulation.limits.sku)
        trouble = _trouble(simulation.on_full_starter_pools().totals) if most > 1 else None
        grown = f" If each grew to {most} nodes: {trouble or 'still no wait'}." if most > 1 else ""
        yield (
            f"The assumed size is the least that a starter pool gives.{grown} Set yours with"
            f" {option('pool', 'medium:1-10')}, or per workspace with"
            f" {option('pool', 'WORKSPACE=medium:1-10')}."
        )
    if "cost" in sources:
        yield f"The size of {counted(sources['cost'], 'job')} is estimated from its recorded cost."
    grows = (pl.col("size_source") != "cost") & (pl.col("min_nodes") < pl.col("nodes"))
    if rows.filter("is_session", grows).height:
        yield "Livy does not say how far a session grew, so each asks for its most nodes."


def _resizes(simulation: Admitted) -> Iterator[str]:
    if len(simulation.sizes) > 1:
        yield (
            "A resize is taken to change the limits at once. Running jobs keep their nodes, and"
            " queued jobs their places."
        )


def _pools(simulation: Admitted) -> Iterator[str]:
    limits, size = simulation.sizes[-1], pl.col("node_vcores")
    never = (size * pl.col("min_nodes") > limits.job_vcores) | (size > limits.node_vcores)
    capped = ~never & (size * pl.col("nodes") > limits.job_vcores)
    for test, effect in ((never, "can never start"), (capped, "cannot reach full size")):
        jobs = simulation.source.rows.filter(test)
        sizes = jobs.select(Pool._fields).unique().sort(Pool._fields, descending=True)
        if jobs.height:
            named = listed([str(Pool(*pool)) for pool in sizes.iter_rows()], 3)
            too_wide = jobs.filter(size > limits.node_vcores).height
            nodes = f", in nodes of up to {limits.node_vcores}" if too_wide else ""
            yield (
                f"{limits.label} gives one job at most {limits.job_vcores:,} vCores{nodes}. It"
                f" cannot hold a pool of {named}, so {counted(jobs.height, 'job')} {effect}."
            )


def _ledger(simulation: Admitted) -> Iterator[str]:
    if simulation.limits.autoscale_max_cu is not None:
        given = simulation.scenario.prices
        cost = money(float(simulation.summary["autoscale_cost"].sum()), given.currency)
        listed_price = (
            f", at the US list price ({prices.AS_OF:%B %Y})" if given.cu_hour is None else ""
        )
        yield f"With autoscale billing the jobs cost {cost} on top of the capacity{listed_price}."
    elif simulation.others is None:
        yield (
            "Only these jobs load the capacity. Add its other work with"
            f" {option('operations', 'OPERATIONS')}."
        )
