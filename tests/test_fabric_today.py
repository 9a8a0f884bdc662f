"""Microsoft's figures of late 2026: F0, billing categories, limits and changes of state."""

import json

import polars as pl
import pytest

import fabcore
from fabcore import spark, warehouse
from fabcore.experiences import CATEGORIES, traits
from tests.support.workloads import at, operation, table


def event(number, capacity, sku, **data):
    fields = {
        "capacityId": capacity,
        "capacitySku": sku,
        "utilizationType": "Background",
        "capacityUnitMs": 3_600_000,
        "durationMs": 1000,
        "operationStartTime": at(3600 * number).isoformat(),
        "operationName": "Warehouse Query",
    }
    return {
        "id": f"e{capacity}{number}",
        "type": "Microsoft.Fabric.CapacityOperationEvents.Operation",
        "data": fields | data,
    }


def saved(tmp_path, *events):
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    return tmp_path / "events.jsonl"


def test_an_f0_bills_all_on_demand_and_an_unknown_sku_stops_no_other_capacity(tmp_path):
    path = saved(
        tmp_path,
        *(
            event(n, name, sku)
            for n in (0, 1)
            for name, sku in (("a", "F0"), ("b", "F2"), ("c", "G7"))
        ),
    )
    result = fabcore.replay(path)
    assert result.summary.select("sku", "capacity_cost", "on_demand_cost").row(0) == (
        "F0",
        0,
        pytest.approx(2 * 1.3 * 0.18),
    )
    assert result.capacities == ["a", "b"] and "Left out c" in result.answer
    assert not any(column.is_nan().any() for column in result.timeline.select(pl.col(pl.Float64)))
    assert fabcore.chargeback(path, by="capacity").total_cost == pytest.approx(
        result.summary["total_cost"].sum()
    )
    assert (
        "F0" in result.report()
        and fabcore.explain(path, by="operation").answer
        and fabcore.health(path).answer
    )
    assert fabcore.replay(path, "F8").capacities == ["a", "b", "c"]


def test_a_resize_to_f0_bills_the_smoothed_usage_at_once():
    rows = table(operation(0, 2880, "background"), operation(7200, 0))
    summary = fabcore.replay(
        rows, {"sku": "F2", "changes": [{"at": at(3600), "sku": "F0"}]}
    ).summary
    assert summary.select(3600 * pl.col("pause_cu_hours"), "capacity_cu_hours").row(
        0
    ) == pytest.approx((2780, 2))


@pytest.mark.parametrize(
    ("name", "category", "multiplier"),
    [
        ("Dataflow Refresh", "Data Factory", 3),
        ("Dataflow Gen2 Refresh", "Data Factory", 1.2),
        ("SQL Server Integration Services Uptime", "Data Factory", 1),
        ("EventHouse UpTime", "Real-Time Intelligence - Eventhouse", 1.36),
        ("CapacityUsage", "Cosmos DB database", 2),
        ("Mirror Replication Premium", "Mirroring", 1),
        ("AI Functions", "AI data transform", 1),
        ("VNet Data Gateway", "Power BI Semantic Models", 3),
        ("VNet Data Gateway Uptime", "VNet data gateway", 1.5),
        *(
            (n, "Power BI Core Services", 3)
            for n in ("InteractiveExport", "ProcessParameter", "Render")
        ),
        *(
            (n, "Fabric IQ", 3)
            for n in ("Background Job", "Planner Session", "Stakeholder Session", "Viewer Session")
        ),
    ],
)
def test_an_operation_is_billed_in_its_category(name, category, multiplier):
    rows = table(operation(0, 3600, operation=name))
    others = [each for each in CATEGORIES if each != category]
    scenarios = [
        {"sku": "F64", "on_demand": {"experiences": moved}} for moved in ([category], others)
    ]
    assert fabcore.sweep(rows, scenarios)["on_demand_cost"].to_list() == pytest.approx(
        [0.18 * multiplier, 0]
    )


def test_a_recorded_category_wins_and_each_has_its_own_limit(tmp_path):
    assert len(CATEGORIES) == 17 + 1
    assert traits("Query", billing_category="Application Development").on_demand_multiplier == 2
    events = [
        event(n, "a", "F64", billingCategory=["AI data transform", "Data Warehouse"][n % 2])
        for n in range(6)
    ]
    moved = {
        "experiences": ["AI data transform", "Data Warehouse"],
        "limit_cu_hours": {"AI data transform": 1},
    }
    result = fabcore.replay(saved(tmp_path, *events), {"sku": "F64", "on_demand": moved})
    assert result.operations["outcome"].to_list() == [
        "ran",
        "ran",
        "rejected",
        "ran",
        "rejected",
        "ran",
    ]
    assert result.summary["on_demand_cost"].item() == pytest.approx(4 * 1.3 * 0.18)


@pytest.mark.parametrize(
    ("reason", "activation"), [("ManuallyResumed", "one"), ("NotOverloaded", "two")]
)
def test_a_stray_not_overloaded_does_not_end_a_pause(tmp_path, reason, activation):
    changes = [
        (0, "Suspended", "ManuallyPaused", "one"),
        (6, "Active", "NotOverloaded", "one"),
        (11 * 3600, "Active", reason, activation),
    ]
    fields = ("transitionTime", "capacityState", "stateChangeReason", "activationId")
    events = [
        {
            "type": "Microsoft.Fabric.Capacity.State",
            "data": dict(zip(fields, (at(seconds).isoformat(), *rest), strict=True)),
        }
        for seconds, *rest in changes
    ]
    assert fabcore.read(saved(tmp_path, *events)).pauses.select("paused", "resumed").rows() == [
        (at(0), at(hours=11))
    ]


def test_p_autoscale_is_part_of_the_budget():
    row = {
        "SKU": "P1",
        "Base capacity units": 64,
        "Auto scale capacity units": 64,
        "Interactive": 3000.0,
        "Background": 0.0,
    }
    result = fabcore.replay(
        pl.DataFrame([row | {"Window start time": at(30 * n)} for n in range(200)])
    )
    assert result.summary.select("sku", "throttled_minutes", "total_cost").row(0) == ("P1", 0, None)


def test_an_a_sku_can_pause_and_a_p_sku_cannot():
    pause = [{"at": at(60), "action": "pause"}]
    assert (
        fabcore.replay(table(operation(0), operation(90)), {"sku": "A4", "changes": pause})
        .summary["rejected"]
        .item()
        == 1
    )
    with pytest.raises(fabcore.InputError, match="F and A SKUs"):
        fabcore.Scenario("P1", changes=pause)


def test_limits_of_semantic_models():
    found = [
        (sku.model_memory_gb, sku.parallel_refreshes)
        for sku in map(fabcore.sku, ("F2", "F16", "P1", "F2048", "F4096"))
    ]
    assert found == [(3, 1), (5, 10), (25, 40), (400, 1280), (None, None)]


def test_the_guardrail_is_that_of_each_operations_date_and_sku():
    days = [(0, "F64"), (180, "F64"), (181, "F128")]
    rows = table(
        *(
            operation(86_400 * day, 30_000, "background", 100, operation="Warehouse Query", sku=sku)
            for day, sku in days
        )
    )
    assert warehouse.analyse(rows).operations["hits_guardrail"].to_list() == [False, True, False]
    assert [warehouse.guardrail_hits(rows, sku) for sku in ("F64", "F128")] == [2, 0]
    assert 3 * warehouse.guardrail_cu("F64", at(days=180)) == pytest.approx(620)


def test_a_recorded_cost_wins_over_a_listed_size():
    session = {
        "livyId": "a1",
        "submittedDateTime": at(0).isoformat(),
        "startDateTime": at(0).isoformat(),
        "endDateTime": at(1000).isoformat(),
        "driverCores": 8,
        "executorCores": 8,
        "numExecutors": 1,
        "isDynamicAllocationEnabled": True,
        "dynamicAllocationMaxExecutors": 9,
    }
    slices = table(
        operation(0, 11_000, "background", 1000, operation_id="a1", operation="Notebook Run")
    )
    found = spark.simulate(pl.DataFrame([session]), "F32", operations=slices)
    assert found.jobs.select("peak_vcores", "cu_seconds").row(0) == (24, pytest.approx(11_000))


def test_on_demand_only_table_maintenance_of_the_lakehouse_jobs_queues():
    job = {
        "submitted": at(0),
        "duration_seconds": 60,
        "origin": "lakehouse",
        "node_vcores": 8,
        "nodes": 1,
    }
    names = ["Lakehouse Table Load", "Lakehouse Table Maintenance", "Lakehouse Operations"]
    jobs = pl.DataFrame([job | {"operation": name} for name in names])
    assert spark.admit(jobs, "F2", autoscale_max_cu=4)["outcome"].to_list() == [
        "ran",
        "ran",
        "refused",
    ]
