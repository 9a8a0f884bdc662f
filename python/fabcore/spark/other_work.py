"""The operations that share a capacity with the jobs, less those that are the jobs themselves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger import Replay
from fabcore.errors import InputError
from fabcore.experiences import SPARK
from fabcore.scenario import as_scenario
from fabcore.spark.jobs import Jobs
from fabcore.spark.limits import CU_PER_VCORE, MAX_NODES
from fabcore.telemetry import (
    GUID,
    UNNAMED_CAPACITY,
    Names,
    TelemetryLike,
    has_experience,
    load,
    names_experiences,
    read,
)
from fabcore.wording import Caveat, listed

_KEYS = ("capacity", "workspace", "item", "operation_id")
# Item History rounds a start down to the minute.
_SLACK_MICROS = 60_000_000
_NODE_NOISE = 0.1


@dataclass(frozen=True)
class OtherWork:
    """`capacities` gives the operations' name for each of the jobs' capacities."""

    replay: Replay | None
    capacities: dict[str, str]
    caveats: list[Caveat]


def _paired(of_jobs: list[str], of_operations: list[str], known: Names) -> dict[str, str]:
    pairs = {name: meant[0] for name in of_jobs if len(meant := known.meant_by(name)) == 1}
    names = [*of_jobs, *of_operations]
    # One source may have a capacity's id where the other has its name, or nothing.
    ids = sum(bool(GUID.fullmatch(name)) for name in names)
    if len(names) == 2 and (ids == 1 or UNNAMED_CAPACITY in names):
        return {of_jobs[0]: of_operations[0]}
    if unpaired := [name for name in of_jobs if name not in pairs]:
        where = "name no capacity" if unpaired == [UNNAMED_CAPACITY] else "are on"
        raise InputError(
            f"the operations are on {listed(of_operations)}, but jobs {where}"
            f" {listed([name for name in unpaired if name != UNNAMED_CAPACITY])}".rstrip()
            + "; give both the same capacity column",
            parameter="operations",
        )
    return pairs


def _assumed_pairs(capacities: dict[str, str], known: Names) -> Iterator[Caveat]:
    for ours, theirs in capacities.items():
        if not known.meant_by(ours) and UNNAMED_CAPACITY not in (ours, theirs):
            yield Caveat(
                "capacities_paired",
                "The jobs are on {of_jobs} and the operations on {of_operations}. These are taken"
                " as the name and the id of one capacity.",
                of_jobs=ours,
                of_operations=theirs,
            )


def _keys(table: pl.DataFrame) -> list[pl.Expr]:
    keys = {n: pl.col(n) if n in table.columns else pl.lit(None, pl.String) for n in _KEYS}
    keys["capacity"] = keys["capacity"].replace("", None).fill_null(UNNAMED_CAPACITY)
    return [key.str.to_lowercase().replace("", None).alias(name) for name, key in keys.items()]


def _overlapping(operations: pl.DataFrame, jobs: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The operations that ran while a job with the same keys did."""
    spans = jobs.sort("start").select(
        *keys, since=pl.col("start") - _SLACK_MICROS, until=pl.col("end").cum_max().over(keys)
    )
    spans_of = spans.partition_by(keys, as_dict=True)
    joined = [
        part.join_asof(spans_of[key].drop(keys), left_on="end", right_on="since")
        for key, part in operations.sort("end").partition_by(keys, as_dict=True).items()
        if key in spans_of
    ]
    if not joined:
        return operations.clear()
    return pl.concat(joined).filter(pl.col("start") <= pl.col("until")).drop("since", "until")


def _held_by_name(spark: pl.DataFrame, jobs: pl.DataFrame, ids_agree: bool) -> pl.Series:
    """Rows that overlap a job, and agree with it in every name that both have."""
    # Livy has a workspace's id where operations have its name.
    share_workspaces = not jobs.join(spark, on="workspace", how="semi").is_empty()
    shared = {"item": True, "workspace": share_workspaces, "operation_id": ids_agree}
    names = [name for name in shared if shared[name]]
    has = [pl.col(name).is_not_null().alias(f"has_{name}") for name in names]

    def by_names_present(table: pl.DataFrame) -> dict[Any, pl.DataFrame]:
        flagged = table.with_columns(has)
        return flagged.partition_by([f"has_{name}" for name in names], as_dict=True)

    rows = [spark["row"].clear()]
    for in_operations, operations in by_names_present(spark).items():
        for in_jobs, some_jobs in by_names_present(jobs).items():
            both = [
                n for n, *present in zip(names, in_operations, in_jobs, strict=True) if all(present)
            ]
            if "operation_id" not in both:
                rows.append(_overlapping(operations, some_jobs, ["capacity", *both])["row"])
    return pl.concat(rows)


def _sized_by_cost(jobs: pl.DataFrame, by_id: pl.DataFrame) -> pl.DataFrame:
    """Return the jobs with the nodes and the work that their recorded costs paid for.

    A listed size is only the most that a session may have.
    """
    costs = dict(by_id.group_by("operation_id").agg(pl.col("cu_seconds").sum()).iter_rows())
    col, ids = pl.col, pl.col("operation_id").str.to_lowercase()
    cost = ids.replace_strict(costs, default=None, return_dtype=pl.Float64)
    seconds = pl.coalesce("running_seconds", "duration_seconds")
    mean_nodes = cost / CU_PER_VCORE / seconds.sum().over(ids) / col("node_vcores")
    # A session begins with fewer nodes than it ends with, so its mean is a little below its size.
    nodes = (mean_nodes - _NODE_NOISE).ceil().clip(1, MAX_NODES)
    known = (cost > 0) & (seconds > 0)
    sized = {
        "nodes": nodes.cast(pl.Int64),
        "min_nodes": pl.min_horizontal("min_nodes", nodes).cast(pl.Int64),
        "duration_seconds": seconds * mean_nodes / nodes,
        "size_source": pl.lit("cost"),
    }
    return jobs.with_columns(
        pl.when(known).then(new).otherwise(name).alias(name) for name, new in sized.items()
    )


def beside(jobs: Jobs, operations: TelemetryLike) -> tuple[Jobs, OtherWork]:
    """Take the jobs out of the operations, so that none counts twice."""
    telemetry = load(operations)
    if not telemetry.has_operations:
        raise InputError(
            "it holds no operations; a series may hold the jobs already", parameter="operations"
        )
    telemetry.check()
    table = telemetry.operations
    rows = table.select(
        pl.col("start", "end").dt.epoch("us"),
        "cu_seconds",
        *_keys(table),
        row=pl.int_range(pl.len()),
        is_spark=pl.Series(has_experience(table, SPARK)),
    )
    of_operations = table["capacity"].unique() if "capacity" in table.columns else [None]
    capacities = _paired(
        sorted({name or UNNAMED_CAPACITY for name in jobs.rows["capacity"].unique()}),
        sorted({name or UNNAMED_CAPACITY for name in of_operations}),
        telemetry.names("capacity"),
    )
    submitted = pl.col("submitted").dt.epoch("us")
    expected_end = submitted + (pl.col("duration_seconds") * 1e6).cast(pl.Int64)
    spans = jobs.rows.with_columns(
        pl.col("capacity").fill_null(UNNAMED_CAPACITY).replace(capacities)
    ).select(
        *_keys(jobs.rows),
        start=submitted,
        end=pl.coalesce(pl.col("recorded_end").dt.epoch("us"), expected_end),
    )
    rows = rows.join(spans, on="capacity", how="semi")
    by_id = rows.join(spans, on="operation_id", how="semi")
    spark = rows.filter("is_spark").join(by_id, on="row", how="anti")
    unmatched = spans.join(by_id, on="operation_id", how="anti")
    held = np.zeros(table.height, np.bool_)
    held[by_id["row"].to_numpy()] = True
    held[_held_by_name(spark, unmatched, ids_agree=by_id.height > 0).to_numpy()] = True

    notes = [*_assumed_pairs(capacities, telemetry.names("capacity")), *telemetry.caveats]
    notes += _caveats(table, held, by_id.height, spark, jobs)
    if by_id.height:
        jobs = replace(jobs, rows=_sized_by_cost(jobs.rows, by_id))
    if held.all():
        return jobs, OtherWork(None, capacities, notes)
    rest = read(table.filter(~held)) if held.any() else telemetry
    return jobs, OtherWork(Replay(rest, as_scenario(None)), capacities, notes)


def _caveats(
    table: pl.DataFrame, held: NDArray[np.bool_], by_id: int, spark: pl.DataFrame, jobs: Jobs
) -> Iterator[Caveat]:
    if count := int(held.sum()):
        counts = {"id": by_id, "name and time": count - by_id}
        yield Caveat(
            "jobs_replace_operations",
            "The operations hold these jobs in {rows:# row} ({ways:list}), worth {cu_seconds:,.0f}"
            " CU-seconds. The simulated jobs take their place.",
            rows=count,
            ways=[f"{rows:,} by {way}" for way, rows in counts.items() if rows],
            cu_seconds=float(table["cu_seconds"].filter(pl.Series(held)).sum()),
        )
    if unlisted := int((~held[spark["row"].to_numpy()]).sum()):
        yield Caveat(
            "unlisted_spark_work",
            "Spark work in {rows:# row} of the operations matches no job. It loads the capacity"
            " but holds no vCores here, so contention reads low.",
            rows=unlisted,
        )
    if not names_experiences(table.columns) and not by_id:
        yield Caveat(
            "spark_work_unknown",
            "The operations do not say which of them are Spark's, so they are taken as work other"
            " than these jobs.",
        )
    first, last = table.select(pl.col("start").min(), pl.col("end").max()).row(0)
    slack = pl.duration(microseconds=_SLACK_MICROS)
    inside = pl.col("submitted").is_between(pl.lit(first) - slack, pl.lit(last))
    if outside := jobs.rows.filter(~inside).height:
        words = "The operations run from {start} to {end}, which leaves out {jobs:# job}."
        yield Caveat("jobs_outside_data", words, start=first, end=last, jobs=outside)
