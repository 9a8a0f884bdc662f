"""What a plan says, in every format."""

from functools import partial

import polars as pl
import pytest

import fabcore
from fabcore.analysis.plan import LEVERS
from tests.analysis.loads import DAY, HOUR, MODEL, days_of
from tests.support.workloads import operation, table

judged = partial(fabcore.plan, horizon_weeks=0)
plain = partial(judged, without=LEVERS)
TOTALS = pl.DataFrame({"Date": ["2026-03-02"], "Workspace": "Finance", "CU (s)": [12 * DAY]})


def test_the_command_prints_text_and_json(cli, golden, golden_json, tmp_path, monkeypatch):
    # The note on old data gives its age, which changes by the day.
    monkeypatch.setattr("fabcore.analysis.plan.question.silence_caveats", lambda *_: [])
    days_of(3, 20, 16, sku="F64").write_parquet(path := tmp_path / "days.parquet")
    arguments = "plan", path, "--horizon-weeks", 0, "--max-sku", "F64", "--min-sku", "F32"
    golden("plan", cli(*arguments).stdout)
    golden_json("plan", cli(*arguments, "--json", "--output", tmp_path / "plan.xlsx").stdout)
    assert (tmp_path / "plan.xlsx").exists()


@pytest.mark.parametrize(
    ("rows", "question", "words"),
    [
        (days_of(3, 5), {"horizon_weeks": 1}, "in the next week is about 90%"),
        (days_of(3, 5, sku="F8"), {}, "the same as today"),
        (days_of(3, 5, sku="F2"), {}, "which missed the goal"),
        (days_of(3, 5, sku="F8"), {"min_sku": "F16"}, "keeping it is cheaper"),
        (days_of(3, 5), {"max_sku": "F2"}, "No setup meets the goal"),
        (days_of(3, 0, 1, **MODEL), {"max_sku": "F2", "largest_model_gb": 9}, "needs 9 GB"),
        (days_of(3, 0, 1, sku="F64", **MODEL), {}, "If no semantic model is larger"),
        (days_of(3, 0, 1, sku="F64", **MODEL), {"max_sku": "F8"}, "would meet it"),
        (days_of(3, 5, sku="F64"), {"viewers": 10}, "licences for 10 viewers"),
        ([days_of(3, 5, capacity=name) for name in "ab"], {}, "What to buy"),
        (TOTALS, {}, "You need at least F16"),
        (TOTALS, {"max_sku": "F8"}, "No setup meets the goal"),
    ],
)
def test_every_kind_of_answer_is_rendered(rendered, rows, question, words):
    assert words in rendered(plain(rows, **question))


def test_a_plan_shows_only_what_is_documented():
    plan = plain(days_of(3, 5))
    assert not any(hasattr(plan, name) for name in ("tenant", "choice", "question", "best_replay"))


def test_growth_adds_to_that_of_the_scenario():
    today = {"sku": "F8", "workload": {"growth_pct": 300}}
    plan = plain(days_of(3, 3.9), growth_pct=10, today=today)
    assert (plan.best.sku, plan.best.workload.growth_pct) == ("F32", pytest.approx(340))


@pytest.mark.parametrize(("offset", "hours"), [("+11:00", 11), ("+05:30", 5.5)])
def test_office_hours_keep_an_offset(offset, hours):
    starts = [day * DAY + (hour - hours) * HOUR for day in range(15) for hour in range(9, 17)]
    with fabcore.local_time(offset):
        plan = judged(table(*(operation(start, 100) for start in starts)), max_sku="F2")
    assert plan.best.label == f"F2, paused daily 17:00-09:00 UTC{offset}"
