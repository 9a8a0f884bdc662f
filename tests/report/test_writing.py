"""Where a report goes."""

import json

import pytest

import fabcore
from fabcore.report import pages


@pytest.fixture
def folder(days, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days.write_parquet("days.parquet")
    days.write_csv("days.html")
    (tmp_path / "folder.html").mkdir()
    return tmp_path


def test_the_file_holds_the_text(result, tmp_path):
    path = result.report(str(tmp_path / "r.html"))
    assert path.read_text("utf-8") == result.report()


def test_a_failure_leaves_the_old_report(result, tmp_path, monkeypatch):
    (tmp_path / "r.html").write_text("old")
    monkeypatch.setattr(pages, "page_of", lambda *_, **__: "half \ud800")
    with pytest.raises(UnicodeError):
        result.report(tmp_path / "r.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_html_is_written(result, tmp_path):
    with pytest.raises(fabcore.InputError, match=r"use \.html"):
        result.report(tmp_path / "r.pdf")


@pytest.mark.parametrize(
    ("arguments", "status", "title"),
    [
        (["replay"], 0, "Capacity replay: Throttled for"),
        (["plan"], 0, "Capacity plan: Run F2<"),
        (["plan", "--max-sku", "F2", "--without", "overage"], 1, "Capacity plan: No setup meets"),
    ],
)
def test_commands_write_it_beside_their_json(cli, folder, arguments, status, title):
    ran = cli(*arguments, "days.parquet", "--report", "r.html", "--json")
    assert ran.exit_code == status and json.loads(ran.stdout)["notes"]
    assert f"<title>{title}" in (folder / "r.html").read_text("utf-8")


@pytest.mark.parametrize("command", ["replay", "plan"])
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("r.pdf", "the extension picks the format"),
        ("nowhere/r.html", "its folder does not exist"),
        ("folder.html", "it is a folder"),
        ("days.html", "also reads that file"),
    ],
)
def test_a_bad_path_is_refused_before_the_input_is_read(cli, folder, command, path, message):
    before = (folder / "days.html").read_bytes()
    ran = cli(command, "days.html", "missing.csv", "--report", path)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert message in ran.stderr
    assert (folder / "days.html").read_bytes() == before
