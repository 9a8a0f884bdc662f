"""Each refusal names the file, the row, the column and the value."""

import gzip
import zipfile
from datetime import timedelta
from unittest import mock

import polars as pl
import pytest
import xlsxwriter

from fabcore import InputError, read
from fabcore._files import bounds
from fabcore.telemetry import load
from tests.telemetry import writers as w

GOOD = w.operation(smoothing_start=w.at(30), smoothing_end=w.at(330), sku="F8", count=1)
BAD = [
    ("cu_seconds", float("nan"), "nan"),
    ("cu_seconds", float("inf"), "inf"),
    ("cu_seconds", -1.0, "-1"),
    ("cu_seconds", 2e12, "limit"),
    ("cu_seconds", None, "nothing"),
    ("start", None, "nothing"),
    ("start", w.T0.replace(year=1969), "1969"),
    ("end", w.T0.replace(year=2200), "2200"),
    ("end", w.at(-1), "08:59:59"),
    ("kind", "batch", "batch"),
    ("kind", None, "nothing"),
    ("sku", "F3", "f3"),
    ("count", 0, "0"),
    ("count", 2**32, "4294967296"),
    ("delay_seconds", -20.0, "-20"),
    ("smoothing_end", w.at(0), "before it opens"),
    ("smoothing_end", w.at(49 * 3600), "48 hours"),
]


@pytest.mark.parametrize("save", [w.save_csv, w.save_parquet])
@pytest.mark.parametrize(("column", "value", "shown"), BAD)
def test_bad_values(tmp_path, refusal, save, column, value, shown):
    message = refusal(save(tmp_path / "ops", [GOOD, GOOD | {column: value}]))
    row = 3 if save is w.save_csv else 2
    assert message.startswith(f"{tmp_path / 'ops'}, row {row}, column {column}: got ")
    assert shown in message.lower()


def test_load_leaves_values_to_check():
    telemetry = load(pl.DataFrame([GOOD, GOOD | {"cu_seconds": -1.0}]))
    with pytest.raises(InputError, match="row 2, column cu_seconds"):
        telemetry.check()


def test_a_window_far_from_its_operation(tmp_path, refusal):
    far = GOOD | {"smoothing_start": w.at(-49 * 3600), "smoothing_end": w.at(-48 * 3600)}
    assert "column smoothing_start" in refusal(w.save_csv(tmp_path / "o.csv", [far]))


@pytest.mark.parametrize("save", [w.save_csv, w.save_parquet])
def test_the_span_counts_across_files(tmp_path, refusal, save):
    rows = [w.operation(begin=days * 86_400) for days in (0, 1900)]
    message = refusal([save(tmp_path / f"f{n}", [row]) for n, row in enumerate(rows)])
    assert "f1, row" in message
    assert "5 years" in message


def test_a_rejected_row_may_lack_its_cost(tmp_path):
    rows = [w.operation(0), w.operation(1, status="RejectedSurgeProtection", cu_seconds=None)]
    for source in (w.save_csv(tmp_path / "o.csv", rows), pl.DataFrame(rows)):
        assert load(source).operations["cu_seconds"].to_list() == [24.5, 0]


def test_an_event_is_refused_in_its_own_words(tmp_path, refusal):
    events = [w.event(w.operation(n)) for n in range(300)]
    events[200]["data"]["capacityUnitMs"] = -5
    message = refusal(w.save_lines(tmp_path / "e.jsonl", events))
    assert 'row 201, column data.capacityUnitMs: got "-5"' in message


def test_a_cut_last_line(tmp_path, refusal):
    events = [w.event(w.operation(n), durationMs=4000) for n in range(300)]
    for event in events:
        event["data"]["durationMs"] = event["data"].pop("durationMs")
    path = w.save_lines(tmp_path / "e.jsonl", events)
    path.write_bytes(path.read_bytes()[:-5])
    assert "row 300: not valid JSON" in refusal(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("start,end,kind,cu_secnds\n", 'missing column "cu_seconds"'),
        ("start,end,cu_seconds,item\n", 'missing column "kind"'),
        ("My title\nwhen,type\n1,background\n", '"when" and "type"'),
        ("a,b\n1,2\n", "not a table that fabcore knows"),
        ('{"a": 1}', "not a table that fabcore knows"),
        ("[1, 2]", "use a JSON object"),
        ("start,end,kind,cu_seconds\nx,y,background,1,5\n", "row 2: got 5 cells under 4"),
        ('start,end,kind,cu_seconds\nx,y,"background,1\n', "broken quoting"),
        ('{"error": {"code": "Unauthorized"}}', "Unauthorized"),
        (b"PAR1 and nothing else", "cannot read it"),
        (gzip.compress(b"start,end,kind,cu_seconds\n" * 99, mtime=0)[:30], "cannot read it"),
        (b"PK\x03\x04 cut", "damaged workbook"),
        (b"\xd0\xcf\x11\xe0", "Excel"),
        (bytes(range(128, 256)) * 9, "not text"),
    ],
)
def test_bad_files(text_file, refusal, content, words):
    path = text_file(content)
    assert str(path) in refusal(path)
    assert words in refusal(path)


def test_bad_sources(tmp_path, refusal):
    assert "no such file" in refusal(tmp_path / "none.csv")
    assert "no file matches" in refusal(tmp_path / "*.csv")
    assert "holds no" in refusal(tmp_path)
    assert "only local files" in refusal("abfss://lake.invalid/table")
    assert "type int" in refusal(7)
    assert "nothing to read" in refusal([])


def test_two_columns_of_one_name(text_file, refusal):
    path = text_file(f"start,end,kind,cu_seconds,CU seconds\n{w.T0},{w.T0},background,1,2\n")
    assert "a second column" in refusal(path)


@pytest.mark.parametrize("depth", [bounds.MAX_JSON_DEPTH + 1, 200_000])
@pytest.mark.parametrize(
    "frame", ["{}", '{{"id": 1}}\n{{"data": {}}}\n', 'id,data\n1,"{{""a"":{}}}"']
)
def test_deep_json(text_file, refusal, depth, frame):
    assert "nested deeper" in refusal(text_file(frame.format("[" * depth + "]" * depth)))


def test_brackets_in_a_name_are_not_nesting(tmp_path):
    op = w.operation(item='\\"' + "[" * 100)
    w.assert_operations(read(w.save_lines(tmp_path / "e.jsonl", [w.event(op)])), [op])


def test_a_workbook_that_unpacks_too_far(tmp_path, refusal):
    path = w.save_xlsx(tmp_path / "o.xlsx", [w.operation()])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * (2 << 20))
    with mock.patch.object(bounds, "MAX_WORKBOOK_BYTES", 1 << 20):
        assert "unpacks to 2 MB" in refusal(path)


def test_a_stray_cell_far_away(tmp_path, refusal):
    with xlsxwriter.Workbook(tmp_path / "o.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "start")
        sheet.write("XFD1048576", 1)
    assert "stray cells" in refusal(tmp_path / "o.xlsx")


def test_an_error_cell_is_not_a_blank(tmp_path, refusal):
    with xlsxwriter.Workbook(tmp_path / "o.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["Item name", "NA"])
        sheet.write("B1", "CU (s)")
        sheet.write_formula("B2", "=NA()", None, "#N/A")
    assert 'row 2, column CU (s): got "#N/A"' in refusal(tmp_path / "o.xlsx")


def test_an_endless_row(text_file, refusal):
    path = text_file('start,end,kind,cu_seconds\n"' + "x\n" * 3000)
    with mock.patch.multiple(bounds, BLOCK_BYTES=500, MAX_ROW_BYTES=1000):
        assert "never closed" in refusal(path)


def test_a_time_beyond_the_calendar(refusal):
    far = pl.lit(2**62).cast(pl.Datetime("ms"))
    assert "column end" in refusal(pl.DataFrame([w.operation()]).with_columns(end=far))


def test_a_timepoint_off_the_grid(tmp_path, refusal):
    event = w.summary(0, windowStartTime=w.T0 + timedelta(seconds=10))
    assert "whole or half minute" in refusal(w.save_lines(tmp_path / "s.jsonl", [event]))
