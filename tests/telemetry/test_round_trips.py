"""Random operations, written in each format and form, read back the same."""

import json
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabcore import read
from fabcore._files import bounds
from fabcore._util.output import write_table
from tests.telemetry import writers as w

names = st.sampled_from(
    [
        "Previsión",
        "Ledger, monthly",
        'The "big" one; v2',
        "Total",
        "Müller's",
        "a\\b",
        "2024",
        "NA",
        "None",
        "x\ny",
    ]
)


@st.composite
def operations(draw):
    return [
        w.operation(
            number,
            begin=draw(st.integers(0, 5 * 86_400)),
            seconds=draw(st.integers(0, 4000)),
            kind=draw(st.sampled_from(["interactive", "background"])),
            cu_seconds=draw(st.integers(10, 10**10)) / 1000,
            workspace=draw(names),
            item=draw(names),
            delay_seconds=draw(st.sampled_from([0.0, 20.0])),
        )
        for number in range(draw(st.integers(1, 12)))
    ]


forms = st.builds(
    lambda marks, **more: w.Form(decimal=marks[0], thousands=marks[1:], **more),
    st.sampled_from([".", ".,", ",", ",.", ",\xa0", ".'"]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    case=st.sampled_from([str, str.upper, str.lower]),
    title=st.booleans(),
    empty_rows=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n"]),
    time=st.sampled_from(w.TIME_SPELLINGS),
    offset_hours=st.sampled_from([None, 5.5, -8]),
    zipped=st.booleans(),
)
few = settings(max_examples=12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trips")


@pytest.mark.parametrize("row_of", [dict, w.export_row])
@given(operations(), forms)
def test_tables_as_text(folder, row_of, ops, form):
    w.assert_operations(read(w.save_csv(folder / "t.csv", list(map(row_of, ops)), form)), ops)


@pytest.mark.parametrize("row_of", [dict, w.export_row])
@few
@given(operations(), forms)
def test_tables_as_workbooks(folder, row_of, ops, form):
    w.assert_operations(read(w.save_xlsx(folder / "t.xlsx", list(map(row_of, ops)), form)), ops)


@pytest.mark.parametrize("shape", w.EVENT_SHAPES)
@settings(max_examples=6)
@given(operations(), forms)
def test_events_in_every_shape_and_container(folder, shape, ops, form):
    rows = [w.EVENT_SHAPES[shape](w.event(op)) for op in [*ops, ops[0]]]
    for path in (
        w.save_lines(folder / "e.jsonl", rows),
        w.save_json(folder / "e.json", rows),
        w.save_csv(folder / "e.csv", rows, form),
        w.save_parquet(folder / "e.parquet", rows),
    ):
        w.assert_operations(read(path), ops)


@given(operations(), st.randoms(use_true_random=False), st.booleans())
def test_cutting_lines_agrees_with_parsing_them(folder, ops, random, compact):
    lines = []
    for op in ops * 3:
        extra = random.choice([{}, {}, {"domain_x": None}, {"tags": [{"status": "x"}, 1]}])
        event = w.event(op, f"e{len(lines)}", **extra)
        if random.random() < 0.2:
            event["data"] = dict(reversed(event["data"].items()))
        if random.random() < 0.2:
            event["data"]["capacityUnitMs"] = str(event["data"]["capacityUnitMs"])
        separators = (",", ":") if compact else None
        lines.append(json.dumps(event, separators=separators, ensure_ascii=compact))
        lines += [""] * (random.random() < 0.1)
    path = folder / "mixed.jsonl"
    path.write_bytes(random.choice(["\n", "\r\n"]).join(lines).encode())
    w.assert_operations(read(path), ops * 3)


@few
@given(operations(), forms)
def test_blocks_may_end_anywhere(folder, ops, form):
    ops = [op | {"operation_id": f"id{n}"} for n, op in enumerate(ops * 8)]
    path = w.save_csv(folder / "long.csv", ops, replace(form, title=False))
    with mock.patch.multiple(bounds, BLOCK_BYTES=3000, CHUNK_ROWS=5):
        w.assert_operations(read(path), ops)


@pytest.mark.parametrize("older", [False, True])
@few
@given(operations())
def test_dax_replies(folder, older, ops):
    kinds = ("interactive", "background")
    tables = [[w.dax_row(op, older) for op in ops if op["kind"] == kind] for kind in kinds]
    w.assert_operations(read(w.save_json(folder / "r.json", w.reply(*tables))), ops, ordered=False)


@few
@given(operations(), forms, st.integers(1, 50))
def test_item_history(folder, ops, form, count):
    path = w.save_csv(folder / "h.csv", [w.history_row(op, count) for op in ops], form)
    for op in ops:
        del op["user"], op["operation_id"]
        op.update(start=op["start"].replace(second=0), count=count)
    w.assert_operations(read(path), ops)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "json"])
@few
@given(operations(), st.sampled_from(["=1+1", "'=x", "-5 stars", "'quoted", "@home"]))
def test_own_output(folder, suffix, ops, name):
    ops[0]["item"] = name
    write_table(read(w.save_parquet(folder / "in.parquet", ops)).operations, folder / f"o.{suffix}")
    w.assert_operations(read(folder / f"o.{suffix}"), ops)


SERIES_ROWS = {
    "own": lambda time, i, b: {
        "timepoint": time,
        "sku": "f8",
        "interactive_cu_seconds": i,
        "background_cu_seconds": b,
    },
    "chart": lambda time, i, b: {
        "Timepoint": time,
        "100% in CU(s)": 240,
        "Interactive CU(s)": i or None,
        "Background CU(s)": b,
    },
    "model": lambda time, i, b: {
        "CU Detail[Window start time]": time,
        "CU Detail[Base capacity units]": 8,
        "CU Detail[Interactive]": i or None,
        "CU Detail[Background]": b,
    },
    "fuam": lambda time, i, b: {
        "TimePoint": time,
        "SKUCUByTimePoint": 240,
        "InteractivePercentage": i / 240,
        "BackgroundPercentage": b / 240,
    },
}


@pytest.mark.parametrize("source", SERIES_ROWS)
@few
@given(
    st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 900)), min_size=2, max_size=9), forms
)
def test_series(folder, source, usage, form):
    rows = [(w.at(30 * n), i / 100, b / 100) for n, (i, b) in enumerate(usage)]
    written = [SERIES_ROWS[source](*row) for row in reversed(rows)]
    for path in (
        w.save_csv(folder / "s.csv", written, form),
        w.save_xlsx(folder / "s.xlsx", written),
    ):
        series = read(path).series
        assert series["timepoint"].to_list() == [row[0] for row in rows]
        assert set(series["base_cu"]) == {8}
        for position, name in enumerate(("interactive_cu_seconds", "background_cu_seconds"), 1):
            assert series[name].to_list() == pytest.approx([r[position] for r in rows], abs=1e-6)


@pytest.mark.parametrize(
    "usual", ['"status": {}', '"status": "Success", "status": null'], ids=["object", "twice"]
)
def test_a_field_may_be_an_object_or_come_twice(text_file, usual):
    fields = [usual, usual, usual.replace("{}", "7").replace("null", "7")]
    lines = (
        json.dumps(w.event(w.operation(n))).replace('"status": "Success"', field)
        for n, field in enumerate(fields)
    )
    found = read(text_file("\n".join(lines), "e.jsonl")).operations
    assert found["status"].to_list() == [None, None, "7"]
