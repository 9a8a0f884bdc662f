import json
import math
from datetime import timedelta

import polars as pl
import pytest

import fabcore
from fabcore.analysis.incident import Lookout
from fabcore.analysis.recover.position import position_of
from fabcore.throttling import GAUGES
from fabcore.timepoints import time_of
from tests.support.workloads import at, frame, operation, random_rows, table

GAUGE_COLUMNS = [gauge.column for gauge in GAUGES]
HALF_MINUTE = timedelta(seconds=30)


def option(found, name, **more):
    return found.options.filter(option=name, **more).row(0, named=True)


def throttled_until(result):
    return result.timeline.filter(pl.col("stage") != "none")["timepoint"].max()


def asked_from(source, rows):
    """Recover at the moment that an F2's first window opens."""
    if source == "operations":
        return fabcore.recover(rows, "F2")
    timeline = fabcore.replay(rows, "F2").timeline
    timeline = timeline.head(timeline["utilization_pct"].gt(0).arg_max() + 1)
    if source == "series":
        return fabcore.recover(timeline)
    return fabcore.recover(scenario="F2", gauges=timeline[GAUGE_COLUMNS].row(-1))


@pytest.mark.parametrize("source", ["operations", "series", "gauges"])
@pytest.mark.parametrize(
    ("kind", "cu_seconds", "stage", "minimum", "waits"),
    [
        ("background", 3600, "none", [0, 0, 0], [0, 0, 0]),
        ("interactive", 1200, "none", [0, 0, 0], [0, 0, 0]),
        ("interactive", 3000, "interactive_delay", [15, 0, 0], [15, 0, 0]),
        ("interactive", 18_000, "interactive_rejection", [140, 90, 0], [140, 90, 0]),
        ("background", 432_000, "background_rejection", [15, 90, 2160], [3590, 3540, 2160]),
    ],
)
def test_worked_examples(source, kind, cu_seconds, stage, minimum, waits):
    found = asked_from(source, table(operation(0, cu_seconds, kind)))
    assert found.stage == stage
    assert found.stages["minimum_minutes"].to_list() == pytest.approx(minimum)
    assert found.stages["wait_minutes"].to_list() == waits
    assert (found.options["option"].to_list() == ["pause"]) == (stage == "none")
    assert option(found, "pause")["cost"] == pytest.approx(
        cu_seconds / 3600 * 0.18, rel=0.01 if stage == "none" else 1e-6
    )


@pytest.mark.parametrize("gauges", [(250, 42, 2), (250, 41.7, 1.74), (250, 0, 0)])
def test_rounded_readings_do_not_lengthen_the_wait(gauges):
    assert fabcore.recover(scenario="F2", gauges=gauges).wait_minutes == 15


@pytest.mark.parametrize("source", ["operations", "series", "gauges"])
def test_committed_background_usage_makes_the_wait_longer_than_the_minimum(source):
    # Background usage takes half of each budget, so the debt burns at half speed.
    rows = table(operation(0, 86_400, "background"), operation(599, 2400))
    assert asked_from(source, rows).stages.row(0)[1:4] == pytest.approx((250, 15, 30))


def test_readings_that_no_ledger_could_show_are_raised_with_a_note():
    found = fabcore.recover(scenario="F64", gauges=(250, 110, 95))
    assert found.stages["gauge_pct"].round(1).to_list() == [250, 119.9, 95]
    assert found.notes[0].startswith("The other readings need at least 119.9% on the 60-minute")


def test_a_debt_that_outlasts_the_timeline():
    found = fabcore.recover(table(operation(0, 20 * 172_800, "background")), "F2")
    assert found.stages["wait_minutes"].to_list() == [28_790, 28_740, 19 * 1440]
    assert found.answer.startswith("From 2026-03-02 00:10:00 UTC, work that has already started")
    assert option(found, "scale_up", sku="F4")["keep_minutes"] == 14_395


@pytest.mark.parametrize("seed", range(6))
def test_each_way_out_replays_to_its_own_figures(seed):
    rows = frame(random_rows(seed))
    last = operation((rows["end"].max() - at()).total_seconds(), 9000)
    rows = pl.concat([rows, table(last)], how="diagonal_relaxed")
    found = fabcore.recover(rows, "F2")
    start = found.start
    assert (
        throttled_until(fabcore.replay(rows, "F2", True)) + HALF_MINUTE
        == found.stages["clears_at"][0]
    )
    for way in found.options.filter(pl.col("option") != "move_workspace").iter_rows(named=True):
        keep = timedelta(minutes=way["keep_minutes"] or 0)
        changes = {
            "scale_up": [{"at": start, "sku": way["sku"]}, {"at": start + keep, "sku": "F2"}],
            "overage": [{"at": start, "overage_cu_hours": way["threshold_cu_hours"]}],
            "pause": [{"at": start, "action": action} for action in ("pause", "resume")],
        }.get(way["option"], [])
        result = fabcore.replay(rows, {"sku": "F2", "changes": changes}, as_recorded=True)
        until = max(start, (throttled_until(result) or start - HALF_MINUTE) + HALF_MINUTE)
        least = 0.5 * (way["option"] == "pause")
        assert max((until - start).total_seconds() / 60, least) == way["wait_minutes"]
        extra = (fabcore.sku(way["sku"] or "F2").cu - 2) * keep.total_seconds() / 3600 * 0.18
        billed = result.summary["overage_cost"].item() + result.summary["pause_cost"].item()
        assert way["cost"] == pytest.approx(extra + billed)


def test_scaling_back_waits_for_a_window_that_has_yet_to_open():
    rows = table(operation(0, 160_000, "background"), operation(0, 3000))
    found = fabcore.recover(rows, "F2")
    way = option(found, "scale_up", sku="F8")
    back = found.start + timedelta(minutes=way["keep_minutes"])
    changes = [{"at": found.start, "sku": "F8"}, {"at": back, "sku": "F2"}]
    assert throttled_until(fabcore.replay(rows, {"sku": "F2", "changes": changes})) is None


@pytest.mark.parametrize("seed", range(8))
def test_open_windows_rebuild_the_ledger(seed):
    rows = frame(random_rows(seed))
    result = fabcore.replay(rows, "F4")._replay
    lookout = Lookout(result, "default")
    position = position_of(lookout, lookout.end)
    real = result.timeline.filter(pl.col("timepoint") >= time_of(position.idle.now))
    again = position.idle.ahead().rows
    for column in GAUGE_COLUMNS:
        assert again[column].head(2000).to_list() == pytest.approx(
            real[column].head(2000).to_list(), abs=0.01
        )


@pytest.mark.parametrize("seed", range(8))
def test_gauges_alone_give_the_same_readings_and_no_shorter_wait(seed):
    rows = frame(random_rows(seed, plain=True), plain=True)
    last = (rows["end"].max() - at()).total_seconds() // 600 * 600 + 599
    rows = pl.concat([rows, table(operation(last, 9000))], how="vertical_relaxed")
    exact = fabcore.recover(rows, "F4")
    timeline = fabcore.replay(rows, "F4", as_recorded=True).timeline
    series = fabcore.recover(timeline.filter(pl.col("timepoint") <= exact.start))
    typed = fabcore.recover(scenario="F4", gauges=exact.stages["gauge_pct"].to_list())
    for found in (series, typed):
        assert found.stages["gauge_pct"].to_list() == pytest.approx(
            exact.stages["gauge_pct"].to_list(), abs=0.05
        )
        assert found.wait_minutes >= exact.wait_minutes
        assert (found.stages["wait_minutes"] >= found.stages["minimum_minutes"] - 1e-6).all()


def steady_days(**cu_seconds):
    """Three days of interactive work in every timepoint, and a spike at their end."""
    times = pl.datetime_range(at(), at(days=3), "30s", closed="left", eager=True)
    steady = pl.DataFrame({"start": times, "end": times}).with_columns(kind=pl.lit("interactive"))
    parts = [
        steady.with_columns(cu_seconds=float(n), workspace=pl.lit(w)) for w, n in cu_seconds.items()
    ]
    return pl.concat([*parts, table(operation(3 * 86_400 - 1, 3000, workspace="Spike"))])


def test_the_usual_work_slows_the_recovery_and_a_move_takes_some_away():
    found = fabcore.recover(steady_days(Big=20, Small=10), "F2")
    assert found.usual_load_pct == pytest.approx(50)
    # 3,165 are owed or committed. They fall by 60, 30 or 50 a timepoint until 1,200.
    assert (found.wait_minutes, found.stages["busy_wait_minutes"][0]) == (16.5, 33)
    move = option(found, "move_workspace")
    assert (move["workspace"], move["sku"], move["wait_minutes"]) == ("Big", "F2", 16.5)
    assert (move["busy_wait_minutes"], move["busy_cost"]) == (20, pytest.approx(0.12))
    small = fabcore.recover(steady_days(Big=20, Small=10), "F2", workspace="Small")
    assert option(small, "move_workspace")["busy_wait_minutes"] == 25


def test_a_capacity_that_is_too_small_for_its_usual_work_never_recovers(rendered):
    found = fabcore.recover(steady_days(Big=70), "F2")
    assert "With the work expected, throttling lasts over 6 days" in rendered(found)
    assert "With the usual work it would throttle again: fabcore plan" in found.answer
    assert option(found, "pause")["busy_wait_minutes"] == math.inf
    assert option(found, "overage")["busy_cost"] is None


def test_at_leaves_out_later_work_and_the_age_is_shown():
    rows = table(operation(0, 3000), operation(400, 3000))
    found = fabcore.recover(rows, "F2", at=at(330), now=at(330, hours=2))
    assert (found.wait_minutes, found.age_minutes) == (10, 120)
    assert "The data is 2 h old, longer than the wait" in found.answer
    assert fabcore.recover(rows, "F2", at=at(600)).start == fabcore.recover(rows, "F2").start
    assert "in the future" in fabcore.recover(rows, "F2", now=at(hours=-1)).answer


def test_the_capacity_furthest_from_recovery_is_chosen():
    rows = table(
        *(operation(0, cost, capacity=c) for c, cost in (("A", 3000), ("B", 9000), ("C", 1)))
    )
    found = fabcore.recover(rows, "F2")
    assert (found.capacity, found.notes[0]) == ("B", "Gauges are also above 100 on A.")
    assert fabcore.recover(rows, "F2", capacity="C").stage == "none"


@pytest.mark.parametrize(
    ("early_cu_seconds", "live_cu_seconds", "capacity", "note"),
    [
        (18_000, 3000, "live", "The data of early ends earlier, with gauges above 100."),
        (18_000, 1, "live", "The data of early ends earlier, with gauges above 100."),
        # Its timeline stops after a week, with debt that lasts for 3 more days, or for 50.
        (1_700_000, 3000, "live", "The data of early ends earlier, with gauges above 100."),
        (10_000_000, 3000, "early", "Gauges are also above 100 on live."),
    ],
)
def test_capacities_are_compared_where_the_input_ends(
    early_cu_seconds, live_cu_seconds, capacity, note
):
    rows = table(
        operation(0, early_cu_seconds, capacity="early"),
        operation(0, 1, capacity="live"),
        operation(10 * 86_400, live_cu_seconds, capacity="live"),
    )
    found = fabcore.recover(rows, "F2")
    assert found.capacity == capacity and found.notes[0].startswith(note)


def test_a_newer_series_wins_and_its_own_carryforward_counts():
    series = fabcore.replay(table(operation(0, 18_000)), "F2").timeline.head(41)
    lossy = pl.concat([series.head(2), series.tail(20)])
    assert fabcore.recover([table(operation(0, 1)), lossy]).wait_minutes == 120.5


def test_a_paused_capacity_and_one_with_overage_are_not_throttled(rendered):
    rows = table(operation(0, 3000), operation(90, 1))
    paused = {"sku": "F2", "changes": [{"at": at(60), "action": "pause"}]}
    assert "is paused" in rendered(fabcore.recover(rows, paused))
    assert (
        "overage will pay"
        in fabcore.recover(rows, {"sku": "F2", "overage": {"threshold_pct": 25}}).answer
    )


@pytest.mark.parametrize(
    ("states", "words"), [(["Suspended"], "is paused"), (["Suspended", "Active"], "gauge is 0%")]
)
def test_a_recorded_pause_after_the_last_row_has_cleared_the_debt(states, words, tmp_path):
    series = fabcore.replay(table(operation(0, 18_000)), "F2").timeline.head(5)
    events = [
        {
            "id": state,
            "type": "Microsoft.Fabric.Capacity.State",
            "data": {
                "capacityId": "default",
                "transitionTime": at(minutes=10 + n).isoformat(),
                "capacityState": state,
                "stateChangeReason": ["ManuallyPaused", "ManuallyResumed"][n],
            },
        }
        for n, state in enumerate(states)
    ]
    (path := tmp_path / "states.jsonl").write_text("\n".join(map(json.dumps, events)))
    found = fabcore.recover([series, path])
    assert words in found.answer
    assert (found.wait_minutes, found.data_end) == (0, at(minutes=9 + len(states)))


def test_overage_that_a_series_has_spent_counts_towards_the_new_threshold():
    rows = table(operation(0, 36_000), operation(3600, 18_000))
    scenario = {"sku": "F2", "overage": {"threshold_cu_hours": 8}}
    series = fabcore.replay(rows, scenario).timeline.head(135)
    found = fabcore.recover(series)
    assert found.notes[0].startswith("Overage was billed in the last 24 hours")
    assert option(found, "overage")["threshold_cu_hours"] == 15
    assert fabcore.recover(series, scenario).wait_minutes == found.wait_minutes > 0


@pytest.mark.parametrize(
    "controls", [{"overage": {"threshold_cu_hours": 1}}, {"autoscale": {"max_sku": "F8"}}]
)
def test_the_wait_counts_on_autoscale_and_on_overage_that_returns_after_a_day(controls):
    rows = table(operation(0, 9000), operation(7200, 300_000))
    result = fabcore.replay(rows, {"sku": "F2", **controls}, as_recorded=True)
    recovery = fabcore.recover(result)
    # Autoscale's count of busy minutes starts again.
    late = recovery.stages["clears_at"][0] - (throttled_until(result) + HALF_MINUTE)
    assert timedelta() <= late <= timedelta(minutes=10 * ("autoscale" in controls))
    assert recovery.wait_minutes < fabcore.recover(rows, "F2").wait_minutes / 1.5


def test_surge_protection_has_a_wait_and_ways_out(rendered):
    scenario = {"sku": "F2", "surge_protection": {"rejection_pct": 80, "recovery_pct": 45}}
    found = fabcore.recover(scenario=scenario, gauges=(90, 90, 90))
    assert "background work is rejected for 12 h 10 min" in rendered(found)
    assert (found.stage, found.wait_minutes) == ("surge_protection", 730)
    # Overage does not override it.
    assert option(found, "overage")["wait_minutes"] == 730
    assert option(found, "lift_surge_protection")["wait_minutes"] == 0


@pytest.mark.parametrize(
    ("sku", "sizes"),
    [
        ("P1", []),
        ("EM1", []),
        ("Trial", []),
        ("A1", [("A2", False), ("A3", False)]),
        ("F16", [("F32", False), ("F64", False)]),
        ("F128", [("F256", False)]),
        ("F256", [("F512", True), ("F1024", True)]),
    ],
)
def test_only_a_resize_that_can_be_made_is_offered(sku, sizes, rendered):
    found = fabcore.recover(scenario=sku, gauges=(12_000, 2000, 85))
    assert found.options.filter(option="scale_up").select("sku", "cancels_jobs").rows() == sizes
    assert ("not sold by the minute" in rendered(found)) == (not sizes)
    assert option(found, "wait")["cost"] == 0


@pytest.mark.parametrize(
    ("sku", "viewers", "host", "licences"),
    [("F32", 40, "F16", 0), ("F64", 40, "F64", 0), ("F64", None, "F64", 0), ("F64", 1, "F32", 1)],
)
def test_a_move_below_an_f64_counts_the_licences(sku, viewers, host, licences):
    cu = fabcore.sku(sku).cu
    rows = steady_days(Big=10 * cu, Small=19 * cu - 1).with_columns(
        cu_seconds=pl.when(workspace="Spike").then(1500.0 * cu).otherwise("cu_seconds")
    )
    if viewers:
        rows = rows.with_columns(user=(pl.int_range(pl.len()) % viewers).cast(pl.String))
    scenario = {"sku": sku, "prices": {"cu_hour": 2.0}}
    move = option(fabcore.recover(rows, scenario, workspace="Big"), "move_workspace")
    assert (move["sku"], move["licences"]) == (host, licences)
    running = fabcore.sku(host).cu * 2 * move["busy_keep_minutes"] / 60
    assert move["busy_cost"] == pytest.approx(running + 14 * licences)


def test_a_reservation_covers_the_larger_sku():
    found = fabcore.recover(
        scenario={"sku": "F2", "prices": {"reserved_cu": 4}}, gauges=(150, 60, 30)
    )
    assert option(found, "scale_up")["cost"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either"),
        ({"gauges": (250, 50, 5)}, "sku: gauge readings need one"),
        ({"scenario": "F2", "gauges": (250, 50)}, "three percentages"),
        ({"scenario": "F2", "gauges": (math.nan, 1, 1)}, "three percentages"),
        ({"scenario": "F2", "gauges": (2, 42, 250)}, "in that order"),
        ({"scenario": "F2", "gauges": (1, 1, 1), "at": at()}, "at: this needs telemetry"),
        ({"telemetry": table(operation()), "scenario": "F2", "at": at(900)}, "no data"),
        ({"telemetry": table(operation()), "scenario": "F2", "workspace": "A"}, "a move needs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.recover(**arguments)


def test_the_command(cli, golden, golden_json, tmp_path):
    readings = "recover", "--sku", "F2", "--gauges", "1500%", 250, 10.4
    shown = cli(*readings).output
    assert "interactive rejection ends in 1 h 30 min and all throttling in 2 h 20 min." in shown
    golden("recover", shown)
    golden_json("recover", cli(*readings, "--json", "--output", tmp_path / "ways.csv").output)
    assert pl.read_csv(tmp_path / "ways.csv")["option"][0] == "wait"
    steady_days(Big=70).write_parquet(source := tmp_path / "ops.parquet")
    endless = json.loads(cli("recover", source, "--sku", "F2", "--json").output)
    unknown = json.loads(cli(*readings, "--json").output)
    assert (endless["busy_wait_minutes"], unknown["busy_wait_minutes"]) == ("Infinity", None)
    for bad in ([], [source, "--gauges", 1, 1, 1], ["--gauges", "a", 1, 1]):
        assert cli("recover", "--sku", "F2", *bad).exit_code == 2


@pytest.mark.parametrize(
    ("gauges", "text"),
    [
        ((100.2, 20, 1), "is in interactive delay, with its 10-minute gauge at just over 100%."),
        ((0.4, 0.4, 0.4), "its highest gauge is under 1%."),
        ((101, 101, 100), "already committed brings background rejection, and all throttling ends"),
    ],
)
def test_the_answer_does_not_contradict_its_gauges(gauges, text, rendered):
    assert text in rendered(fabcore.recover(scenario="F2", gauges=gauges))


def test_a_sku_in_place_of_telemetry_is_shown_the_right_call():
    with pytest.raises(fabcore.InputError, match='scenario="F64"'):
        fabcore.recover("F64", gauges=(250, 110, 45))
