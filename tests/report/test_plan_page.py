"""A plan's report: a page for the person who signs, and then the evidence."""

import re

import polars as pl
import pytest

import fabcore
from fabcore.wording import money
from tests.analysis.loads import MODEL, days_of
from tests.analysis.signing import write_tenant
from tests.report.pages import HOSTILE, Page
from tests.support.workloads import operation, table

PLAIN = {"without": ["overage", "on_demand", "surge_protection"], "horizon_weeks": 2}


def test_it_opens_with_the_purchase_the_budget_the_risks_and_the_steps(days):
    plan = fabcore.plan(days, today="F256", **PLAIN)
    text = Page(plan.report()).text
    assert f"The next 12 months {money(plan.budget['cost'].sum(), decimals=0)}" in text
    assert f"Saving a month {money(plan.monthly_saving, decimals=0)}" in text
    assert f'--capacity-name NAME --sku "{{name:{plan.best.sku},' in text
    parts = ("What to buy", "The budget", "What could make it wrong", "Steps", "The coming weeks")
    parts += ("What more or less money buys", "met in 90%, best")
    assert sorted(parts, key=text.index) == list(parts)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({"max_sku": "F2"}, ["No setup meets the goal", "F2 met in 0%"]),
        ({"today": "F256", "min_sku": "F512"}, ["Keep today's setup", "Best found", "anyway"]),
        ({"today": "F256", "min_sku": "F256"}, ["Keep F256"]),
        ({"today": "P1"}, ["no saving can be claimed", "cancel the P1"]),
        (
            {"viewers": 3, "max_sku": "F32", "confidence_pct": 50},
            ["licences for 3 viewers", "not on this bill"],
        ),
    ],
)
def test_other_plans(days, question, said):
    text = Page(fabcore.plan(days, **PLAIN, **question).report()).text
    assert [words for words in said if words not in text] == []


def test_hidden_demand_and_an_instant_promise_no_saving(result):
    text = Page(fabcore.plan(result.timeline, horizon_weeks=2).report()).text
    assert "At least F" in text and "Recommended" not in text and "Saving" not in text
    assert "Expect" not in Page(fabcore.plan(table(operation(0, 5))).report()).text


def test_a_plan_for_one_of_several_capacities_names_only_its_causes(days):
    other = days.with_columns(capacity=pl.lit("A"), item=pl.lit("Else"), workspace=pl.lit("Else"))
    plan = fabcore.plan([other, days.with_columns(capacity=pl.lit("B"))], capacity="B", **PLAIN)
    text = Page(plan.report()).text
    assert f"100% {HOSTILE}" in text and "Else" not in text


def test_the_first_page_names_no_option():
    plan = fabcore.plan(days_of(3, 0, 1, sku="F64", **MODEL), horizon_weeks=0)
    first_page = Page(plan.report()).text.partition("Budget, if")[0]
    assert "largest_model_gb" in plan.answer and "If no semantic model" in first_page
    assert not re.search(r"\w=|--\w", first_page)


def test_four_capacities_fit_one_printed_page(opened, tmp_path):
    folder, scenario = write_tenant(tmp_path / "tenant")
    page = opened(fabcore.plan(folder, today=scenario, horizon_weeks=2))
    assert page.locator("[data-band] .scatterlayer .trace").count() == 4 + 3 + 3
    # Letter paper is the shorter and A4 the narrower, in CSS pixels within the margins.
    page.set_viewport_size({"width": 688, "height": 950})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    box = page.locator("#decision").bounding_box()
    assert box["y"] + box["height"] <= 950
