"""Run after run, the folder holds each row once and never loses one."""

from datetime import date

import polars as pl
import pytest

from fabcore import InputError
from tests.collecting.folders import assert_holds_once, snapshot, stored
from tests.collecting.stand_in import (
    CAPACITY,
    DAY,
    DETAIL,
    EVENTS,
    HOUR,
    KEY,
    MAIN,
    NOW,
    OTHER_CAPACITY,
    OVERAGE,
    SERIES,
    operation,
    state_change,
)

START = pl.col("OperationStartTime")
TODAY = NOW - 6 * HOUR


def operations_since(model, start):
    return model.tables[DETAIL].filter(START.is_between(start, model.clock.now))


def outcomes(run, table):
    return dict(run.days.filter(table=table).select("day", "outcome").rows())


def test_overlapping_runs_outlive_the_apps_retention(model, collect, tmp_path):
    for elapsed, days in [(0 * DAY, 30), (7 * HOUR, 30), (DAY, 1), (11 * DAY, 1), (20 * DAY, 2)]:
        model.clock.now = NOW + elapsed
        assert collect(days).suspect == ()
    assert_holds_once(tmp_path, operations_since(model, NOW - 30 * DAY))
    times = model.tables[SERIES]["Window start time"]
    expected = times.filter(times.is_between(NOW - 14 * DAY, model.clock.now))
    assert stored(tmp_path, "series")[f"{SERIES}[Window start time]"].equals(expected)
    assert stored(tmp_path, "states").height == 1


def test_a_second_run_changes_nothing(collect, tmp_path):
    collect(days=3)
    before = snapshot(tmp_path)
    assert collect(days=3).days["added_rows"].sum() == 0
    assert snapshot(tmp_path) == before


def test_a_daily_run_leaves_closed_days_alone(collect):
    collect(days=5)
    assert outcomes(collect(days=1), "operations") == {
        date(2026, 3, 30): "open",
        date(2026, 3, 31): "open",
    }


def test_a_long_operation_is_followed_until_it_ends(model, collect, tmp_path):
    finished, start = model.tables[DETAIL], NOW - 2 * HOUR
    for days, status in [(0, "InProgress"), (3, "InProgress"), (6, "Success")]:
        model.clock.now, model.tables[DETAIL] = NOW + days * DAY, finished
        model.add(DETAIL, [operation(start, 500 + days, status=status, lasts=days * DAY + HOUR)])
        assert collect().suspect == ()
    assert_holds_once(tmp_path, operations_since(model, TODAY - DAY))


def test_late_and_revised_rows_replace_what_was_stored(model, collect, tmp_path):
    collect()
    model.clock.now += DAY
    model.tables[DETAIL] = model.tables[DETAIL].with_columns(pl.col("CU (s)") * 0.5)
    model.add(DETAIL, [operation(TODAY - HOUR, 77)])
    model.tables[SERIES] = model.tables[SERIES].with_columns(Background=30.0)
    assert collect().suspect == ()
    assert_holds_once(tmp_path, operations_since(model, TODAY - DAY))
    assert set(stored(tmp_path, "series")[f"{SERIES}[Background]"]) == {30}


def test_a_changed_key_does_not_store_operations_twice(model, collect, tmp_path):
    collect()
    for table in (DETAIL, MAIN):
        model.tables[table] = model.tables[table].with_columns(pl.col(KEY) + " renamed")
    collect()
    assert_holds_once(tmp_path, operations_since(model, TODAY - DAY))


def test_empty_replies_are_suspect_and_replace_nothing(model, collect, tmp_path):
    collect()
    before = snapshot(tmp_path)
    run = collect(evaluate=lambda dax: [])
    assert snapshot(tmp_path) == before
    assert run.fetched_rows == 0
    assert set(run.days["outcome"]) == {"empty"}
    assert "The model sent no operations for 2026-03-30 to 2026-03-31." in run.to_text()


def test_an_empty_list_of_items_erases_no_names_and_guesses_no_kinds(model, collect, tmp_path):
    collect()
    before = stored(tmp_path, "operations")
    model.tables[MAIN] = model.tables[MAIN].clear()
    (doubt,) = collect(days=2).suspect
    assert "no operations for 2026-03-29." in doubt
    assert stored(tmp_path, "operations").equals(before)


def test_an_empty_day_is_asked_for_again(model, collect, tmp_path):
    whole = model.tables[DETAIL]
    model.tables[DETAIL] = whole.filter(START.dt.day() != 27)
    (doubt,) = collect(days=5).suspect
    assert "no operations for 2026-03-27." in doubt
    model.tables[DETAIL] = whole
    assert collect(days=1).suspect == ()
    assert_holds_once(tmp_path, operations_since(model, TODAY - 5 * DAY))


@pytest.mark.parametrize("lost", [START.dt.hour() == 3, pl.col(KEY) == "query"])
def test_a_reply_that_lost_rows_is_suspect_and_loses_none(model, collect, tmp_path, lost):
    collect()
    before = snapshot(tmp_path)
    model.tables[DETAIL] = model.tables[DETAIL].filter(~lost)
    (doubt,) = collect().suspect
    assert "fewer operations rows" in doubt
    assert snapshot(tmp_path) == before


def test_a_paused_day_is_not_suspect(model, collect):
    paused, resumed = TODAY - 3 * DAY - HOUR, TODAY - 2 * DAY + HOUR
    model.add(EVENTS, [state_change(paused, "Suspended", "ManuallyPaused")])
    model.add(EVENTS, [state_change(resumed, "Active", "ManuallyResumed")])
    window = pl.col("Window start time")
    for table, time in [(DETAIL, START), (SERIES, window), (OVERAGE, window)]:
        model.tables[table] = model.tables[table].filter(~time.is_between(paused, resumed))
    run = collect(days=4)
    assert run.suspect == ()
    assert outcomes(run, "series")[date(2026, 3, 28)] == "paused"


def test_another_capacitys_pause_is_not_stored(model, collect, tmp_path):
    pause = state_change(TODAY, "Suspended", "ManuallyPaused")
    model.add(EVENTS, [pause | {"Capacity Id": OTHER_CAPACITY}])
    collect()
    assert stored(tmp_path, "states")[f"{EVENTS}[Capacity state]"].to_list() == ["Active"]


def test_a_lapse_longer_than_the_retention_is_reported(model, collect):
    collect()
    model.clock.now += 16 * DAY
    series, carryforward = collect().suspect
    assert "series has a gap: the app dropped 2026-03-31 to 2026-04-01" in series
    assert "carryforward has a gap" in carryforward


@pytest.mark.parametrize("failure", [ConnectionError, KeyboardInterrupt])
@pytest.mark.parametrize("at_call", [3, 6, 12, 16, 19])
def test_the_next_run_finishes_a_failed_one(model, collect, tmp_path, failure, at_call):
    def evaluate(dax):
        if len(model.calls) == at_call:
            raise failure
        return model(dax)

    with pytest.raises(failure):
        collect(days=5, evaluate=evaluate)
    model.clock.now += DAY
    assert collect(days=1).suspect == ()
    assert_holds_once(tmp_path, operations_since(model, TODAY - 5 * DAY))
    assert stored(tmp_path, "series").height == 6 * 72 + 19


def test_an_interrupted_write_leaves_the_old_file(model, collect, tmp_path, monkeypatch):
    collect()
    before, names = snapshot(tmp_path), set(tmp_path.iterdir())

    def write_half(frame, file):
        file.write(b"PAR1")
        raise KeyboardInterrupt

    monkeypatch.setattr(pl.DataFrame, "write_parquet", write_half)
    model.clock.now += 4 * HOUR
    with pytest.raises(KeyboardInterrupt):
        collect()
    assert (snapshot(tmp_path), set(tmp_path.iterdir())) == (before, names)


def test_a_damaged_file_is_named_and_left(collect, tmp_path):
    collect()
    damaged = tmp_path / f"{CAPACITY}_operations_2026-03-30.parquet"
    damaged.write_bytes(b"not Parquet, whatever its name says")
    with pytest.raises(InputError, match=r"operations_2026-03-30\.parquet: cannot read it"):
        collect()
    assert damaged.read_bytes().startswith(b"not")


def test_a_lost_record_of_pending_days_reopens_every_day(collect, tmp_path):
    collect(days=4)
    (tmp_path / f"_{CAPACITY}_pending.json").write_text("[1")
    assert len(outcomes(collect(days=1), "operations")) == 5


def test_capacities_share_a_folder(model, collect, tmp_path):
    collect()
    before = snapshot(tmp_path)
    collect(days=2, capacity=OTHER_CAPACITY)
    assert before.items() <= snapshot(tmp_path).items()
    counts = stored(tmp_path, "operations")["capacity"].value_counts()
    assert dict(counts.rows()) == {CAPACITY: 33, OTHER_CAPACITY: 57}
