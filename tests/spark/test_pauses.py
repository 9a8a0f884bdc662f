"""Spark admission on a capacity that pauses."""

import random

import polars as pl
import pytest

from fabcore import Scenario
from fabcore.spark import simulate
from tests.spark import model
from tests.spark.jobs import DAY, at, job, random_jobs, seconds, table
from tests.spark.test_properties import T0_MICROS, rows_of


def pausing(*times):
    """A pause at the first of the seconds, a resume at the next, and so on."""
    return [{"at": at(t), "action": ("pause", "resume")[n % 2]} for n, t in enumerate(times)]


@pytest.mark.parametrize("cu", [None, 10])
@pytest.mark.parametrize(
    ("times", "outcome", "started"),
    [
        ((600,), "expired", None),
        ((600, DAY + 30), "expired", None),
        ((600, 7200), "ran", 7200),
        ((3600, 3630), "ran", 3630),
        ((600, 1200), "ran", 3600),
    ],
)
def test_a_queued_job_waits_for_the_resume(times, outcome, started, cu):
    jobs = table(job(0, 3600, size=16), job(1, size=16))
    result = simulate(jobs, Scenario("F2", changes=pausing(*times)), autoscale_max_cu=cu)
    assert (result.jobs["outcome"][1], seconds(result.jobs, "started")[1]) == (outcome, started)


@pytest.mark.parametrize("cu", [None, 24])
@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_literal_model(seed, cu):
    draw, jobs = random.Random(seed), random_jobs(seed)
    timepoints = range(-2, draw.choice([12, 60, 6000]))
    times = sorted(30 * each for each in draw.sample(timepoints, 6))
    resize, sku = 30 * draw.choice(timepoints), draw.choice(["F2", "F32"])
    changes = [*pausing(*times), {"at": at(resize), "sku": sku}]
    result = simulate(jobs, Scenario("F8", changes=changes), autoscale_max_cu=cu)

    def timepoints_where(**values):
        return set(result.capacity_timeline.filter(**values)["timepoint"].dt.epoch("s") // 30)

    closed = set() if cu else timepoints_where(stage="background_rejection")
    micros = [time * model.SECOND for time in times]
    literal = model.admit(
        jobs,
        "F8",
        autoscale_cu=cu,
        is_throttled=lambda us: (us + T0_MICROS) // 30_000_000 in closed,
        resizes=[(resize * model.SECOND, sku)],
        pauses=list(zip(micros[::2], micros[1::2], strict=True)),
    )
    assert rows_of(result.jobs) == [(j.outcome, j.started, j.finished) for j in literal]
    starts = result.jobs.select(pl.col("started").dt.epoch("s") // 30)["started"]
    assert timepoints_where(paused=True).isdisjoint(starts)
