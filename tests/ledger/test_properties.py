"""What must hold for any workload."""

import _thread
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fabcore
from fabcore._ledger.capacity import run
from fabcore._ledger.replay import Replay
from tests.support.workloads import frame, operation, random_rows, random_scenario, table

seeds = st.integers(0, 10**9)


def random_replay(seed, plain=False):
    rows = random_rows(seed, plain)
    return frame(rows, plain), random_scenario(seed, rows, plain)


@given(seeds, st.booleans())
def test_every_admitted_cu_second_is_used_billed_once_or_owed(seed, as_recorded):
    result = fabcore.replay(*random_replay(seed), as_recorded)
    timeline, summary = result.timeline, result.summary.row(0, named=True)
    due = pl.sum_horizontal(
        "carryforward_cu_seconds", "interactive_cu_seconds", "background_cu_seconds"
    )
    within_budget = pl.min_horizontal(due - pl.col("overage_cu_seconds"), 30 * pl.col("base_cu"))
    billed_cu_hours = sum(summary[f"{line}_cu_hours"] for line in ("overage", "pause", "on_demand"))
    accounted = timeline.select(within_budget).to_series().sum() + 3600 * billed_cu_hours
    accounted += result._replay._runs.totals()["carryforward_left"].item()

    admitted = result.operations.filter(pl.col("outcome") != "rejected", "billable")
    assert accounted == pytest.approx(admitted["replayed_cu_seconds"].sum(), rel=1e-9)
    assert accounted == pytest.approx(summary["cu_seconds"], rel=1e-9)
    assert timeline["carryforward_cu_seconds"].min() >= 0
    if not as_recorded:
        assert result.episodes.select("delayed", "rejected").sum().row(0) == (
            summary["delayed"],
            summary["rejected"],
        )


@given(seeds, st.booleans())
def test_row_order_changes_nothing(seed, plain):
    operations, scenario = random_replay(seed, plain)
    order = pl.int_range(operations.height, eager=True).shuffle(seed)
    one, other = (fabcore.replay(rows, scenario) for rows in (operations, operations[order]))
    assert_frame_equal(one.timeline, other.timeline, check_exact=True)
    assert_frame_equal(one.summary, other.summary, check_exact=True)
    assert_frame_equal(one.operations[order], other.operations, check_exact=True)


@given(
    seeds,
    st.sampled_from(["us", "ns"]),
    st.sampled_from([pl.String, pl.Categorical, pl.Enum(["background", "interactive"])]),
)
def test_the_types_of_a_frame_change_nothing(seed, unit, kind):
    operations, scenario = random_replay(seed, plain=True)
    retyped = operations.with_columns(
        pl.col("start", "end").dt.cast_time_unit(unit), pl.col("kind").cast(kind)
    )
    one, other = (fabcore.replay(rows, scenario).timeline for rows in (operations, retyped))
    assert_frame_equal(one, other, check_exact=True)


@given(seeds)
def test_capacities_in_one_input_replay_as_they_do_alone(seed):
    parts = [frame(random_rows(seed + n)).with_columns(capacity=pl.lit(f"c{n}")) for n in range(3)]
    together = fabcore.replay(pl.concat(parts).sample(fraction=1, shuffle=True, seed=seed), "F4")
    alone = [fabcore.replay(part, "F4") for part in parts]
    for name in ("timeline", "episodes", "summary"):
        assert_frame_equal(getattr(together, name), pl.concat(getattr(r, name) for r in alone))


@given(seeds)
def test_a_sweep_gives_each_scenario_its_own_summary(seed):
    rows = random_rows(seed)
    scenarios = [random_scenario(seed + n, rows) for n in range(6)]
    alone = pl.concat(fabcore.replay(frame(rows), scenario).summary for scenario in scenarios)
    assert_frame_equal(fabcore.sweep(frame(rows), scenarios), alone, check_exact=True)


def test_chunks_and_streamed_files_change_nothing(tmp_path):
    operations = fabcore.generate(2, operations=90_000).select("start", "end", "kind", "cu_seconds")
    parts = list(operations.iter_slices(31_000))
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{number}.parquet")
    whole = fabcore.replay(operations.rechunk(), "F32")
    for source in (pl.concat(parts, rechunk=False), tmp_path):
        result = fabcore.replay(source, "F32")
        assert_frame_equal(result.timeline, whole.timeline, check_exact=True)
        assert result.operations["outcome"].equals(whole.operations["outcome"])


def test_thread_count_changes_nothing(tmp_path):
    fabcore.generate(2, capacities=2).write_parquet(tmp_path / "in.parquet")
    for threads in (1, 7):
        command = ["replay", "in.parquet", "--sku", "F32", "--timeline", f"{threads}.csv"]
        environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
        subprocess.run(
            [sys.executable, "-m", "fabcore", *command], cwd=tmp_path, env=environment, check=True
        )
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "7.csv").read_bytes()


def test_replays_run_side_by_side_in_threads_and_spawned_processes():
    operations, keys = random_replay(5)
    scenarios = [fabcore.Scenario(**keys).replace(sku=sku) for sku in ("F2", "F4", "F8", "F16")]
    assert pickle.loads(pickle.dumps(scenarios)) == scenarios
    expected, telemetry = fabcore.sweep(operations, scenarios), fabcore.read(operations)
    with ThreadPoolExecutor(4) as threads:
        assert_frame_equal(
            pl.concat(threads.map(fabcore.sweep, [telemetry] * 4, scenarios)), expected
        )
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        results = processes.map(fabcore.replay, [operations] * 4, scenarios)
        assert_frame_equal(pl.concat(result.summary for result in results), expected)


@pytest.mark.timeout(60, method="thread")
def test_ctrl_c_stops_a_sweep_inside_the_engine(request):
    # A shell starts a background job with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    years = table(operation(0, 1), operation(1_800 * 86_400, 1))
    replay = Replay(fabcore.read(years), fabcore.Scenario("F2"))
    # Hours of work, so the test only ends if the interrupt gets through.
    jobs = replay.jobs * 100_000
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(1, _thread.interrupt_main).start()
        run(jobs, "totals")


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("as_recorded", [False, True])
def test_the_vector_loop_agrees_with_the_row_by_row_one_on_real_columns(unit, as_recorded):
    parts = (
        frame(random_rows(seed)).with_columns(pl.col("operation_id") + f"/{seed}")
        for seed in range(40)
    )
    rows = pl.concat(parts, rechunk=True).with_columns(
        pl.selectors.datetime().dt.cast_time_unit(unit)
    )
    scenario = fabcore.Scenario("F64", workload={"growth_pct": 50})
    # A rolling limit takes every row off the vector loop, and this one touches no operation.
    unused = {"experiences": ["Copilot"], "limit_cu_hours": 1}
    fast, slow = (
        fabcore.replay(rows, each, as_recorded)
        for each in (scenario, scenario.replace(on_demand=unused))
    )
    assert fast.summary["throttled_minutes"].item() > 0
    assert_frame_equal(fast.timeline, slow.timeline, check_exact=True)
    assert_frame_equal(
        fast.summary.drop("scenario"), slow.summary.drop("scenario"), check_exact=True
    )
