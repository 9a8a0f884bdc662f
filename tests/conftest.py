import os
from pathlib import Path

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
