"""Invoices per capacity, cost centres, months, whole cents and workbooks."""

import zipfile

import polars as pl
import pytest

import fabcore
from tests.analysis.loads import days_of
from tests.support.workloads import at, operation, table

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
    rows = fabcore.chargeback(
        TENANT, by=["capacity", "workspace"], invoice={"PROD": 100, "old": 33.33}
    ).table
    cents = rows.group_by("capacity").agg((100 * pl.col("cost")).round().sum())
    assert dict(cents.rows()) == {"prod": 10_000, "old": 3333}
    assert rows["cost"].to_list() == pytest.approx(rows["cost"].round(2).to_list(), abs=1e-9)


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
    assert "=1+1" in table["Workspace"] and table["Month"][-1] == "Total"
    assert table["Cost (EUR)"][:-1].round(2).sum() == pytest.approx(110) == table["Cost (EUR)"][-1]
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


def test_the_answer_and_the_table_give_one_figure():
    rows = [operation(0, 100, workspace=name) for name in "ABC"]
    answer = fabcore.chargeback(table(*rows, operation(0, 0, seconds=3600)), "F2")
    assert answer.rounded["cost"].to_list() == [0.01, 0, 0, 0.35]
    assert "A pays the most: $0.01 (1%). Idle capacity is $0.35 (96%)." in answer.answer


@pytest.mark.parametrize("idle", ["apart", "spread"])
@pytest.mark.parametrize("scenario", ["F8", {"sku": "F4", "overage": {"threshold_pct": 900}}])
def test_days_add_up_to_their_month_for_each_name(scenario, idle):
    rows = pl.concat(
        [
            days_of(4, 1, workspace="Steady"),
            days_of(4, 1, factor=lambda day: 9 * (day == 1), workspace="Burst"),
        ]
    )
    with fabcore.local_time("Asia/Tokyo"):
        asked = {"month": "2026-03", "idle": idle}
        days = fabcore.chargeback(rows, scenario, by=["day", "workspace"], **asked).table
        month = fabcore.chargeback(rows, scenario, **asked).table
    assert days["day"].unique(maintain_order=True).dt.day().to_list() == [2, 3, 4, 5, 6]
    assert days.filter(workspace="Steady")["cu_seconds"][0] == 15 * 3600
    assert days["cost"].min() >= 0
    summed = days.group_by("workspace").agg(pl.sum("cost"))
    assert dict(summed.rows()) == pytest.approx(dict(month["workspace", "cost"].rows()))


def centres(groups):
    answer = fabcore.chargeback(TENANT, groups=groups, idle="spread", invoice=700, capacity="PROD")
    return dict(answer.table["cost_centre", "cost"].rows()), answer.unmapped


@pytest.mark.parametrize("parts", [("60", "40"), ("60%", "40 %"), ("0.6", "0.4")])
def test_a_workspace_is_split_between_cost_centres_by_percent(tmp_path, parts):
    lines = f"Sales,A,{parts[0]}", f"Sales,B,{parts[1]}", "Finance,B,", "=1+1,C,"
    (path := tmp_path / "c.csv").write_text("\n".join(["Workspace,Cost centre,Percent", *lines]))
    assert centres(path) == ({"A": 120, "B": 180, "C": 400}, [])


def test_what_percents_leave_is_unmapped_and_too_much_is_refused():
    thirds = dict.fromkeys("ABC", 33.33)
    costs, unmapped = centres({"Sales": {"A": 75}, "Finance": "A", "=1+1": thirds})
    assert (costs["(unmapped)"], unmapped) == (50, ["Sales"])
    assert costs["A"] == pytest.approx(250 + 400 / 3, abs=0.01)
    with pytest.raises(fabcore.InputError, match='"Sales" add up to 110%'):
        centres({"Sales": {"A": 70, "B": 40}})


def test_an_invoice_far_from_the_telemetry_is_in_the_answer():
    rows = days_of(30, 1, sku="F8", workspace="Sales")
    explained = fabcore.chargeback(rows).total_cost
    assert " is 10 times the " in fabcore.chargeback(rows, invoice=10 * explained).answer
    assert " is 0.1 times the " in fabcore.chargeback(rows, invoice=explained / 10).answer
    for factor in (0.595, 1.22):
        assert "times" not in fabcore.chargeback(rows, invoice=factor * explained).answer
    assert "times" not in fabcore.chargeback(rows.head(48), invoice=explained).answer


def test_a_capacity_that_was_only_paused_shares_an_invoice():
    pause = {"changes": {"at": at(days=2), "action": "pause"}}
    whole = fabcore.replay(days_of(4, 1, capacity="dev"), {"sku": "F2"} | pause).timeline
    rows = [days_of(4, 1, capacity="prod", sku="F8"), days_of(2, 1, capacity="dev", sku="F2")]
    sources = [pl.concat(rows), whole.filter(pl.col("timepoint") < at(days=4))]
    costs = fabcore.chargeback(sources, by="capacity", idle="spread", invoice=100).table["cost"]
    assert costs.to_list() == pytest.approx([87.7, 12.3], abs=0.3)


def test_a_contract_costs_its_monthly_price_in_any_month():
    scenario = {"sku": "P1", "prices": {"monthly": 4995}}
    answer = fabcore.chargeback(days_of(62, 1, workspace="A"), scenario, month="2026-04")
    assert answer.total_cost == pytest.approx(4995)


TOTALS = pl.DataFrame(
    [(f"2026-03-0{day}", "W", item, 3600) for day in (2, 3) for item in ("Load", "Report")],
    ["Date", "Workspace", "Item name", "CU (s)"],
    orient="row",
)


@pytest.mark.parametrize(
    ("workload", "load", "report"),
    [
        ({"edits": {"item": "load", "cost_factor": 6}}, 12, 2),
        ({"edits": {"item": "Load", "runs_factor": 2, "start": "2026-03-03"}}, 3, 2),
        ({"edits": {"item": "Load", "billable": False}, "growth_pct": 50}, None, 3),
        ({"without_workspaces": "w"}, None, None),
    ],
)
def test_totals_answer_what_if(workload, load, report):
    rows = fabcore.chargeback(TOTALS, {"sku": "F2", "workload": workload}, by="item").table
    cu_hours = dict(rows.select("item", (pl.col("cost") / 0.18).round(6)).rows())
    assert (cu_hours.get("Load"), cu_hours.get("Report")) == (load, report)
    assert sum(cu_hours.values()) == 96


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"item": "Lode", "cost_factor": 2}, 'mean "Load"'), ({"shift_hours": 2}, "needs operations")],
)
def test_edits_that_totals_cannot_take_are_refused(edit, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.chargeback(TOTALS, {"sku": "F2", "workload": {"edits": edit}})


MANY = table(*(operation(3600 * n, 100 * n, workspace=f"W{n}") for n in range(30)))
GAP = pl.concat([TOTALS, TOTALS.with_columns(pl.col("Date").str.replace("03-0", "03-2"))])


@pytest.mark.parametrize(
    ("rows", "sku", "terms", "words"),
    [
        (MANY, "F8", {}, "(10 more)"),
        (MANY, "P1", {}, "W29 used the most"),
        (MANY, "F8", {"by": "day"}, "2026-03-03 (idle)"),
        (MANY.with_columns(cu_seconds=0.0), "F8", {}, "Nothing billable ran. All of the bill"),
        (TENANT, None, {"by": ["month", "capacity"], "capacity": "prod"}, "of March 2026 and"),
        (GAP, "F2", {}, "There are no totals for 18 days from 2026-03-04"),
        (TOTALS, {"sku": "F2", "workload": {"growth_pct": 9000}}, {}, "More was used"),
        (TOTALS.drop("Date"), None, {"invoice": 5, "currency": "eur"}, "invoice of 5.00 EUR"),
    ],
)
def test_every_kind_of_answer_renders(rendered, rows, sku, terms, words):
    assert words in rendered(fabcore.chargeback(rows, sku, **terms))
