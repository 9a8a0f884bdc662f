import json

import polars as pl
import pytest

import fabcore
from tests.spark.jobs import job, table
from tests.spark.test_reading import page, session


@pytest.fixture
def busy(tmp_path):
    table(
        job(0, 900, nodes=6, least=1, item="Nightly [red]load", workspace="Data"),
        job(120, origin="interactive", item="=Scratch", workspace="Sandbox"),
        job(180, nodes=2, item="Report", workspace="Data"),
    ).write_csv(tmp_path / "jobs.csv")
    return tmp_path / "jobs.csv"


def test_why_a_430_and_what_stops_it(cli, busy, golden):
    golden("spark", cli("spark", busy, "--sku", "F8").output)


def test_json(cli, busy, golden_json):
    golden_json("spark", cli("spark", busy, "--sku", "F8", "--json").output)


@pytest.mark.parametrize(
    ("sku", "options"),
    [("F8", {}), ("F2", {"job_bursting": False}), ("Trial", {}), ("F2", {"autoscale_max_cu": 24})],
)
def test_every_format(rendered, busy, sku, options):
    assert "The same jobs" in rendered(fabcore.spark.simulate(busy, sku, **options))


def test_one_capacity_of_several():
    jobs = table(job(0, capacity="a"), job(5, capacity="b"), job(9, capacity="b"))
    summary = fabcore.spark.simulate(jobs, "F8", capacity="B").summary
    assert summary.select("capacity", "jobs").rows() == [("b", 2)]


def test_json_and_files(cli, busy, tmp_path):
    files = ["--outcomes", tmp_path / "o.csv", "--timeline", tmp_path / "t.parquet"]
    found = json.loads(
        cli("spark", busy, "--sku", "F8", "--why", "report", "--json", *files).output
    )
    assert found["why"]["row"] == 2 and found["why"]["holders"][0]["vcores"] == 48
    refused = {row["setup"]: row["refused"] for row in found["alternatives"]}
    assert refused == {"F4": 1, "F8": 1, "F8 with job bursting off": 0, "F16": 0}
    assert found["workspaces"] == ["Data", "Sandbox"]
    assert pl.read_csv(tmp_path / "o.csv")["item"][1] == "'=Scratch"
    assert pl.read_parquet(tmp_path / "t.parquet")["vcores"].to_list() == [8, 48, 48, 16, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sku", "F2", "--no-job-bursting"], "cannot hold a pool"),
        (["--sku", "Trial"], "all 3 jobs start at once"),
        (["--sku", "F2", "--autoscale", "24"], "the jobs cost $1.32"),
        (["--sku", "F8", "--why", "1"], "started at once"),
    ],
)
def test_setups(cli, busy, options, words):
    assert words in cli("spark", busy, *options).output


@pytest.mark.parametrize(
    "options", [[], ["--sku", "F8", "--why", "9"], ["--sku", "F8", "--column", "size=x"]]
)
def test_bad_options(cli, busy, options):
    assert cli("spark", busy, *options).exit_code == 2


def test_sessions_without_sizes(cli, tmp_path):
    (path := tmp_path / "livy.json").write_text(json.dumps(page(session())))
    answer = cli("spark", path, "--sku", "F64").output.splitlines()[0]
    assert "assumes 1 node of 8 vCores" in answer and "--pool" in answer
    assert "assume" not in cli("spark", path, "--sku", "F64", "--pool", "8:1-4").output
    path.write_text(json.dumps(page()))
    assert "no Spark jobs" in cli("spark", path, "--sku", "F64").output


def test_microsofts_examples(cli, shared):
    counts = {}
    for path in (shared / "data" / "livy").glob("*.json"):
        result = cli("spark", path, "--sku", "F64", "--json")
        assert result.exit_code == cli("spark", path, "--sku", "F2").exit_code == 0
        counts[path.stem] = json.loads(result.output)["summary"][0]["ran"]
    assert sorted(counts.values()) == [1, 1, 3]


@pytest.mark.parametrize(("sku", "capacities"), [("F2", 1), ("F64", 2)])
def test_generate_feeds_all_three_commands(cli, tmp_path, sku, capacities):
    operations, jobs, queries = (tmp_path / name for name in ("o.parquet", "j.csv", "q.jsonl"))
    size = ["--days", 2, "--operations", 2000, "--sku", sku, "--capacities", capacities]
    made = cli("generate", operations, "--jobs", jobs, "--queries", queries, "--json", *size)
    assert json.loads(made.output)["jobs"] == pl.read_csv(jobs).height
    assert "operation_id" not in pl.read_parquet(operations).columns
    assert "queued for up to" in cli("spark", jobs, "--sku", sku, "--with", operations).output
    assert "operations burst" in cli("warehouse", operations, "--queries", queries).output
    assert "is rated" in cli("health", operations).output
