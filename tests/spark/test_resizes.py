"""Spark admission on a capacity that changes its size."""

import random
from datetime import time

import pytest

from fabcore import Scenario
from fabcore.spark import simulate
from tests.spark import model
from tests.spark.jobs import DAY, at, job, random_jobs, seconds, table
from tests.spark.test_properties import T0_MICROS, rows_of


def resized(sku, *changes):
    return Scenario(sku, changes=[{"at": at(second), "sku": name} for second, name in changes])


@pytest.mark.parametrize("bursting", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_literal_model(seed, bursting):
    draw, jobs = random.Random(seed), random_jobs(seed)
    timepoints = sorted(draw.sample(range(-2, draw.choice([12, 60, 6000])), 6))
    changes = [(30 * each, draw.choice(["F2", "F8", "F32", "F64"])) for each in timepoints]
    result = simulate(jobs, resized("F8", *changes), bursting)
    rejecting = result.capacity_timeline.filter(stage="background_rejection")
    closed = set(rejecting["timepoint"].dt.epoch("s") // 30)
    literal = model.admit(
        jobs,
        "F8",
        bursting,
        is_throttled=lambda us: (us + T0_MICROS) // 30_000_000 in closed,
        resizes=[(second * model.SECOND, name) for second, name in changes],
    )
    assert rows_of(result.jobs) == [(j.outcome, j.started, j.finished) for j in literal]


def test_scaling_up_serves_the_queue_and_lets_a_capped_job_grow():
    jobs = table(job(duration=600, nodes=8, least=2), job(30, 60, nodes=2))
    result = simulate(jobs, resized("F2", (300, "F32")))
    assert seconds(result.jobs, "started") == [0, 300]
    # 300 seconds on 2 of its 8 nodes are 75 seconds of its work.
    assert seconds(result.jobs, "finished") == [825, 360]
    assert result.capacity_timeline["base_cu"].unique().sort().to_list() == [2, 32]


def test_scaling_down_stops_no_job_and_admits_none_above_the_limit():
    jobs = table(job(nodes=6), job(400, origin="interactive"), job(700, origin="interactive"))
    result = simulate(jobs, resized("F8", (300, "F2")))
    assert seconds(result.jobs, "finished") == [600, None, 1300]
    assert result.why(1).endswith("1 job held 48 of 20.")
    assert result.answer == "F2 to F8, 3 jobs: 1 refused (HTTP 430). None is turned away on F16."
    assert result.alternatives["setup"].to_list() == [
        "F2",
        "F2 to F8",
        "F2 to F8 with job bursting off",
        "F8",
        "F16",
    ]


def test_a_schedule_that_ran_before_the_first_job_sets_its_limits():
    days = [{"time": time(20), "sku": "F2"}, {"time": time(7), "sku": "F64"}]
    jobs = table(*(job(second, nodes=4) for second in (3600, DAY / 2, 30 * DAY)))
    result = simulate(jobs, Scenario("F64", schedule=days))
    assert result.jobs["reason"].to_list() == ["pool_too_large", None, "pool_too_large"]


def test_a_resize_after_the_last_job_changes_neither_the_answer_nor_the_bill():
    plain, later = (simulate(table(job()), each) for each in ("F8", resized("F8", (900, "F64"))))
    assert later.answer == plain.answer
    assert (
        later.capacity_summary["total_cost"].item() == plain.capacity_summary["total_cost"].item()
    )


def test_other_sizes_keep_the_scenarios_pauses():
    changes = [{"at": at(300), "sku": "F4"}, {"at": at(900), "action": "pause"}]
    result = simulate(table(job(), job(1200)), Scenario("F8", changes=changes))
    assert result.alternatives["refused"].min() == 1
