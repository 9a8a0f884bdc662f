import random
from datetime import timedelta, timezone

import polars as pl
import pytest

import fabcore
from fabcore import episode_causes
from tests.support.shares import literal_shares, random_result
from tests.support.workloads import at, operation, table

CARRY = "carryforward_cu_seconds"


def amounts(rows, column, by="item"):
    return {name: amount for name, amount in rows.select(by, column).rows() if amount > 1e-9}


def close_to(shares):
    return pytest.approx({name: amount for name, amount in shares.items() if amount > 1e-9}, 1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_shares_match_a_literal_attribution(seed, monkeypatch):
    monkeypatch.setattr("fabcore._ledger.columns.MOST_BATCH_ROWS", 50)
    result, by = random_result(seed), ["item", "workspace", "operation"][seed % 3]
    causes = episode_causes(result, by=by, top=100)
    for capacity in result.capacities:
        literal = literal_shares(result, capacity, by)
        timeline = result.timeline.filter(capacity=capacity)
        eventful = timeline.filter((pl.col(CARRY) > 0) | (pl.col("pause_cu_seconds") > 0))
        rows = random.Random(seed).choices(
            eventful.head(300).to_dicts() or [timeline.row(9, named=True)], k=2
        )
        for row in [*rows, timeline.row(timeline.height // 3, named=True)]:
            found = result.explain(row["timepoint"], by, capacity=capacity)
            assert amounts(found, "cu_seconds", by) == close_to(literal[row["timepoint"]]["usage"])
            assert amounts(found, CARRY, by) == close_to(literal[row["timepoint"]]["debt"])
            usage = row["interactive_cu_seconds"] + row["background_cu_seconds"]
            assert found["cu_seconds"].sum() == pytest.approx(usage, 1e-11)
            assert found[CARRY].sum() == pytest.approx(row[CARRY], 1e-11)
        for found in causes.filter(capacity=capacity).partition_by("episode"):
            expected = literal[found["timepoint"][0]]
            assert amounts(found, "cu_seconds", by) == close_to(expected["usage"])
            assert amounts(found, CARRY, by) == close_to(expected["debt"])


def two_spikes():
    return table(operation(0, 2250, item="big"), operation(0, 750, item="small"))


def test_excess_and_burn_down_are_shared_in_proportion():
    result = fabcore.replay(two_spikes(), "F2")
    assert result.explain(at(60))[["item", "cu_seconds", CARRY, "share_pct"]].rows() == [
        ("big", 225, pytest.approx(180), pytest.approx(75)),
        ("small", 75, pytest.approx(60), pytest.approx(25)),
    ]
    assert amounts(result.explain(at(30 * 21)), CARRY) == close_to({"big": 1350, "small": 450})


def test_the_default_is_the_peak_of_the_worst_episode():
    rows = table(
        operation(0, 3000, item="mild"),
        operation(7200, 18_000, item="severe"),
        operation(7300, 1, item="victim"),
    )
    result = fabcore.replay(rows, "F2")
    assert result.explain()[["item", "timepoint"]].rows() == [("severe", at(7200 + 300))]
    assert episode_causes(result)[["episode", "start", "item"]].rows() == [
        (0, at(30), "mild"),
        (1, at(7230), "severe"),
    ]
    assert episode_causes(fabcore.replay(rows, "F64")).is_empty()
    assert fabcore.replay(rows, "F64").explain()["item"][0] == "severe"


def test_a_debt_that_nearly_clears_thousands_of_times_keeps_its_digits():
    # Each spike leaves 600, and the quiet after it pays all but a thousandth of a CU-second.
    spikes = [operation(600 * n, 1200 + 0.001 * (n == 0), item=f"i{n % 2}") for n in range(3000)]
    result = fabcore.replay(table(*spikes), "F2", as_recorded=True)
    found = result.explain(at(600 * 2999 + 30))
    assert found[CARRY].sum() == pytest.approx(0.001, 1e-8)
    assert found.sort(CARRY)["item"][-1] == "i0"


def test_capacities_add_up_and_can_be_kept_apart():
    rows = pl.concat(two_spikes().with_columns(capacity=pl.lit(name)) for name in "AB")
    result = fabcore.replay(rows, "F2")
    assert amounts(result.explain(at(30)), "cu_seconds") == {"big": 450, "small": 150}
    assert result.explain(at(30), ["capacity", "item"]).height == 4
    assert result.explain()["cu_seconds"].sum() == 300


def test_a_capacity_with_only_a_series_is_one_row():
    series = fabcore.replay(two_spikes(), "F2").timeline.with_columns(capacity=pl.lit("B"))
    result = fabcore.replay([two_spikes().with_columns(capacity=pl.lit("A")), series], "F2")
    assert amounts(result.explain(at(30)), "cu_seconds")["(no operations)"] == 300
    with pytest.raises(fabcore.InputError, match="explain needs operations"):
        fabcore.replay(series).explain()


def test_rows_without_a_name_share_one():
    rows = table(operation(0, 10, item=None), operation(0, 20, item=""), operation(0, 5, item="a"))
    found = fabcore.replay(rows, "F2").explain(at(30))
    assert amounts(found, "cu_seconds") == {"(unnamed)": 3, "a": 0.5}


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-02T00:01:29Z",
        "2026-03-02 01:01:00+01:00",
        at(60).replace(tzinfo=None),
        at(60).astimezone(timezone(timedelta(hours=-8))),
    ],
)
def test_a_time_may_be_given_in_many_ways(time):
    assert fabcore.replay(two_spikes(), "F2").explain(time)["timepoint"][0] == at(60)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": "noon"}, 'at: got "noon"'),
        ({"at": at(days=9)}, "it runs from 2026-03-02 00:00:00"),
        ({"by": "items"}, 'Did you mean "item"'),
        ({"by": []}, "by: got"),
        ({"by": "user"}, "no user column; use item, capacity"),
        ({"capacity": "X"}, 'no capacity "X"'),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.replay(two_spikes(), "F2").explain(**arguments)
