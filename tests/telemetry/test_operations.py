"""The traps of each format of operations, and that nothing counts twice."""

import json

import polars as pl
import pytest

from fabcore import InputError, read
from tests.telemetry import writers as w

OPS = [w.operation(n) for n in range(4)]


def costs(telemetry):
    return sorted(telemetry.operations["cu_seconds"])


def spark_slices(op, count):
    began = op["start"].isoformat()
    return [
        w.event(
            op | {"start": w.at(60 * n), "end": w.at(60 * n + 60)},
            f"slice{n}",
            operationStartTime=began,
            status="InProgress",
        )
        for n in range(count)
    ]


def test_duplicate_events_and_copies_that_disagree(tmp_path):
    events = [*map(w.event, OPS), w.event(OPS[0]), w.event(OPS[1], capacityUnitMs=1)]
    telemetry = read(w.save_lines(tmp_path / "e.jsonl", events))
    w.assert_operations(telemetry, OPS)
    assert w.noted(telemetry, "2 duplicate events")
    assert w.noted(telemetry, "copies of 1 event disagree")


def test_events_without_their_id_are_known_by_content(tmp_path):
    first = w.save_lines(tmp_path / "a.jsonl", map(w.event, OPS[:3]))
    second = w.save_csv(tmp_path / "b.csv", [w.event(op)["data"] for op in OPS[1:]])
    w.assert_operations(read(first, second), OPS)


def test_spark_slices_stay_and_end_at_their_consumption_time(tmp_path):
    found = read(w.save_lines(tmp_path / "e.jsonl", spark_slices(OPS[0], 3))).operations
    assert found.select("start", "end").rows() == [(w.at(s), w.at(s + 60)) for s in (0, 60, 120)]


def test_unbilled_and_on_demand_events_stay_as_rows(tmp_path):
    events = [
        w.event(OPS[0], releaseType="Preview"),
        w.event(OPS[1], billingMode="OnDemand"),
        w.event(OPS[2], billingMode=None),
    ]
    telemetry = read(w.save_lines(tmp_path / "e.jsonl", events))
    found = telemetry.operations.select("billable", "billing_mode").rows()
    assert found == [(False, "Capacity"), (True, "OnDemand"), (True, None)]
    assert w.noted(telemetry, "1 event with no known billingMode")


def test_ids_stand_in_for_missing_names(tmp_path):
    event = w.event(OPS[0], workspaceName="", workspaceId="w1", itemId="i1", isVirtualItemName=True)
    found = read(w.save_lines(tmp_path / "e.jsonl", [event])).operations
    assert found.select("workspace", "item").row(0) == ("w1", "i1")


@pytest.mark.parametrize("save", [w.save_lines, w.save_json])
def test_types_may_share_a_table(tmp_path, save):
    other = {"type": "Microsoft.Fabric.ItemCreateSucceeded", "id": "x", "data": {"itemName": "n"}}
    events = [w.event(w.operation(n)) for n in range(200)]
    events[77:77] = [w.summary(0), w.state(600, "Suspended"), other]
    telemetry = read(save(tmp_path / "e.json", events))
    assert [len(t) for t in (telemetry.operations, telemetry.series, telemetry.pauses)] == [
        200,
        1,
        1,
    ]
    assert w.noted(telemetry, "Left out 1 event")


@pytest.mark.parametrize("ids", [True, False])
def test_exports_repeat_an_operation_as_it_grows(tmp_path, ids):
    def export(name, *ops):
        hide = {} if ids else {"Operation ID": None}
        return w.save_csv(tmp_path / name, [w.export_row(op, **hide) for op in ops])

    twin = OPS[0] | {"operation_id": "twin", "cu_seconds": 3.0}
    running = OPS[1] | {"cu_seconds": 1.0, "end": OPS[1]["start"], "status": "InProgress"}
    telemetry = read(export("a.csv", OPS[0], twin, running), export("b.csv", twin, *OPS))
    assert costs(telemetry) == [3, 24.5, 25.5, 26.5, 27.5]
    assert w.noted(telemetry, "Counted 3 rows once")


def test_exports_pasted_into_one_file(tmp_path, text_file):
    rows = [w.export_row(op, **{"Operation ID": None}) for op in OPS]
    texts = [w.save_csv(tmp_path / "part", part).read_bytes() for part in (rows[:3], rows[1:])]
    assert len(read(text_file(b"".join(texts))).operations) == 4


def test_an_export_without_ids_matches_other_sources(tmp_path):
    rows = [w.export_row(op, **{"Operation ID": None}) for op in OPS]
    export = w.save_csv(tmp_path / "x.csv", rows)
    events = w.save_lines(tmp_path / "e.jsonl", map(w.event, OPS[:2]))
    with_ids = w.save_csv(tmp_path / "y.csv", [w.export_row(OPS[3])])
    assert costs(read(export, events, with_ids)) == [24.5, 25.5, 26.5, 27.5]


def test_events_win_over_every_other_format(tmp_path):
    w.save_lines(tmp_path / "e.jsonl", spark_slices(OPS[0], 2))
    w.save_csv(tmp_path / "x.csv", [w.export_row(OPS[0] | {"cu_seconds": 99.0})])
    shouted = OPS[0] | {"operation_id": OPS[0]["operation_id"].upper()}
    w.save_json(tmp_path / "r.json", w.reply([w.dax_row(shouted), w.dax_row(OPS[1])]))
    w.save_csv(tmp_path / "own.csv", [OPS[0]])
    telemetry = read(tmp_path)
    assert costs(telemetry) == [24.5, 24.5, 25.5]
    assert set(telemetry.operations["capacity"]) == {w.CAPACITY}


def test_own_rows_with_one_id_and_start_count_once(tmp_path):
    first = w.save_csv(tmp_path / "a.csv", [OPS[0], OPS[0], OPS[1]])
    second = w.save_csv(tmp_path / "b.csv", [OPS[0], OPS[1] | {"end": w.at(900)}])
    assert len(read(first).operations) == 2
    assert len(read(first, second).operations) == 2


def test_a_table_without_ids_saved_in_two_formats(tmp_path, refusal):
    rows = [{name: op[name] for name in ("start", "end", "kind", "cu_seconds")} for op in OPS]
    first = w.save_csv(tmp_path / "a.csv", rows)
    assert len(read(first, w.save_lines(tmp_path / "a.jsonl", rows[::-1])).operations) == 4
    assert len(read(first, w.save_lines(tmp_path / "b.jsonl", rows[:2])).operations) == 4
    more = [*rows[2:], rows[0] | {"start": w.at(99), "end": w.at(99)}]
    assert len(read(first, w.save_lines(tmp_path / "c.jsonl", more)).operations) == 5
    message = refusal(
        first, w.save_lines(tmp_path / "c.jsonl", [*more[:1], more[1] | {"cu_seconds": 1}, more[2]])
    )
    assert "a.csv, row 4" in message and "c.jsonl, row 1" in message and "operation_id" in message


def test_one_timepoint_table_is_half_the_picture():
    assert w.noted(read(pl.DataFrame(map(w.export_row, OPS))), "no background operations")


def test_a_file_or_its_copy_counts_once(tmp_path):
    rows = [{name: op[name] for name in ("start", "end", "kind", "cu_seconds")} for op in OPS]
    files = [w.save_csv(tmp_path / name, rows) for name in ("a.csv", "a (1).csv")]
    telemetry = read(files, files[0])
    assert len(telemetry.operations) == 4
    assert w.noted(telemetry, "2 exact repeats")


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"Timepoint CU (s)": 24.5 / 128}, "interactive"),
        ({"Timepoint CU (s)": 0.01}, "background"),
        ({"Timepoint CU (s)": 0.0}, "interactive"),
        ({"Timepoint CU (s)": 0.0, "Operation": "Dataset Scheduled Refresh"}, "background"),
        ({"Smoothing start": w.at(600), "Smoothing end": w.at(87_000)}, "background"),
    ],
)
def test_an_exports_kind(tmp_path, changes, kind):
    path = w.save_csv(tmp_path / "x.csv", [w.export_row(OPS[0], **changes)])
    assert read(path).operations["kind"].item() == kind


def test_a_kind_that_nothing_shows(tmp_path, refusal):
    row = w.export_row(OPS[0] | {"item_kind": "New", "operation": "Novel", "cu_seconds": 0.0})
    assert "Smoothing start" in refusal(w.save_csv(tmp_path / "x.csv", [row]))
    path = w.save_csv(tmp_path / "y.csv", [row, w.export_row(OPS[1] | {"kind": "background"})])
    assert set(read(path).operations["kind"]) == {"background"}


def test_a_workbooks_total_footer_and_cut(tmp_path):
    below = [
        ["Total", *[None] * 7, 104.0],
        [],
        ["Applied filters:\nTimepoint is 3/17/2026 9:40:00 AM"],
        ["Exported data exceeded the allowed volume. Some data may have been omitted."],
    ]
    telemetry = read(w.save_xlsx(tmp_path / "x.xlsx", list(map(w.export_row, OPS)), below=below))
    w.assert_operations(telemetry, OPS)
    assert w.noted(telemetry, "1 total row")
    assert w.noted(telemetry, "looks cut")


def test_an_export_at_its_row_cap():
    row = pl.DataFrame([w.export_row(OPS[0])]).drop("Operation ID")
    rows = row[[0] * 30_000].with_columns(pl.int_range(pl.len()).cast(pl.String).alias("User"))
    assert w.noted(read(rows), "looks cut")
    assert not w.noted(read(rows[:29_000]), "looks cut")


def test_a_partial_reply(tmp_path):
    error = {"code": "DaxByteCountExceeded", "message": "More than 15 MB"}
    telemetry = read(w.save_json(tmp_path / "r.json", w.reply([w.dax_row(OPS[0])], error=error)))
    assert w.noted(telemetry, "More than 15 MB")


def test_a_query_copied_from_the_report(tmp_path):
    rows = [w.dax_row(op) | {"[IsGrandTotalRowTotal]": False} for op in OPS]
    for row in rows:
        row["[SumTotal_CU__s_]"] = row.pop("Timepoint Interactive Detail[Total CU (s)]")
    total = {"[IsGrandTotalRowTotal]": True, "[SumTotal_CU__s_]": 104.0}
    w.assert_operations(read(w.save_json(tmp_path / "r.json", w.reply([total, *rows]))), OPS)


def test_replies_saved_one_to_a_line(tmp_path):
    replies = [w.reply(list(map(w.dax_row, ops))) for ops in (OPS[:3], [], OPS[2:])]
    w.assert_operations(read(w.save_lines(tmp_path / "r.jsonl", replies)), OPS)


def test_item_history_is_joined_with_its_main_table(tmp_path, refusal):
    detail, main = w.history_rows(OPS[0] | {"kind": "background"}, count=3)
    details = w.save_json(tmp_path / "a.json", w.reply([detail]))
    assert "Item History Main" in refusal(details)
    found = read(details, w.save_json(tmp_path / "b.json", w.reply([main]))).operations
    assert found.select("kind", "item", "count").row(0) == ("background", "Ledger, monthly", 3)


def test_item_historys_throttling_in_milliseconds():
    row = w.history_row(OPS[0] | {"delay_seconds": 20_000.0}, count=2)
    assert read(pl.DataFrame([row])).operations["delay_seconds"].item() == 20


def test_overlapping_pulls_of_item_history():
    pulls = [pl.DataFrame(map(w.history_row, ops)) for ops in (OPS[:3], OPS[1:])]
    assert costs(read(pulls)) == [24.5, 25.5, 26.5, 27.5]


@pytest.mark.parametrize("name", ["Ledger, monthly", "Its former name"])
def test_item_history_fills_the_time_before_the_events(tmp_path, name):
    earlier = w.operation(9, begin=-3600)
    summed = OPS[0] | {"cu_seconds": 104.0, "item": name}
    history = pl.DataFrame([w.history_row(earlier), w.history_row(summed, count=4)])
    events = w.save_lines(tmp_path / "e.jsonl", map(w.event, OPS))
    assert costs(read(history, events)) == [24.5, 25.5, 26.5, 27.5, 33.5]


def test_item_history_wins_where_it_has_more(tmp_path):
    session = pl.DataFrame([w.history_row(OPS[0] | {"cu_seconds": 73.5})])
    late_slices = w.save_lines(tmp_path / "e.jsonl", spark_slices(OPS[0], 3)[1:])
    assert costs(read(session, late_slices)) == [73.5]


def test_rows_without_a_capacity_cannot_choose_between_two(tmp_path, refusal):
    events = [w.event(OPS[0]), w.event(OPS[1], capacityId="other")]
    export = w.save_csv(tmp_path / "x.csv", [w.export_row(OPS[2])])
    assert "name no capacity" in refusal(w.save_lines(tmp_path / "e.jsonl", events), export)


def test_a_capacitys_id_has_one_spelling(tmp_path):
    events = [w.event(OPS[0]), w.summary(0, capacityId=w.CAPACITY.upper())]
    assert read(w.save_lines(tmp_path / "e.jsonl", events)).series["capacity"].item() == w.CAPACITY


def test_own_column_names(tmp_path, refusal):
    rows = [{"From": w.T0, "end": w.at(5), "kind": "Background", "My cost": 2.5, "cu_seconds": 9}]
    columns = {"start": "from", "cu_seconds": "My cost"}
    for path in (w.save_csv(tmp_path / "o.csv", rows), w.save_lines(tmp_path / "o.jsonl", rows)):
        assert costs(read(path, columns=columns)) == [2.5]
    assert '"Mi cost"' in refusal(path, columns=columns | {"cu_seconds": "Mi cost"})
    assert 'Did you mean "cu_seconds"' in refusal(path, columns={"cu_second": "My cost"})


def test_totals_are_read_once_and_not_replayed(tmp_path):
    matrix = [{"Workspace": "Total", "Item name": "i", "CU (s)": 7.5, "Billing type": "Both"}]
    daily = [
        {"Date": w.at(86_400 * n), "WorkspaceId": "w", "ItemId": "i", "TotalCUs": 2.5}
        for n in range(3)
    ]
    alone = w.save_xlsx(tmp_path / "m.xlsx", matrix, below=[["Total", None, 7.5]])
    assert read(alone).totals.select("date", "workspace").rows() == [(None, "Total")]
    telemetry = read(alone, pl.DataFrame(daily[:2]), pl.DataFrame(daily[1:]))
    assert telemetry.totals["cu_seconds"].to_list() == [2.5] * 3
    with pytest.raises(InputError, match="export capacity operation events"):
        telemetry.require_replayable()


def test_loose_quoting(text_file):
    row = f'{w.T0}, {w.T0}, background, 1.5, "a, b", 5" disk'
    path = text_file(f"start, end, kind, cu_seconds, item, workspace\n{row}\n{row}\n")
    assert read(path).operations.select("item", "workspace").rows() == [("a, b", '5" disk')] * 2


def test_events_in_a_pandas_frame_of_objects():
    pandas = pytest.importorskip("pandas")
    events = json.loads(json.dumps([w.event(op) for op in OPS]))
    events[1]["data"]["capacityUnitMs"] = "25500"
    w.assert_operations(read(pandas.DataFrame(events)), OPS)


def test_an_event_id_wins_over_a_row_number(tmp_path):
    rows = [{"id": 0, "event_id": f"e{n}"} | w.event(op)["data"] for n, op in enumerate(OPS)]
    again = rows[0] | {"id": 1}
    w.assert_operations(read(w.save_csv(tmp_path / "e.csv", [*rows, again])), OPS)


@pytest.mark.parametrize(
    "changes",
    [
        {"consumptionStartTime": w.at(24), "throttlingDelayMs": 20_000},
        {"operationStartTime": w.at(-0.3), "consumptionStartTime": w.at(3.7)},
        {"isVirtualItemName": True, "itemId": "i1"},
        {"identityValue": "an-object-id"},
    ],
    ids=["delayed", "rounded", "placeholder", "user"],
)
def test_an_export_without_ids_is_refused_beside_an_event_that_reads_differently(tmp_path, changes):
    events = w.save_lines(tmp_path / "e.jsonl", [w.event(OPS[0], **changes)])
    other = OPS[0] | {"item": "Other", "cu_seconds": 99.0}
    export = pl.DataFrame(map(w.export_row, [OPS[0], other])).drop("Operation ID")
    with pytest.raises(InputError, match=r"e\.jsonl, row 1.*Operation ID"):
        read(events, export)


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(("first", "last"), [(0, 3), (1, 3), (0, 2), (1, 2)])
def test_a_session_s_total_adds_what_the_events_lack(tmp_path, first, last, ids):
    session = w.operation(kind="background", seconds=180)
    events = w.save_lines(tmp_path / "e.jsonl", spark_slices(session, 3)[first:last])
    export = pl.DataFrame([w.export_row(session | {"cu_seconds": 73.5})])
    found = read(events, export if ids else export.drop("Operation ID")).operations
    assert found["cu_seconds"].sum() == 73.5
    assert (found["start"].min(), found["end"].max()) == (session["start"], session["end"])


def test_own_slices_and_events_of_one_session_add_up_once(tmp_path):
    events = spark_slices(OPS[0], 8)
    own = read(w.save_lines(tmp_path / "early.jsonl", events[:5])).operations
    late = w.save_lines(tmp_path / "late.jsonl", events[3:])
    assert costs(read(own, late)) == [24.5] * 8
    assert costs(read(own, read(late).operations)) == [24.5] * 8


@pytest.mark.parametrize("save", [w.save_csv, w.save_parquet])
@pytest.mark.parametrize(
    "other",
    [w.operation(begin=3600, seconds=600), w.operation(begin=100, seconds=60, cu_seconds=2.0)],
    ids=["in another zone", "a slice beside its total"],
)
def test_one_id_in_rows_that_are_neither_copies_nor_slices(tmp_path, refusal, save, other):
    message = refusal(
        save(tmp_path / "a", [w.operation(seconds=600)]), save(tmp_path / "b", [other])
    )
    assert "a, row" in message and "b, row" in message and "time zone" in message


def test_a_table_s_own_row_numbers_are_no_event_ids(tmp_path):
    for name, ops in (("mon", OPS[:3]), ("tue", OPS[2:])):
        w.save_lines(tmp_path / name, [w.event(op)["data"] | {"id": n} for n, op in enumerate(ops)])
    w.assert_operations(read(tmp_path), OPS)


@pytest.mark.parametrize(("numbers", "count"), [((1, 2, 3), 3), ((0, 0, 1), 2), ((7, 7, 7), 1)])
def test_equal_events_with_one_number_are_copies(tmp_path, numbers, count):
    data = w.event(OPS[0])["data"] | {"operationId": None}
    path = w.save_lines(tmp_path / "a.jsonl", [data | {"id": n} for n in numbers])
    assert read(path).operations.height == count


def test_mapped_columns_of_a_table_with_a_row_per_timepoint(tmp_path):
    row = {"From": w.T0, "To": w.at(25), "Type": "interactive", "Cost": 500.0, "Throttling": 20}
    rows = [row | {"TimepointCUs": 50.0, "Timepoint": w.at(30 * n)} for n in range(10)]
    columns = {"start": "From", "end": "To", "kind": "Type", "cu_seconds": "Cost"}
    found = read(w.save_csv(tmp_path / "a.csv", rows), columns=columns).operations
    assert found.select("cu_seconds", "delay_seconds").rows() == [(500, 20)]


def test_a_table_saved_with_and_without_its_ids(tmp_path):
    table = pl.DataFrame(OPS)
    whole = w.save_csv(tmp_path / "a.csv", OPS)
    w.assert_operations(read(table.drop("operation_id"), whole), OPS)
    w.assert_operations(read(table.drop("operation_id")[:2], whole), OPS)


def test_a_matrixs_total_row_may_have_a_billing_type(text_file):
    header = "Workspace,Item kind,Item name,CU (s),Duration (s),Users,Billing type"
    rows = ["Total,Dataset,Ledger,5,1,2,Both", "Total,,,5,1,2,Both"]
    telemetry = read(text_file("\n".join([header, *rows])))
    assert telemetry.totals.select("item", "cu_seconds").rows() == [("Ledger", 5)]
    assert w.noted(telemetry, "1 total row")


def test_the_chargeback_table_takes_its_domains_names(tmp_path):
    usage = [
        {"Date": "2026-03-17", "Item Id": key, "CU (s)": 5, "Domain unique key": key}
        for key in "ab"
    ]
    domains = [{"Domains[Domain unique key]": "a", "Domains[Domain]": "Finance"}]
    totals = read(w.save_json(tmp_path / "c.json", w.reply(usage, domains))).totals
    assert totals.select("item", "domain").rows() == [("a", "Finance"), ("b", None)]


def test_a_reply_of_an_unknown_table_is_refused_by_its_columns(tmp_path, refusal):
    path = w.save_json(tmp_path / "r.json", w.reply([{"Dates[Day]": 1, "Dates[Week]": 2}]))
    assert '"Dates[Day]" and "Dates[Week]"' in refusal(path)


def test_a_later_pull_of_item_history_replaces_a_running_row():
    running = w.operation(seconds=60, status="InProgress", cu_seconds=10.0)
    finished = w.operation(seconds=600, cu_seconds=100.0)

    def pull(*ops):
        return pl.DataFrame(map(w.history_row, ops))

    assert costs(read(pull(running), pull(finished))) == [100]
    assert costs(read(pull(running, finished), pull(running, finished))) == [10, 100]


def test_a_key_after_a_null_is_not_read_as_its_value(tmp_path):
    row = {"start": "2026-03-02T00:00:00Z", "end": "2026-03-02T00:00:01Z", "kind": "background"}
    rows = [{**row, "workspace": "Sales", "cu_seconds": 1}] * 200
    rows[100] = {**row, "workspace": None, "isVirtual": False, "cu_seconds": 1}
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    names = read(tmp_path / "a.jsonl").operations["workspace"]
    assert names.to_list() == [each["workspace"] for each in rows]
