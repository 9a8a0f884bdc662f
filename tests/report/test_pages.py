"""What the report and the notebook display say."""

import subprocess
import sys

import polars as pl
import pytest

import fabcore
from fabcore.wording import money
from tests.report.pages import HOSTILE, Page
from tests.support.workloads import at, operation, table

GAUGES = ["interactive_delay_pct", "interactive_rejection_pct", "background_rejection_pct"]
INERT_TAGS = {"div", "table", "tr", "th", "td", "ul", "li", "ol", "p", "pre"}
PLAIN = ["overage", "on_demand", "surge_protection"]


def test_a_replay_in_words(result, golden):
    golden("report", Page(result.report()).text.partition(" Made with")[0].replace(". ", ".\n"))


def test_the_page_refers_to_nothing_outside_itself(result):
    page = Page(result.report())
    links = {tag.get(key) for _, tag in page.tags for key in ("src", "href")}
    assert links == {None, "data:,", "#assumptions"}
    assert page.named("meta")[1]["content"].startswith("default-src 'none'; script-src 'sha256-")
    assert len(page.named("script")) == 3


def test_the_options_cost_what_their_replays_cost(result, days):
    text = Page(result.report()).text
    for scenario in fabcore.Scenario("F4"), fabcore.Scenario("F2", overage={"threshold_pct": 25}):
        row = fabcore.replay(days, scenario).summary.row(0, named=True)
        assert f"{scenario.label} {money(row['total_cost'])} {row['delayed']}" in text


def test_control_characters_show_and_long_names_are_cut():
    rows = table(operation(0, 9_000, item="a\x00\u202eb", workspace="w" * 1_000_000), operation(40))
    text = Page(fabcore.replay(rows, "F2").report()).text
    assert "a\\x00\\u202eb" in text
    assert len(text) < 10_000


@pytest.mark.parametrize(
    ("scenario", "said", "unsaid"),
    [
        ("F64", ["Capacity replay", "has no throttling", "smoothed over 5 min"], ["tried again"]),
        ("P1", ["Unknown", "Total n/a n/a", "F64 $"], ["$0.00", "730 hours"]),
        ({"sku": "F2", "overage": {"threshold_pct": 99}}, ["overage paid for the peaks"], []),
        ({"sku": "F64", "interactive_window": 20}, ["smoothed over 10 min"], ["Microsoft allows"]),
        ({"sku": "F64", "prices": {"reserved_cu": 64}}, ["40.5% less"], []),
        (
            {"sku": "F64", "changes": [{"at": at(days=2), "action": "pause"}]},
            ["No throttling, but 144 operations rejected", "A pause settles"],
            ["Largest causes"],
        ),
        ({"sku": "F64", "changes": [{"at": at(days=2), "sku": "F8"}]}, [], ["Options compared"]),
    ],
)
def test_only_what_bears_on_the_result_is_said(days, scenario, said, unsaid):
    text = Page(fabcore.replay(days, scenario).report()).text
    assert [words for words in said if words not in text] == []
    assert [words for words in unsaid if words in text] == []


def test_a_series_has_no_counts_and_no_causes(result):
    text = Page(fabcore.replay(result.timeline).report()).text
    assert "Highest gauge" in text and "n/a n/a" in text
    assert "causes" not in text


def test_a_series_that_hides_demand_is_never_called_fine(result, days):
    text = Page(fabcore.replay(result.timeline, "F64").report()).text
    assert "Throttling cannot be ruled out" in text and "The bill, at least" in text
    bare = fabcore.replay(days, "F64").timeline.select(pl.exclude(GAUGES))
    assert "Throttling cannot be ruled out" in Page(fabcore.replay(bare).report()).text


def test_operations_and_a_series_side_by_side(result, days):
    both = [
        days.with_columns(capacity=pl.lit("A")),
        result.timeline.with_columns(capacity=pl.lit("B")),
    ]
    page = Page(fabcore.replay(both).report())
    assert len(page.data["views"]) == 2
    assert "2 of 2 capacities" in page.text and HOSTILE in page.text


def test_notebooks_get_a_small_fragment_without_script_or_colours_of_text(result, days):
    for subject in result, fabcore.plan(days, without=PLAIN):
        html = subject._repr_html_()
        page = Page(html)
        assert len(html) < 15_000
        assert subject.answer in page.text
        assert {tag for tag, _ in page.tags} <= INERT_TAGS
        assert "background" not in "".join(tag.get("style", "") for _, tag in page.tags)


def test_importing_fabcore_loads_no_template_or_chart_library():
    code = "import sys, fabcore; sys.exit(bool({'jinja2', 'plotly'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
