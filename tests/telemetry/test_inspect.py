import json

import polars as pl

from fabcore import inspect
from fabcore.telemetry import inspection
from tests.telemetry import writers as w

OPS = [w.operation(0), w.operation(1, item="[red]big\x1b[0m", cu_seconds=75.5)]


def test_each_file_and_the_whole(cli, tmp_path):
    w.save_lines(tmp_path / "a.jsonl", map(w.event, [*OPS, OPS[0]]))
    w.save_lines(tmp_path / "b.jsonl", [w.summary(0), w.summary(3)])
    w.save_csv(tmp_path / "c.csv", [w.export_row(OPS[0])])
    found = json.loads(cli("inspect", tmp_path, "--json").stdout)
    assert [(f["format"], f["rows"], f["duplicates"], f["gaps"]) for f in found["files"]] == [
        ("operation events", 3, 1, 0),
        ("Summary events", 2, 0, 1),
        ("Metrics app timepoint table", 1, 1, 0),
    ]
    first = found["files"][0]
    assert (first["start"], first["capacities"], first["skus"]) == (
        "2026-03-17T09:00:00Z",
        [w.CAPACITY],
        ["F8"],
    )
    assert [row["share_pct"] for row in first["top_consumers"]] == [75.5, 24.5]
    assert (found["operations"], found["gaps"][0]["timepoints"]) == (2, 2)
    assert [a["question"] for a in found["answers"] if not a["can_answer"]] == [
        "What is the cheapest setup?"
    ]


def test_names_stay_text(cli, tmp_path):
    shown = cli("inspect", w.save_csv(tmp_path / "o.csv", OPS)).stdout
    assert "[red]big\\x1b[0m" in shown
    assert "\x1b" not in shown


def test_totals_say_what_to_export(cli, text_file):
    result = cli("inspect", text_file("Workspace,Item name,CU (s)\nFinance,Ledger,7.5\n"))
    assert result.exit_code == 0
    assert "items matrix" in result.stdout
    assert "cannot be replayed" in " ".join(result.stdout.split())


def test_the_reading_options(cli, text_file):
    path = text_file(
        "start;end;kind;My cost\n03/04/2026 9:00:00;03/04/2026 9:00:05;background;1,234"
    )
    options = ["--column", "cu_seconds=My cost", "--date-order", "dmy", "--timezone", "-2"]
    refused = cli("inspect", path, *options)
    assert (refused.exit_code, "--decimal" in refused.stderr) == (2, True)
    found = json.loads(cli("inspect", path, *options, "--decimal", "comma", "--json").stdout)
    assert found["files"][0]["start"] == "2026-04-03T11:00:00Z"
    assert cli("inspect", path, "--column", "cu_seconds").exit_code == 2


def test_every_table_in_every_format(cli, tmp_path, monkeypatch, golden, golden_json, rendered):
    monkeypatch.chdir(tmp_path)
    later = w.operation(2, begin=9 * 86_400)
    events = [*map(w.event, OPS), w.event(later, capacitySku="F16"), w.summary(0), w.summary(3)]
    w.save_lines(tmp_path / "e.jsonl", [*events, w.state(600, "Suspended"), w.state(900, "Active")])
    rendered(inspect("e.jsonl"))
    # The data's age goes by the clock.
    monkeypatch.setattr(inspection, "silence_caveats", lambda *_: ())
    golden("inspect", cli("inspect", "e.jsonl").stdout)
    golden_json("inspect", cli("inspect", "e.jsonl", "--json").stdout)


def test_one_capacity_of_several(cli, tmp_path, rendered):
    path = w.save_csv(tmp_path / "o.csv", [OPS[0] | {"capacity": "a"}, OPS[1] | {"capacity": "b"}])
    one = inspect(path, capacity="B")
    assert (one.operations, one.today["capacity"].to_list()) == (1, ["b"])
    assert cli("inspect", path, "--capacity", "c").exit_code == 2
    assert "nothing to replay" in rendered(inspect(pl.DataFrame(OPS).clear()))
