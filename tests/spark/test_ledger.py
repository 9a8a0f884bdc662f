"""Jobs as usage, throttling as refusals, and jobs that the operations already hold."""

from datetime import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from fabcore import InputError, Scenario
from fabcore.spark import exceeds_burst, peak_vcores, simulate
from tests.spark import model
from tests.spark.jobs import DAY, at, job, random_jobs, table
from tests.spark.test_properties import T0_MICROS, rows_of

BLOCK = 600 * model.SECOND
GUIDS = [f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "ab"]


def operation(start=0, end=1, cu_seconds=1.0, kind="background", **names):
    return {"start": at(start), "end": at(end), "kind": kind, "cu_seconds": cu_seconds, **names}


def notebook(start=0, end=600, cu_seconds=2400.0, **names):
    return operation(start, end, cu_seconds, operation="Notebook Run", **names)


def slices_of(jobs):
    """The model's usage as operations, cut where smoothing windows open."""
    rows = []
    for begin, end, vcores in (stretch for each in jobs for stretch in each.usage):
        while begin < end:
            until = min(end, (begin // BLOCK + 1) * BLOCK)
            rows.append((begin, until - 1, vcores * 0.5 * (until - begin) / model.SECOND))
            begin = until
    times = (pl.col("start", "end") + T0_MICROS).cast(pl.Datetime("us", "UTC"))
    frame = pl.DataFrame(rows, ["start", "end", "cu_seconds"], orient="row")
    return frame.with_columns(times, kind=pl.lit("background"))


@pytest.mark.parametrize("seed", range(8))
def test_both_directions_agree_with_a_plain_replay(seed):
    jobs = random_jobs(seed, 80).with_columns(
        submitted=pl.lit(at(0)) + pl.duration(seconds=pl.int_range(pl.len()) * 3000)
    )
    result = simulate(jobs, "F8")
    timeline = result.capacity_timeline
    closed = set(timeline.filter(stage="background_rejection")["timepoint"].dt.epoch("s") // 30)
    literal = model.admit(
        jobs, "F8", is_throttled=lambda us: (us + T0_MICROS) // 30_000_000 in closed
    )
    assert rows_of(result.jobs) == [(j.outcome, j.started, j.finished) for j in literal]

    replayed = fabcore.replay(slices_of(literal), "F8", as_recorded=True).timeline
    both = replayed.join(timeline, on="timepoint")
    assert both.height >= replayed.height - 2
    for column in ("background_cu_seconds", "background_rejection_pct"):
        # A replay rounds each slice to a thousandth.
        assert (both[column] - both[f"{column}_right"]).abs().max() < 0.01


def test_a_long_job_throttles_the_capacity_while_it_runs():
    # 8 CU on an F2 pass a day's 172,800 CU-seconds after about seven hours.
    jobs = table(job(duration=DAY, nodes=2), job(5 * 3600, 1, size=4), job(8 * 3600, 1, size=4))
    assert simulate(jobs, "F2").jobs["reason"].to_list() == [None, None, "throttling"]
    assert fabcore.spark.admit(jobs, "F2")["outcome"].to_list() == ["ran"] * 3


@pytest.mark.parametrize(
    ("load", "keys", "reason"),
    [
        (operation(cu_seconds=432_000.0), {}, "throttling"),
        (operation(cu_seconds=172_000.0), {}, None),
        (operation(cu_seconds=18_000.0, kind="interactive"), {}, None),
        (
            operation(cu_seconds=150_000.0),
            {"surge_protection": {"rejection_pct": 80, "recovery_pct": 60}},
            "surge_protection",
        ),
        (operation(), {"changes": [{"at": at(900), "action": "pause"}]}, "pause"),
    ],
)
def test_the_capacity_refuses_without_queueing(load, keys, reason):
    result = simulate(table(job(1200)), Scenario("F2", **keys), operations=table(load))
    assert result.jobs["reason"].item() == reason
    assert result.timeline["queue_length"].max() == 0


def test_jobs_make_the_ledger_reject_other_operations():
    later = table(operation(12 * 3600, 12 * 3600 + 1))
    result = simulate(table(job(duration=DAY, nodes=2)), "F2", operations=later)
    assert result.capacity_summary.select("operations", "rejected").row(0) == (1, 1)
    assert result.capacity_summary["start"].item() == at(0)


def test_a_schedule_holds_before_and_long_after_the_operations():
    nights = [{"time": time(20), "action": "pause"}, {"time": time(7), "action": "resume"}]
    hours = [2, 10, 40 * 24 + 2, 40 * 24 + 10]
    jobs, others = (
        table(*(job(h * 3600) for h in hours)),
        table(operation(DAY + 40_000, DAY + 40_001)),
    )
    result = simulate(jobs, Scenario("F8", schedule=nights), operations=others)
    assert result.jobs["reason"].to_list() == ["pause", None, "pause", None]
    assert result.answer.endswith("No larger size stops that.")


def test_autoscale_leaves_the_ledger_and_is_priced():
    others = table(operation(cu_seconds=432_000.0), notebook(0, 1, 9e6, item="Other"))
    jobs = table(job(1200, 3600, nodes=2, item="Mine"))
    result = simulate(jobs, "F2", operations=others, autoscale_max_cu=8)
    assert result.jobs["outcome"].item() == "ran"
    assert result.summary["autoscale_cost"].item() == pytest.approx(8 * 0.18)
    assert result.capacity_timeline["background_cu_seconds"].sum() == pytest.approx(432_000)


@pytest.mark.parametrize("billing_mode", ["Capacity", "OnDemand"])
def test_autoscale_is_in_the_total_once(billing_mode):
    mine = notebook(0, 3600, 8 * 3600.0, item="Mine", billing_mode=billing_mode)
    others = table(mine, notebook(0, 1, 3600.0, item="Other"))
    jobs = table(job(0, 3600, nodes=2, item="Mine"))
    for operations, cu_hours in ((None, 8), (others, 9)):
        result = simulate(jobs, "F2", operations=operations, autoscale_max_cu=8)
        assert result.summary["autoscale_cost"].item() == pytest.approx(8 * 0.18)
        expected = {
            "cu_seconds": cu_hours * 3600,
            "on_demand_cu_hours": cu_hours,
            "on_demand_cost": cu_hours * 0.18,
            "total_cost": (2 + cu_hours) * 0.18,
            "monthly_cost": (2 + cu_hours) * 0.18 * 730,
        }
        found = result.capacity_summary.select(*expected).row(0, named=True)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("of_job", "of_operation", "is_same"),
    [
        ({"operation_id": "AB"}, {"operation_id": "ab", "start": 5000, "end": 5600}, True),
        ({"item": "Load"}, {"item": "load"}, True),
        ({"item": "Load"}, {"item": "Load", "start": 660, "end": 700}, False),
        ({"item": "Load"}, {"item": "Other"}, False),
        ({"item": "Load", "workspace": GUIDS[0]}, {"item": "Load", "workspace": "Sales"}, True),
        ({"item": "Load", "operation_id": "1"}, {"item": "Load"}, True),
        ({}, {"item": "Load"}, True),
        ({"item": "Load"}, {}, True),
    ],
)
def test_a_job_counts_once(of_job, of_operation, is_same):
    others = table(notebook(**of_operation), operation(cu_seconds=100.0, item="Load"))
    result = simulate(table(job(**of_job)), "F8", operations=others)
    assert result.capacity_summary["cu_seconds"].item() == (2500 if is_same else 4900)
    assert any("matches no job" in note for note in result.notes) != is_same


def test_names_do_not_match_where_ids_or_workspaces_tell_jobs_apart():
    jobs = table(job(item="Load", operation_id="1"), job(item="Load", operation_id="2"))
    others = table(*(notebook(item="Load", operation_id=name) for name in "113"))
    assert simulate(jobs, "F8", operations=others).capacity_summary["cu_seconds"].item() == 7200
    others = table(*(notebook(item="Load", workspace=name) for name in "AB"))
    result = simulate(table(job(item="Load", workspace="A")), "F8", operations=others)
    assert result.capacity_summary["cu_seconds"].item() == 4800


def test_a_job_without_a_size_gets_it_from_its_recorded_cost():
    jobs = table(job(operation_id="1")).drop("node_vcores", "min_nodes", "nodes")
    result = simulate(jobs, "F8", operations=table(notebook(cu_seconds=7200.0, operation_id="1")))
    assert result.jobs.select("nodes", "cu_seconds").row(0) == (3, 7200)


def test_generated_jobs_replace_their_operations():
    operations = fabcore.generate(2, operations=2000)
    jobs = fabcore.synthetic.generate_jobs(operations)
    own = jobs.filter(~pl.col("item").str.starts_with("Load table"))
    total = simulate(own, "F2048", operations=operations).capacity_summary["cu_seconds"].item()
    assert total == pytest.approx(operations["cu_seconds"].sum(), rel=1e-6)
    assert_frame_equal(jobs, fabcore.synthetic.generate_jobs(operations))


def test_capacities_are_paired():
    others = table(
        *(operation(cu_seconds=c, capacity=n) for c, n in zip((1e6, 1.0), GUIDS, strict=True))
    )
    jobs = table(*(job(1200, capacity=name.upper()) for name in GUIDS))
    assert simulate(jobs, "F2", operations=others).jobs["reason"].to_list() == ["throttling", None]
    assert simulate(table(job(1200)), "F2", operations=others[0]).turned_away == 1
    for unpaired, operations in ((table(job()), others), (jobs[1], others[0])):
        with pytest.raises(InputError, match="the operations are on"):
            simulate(unpaired, "F2", operations=operations)


def test_two_names_are_two_capacities():
    with pytest.raises(InputError, match="the operations are on prod, but jobs are on dev"):
        simulate(table(job(capacity="dev")), "F2", operations=table(operation(capacity="prod")))


@pytest.mark.parametrize(
    ("of_jobs", "of_operations", "is_noted"),
    [
        ("dev", GUIDS[0], True),
        (GUIDS[0], "prod", True),
        ("Prod", "prod", False),
        (None, "prod", False),
        ("dev", None, False),
    ],
)
def test_a_name_pairs_with_an_id_under_a_note(of_jobs, of_operations, is_noted):
    others = table(operation(cu_seconds=1e6, capacity=of_operations))
    result = simulate(table(job(1200, capacity=of_jobs)), "F2", operations=others)
    assert result.jobs["reason"].item() == "throttling"
    assert any("the id of one capacity" in note for note in result.notes) == is_noted


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sku": "recorded"}, 'scenario="F64"'),
        ({"workload": {"growth_pct": 5}}, "workload"),
        ({"workspace_limit": {"daily_pct": 5}}, "workspace_limit"),
        ({"on_demand": {"experiences": ["Spark"]}}, "autoscale_max_cu="),
    ],
)
def test_a_scenario_that_would_miss_the_jobs_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        simulate(table(job()), {"sku": "F2"} | keys)


def test_peak_vcores_of_telemetry():
    telemetry = fabcore.read(
        table(
            notebook(0, 600, 600 * 16.0),
            notebook(300, 900, 600 * 8.0),
            notebook(300, 900, 9e6, billing_mode="OnDemand"),
            operation(300, 900, 9e6, operation="Warehouse Query"),
        )
    )
    assert peak_vcores(telemetry) == {"default": 48}
    assert [exceeds_burst(telemetry, sku) for sku in ("F4", "F8")] == [True, False]
    assert not exceeds_burst(telemetry, "F4", capacity="other")
    assert peak_vcores(table(operation())) == {}


def test_slices_that_overlap_a_little_do_not_double_the_peak():
    slices = table(*(notebook(60 * n, 60 * n + 60.2, 240.8) for n in range(5)))
    assert peak_vcores(slices)["default"] == pytest.approx(8, abs=0.1)


def test_the_node_limit_is_named_only_where_it_matters():
    assert "at most 20 vCores. It cannot" in " ".join(simulate(table(job(nodes=3)), "F2").notes)
    assert "in nodes of up to 16" in " ".join(simulate(table(job(size=32)), "Trial").notes)
