"""No command harms a file, and none ends in a traceback or hangs."""

import os
import signal
import subprocess
import sys

import pytest

import fabcore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="links, signals and /dev/full")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "in").mkdir()
    fabcore.generate(1, "F8", operations=300).write_csv("in/ops.csv")
    fabcore.Scenario("F8").to_toml("s.toml")
    (tmp_path / "link").symlink_to("in")
    (tmp_path / "soft.csv").symlink_to("in/ops.csv")
    (tmp_path / "hard.csv").hardlink_to("in/ops.csv")


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 100} | options
    return subprocess.run([sys.executable, *arguments], check=False, **options)


@pytest.mark.parametrize("source", ["in", "~/in", "link", "in/*.csv", "**/ops*.csv"])
@pytest.mark.parametrize(
    "output", ["./in/ops.csv", "~/link/ops.csv", "soft.csv", "hard.csv", "in/ops2.csv"]
)
def test_an_output_that_is_or_would_be_read(cli, tmp_path, source, output):
    before = (tmp_path / "in/ops.csv").read_bytes()
    ran = cli("replay", source, "--timeline", output)
    assert ran.exit_code == 2 and "also reads" in ran.stderr
    assert [path.read_bytes() for path in (tmp_path / "in").iterdir()] == [before]


def test_the_scenario_is_not_replaced_but_a_report_may_sit_beside_the_input(cli):
    assert cli("plan", "in", "--scenario", "s.toml", "--write-scenario", "~/s.toml").exit_code == 2
    assert cli("replay", "in", "--report", "~/in/r.html").exit_code == 0


def test_generate_replaces_only_by_force_and_keeps_permissions(cli, tmp_path):
    (path := tmp_path / "in/ops.csv").chmod(0o600)
    assert "--force" in cli("generate", path).stderr
    assert cli("generate", path, "--force", "--days", 1).exit_code == 0
    assert path.stat().st_mode & 0o777 == 0o600


def test_sigterm_leaves_no_part_file(tmp_path):
    code = "import os, time; from fabcore._util import whole_file\n"
    code += (
        f"with whole_file('in/ops.csv'): os.kill(os.getpid(), {signal.SIGTERM:d}); time.sleep(9)"
    )
    assert python("-c", code).returncode == 143
    assert os.listdir(tmp_path / "in") == ["ops.csv"]  # noqa: PTH208


@pytest.mark.parametrize("arguments", [["replay", "in"], ["replay", "in", "--json"], ["--help"]])
@pytest.mark.parametrize("target", ["full", "closed"])
def test_output_that_cannot_be_written(arguments, target):
    reading, writing = os.pipe()
    os.close(reading)
    stdout = os.open("/dev/full", os.O_WRONLY) if target == "full" else writing
    ran = python("-m", "fabcore", *arguments, stdout=stdout)
    if target == "full":
        assert ran.returncode == 2 and ran.stderr.count(b"\n") == 1, ran.stderr
    else:
        assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_odd_file_names_in_the_c_locale(cli, suffix):
    name = os.fsdecode(b"caf\xe9." + suffix.encode())
    assert cli("generate", name, "--days", 1).exit_code == 0
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (["inspect", "--json"], ["replay"]):
        assert python("-m", "fabcore", *arguments, name, env=plain).returncode == 0
    assert cli("generate", "x" * 245 + f".{suffix}", "--days", 1).exit_code == 0
    for arguments in (["generate"], ["replay"], ["replay", "in", "--timeline"]):
        ran = cli(*arguments, "x" * 300 + f".{suffix}")
        assert ran.exit_code == 2 and "too long" in ran.stderr


def test_a_forked_pool_fails_at_once_and_names_spawn():
    code = "import fabcore, multiprocessing as mp; fabcore.replay('in')\n"
    code += "mp.get_context('fork').Pool(1).map(fabcore.replay, ['in'])"
    assert b'get_context("spawn")' in python("-c", code).stderr
