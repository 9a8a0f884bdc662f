"""Microsoft's table and worked examples, and each rule at its edge."""

from datetime import timedelta

import pandas as pd
import polars as pl
import pytest

import fabcore
from fabcore.spark import Limits, admit
from tests.spark.jobs import DAY, ORIGINS, at, job, seconds, table

PUBLISHED = [
    # SKUs, vCores, burst vCores, queue
    ("F2", 4, 20, 4),
    ("F4", 8, 24, 4),
    ("F8", 16, 48, 8),
    ("F16", 32, 96, 16),
    ("F32", 64, 192, 32),
    ("F64 P1", 128, 384, 64),
    ("F128 P2", 256, 768, 128),
    ("F256 P3", 512, 1536, 256),
    ("F512 P4", 1024, 3072, 512),
    ("F1024", 2048, 6144, 1024),
    ("F2048", 4096, 12288, 2048),
    ("Trial", 128, 128, 0),
]
FULL_F8 = job(nodes=6)


@pytest.mark.parametrize(("names", "base", "burst", "queue"), PUBLISHED)
def test_each_sku_runs_and_queues_as_published(names, base, burst, queue):
    for name in names.split():
        sku = fabcore.sku(name)
        assert (sku.spark_vcores, sku.spark_burst_vcores, sku.spark_queue) == (base, burst, queue)
        result = admit(table(*[job(size=4)] * (burst // 4 + queue + 1)), name)
        assert result["outcome"].to_list() == ["ran"] * (burst // 4 + queue) + ["refused"]
        assert (result["wait_seconds"] > 0).sum() == queue
        alone = table(job(size=4, least=1, nodes=5000))
        assert admit(alone, name)["peak_vcores"].item() == burst
        assert admit(alone, name, job_bursting=False)["peak_vcores"].item() == base


@pytest.mark.parametrize(("size", "nodes"), [(8, 48), (64, 6)])
def test_one_job_can_take_all_of_an_f64(size, nodes):
    result = admit(table(job(size=size, nodes=nodes), job(1, origin="interactive")), "F64")
    assert result.select("outcome", "peak_vcores").rows() == [("ran", 384), ("refused", 0)]


def test_three_jobs_of_128_vcores_share_an_f64():
    for bursting in (True, False):
        result = admit(table(*[job(nodes=16)] * 4), "F64", job_bursting=bursting)
        assert seconds(result, "started") == [0, 0, 0, 600]


def test_job_bursting_off_leaves_room_for_others():
    jobs = table(job(nodes=48, least=1), job(100, origin="interactive"))
    assert admit(jobs, "F64")["outcome"].to_list() == ["ran", "refused"]
    off = admit(jobs, "F64", job_bursting=False)
    assert off.select("outcome", "peak_vcores").rows() == [("ran", 128), ("ran", 8)]
    assert seconds(off, "finished")[0] == 60 + (600 * 48 - 60) / 16


@pytest.mark.parametrize(("least", "started"), [(1, 24), (8, 3)])
def test_optimistic_admission_on_an_f32(least, started):
    result = admit(table(*[job(origin="interactive", nodes=8, least=least)] * 30), "F32")
    assert (result["outcome"] == "ran").sum() == started


@pytest.mark.parametrize("origin", ORIGINS)
def test_who_queues(origin):
    jobs = table(FULL_F8, job(1, origin=origin))
    queues = origin in ("pipeline", "scheduler", "job_definition")
    expected = ("ran", 599, "no_free_vcores") if queues else ("refused", 0, "no_free_vcores")
    assert admit(jobs, "F8").select("outcome", "wait_seconds", "reason").row(1) == expected
    on_autoscale = admit(jobs, "F8", autoscale_max_cu=24)["outcome"][1]
    assert on_autoscale == ("refused" if origin in ("interactive", "lakehouse") else "ran")


def test_autoscale_has_two_vcores_and_one_place_per_cu():
    result = admit(table(*[job(size=4)] * 16), "F2048", job_bursting=False, autoscale_max_cu=10)
    assert (result["wait_seconds"] > 0).sum() == 10
    assert result["reason"][-1] == "queue_full"
    assert Limits.for_sku("F2", autoscale_max_cu=2048).queue_length == 2048


@pytest.mark.parametrize(("sku", "cu"), [("P1", 64), ("F2", 0), ("F2", 1.5), ("F2", "8")])
def test_impossible_autoscale(sku, cu):
    with pytest.raises(fabcore.InputError, match="autoscale"):
        admit(table(job()), sku, autoscale_max_cu=cu)


@pytest.mark.parametrize(
    ("held", "outcome"), [(DAY - 1, "ran"), (DAY, "expired"), (DAY + 1, "expired")]
)
def test_a_queued_job_expires_after_24_hours(held, outcome):
    result = admit(table(job(duration=held, nodes=6), job()), "F8").row(1, named=True)
    assert (result["outcome"], result["wait_seconds"]) == (outcome, min(held, DAY))
    assert (result["finished"] is None) == (outcome == "expired")


def test_an_expiry_lets_the_next_job_start():
    jobs = table(job(duration=2 * DAY, nodes=5), job(1, nodes=2), job(2))
    assert seconds(admit(jobs, "F8"), "started") == [0, None, DAY + 1]


def test_only_a_job_that_cannot_queue_passes_the_queue():
    jobs = table(job(nodes=5), job(1, nodes=2), job(2), job(3, origin="api"))
    result = admit(jobs, "F8")
    assert seconds(result, "started") == [0, 600, 600, 3]
    assert result["reason"].to_list() == [None, "no_free_vcores", "queue_ahead", None]


def test_vcores_are_free_at_the_instant_a_job_ends():
    result = admit(table(FULL_F8, job(599.999, origin="api"), job(600, origin="api")), "F8")
    assert result["outcome"].to_list() == ["ran", "refused", "ran"]


@pytest.mark.parametrize(("duration", "finished"), [(10, 40), (15, 60), (600, 645)])
def test_time_short_of_nodes_stretches_the_run(duration, finished):
    result = admit(table(job(duration=duration, nodes=4, least=1)), "F64")
    assert seconds(result, "finished") == [finished]
    assert result["cu_seconds"].item() == duration * 32 * 0.5


def test_queued_jobs_come_before_further_nodes():
    jobs = table(
        job(duration=100, nodes=5), job(duration=1000, nodes=6, least=1), job(1, 50, nodes=4)
    )
    result = admit(jobs, "F8")
    assert seconds(result, "started") == [0, 0, 100]
    # One node until 100, two until 150, then six.
    assert seconds(result, "finished")[1] == pytest.approx(150 + (6000 - 200) / 6)


@pytest.mark.parametrize(
    ("sku", "bursting", "size", "nodes", "fits"),
    [
        ("F2", True, 4, 5, True),
        ("F2", True, 8, 3, False),
        ("F64", False, 8, 16, True),
        ("F64", False, 8, 17, False),
        ("Trial", True, 16, 8, True),
        ("Trial", True, 32, 1, False),
    ],
)
def test_a_pool_that_can_never_fit_is_refused(sku, bursting, size, nodes, fits):
    result = admit(table(job(size=size, nodes=nodes)), sku, bursting)
    assert result["reason"].item() == (None if fits else "pool_too_large")


def test_each_capacity_has_its_own_vcores():
    jobs = table(*(job(nodes=6, origin="api", capacity=name) for name in "BAB"))
    assert admit(jobs, "F8")["outcome"].to_list() == ["ran", "ran", "refused"]


def test_rows_keep_their_order_and_the_callers_columns():
    jobs = table(job(50, id=7, name=1, user=[1]), FULL_F8 | {"id": 3, "name": 2, "user": [2]})
    jobs = jobs.with_columns(pl.col("submitted").dt.replace_time_zone(None), outcome=pl.lit("old"))
    result = admit(jobs, "F8")
    assert result.columns[: jobs.width] == jobs.columns
    assert result.select("id", "name", "outcome").rows() == [(7, 1, "ran"), (3, 2, "ran")]
    assert result["started"].to_list() == [at(600), at(0)]
    assert result["submitted"].dtype == result["finished"].dtype == pl.Datetime("us", "UTC")


def test_other_kinds_of_frame():
    jobs = table(FULL_F8, job(1))
    expected = admit(jobs, "F8")
    typed = jobs.with_columns(
        pl.col("origin").cast(pl.Enum(ORIGINS)),
        pl.col("submitted").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"),
        pl.col("nodes").cast(pl.UInt8),
        duration_seconds=timedelta(minutes=10),
    )
    for frame in (typed, jobs.lazy(), jobs.to_arrow(), pd.DataFrame(jobs.to_dicts())):
        assert admit(frame, "F8").equals(expected)
    assert admit(jobs.clear(), "F8").schema == expected.schema
