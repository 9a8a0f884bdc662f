"""Replays of a series, and `verify`. A replay's own timeline serves as the recorded series."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from fabcore.telemetry.schema import GAUGES
from tests.support.workloads import at, operation, table

CARRY = "carryforward_cu_seconds"
COMPARED = [
    "timepoint",
    "base_cu",
    CARRY,
    *GAUGES,
    "stage",
    "overage_cu_seconds",
    "pause_cu_seconds",
]
PAUSE = [{"at": at(hours=20), "action": "pause"}, {"at": at(hours=30), "action": "resume"}]


@pytest.fixture(scope="module")
def operations():
    return fabcore.generate(3, "F8", operations=3_000).select("start", "end", "kind", "cu_seconds")


def recorded(operations, sku="F8", **keys):
    return fabcore.replay(operations, {"sku": sku, **keys}, as_recorded=True).timeline


def assert_same(result, expected):
    rows = min(result.timeline.height, expected.height)
    assert_frame_equal(*(t.select(COMPARED).head(rows) for t in (result.timeline, expected)))


@pytest.mark.parametrize("dropped", [[], [CARRY]])
@pytest.mark.parametrize(
    "keys",
    [
        {"sku": "F4"},
        {"sku": "F16", "changes": [{"at": at(hours=30), "sku": "F4"}]},
        {"sku": "F4", "overage": {"threshold_pct": 25}},
    ],
)
def test_a_series_on_another_capacity_equals_its_operations_there(operations, keys, dropped):
    assert_same(
        fabcore.replay(recorded(operations).drop(dropped), keys), recorded(operations, **keys)
    )


def test_a_series_starts_with_its_recorded_carryforward(operations):
    series = recorded(operations)
    series = series.slice(series[CARRY].arg_max())
    result = fabcore.replay(series)
    assert_same(result, series)
    assert result.timeline.height == series.height
    assert result.summary["operations"].item() is None


@pytest.mark.parametrize("dropped", [[], ["paused"]])
def test_recorded_resizes_and_pauses_are_followed(operations, dropped):
    keys = {"changes": [{"at": at(hours=12), "sku": "F4"}, *PAUSE]}
    series = recorded(operations, **keys).drop(dropped)
    assert_same(fabcore.replay(series), series)
    assert fabcore.verify(operations, series, tolerance_pct=0.001).passed


def test_without_gauges_the_replay_gives_marked_lower_bounds(operations):
    series = recorded(operations)
    result = fabcore.replay(series.drop(*GAUGES), "F8")
    for gauge in GAUGES:
        assert (result.timeline[gauge] <= series[gauge] + 1e-9).all()
    assert result.summary["throttled_minutes"].item() > 0
    assert any("lower bounds" in note for note in result.notes)


def test_a_series_that_reached_rejection_gives_only_at_least(operations):
    result = fabcore.replay(fabcore.replay(operations, "F2").timeline, "F64")
    assert result.summary["at_least"].item()
    assert "may not be enough" in result.answer and "at least $" in result.answer
    assert not fabcore.replay(recorded(operations, "F64"), "F2").summary["at_least"].item()


def test_growth_and_merging_scale_a_series(operations):
    series = recorded(operations)
    two = pl.concat(series.with_columns(capacity=pl.lit(name)) for name in "ab")
    doubled = recorded(operations, "F16", workload={"growth_pct": 100})
    assert_same(fabcore.replay(series, {"sku": "F16", "workload": {"growth_pct": 100}}), doubled)
    assert_same(
        fabcore.replay(two, {"sku": "F16", "workload": {"merge_capacities": True}}), doubled
    )


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"interactive_window": 20}, "interactive_window"),
        ({"workspace_limit": {"daily_pct": 5}}, "workspace_limit"),
        ({"on_demand": {"experiences": ["Spark"]}}, "on_demand"),
        ({"workload": {"without_workspaces": ["a"]}}, "workload.without_workspaces"),
    ],
)
def test_controls_that_need_operations_say_so(operations, keys, key):
    with pytest.raises(fabcore.InputError, match=f"^{key}: this needs operations"):
        fabcore.replay(recorded(operations), {"sku": "F8", **keys})


@pytest.mark.parametrize("column", [CARRY, "background_cu_seconds", *GAUGES])
def test_verify_names_the_column_that_is_off(operations, column):
    found = fabcore.verify(operations, recorded(operations).with_columns(pl.col(column) * 0.98))
    assert not found.passed
    assert found.columns.filter(~pl.col("passed"))["column"].to_list() == [column]


def test_verify_skips_a_day_where_earlier_work_is_missing(operations):
    series, cut = recorded(operations, "F4"), at(hours=12)
    found = fabcore.verify(
        operations.filter(pl.col("end") >= cut), series.filter(pl.col("timepoint") >= cut)
    )
    assert found.passed, found.answer
    assert any("first 24 hours" in note for note in found.notes)
    assert any("taken from the series" in note for note in found.notes)


def test_verify_stops_where_the_operations_do(operations):
    found = fabcore.verify(operations.filter(pl.col("end") < at(hours=36)), recorded(operations))
    assert found.passed
    assert any("after the operations end" in note for note in found.notes)


def test_verify_fails_with_nothing_left_to_compare(operations):
    series = recorded(operations).filter(pl.col("timepoint") < at(hours=30))
    for rows in (operations.filter(pl.col("end") >= at(hours=12)), table(operation(10**7, 1))):
        found = fabcore.verify(rows, series)
        assert not found.passed
        assert "Nothing is left to compare" in found.answer


def test_verify_follows_recorded_overage_payments(operations):
    series = recorded(operations, "F4", overage={"threshold_pct": 25})
    assert series["overage_cu_seconds"].sum() > 0
    assert fabcore.verify(operations, series, tolerance_pct=0.001).passed
    assert any("paid overage" in note for note in fabcore.replay(series).notes)


def test_verify_does_not_pass_on_idle_rows_alone():
    work = table(operation(0, 86_400, "background"), operation(120, 500, "background"))
    tenfold = recorded(work).with_columns(pl.selectors.ends_with("_cu_seconds", "_pct") * 10)
    assert not fabcore.verify(work, tenfold).passed


def test_a_series_says_whether_work_was_rejected_whatever_its_gauges():
    jobs = table(*(operation(start, 4_200, "background") for start in range(0, 86_400, 600)))
    surge = {"rejection_pct": 30, "recovery_pct": 20}
    protected = fabcore.replay(jobs, {"sku": "F8", "surge_protection": surge}).timeline
    assert fabcore.replay(protected, "F64").summary["at_least"].item()

    bare = protected.drop("stage", "surge_protection")
    state = {"transitionTime": at(hours=20), "capacityState": "Overloaded"}
    for reason, at_least in (("InteractiveDelay", False), ("SurgeProtectionActive", True)):
        states = table({**state, "stateChangeReason": reason})
        assert fabcore.replay([bare, states], "F64").summary["at_least"].item() == at_least

    paid = recorded(table(operation(0, 90_000)), overage={"threshold_cu_hours": 1e4})
    assert paid["interactive_rejection_pct"].max() > 100
    assert not fabcore.replay(paid, "F64").summary["at_least"].item()
    assert fabcore.plan(paid).today is None


def test_a_spike_before_a_gap_is_a_settlement_in_any_format():
    levels = {0: 100.0, 30: 100.0, 60: 200_000.0, 7_200: 0.0, 7_230: 5.0}
    rows = [
        {
            "timepoint": at(t),
            "base_cu": 8,
            "interactive_cu_seconds": 0.0,
            "background_cu_seconds": level,
        }
        for t, level in levels.items()
    ]
    summary = fabcore.replay(table(*rows)).summary
    assert summary["throttled_minutes"].item() == 0
    assert summary["pause_cu_hours"].item() == pytest.approx(200_000 / 3600)


@pytest.mark.parametrize("nights", [1, 2])
def test_a_new_pause_on_a_series_is_close_to_that_on_its_operations(operations, nights):
    changes = [
        {**each, "at": at(hours=hours)}
        for hours, each in zip((20, 30, 44, 54), PAUSE * nights, strict=False)
    ]
    scenario = {"sku": "F64", "changes": changes}
    result = fabcore.replay(recorded(operations, "F64"), scenario)
    exact = fabcore.replay(operations, scenario)
    pause_cu_hours = exact.summary["pause_cu_hours"].item()
    assert result.summary["pause_cu_hours"].item() == pytest.approx(pause_cu_hours, rel=0.03)
    estimated, real = (each.timeline.filter(timepoint=at(hours=40)) for each in (result, exact))
    for name in ("background_cu_seconds", GAUGES[2]):
        assert estimated[name].item() == pytest.approx(real[name].item(), rel=0.03)
    assert "pauses_estimated" in dict(result.caveats)


def test_a_new_pause_needs_the_gauges(operations):
    with pytest.raises(fabcore.InputError, match="what a pause would settle"):
        fabcore.replay(recorded(operations).drop(GAUGES), {"sku": "F8", "changes": PAUSE})


def test_a_series_takes_dated_factors_and_steady_additions(operations):
    series, day = recorded(operations), {"start": at(days=1).date(), "end": at(days=1).date()}
    workload = {
        "edits": [{"runs_factor": 0, **day}],
        "additions": [{"name": "SAP", "cu": 2, **day}],
    }
    timeline = fabcore.replay(series, {"sku": "F8", "workload": workload}).timeline
    is_day = pl.col("timepoint").dt.date() == day["start"]
    assert set(timeline.filter(is_day)["utilization_pct"]) == {25}
    assert_frame_equal(*(rows.filter(~is_day)[["utilization_pct"]] for rows in (timeline, series)))
    with pytest.raises(fabcore.InputError, match="additions: this needs operations"):
        fabcore.replay(
            series, {"sku": "F8", "workload": {"additions": [{"name": "B", "like": "A"}]}}
        )
