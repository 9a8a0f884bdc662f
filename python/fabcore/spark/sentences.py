"""A Spark simulation in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore import prices
from fabcore.spark.admitted import Admitted
from fabcore.spark.pools import ASSUMED, Pool
from fabcore.wording import Caveat, Weight, counted, duration, listed, option, zoned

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
        f"Job {name_of(job, row)}, submitted {zoned(job['submitted'])}, {fate}{because}."
        f" It needed {job['min_nodes'] * job['node_vcores']:,} vCores, and {state}."
    )


def caveats(simulation: Admitted) -> list[Caveat]:
    others = simulation.others.caveats if simulation.others else []
    own = (each for part in (_sizes, _pools, _setup) for each in part(simulation))
    names = simulation.source.workspaces
    covered = "cover {count:# workspace}: {names:list}" if names else "name no workspace"
    workspaces = Caveat(
        "workspaces_covered",
        f"The jobs {covered}. All workspaces of a capacity share its vCores, so any that are"
        " missing add to the contention.",
        count=len(names),
        names=names,
    )
    return [*simulation.source.caveats, workspaces, *own, *others]


def _sizes(simulation: Admitted) -> Iterator[Caveat]:
    rows = simulation.source.rows
    sources = dict(rows["size_source"].value_counts().iter_rows())
    if "assumed" in sources:
        most = simulation.limits.sku.starter_pool_nodes or 1
        trouble = _trouble(simulation.on_full_starter_pools().totals) if most > 1 else None
        grown = " If each grew to {nodes} nodes: {outcome}." if most > 1 else ""
        yield Caveat(
            "size_assumed",
            f"The assumed size is the least that a starter pool gives.{grown}"
            " Set yours with {--pool}, or per workspace as WORKSPACE={pool}.",
            nodes=most,
            outcome=trouble or "still no wait",
            pool="medium:1-10",
        )
    if "cost" in sources:
        words = "The size of {jobs:# job} is estimated from its recorded cost."
        yield Caveat("size_from_cost", words, jobs=sources["cost"])
    grows = (pl.col("size_source") != "cost") & (pl.col("min_nodes") < pl.col("nodes"))
    if rows.filter("is_session", grows).height:
        words = "Livy does not say how far a session grew, so each asks for its most nodes."
        yield Caveat("growth_unknown", words)


def _pools(simulation: Admitted) -> Iterator[Caveat]:
    limits, size = simulation.sizes[-1], pl.col("node_vcores")
    never = (size * pl.col("min_nodes") > limits.job_vcores) | (size > limits.node_vcores)
    capped = ~never & (size * pl.col("nodes") > limits.job_vcores)
    for code, test, effect in (
        ("pool_too_large", never, "can never start"),
        ("pool_capped", capped, "cannot reach full size"),
    ):
        if (jobs := simulation.source.rows.filter(test)).height:
            sizes = jobs.select(Pool._fields).unique().sort(Pool._fields, descending=True)
            is_too_wide = jobs.filter(size > limits.node_vcores).height
            nodes = f", in nodes of up to {limits.node_vcores}" if is_too_wide else ""
            yield Caveat(
                code,
                f"{{setup}} gives one job at most {{vcores:,}} vCores{nodes}. It cannot hold a pool"
                f" of {{pools:list}}, so {{jobs:# job}} {effect}.",
                setup=limits.label,
                vcores=limits.job_vcores,
                pools=[str(Pool(*pool)) for pool in sizes.iter_rows()],
                jobs=jobs.height,
            )


def _setup(simulation: Admitted) -> Iterator[Caveat]:
    if len(simulation.sizes) > 1:
        yield Caveat(
            "resize_at_once",
            "A resize is taken to change the limits at once. Running jobs keep their nodes, and"
            " queued jobs their places.",
        )
    if simulation.limits.autoscale_max_cu is not None:
        given = simulation.scenario.prices
        is_list_price = given.cu_hour is None and given.f_cu_hour is None
        price = f", at the US list price ({prices.AS_OF:%B %Y})" if is_list_price else ""
        yield Caveat(
            "autoscale_cost",
            f"With autoscale billing the jobs cost {{cost:money}} on top of the capacity{price}.",
            Weight.WARNING,
            cost=float(simulation.summary["autoscale_cost"].sum()),
            currency=given.currency,
        )
    elif simulation.others is None:
        words = "Only these jobs load the capacity. Add its other work with {--operations}."
        yield Caveat("jobs_alone", words, operations="OPERATIONS")
