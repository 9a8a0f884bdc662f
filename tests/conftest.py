import json
import os
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from fabcore.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the reference material at ../shared is absent")
    return folder


@pytest.fixture
def cli():
    """Run `fabcore` with these arguments. An exception that would be a traceback propagates."""
    return lambda *args: CliRunner().invoke(main, [str(a) for a in args], catch_exceptions=False)


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/golden/")


@pytest.fixture
def golden(request):
    """Compare text with the file of that name under tests/golden/."""

    def compare(name, text):
        path = Path(__file__).parent / "golden" / f"{name}.txt"
        text = "".join(line.rstrip() + "\n" for line in text.splitlines())
        if request.config.getoption("--update-golden"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return compare


@pytest.fixture
def golden_json(request):
    """Compare printed JSON with the file of that name, to 7 digits, which all platforms share."""

    def compare(name, text):
        path = Path(__file__).parent / "golden" / f"{name}.json"
        printed = json.loads(text, parse_float=lambda each: float(f"{round(float(each), 9):.7g}"))
        assert {"version", "answer", "notes"} <= set(printed)
        if request.config.getoption("--update-golden"):
            path.write_text(json.dumps(printed, indent=1) + "\n", encoding="utf-8")
        assert printed == json.loads(path.read_text(encoding="utf-8"))

    return compare


@pytest.fixture
def rendered(tmp_path):
    """Render an answer in every format, check that they agree, and return its text."""

    def render(answer):
        data, text = answer.to_dict(), answer.to_text()
        assert json.loads(answer.write(tmp_path / "answer.json").read_bytes()) == data
        assert answer.answer and len(data["notes"]) == len(answer.notes)
        assert all(caveat.code.isidentifier() for caveat in answer.caveats)
        assert set(answer.tables) <= set(data)
        assert answer._repr_html_().count("<li>") >= len(answer.notes)
        workbook = openpyxl.load_workbook(answer.write(tmp_path / "answer.xlsx"))
        assert len(workbook.sheetnames) == len(answer.tables) + 1
        assert workbook["About"]["B1"].value[:50] == answer.answer[:50]
        for suffix in ("csv", "parquet", "jsonl"):
            assert answer.write(tmp_path / f"answer.{suffix}").exists()
        return text

    return render
