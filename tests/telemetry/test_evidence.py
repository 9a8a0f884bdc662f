"""What is recorded outranks a guess, and whatever an admin holds gives the best answer it can."""

from datetime import date

import polars as pl
import pytest

import fabcore
from fabcore import InputError, health, inspect, read, replay
from tests.telemetry import writers as w
from tests.telemetry.test_coverage import at, states, work

WORKSPACE, ITEM = (f"00000000-0000-4000-8000-0000000000{end}" for end in ("a1", "b1"))
DAY = {"CapacityId": w.CAPACITY, "WorkspaceId": WORKSPACE, "Date": date(2026, 3, 2)}


def codes(answer):
    return {caveat.code for caveat in answer.caveats}


def cu_detail(usage, **columns):
    times = [w.at(30 * n) for n in range(len(usage))]
    rows = pl.DataFrame({"Window start time": times, "Interactive": usage, "Background": 0.0})
    return rows.with_columns(**{"Base capacity units": 8} | columns)


def costs(*sources, **options):
    return read(*sources, **options).totals["cu_seconds"].to_list()


@pytest.mark.parametrize("limit", [48, 48 * 3600, 48 * 3_600_000])
def test_a_replay_follows_the_recorded_overage_threshold(limit):
    series = cu_detail([2400.0] * 10 + [0.0] * 90, **{"Overage billing limit": limit})
    summary = replay(series).summary.row(0, named=True)
    assert summary["throttled_minutes"] == 0 < summary["overage_cu_hours"]
    assert replay(series, "F8").summary["throttled_minutes"].item() > 0
    today = inspect(series).today
    assert today.select("overage_cu_hours", "overage_cu_hours_source").row(0) == (48, "recorded")


def test_a_threshold_that_only_payments_show_is_unknown():
    series = cu_detail([10.0] * 5, **{"Processed overage": 90.0})
    assert inspect(series).today["overage_cu_hours"].item() is None


def test_usage_counts_at_one_grain():
    fine = pl.DataFrame([DAY | {"ItemId": ITEM, "ItemKind": "Dataset", "TotalCUs": 70.0}])
    coarse = pl.DataFrame(
        [DAY | {"ItemKind": "Dataset", "TotalCUs": 70.0, "Date": date(2026, 3, n)} for n in (1, 2)]
    )
    totals = read(coarse, fine).totals.sort("date")
    assert totals.select("item", "cu_seconds").rows() == [(None, 70), (ITEM, 70)]
    assert costs(coarse, fine.with_columns(TotalCUs=9.0)) == [70, 70], "the finer table is cut"


ITEMS = [("A", "x", "Dataset", 30.5), ("A", "y", "Dataset", 10.0), ("B", "z", "Dataset", 7.0)]
SUBTOTALS = [("A", "Итого", None, 40.5), ("B", "Итого", None, 7.0)]


@pytest.mark.parametrize(
    "rows",
    [
        [*ITEMS, ("合計", None, None, 47.5)],
        [("Razem", None, None, 47.5), *ITEMS],
        [*ITEMS, (None, None, None, 47.5), ("Zastosowane filtry", None, None, None)],
        [*ITEMS, *SUBTOTALS, ("Итого", None, None, 47.5)],
        [*ITEMS, *SUBTOTALS],
        [*ITEMS, ("合計", None, None, 900.0)],
    ],
)
def test_a_total_is_known_by_its_sum(rows):
    matrix = pl.DataFrame(rows, ["Workspace", "Item name", "Item kind", "CU (s)"], orient="row")
    assert costs(matrix) == [30.5, 10, 7]


@pytest.mark.parametrize("total", [[], [("Итого", None, None, 47.5)]])
def test_a_subtotal_may_name_as_much_as_its_rows(total):
    headers = ["Workspace", "Item name", "Item kind", "CU (s)"]
    matrix = pl.DataFrame([*ITEMS, *SUBTOTALS, *total], headers, orient="row")
    assert costs(matrix.drop("Item kind")) == [30.5, 10, 7]


def test_an_item_that_equals_the_others_together_is_no_total():
    rows = {"Workspace": ["A", "B", "C"], "Item name": list("xyz"), "CU (s)": [10.0, 5.0, 5.0]}
    assert costs(pl.DataFrame(rows)) == [10, 5, 5]
    assert costs(pl.DataFrame(rows).reverse().drop("Workspace")) == [5, 5, 10]


def test_the_total_of_a_timepoint_table_in_another_language(tmp_path):
    rows = [w.export_row(w.operation(n)) for n in range(2)]
    total = dict.fromkeys(rows[0]) | {"Workspace": "Łącznie", "Total CU (s)": 50.0}
    assert read(w.save_csv(tmp_path / "x.csv", [*rows, total])).operations.height == 2


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("is_one_file", [False, True])
def test_row_numbers_are_no_operation_ids(tmp_path, is_one_file, suffix):
    days = [work([day]).with_row_index("operation_id", offset=1) for day in range(3)]
    for number, rows in enumerate([pl.concat(days)] if is_one_file else days):
        getattr(rows, f"write_{suffix}")(tmp_path / f"{number}.{suffix}")
    result = replay(tmp_path, "F2")
    assert result.summary["operations"].item() == 30 and "row_number_ids" in codes(result)


def test_parquet_files_may_number_their_rows_with_a_prefix(tmp_path):
    numbers = pl.format("row-{}", pl.int_range(24))
    for day in range(2):
        rows = work([day], range(24)).with_columns(operation_id=numbers)
        rows.write_parquet(tmp_path / f"{day}.parquet")
    assert replay(tmp_path, "F2").summary["operations"].item() == 48


def test_numbers_that_name_the_slices_of_a_job_stay_ids(tmp_path):
    slices = [w.operation(begin=60 * n, seconds=60, operation_id=str(n // 3 + 1)) for n in range(9)]
    assert replay(w.save_csv(tmp_path / "x.csv", slices), "F8").summary["operations"].item() == 3


def test_exports_without_ids_may_overlap_exactly(tmp_path):
    rows = work(range(3)).with_columns(cu_seconds=pl.int_range(pl.len()) + 1.0)
    for first in (0, 8, 18):
        rows[first : first + 12].write_csv(tmp_path / f"{first}.csv")
    assert read(tmp_path).operations.sort("start")["cu_seconds"].equals(rows["cu_seconds"])


def test_older_tables_call_the_capacity_premium():
    rows = [{**DAY, "PremiumCapacityId": name, "sum_CU": 5.0} for name in "ab"]
    totals = read(pl.DataFrame(rows).drop("CapacityId"), columns={"cu_seconds": "sum_CU"}).totals
    assert totals["capacity"].to_list() == ["a", "b"]


def test_fuams_lists_give_names_skus_and_regions():
    usage = pl.DataFrame([DAY | {"ItemId": ITEM, "TotalCUs": 70.0, "ThrottlingInMin": 4}])
    lists = [
        {"CapacityId": w.CAPACITY, "displayName": "Main", "sku": "P1", "region": "North Europe"},
        {"CapacityId": None, "WorkspaceId": WORKSPACE.upper(), "WorkspaceName": "Sales"},
        {"CapacityId": None, "WorkspaceId": ITEM.replace("b", "c"), "WorkspaceName": "Sales"},
        {"WorkspaceId": WORKSPACE, "SemanticModelId": ITEM, "Name": "Ledger"},
        {"WorkspaceId": WORKSPACE, "ReportId": "r", "SemanticModelId": ITEM, "Name": "A report"},
    ]
    series = cu_detail([5.0], **{"Base capacity units": 64, "Capacity Id": pl.lit(w.CAPACITY)})
    sources = [usage, series, *(pl.DataFrame([row]) for row in lists)]
    totals = read(sources).totals.select("capacity", "workspace", "item", "throttling_minutes")
    assert totals.rows() == [("Main", "Sales", "Ledger", 4)]
    assert replay(sources).summary.select("sku", "total_cost").row(0) == ("P1", None)
    assert inspect(sources).today.select("sku", "region").row(0) == ("P1", "North Europe")


def test_usage_under_an_unknown_header_does_not_pass_for_a_list(refusal):
    row = {"WorkspaceId": WORKSPACE, "WorkspaceName": "Sales", "sum_CU": 5.0}
    assert "sum_CU" in refusal(pl.DataFrame([row]))


@pytest.mark.parametrize(("state", "retired"), [("Active", False), ("Suspended", True)])
def test_a_silent_capacity_that_the_app_lists_as_active_is_not_retired(state, retired):
    rows = [work(range(40), capacity="prod"), work([0], capacity="old")]
    listed = pl.DataFrame([{"Capacity name": "old", "Region": "West Europe", "State": state}])
    assert inspect(rows, listed).today["retired"].to_list() == [retired, False]


def test_item_history_summary_gives_sizes_and_no_usage():
    sizes = {"WindowStartTime": [at(0), at(2)], "BaseCapacityUnits": [4, 8], "Interactive": 9.0}
    summary = pl.DataFrame(sizes).rename("Item History Summary[{}]".format)
    inspection = inspect(work(range(4)), summary)
    assert inspection.timepoints == 0
    assert inspection.resizes["sku"].to_list() == ["F4", "F8"]


def test_livy_sessions_are_sent_to_their_command(tmp_path, refusal):
    path = w.save_json(tmp_path / "s.json", [{"livyId": "1", "state": "Succeeded"}])
    assert "`fabcore spark`" in refusal(path)


def test_the_apps_charts_join_into_one_series(rendered):
    timeline = replay(work([0], [9]).with_columns(cu_seconds=3000.0), "F2").timeline
    col, time = pl.col, pl.col("timepoint").alias("Timepoint")
    usage = {"100% in CU(s)": 60, "Interactive CU(s)": "interactive_cu_seconds"}
    charts = [
        timeline.select(time, **usage, **{"Background CU(s)": 0}),
        timeline.select(time, **{"Interactive delay %": col("interactive_delay_pct") / 100}),
        timeline.select(time, **{"Cumulative %": col("carryforward_cu_seconds") / 60}),
    ]
    carried = read(charts).series["carryforward_cu_seconds"]
    assert carried.to_list() == pytest.approx(timeline["carryforward_cu_seconds"].to_list())
    result = health(charts)
    figures = result.capacities.select("throttled_minutes", "peak_interactive_delay_pct").row(0)
    assert figures == pytest.approx((15, 250)) and "lacks some gauges" in rendered(result)
    assert health(charts[1]).capacities["state"].item() == "throttling"


@pytest.mark.parametrize(("peak", "state"), [(336, "unknown"), (120, "healthy")])
def test_a_sampled_chart_gives_peaks(rendered, peak, state):
    usage = {"100% in CU(s)": 240, "Interactive CU(s)": [24] * 9 + [peak], "Background CU(s)": 0}
    chart = pl.DataFrame({"Timepoint": [w.at(360 * n) for n in range(10)], **usage})
    result = health(chart)
    row = result.capacities.select("state", "peak_utilization_pct", "throttled_minutes").row(0)
    assert row == (state, pytest.approx(peak / 2.4), None)
    assert ("use peaked at 140%" in rendered(result)) == (state == "unknown")
    with pytest.raises(InputError, match="sampled chart"):
        replay(chart)


@pytest.mark.parametrize("header", ["State transition time", "Time"])
def test_system_events_alone_give_the_throttling(rendered, header):
    changes = (
        (9, "Overloaded", "InteractiveDelay"),
        (9.5, "Overloaded", "InteractiveRejectedAndSurgeProtectionActive"),
        (11, "Overloaded", "SurgeProtectionActive"),
        (12, "Active", "NotOverloaded"),
    )
    events = states(*((at(day, hour), *rest) for day in (0, 1) for hour, *rest in changes))
    result = health(events.rename({"State transition time": header}))
    stretches = [("interactive_delay", 30), ("interactive_rejection", 90), ("surge_protection", 60)]
    assert result.throttling.select("stage", "minutes").rows() == 2 * stretches
    assert "with 4 h of throttling" in rendered(result)
    assert health(events, hours=2).capacities["throttled_minutes"].item() == 60


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({"delay_seconds": 20.0}, "throttling"),
        ({"status": "Rejected"}, "interactive_rejection"),
        ({"status": "Rejected", "kind": "background"}, "background_rejection"),
        ({"status": "RejectedSurgeProtection", "kind": "background"}, "surge_protection"),
    ],
)
def test_recorded_throttling_outranks_a_replay_of_part_of_the_load(rendered, changes, state):
    rows = pl.DataFrame([w.operation(0), w.operation(1, seconds=30, **changes)])
    sized = rows.with_columns(sku=pl.lit("F64"))
    for result in (health(rows, "F64"), health(sized), health(sized, "F64")):
        assert result.capacities["state"].item() == state
        assert ("only a part of the load" in rendered(result)) == (state != "surge_protection")
    assert health(sized, "F128").capacities["state"].item() == "healthy"


def test_work_that_a_pause_turned_away_is_no_throttling():
    rows = pl.concat([work([0], status="Success"), work([1], [3], status="Rejected")])
    paused = states((at(0, 19), "Suspended"), (at(1, 7), "Active"))
    assert health([rows, paused], "F8").throttling.is_empty()


def test_times_in_notes_and_errors_are_the_admins(cli, tmp_path):
    cu_detail([5.0] * 60)[[0, 59]].write_csv(path := tmp_path / "s.csv")
    shown = cli("inspect", path, "--local-time", "Asia/Tokyo", "--verbose").stdout
    assert "from 2026-03-17 18:00:30 Asia/Tokyo" in shown and "00 UTC" not in shown
    telemetry = read(path)
    with fabcore.local_time("+02:00"):
        assert w.noted(telemetry, "11:00:30 UTC+02:00")


def test_summary_events_give_the_region_and_the_threshold(tmp_path):
    said = {"capacityRegion": "west us", "overageBillingLimitCapacityUnitsMs": 48 * 3_600_000}
    today = inspect(w.save_lines(tmp_path / "e.jsonl", [w.summary(0, **said)])).today
    assert today.select("region", "overage_cu_hours").row(0) == ("west us", 48)


def test_todays_threshold_does_not_reach_back_over_unpaid_throttling():
    gauge = [0.1] * 3000 + [1.5] * 100 + [0.1] * 100
    paid = pl.Series([0.0] * 3199 + [90.0])
    columns = {"Interactive delay %": pl.Series(gauge), "Processed overage": paid}
    series = cu_detail([240 * reading for reading in gauge], **columns)
    result = replay(series.with_columns(**{"Overage billing limit": 48}))
    assert result.summary["throttled_minutes"].item() >= 50


def test_recorded_gauges_outrank_a_replay_of_part_of_the_load():
    series = cu_detail([360.0] * 20, **{"Interactive delay %": 1.5})
    part = pl.DataFrame([w.operation(0), w.operation(1, begin=590)]).drop("delay_seconds", "status")
    result = replay([series, part], as_recorded=True)
    assert result.summary["throttled_minutes"].item() == 10
    assert "operations_incomplete" in codes(result)


def test_fuams_log_of_activities_names_nothing(tmp_path):
    pl.DataFrame([DAY | {"ItemId": ITEM, "TotalCUs": 70.0}]).write_parquet(
        tmp_path / "usage.parquet"
    )
    known = ("Status", "User", "Experience", "Domain", "State", "ItemKind", "CapacityName")
    log = {"Activity": "View", "WorkspaceId": WORKSPACE, "ItemId": ITEM, "ItemName": "Wrong"}
    pl.DataFrame([log | dict.fromkeys(known, "x")]).write_parquet(tmp_path / "log.parquet")
    assert read(tmp_path).totals["item"].item() == ITEM


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (("Active", "NotOverloaded"), "healthy"),
        (("Overloaded", "SurgeProtectionActive"), "surge_protection"),
        (("Overloaded", "SomethingNew"), "throttling"),
        (("Suspended", "ManuallyPaused"), "healthy"),
    ],
)
def test_any_system_events_give_a_state(change, state):
    result = health(states((at(0, 9), *change), (at(0, 10), "Active", "ManuallyResumed")))
    assert result.capacities["state"].item() == state and "no_usage" in codes(result)


@pytest.mark.parametrize("usage_timepoints", [0, 10])
@pytest.mark.parametrize(("every", "minutes"), [(1, 30), (12, None)])
def test_a_chart_of_gauges_counts_beyond_the_usage(usage_timepoints, every, minutes):
    times = [w.at(30 * n) for n in range(240)]
    gauge = [0.1] * 120 + [2.3] * 60 + [0.1] * 60
    chart = pl.DataFrame({"Timepoint": times, "Interactive delay %": gauge}).gather_every(every)
    usage = [cu_detail([24.0] * usage_timepoints)] if usage_timepoints else []
    row = health([chart, *usage]).capacities.row(0, named=True)
    assert (row["state"], row["peak_interactive_delay_pct"]) == ("throttling", pytest.approx(230))
    assert (row["throttled_minutes"] or None) == minutes


@pytest.mark.parametrize("source", ["list", "events"])
def test_a_deleted_capacity_is_retired_at_once(source):
    rows = [work(range(9), capacity="prod"), work(range(5), capacity="old")]
    if source == "list":
        deleted = pl.DataFrame([{"displayName": "old", "sku": "F8", "fuam_deleted": True}])
    else:
        deleted = states((at(5), "Deleted")).with_columns(capacity=pl.lit("old"))
    assert inspect(rows).today["retired"].to_list() == [False, False]
    assert inspect(rows, deleted).today["retired"].to_list() == [True, False]


def test_fuams_snapshots_do_not_bring_an_old_name_back(tmp_path):
    listed = {"WorkspaceId": WORKSPACE, "WorkspaceName": "Sales"}
    tables = {
        "usage": DAY | {"TotalCUs": 70.0},
        "workspaces": listed,
        "workspaces_history": listed | {"WorkspaceName": "Old", "Snapshot_Date": DAY["Date"]},
    }
    for name, row in tables.items():
        pl.DataFrame([row]).write_parquet(tmp_path / f"{name}.parquet")
    assert read(tmp_path).totals["workspace"].item() == "Sales"


def test_a_state_that_is_not_known_is_named():
    assert "state_unknown" in codes(health(states((at(0), "Überlastet", "InteractiveDelay"))))


def daily(**columns):
    days = {"Date": [at(0), at(1)], "CapacityId": w.CAPACITY, "ItemId": ITEM, "TotalCUs": 70.0}
    return pl.DataFrame(days | columns)


@pytest.mark.parametrize(
    ("delayed", "rejected", "state", "minutes"),
    [(0, 0, "healthy", 0), (4, 0, "throttling", None), (4, 2, "interactive_rejection", None)],
)
def test_daily_totals_record_throttling(rendered, delayed, rejected, state, minutes):
    totals = daily(ThrottlingInMin=[delayed, 0], RejectedOperationCount=[rejected, 0])
    for result in (health(totals), health([totals, work([0, 1])], "F8")):
        assert result.capacities["state", "throttled_minutes"].row(0) == (state, minutes)
        assert ("not when or in which stage" in rendered(result)) == bool(delayed)
    assert health(totals, hours=24).capacities["state"].item() == "healthy"
    what_if = {"sku": "F8", "overage": {"threshold_pct": 25}}
    assert health(totals, what_if).capacities["state"].item() == "unknown"


def test_totals_without_a_date_or_without_throttling():
    matrix = pl.DataFrame({"Item name": ["x"], "CU (s)": 5.0, "Throttling (min)": 2})
    assert health(matrix, hours=24).capacities["state"].item() == "throttling"
    with pytest.raises(InputError, match="totals do not say when"):
        health(daily())


@pytest.mark.parametrize(("column", "every"), [("Background rejection %", 1), ("Cumulative %", 40)])
def test_a_chart_of_another_reading_does_not_show_health(column, every):
    chart = pl.DataFrame({"Timepoint": [w.at(30 * every * n) for n in range(30)], column: 0.4})
    assert health(chart).capacities["state", "throttled_minutes"].row(0) == ("unknown", None)


def test_a_scenarios_surge_protection_is_not_healthy():
    rows = work([0], [8]).with_columns(kind=pl.lit("background"), cu_seconds=0.6 * 2 * 86_400)
    surge = {"rejection_pct": 50, "recovery_pct": 40}
    result = health(rows, {"sku": "F2", "surge_protection": surge})
    assert result.capacities["state", "throttled_minutes"].row(0) == ("surge_protection", 0)


def spread(rows, **columns):
    """Return the same usage, split in two by further columns."""
    halves = rows.with_columns(pl.col("TotalCUs") / 2)
    return pl.concat(
        halves.with_columns(**{k: pl.lit(v[n]) for k, v in columns.items()}) for n in (0, 1)
    )


@pytest.mark.parametrize(
    "other",
    [
        spread(daily(), Hour=(1, 2)),
        spread(daily(), Experience=("AS", "Spark")),
        spread(daily(), **{"Billing type": ("Billable", "Both")}),
        daily().drop("ItemId"),
        daily(OperationName="Query").drop("ItemId", "CapacityId"),
        daily(TotalCUs=9.0).rename({"TotalCUs": "CU (s)"}),
        daily().rename({"TotalCUs": "cu_seconds"}),
    ],
)
def test_no_other_table_of_the_same_days_adds_to_their_usage_or_cuts_it(other):
    assert sum(costs(daily(), other)) == sum(costs(other, daily())) == 140


def test_subtotals_of_days_and_of_items_are_left_out():
    rows = [("2026-03-02", "A", "x", "Query", 10.0), ("2026-03-02", "A", "x", "Refresh", 20.0)]
    sums = [("2026-03-02", "A", "x", None, 30.0), ("2026-03-02", "Summe", None, None, 30.0)]
    headers = ["Date", "Workspace", "Item name", "Operation", "CU (s)"]
    assert costs(pl.DataFrame(rows + sums, headers, orient="row")) == [10, 20]
    unnamed = [rows[0], ("2026-03-02", "B", None, None, 10.0)]
    assert costs(pl.DataFrame(unnamed, headers, orient="row")) == [10, 10]


@pytest.mark.parametrize("form", ["row-{}", "{}.0"])
def test_rows_may_be_numbered_in_any_form(tmp_path, form):
    for day in range(4):
        rows = work([day], range(24)).with_columns(operation_id=pl.format(form, pl.int_range(24)))
        rows.write_csv(path := tmp_path / f"{day}.csv")
        fabcore.ingest(path, tmp_path / "_history")
    for source in (tmp_path, tmp_path / "_history"):
        assert replay(source, "F2").summary["operations"].item() == 96


def test_gauges_that_overage_cleared_turned_no_work_away():
    gauges = {f"{name} %": 1.25 for name in ("Interactive delay", "Interactive rejection")}
    paid = {"Processed overage": 60.0, "Overage billing limit": 48, "Background rejection %": 0.5}
    series = cu_detail([300.0] * 40, **gauges, **paid)
    assert "rejected_work_missing" not in codes(replay(series))
    assert "rejected_work_missing" in codes(replay(series.drop("Processed overage")))
    assert "overage_paid" in codes(health(series))
