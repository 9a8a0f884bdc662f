"""What makes two rows the same capacity, workspace or operation."""

import polars as pl
import pytest

from fabcore import read, replay
from tests.telemetry import writers as w

FORMS = {
    "frame": lambda table, folder: table,
    "parquet": lambda table, folder: w.save_parquet(folder / "a.parquet", table.to_dicts()),
    "csv": lambda table, folder: w.save_csv(folder / "a.csv", table.to_dicts()),
}
# On an F2, the first gets the second rejected.
PAIR = pl.DataFrame([w.operation(0, cu_seconds=18_000.0), w.operation(1, begin=600)])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [[w.CAPACITY.upper(), w.CAPACITY], ["a", ""], ["a", " a"]])
def test_spellings_of_a_capacity_share_a_ledger(tmp_path, form, names):
    source = FORMS[form](PAIR.with_columns(capacity=pl.Series(names)), tmp_path)
    assert replay(source, "F2").summary.select("operations", "rejected").rows() == [(2, 1)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("no_id", ["00000000-0000-0000-0000-000000000000", "NULL", "N/A"])
def test_a_placeholder_id_makes_no_slices(tmp_path, form, no_id):
    source = FORMS[form](PAIR.with_columns(operation_id=pl.lit(no_id)), tmp_path)
    assert replay(source, "F2").summary.select("operations", "rejected").rows() == [(2, 1)]


@pytest.mark.parametrize(
    ("recorded", "names"),
    [
        ([("Finance", "a"), ("", "a"), ("", "b")], ["Finance", "Finance", "b"]),
        ([("Old", "a"), ("New", "a"), ("", "a")], ["New", "New", "New"]),
        ([("Finance", "a"), ("Finance", "b")], ["Finance (a)", "Finance (b)"]),
        ([("My workspace", "a"), ("Finance", "b")], ["My workspace", "Finance"]),
        (
            [("My workspace", "a"), ("My workspace", "b"), ("", "b")],
            ["My workspace (a)", "My workspace (b)", "My workspace (b)"],
        ),
    ],
)
def test_a_workspaces_id_settles_its_name(tmp_path, recorded, names):
    for number, (name, id_) in enumerate(recorded):
        event = w.event(w.operation(number), workspaceName=name, workspaceId=id_)
        w.save_lines(tmp_path / f"{number}.jsonl", [event])
    assert read(tmp_path).operations.sort("start")["workspace"].to_list() == names


def test_a_list_of_capacities_does_not_make_unnamed_rows_ambiguous():
    listed = pl.DataFrame({"displayName": ["prod", "per user"], "sku": ["F8", "PP3"]})
    unnamed, named = pl.DataFrame([w.operation(0)]), pl.DataFrame([w.operation(1)])
    assert read(unnamed, listed).operations.height == 1
    rows = read(unnamed, named.with_columns(capacity=pl.lit("prod")), listed).operations
    assert rows["capacity"].to_list() == ["prod", "prod"]
