"""What the charts hold, and how large that makes the file."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import fabcore
from fabcore.report import charts, pages, samples
from fabcore.report.packing import pack
from fabcore.timepoints import timepoint_of
from tests.report.pages import Page, unpack
from tests.support.workloads import at, operation, table


@given(st.lists(st.sampled_from([0, 0, 1, 63, 64, 128, 2**31, 2**50]), min_size=1))
def test_packing_is_exact(values):
    assert unpack(pack(np.array(values))).tolist() == values


def test_packing_coarsens_what_a_double_cannot_hold():
    np.testing.assert_allclose(unpack(pack(np.array([1e30, 3e29]), 0.01)), [1e30, 3e29])


def test_thinning_keeps_each_peak_and_the_spans_that_fit(result, monkeypatch):
    monkeypatch.setattr(samples, "MOST_BYTES", 6_000)
    timeline = result.timeline
    first = timepoint_of(timeline["timepoint"][0])
    spans = [samples.Zoom(0, first - 9, first + 8000), samples.Zoom(0, first + 4077, first + 4203)]
    found = samples.sampled([timeline], spans)
    (columns,) = found.timelines
    assert sum(len(column["text"]) for column in columns.values()) <= 6_000
    assert found.width_timepoints > 1 and not found.keeps_all_spans
    edges = np.cumsum([0, *unpack(columns["width"])]).astype(int)
    assert edges[-1] == timeline.height
    assert set(range(4077, 4204)) <= set(edges)
    for name in ("utilization_pct", "interactive_delay_pct", "carryforward_cu_seconds"):
        peaks = [part.max() for part in np.split(timeline[name].to_numpy(), edges[1:-1])]
        np.testing.assert_allclose(unpack(columns[name]), peaks, atol=0.051)


def noisy(days, cu_seconds):
    """An operation of random cost in every timepoint, which packs badly."""
    random, count = np.random.default_rng(0), days * 2880
    start = pl.datetime_range(at(), at(30 * (count - 1)), "30s", eager=True)
    kind = random.choice(["interactive", "background"], count)
    costs = random.exponential(cu_seconds, count)
    return pl.DataFrame({"start": start, "end": start, "kind": kind, "cu_seconds": costs})


def test_thirty_days_throttled_throughout_fit_whole_in_ten_megabytes():
    replayed = fabcore.replay(noisy(30, 600_000), "F64", as_recorded=True)
    assert replayed.summary["throttled_minutes"].item() > 30 * 1440
    html = replayed.report()
    assert len(html.encode()) < 10_000_000
    widths = unpack(Page(html).data["views"][0]["columns"]["width"])
    assert len(widths) == replayed.timeline.height


def test_a_year_stays_under_ten_megabytes_and_says_how():
    html = fabcore.replay(noisy(365, 1_850), "F64", as_recorded=True).report()
    assert len(html.encode()) < 10_000_000
    assert "To keep this file small" in html


def test_of_hundreds_of_capacities_the_worst_have_charts():
    rows = (operation(0, 1_300 + 60 * n, capacity=f"C{n}", item="Sales") for n in range(230))
    page = Page(fabcore.replay(table(*rows), "F2").report())
    assert len(page.data["views"]) == charts.MOST_VIEWS
    assert f"charts show the most throttled {charts.MOST_VIEWS} of 230 capacities" in page.text
    assert f"The {pages.MOST_CAPACITIES} most throttled of 230 capacities" in page.text
    assert "The 100 worst of 230 episodes" in page.text
    assert "C229 C228" in page.text
    assert sum("data-view" in row for row in page.named("tr")) == charts.MOST_VIEWS


def test_the_timeline_of_some_capacities_is_a_part_of_the_whole(days):
    parts = [days.slice(30 * n).with_columns(capacity=pl.lit(name)) for n, name in enumerate("ABC")]
    replayed = fabcore.replay(parts, {"sku": "F2", "workspace_limit": {"daily_pct": 4}})
    part = replayed._replay.only(["B", "C"]).timeline
    assert part["blocked_workspaces"].max() > 0
    assert part.equals(replayed.timeline.filter(pl.col("capacity") != "A"))


def test_long_timelines_leave_room_for_fewer_capacities(days, monkeypatch):
    monkeypatch.setattr(charts, "_MOST_READ_TIMEPOINTS", 25_000)
    parts = [days.with_columns(capacity=pl.lit(name)) for name in "ABC"]
    page = Page(fabcore.replay(parts).report())
    assert len(page.data["views"]) == 2
    assert page.text.count("Orders in Sales") == 2
