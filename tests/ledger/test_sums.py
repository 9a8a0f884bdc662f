"""Sums by name and parts of cells, against a literal attribution and against plain replays."""

import random
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from fabcore._ledger import UNATTRIBUTED, joined
from fabcore.timepoints import TIMEPOINT_MICROS, micros_of
from tests.support.shares import literal_shares, random_result
from tests.support.workloads import frame, random_rows, random_scenario


def close(expected):
    return pytest.approx(expected, rel=1e-7, abs=1e-5)


def random_periods(seed, timeline):
    """Some periods that touch and some with gaps, beginning where there is debt if there is any."""
    rng = random.Random(seed)
    times = timeline["timepoint"].dt.epoch("us")
    in_debt = times.filter(timeline["carryforward_cu_seconds"] > 0).to_list()
    edges = sorted({*rng.sample(times.to_list(), 4), *rng.sample(in_debt, min(5, len(in_debt)))})
    return [
        (since, rng.choice([since + TIMEPOINT_MICROS, until, until]))
        for since, until in zip(edges, [*edges[1:], times.max() + TIMEPOINT_MICROS], strict=True)
    ]


@pytest.mark.parametrize("seed", range(16))
def test_shares_in_any_periods_are_those_of_a_debt_per_name(seed):
    result = random_result(seed)
    periods = random_periods(seed, result.timeline)
    sums = result._replay.sums(["workspace"], periods, shares=True)
    columns = {"usage": "usage", "debt": "carryforward", "overage": "overage", "pause": "pause"}
    for capacity in result.capacities:
        literal = literal_shares(result, capacity, "workspace")
        for number, (since, until) in enumerate(periods):
            expected = {share: Counter() for share in columns}
            for time, shares in literal.items():
                for share in columns if since <= micros_of(time) < until else ():
                    if share != "debt" or micros_of(time) == since:
                        expected[share].update(shares[share])
            rows = sums.filter(capacity=capacity, period=number)
            for share, column in columns.items():
                got = Counter(dict(rows.select("workspace", f"{column}_cu_seconds").rows()))
                for name in {*got, *expected[share]}:
                    assert got[name] == close(expected[share][name]), (share, number, name)


@pytest.mark.parametrize("seed", range(16))
def test_sums_over_all_time_add_up_to_the_summary(seed):
    result = random_result(seed)
    sums = (
        result._replay.sums(["item", "user"], shares=True)
        .group_by("capacity")
        .agg(pl.exclude("item", "user").sum())
    )
    for got, row in zip(sums.sort("capacity").to_dicts(), result.summary.to_dicts(), strict=True):
        for name in ("operations", "delayed", "rejected", "cu_seconds", "unbilled_cu_seconds"):
            assert got[name] == close(row[name]), name
        charges = ("overage", "pause", "debt", "on_demand")
        for name in charges:
            assert got[f"{name}_cu_seconds"] == close(3600 * row[f"{name}_cu_hours"]), name
        charged = sum(got[f"{name}_cu_seconds"] for name in charges)
        assert got["served_cu_seconds"] + charged == close(row["cu_seconds"])
        assert got["throttled_minutes"] <= row["throttled_minutes"] + 1e-6


def test_a_series_has_its_shares_under_one_name():
    rows = frame(random_rows(1, plain=True), plain=True)
    result = fabcore.replay(fabcore.replay(rows, "F64").timeline.head(200), "F2")
    time, carryforward = result.timeline.select("timepoint", "carryforward_cu_seconds").row(-1)
    since = micros_of(time)
    periods = [(0, since), (since, since + TIMEPOINT_MICROS)]
    sums = result._replay.sums(["item"], periods, shares=True)
    assert sums["item"].to_list() == [UNATTRIBUTED] * 2 and carryforward > 0
    assert sums["carryforward_cu_seconds"].to_list() == [0, carryforward]
    assert sums["cu_seconds"].sum() == close(result.summary["cu_seconds"].item())
    assert sums["debt_cu_seconds"][1] == close(3600 * result.summary["debt_cu_hours"].item())


@pytest.mark.parametrize("seed", range(12))
def test_subtracting_a_name_from_the_cells_is_replaying_without_it(seed):
    rows = random_rows(seed)
    replay = fabcore.replay(frame(rows), random_scenario(seed, rows))._replay
    names = pl.DataFrame({"workspace": ["Sales", "Finance"], "item": ["a", "b"]})
    expected = replay
    for row, got in zip(names.to_dicts(), replay.without_each(names, cumulative=True), strict=True):
        expected = expected.without(pl.all_horizontal(pl.col(n) == row[n] for n in row))
        assert_frame_equal(got.summary, expected.summary)
        assert_frame_equal(got.timeline, expected.timeline)


@pytest.mark.parametrize("seed", range(6))
def test_the_work_of_all_workspaces_joined_is_the_whole(seed):
    rows = random_rows(seed)
    replay = fabcore.replay(frame(rows), random_scenario(seed, rows))._replay
    (whole,) = joined([list(replay.work_by("workspace").values())])
    assert_frame_equal(replay.with_work("default", whole).summary, replay.summary)
