"""The fleet takes events whose `data` is a map or a VARIANT."""

import json

import polars as pl
import pytest

import fabcore
from tests.telemetry import writers as w
from tests.test_fleet import spark  # noqa: F401


@pytest.mark.parametrize("data", ["from_json(data, 'map<string,string>')", "parse_json(data)"])
def test_data_may_be_a_map_or_a_variant(spark, data):  # noqa: F811
    if data.startswith("parse_json") and spark.version < "4":
        pytest.skip("VARIANT came with Spark 4")
    events = [w.event(w.operation(n), capacityId=f"c{n % 2}") for n in range(9)]
    texts = [(event["id"], event["type"], json.dumps(event["data"])) for event in events]
    frame = spark.createDataFrame(texts, "id string, type string, data string")
    found = fabcore.fleet.replay(frame.selectExpr("id", "type", f"{data} AS data"), "F64").collect()
    expected = fabcore.replay(pl.DataFrame(events), "F64").summary
    assert [(row.capacity, row.operations) for row in found] == expected.select(
        "capacity", "operations"
    ).rows()
    assert [row.cu_seconds for row in found] == pytest.approx(expected["cu_seconds"].to_list())
