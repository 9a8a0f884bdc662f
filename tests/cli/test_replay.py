import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from tests.support.workloads import operation, table

HOSTILE = "=1+1 [bold red]\x1b[2J"


@pytest.fixture
def day(tmp_path, monkeypatch):
    """A small day that throttles an F2, in the working folder."""
    monkeypatch.chdir(tmp_path)
    rows = [operation(start, 20, workspace="Sales", seconds=2) for start in range(0, 86_400, 600)]
    rows += [operation(36_010, 9_000, workspace=HOSTILE), operation(36_040, 5, workspace=HOSTILE)]
    rows += [operation(36_050, 5, workspace=HOSTILE)] * 3
    rows.append(operation(3_600, 40_000, "background", seconds=900, workspace="Finance"))
    table(*rows).write_parquet("day.parquet")
    return "day.parquet"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("replay", ["--sku", "F2"]),
        ("replay-overage", ["--sku", "F2", "--overage", "50%"]),
        ("replay-calm", ["--sku", "P1", "--as-recorded"]),
        ("replay-help", ["--help"]),
    ],
)
def test_text(cli, golden, day, name, arguments):
    ran = cli("replay", day, *arguments)
    assert (ran.exit_code, ran.stderr) == (0, "")
    assert "\x1b" not in ran.stdout
    golden(name, ran.stdout)


def test_json(cli, golden_json, day):
    golden_json("replay", cli("replay", day, "--sku", "F2", "--json").stdout)


@pytest.mark.parametrize(
    "sku", ["F2", "F64", "P1", {"sku": "F2", "overage": {"threshold_pct": 50}}]
)
def test_every_format(rendered, day, sku):
    assert "\x1b" not in rendered(fabcore.replay(day, sku))


def test_json_and_files_hold_the_result(cli, day):
    ran = cli(
        "replay", day, "--sku", "F2", "--json", "--timeline", "t.parquet", "--outcomes", "o.csv"
    )
    result, printed = fabcore.replay(day, "F2"), json.loads(ran.stdout)
    assert printed == result.to_dict()
    assert {"version", "answer", "summary", "episodes", "notes"} <= set(printed)
    assert printed["summary"][0]["total_cost"] == result.summary["total_cost"].item()
    assert printed["episodes"][0]["start"] == "2026-03-02T10:00:30Z"
    assert_frame_equal(pl.read_parquet("t.parquet"), result.timeline)
    written = pl.read_csv("o.csv")
    assert written["outcome"].equals(result.operations["outcome"])
    assert f"'{HOSTILE}" in written["workspace"]


def test_options_override_the_scenario_file(cli, day, tmp_path):
    (tmp_path / "s.toml").write_text(
        'sku = "F64"\n[overage]\nthreshold_pct = 1\n[prices]\ncu_hour = 1'
    )
    ran = cli("replay", day, "--scenario", "s.toml", "--sku", "f2", "--overage", "7", "--json")
    summary = json.loads(ran.stdout)["summary"][0]
    assert (summary["scenario"], summary["cu_hour_price"]) == ("F2, overage 7 CU-hours", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "records no SKU"),
        (["--sku", "F3"], 'got "F3"'),
        (["--sku", "P1", "--overage", "5"], "F SKUs only"),
        (["--sku", "F2", "--overage", "lots"], '--overage: got "lots"'),
        (["--scenario", "missing.toml"], "missing.toml: cannot read it"),
        (["--sku", "F2", "--timeline", "t.txt"], "the extension picks the format"),
        (["--sku", "F2", "--timeline", "nowhere/t.csv"], "its folder does not exist"),
        (["--sku", "F2", "--outcomes", "day.parquet"], "also reads that file"),
        (["--sku", "F2", "--timeline", "t.csv", "--outcomes", "t.csv"], "writes that file twice"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, day, tmp_path, arguments, message):
    before = (tmp_path / day).read_bytes()
    ran = cli("replay", day, *arguments)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert message in ran.stderr
    assert [path.name for path in tmp_path.iterdir()] == [day]
    assert (tmp_path / day).read_bytes() == before


def test_verify_exits_with_1_on_a_mismatch(cli, day):
    series = fabcore.replay(day, "F4", as_recorded=True).timeline
    series.write_csv("good.csv")
    series.with_columns(pl.col("interactive_delay_pct") * 1.2).write_csv("off.csv")
    assert cli("verify", day, "--against", "good.csv").exit_code == 0
    ran = cli("verify", day, "--against", "off.csv")
    assert ran.exit_code == 1
    assert "interactive_delay_pct is off by 16.667%" in ran.stdout
    assert cli("verify", day, "--against", day).exit_code == 2


@pytest.mark.parametrize("name", ["week.csv", "week.parquet", "week.jsonl"])
def test_generated_telemetry_is_seeded_lifelike_and_throttles(cli, tmp_path, name):
    assert cli("generate", tmp_path / name, "--seed", 3, "--operations", 7_000).exit_code == 0
    written = fabcore.read(tmp_path / name).operations
    assert_frame_equal(written.drop("experience"), fabcore.generate(seed=3, operations=7_000))
    assert not written.equals(fabcore.generate(seed=4, operations=7_000))
    hours = written["start"].dt.hour()
    assert (hours == 10).sum() > 4 * (hours == 22).sum()
    assert fabcore.replay(written).summary["throttled_minutes"].item() > 0
