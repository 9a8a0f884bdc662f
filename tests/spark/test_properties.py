"""Seeded random jobs: the invariants, and agreement with the literal model."""

import polars as pl
import pytest

from fabcore.spark import Limits, admit, simulate
from tests.spark import model
from tests.spark.jobs import DAY, T0, random_jobs

SETUPS = [(sku, bursting, None) for sku in model.SKUS for bursting in (True, False)]
SETUPS += [("F2", True, 3), ("F8", False, 40)]
T0_MICROS = int(T0.timestamp()) * model.SECOND


def rows_of(result):
    return result.select("outcome", pl.col("started", "finished").dt.epoch("us") - T0_MICROS).rows()


@pytest.mark.parametrize(("sku", "bursting", "cu"), SETUPS)
def test_agrees_with_the_literal_model(sku, bursting, cu):
    for seed in range(15):
        jobs = random_jobs(seed)
        expected = [
            (j.outcome, j.started, j.finished) for j in model.admit(jobs, sku, bursting, cu)
        ]
        assert rows_of(admit(jobs, sku, bursting, autoscale_max_cu=cu)) == expected, f"seed {seed}"


@pytest.mark.parametrize(("sku", "bursting", "cu"), SETUPS)
@pytest.mark.parametrize("seed", range(100, 104))
def test_invariants(sku, bursting, cu, seed):
    limits = Limits.for_sku(sku, bursting, cu)
    result = simulate(random_jobs(seed, 150), sku, bursting, autoscale_max_cu=cu)
    jobs, timeline = result.jobs, result.timeline

    assert timeline["vcores"].is_between(0, limits.vcores).all()
    assert timeline["queue_length"].is_between(0, limits.queue_length).all()
    assert timeline.select("vcores", "queue_length").row(-1) == (0, 0)
    assert jobs["peak_vcores"].max() <= limits.job_vcores

    assert jobs.height == 150 and set(jobs["outcome"]) <= {"ran", "refused", "expired"}
    for column in ("started", "finished"):
        assert (jobs[column].is_not_null() == (jobs["outcome"] == "ran")).all()
    assert not jobs.filter(pl.col("outcome") != "ran")["reason"].has_nulls()

    ran = jobs.filter(outcome="ran").sort("submitted", maintain_order=True)
    may_queue = pl.col("origin").is_in(limits.queueing_origins)
    assert ran.filter(may_queue)["started"].is_sorted()
    assert (ran.filter(~may_queue)["wait_seconds"] == 0).all()
    assert ran["wait_seconds"].is_between(0, DAY, closed="left").all()
    lasted = (ran["finished"] - ran["started"]).dt.total_microseconds()
    assert (lasted >= ran["duration_seconds"] * 1e6).all()

    held_seconds = timeline["time"].diff().shift(-1).dt.total_microseconds() / 1e6
    cu_seconds = (timeline["vcores"] * held_seconds).sum() * 0.5
    assert jobs["cu_seconds"].sum() == pytest.approx(cu_seconds, abs=0.01)
    in_ledger = result.capacity_timeline["background_cu_seconds"].sum()
    assert in_ledger == pytest.approx(0 if cu else cu_seconds, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_holders_are_those_of_the_model(seed):
    jobs = random_jobs(seed, 30)
    result = simulate(jobs, "F8", autoscale_max_cu=40)
    for row, job in enumerate(model.admit(jobs, "F8", autoscale_cu=40)):
        assert dict(result.holders(row).select("row", "vcores").iter_rows()) == job.saw
