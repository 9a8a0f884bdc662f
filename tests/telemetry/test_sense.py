"""Rows that are well formed but make no sense are read right, or refused."""

import gzip
import json

import polars as pl
import pytest

import fabcore
from tests.telemetry import writers as w

WORK = fabcore.generate(2, "F8", operations=2_000)
GAUGES = pl.col("^.*(delay|rejection)_pct$")


@pytest.mark.parametrize("sku", ["F2", "F8", "F64"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (GAUGES / 100, "fractions"),
        (pl.col("^(interactive|background)_cu_seconds$") / (30 * pl.col("base_cu")), "shares"),
        (GAUGES * 100, "another unit"),
    ],
)
def test_gauges_that_contradict_the_usage(refusal, sku, change, cause):
    timeline = fabcore.replay(WORK.drop("sku"), sku).timeline
    assert fabcore.read(timeline.with_columns(GAUGES.round(0))).series.height == timeline.height
    assert cause in refusal(timeline.with_columns(change))


def test_a_limit_of_1_says_nothing_of_the_unit(refusal):
    row = {"Interactive": 96.0, "Background": 384.0, "CU limit": 1, "SKU": "F64", "Timepoint": w.T0}
    for header in ("CU Detail[{}]", "{}"):
        series = fabcore.read(pl.DataFrame([row]).rename(header.format)).series
        assert series.select("interactive_cu_seconds", "background_cu_seconds").row(0) == (96, 384)
    assert "share of the capacity" in refusal(pl.DataFrame([row]).rename("[{}]".format))


@pytest.mark.parametrize("header", ["capacityUnitMs", "Interactive %", "CU hours", "Timepoint CU"])
def test_a_column_in_another_unit_cannot_be_mapped(refusal, header):
    assert "unit" in refusal(WORK.rename({"cu_seconds": header}), columns={"cu_seconds": header})


@pytest.mark.parametrize(
    "spoil",
    [
        lambda time: time.dt.date(),
        lambda time: time.dt.truncate("1d"),
        lambda time: time.dt.to_string("%m/%d/%Y"),
        lambda time: time.dt.to_string("%Y-%m-%d 12:00:00 AM"),
        lambda time: time.dt.epoch("ms") // 10**7 * 10**7,
        lambda time: pl.format("1.{}E+12", time.dt.epoch("ms") // 10**7 % 10**5),
    ],
)
def test_times_without_a_time_of_day(refusal, spoil):
    rows = WORK.with_columns(**{name: spoil(pl.col(name)) for name in ("start", "end")})
    assert "time of day" in refusal(rows, date_order="mdy")


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_last_row_that_lacks_cells(text_file, refusal, ending):
    row = f"{w.T0},{w.T0},background,43200"
    whole = f"start,end,kind,cu_seconds,item,status\n{row},a,\n{row},b,"
    assert fabcore.read(text_file(whole + ending)).operations.height == 2
    assert "row 3: the last row lacks cells" in refusal(text_file(whole[:-6] + ending))


def test_sources_that_disagree_on_the_sku(refusal):
    real, what_if = (fabcore.replay(WORK, sku).timeline for sku in ("F8", "F64"))
    assert "at 64 CU" in refusal(real, what_if) and "at 64 CU" in refusal(WORK, what_if)
    noon = real["timepoint"][1500]
    before = real.filter(pl.col("timepoint") < noon + pl.duration(minutes=3))
    after = what_if.filter(pl.col("timepoint") >= noon)
    assert set(fabcore.read(before, after).series["base_cu"]) == {8, 64}


@pytest.mark.parametrize("reserved_cu", [0, 8])
@pytest.mark.parametrize("years", [-1, 2])
def test_a_stray_row_is_named_and_its_silence_is_not_billed(years, reserved_cu):
    stray = WORK.head(1).with_columns(pl.col("start", "end").dt.offset_by(f"{years}y"))
    rows = pl.concat([WORK, stray])
    scenario = {"sku": "F64", "prices": {"reserved_cu": reserved_cu}}
    found, clean = (fabcore.replay(each, scenario) for each in (rows, WORK))
    assert "is not billed" in found.answer and f"at {2026 + years}-03-02" in found.answer
    for name in ("total_cost", "monthly_cost", "days"):
        assert found.summary[name].item() == pytest.approx(clean.summary[name].item(), rel=0.01)
    charged = fabcore.chargeback(found)
    assert charged.total_cost == pytest.approx(found.summary["total_cost"].item())
    assert "no data" in charged.answer


def test_weeks_without_data_are_billed_but_not_called_known():
    rows = pl.DataFrame([w.operation(0), w.operation(1, begin=20 * 86_400)])
    assert (
        "no data for 20 days from 2026-03-17: that time is billed"
        in fabcore.replay(rows, "F2").answer
    )


def test_totals_by_the_hour_and_under_other_headers(refusal):
    rows = pl.DataFrame({"At": [w.at(3600 * n) for n in range(12)], "Item Id": "i", "CU (s)": 3600})
    assert 'columns={"date": "At"}' in refusal(rows)
    mapped = fabcore.read(rows, columns={"date": "At"})
    hourly = rows.rename({"At": "Datetime"})
    for telemetry in (mapped, hourly, [hourly[:8], hourly[4:]]):
        table = fabcore.chargeback(telemetry, "F8", by="item").table
        assert table["cost"].to_list() == pytest.approx([2.16, 32.40])


@pytest.mark.parametrize("version", [1, 2])
def test_a_reply_of_kusto(tmp_path, version):
    events = [w.summary(n) for n in range(3)]
    columns = [{"ColumnName": name} for name in events[0]]
    table = {"Columns": columns, "Rows": [list(event.values()) for event in events]}
    about = {"Columns": [{"ColumnName": "Value"}], "Rows": [["{}"]]}
    frames = [
        {"FrameType": "DataSetHeader", "Version": "v2.0"},
        {"FrameType": "DataTable", "TableKind": "QueryProperties", **about},
        {"FrameType": "DataTable", "TableKind": "PrimaryResult", **table},
    ]
    path = w.save_json(tmp_path / "k.json", frames if version == 2 else {"Tables": [table, about]})
    assert fabcore.read(path).series.height == 3


def test_usage_by_workload_is_left_out():
    whole = [w.summary(n)["data"] | {"type": w.summary(n)["type"]} for n in range(3)]
    parts = pl.DataFrame(whole).select(
        "type", "windowStartTime", workloadKind=pl.lit("AS"), interactiveCU=1
    )
    telemetry = fabcore.read(pl.DataFrame(whole), parts)
    assert telemetry.series.height == 3 and w.noted(telemetry, "by workload")


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "line",
    [f"start,end,kind,cu_seconds\n{w.T0},{w.T0},background,1", json.dumps(w.event(w.operation()))],
)
def test_millions_of_blank_lines(text_file, line):
    path = text_file(gzip.compress(line.encode() + b"\n" * 100_000_000, 1))
    assert fabcore.read(path).operations.height == 1


def test_an_inch_mark_beside_cells_of_several_lines_in_a_large_file(text_file, monkeypatch):
    row = f'{w.T0},{w.T0},background,1,5" disk,"two\nlines, and ""more""\nof them"\n'
    path = text_file("start,end,kind,cu_seconds,item,workspace\n" + row * 200)
    small = fabcore.read(path).operations
    monkeypatch.setattr("fabcore._files.bounds.BLOCK_BYTES", 257)
    assert small.height == 200 and fabcore.read(path).operations.equals(small)
