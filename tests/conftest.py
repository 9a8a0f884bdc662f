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
        pytest.skip("the reference material at ../shared is absent")
    return folder


@pytest.fixture
def cli():
    """Run `fabcore` with these arguments. An exception that would be a traceback propagates."""
    return lambda *args: CliRunner().invoke(main, [str(a) for a in args], catch_exceptions=False)
