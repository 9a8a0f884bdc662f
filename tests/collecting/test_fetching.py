"""One run gets every row, whatever shape the replies have and however they are cut."""

import re
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fabcore import InputError
from tests.collecting.folders import assert_holds_once, snapshot, stored
from tests.collecting.stand_in import (
    CAPACITY,
    DAY,
    DETAIL,
    HOUR,
    KEY,
    MAIN,
    MINUTE,
    NOW,
    OVERAGE,
    SERIES,
    HttpError,
    item,
    operation,
)

YESTERDAY = NOW - DAY - 6 * HOUR


def since_yesterday(model):
    return model.held(DETAIL).filter(pl.col("OperationStartTime") >= YESTERDAY)


@pytest.mark.parametrize("shape", ["polars", "pandas", "rows", "json"])
@pytest.mark.parametrize("hours", [0, 5.5, -12])
def test_every_shape_of_reply_is_stored_in_utc(model, collect, tmp_path, shape, hours):
    model.shape, model.utc_offset = shape, timedelta(hours=hours)
    assert collect(utc_offset_hours=hours).suspect == ()
    assert_holds_once(tmp_path, since_yesterday(model))
    columns = ["Window start time", "Interactive", "Base capacity units"]
    series = model.held(SERIES).filter(pl.col("Window start time") >= YESTERDAY).select(columns)
    found = stored(tmp_path, "series").select(pl.col(f"{SERIES}[{c}]").alias(c) for c in columns)
    assert_frame_equal(found, series.cast({"Base capacity units": pl.Int64}))
    kinds = stored(tmp_path, "operations").select(
        f"{DETAIL}[{KEY}]", f"{MAIN}[UtilizationType]", f"{MAIN}[WorkspaceName]", "capacity"
    )
    assert set(kinds.rows()) == {
        ("refresh", "Background", "Comptabilité", CAPACITY),
        ("query", "Interactive", "Comptabilité", CAPACITY),
    }


def test_a_first_run_takes_30_days_of_operations_and_14_of_the_series(
    model, collect, tmp_path, rendered
):
    run = collect(days=365)
    assert run.suspect == ()
    assert_holds_once(tmp_path, model.held(DETAIL))
    assert stored(tmp_path, "series").height == model.held(SERIES).height
    assert stored(tmp_path, "carryforward").height == model.held(OVERAGE).height
    assert run.queries == len(model.calls) == 70
    assert re.search(r"operations +723 +723\n", rendered(run))


@pytest.mark.parametrize(
    ("rows", "caps"),
    [
        (30_000, {}),  # 15 MB comes first
        (95_000, {"max_bytes": 2**30}),  # then a million values
        (101_000, {"max_bytes": 2**30, "max_values": 2**30}),
    ],
)
def test_a_frame_cut_silently_at_a_documented_cap_is_split(model, collect, tmp_path, rows, caps):
    vars(model).update(caps)
    busy = pl.DataFrame([operation(YESTERDAY, 1)]).sample(rows, with_replacement=True)
    number = pl.int_range(rows)
    times = pl.col("OperationStartTime", "OperationEndTime") + pl.duration(minutes=number % 1440)
    model.add(DETAIL, busy.with_columns(times, (number / 8).alias("CU (s)")))
    assert collect().suspect == ()
    assert_holds_once(tmp_path, since_yesterday(model))
    assert sum(f"FILTER('{DETAIL}'" in dax and "COUNTROWS" not in dax for _, dax in model.calls) > 2


def test_one_crowded_minute_is_split_by_cost_within_the_rate_limit(model, collect, tmp_path):
    model.shape, model.max_rows = "json", 8
    model.add(DETAIL, [operation(NOW - 7 * MINUTE, n / 1000) for n in range(200)])
    assert collect().queries > 120
    assert_holds_once(tmp_path, since_yesterday(model))


def test_a_minute_that_cannot_be_split_is_an_error_not_a_short_day(model, collect, tmp_path):
    model.shape, model.max_rows = "json", 200
    model.add(DETAIL, 201 * [operation(NOW - 7 * MINUTE, 1)])
    with pytest.raises(InputError, match="one minute from 2026-03-31 05:53:00 UTC"):
        collect()
    assert not list(tmp_path.glob("*operations_2026-03-31*"))


def test_a_query_that_the_source_finds_too_large_is_split(model, collect, tmp_path):
    def evaluate(dax):
        if (rows := model(dax)).height > 20:
            raise RuntimeError("Query result set has exceeded … (E_QUERY_RESULT_SET_TOO_LARGE).")
        return rows

    collect(evaluate=evaluate)
    assert_holds_once(tmp_path, since_yesterday(model))


def test_items_beyond_the_cap_are_asked_for_by_key(model, collect, tmp_path):
    model.shape, model.max_rows = "json", 80
    keys = [f'{n} "quoted"}} && \\' for n in range(300)]
    model.add(MAIN, [item(key) for key in keys])
    model.add(DETAIL, [operation(NOW - n * MINUTE, 1, key) for n, key in enumerate(keys)])
    assert collect().suspect == ()
    names = stored(tmp_path, "operations")[f"{MAIN}[ArtifactName]"]
    assert set(names) >= {f"Item {key}" for key in keys}


def test_an_item_listed_twice_does_not_double_its_operations(model, collect, tmp_path):
    model.add(MAIN, [item("refresh") | {"ArtifactName": "Renamed"}])
    collect()
    assert_holds_once(tmp_path, since_yesterday(model))


def test_operations_of_an_unlisted_item_are_kept_and_named_later(model, collect, tmp_path):
    model.add(DETAIL, [operation(NOW - 4 * DAY, 1_234, "new")])
    (doubt,) = collect(days=4).suspect
    assert "1 row of operations, with 1,234 CU-seconds, matched no item" in doubt
    model.add(MAIN, [item("new", "Interactive")])
    assert collect(days=1).suspect == ()
    new = stored(tmp_path, "operations").filter(pl.col(f"{DETAIL}[{KEY}]") == "new")
    assert new[f"{MAIN}[UtilizationType]"].to_list() == ["Interactive"]


@pytest.mark.parametrize(
    "refusal", [HttpError(429), HttpError(503), {"error": {"code": "TooManyRequests"}}]
)
def test_a_busy_service_is_waited_for(model, collect, tmp_path, refusal):
    def evaluate(dax):
        if model.clock.slept_seconds >= 60:
            return model(dax)
        if isinstance(refusal, Exception):
            raise refusal
        return refusal

    collect(evaluate=evaluate)
    assert_holds_once(tmp_path, since_yesterday(model))


@pytest.mark.parametrize(("status", "tries"), [(429, 5), (401, 1)])
def test_a_lasting_refusal_passes_through(collect, status, tries):
    calls = []

    def evaluate(dax):
        calls.append(dax)
        raise HttpError(status)

    with pytest.raises(HttpError):
        collect(evaluate=evaluate)
    assert len(calls) == tries


@pytest.mark.parametrize("shape", ["pandas", "json"])
def test_an_app_without_item_history_still_gives_its_series(model, collect, tmp_path, shape):
    model.shape = shape
    del model.tables[DETAIL]
    (doubt,) = collect().suspect
    assert f"table '{DETAIL}'" in doubt
    assert stored(tmp_path, "series").height == 91


def test_headers_may_drift_in_case_and_spacing(model, collect, tmp_path):
    model.tables[SERIES] = model.tables[SERIES].rename({"Base capacity units": "BaseCapacityUnits"})
    collect()
    assert set(stored(tmp_path, "series")[f"{SERIES}[Base capacity units]"]) == {8}


WINDOW = {
    "CU Detail[Window start time]": "2026-03-31T05:00:00",
    "CU Detail[Base capacity units]": 8,
    "CU Detail[Interactive]": 1,
    "CU Detail[Background]": 1,
}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "evaluate returned a NoneType"),
        ("{}", "evaluate returned a str"),
        ({"results": []}, "the reply holds no table"),
        ({"error": {"code": "PowerBINotAuthorizedException"}}, "refused a query.*NotAuthorized"),
        ({"error": {"message": "Cannot find table 'CU Detail'."}}, "point evaluate at"),
        ([{"CU Detail[Other]": 1}], "lacks Window start time, "),
        ([WINDOW | {"CU Detail[Window start time]": "3/4/2026"}], 'got "3/4/2026"'),
        ([WINDOW | {"CU Detail[Interactive]": "1,5"}], 'got "1,5"; expected a number'),
    ],
)
def test_an_unusable_reply_is_explained(collect, tmp_path, reply, message):
    with pytest.raises(InputError, match=message):
        collect(evaluate=lambda dax: reply)
    assert snapshot(tmp_path) == {}
