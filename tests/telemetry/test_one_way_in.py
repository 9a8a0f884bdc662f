"""The same dirty rows give the same answers from every container and every command."""

import json

import pandas
import polars as pl
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fabcore
from tests.telemetry import writers as w

GUID = "fedd67ac-0000-4000-8000-00000000000a"
DIRT = {
    "kind": ["interactive", "Interactive ", "BACKGROUND"],
    "capacity": ["Prod", "prod ", "", None],
    "workspace": ["Finance", "Finance ", "Finance\xa0", "Cafe\u0301", "Café", "", None],
    "workspace_id": [GUID, GUID.upper(), "N/A", None],
    "item": ["Ledger", " Ledger", None],
    "operation": ["Query", "Warehouse Query ", "Notebook Run"],
    "user": ["a@example.com", "A@Example.com", "<euii>a@example.com</euii>", None],
    "operation_id": [GUID, f" {GUID.upper()}", "-", "0", "#N/A", "(Blank)", "nan", "x", None],
    "status": ["Success", " Rejected", None],
    "billing_mode": ["Capacity", "on demand", "Later", None],
    "sku": ["F4", " f4"],
}
ROWS = st.lists(
    st.fixed_dictionaries(
        {name: st.sampled_from(values) for name, values in DIRT.items()}
        | {
            "begin": st.integers(0, 20).map(lambda n: 41 * n),
            "cu_seconds": st.sampled_from([2.5, 4000.5]),
        }
    ),
    min_size=1,
    max_size=12,
)


def answers(source):
    found = [fabcore.read(source).operations.to_dicts(), fabcore.replay(source).summary.to_dicts()]
    for by in ("workspace", "user", "experience"):
        found.append(fabcore.explain(source, by=by).answer)
        found.append(
            fabcore.chargeback(source, by=by).table.select(by, pl.col("cost").round(9)).rows()
        )
    found += [fabcore.health(source).items.rows(), fabcore.warehouse.analyse(source).answer]
    return [*found, fabcore.recover(source, now=w.T0).answer, fabcore.spark.peak_vcores(source)]


@settings(max_examples=12, phases=[Phase.generate])
@given(ROWS)
def test_every_container_gives_the_same_answers(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("containers")
    rows = [
        {"start": w.at(r["begin"]), "end": w.at(r["begin"] + 9), **dict(sorted(r.items()))}
        for r in drawn
    ]
    frame = pl.DataFrame(rows, schema_overrides=dict.fromkeys(DIRT, pl.String))
    frame.write_parquet(folder / "a.parquet")
    expected = answers(w.save_csv(folder / "a.csv", rows))
    for source in (
        frame,
        frame.with_columns(pl.col(pl.String).cast(pl.Categorical)),
        pandas.DataFrame(rows),
        folder / "a.parquet",
        w.save_lines(folder / "a.jsonl", rows),
        w.save_xlsx(folder / "a.xlsx", rows),
    ):
        assert answers(source) == expected


def test_a_name_and_an_id_that_events_link_are_one_thing(tmp_path):
    names = [("Old", "Sales"), ("Prod", "Sales EU")]
    events = [
        w.event(
            w.operation(n),
            capacityName=capacity,
            workspaceName=name,
            workspaceId=GUID,
            workspaceDomain="Retail",
        )
        for n, (capacity, name) in enumerate(names)
    ]
    own = pl.DataFrame(
        w.operation(n, workspace=name, capacity=capacity)
        for n, name, capacity in ((5, "Sales", "old"), (6, GUID.upper(), w.CAPACITY.upper()))
    )
    telemetry = fabcore.read(w.save_lines(tmp_path / "e.jsonl", events), own)
    assert set(telemetry.operations["capacity", "workspace"].rows()) == {("Prod", "Sales EU")}
    for name in ("Sales", "sales eu", GUID):
        scenario = {"sku": "F8", "workload": {"without_workspaces": [name]}}
        assert fabcore.replay(telemetry, scenario).summary["operations"].item() == 0
    assert (
        fabcore.explain(telemetry, capacity=w.CAPACITY, by="experience").causes[0, 0] == "Power BI"
    )
    assert "Retail" in fabcore.chargeback(telemetry, by="domain").table["domain"]


def test_verify_pairs_a_capacity_s_name_with_its_id(tmp_path):
    events = [
        w.event(w.operation(n), capacityName=f"c{n}", capacityId=f"{GUID[:-1]}{n}") for n in (1, 2)
    ]
    path = w.save_lines(tmp_path / "e.jsonl", events)
    timeline = fabcore.replay(path, as_recorded=True).timeline
    by_id = timeline.with_columns(pl.col("capacity").str.replace("c", GUID[:-1]))
    found = fabcore.verify(path, by_id)
    assert found.passed and found.columns["capacity"].n_unique() == 2


def test_jobs_in_overlapping_files_count_once(cli, tmp_path):
    job = {"submitted": w.T0, "duration_seconds": 600, "origin": "interactive", "node_vcores": 8}
    jobs = [job | {"nodes": 6, "operation_id": f"j{n}", "submitted": w.at(n * 999)} for n in (0, 1)]
    files = w.save_csv(tmp_path / "a.csv", jobs[:1]), w.save_csv(tmp_path / "b.csv", jobs)
    (row,) = json.loads(cli("spark", *files, "--sku", "F8", "--json").stdout)["summary"]
    assert (row["jobs"], row["refused"]) == (2, 0)
