"""`ingest` loses nothing, adds nothing twice, and leaves a folder that is read only in part."""

import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from fabcore import InputError
from fabcore.telemetry.store import adding, layout
from tests.store.comparing import assert_reads_as, snapshot
from tests.telemetry import writers as w

DAY = 86_400
EARLIER = Path(__file__).parents[1] / "collecting"


def work(first, last, **changes):
    return [w.operation(n, n * DAY // 4, **changes) for n in range(first, last)]


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history"


@pytest.fixture
def files(tmp_path):
    """Three files of events over four days, each overlapping the next."""
    return [
        w.save_lines(tmp_path / f"{n}.jsonl", map(w.event, work(4 * n, 4 * n + 6)))
        for n in range(3)
    ]


def test_the_command_says_what_it_added(cli, files, tmp_path, monkeypatch, golden_json, rendered):
    monkeypatch.chdir(tmp_path)
    assert "Added 6 rows to history" in rendered(fabcore.ingest("0.jsonl", "history"))
    golden_json("ingest", cli("ingest", "?.jsonl", "--into", "history", "--json").stdout)
    assert "Added 0 rows" in rendered(fabcore.ingest("?.jsonl", "history"))
    assert fabcore.inspect("history").operations == 14
    assert_reads_as("history", files)


def test_giving_an_input_again_changes_nothing(files, history, tmp_path):
    dotted = w.save_csv(tmp_path / "own.csv", work(20, 24), w.Form(time="%d.%m.%Y %H:%M:%S"))
    inputs = [*files, dotted, pl.DataFrame(work(30, 34, operation_id=None))]
    fabcore.ingest(inputs, history)
    before = snapshot(history)
    renamed = shutil.copy(files[0], tmp_path / "renamed.jsonl")
    for again in (inputs, dotted, renamed, [history, inputs[-1].clone()]):
        assert fabcore.ingest(again, history).added_rows == 0
        assert snapshot(history) == before


def test_a_known_file_is_not_parsed_again(files, history):
    fabcore.ingest(files[:2], history)
    assert fabcore.ingest(files, history).files["rows"].to_list() == [None, None, 6]


def test_a_growing_file_is_stored_once(history, tmp_path):
    for rows in (3, 6, 9):
        fabcore.ingest(w.save_lines(tmp_path / "all.jsonl", map(w.event, work(0, rows))), history)
    segments = layout.Store(history / "fabcore-store").manifest.segments
    assert sum(each.rows for each in segments) == 9


def test_giving_a_file_with_the_right_zone_replaces_its_rows(history, tmp_path):
    file = w.save_csv(tmp_path / "own.csv", work(0, 6, operation_id=None))
    fabcore.ingest(file, history)
    fabcore.ingest(file, history, timezone="+11:00")
    assert_reads_as(history, file, timezone="+11:00")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (work(20, 22, cu_seconds=-1.0), "row 2, column cu_seconds"),
        ([w.operation(20, 6 * 365 * DAY)], "at most 5 years"),
        ([w.operation(20, capacity="a"), w.operation(21, capacity=None)], "name no capacity"),
        ([w.operation(50 + n, n * 1800, sku="F64") for n in range(3)], "at 64 CU"),
        (
            [{"timepoint": w.at(0), "interactive_cu_seconds": 1, "background_cu_seconds": 1}],
            "how large",
        ),
    ],
)
def test_an_input_that_would_spoil_the_store_is_refused(files, history, tmp_path, rows, message):
    fabcore.ingest(files[0], history)
    before = snapshot(history)
    with pytest.raises(InputError, match=message):
        fabcore.ingest([files[1], w.save_csv(tmp_path / "bad.csv", rows)], history)
    assert snapshot(history) == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
@pytest.mark.parametrize("at_write", [0, 4, 7])
def test_an_interrupted_run_loses_nothing(files, history, monkeypatch, failure, at_write):
    fabcore.ingest(files[0], history)
    before, writes, write = snapshot(history), iter(range(99)), layout.Store.write

    def failing(*arguments):
        if next(writes) == at_write:
            raise failure
        return write(*arguments)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, InputError)):
        patch.setattr(layout.Store, "write", failing)
        fabcore.ingest(files, history)
    assert snapshot(history) == before
    fabcore.ingest(files, history)
    assert_reads_as(history, files)


def test_a_killed_run_leaves_neither_a_lock_nor_rows(files, history):
    fabcore.ingest(files[0], history)
    code = (
        "import fabcore, os, sys; from fabcore.telemetry.store import layout;"
        "layout._save = lambda *_: os._exit(9); fabcore.ingest(sys.argv[1], sys.argv[2])"
    )
    before = snapshot(history)
    assert subprocess.run([sys.executable, "-c", code, files[2], history]).returncode == 9
    assert snapshot(history).keys() > before.keys()
    assert_reads_as(history, files[0])
    fabcore.ingest(files[0], history)
    assert snapshot(history) == before


def test_runs_at_once_each_add_their_rows(files, history):
    with ThreadPoolExecutor(4) as threads:
        runs = list(threads.map(lambda file: fabcore.ingest(file, history), [*files, files[0]]))
    assert sum(run.added_rows for run in runs) == 14
    assert_reads_as(history, files)


def test_a_command_that_is_reading_outlasts_a_run(files, history):
    fabcore.ingest(files[0], history)
    opened = fabcore.read(history)
    fabcore.ingest(files, history)
    assert pickle.loads(pickle.dumps(opened)).operations.height == 6


def test_older_days_are_not_opened_for_the_recent_part(files, history):
    summaries = [w.summary(n * 2880) for n in range(4)]
    fabcore.ingest([*files, w.save_lines(history.with_name("s.jsonl"), summaries)], history)
    for old in history.glob("*/2026-03-17_*"):
        old.write_bytes(b"damaged")
    assert fabcore.telemetry.load(history).since(w.at(2 * DAY)).operations.height == 6
    with pytest.raises(InputError, match=r"fabcore-store.*cannot read it"):
        fabcore.replay(history, "F8")


def test_a_store_is_read_with_other_inputs_and_by_any_pattern(files, history, tmp_path):
    fabcore.ingest(files[:2], history)
    fabcore.ingest(files[1:], tmp_path / "other")
    assert_reads_as([history, files[2]], files)
    assert_reads_as([history, tmp_path / "other"], files)
    assert_reads_as(tmp_path, files)
    assert_reads_as(f"{history}/**/*.parquet", files[:2])
    fabcore.ingest(tmp_path / "other", history)
    assert_reads_as(history, files)


def test_a_warning_on_an_input_stays_with_the_store(history, tmp_path):
    rows = [w.export_row(each) for each in work(0, 4)]
    cut = w.save_xlsx(tmp_path / "cut.xlsx", rows, below=[["Exported data exceeded the limit"]])
    fabcore.ingest(cut, history)
    stored, direct = ({c.code for c in fabcore.read(each).caveats} for each in (history, cut))
    assert stored == direct - {"times_read_as_utc"}
    assert w.noted(fabcore.read(history), "looks cut")


def test_a_bill_is_kept_and_gets_no_note_of_being_empty(files, history, shared):
    inputs = [files[0], *shared.glob("data/bill/real-q*")]
    assert not [note for note in fabcore.ingest(inputs, history).notes if "no Fabric" in note]
    assert fabcore.read(history).bill.height == fabcore.read(inputs).bill.height > 0


def test_watch_and_recover_open_no_old_day(history):
    rows = pl.DataFrame([w.operation(n, n * DAY) for n in range(50)])
    fabcore.ingest(rows, history)
    for old in history.glob("*/2026-03-1*"):
        old.write_bytes(b"damaged")
    at = w.at(49 * DAY + 60)
    assert_frame_equal(*(fabcore.watch(each, "F2", at).capacities for each in (history, rows)))
    assert fabcore.recover(history, "F2").answer == fabcore.recover(rows, "F2").answer


@pytest.mark.parametrize("name", ["earlier_folder", "earlier_folder_2"])
def test_ingest_goes_on_in_a_folder_of_an_earlier_release(history, name):
    shutil.copytree(EARLIER / name, history)
    more = pl.DataFrame(work(0, 4))
    fabcore.ingest(more, history)
    assert_reads_as(history, [EARLIER / name, more])
    assert isinstance(fabcore.read(history), adding.Stored)


def test_a_store_of_a_later_release_or_without_its_manifest_is_left_alone(files, history):
    fabcore.ingest(files[0], history)
    (manifest,) = history.glob("*/*.json")
    manifest.write_text(json.dumps({"version": 2}))
    for attempt in (fabcore.read, lambda folder: fabcore.ingest(files, folder)):
        with pytest.raises(InputError, match="a later release"):
            attempt(history)
    manifest.unlink()
    before = snapshot(history)
    with pytest.raises(InputError, match="is missing"):
        fabcore.ingest(files, history)
    assert snapshot(history) == before


def test_a_missing_input_makes_no_folder(history):
    with pytest.raises(InputError, match="no such file"):
        fabcore.ingest("absent.csv", history)
    assert not history.exists()
