"""The shipped notebook's cells, run against the stand-in for Power BI."""

import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import fabcore
from tests.collecting.folders import assert_holds_once, stored
from tests.collecting.power_bi import TOKEN
from tests.collecting.stand_in import CAPACITY, DETAIL, HOUR, OTHER_CAPACITY

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "collect.ipynb"


@pytest.fixture
def run_notebook(model, power_bi, tmp_path, monkeypatch):
    model.utc_offset, power_bi.parameters["UTC_offset"] = -3.5 * HOUR, "-3.5"
    credentials = SimpleNamespace(getToken={"pbi": TOKEN}.get)
    monkeypatch.setitem(sys.modules, "notebookutils", SimpleNamespace(credentials=credentials))
    on_loopback = partial(fabcore.collect_tenant, api_url=power_bi.url)
    monkeypatch.setattr(fabcore, "collect_tenant", on_loopback)

    def run(**parameters):
        names = {}
        for cell in json.loads(NOTEBOOK.read_bytes())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), names)
            if "parameters" in cell["metadata"].get("tags", ()):
                names.update(parameters, folder=str(tmp_path))

    return run


def test_it_collects_on_the_apps_clock(model, run_notebook, tmp_path, capsys):
    run_notebook(capacities="Production")
    assert_holds_once(tmp_path, model.held(DETAIL))
    assert "operations 2026-03-31: 9 rows, open" in capsys.readouterr().out


def test_with_no_capacity_it_takes_them_all(run_notebook, tmp_path):
    run_notebook(days="1")
    assert set(stored(tmp_path, "series")["capacity"]) == {CAPACITY, OTHER_CAPACITY}


def test_one_failure_fails_the_run_after_the_other_capacities(run_notebook, tmp_path):
    with pytest.raises(RuntimeError, match="Gone: the Metrics app knows no capacity"):
        run_notebook(capacities=f"Gone, {CAPACITY}, Sandbox", days=1)
    assert set(stored(tmp_path, "series")["capacity"]) == {CAPACITY, OTHER_CAPACITY}


def test_a_model_that_sends_nothing_fails_the_run(model, run_notebook):
    model.needs_region = "Nowhere"
    with pytest.raises(RuntimeError, match="sent no rows"):
        run_notebook(capacities="Production", days=1)
