"""`collect` finishes whatever one capacity or one query does, and says what the model has."""

import json
import re
from datetime import date

import polars as pl
import pytest

import fabcore
from tests.collecting import stand_in as app
from tests.collecting.folders import assert_holds_once, stored
from tests.collecting.power_bi import WORKSPACE, Credential, query_error
from tests.collecting.stand_in import CAPACITY, DAY, DETAIL, HOUR, NOW, OTHER_CAPACITY
from tests.collecting.test_command import folder, run, unsigned  # noqa: F401

TIMEOUT = "The XML for Analysis request timed out before it was completed. Timeout value: 225 sec."
FAILURES = {
    "refused": (400, query_error("No"), {}),
    "dead trial": (400, query_error("Error obtaining data location."), {}),
    "500": (500, {"error": {"code": "InternalError"}}, {}),
    "timeout": (400, query_error(TIMEOUT), {}),
    "gateway timeout": (504, b"", {}),
}
TODAY = NOW - 6 * HOUR


@pytest.fixture
def collect_all(power_bi, tmp_path):
    def copy(**options):
        return fabcore.collect_tenant(
            tmp_path, credential=Credential(), api_url=power_bi.url, **options
        )

    return copy


def queries_about(power_bi, words):
    return [dax for _, _, dax in power_bi.requests if words in (dax or "")]


@pytest.mark.parametrize("failing", [CAPACITY, OTHER_CAPACITY])
@pytest.mark.parametrize("reply", FAILURES.values(), ids=FAILURES)
def test_a_capacity_that_always_fails_costs_one_short_try(
    collect_all, model, power_bi, tmp_path, reply, failing
):
    power_bi.intercept = lambda path, dax: failing in (dax or "") and reply
    assert len(collect_all(days=1).failures) == 1
    assert set(stored(tmp_path, "operations")["capacity"]) == {CAPACITY, OTHER_CAPACITY} - {failing}
    assert len(queries_about(power_bi, failing)) <= 6
    assert model.clock.slept_seconds <= 6


def test_a_capacity_whose_connection_drops_stops_no_other(collect_all, power_bi, tmp_path):
    power_bi.intercept = lambda path, dax: CAPACITY in (dax or "") and (None, b"", {})
    assert len(collect_all(days=1).failures) == 1
    assert set(stored(tmp_path, "series")["capacity"]) == {OTHER_CAPACITY}


def test_http_500_in_the_wrong_region_leads_to_the_right_one(collect_all, power_bi):
    def intercept(path, dax):
        return "DEFINE" in (dax or "") and "West Europe" not in dax and FAILURES["500"]

    power_bi.intercept = intercept
    (copy,) = collect_all(days=1, capacities="Sandbox").capacities
    assert copy.fetched_rows and not copy.suspect


def test_a_capacity_that_sends_nothing_is_not_asked_day_by_day(collect_all, model, power_bi):
    unused = "12345678-0000-4000-8000-00000000abcd"
    model.add("Capacities", [{"Capacity Id": unused, "Capacity name": "Trial"}])
    collect_all(capacities="Trial")
    assert len(queries_about(power_bi, unused)) < 15


def hours_asked(dax):
    bounds = re.findall(r"DATE\(\d+, \d+, (\d+)\) \+ TIME\((\d+)", dax)
    (first_day, first_hour), (last_day, last_hour) = [map(int, each) for each in bounds]
    return (last_day - first_day) % 31 * 24 + last_hour - first_hour


@pytest.mark.parametrize("how", ["timeout", "gateway timeout", "no reply in time"])
def test_a_query_that_times_out_is_split(collect_all, model, power_bi, tmp_path, monkeypatch, how):
    def is_slow(dax):
        return f"FILTER('{DETAIL}'" in (dax or "") and hours_asked(dax) > 6

    if how in FAILURES:
        power_bi.intercept = lambda path, dax: is_slow(dax) and FAILURES[how]
    else:
        requests = pytest.importorskip("requests")
        send = requests.Session.request

        def request(session, *others, json, **options):
            if json and is_slow(json["queries"][0]["query"]):
                raise requests.ReadTimeout
            return send(session, *others, json=json, **options)

        monkeypatch.setattr(requests.Session, "request", request)
    assert collect_all(days=1, capacities="Production").failures == ()
    since = pl.col("OperationStartTime") >= TODAY - DAY
    assert_holds_once(tmp_path, model.held(DETAIL).filter(since))
    assert model.clock.slept_seconds == 0


def test_old_rows_in_progress_or_without_an_item_do_not_reopen_their_days(collect_all, model):
    model.add(DETAIL, [app.operation(NOW - n * DAY, 5, status="InProgress") for n in range(2, 30)])
    model.add(DETAIL, [app.operation(NOW - n * DAY, 5, "deleted") for n in range(8, 30)])
    collect_all(capacities="Production")
    (copy,) = collect_all(capacities="Production").capacities
    asked = copy.days.filter(table="operations")["day"].to_list()
    assert asked == [date(2026, 3, 30), date(2026, 3, 31)]


def test_a_row_in_progress_is_followed_while_it_grows(model, collect, tmp_path):
    finished = model.tables[DETAIL]
    for days in range(5):
        model.clock.now, model.tables[DETAIL] = NOW + days * DAY, finished
        model.add(DETAIL, [app.operation(NOW - HOUR, 100 + days, status="InProgress")])
        collect()
    running = stored(tmp_path, "operations").filter(pl.col(f"{DETAIL}[Status]") == "InProgress")
    assert running[f"{DETAIL}[CU (s)]"].to_list() == [104]


def daily(day, operation, cu_seconds, **others):
    row = {"Date": day, "Item Id": "gone", "Operation name": operation, "CU (s)": cu_seconds}
    return row | others


def test_daily_users_and_rejections_are_collected(collect_all, model, power_bi, tmp_path):
    model.utc_offset, power_bi.parameters["UTC_offset"] = -8 * HOUR, "-8"
    counts = {"Operations": 9, "Users": 4, "Rejected operations": 3}
    # The stand-in moves every time by its offset.
    rows = [daily(TODAY - n * DAY + 8 * HOUR, "Query", 20.0, **counts) for n in (1, 2)]
    model.tables[app.DAILY] = pl.DataFrame(rows)
    collect_all(days=3, capacities="Production")
    totals = fabcore.read(tmp_path).totals.select("capacity", "date", "users", "rejected")
    assert sorted(totals.rows()) == [("Production", date(2026, 3, d), 4, 3) for d in (29, 30)]


@pytest.mark.parametrize("totals_include_it", [False, True])
def test_on_demand_spark_stays_off_the_ledger(collect_all, model, tmp_path, totals_include_it):
    days = [TODAY - n * DAY for n in range(20)]
    spark = app.item("notebook") | {"OperationName": "Notebook Run", "Experience": "Spark"}
    model.add(app.MAIN, [spark])
    model.add(DETAIL, [app.operation(day + HOUR, 5e6, "notebook") for day in days])
    moved = [daily(day, "Notebook Run", 5e6) for day in days[:14]]
    own = [daily(day, "Dataset Scheduled Refresh", 1e4) for day in days[:14]]
    model.tables[app.ON_DEMAND] = pl.DataFrame(moved)
    model.tables[app.DAILY] = pl.DataFrame(own + moved * totals_include_it)
    collect_all(days=19, capacities="Production")
    result = fabcore.replay(tmp_path)
    on_demand = result.telemetry.operations.filter(billing_mode="OnDemand")
    assert on_demand["operation"].to_list() == ["Notebook Run"] * 20
    assert result.episodes.is_empty()
    assert result.summary["on_demand_cost"].item() > 0


def test_a_failing_side_table_is_a_note(collect_all, power_bi):
    power_bi.intercept = lambda path, dax: app.DAILY in (dax or "") and FAILURES["500"]
    copied = collect_all(days=1, capacities="Production")
    assert (copied.failures, [each.code for each in copied.caveats]) == ((), ["not_copied"])


def test_a_day_stays_open_until_its_billing_modes_have_come(collect_all, power_bi):
    def outcomes():
        (copy,) = collect_all(days=3, capacities="Production").capacities
        return copy.days.filter(table="operations")["outcome"].to_list()

    power_bi.intercept = lambda path, dax: app.DAILY in (dax or "") and FAILURES["500"]
    assert outcomes() == ["open"] * 4
    power_bi.intercept = lambda path, dax: None
    assert outcomes() == ["stored", "stored", "open", "open"]


def test_a_diagnosis_has_tables_columns_and_errors_but_no_names(
    run,  # noqa: F811
    folder,  # noqa: F811
    model,
    power_bi,
    golden_json,
):
    said = (
        f"No access to <oii>Payroll model</oii> for zoe@zebra.example on Sandbox ({OTHER_CAPACITY})"
        f' in {WORKSPACE}, at https://zebra.example/a or "Zebra notes" (code 403).'
    )
    power_bi.intercept = lambda _, dax: (
        OTHER_CAPACITY in (dax or "") and (400, query_error(said), {})
    )
    model.tables[app.EVENTS] = model.tables[app.EVENTS].rename({"Capacity state": "Phase"})
    ran = run("--diagnose", "--json")
    assert ran.exit_code == 0
    (file,) = folder.iterdir()
    assert json.loads(file.read_text(encoding="utf-8")) == json.loads(ran.stdout)
    private = "payroll zoe zebra sandbox production abcd comptabilit ledger europe 2026"
    assert [word for word in private.split() if word in ran.stdout.lower()] == []
    checks = {row["asked"]: row for row in json.loads(ran.stdout)["checks"]}
    assert "No access" in checks["capacity 2"]["error"]
    assert "Phase" in checks[app.EVENTS]["columns"]
    assert checks[app.EVENTS]["missing_columns"] == ["Capacity state"]
    golden_json("collect-diagnose", ran.stdout.replace(fabcore.__version__, "VERSION"))


def test_a_diagnosis_does_not_wait_and_renders(collect_all, model, power_bi, rendered):
    power_bi.intercept = lambda path, dax: dax and FAILURES["dead trial"]
    assert "12 of 12 checks failed" in rendered(collect_all(diagnose=True))
    assert model.clock.slept_seconds == 0
