"""From a collected folder to a decision, a warning and a bill, with no further option."""

import json

import polars as pl

from tests.collecting.stand_in import NOW
from tests.collecting.tenant import collected  # noqa: F401
from tests.report.pages import Page


def test_plan_watch_and_chargeback_run_on_a_collected_folder(cli, collected, tmp_path):  # noqa: F811
    planned = cli("plan", collected, "--report", report := tmp_path / "plan.html")
    assert planned.exit_code == 0 and "Production on F" in planned.stdout
    assert "Steps to take" in Page(report.read_text(encoding="utf-8")).text
    watched = json.loads(cli("watch", collected, "--at", NOW.isoformat(), "--json").stdout)
    assert {row["capacity"] for row in watched["capacities"]} == {"Production", "Sandbox"}
    assert all(row["data_age_minutes"] < 60 for row in watched["capacities"])
    bill = tmp_path / "bill.xlsx"
    assert cli("chargeback", collected, "--output", bill).exit_code == 0
    *costs, total = pl.read_excel(bill)["Cost (USD)"]
    assert total > 0 and round(sum(costs), 2) == round(total, 2)
