"""What `collect` writes, `read` and `replay` take as it is."""

import polars as pl
import pytest

import fabcore
from tests.collecting.stand_in import (
    CAPACITY,
    DAY,
    DETAIL,
    EVENTS,
    HOUR,
    MINUTE,
    NOW,
    OTHER_CAPACITY,
    OVERAGE,
    SERIES,
    history,
    operation,
    state_change,
)


def test_a_replay_of_overlapping_runs_holds_each_operation_once(model, collect, tmp_path):
    model.tables, model.utc_offset = dict(history(MINUTE / 2)), 2 * HOUR
    finished = model.tables[DETAIL]
    for days, status in [(0, "InProgress"), (1, "Success")]:
        model.clock.now, model.tables[DETAIL] = NOW + days * DAY, finished
        model.add(
            DETAIL, [operation(NOW - HOUR, 50 + days, status=status, lasts=(1 + days) * HOUR)]
        )
        collect(utc_offset_hours=2)

    first = NOW - 30 * HOUR
    held = model.held(DETAIL).filter(pl.col("OperationStartTime") >= first)
    summary = fabcore.replay(tmp_path).summary.row(0, named=True)
    assert (summary["capacity"], summary["sku"]) == (CAPACITY, "F8")
    assert summary["operations"] == held["Operations"].sum()
    assert summary["cu_seconds"] == pytest.approx(held["CU (s)"].sum())

    telemetry = fabcore.read(tmp_path)
    assert sorted(telemetry.operations["start"]) == sorted(held["OperationStartTime"])
    series = model.held(SERIES).filter(pl.col("Window start time") >= first)
    assert telemetry.series["timepoint"].to_list() == series["Window start time"].to_list()
    assert set(telemetry.series["interactive_delay_pct"]) == {25}


def test_a_replay_keeps_capacities_apart_and_takes_unfinished_rows(model, collect, tmp_path):
    running = operation(NOW - HOUR, 9, status="InProgress")
    del running["OperationEndTime"]
    model.add(DETAIL, [running])
    model.add(DETAIL, [operation(NOW - HOUR, 5, "unlisted")])
    collect()
    collect(capacity=OTHER_CAPACITY)
    summary = fabcore.replay(tmp_path, "F64").summary
    assert dict(summary.select("capacity", "operations").rows()) == {
        CAPACITY: 79,
        OTHER_CAPACITY: 79,
    }
    unfinished = fabcore.read(tmp_path).operations.filter(status="InProgress")
    assert set(unfinished["end"]) == {NOW - HOUR + MINUTE}


def test_carryforward_and_pauses_reach_the_telemetry(model, collect, tmp_path):
    model.tables = dict(history(MINUTE / 2))
    model.tables[OVERAGE] = model.tables[OVERAGE].with_columns(**{"Cumulative carry forward": 7.0})
    paused, resumed = NOW - 8 * HOUR, NOW - 4 * HOUR
    model.add(EVENTS, [state_change(paused, "Suspended", "ManuallyPaused")])
    model.add(EVENTS, [state_change(resumed, "Active", "ManuallyResumed")])
    collect()
    telemetry = fabcore.read(tmp_path)
    assert telemetry.pauses.rows() == [(CAPACITY, paused, resumed)]
    assert telemetry.series["carryforward_cu_seconds"][-1] == 7
