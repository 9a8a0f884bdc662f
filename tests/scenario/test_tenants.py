"""Setups per capacity, workspaces that move, and edits of the workload."""

import json
from datetime import timedelta

import polars as pl
import pytest

import fabcore
from tests.support.workloads import at, operation, table

HOUR = 3600


def work(capacity, workspace, hours, cu_seconds=100, **more):
    names = {"capacity": capacity, "workspace": workspace, "item": f"{workspace} model"}
    return [operation(HOUR * hour, cu_seconds, **names, **more) for hour in hours]


TENANT = table(
    *work("prod", "Finance", [0, 5, 10]),
    *work("prod", "Sales", [2, 3], 3000),
    *work("dev", "Sandbox", [4, 24]),
)


def by_capacity(scenario, *columns, rows=TENANT):
    summary = fabcore.replay(rows, scenario).summary
    return {name: tuple(figures) for name, *figures in summary.select("capacity", *columns).rows()}


def test_each_capacity_has_its_own_setup_and_price_and_only_f_skus_share_the_reservation():
    scenario = {
        "sku": "F64",
        "overage": {"threshold_pct": 25},
        "prices": {"cu_hour": 0.2, "currency": "EUR", "reserved_cu": 64},
        "capacities": {"DEV": {"sku": "P1", "prices": {"cu_hour": 0.1}}},
    }
    found = by_capacity(
        scenario, "sku", "capacity_cost", "reserved_cu_hours", "overage_threshold_cu_hours"
    )
    assert found["dev"] == ("P1", pytest.approx(20 * 64 * 0.1), 0, 0)
    assert found["prod"] == (
        "F64",
        pytest.approx(24 * 64 * 0.2 * 0.595),
        pytest.approx(24 * 64),
        384,
    )


def test_a_workspace_moves_to_a_new_capacity_that_is_billed_as_long_as_its_source():
    scenario = {
        "sku": "F8",
        "placement": {"sales": "reports"},
        "capacities": {"Reports": {"sku": "F2"}},
    }
    found = by_capacity(scenario, "sku", "operations", "capacity_cu_hours", "throttled_minutes")
    assert found == {
        "dev": ("F8", 2, 160, 0),
        "prod": ("F8", 3, 80, 0),
        "reports": ("F2", 2, 20, 30),
    }
    assert fabcore.explain(TENANT, scenario).capacity == "reports"
    paid = fabcore.chargeback(TENANT, scenario, by=["capacity", "workspace"]).table
    assert ("reports", "Sales") in paid.select("capacity", "workspace").rows()
    assert "reports" in fabcore.replay(TENANT, scenario).report()


def test_a_capacity_that_loses_all_its_work_is_gone():
    found = by_capacity(
        {"sku": "F8", "placement": {"Sandbox": "PROD"}}, "operations", "capacity_cu_hours"
    )
    assert found == {"prod": (7, 24 * 8)}


@pytest.mark.parametrize(
    ("edit", "operations", "cu_seconds"),
    [
        ({"item": "sales model", "cost_factor": 0.5}, 5, 3300),
        ({"workspace": "Sales", "runs_factor": 2}, 7, 12_300),
        ({"workspace": "Sales", "runs_factor": 0.5}, 4, 3300),
        ({"workspace": "Sales", "runs_factor": 1.5}, 6, 9300),
        ({"capacity": "prod", "workspace": "Finance", "billable": False}, 5, 6000),
        ({"cost_factor": 2}, 5, 12_600),
    ],
)
def test_an_edit_changes_the_operations_that_it_names(edit, operations, cu_seconds):
    scenario = {"sku": "F64", "workload": {"edits": [edit]}}
    assert by_capacity(scenario, "operations", "cu_seconds")["prod"] == (operations, cu_seconds)
    paid = fabcore.chargeback(TENANT, scenario, by="capacity").table
    assert paid.filter(capacity="prod")["cu_seconds"].sum() == cu_seconds


def test_preview_work_can_become_billable():
    rows = TENANT.with_columns(billable=pl.col("workspace") != "Sales")
    scenario = {"sku": "F2", "workload": {"edits": [{"workspace": "Sales", "billable": True}]}}
    assert by_capacity(scenario, "cu_seconds", "throttled_minutes", rows=rows)["prod"] == (6300, 30)


@pytest.mark.parametrize("hours", [-5, 0.25, 30])
def test_shifted_work_throttles_at_its_new_time_and_the_billed_period_stays(hours):
    scenario = {"sku": "F2", "workload": {"edits": [{"workspace": "Sales", "shift_hours": hours}]}}
    windows = {
        "smoothing_start": pl.col("end") + timedelta(seconds=30),
        "smoothing_end": pl.col("end") + timedelta(seconds=330),
    }
    for rows in (TENANT, TENANT.with_columns(**windows)):
        result = fabcore.replay(rows, scenario)
        assert result.episodes["start"][0] == at(HOUR * (2 + hours) + 30)
        assert result.summary["capacity_cu_hours"].to_list() == [40, 20]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"capacities": {"prd": {"sku": "F2"}}}, 'capacities.prd: .*Did you mean "prod"'),
        ({"capacities": {"dev": {"sku": "F3"}}}, "capacities.dev.sku: "),
        ({"capacities": {"dev": {"prices": {"reserved_cu": 2}}}}, "holds for all capacities"),
        ({"capacities": {"dev": {"sku": "P1", "overage": {"threshold_pct": 5}}}}, "F SKUs only"),
        ({"placement": {"Sale": "dev"}}, 'placement: .*Did you mean "Sales"'),
        ({"sku": "recorded", "placement": {"Sales": "new"}}, "is a new capacity"),
        ({"workload": {"edits": [{"item": "Sale model", "cost_factor": 1}]}}, "Did you mean"),
        ({"workload": {"edits": [{"item": "Sales model"}]}}, "changes nothing"),
        (
            {"workload": {"edits": [{"workspace": "Sales", "capacity": "dev", "cost_factor": 1}]}},
            "all of these",
        ),
        ({"autoscale": {"max_sku": "F4"}}, "autoscale.max_sku"),
    ],
)
def test_what_cannot_be_meant_is_refused(keys, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.replay(TENANT.with_columns(sku=pl.lit("F8")), {"sku": "F8"} | keys)


def test_a_whole_tenant_round_trips_through_toml(tmp_path):
    night = [{"time": "20:00", "action": "pause"}, {"time": "07:00", "action": "resume"}]
    on_demand = {"experiences": ["Power BI", "Spark"], "limit_cu_hours": {"spark": 5}}
    scenario = fabcore.Scenario(
        "F8",
        autoscale={"max_sku": "f64"},
        placement={"Sales & more": "a.b"},
        workload={"edits": [{"user": "x", "shift_hours": -5, "billable": False}]},
        capacities={
            "a.b": {"sku": "f2", "schedule": night, "on_demand": on_demand},
            "c": {"schedule": []},
        },
    )
    scenario.to_toml(tmp_path / "s.toml")
    assert {fabcore.Scenario.from_toml(tmp_path / "s.toml")} == {scenario}


def test_autoscale_is_billed_for_the_sizes_that_it_chose():
    rows = table(operation(0, 3000), operation(4 * HOUR, 1))
    rule = {"max_sku": "F4", "up_after_minutes": 0, "lag_minutes": 2, "down_after_minutes": 60}
    result = fabcore.replay(rows, {"sku": "F2", "autoscale": rule})
    larger = result.timeline.filter(base_cu=4)["timepoint"]
    assert larger[0] == at(30 * (1 + 1 + 4)) and len(larger) == 120 + 4
    assert result.summary.select("resizes", "capacity_cu_hours").row(0) == (
        2,
        pytest.approx(8 + 2 * 124 / 120),
    )


def test_prices_and_local_time_on_the_command_line(cli, tmp_path):
    TENANT.write_parquet(path := tmp_path / "tenant.parquet")
    for command in ("replay", "explain", "chargeback", "recover"):
        ran = cli(
            command, path, "--sku", "F2", "--price", 0.22, "--currency", "eur", "--reserved", 2
        )
        assert ran.exit_code == 0 and "$" not in ran.stdout
    assert "--price" in cli("replay", path, "--sku", "F2", "--currency", "EUR").stderr
    for option in ("--timezone", "--local-time"):
        asked = (
            "explain",
            path,
            "--sku",
            "F2",
            "--at",
            "2026-03-02T03:05",
            option,
            "Europe/Amsterdam",
        )
        assert "At 2026-03-02 03:05:00 Europe/Amsterdam" in cli(*asked).stdout
        assert json.loads(cli(*asked, "--json").stdout)["timepoint"] == "2026-03-02T02:05:00Z"
