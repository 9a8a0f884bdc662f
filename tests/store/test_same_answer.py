"""A store reads as its files do together, in whatever order and groups they were ingested."""

import random

import polars as pl
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fabcore
from fabcore.telemetry import recent
from fabcore.telemetry.store import settling
from tests.store.comparing import assert_reads_as, assert_same_tables
from tests.telemetry import writers as w

MIDNIGHT = 15 * 3600  # seconds after the writers' first time
DAY = 86_400
WORKSPACE_ID = "5a1e5000-0000-4000-8000-000000000001"


def tenant(chance):
    """Operations around two midnights, each as its slices. Their workspace is renamed."""
    operations = []
    for number in range(16):
        begin = MIDNIGHT + DAY * (number % 2) + 97 * (number - 9)
        slices = chance.choice([1, 1, 5])
        traits = {"workspace": "Revenue" if begin > MIDNIGHT + DAY else "Sales"}
        if slices > 1:
            traits |= {"kind": "background", "operation": "Notebook Run", "item": f"Book {number}"}
        operations.append(
            [
                w.operation(number, begin + 60 * n, 60, cu_seconds=900.5 + 7 * number + n, **traits)
                for n in range(slices)
            ]
        )
    return operations


def total(slices):
    return slices[0] | {
        "end": slices[-1]["end"],
        "cu_seconds": sum(s["cu_seconds"] for s in slices),
    }


def events(operations, chance):
    rows = [
        w.event(each, f"{each['operation_id']}-{n}", workspaceId=WORKSPACE_ID, capacityName="Prod")
        for slices in operations
        for n, each in enumerate(slices)
        if chance.random() < 0.7
    ]
    rows += [w.summary(MIDNIGHT // 30 + n) for n in range(-3, 3) if chance.random() < 0.7]
    return rows + chance.sample(rows, len(rows) // 4)  # some are delivered twice


def own_table(operations, chance):
    return [each for slices in operations for each in slices if chance.random() < 0.8]


def export(operations, chance):
    """The app's totals, some of them caught while the operation ran."""
    return [w.export_row(total(s[: chance.randint(1, len(s))])) for s in operations]


def export_without_ids(operations, chance):
    rows = (w.export_row(total(slices)) for slices in operations)
    return [{name: row[name] for name in row if name != "Operation ID"} for row in rows]


def history(operations, chance):
    return [w.history_row(total(slices)) for slices in operations]


@example([events, own_table], 158857)  # one file's rows name no capacity
@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])  # a seed does not shrink
@given(
    st.lists(
        st.sampled_from([events, events, own_table, export, export_without_ids, history]),
        min_size=2,
        max_size=4,
    ),
    st.integers(0, 10**6),
)
def test_any_order_and_grouping_reads_as_the_files_together(tmp_path_factory, writers, seed):
    chance, folder = random.Random(seed), tmp_path_factory.mktemp("store")
    operations = tenant(chance)
    files = [
        w.save_lines(folder / f"{n}.jsonl", write(chance.sample(operations, 11), chance))
        for n, write in enumerate(writers)
    ]
    order = chance.sample(files, len(files))
    waiting = order + order[:1]
    try:
        fabcore.read(order)
    except fabcore.InputError:
        with pytest.raises(fabcore.InputError):
            fabcore.ingest(order, folder / "history")
        return
    while waiting:
        count = chance.randint(1, 2)
        group, waiting = waiting[:count], waiting[count:]
        fabcore.ingest(group, folder / "history")
    assert_reads_as(folder / "history", order)


def ingested(folder, *sources):
    for source in sources:
        fabcore.ingest(source, folder / "history")
    assert_reads_as(folder / "history", list(sources))
    return fabcore.read(folder / "history")


@pytest.mark.parametrize("step", [1, -1])
def test_slices_on_several_days_are_one_operation(tmp_path, step):
    slices = [w.operation(1, day * DAY, DAY, kind="background") for day in range(3)]
    stored = ingested(tmp_path, *(pl.DataFrame([each]) for each in slices[::step]))
    assert fabcore.replay(stored, "F8").summary["operations"].item() == 1


@pytest.mark.parametrize(("other", "is_parted"), [(export, True), (history, False)])
def test_a_busy_day_is_settled_in_shares(tmp_path, monkeypatch, other, is_parted):
    monkeypatch.setattr(settling, "_MOST_ROWS", 15)
    passes, merged = [], settling._merged
    monkeypatch.setattr(settling, "_merged", lambda *given: passes.append(1) or merged(*given))
    chance = random.Random(2)
    operations = tenant(chance)
    files = [
        w.save_lines(tmp_path / f"{n}.jsonl", write(operations, chance))
        for n, write in enumerate([other, events, events])
    ]
    fabcore.ingest(files, tmp_path / "history")
    assert_reads_as(tmp_path / "history", files)
    assert (len(passes) > 3) == is_parted  # it has three days


def test_late_events_take_back_the_rest_of_a_total(tmp_path):
    slices = [w.operation(1, 60 * n, 60, kind="background", cu_seconds=10.0) for n in range(3)]
    files = [w.save_csv(tmp_path / "total.csv", [w.export_row(total(slices))])]
    for n, each in enumerate(slices):
        files.append(w.save_lines(tmp_path / f"{n}.jsonl", [w.event(each, f"a-late-event-{n}")]))
        assert ingested(tmp_path, *files).operations["cu_seconds"].sum() == 30


def test_a_later_file_shows_that_two_capacities_are_one(tmp_path):
    by_name = pl.DataFrame([w.operation(1, capacity="Prod")])
    by_id = pl.DataFrame([w.operation(1, capacity=w.CAPACITY)])
    assert ingested(tmp_path, by_name, by_id).operations.height == 2
    both = pl.DataFrame([w.operation(2, 40 * DAY, capacity="Prod", capacity_id=w.CAPACITY)])
    assert ingested(tmp_path, by_name, by_id, both).operations["capacity"].to_list() == ["Prod"] * 2


def test_ids_that_number_each_days_rows_join_nothing(tmp_path):
    days = [
        [
            w.operation(n, day * DAY + 7 * n, operation_id=str(n + 1), item=f"Item {(n + day) % 7}")
            for n in range(20)
        ]
        for day in range(3)
    ]
    fabcore.ingest([*map(pl.DataFrame, days)], tmp_path)
    assert fabcore.replay(tmp_path, "F8").summary["operations"].item() == 60


def test_numbered_exports_that_overlap_count_each_operation_once(tmp_path):
    rows = [w.operation(n, n * DAY // 10, item=f"Item {n}", cu_seconds=n + 1.0) for n in range(60)]
    number = pl.int_range(pl.len()).cast(pl.String)
    parts = (rows[:30], rows[10:30], rows[30:], rows[45:])
    stored = ingested(tmp_path, *(pl.DataFrame(p).with_columns(operation_id=number) for p in parts))
    assert stored.operations.height == 60


def test_a_lost_resume_is_found_in_the_stored_operations(tmp_path):
    states = w.save_lines(tmp_path / "states.jsonl", [w.state(0, "Suspended")])
    work = w.save_lines(tmp_path / "work.jsonl", [w.event(w.operation(1, 2 * DAY))])
    assert ingested(tmp_path, states, work).pauses["resumed"].item() == w.at(2 * DAY)


@pytest.mark.parametrize(
    "source",
    ["samples/*-events.jsonl", "samples/metrics-app/*", "data/fuam/c*", "data/bill/real-q*"],
)
def test_the_reference_samples_read_the_same(shared, tmp_path, source):
    files = sorted(shared.glob(source))
    fabcore.ingest(files, tmp_path)
    assert_reads_as(tmp_path, files)


@pytest.mark.parametrize("cut", [w.at(MIDNIGHT - 100), {"Prod": w.at(MIDNIGHT + DAY)}])
def test_the_recent_part_is_that_of_the_files(tmp_path, cut):
    chance = random.Random(1)
    rows = events(tenant(chance), chance)
    old = [w.event(w.operation(99, -9 * DAY), capacityId="another")]
    files = [w.save_lines(tmp_path / f"{n}.jsonl", each) for n, each in enumerate([rows, old])]
    stored, direct = ingested(tmp_path, *files), fabcore.read(files)
    assert 0 < stored.since(cut).operations.height < stored.operations.height
    assert_same_tables(stored.since(cut), direct.since(cut))


def weeks_of_work(cu_seconds, capacity="Prod", days=range(60)):
    rows = [w.operation(n, n * DAY, kind="background", cu_seconds=cu_seconds(n)) for n in days]
    return pl.DataFrame(rows).drop("operation_id").with_columns(capacity=pl.lit(capacity))


@pytest.mark.parametrize(
    ("cu_seconds", "at", "days"),
    [
        (lambda day: 1000.0, None, 38),
        (lambda day: 1000.0, w.at(50 * DAY), 47),
        (lambda day: 1000.0, w.at(20 * DAY), 60),
        # An F2 pays the first off in 5 days, and still owes for the second at the end.
        (lambda day: 10.0 * DAY if day == 10 else 1000.0, None, 38),
        (lambda day: 120.0 * DAY if day == 10 else 1000.0, None, 51),
        (lambda day: 120.0 * DAY if day == 21 else 1000.0, None, 40),
    ],
)
def test_the_look_back_is_37_days_or_as_long_as_debt_lasts(tmp_path, cu_seconds, at, days):
    retired = weeks_of_work(lambda day: 1.0, "Old", range(-80, -77))
    files = [weeks_of_work(cu_seconds), retired]
    for whole in (ingested(tmp_path, *files), fabcore.read(files)):
        part = recent(whole, fabcore.Scenario("F2"), at)
        assert dict(part.operations["capacity"].value_counts().rows()) == {"Prod": days, "Old": 3}
        ends = (
            fabcore.replay(each, "F2", as_recorded=True, capacity="Prod").timeline[-1]
            for each in (part, whole)
        )
        assert_frame_equal(*ends)


def test_a_store_of_totals_says_why_it_cannot_be_replayed(tmp_path):
    totals = pl.DataFrame({"date": ["2026-03-02"], "workspace": "A", "cu_seconds": 5.0})
    fabcore.ingest(totals, tmp_path)
    with pytest.raises(fabcore.InputError, match="totals do not say when"):
        fabcore.replay(tmp_path, "F2")


def test_item_history_main_serves_each_later_detail(tmp_path):
    main = pl.DataFrame({"ItemHistoryUniquKey": ["k"], "OperationName": "Query"})
    first, second = (
        main.drop("OperationName").with_columns(
            **{"OperationStartTime": w.at(n), "OperationEndTime": w.at(n + 9), "CU (s)": 5.0}
        )
        for n in (0, 600)
    )
    fabcore.ingest([main, first], tmp_path)
    assert fabcore.read(tmp_path, main, second).operations.height == 2
    assert fabcore.ingest([main, second], tmp_path).added_rows == 1
