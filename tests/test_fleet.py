"""The fleet on a real local Spark with two workers, against the single-machine results."""

import json
import os
import re
import shutil
import sys
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from fabcore.fleet.tasks import Replays
from fabcore.scenario import as_scenarios
from tests.support.workloads import at, operation, table

SCENARIOS = [
    "F16",
    {
        "sku": "F32",
        "overage": {"threshold_pct": 25},
        "workload": {"without_workspaces": ["Only here"]},
    },
    {"sku": "F8", "prices": {"reserved_cu": 12}, "changes": [{"at": at(hours=9), "sku": "F16"}]},
    "P1",
]


@pytest.fixture(scope="module")
def spark():
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        SparkSession = None
    if not (SparkSession and (shutil.which("java") or os.environ.get("JAVA_HOME"))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the fleet needs PySpark and Java 17"
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = (
            SparkSession.builder.master("local[2]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.sql.shuffle.partitions", "4")
            .config("spark.sql.adaptive.coalescePartitions.enabled", "false")
            # A zone whose clocks change during the data must not move any time.
            .config("spark.sql.session.timeZone", "America/New_York")
            .getOrCreate()
        )
        yield session
        session.stop()


@pytest.fixture(scope="module")
def operations():
    large = fabcore.generate(8, "F32", operations=150_000).with_columns(capacity=pl.lit("Large"))
    small = fabcore.generate(1, "F16", operations=300, capacities=3, seed=1)
    lone = (
        pl.when(pl.col("capacity") == "Capacity 2").then(pl.lit("Only here")).otherwise("workspace")
    )
    return pl.concat([large, small.with_columns(workspace=lone)]).with_columns(
        pl.col("kind").cast(pl.String)
    )


@pytest.fixture
def to_spark(spark, tmp_path):
    def convert(frame):
        frame.write_parquet(tmp_path / "in.parquet")
        return spark.read.parquet(str(tmp_path / "in.parquet"))

    return convert


@pytest.fixture
def to_polars(spark, tmp_path):
    def convert(frame):
        spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        frame.write.mode("overwrite").parquet(str(tmp_path / "out"))
        return pl.read_parquet(tmp_path / "out" / "*.parquet")

    return convert


def test_a_sweep_equals_the_single_machine_one(operations, to_spark, to_polars):
    found = to_polars(fabcore.fleet.sweep(to_spark(operations).repartition(3), SCENARIOS))
    assert found["number"].to_list() == [number for number in range(4) for _ in range(4)]
    assert_frame_equal(found.drop("number"), fabcore.sweep(operations, SCENARIOS))


@pytest.mark.parametrize("output", ["summary", "timeline", "episodes"])
def test_a_replay_equals_the_single_machine_one(operations, to_spark, to_polars, output):
    found = to_polars(fabcore.fleet.replay(to_spark(operations), output=output))
    assert_frame_equal(
        found.sort("capacity", maintain_order=True), getattr(fabcore.replay(operations), output)
    )


def test_only_the_columns_that_a_scenario_needs_are_read(operations, to_spark):
    frame = to_spark(operations.head(10).with_columns(remarks=pl.lit("unknown to fabcore")))

    def columns_read(scenario):
        plan = fabcore.fleet.replay(frame, scenario)._jdf.queryExecution().executedPlan().toString()
        return {
            name.split("#")[0]
            for name in re.search(r"FileScan parquet \[(.*?)]", plan)[1].split(",")
        }

    frame.sparkSession.conf.set("spark.sql.debug.maxToStringFields", "99")
    assert (
        {"start", "item"} <= columns_read("F8") <= set(operations.columns) - {"workspace", "user"}
    )
    limited = {"sku": "F8", "workspace_limit": {"daily_pct": 5}}
    assert columns_read(limited) == set(operations.columns)


@pytest.mark.parametrize(
    "workload",
    [{"merge_capacities": True}, {"additions": [{"name": "SAP", "cu": 20, "capacity": "Large"}]}],
)
def test_workloads_that_need_every_capacity(operations, to_spark, to_polars, workload):
    scenario = {"sku": "F64", "workload": workload}
    found = to_polars(fabcore.fleet.replay(to_spark(operations), scenario))
    assert_frame_equal(found, fabcore.replay(operations, scenario).summary)


@pytest.mark.parametrize("as_text", [False, True])
def test_events_with_duplicates(spark, operations, to_polars, tmp_path, as_text):
    rows = operations.filter(pl.col("capacity") != "Large").to_dicts()
    events = [
        {
            "id": str(number),
            "type": "Microsoft.Fabric.CapacityOperationEvents.Operation",
            "data": (json.dumps if as_text else dict)(
                {
                    "capacityId": row["capacity"],
                    "capacityUnitMs": 1000 * row["cu_seconds"],
                    "utilizationType": row["kind"].title(),
                    "operationStartTime": row["start"].isoformat(),
                    "durationMs": (row["end"] - row["start"]) // timedelta(milliseconds=1),
                }
            ),
        }
        for number, row in enumerate(rows)
    ]
    path = tmp_path / "events.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events + events[:50]))
    found = to_polars(fabcore.fleet.replay(spark.read.json(str(path)), "F8"))
    assert found["operations"].sum() == len(rows)
    assert_frame_equal(found, fabcore.replay(path, "F8").summary)


@pytest.mark.parametrize("columns", [None, {"cu_seconds": "My cost"}])
def test_a_capacity_that_is_read_from_disk(operations, to_spark, to_polars, columns):
    from fabcore.fleet import frames

    rows = pl.concat([operations, operations.head(50)]).with_columns(item_id=pl.lit("x" * 300))
    assert rows["item_id"].str.len_bytes().sum() > frames._TABLE_BYTES
    if columns:
        rows = rows.rename(columns)
    found = to_polars(fabcore.fleet.replay(to_spark(rows), "F32", columns=columns))
    assert_frame_equal(
        found, fabcore.replay(fabcore.read(rows, columns=columns), "F32").summary, check_exact=True
    )


@pytest.mark.parametrize("height", [10, 150_000])
def test_a_bad_row_is_refused_in_memory_and_on_disk(operations, to_spark, height):
    rows = operations.head(height).with_columns(item_id=pl.lit("x" * 300))
    rows[5, "cu_seconds"] = -1.0
    with pytest.raises(Exception, match=r"InputError: the frame\b.*cu_seconds"):
        fabcore.fleet.replay(to_spark(rows), "F32").collect()


def test_rows_without_a_capacity_join_the_only_one(to_spark):
    rows = [operation(0, 1, capacity="a"), operation(9, 2, capacity=None)]
    (found,) = fabcore.fleet.replay(to_spark(table(*rows)), "F2").collect()
    assert (found["capacity"], found["cu_seconds"]) == ("a", 3)
    with pytest.raises(Exception, match="some rows name no capacity"):
        fabcore.fleet.replay(to_spark(table(*rows, operation(capacity="b"))), "F2").collect()


def test_bad_input(operations, to_spark):
    with pytest.raises(fabcore.InputError, match="not DataFrame"):
        fabcore.fleet.replay(operations, "F2")
    with pytest.raises(fabcore.InputError, match=r'no workspace "Sandbx"\. Did you mean "Sandbox"'):
        fabcore.fleet.replay(
            to_spark(operations), {"sku": "F2", "workload": {"without_workspaces": ["Sandbx"]}}
        )


@pytest.mark.parametrize(("output", "height"), [("summary", 1), ("timeline", 0)])
def test_a_task_gives_no_figures_for_a_sku_of_unknown_size(tmp_path, output, height):
    table(operation(capacity="Per user", sku="PP3")).write_parquet(path := tmp_path / "a.parquet")
    task = Replays(as_scenarios([None]), False, output, {}, must_be_named=True)
    rows = task(path)
    assert (rows.schema, rows.height) == (task.schema(), height)
    if height:
        assert rows["capacity", "sku", "total_cost"].row(0) == ("Per user", "PP3", None)
