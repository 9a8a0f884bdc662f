"""The report as Chromium shows it."""

import json

import numpy as np
import polars as pl
import pytest

import fabcore
from fabcore.report import samples
from fabcore.throttling import GAUGES
from tests.report.pages import HOSTILE
from tests.support.workloads import at, operation, table

COLUMNS = {
    "utilization": "utilization_pct",
    **{gauge.stage: gauge.column for gauge in GAUGES},
    "carryforward": "carryforward_cu_seconds",
}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def chart(page, panel, path):
    # As one string, since the client is slow with long lists.
    as_json = f"chart => JSON.stringify(chart.{path})"
    return json.loads(page.eval_on_selector(f"[data-panel={panel}] .chart", as_json))


def drawn(page, panel, trace=0):
    """The points of a trace, less the one that closes its last step."""
    return [chart(page, panel, f"data[{trace}].{axis}")[:-1] for axis in "xy"]


def assert_every_timepoint(page, timeline):
    times = timeline["timepoint"].dt.strftime("%Y-%m-%d %H:%M:%S").to_list()
    for panel, column in COLUMNS.items():
        x, y = drawn(page, panel)
        assert x == times
        half_step = 0.0501 if panel == "carryforward" else 0.00501
        np.testing.assert_allclose(y, timeline[column], rtol=0, atol=half_step)
    assert "every timepoint" in page.inner_text("#showing")


def test_charts_draw_keep_peaks_and_zoom_to_every_timepoint_in_utc(opened, result):
    page, timeline = opened(result), result.timeline
    assert page.locator(".modebar-btn").count() == 0
    for panel, column in COLUMNS.items():
        line = page.locator(f"[data-panel={panel}] path.js-line").first
        assert line.bounding_box()["width"] > 900
        x, y = drawn(page, panel)
        assert len(x) < timeline.height / 4
        assert max(y) == pytest.approx(timeline[column].max(), abs=0.051)

    page.click("tr[data-view] button")
    worst = result.episodes.sort("rejected").row(-1, named=True)
    first, last = pl.Series(chart(page, "utilization", "layout.xaxis.range")).str.to_datetime(
        time_zone="UTC"
    )
    assert first < worst["start"] < worst["end"] < last < at(days=1, hours=13)
    within = timeline.filter(pl.col("timepoint").is_between(first, last, closed="left"))
    assert_every_timepoint(page, within)
    background_pct = within["background_cu_seconds"] / 0.6
    np.testing.assert_allclose(drawn(page, "utilization", 1)[1], background_pct, atol=0.00501)
    assert "11:00" in page.locator("[data-panel=utilization] .xtick").all_text_contents()


def test_a_drag_or_a_button_moves_all_charts(opened, result):
    page = opened(result)

    def common_range():
        (only,) = {tuple(chart(page, panel, "layout.xaxis.range")) for panel in COLUMNS}
        return only

    whole = common_range()
    area = page.locator("[data-panel=interactive_delay] .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 30, steps=3)
    page.mouse.up()
    page.wait_for_selector("#showing:has-text('every timepoint')")
    start, end = common_range()
    assert (start[:13], end[:13]) == ("2026-03-03 04", "2026-03-03 19")
    page.click("[aria-label=Later]")
    assert start < common_range()[0] < end
    page.check("#log")
    assert chart(page, "utilization", "layout.yaxis.type") == "log"
    page.click("#all")
    assert common_range() == whole
    page.click("[aria-label='Zoom in']")
    assert common_range() != whole
    area.dblclick(force=True)
    assert common_range() == whole


def test_hostile_names_are_text_in_tables_and_chart_labels(opened, days):
    two = pl.concat(days.with_columns(capacity=pl.lit(name)) for name in (HOSTILE, "Other"))
    left_out = two.with_columns(workspace=pl.lit(f"x{HOSTILE}")).head(1)
    today = {"sku": "F2", "workload": {"without_workspaces": [f"x{HOSTILE}"]}}
    plan = fabcore.plan(two.vstack(left_out), today=today, without=["overage"])
    page = opened(plan, **PHONE)
    assert HOSTILE in page.inner_text("#decision")
    assert HOSTILE in page.locator(".causes bdi").all_inner_texts()
    assert f"Today: {HOSTILE}" in page.locator("option").all_text_contents()
    assert page.locator("img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.locator("tr[data-view]").first.click()
    assert page.input_value("#view").startswith("Today: ")


def test_controls_are_shaded_and_charges_charted(opened, days):
    changes = [(20, "action", "pause"), (22, "action", "resume"), (60, "sku", "F4")]
    scenario = fabcore.Scenario(
        "F2",
        overage={"threshold_cu_hours": 0.1},
        surge_protection={"rejection_pct": 20, "recovery_pct": 10},
        workspace_limit={"daily_pct": 4, "block_hours": 1, "mission_critical": ["Sales"]},
        changes=[{"at": at(hours=hours), key: value} for hours, key, value in changes],
    )
    replayed = fabcore.replay(days, scenario)
    page = opened(replayed)
    shapes = {shape.get("name"): shape for shape in chart(page, "utilization", "layout.shapes")}
    assert {"surge_protection", "workspace_limit"} <= set(shapes)
    assert shapes["pause"]["path"] == "M2026-03-02_20:00:00,0V1H2026-03-02_22:00:00V0Z"
    assert page.is_visible("[data-key=pause]")
    assert not page.is_visible("[data-key=background_rejection]")
    for panel, column in (("overage", "overage_cu_seconds"), ("settled", "pause_cu_seconds")):
        peak = replayed.timeline[column].max()
        assert max(drawn(page, panel)[1]) == pytest.approx(peak, abs=0.051)
    assert set(drawn(page, "size")[1]) == {2, 4}


def test_an_episode_keeps_every_timepoint_where_the_rest_is_thinned(opened, result, monkeypatch):
    monkeypatch.setattr(samples, "MOST_BYTES", 8_000)
    page = opened(result)
    assert "holds every timepoint only of episodes" in page.inner_text("#timeline")
    page.click("tr[data-view]")
    within = pl.col("timepoint").dt.strftime("%Y-%m-%d %H:%M:%S")
    first, last = chart(page, "utilization", "layout.xaxis.range")
    assert_every_timepoint(page, result.timeline.filter(within >= first, within < last))
    page.click("[aria-label='Zoom out']")
    assert "peaks of each" in page.inner_text("#showing")


def test_an_episode_of_days_is_drawn_whole_with_figures_beyond_32_bits(opened):
    replayed = fabcore.replay(table(operation(0, 9e8)), "F2")
    page = opened(replayed)
    page.click("tr[data-view]")
    assert replayed.timeline.height > 20_000
    assert_every_timepoint(page, replayed.timeline)


def test_the_policy_stops_other_scripts_and_requests(opened):
    page = opened(fabcore.replay(table(operation(0, 0)), "P1"))
    assert page.locator(".js-plotly-plot").count() == len(COLUMNS)
    assert page.trouble == []
    page.evaluate("""() => document.body.append(
        Object.assign(document.createElement("script"), {text: "window.ran = true"}))""")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("fetch('data:,').then(() => 'loaded', () => 'refused')") == "refused"
    assert all("Content Security Policy" in message.text for message in page.trouble)
    page.trouble.clear()


def test_items_sort_and_filter(opened, result):
    page = opened(result)
    first = page.locator(".items tbody tr:visible td:first-child").first
    assert first.inner_text() == "Orders"
    page.get_by_role("button", name="CU-seconds").click()
    page.get_by_role("button", name="CU-seconds").click()
    assert first.inner_text() != "Orders"
    page.fill("#filter", "sales")
    assert page.locator(".items tbody tr:visible").count() == 1
    assert page.locator(".heat td[title]").count() > 0
