"""Every source of one half hour gives the same timeline, however it was saved."""

import csv
import re
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fabcore import read, replay
from tests.telemetry import writers as w

SOURCES = [
    "operation-events.jsonl",
    "operation-events.csv",
    "operation-events.parquet",
    "metrics-app",
    "dax",
    ".",
]
FORMS = [
    w.Form(";", ",", ".", "cp1252", str.upper, True, True, "\r\n", "%d.%m.%Y %H:%M:%S"),
    w.Form("\t", ".", ",", "utf-16", str.lower, offset_hours=5.5, zipped=True),
]


def assert_same_timeline(source, reference):
    for as_recorded in (False, True):
        found, expected = (replay(s, "F8", as_recorded).timeline for s in (source, reference))
        assert_frame_equal(found.drop("capacity"), expected.drop("capacity"))


def typed(text):
    if re.fullmatch(r"\d+\.\d+", text):
        return float(text)
    for spelling in ("%m/%d/%Y %I:%M:%S %p%z", "%Y-%m-%dT%H:%M:%SZ%z"):
        try:
            return datetime.strptime(f"{text}+0000", spelling)  # noqa: DTZ007
        except ValueError:
            continue
    return text


@pytest.mark.parametrize("source", SOURCES)
def test_each_sample(shared, source):
    assert_same_timeline(shared / "samples" / source, shared / "samples/operations.csv")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pattern", ["operations.csv", "operation-events.csv", "metrics-app/*.csv"])
def test_each_sample_saved_again(shared, tmp_path, pattern, form):
    originals = sorted((shared / "samples").glob(pattern))
    for path in originals:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [{k: typed(v) for k, v in row.items()} for row in csv.DictReader(file)]
        w.save_csv(tmp_path / path.name, rows, form)
    assert_same_timeline(tmp_path, originals)
    assert "Ventas España" in read(tmp_path).operations["workspace"]


def test_the_events_match_their_summaries(shared, cli):
    events, summaries = (shared / f"samples/{n}-events.jsonl" for n in ("operation", "summary"))
    assert cli("verify", events, "--against", summaries).exit_code == 0


def test_the_real_fuam_tables(shared):
    telemetry = read(shared / "data/fuam/capacity_metrics_by_timepoint.csv")
    assert telemetry.series.height == 331
    assert telemetry.series["base_cu"].unique(maintain_order=True).to_list() == [2, 8]
    assert read(shared / "data/fuam/*by_day.csv").totals.height == 163


def test_each_format_of_the_projects_own_burst(tmp_path):
    ops = [w.operation(n, cu_seconds=31_000.0 if n == 9 else 24.5) for n in range(60)]
    reference = pl.DataFrame(ops)
    assert replay(reference, "F8").summary["rejected"].item() > 0
    for path in (
        w.save_lines(tmp_path / "e.jsonl", map(w.event, ops)),
        w.save_xlsx(tmp_path / "x.xlsx", list(map(w.export_row, ops))),
        w.save_json(tmp_path / "r.json", w.reply(list(map(w.dax_row, ops)))),
        tmp_path,
    ):
        assert_same_timeline(path, reference)
