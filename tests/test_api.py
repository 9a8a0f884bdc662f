"""What holds across the public functions."""

import pickle
import subprocess
import sys
from importlib.metadata import version
from operator import attrgetter

import pytest
from polars.testing import assert_frame_equal

import fabcore

ROWS = fabcore.generate(3, "F8", operations=1500)


def test_the_version_is_the_package_s():
    assert fabcore.__version__ == version("fabcore")


@pytest.mark.parametrize("sku", [None, "F4"])
@pytest.mark.parametrize("invoice", [None, 500])
@pytest.mark.parametrize("as_recorded", [None, False, True])
def test_a_chargeback_question_has_one_answer(sku, invoice, as_recorded):
    result = fabcore.replay(ROWS, sku, as_recorded)
    direct = fabcore.chargeback(ROWS, sku, invoice=invoice, as_recorded=as_recorded).table
    assert_frame_equal(result.chargeback(invoice=invoice), direct)
    assert_frame_equal(fabcore.chargeback(result, invoice=invoice).table, direct)


@pytest.mark.parametrize("name", ["replay", "explain", "health", "warehouse.analyse"])
def test_a_result_stands_for_its_telemetry_and_scenario(name):
    ask, result = attrgetter(name)(fabcore), fabcore.replay(ROWS, "F4")
    assert ask(result).answer == ask(ROWS, "F4").answer
    assert ask(result, fabcore.sku("F16")).answer == ask(ROWS, "F16").answer


def test_a_result_and_a_sku_go_into_sweeps_plans_and_scenarios():
    result, f8 = fabcore.replay(ROWS, "F4"), fabcore.sku("F8")
    assert_frame_equal(fabcore.sweep(result, f8), fabcore.sweep(ROWS, [fabcore.Scenario(f8)]))
    assert fabcore.plan(result, min_sku=f8).today["sku"] == "F4"
    assert_frame_equal(pickle.loads(pickle.dumps(result)).timeline, result.timeline)


def test_each_note_has_a_code():
    result = fabcore.replay(fabcore.replay(ROWS, "F2").timeline, "F64")
    assert [caveat.sentence for caveat in result.caveats] == result.notes
    assert {"series_replayed", "rejected_work_missing"} <= {code for code, _ in result.caveats}


@pytest.mark.parametrize(
    ("command", "keys", "flags", "in_python", "in_shell"),
    [
        (
            "plan",
            {"max_delayed_pct": -1},
            ["--max-delayed", -1],
            "max_delayed_pct:",
            "--max-delayed:",
        ),
        ("inspect", {"timezone": "Mars"}, ["--timezone", "Mars"], "timezone:", "--timezone:"),
        ("replay", {}, [], 'scenario="F64"', "--sku F64"),
    ],
)
def test_an_error_names_what_the_user_would_type(
    cli, tmp_path, command, keys, flags, in_python, in_shell
):
    ROWS.drop("sku").write_parquet(path := tmp_path / "rows.parquet")
    assert in_shell in cli(command, path, *flags).stderr
    with pytest.raises(fabcore.InputError, match=in_python) as caught:
        getattr(fabcore, command)(path, **keys)
    assert " --" not in f" {caught.value}"


def test_importing_leaves_the_host_s_allocator_alone():
    code = "import sys, fabcore; sys.exit('fabcore.cli.address_space' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
