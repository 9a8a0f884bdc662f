"""An anonymized copy gives the same figures, and none of the original's words."""

import json
import os
import signal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fabcore
from fabcore import InputError
from fabcore.anonymizing import run
from fabcore.anonymizing.disguise import Disguise
from fabcore.anonymizing.layout import files_of
from fabcore.experiences import traits
from tests.collecting.tenant import collected  # noqa: F401
from tests.telemetry import writers as w

NAMES = ("capacity", "workspace", "workspace_id", "item", "item_id", "user", "operation_id")
SCENARIOS = [
    "F8",
    {"sku": "F8", "workspace_limit": {"daily_pct": 5, "block_hours": 1}},
    {"sku": "F8", "on_demand": {"experiences": ["Spark"]}},
    {"sku": "F8", "surge_protection": {"rejection_pct": 50, "recovery_pct": 30}},
]


def texts(folder):
    tables = [pl.read_parquet(file) for file in Path(folder).iterdir()]
    cells = {str(cell) for t in tables for c in t if c.dtype == pl.String for cell in c.unique()}
    return " ".join(cells | {name for table in tables for name in table.columns}).lower()


def assert_same_figures(one, other):
    figures = [table.select(pl.exclude(*NAMES)) for table in (one, other)]
    assert_frame_equal(*figures, check_row_order=False)


def copied(source, tmp_path):
    assert fabcore.anonymize(source, tmp_path / "copy").notes == []
    original, copy = fabcore.read(source), fabcore.read(tmp_path / "copy")
    for name, meant in files_of(original).items():
        if columns := [each.name for each in meant if each.dtype != pl.String and each.count()]:
            again = files_of(copy)[name]
            assert_frame_equal(meant[columns], again[columns], check_row_order=False)
    return original, copy


def test_free_text_goes_and_the_rules_stay(tmp_path):
    work = fabcore.generate(2, "F16", operations=2000, capacities=2).with_row_index("n")
    odd = pl.col("n") % 3 == 0
    work = work.with_columns(
        pl.when(odd)
        .then(pl.col("operation", "item_kind") + " Zebra 給与")
        .otherwise(pl.col("operation", "item_kind")),
        status=pl.when(pl.col("n") % 50 == 0).then(pl.lit("Rejected by Zebra")),
        domain=pl.lit("Zebra"),
        operation_id=pl.when(~odd).then(pl.format("zebra{}", pl.col("n") // 2)),
        zebra_notes=pl.lit("Zebra"),
    )
    original, copy = copied(work, tmp_path)
    assert_same_figures(fabcore.sweep(original, SCENARIOS), fabcore.sweep(copy, SCENARIOS))
    left = texts(tmp_path / "copy")
    names = {name for c in NAMES if c in work for name in work[c].drop_nulls().unique()}
    said = [word for word in ("zebra", "給与", "@", *names) if word.lower() in left]
    assert said == []
    assert set(copy.operations["operation"]) >= set(work.filter(~odd)["operation"])
    for column in {*NAMES, "operation", "item_kind"} & set(work.columns):
        assert copy.operations[column].n_unique() == original.operations[column].n_unique()


PIECES = ["Query", "Dataset", "Refresh", "Notebook", "Eventstream", "GraphQL", "Dataflow", "gen"]
PIECES += ["1", "Spark", "AS", "Map", "Rule uptime", "Zxj", "給", " ", "0"]
LABEL = st.none() | st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)


@given(st.lists(st.tuples(LABEL, LABEL, LABEL, LABEL), min_size=8, max_size=16))
def test_any_label_keeps_its_rules(rows):
    columns = dict.fromkeys(("operation", "item_kind", "experience", "billing_category"), pl.String)
    table = pl.DataFrame(rows, columns, orient="row")
    hidden = Disguise([table]).applied(table)
    assert [traits(*row) for row in hidden.rows()] == [traits(*row) for row in rows]
    assert not any(word in str(hidden.rows()).lower() for word in ("zx", "xj", "給"))


def test_a_collected_folder_keeps_its_facts_and_verifies(collected, tmp_path):  # noqa: F811
    original, copy = copied(collected, tmp_path)
    assert_same_figures(fabcore.replay(original).summary, fabcore.replay(copy).summary)
    assert_same_figures(original.facts, copy.facts)
    assert set(copy.facts["capacity"]) == set(copy.series["capacity"])
    assert set(copy.facts["item"].drop_nulls()) <= set(copy.operations["item"])
    assert fabcore.verify(copy, copy).passed


def test_pauses_spikes_and_equal_slices_survive(tmp_path):
    slice_ = w.operation(0)
    events = [w.event(slice_, "a"), w.event(slice_, "b")]
    events += [w.summary(n) for n in (*range(20), *range(60, 70))] + [w.summary(20, 9000.0)]
    events += [w.state(607, "Suspended"), w.state(1795, "Active")]
    source = tmp_path / "events.jsonl"
    source.write_text("\n".join(json.dumps(event, default=str) for event in events))
    original, copy = copied(source, tmp_path)
    assert (copy.operations.height, copy.pauses.height) == (2, 1)
    assert copy.series["pause_cu_seconds"].sum() > 9000
    assert_same_figures(original.pauses, copy.pauses)
    assert_same_figures(fabcore.replay(original).timeline, fabcore.replay(copy).timeline)


def test_overloads_sizes_and_the_list_of_capacities_survive(tmp_path):
    reasons = ["InteractiveDelay", "AllRejected", "NotOverloaded"]
    states = {
        "Capacity state transition time": [w.operation(600 * n)["start"] for n in range(3)],
        "Capacity state": ["Overloaded", "Overloaded", "Active"],
        "Capacity state change reason": reasons,
    }
    sizes = {
        "Item History Summary[WindowStartTime]": ["2026-03-01T00:00:00"],
        "Item History Summary[BaseCapacityUnits]": [8],
    }
    listing = {"Capacity name": ["Zebra"], "SKU": ["F8"], "State": ["Suspended"]}
    original, copy = copied([*map(pl.DataFrame, (states, sizes, listing))], tmp_path)
    stages = fabcore.health(copy).throttling["stage"].to_list()
    assert stages == ["interactive_delay", "background_rejection"]
    for table in ("states", "sizes", "facts"):
        assert_same_figures(getattr(original.merged, table), getattr(copy.merged, table))
    assert "zebra" not in texts(tmp_path / "copy")


@pytest.mark.parametrize("day", [{"Date": "2026-03-02"}, {}])
def test_totals_survive(tmp_path, day):
    row = {"Workspace name": "Zebra", "Item name": "Zebra", "CU (s)": 5.5, "Operations": 2} | day
    rows = [row | {"Billing type": "Billable"}, row | {"Billing type": "Nonbillable"}]
    original, copy = copied(pl.DataFrame(rows), tmp_path)
    assert_same_figures(original.totals, copy.totals)
    assert "zebra" not in texts(tmp_path / "copy")


@pytest.mark.parametrize(
    "source", ["samples/*-events.jsonl", "samples/metrics-app", "data/fuam/c*"]
)
def test_the_reference_samples_survive(shared, tmp_path, source):
    original, copy = copied(str(shared / source), tmp_path)
    assert_same_figures(*(fabcore.replay(each, "F8").timeline for each in (original, copy)))


def test_each_copy_has_its_own_salt(tmp_path):
    work = fabcore.generate(1, operations=20)
    one, other = (fabcore.read(fabcore.anonymize(work, tmp_path / n).folder) for n in "ab")
    assert not set(one.operations["workspace"]) & set(other.operations["workspace"])


def test_it_never_writes_over_or_into_an_input(cli, tmp_path):
    source = tmp_path / "work.parquet"
    fabcore.generate(1, operations=20).write_parquet(source)
    for output in (source, tmp_path, tmp_path / "copy", tmp_path / "no" / "copy"):
        assert cli("anonymize", tmp_path, "--output", output).exit_code == 2
        with pytest.raises(InputError):
            fabcore.anonymize(tmp_path, output)
    assert list(tmp_path.iterdir()) == [source]


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def fill_the_disk(frame, file):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        fabcore.anonymize(fabcore.generate(1, operations=20), tmp_path / "copy")
    assert list(tmp_path.iterdir()) == []


def test_sigterm_leaves_no_part_folder(tmp_path, monkeypatch):
    def terminated(rows, path):
        rows.write_parquet(path)
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(run, "write_table", terminated)
    with pytest.raises(SystemExit, match="143"):
        fabcore.anonymize(fabcore.generate(1, operations=20), tmp_path / "copy")
    assert list(tmp_path.iterdir()) == []


def test_the_answer_in_every_format(cli, tmp_path, monkeypatch, golden_json, rendered):
    monkeypatch.chdir(tmp_path)
    fabcore.generate(1, operations=20).write_parquet("work.parquet")
    golden_json("anonymize", cli("anonymize", "work.parquet", "--output", "copy", "--json").stdout)
    assert "It still reveals" in rendered(fabcore.anonymize("work.parquet", "other"))


def test_a_failed_verify_invites_a_copy_that_fails_alike(cli, tmp_path):
    work = fabcore.generate(3, "F8", operations=300)
    series = fabcore.replay(work, "F8", as_recorded=True).timeline
    files = tmp_path / "work.parquet", tmp_path / "series.parquet"
    work.write_parquet(files[0])
    series.with_columns(pl.col("interactive_cu_seconds") * 1.5).write_parquet(files[1])
    failed = cli("verify", files[0], "--against", files[1])
    assert (failed.exit_code, "fabcore anonymize" in failed.stdout) == (1, True)
    copy = tmp_path / "copy"
    assert "It still reveals" in cli("anonymize", *files, "--output", copy).stdout
    assert_same_figures(fabcore.verify(*files).columns, fabcore.verify(copy, copy).columns)
    found = json.loads(cli("anonymize", *files, "--output", tmp_path / "other", "--json").stdout)
    assert found["files"]["operations.parquet"] == work.height
