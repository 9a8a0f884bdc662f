"""Dated edits, additions, and scenarios that name what the telemetry lacks."""

from datetime import date

import polars as pl
import pytest

import fabcore
from tests.support.workloads import at, operation, table

HOUR = 3600
MONDAY, TUESDAY, WEDNESDAY = (date(2026, 3, day) for day in (2, 3, 4))
# Sales runs at 00:00 and 23:00 of three days, and Finance at noon.
ROWS = table(
    *(
        operation((24 * day + hour) * HOUR, 100, workspace=name, item=f"{name} model", capacity="a")
        for day in range(3)
        for hour, name in ((0, "Sales"), (12, "Finance"), (23, "Sales"))
    )
)


def used(rows=ROWS, **workload):
    result = fabcore.replay(rows, {"sku": "F64", "workload": workload})
    assert result.operations.height == rows.height
    sums = result._replay.sums(["workspace"]).filter(pl.col("cu_seconds") > 0)
    assert sums["cu_seconds"].sum() == result.summary["cu_seconds"].sum()
    return dict(sums.select(pl.format("{}/{}", "capacity", "workspace"), "cu_seconds").rows())


@pytest.mark.parametrize(
    ("dates", "cu_seconds"),
    [
        ({}, 1200),
        ({"start": TUESDAY}, 1000),
        ({"end": MONDAY}, 800),
        ({"start": TUESDAY, "end": TUESDAY}, 800),
        ({"start": date(2026, 4, 1)}, 600),
    ],
)
@pytest.mark.parametrize("factor", ["cost_factor", "runs_factor"])
def test_an_edit_holds_on_its_dates(dates, cu_seconds, factor):
    edit = {"workspace": "Sales", factor: 2, **dates}
    assert used(edits=[edit]) == {"a/Sales": cu_seconds, "a/Finance": 300}


def test_dates_are_local():
    with fabcore.local_time("+02:00"):
        assert used(edits=[{"end": MONDAY, "cost_factor": 0}])["a/Sales"] == 500


def test_a_steady_addition_loads_the_capacity_and_leaves_its_period():
    addition = {"name": "SAP", "cu": 16, "start": TUESDAY, "end": TUESDAY}
    assert used(additions=[addition])["a/SAP"] == 16 * 24 * HOUR
    plain, added = (
        fabcore.replay(ROWS, {"sku": "F64", "workload": {"additions": each}})
        for each in ([], [addition])
    )
    assert added.summary["total_cost"].item() == plain.summary["total_cost"].item()
    assert added.timeline.filter(timepoint=at(days=2))["background_cu_seconds"].item() == 16 * 30


def test_an_addition_like_a_workspace_runs_where_that_does_unless_it_says_otherwise():
    rows = ROWS.with_columns(capacity=pl.col("workspace").replace({"Sales": "a", "Finance": "b"}))
    like = {"name": "Sales EU", "like": "sales", "factor": 0.5, "start": WEDNESDAY}
    assert used(rows, additions=[like])["a/Sales EU"] == 100
    # The data of b ends at noon.
    assert used(rows, additions=[like | {"capacity": "b"}])["b/Sales EU"] == 50
    assert used(rows, additions=[like | {"capacity": "new"}])["new/Sales EU"] == 100
    assert len(used(rows, additions=[like | {"start": date(2026, 4, 1)}])) == 2
    assert len(used(rows, additions=[like], without_workspaces=["Sales EU"])) == 2
    with pytest.raises(fabcore.InputError, match='which of 2 capacities "SAP" runs on'):
        used(rows, additions=[{"name": "SAP", "cu": 1}])
    with pytest.raises(fabcore.InputError, match=r'additions\[0\].like: .*Did you mean "Sales"'):
        used(rows, additions=[like | {"like": "Sale"}])


def test_an_addition_can_be_placed():
    workload = {"additions": [{"name": "SAP", "cu": 1}]}
    scenario = {"sku": "F2", "workload": workload, "placement": {"SAP": "b"}}
    result = fabcore.replay(ROWS, scenario)
    assert result.summary["cu_seconds"].to_list() == [900, pytest.approx(71 * HOUR, abs=600)]
    assert [len(result._replay.additions_of(name)) for name in "ab"] == [0, 1]


def test_an_item_that_is_gone_is_a_warning_and_a_saved_plan_always_opens():
    gone = {"sku": "F64", "workload": {"edits": [{"item": "Backfill", "cost_factor": 0.5}]}}
    assert '"Backfill"' in dict(fabcore.replay(ROWS, gone).caveats)["name_unmatched"]
    names = {
        "workload": {"edits": [{"item": "Sales model 2", "cost_factor": 0.5}]},
        "placement": {"Legacy": "a"},
        "capacities": {"retired": {"sku": "F2"}},
    }
    with pytest.raises(fabcore.InputError, match='has no workspace "Legacy"'):
        fabcore.replay(ROWS, {"sku": "F64", **names})
    saved = fabcore.replay(
        ROWS, {"sku": "F64", "expected": {"made": MONDAY, "months": []}, **names}
    )
    assert saved.summary["cu_seconds"].item() == 900
    assert [each.code for each in saved.caveats].count("name_unmatched") == 2


def test_an_edit_that_passes_the_limits_says_so():
    with pytest.raises(fabcore.InputError, match=r"^workload.edits: .*use smaller factors"):
        used(table(operation(0, 9e11)), edits=[{"runs_factor": 2}])


@pytest.mark.parametrize(("start", "is_noted"), [(TUESDAY, False), (date(2026, 4, 1), True)])
def test_an_addition_after_the_data_is_said_to_be_in_no_replay(start, is_noted):
    additions = [{"name": "SAP", "cu": 20, "start": start}]
    result = fabcore.replay(ROWS, {"sku": "F64", "workload": {"additions": additions}})
    assert ("additions_outside_data" in dict(result.caveats)) == is_noted


def test_a_sweep_has_no_row_for_a_capacity_that_its_placement_empties():
    rows = ROWS.with_columns(capacity="workspace")
    today = fabcore.replay(rows, "F2")
    moved = {"sku": "F2", "placement": {"Finance": "Sales"}}
    swept = today._replay.sweep([fabcore.Scenario(**moved), today.scenario])
    assert swept.select("number", "capacity").rows() == [(0, "Sales"), (1, "Finance"), (1, "Sales")]
