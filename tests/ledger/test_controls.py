"""Overage, pauses, surge protection, limits and changes of workload."""

import polars as pl
import pytest

import fabcore
from tests.ledger.test_rules import outcomes, replay
from tests.support.workloads import at, operation, table


def reasons(result):
    return result.operations["reason"].to_list()


def test_overage_pays_the_carryforward_and_clears_the_stage():
    result = replay(operation(0, 3_000), operation(60), overage={"threshold_cu_hours": 10})
    assert set(result.timeline["stage"]) == {"none"}
    assert result.timeline["carryforward_cu_seconds"][2] == 240
    assert result.timeline["overage_cu_seconds"].to_list()[:9] == [0, 0] + [240] * 6 + [0]
    assert outcomes(result) == ["ran", "ran"]


@pytest.mark.parametrize(("threshold", "armed"), [(0.01, False), (2, False), (2.001, True)])
def test_overage_is_checked_every_five_minutes(threshold, armed):
    # By the check at 00:05, eight timepoints have each billed 900 CU-seconds: two CU-hours.
    timeline = replay(operation(0, 9_600), overage={"threshold_cu_hours": threshold}).timeline
    assert timeline["overage_cu_seconds"].to_list()[:11] == [0, 0, *[900] * 8, 900 * armed]
    assert timeline["stage"][10] == ("none" if armed else "interactive_delay")


def test_overage_comes_back_when_its_bill_leaves_the_24_hours():
    spikes = [operation(0, 3_000), operation(86_100, 3_000)]
    result = replay(*spikes, overage={"threshold_cu_hours": 0.1})
    assert result.episodes.select("start", "end").rows() == [(at(86_130), at(86_700))]


def test_switching_overage_on_bills_the_debt_at_once():
    change = {"at": at(630), "overage_cu_hours": 1}
    timeline = replay(operation(0, 18_000), changes=[change]).timeline
    assert timeline["overage_cu_seconds"][21] == 18_000 - 20 * 60
    assert set(timeline["stage"][21:]) == {"none"}


def test_a_resize_keeps_carryforward_and_windows():
    timeline = replay(operation(0, 3_000), changes=[{"at": at(75), "sku": "F4"}]).timeline
    columns = ["base_cu", "carryforward_cu_seconds", "interactive_delay_pct"]
    assert timeline.select(columns).rows()[1:3] == [(2, 0, 250), (4, 240, 122.5)]


def test_a_pause_settles_everything_and_turns_work_away():
    rows = [operation(0, 3_000), operation(0, 500, "background", seconds=700), operation(90, 9)]
    pause = [{"at": at(60), "action": "pause"}, {"at": at(3_600), "action": "resume"}]
    result = replay(*rows, operation(3_600, 7), changes=pause)
    settled = result.timeline.filter(pl.col("pause_cu_seconds") > 0)
    assert settled.select("timepoint", "pause_cu_seconds").rows() == [
        (at(60), 2_940),
        (at(1_200), 500),
    ]
    assert reasons(result) == [None, None, "pause", None]
    paused = result.episodes.filter(cause="pause")
    assert paused.select("start", "end", "rejected").rows() == [(at(60), at(3_600), 1)]


def test_a_pause_lasts_at_least_one_timepoint():
    blink = [{"at": at(61), "action": "pause"}, {"at": at(62), "action": "resume"}]
    result = replay(operation(0, 3_000), operation(89), operation(90), changes=blink)
    assert outcomes(result) == ["ran", "rejected", "ran"]
    assert result.summary["pause_cu_hours"].item() == 2_940 / 3600


@pytest.mark.parametrize(
    ("cu_seconds", "reason"), [(17_279.999, None), (17_280, "surge_protection")]
)
def test_surge_protection_comes_on_at_its_threshold(cu_seconds, reason):
    later = [
        operation(600, 0, "background", operation=name) for name in ("Notebook Run", "OneLake Read")
    ]
    surge = {"rejection_pct": 10, "recovery_pct": 5}
    result = replay(
        operation(0, cu_seconds, "background"), *later, operation(600), surge_protection=surge
    )
    assert reasons(result) == [None, reason, None, None]


def test_surge_protection_ends_below_recovery_and_overage_does_not_lift_it():
    controls = {
        "surge_protection": {"rejection_pct": 10, "recovery_pct": 5},
        "overage": {"threshold_pct": 100},
    }
    result = replay(operation(0, 17_280, "background"), **controls)
    assert result.episodes.select("cause", "start", "end").rows() == [
        ("surge_protection", at(600), at(1_200, hours=12))
    ]


def busy_workspace(cu_seconds, *starts, **columns):
    first = operation(0, cu_seconds, "background", seconds=200, workspace="Busy", **columns)
    return [first, *(operation(start, workspace="Busy") for start in starts)]


@pytest.mark.parametrize(
    ("cu_seconds", "reason"), [(17_279.999, None), (17_280, "workspace_limit")]
)
def test_a_workspace_is_blocked_at_the_check_after_it_reaches_the_limit(cu_seconds, reason):
    rows = [*busy_workspace(cu_seconds, 299, 300), operation(300, workspace="Quiet")]
    assert reasons(replay(*rows, workspace_limit={"daily_pct": 10})) == [None, None, reason, None]


@pytest.mark.parametrize(
    ("keys", "blocks"),
    [
        ({}, [(300, 200_010)]),
        ({"block_hours": 48}, [(300, 86_700)]),
        ({"block_hours": 20}, [(300, 72_300), (72_600, 86_700)]),
        ({"mission_critical": ["Busy"]}, []),
    ],
)
def test_how_long_a_block_lasts(keys, blocks):
    result = replay(*busy_workspace(20_000, 200_000), workspace_limit={"daily_pct": 10, **keys})
    expected = [("Busy", at(start), at(end)) for start, end in blocks]
    assert result.episodes.select("subject", "start", "end").rows() == expected


@pytest.mark.parametrize(
    "item_kind", ["Dataflow", "PaginatedReport", "Scorecard", "GraphModel", "Activator"]
)
def test_exempt_items_do_not_count_against_a_workspace(item_kind):
    rows = busy_workspace(20_000, 600, item_kind=item_kind)
    assert outcomes(replay(*rows, workspace_limit={"daily_pct": 10})) == ["ran", "ran"]


@pytest.mark.parametrize(
    ("experience", "name", "item_kind", "multiplier"),
    [
        ("Spark", "Notebook Run", None, 1),
        ("OneLake", "OneLake Read via Proxy", "DataflowFabric", 1),
        ("Data Factory", "DataMovement", None, 1),
        ("Data Factory", "Dataflow Gen2 Refresh", None, 1.2),
        ("Data Factory", "ApacheAirflowJob Small", None, 1.5),
        ("warehouse", "SQL Endpoint Query", None, 1.3),
        ("Real-Time Intelligence - Eventhouse", "EventHouse UpTime", None, 1.36),
        ("Real-Time Intelligence", "Eventstream Per Hour", None, 3),
        ("Databases", "SQL Usage", None, 2),
        ("API for GraphQL", "Query", "GraphQL", 2),
        ("Power BI", "Query", "Dataset", 3),
    ],
)
def test_on_demand_work_leaves_the_ledger_at_its_multiplier(
    experience, name, item_kind, multiplier
):
    row = operation(0, 360_000, operation=name, item_kind=item_kind or "")
    result = replay(row, on_demand={"experiences": [experience]})
    assert result.timeline["utilization_pct"].sum() == 0
    assert result.summary["on_demand_cost"].item() == pytest.approx(100 * 0.18 * multiplier)
    recorded = replay({**row, "billing_mode": "OnDemand"})
    assert recorded.summary["on_demand_cost"].item() == pytest.approx(100 * 0.18 * multiplier)


def test_each_on_demand_experience_has_its_own_rolling_limit():
    def job(start, cu_seconds=0, name="Notebook Run"):
        return operation(start, cu_seconds, "background", operation=name)

    rows = [job(0, 3_600), job(299), job(300), job(300, name="Warehouse Query"), job(86_700)]
    result = replay(
        *rows, on_demand={"experiences": ["Spark", "Data Warehouse"], "limit_cu_hours": 1}
    )
    assert reasons(result) == [None, None, "on_demand_limit", None, None]
    assert result.episodes.select("subject", "rejected").rows() == [("Spark", 1)]


def test_a_workspace_can_be_left_out():
    rows = [operation(0, 18_000, workspace="Sandbox"), operation(60, 1, workspace="Finance")]
    result = replay(*rows, workload={"without_workspaces": ["Sandbox"]})
    assert outcomes(result) == [None, "ran"]
    assert result.summary.select("operations", "cu_seconds").row(0) == (1, 1)


def test_capacities_are_apart_unless_merged():
    rows = [operation(0, 1_000, capacity="b"), operation(0, 900, capacity="a")]
    apart = replay(*rows).summary
    assert apart.select("capacity", "cu_seconds", "throttled_minutes").rows() == [
        ("a", 900, 0),
        ("b", 1_000, 0),
    ]
    merged = replay(*rows, workload={"merge_capacities": True}).summary
    assert merged.select("capacity", "cu_seconds", "throttled_minutes").rows() == [
        ("merged", 1_900, 6)
    ]


@pytest.mark.parametrize(
    ("keys", "columns", "message"),
    [
        (
            {"workload": {"without_workspaces": ["Finanse"]}},
            {"workspace": "Finance"},
            'without_workspaces.*"Finanse".*"Finance"',
        ),
        (
            {"workspace_limit": {"daily_pct": 5, "mission_critical": ["HR"]}},
            {"workspace": "a"},
            'mission_critical.*"HR"',
        ),
        ({"workspace_limit": {"daily_pct": 5}}, {}, "workspace_limit.*no workspace column"),
        ({"on_demand": {"experiences": ["Spark"]}}, {}, "on_demand.*or experience"),
        ({"sku": "recorded"}, {}, "records no SKU"),
        ({"sku": "recorded", "overage": {"threshold_pct": 5}}, {"sku": "P1"}, "overage.*not on P1"),
    ],
)
def test_a_scenario_that_the_telemetry_cannot_serve_names_the_key(keys, columns, message):
    with pytest.raises(fabcore.InputError, match=message):
        replay(operation(**columns), **keys)


@pytest.mark.parametrize("long_job_sku", ["F2", "F8"])
def test_without_a_scenario_the_recorded_skus_are_followed(long_job_sku):
    rows = [operation(t, 1, sku="F2" if t < 3_600 else "F8") for t in range(0, 7_200, 60)]
    rows.append(operation(1_000, 1, "background", seconds=5_000, sku=long_job_sku))
    sizes = fabcore.replay(table(*rows)).timeline.unique(
        "base_cu", keep="first", maintain_order=True
    )
    assert sizes.select("timepoint", "base_cu").rows() == [(at(0), 2), (at(3_600), 8)]
    assert fabcore.replay(table(*rows)).timeline["base_cu"].is_sorted()
