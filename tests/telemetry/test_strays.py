"""What is plainly not telemetry is skipped in a folder. A damaged telemetry file is an error."""

import gzip
import json
import zipfile

import pytest

from fabcore import chargeback, read, replay
from tests.telemetry import writers as w

OPS = [w.operation(n) for n in range(5)]
CENTRES = [{"workspace": "Finance", "cost_centre": "4100"}]


def holding(data):
    return lambda path: path.write_bytes(data)


def answer_of(question):
    return lambda path: question(path.parent, "F2").write(path)


STRAYS = {
    "centres.xlsx": lambda path: w.save_xlsx(path, CENTRES),
    "centres.csv": lambda path: w.save_csv(path, CENTRES),
    "centres.parquet": lambda path: w.save_parquet(path, CENTRES),
    "state.json": holding(json.dumps({"capacities": {"A": {"state": "calm"}}}).encode()),
    "old.zip": lambda path: zipfile.ZipFile(path, "w").close(),
    "notes.txt": holding('Exporté en mars\nvoir "Jean, SVP\n'.encode("cp1252")),
    "log.txt.gz": holding(gzip.compress(b"started\nstopped\n")),
    "budget.csv": holding(b"Department,Budget,CU\nInteractive,900,8\n"),
    "workspaces.csv": holding(b"Name,Created\nCU monitoring,2026-03-02\n"),
    "old.tar.gz": holding(gzip.compress(bytes(2000))),
    "replay.json": answer_of(replay),
    "chargeback.json": answer_of(chargeback),
}


@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_is_skipped_and_named(tmp_path, name):
    w.save_csv(tmp_path / "ops.csv", OPS)
    STRAYS[name](tmp_path / name)
    telemetry = read(tmp_path)
    w.assert_operations(telemetry, OPS)
    assert telemetry.totals.is_empty()
    [caveat] = [each for each in telemetry.caveats if each.code == "not_telemetry"]
    assert name in caveat.sentence


def test_an_empty_state_file_does_not_stop_a_folder_of_parquet(tmp_path):
    w.save_parquet(tmp_path / "ops.parquet", OPS)
    (tmp_path / "state.json").touch()
    assert w.noted(read(tmp_path), "state.json has no rows")


def test_a_stray_that_is_named_or_alone_is_refused(tmp_path, refusal):
    stray = w.save_csv(tmp_path / "centres.csv", CENTRES)
    assert "centres.csv" in refusal(tmp_path)
    assert "centres.csv" in refusal(w.save_csv(tmp_path / "ops.csv", OPS), stray)


@pytest.mark.parametrize(
    ("name", "save", "kept"),
    [
        ("cut.csv", w.save_csv, slice(-90)),
        ("headless.csv", w.save_csv, slice(200, None)),
        ("cut.jsonl", w.save_lines, slice(-40)),
        ("cut.parquet", w.save_parquet, slice(-40)),
        ("zero.parquet", w.save_parquet, slice(0)),
        ("cut.xlsx", w.save_xlsx, slice(-400)),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, refusal, name, save, kept):
    w.save_csv(tmp_path / "ops.csv", OPS[:1])
    path = save(tmp_path / name, OPS)
    path.write_bytes(path.read_bytes()[kept])
    assert name in refusal(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "begin,finish,cost_cu_s\n2026-03-02 10:00:00,2026-03-02 10:00:01,5\n",
        "begin,finish,type,cost\n2026-03-02 10:00:00,2026-03-02 10:00:01,Background,5\n",
        "Vorgang;Start;Ende;CU gesamt (s)\nQuery;17.03.2026 10:00:00;17.03.2026 10:00:05;5\n",
    ],
)
def test_usage_under_unknown_headers_is_not_skipped(tmp_path, refusal, text):
    w.save_csv(tmp_path / "ops.csv", OPS)
    (tmp_path / "more.csv").write_text(text)
    assert "more.csv" in refusal(tmp_path)
