"""The shipped notebook's cells, run with a sempy that answers from the stand-in."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.collecting.folders import assert_holds_once, stored
from tests.collecting.stand_in import CAPACITY, DETAIL, HOUR, OTHER_CAPACITY

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "collect.ipynb"


@pytest.fixture
def run_notebook(model, tmp_path, monkeypatch):
    model.shape, model.utc_offset = "pandas", -3.5 * HOUR

    def evaluate_dax(dataset, dax_string, workspace=None):
        assert (dataset, workspace) == ("m1", "w1")
        return model(dax_string)

    def get(path):
        assert path == "v1.0/myorg/groups/w1/datasets/m1/parameters"
        body = {"value": [{"name": "UTC_offset", "currentValue": "-3.5"}]}
        return SimpleNamespace(json=lambda: body)

    fabric = SimpleNamespace(
        resolve_workspace_id=lambda workspace: "w1",
        resolve_dataset_id=lambda dataset_name, workspace=None: "m1",
        PowerBIRestClient=lambda: SimpleNamespace(get=get),
        evaluate_dax=evaluate_dax,
    )
    monkeypatch.setitem(sys.modules, "sempy", SimpleNamespace(fabric=fabric))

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


def test_with_no_capacity_it_lists_them(run_notebook, capsys):
    with pytest.raises(ValueError, match="Set capacities"):
        run_notebook()
    assert "Sandbox" in capsys.readouterr().out


def test_one_failure_fails_the_run_after_the_other_capacities(run_notebook, tmp_path):
    with pytest.raises(RuntimeError, match="Gone: InputError"):
        run_notebook(capacities=f"Gone, {CAPACITY}, Sandbox", days=1)
    assert set(stored(tmp_path, "series")["capacity"]) == {CAPACITY, OTHER_CAPACITY}


def test_a_model_that_sends_nothing_fails_the_run(model, run_notebook):
    model.needs_region = "Nowhere"
    with pytest.warns(UserWarning), pytest.raises(RuntimeError, match="sent no rows"):
        run_notebook(capacities="Production", days=1)
