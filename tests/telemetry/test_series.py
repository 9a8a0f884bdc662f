"""Gaps, pauses, fractions and carryforward."""

import polars as pl
import pytest

from fabcore import InputError, read
from tests.telemetry import writers as w


@pytest.fixture
def events(tmp_path):
    return lambda *rows, **options: read(w.save_lines(tmp_path / "s.jsonl", rows), **options)


def chart(*minutes):
    rows = [
        {"Timepoint": w.at(60 * m), "Interactive %": "12.5%", "Background %": None} for m in minutes
    ]
    return pl.DataFrame(rows).with_columns(pl.lit(240).alias("100% in CU(s)"))


def test_one_row_per_timepoint(events):
    telemetry = events(w.summary(1), w.summary(0), w.summary(1, interactive=10.001))
    assert telemetry.series["timepoint"].to_list() == [w.at(0), w.at(30)]
    assert w.noted(telemetry, "1 duplicate row")


def test_events_stay_in_utc(events):
    assert events(w.summary(0), timezone="+02:00").series["timepoint"].item() == w.T0


def test_a_short_gap_keeps_its_background_and_a_long_one_is_idle(events):
    telemetry = events(w.summary(0), w.summary(21, background=7), w.summary(43))
    series = telemetry.series
    assert series["background_cu_seconds"].to_list() == [5] * 21 + [7, 5]
    assert series.select("interactive_cu_seconds", "interactive_delay_pct").row(1) == (0, None)
    assert w.noted(telemetry, "10 min from 2026-03-17 09:00:30")
    assert w.noted(telemetry, "read as idle")


@pytest.mark.parametrize("announced", [True, False])
def test_a_pause_spike_is_a_settlement(events, announced):
    states = [w.state(65, "Suspended"), w.state(300, "Active")] * announced
    spike = w.summary(2, background=14_000)
    telemetry = events(w.summary(0), w.summary(1), spike, w.summary(10, background=0), *states)
    found = telemetry.series.select("background_cu_seconds", "pause_cu_seconds").rows()
    assert found == [(5, 0), (5, 0), (0, 14_010), (0, 0)]
    assert telemetry.pauses.rows() == [(w.CAPACITY, w.at(65 if announced else 60), w.at(300))]


def test_a_series_may_end_in_a_pause(events):
    telemetry = events(w.summary(0), w.summary(1, background=14_000))
    assert telemetry.pauses.rows() == [(w.CAPACITY, w.at(30), None)]


@pytest.mark.parametrize("timepoints", [[1], range(1, 11), [1, 3, 4], [1, 2, 10]])
def test_a_burst_is_usage(events, timepoints):
    telemetry = events(w.summary(0), *(w.summary(n, interactive=30_000) for n in timepoints))
    assert telemetry.pauses.is_empty()
    assert "pause_cu_seconds" not in telemetry.series.columns


def test_only_a_suspension_is_a_pause(events):
    states = [(0, "Overloaded"), (60, "Suspended"), (90, "Suspended"), (600, "Active")]
    telemetry = events(*(w.state(*entry) for entry in states))
    assert telemetry.pauses.rows() == [(w.CAPACITY, w.at(60), w.at(600))]
    with pytest.raises(InputError, match="no usage"):
        telemetry.require_replayable()


def test_system_events_follow_the_apps_clock():
    frame = pl.DataFrame(
        {
            "System Events[Capacity state transition time]": ["2026-03-17T11:00:00"],
            "System Events[Capacity state]": ["Suspended"],
        }
    )
    assert read(frame, timezone=2).pauses.rows() == [(None, w.T0, None)]


def test_fuams_percentages_are_fractions():
    row = {
        "TimePoint": w.T0,
        "SKUCUByTimePoint": 60,
        "InteractivePercentage": 0.5,
        "BackgroundPercentage": 2.5e-1,
        "InteractiveDelayPercentage": 1.5,
        "CarryOverCumulativePercentage": 2.0,
    }
    assert read(pl.DataFrame([row])).series.to_dicts() == [
        {
            "timepoint": w.T0,
            "base_cu": 2,
            "interactive_cu_seconds": 30,
            "background_cu_seconds": 15,
            "carryforward_cu_seconds": 120,
            "interactive_delay_pct": 150,
        }
    ]


@pytest.mark.parametrize("cumulative", [[None, 60, 100, 30], [60, 100, 30, None]])
def test_carryforward_is_what_enters_the_timepoint(cumulative):
    times = [w.at(30 * n) for n in range(4)]
    usage = {"Window start time": times, "SKU": "F8", "Interactive": [300, 280, 170, 100]}
    overage = {
        "Window start time": times,
        "Carry forward add": [60, 40, None, None],
        "Carry forward burndown": [None, None, -70, -30],
        "Cumulative carry forward": cumulative,
    }
    series = read(
        pl.DataFrame({f"CU Detail[{k}]": v for k, v in usage.items()}),
        pl.DataFrame({f"Timepoint Overage Detail[{k}]": v for k, v in overage.items()}),
    ).series
    assert series["carryforward_cu_seconds"].to_list() == [0, 60, 100, 30]


def test_a_chart_of_every_timepoint():
    assert read(chart(0, 0.5, 1)).series["interactive_cu_seconds"].to_list() == [30] * 3


def test_a_sampled_chart_is_not_a_series():
    telemetry = read(chart(0, 6, 12.5, 18))
    assert telemetry.series.is_empty()
    assert w.noted(telemetry, "sampled chart")
    with pytest.raises(InputError, match="filter the chart to one day"):
        telemetry.require_replayable()


def test_timepoints_that_lost_their_seconds(refusal):
    frame = chart(0, 0.5, 1).with_columns(pl.col("Timepoint").dt.to_string("%m/%d/%Y %H:%M"))
    assert "seconds are lost" in refusal(frame)


def test_events_win_over_a_chart(tmp_path):
    series = read(chart(0, 0.5), w.save_lines(tmp_path / "s.jsonl", [w.summary(1)])).series
    assert series["interactive_cu_seconds"].to_list() == [30, 10]


def test_a_series_needs_its_size(refusal):
    row = {"timepoint": w.T0, "interactive_cu_seconds": 1, "background_cu_seconds": 0}
    assert "base_cu" in refusal(pl.DataFrame([row]))


def test_deleting_a_paused_capacity_does_not_resume_it(events):
    telemetry = events(w.state(60, "Suspended"), w.state(600, "Deleted"))
    assert telemetry.pauses.rows() == [(w.CAPACITY, w.at(60), None)]
