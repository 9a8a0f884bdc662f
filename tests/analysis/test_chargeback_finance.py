"""Invoices per capacity, cost centres, months, whole cents and workbooks."""

import zipfile

import polars as pl
import pytest

import fabcore
from tests.analysis.loads import days_of
from tests.support.workloads import at

TENANT = pl.concat(
    days_of(days, cu, capacity=capacity, workspace=workspace, sku=sku)
    for days, cu, capacity, workspace, sku in (
        (40, 1, "prod", "Finance", "F8"),
        (40, 2, "prod", "Sales", "F8"),
        (40, 4, "prod", "=1+1", "F8"),
        (20, 1, "old", "HR", "P1"),
    )
)


def test_one_invoice_is_not_spread_over_capacities_that_differ():
    for rows, why in (
        (TENANT, "old has no price"),
        (TENANT.with_columns(sku=pl.lit("F8")), "covers less time"),
    ):
        with pytest.raises(fabcore.InputError, match=why):
            fabcore.chargeback(rows, month="2026-03", invoice=1000)
    table = fabcore.chargeback(
        TENANT, by=["capacity", "workspace"], invoice={"PROD": 100, "old": 33.33}
    ).table
    cents = table.group_by("capacity").agg((100 * pl.col("cost")).round().sum())
    assert dict(cents.rows()) == {"prod": 10_000, "old": 3333}
    assert table["cost"].to_list() == pytest.approx(table["cost"].round(2).to_list(), abs=1e-9)


def test_cost_centres_ignore_case_show_the_unmapped_and_can_bear_the_idle_cost(tmp_path):
    pl.DataFrame({"Workspace": ["FINANCE", " sales"], "Cost centre": [100, 100]}).write_excel(
        groups := tmp_path / "centres.xlsx"
    )
    found = fabcore.chargeback(
        TENANT, groups=groups, idle="spread", invoice={"prod": 700, "old": 50}
    )
    assert dict(found.table.select("cost_centre", "cost").rows()) == {"(unmapped)": 450, "100": 300}
    assert found.unmapped == ["=1+1", "HR"] and "No cost centre" in found.answer
    with pytest.raises(fabcore.InputError, match="an earlier row"):
        fabcore.chargeback(TENANT, groups={"sales": "A", "Sales": "B"})


def test_months_add_up_and_follow_the_local_clock():
    prod = TENANT.filter(capacity="prod")
    months = fabcore.chargeback(prod, by=["month", "workspace"]).table
    assert months["month"].unique(maintain_order=True).to_list() == ["2026-03", "2026-04"]
    assert months["cost"].sum() == pytest.approx(fabcore.chargeback(prod).total_cost)
    with fabcore.local_time("Europe/Amsterdam"):
        assert fabcore.chargeback(prod, month="2026-04").start == at(days=30, hours=-2)


def test_the_workbook_has_whole_cents_euros_and_no_formula(cli, tmp_path):
    TENANT.filter(capacity="prod").write_parquet(path := tmp_path / "ops.parquet")
    months = (
        "--month",
        "2026-03",
        "--month",
        "2026-04",
        "--invoice",
        "2026-03=100",
        "--invoice",
        "2026-04/prod=10",
    )
    ran = cli(
        "chargeback", path, *months, "--currency", "EUR", "--output", book := tmp_path / "bill.xlsx"
    )
    assert (
        ran.exit_code == 0
        and "110.00 EUR" in ran.stdout
        and "$" not in ran.stdout.partition("Notes")[0]
    )
    table = pl.read_excel(book)
    assert "=1+1" in table["workspace"] and table["cost"].round(2).sum() == pytest.approx(110)
    assert b"<f>" not in zipfile.ZipFile(book).read("xl/worksheets/sheet1.xml")


def test_invoices_named_by_month_choose_the_months():
    rows = days_of(45, 1, sku="F2", workspace="Sales")
    found = fabcore.chargeback(rows, invoice={"2026-03": 100, "2026-04": 50}).table
    assert dict(found.group_by("month").agg(pl.sum("cost")).rows()) == pytest.approx(
        {"2026-03": 100, "2026-04": 50}
    )


@pytest.mark.parametrize("text", ["", "Workspace,Cost centre\n", "Workspace,Cost centre\nSales,\n"])
def test_a_sheet_that_maps_nothing_is_refused(tmp_path, text):
    (path := tmp_path / "centres.csv").write_text(text)
    with pytest.raises(fabcore.InputError, match="gives no workspace"):
        fabcore.chargeback(TENANT, groups=path)
