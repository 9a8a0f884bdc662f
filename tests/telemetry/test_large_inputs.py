"""Inputs that are streamed and spilled give what they give when they are merged in memory."""

import pickle

import polars as pl
import pyarrow.parquet
import pytest

import fabcore
from fabcore._files import bounds
from fabcore.telemetry import large_inputs, streaming
from tests.telemetry import writers as w

OPS = [w.operation(n, 7 * n, workspace=f"Workspace {n % 3}") for n in range(24)]
EVENTS = [w.event(op, f"an-event-numbered-{n}") for n, op in enumerate(OPS)]
SLICES = [w.operation(30, 60 * n, 60, kind="background") for n in range(3)]
BARE = [{name: value for name, value in event.items() if name != "id"} for event in EVENTS]
# The events of each file.
CASES = {
    "distinct": [EVENTS],
    "copies": [EVENTS + EVENTS[3:9], EVENTS[::-2]],
    "without ids": [BARE[:16], BARE[8:]],
    "slices": [EVENTS + [w.event(op, f"a-slice-numbered-{n}") for n, op in enumerate(SLICES)]],
    "renamed": [
        [w.event(op, workspaceName=f"W{n // 20}", workspaceId="w7") for n, op in enumerate(OPS)]
    ],
}


def outcome(telemetry):
    summary = fabcore.replay(telemetry, "F2").summary
    return telemetry.operations.rows(), sorted(telemetry.notes), summary.rows()


@pytest.fixture
def as_if_large(monkeypatch):
    def start():
        for name in ("STREAMED_FROM_ROWS", "MOST_HELD_ROWS", "MOST_COMPARED_ROWS"):
            monkeypatch.setattr(large_inputs, name, 10)
        monkeypatch.setattr(streaming, "MOST_KEPT_ROWS", 10)
        monkeypatch.setattr(bounds, "BLOCK_BYTES", 3000)
        monkeypatch.setattr(bounds, "CHUNK_ROWS", 10)
        monkeypatch.setattr(bounds, "CODED_FROM_ROWS", 1)

    return start


def is_spilled(telemetry):
    return any(type(piece.table).__name__ == "SpilledTable" for piece in telemetry._rows.pieces)


@pytest.mark.parametrize("save", [w.save_lines, w.save_parquet])
@pytest.mark.parametrize("case", CASES)
def test_streamed_events(tmp_path, as_if_large, case, save):
    files = [save(tmp_path / f"{n}", events) for n, events in enumerate(CASES[case])]
    merged = outcome(fabcore.read(files))
    as_if_large()
    telemetry = fabcore.read(files)
    assert is_spilled(telemetry)
    assert outcome(telemetry) == merged


def test_streamed_events_beside_a_table_of_names(tmp_path, as_if_large):
    events = [
        w.event(op, f"an-event-numbered-{n}", workspaceName=None, workspaceId="w7")
        for n, op in enumerate(OPS)
    ]
    names = [{"Workspace Id": "w7", "Workspace name": "Sales"}]
    files = [w.save_lines(tmp_path / "e", events), w.save_csv(tmp_path / "names", names)]
    as_if_large()
    telemetry = fabcore.read(files)
    assert is_spilled(telemetry)
    assert set(telemetry.operations["workspace"]) == {"Sales"}


def test_spilled_events_come_back_to_be_merged_with_an_export(tmp_path, as_if_large):
    export = w.save_csv(tmp_path / "x", [w.export_row(op) for op in OPS[20:]])
    files = [w.save_lines(tmp_path / "e", EVENTS[:22]), export]
    merged = outcome(fabcore.read(files))
    as_if_large()
    assert outcome(fabcore.read(files)) == merged
    assert len(merged[0]) == len(OPS)


def test_spilled_events_can_be_pickled(tmp_path, as_if_large):
    as_if_large()
    telemetry = fabcore.read(w.save_lines(tmp_path / "e", EVENTS + EVENTS[-2:]))
    assert outcome(pickle.loads(pickle.dumps(telemetry))) == outcome(telemetry)


def test_a_spill_with_no_room_is_refused(tmp_path, as_if_large, monkeypatch, refusal):
    as_if_large()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert "set TMPDIR" in refusal(w.save_lines(tmp_path / "e", EVENTS))


@pytest.mark.parametrize(
    "layout",
    [
        {"compression": "snappy", "row_group_size": 7},
        {"compression": "gzip", "use_dictionary": False, "data_page_size": 64},
        {"data_page_version": "2.0", "dictionary_pagesize_limit": 40, "write_batch_size": 4},
        {"use_dictionary": False, "column_encoding": {"operation_id": "DELTA_BYTE_ARRAY"}},
        {"use_deprecated_int96_timestamps": True, "store_schema": False},
    ],
)
def test_parquet_of_any_layout(tmp_path, layout):
    frame = pl.DataFrame([*OPS[:-1], OPS[-1] | {"workspace": None, "operation_id": None}])
    pyarrow.parquet.write_table(frame.to_arrow(), tmp_path / "a.parquet", **layout)
    assert outcome(fabcore.read(tmp_path / "a.parquet")) == outcome(fabcore.read(frame))


@pytest.mark.parametrize("shared_rows", [0, 40])
def test_parquet_files_without_ids_count_their_shared_period_once(tmp_path, shared_rows):
    rows = fabcore.generate(1, operations=300)
    rows.head(150 + shared_rows).write_parquet(tmp_path / "a.parquet")
    rows.slice(150).write_parquet(tmp_path / "b.parquet")
    assert fabcore.read(tmp_path).operations.height == rows.height
