"""Smoothing, gauges, stages and admission, one rule at a time."""

import polars as pl
import pytest

import fabcore
from tests.support.workloads import at, operation, table


def replay(*rows, sku="F2", as_recorded=False, **keys):
    return fabcore.replay(table(*rows), {"sku": sku, **keys}, as_recorded)


def outcomes(result):
    return result.operations["outcome"].to_list()


def window(result, kind="interactive"):
    """When usage begins, in seconds after midnight, and for how many timepoints."""
    used = result.timeline.filter(pl.col(f"{kind}_cu_seconds") > 0)
    return (used["timepoint"][0] - at()).total_seconds(), used.height


def test_an_hour_of_background_work_is_spread_over_a_day():
    used = replay(operation(0, 3600, "background")).timeline.slice(20)
    assert used.height == 2880
    assert set(used["background_cu_seconds"]) == {1.25}
    assert used["utilization_pct"][0] == pytest.approx(2.083, abs=5e-4)


@pytest.mark.parametrize(
    ("kind", "cu_seconds", "stage", "peak_pct", "minutes"),
    [
        ("interactive", 1_200, "interactive_delay", 100, 0),
        ("interactive", 3_000, "interactive_delay", 250, 15),
        ("interactive", 18_000, "interactive_rejection", 250, 90),
        ("background", 432_000, "background_rejection", 250, 36 * 60),
    ],
)
def test_worked_examples(kind, cu_seconds, stage, peak_pct, minutes):
    summary = replay(operation(0, cu_seconds, kind)).summary
    assert summary[f"peak_{stage}_pct"].item() == pytest.approx(peak_pct, rel=0.005)
    assert summary[f"{stage}_minutes"].item() == minutes


@pytest.mark.parametrize(
    ("cu_seconds", "stage", "interactive", "background"),
    [
        (1_199.999, "none", "ran", "ran"),
        (1_200, "none", "ran", "ran"),
        (1_200.001, "interactive_delay", "delayed", "ran"),
        (7_199.999, "interactive_delay", "delayed", "ran"),
        (7_200, "interactive_delay", "delayed", "ran"),
        (7_200.001, "interactive_rejection", "rejected", "ran"),
        (172_799.999, "interactive_rejection", "rejected", "ran"),
        (172_800, "interactive_rejection", "rejected", "ran"),
        (172_800.001, "background_rejection", "rejected", "rejected"),
    ],
)
def test_thresholds(cu_seconds, stage, interactive, background):
    result = replay(operation(0, cu_seconds), operation(30), operation(59.999, 0, "background"))
    assert result.timeline["stage"][1] == stage
    assert outcomes(result) == ["ran", interactive, background]


@pytest.mark.parametrize(
    ("kind", "end", "opens", "length"),
    [
        ("interactive", 29.999, 30, 10),
        ("interactive", 30, 60, 10),
        ("background", 599.999, 600, 2880),
        ("background", 600, 1200, 2880),
    ],
)
def test_a_window_opens_strictly_after_the_end(kind, end, opens, length):
    assert window(replay(operation(0, 10, kind, seconds=end)), kind) == (opens, length)


@pytest.mark.parametrize(("start", "opens"), [(39.999, 60), (40, 90)])
def test_a_delay_moves_the_end_by_20_seconds(start, opens):
    spike = operation(0, 3000, "background", smoothing_start=at(30), smoothing_end=at(60))
    result = replay(spike, operation(start, 1))
    assert outcomes(result) == ["ran", "delayed"]
    assert window(result) == (opens, 10)


def test_a_recorded_delay_is_taken_off_but_not_past_the_start():
    assert window(replay(operation(25, 1, seconds=22, delay_seconds=20.0))) == (30, 10)
    assert window(replay(operation(35, 1, seconds=5, delay_seconds=20.0))) == (60, 10)
    recorded = replay(operation(25, 1, seconds=22, delay_seconds=20.0), as_recorded=True)
    assert (window(recorded), outcomes(recorded)) == ((60, 10), ["delayed"])


def test_a_recorded_window_wins_unless_the_scenario_sets_a_length():
    row = operation(40, 1, smoothing_start=at(120), smoothing_end=at(1080))
    assert window(replay(row)) == (120, 32)
    assert window(replay(row, interactive_window=128)) == (120, 128)


def test_a_window_recorded_before_admission_waits_only_when_enforced():
    row = operation(70, 1, smoothing_start=at(30), smoothing_end=at(330))
    assert window(replay(row)) == (90, 10)
    assert window(replay(row, as_recorded=True)) == (30, 10)


def test_the_remainder_of_an_odd_window_goes_to_its_first_timepoint():
    usage = replay(operation(0, 0.001), interactive_window=13).timeline["interactive_cu_seconds"]
    assert (usage * 2_880_000).round().to_list() == [0, 221 + 7] + [221] * 12


def test_slices_follow_their_first_and_count_once():
    result = replay(
        operation(0, 1, "background", operation_id="early"),
        operation(0, 200_000),
        operation(60, 1, "background", operation_id="early"),
        operation(60, 1, "background", operation_id="late"),
        operation(400_000, 1, "background", operation_id="late"),
    )
    assert outcomes(result) == ["ran", "ran", "ran", "rejected", "rejected"]
    assert result.summary.select("operations", "rejected").row(0) == (3, 1)


@pytest.mark.parametrize(
    ("item", "name", "cu_seconds"), [("a", "Query", 2), ("new", "Query", 3), ("new", "Other", 6)]
)
def test_a_rejected_row_gets_the_median_of_the_nearest_group(item, name, cu_seconds):
    ran = [("a", "Query", 1), ("a", "Query", 3), ("b", "Query", 9), ("a", "Render", 50)]
    rows = [operation(0, cost, item=i, operation=o, status="Success") for i, o, cost in ran]
    rows.append(operation(60, item=item, operation=name, status="RejectedSurgeProtection"))
    result = replay(*rows)
    assert result.summary["cu_seconds"].item() == 63 + cu_seconds
    assert any("Filled in the cost and duration of 1 operation" in note for note in result.notes)
    recorded = replay(*rows, as_recorded=True)
    assert recorded.summary.select("cu_seconds", "rejected").row(0) == (63, 1)


@pytest.mark.parametrize("peer", [{"billing_mode": "OnDemand"}, {"billable": False}])
@pytest.mark.parametrize("billing_mode", ["OnDemand", "Capacity"])
def test_a_rejected_row_gets_the_cost_of_its_like_however_they_were_billed(peer, billing_mode):
    run = {"kind": "background", "operation": "Notebook Run"}
    result = replay(
        operation(0, 36_000, **run, **peer, status="Success"),
        operation(0, 10, "background", operation="OneLake Read", status="Success"),
        operation(100, 0, **run, billing_mode=billing_mode, status="Rejected"),
    )
    assert result.operations["replayed_cu_seconds"][2] == 36_000


def test_a_median_halfway_between_two_thousandths_rounds_to_even():
    rows = [operation(0, cost, status="Success") for cost in (0.001, 0.008)]
    result = replay(*rows, operation(60, status="Rejected"))
    assert result.operations["replayed_cu_seconds"][2] == pytest.approx(0.004)


def test_unbilled_usage_is_reported_and_stays_out():
    result = replay(operation(0, 9_000, billable=False), operation(60, 5, billable=True))
    assert result.timeline["interactive_cu_seconds"].sum() == 5
    assert result.summary.select("cu_seconds", "unbilled_cu_seconds").row(0) == (5, 9_000)
    assert any("9,000 CU-seconds are not billable" in note for note in result.notes)


def test_real_time_work_is_never_delayed_and_eventstreams_never_rejected():
    real_time = operation(30, experience="Real-Time Intelligence")
    assert outcomes(replay(operation(0, 3_000), real_time)) == ["ran", "ran"]
    stream = operation(30, 1, "background", operation="Eventstream Per Hour")
    assert outcomes(replay(operation(0, 200_000), real_time, stream)) == ["ran", "rejected", "ran"]


def test_the_timeline_stops_a_week_after_the_last_window():
    result = replay(operation(0, 1e9))
    assert result.timeline.height == 11 + 7 * 2880
    assert any("still owed 7 days" in note for note in result.notes)


def test_episodes_cover_each_stretch_with_its_worst_stage():
    rows = [operation(0, 18_000), operation(60), operation(6_000), operation(20_000, 3_000)]
    episodes = replay(*rows).episodes
    assert episodes.select("start", "end", "stage", "delayed", "rejected").rows() == [
        (at(30), at(30, minutes=140), "interactive_rejection", 1, 1),
        (at(20_010), at(20_010, minutes=15), "interactive_delay", 0, 0),
    ]
    assert episodes["peak_interactive_delay_pct"].to_list() == [1500, 250]


def test_the_largest_costs_do_not_wrap():
    rows = table(*[operation(0, 1e12, count=2**32 - 1)] * 20_000)
    summary = fabcore.replay(rows, {"sku": "F2", "workload": {"growth_pct": 10_000}}).summary
    assert summary["cu_seconds"].item() == pytest.approx(101 * 2e16)
    assert summary["operations"].item() == 20_000 * (2**32 - 1)
