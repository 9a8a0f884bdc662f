import json
from collections import Counter
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

import fabcore
from fabcore.billing import COSTS
from tests.support.shares import literal_shares, random_result
from tests.support.workloads import at, frame, operation, random_rows, random_scenario, table

PRICE = 0.18 / 3600


def costs(rows, column="cost", by="workspace"):
    return {name: cost for name, cost in rows.select(by, column).rows() if cost > 1e-12}


def close_to(amounts, price=1):
    return pytest.approx({n: a * price for n, a in amounts.items() if a * price > 1e-12}, 1e-7)


def an_hour(*rows):
    """An F2 costs $0.36 for it, and gives 7,200 CU-seconds."""
    return table(*rows, operation(0, 0, seconds=3600, workspace="Nobody"))


@pytest.mark.parametrize("seed", range(20))
def test_charges_go_to_the_debtors_of_a_literal_attribution(seed, monkeypatch):
    monkeypatch.setattr("fabcore._ledger.columns.MOST_BATCH_ROWS", 50)
    result = random_result(seed)
    found = result.chargeback()
    for column in ("cu_seconds", *COSTS):
        assert found[column].sum() == pytest.approx(result.summary[column].sum(), 1e-10)
        assert found[column].min() >= 0
    assert found["cost"].sum() == pytest.approx(result.summary["total_cost"].sum(), 1e-10)

    expected = {name: Counter() for name in ("overage", "pause", "debt")}
    for row in result.summary.iter_rows(named=True):
        literal = literal_shares(result, row["capacity"], "workspace")
        for shares in literal.values():
            for name in ("overage", "pause"):
                expected[name].update(shares[name])
        owed = literal[max(time for time in literal if time <= row["end"])]["debt"]
        unpaid = 3600 * row["debt_cu_hours"]
        expected["debt"].update({n: d * unpaid / sum(owed.values()) for n, d in owed.items() if d})
    for name, multiplier in (("overage", 3), ("pause", 1), ("debt", 1)):
        assert costs(found, f"{name}_cost") == close_to(expected[name], multiplier * PRICE)


@pytest.mark.parametrize("seed", range(12))
def test_months_add_up_to_the_whole(seed):
    rows = random_rows(seed)
    scenario = random_scenario(seed, rows) | {"prices": {"reserved_cu": seed % 3 * 3}}
    middle = sorted(row["start"] for row in rows)[len(rows) // 2] // 600_000 * 600
    shift = at(days=30) - at(middle - at().timestamp()) - (at(600) - at())
    scenario["changes"] = [change | {"at": change["at"] + shift} for change in scenario["changes"]]
    result = fabcore.replay(frame(rows).with_columns(pl.selectors.datetime() + shift), scenario)
    months = {time.date().replace(day=1) for time in result.summary.select("start", "end").row(0)}
    assert len(months) == 2
    parts, whole = pl.concat(result.chargeback(month=m) for m in months), result.chargeback()
    assert parts["cost"].sum() == pytest.approx(result.summary["total_cost"].sum(), 1e-10)
    for column in ("cu_seconds", *COSTS[1:]):
        summed = parts.group_by("workspace").agg(pl.sum(column))
        assert costs(summed, column) == close_to(costs(whole, column))


def test_usage_costs_the_capacitys_rate_and_the_rest_is_idle():
    rows = an_hour(
        operation(0, 600, workspace="A"),
        operation(3600, 1200, "background", workspace="B"),
    )
    found = fabcore.replay(rows, "F2").chargeback()
    assert found.select("workspace", "cu_seconds", "idle").rows() == [
        ("B", 1200, False),
        ("A", 600, False),
        ("(idle)", 0, True),
    ]
    assert costs(found) == close_to({"B": 0.06, "A": 0.03, "(idle)": 0.27})
    assert found["capacity_cu_seconds"].to_list() == pytest.approx([1200, 600, 5400])


def test_overage_goes_to_its_cause_and_is_not_charged_twice():
    rows = an_hour(operation(0, 3000, workspace="Spike"), operation(3000, 100, workspace="Calm"))
    found = fabcore.replay(rows, {"sku": "F2", "overage": {"threshold_pct": 25}}).chargeback()
    assert costs(found, "overage_cost") == close_to({"Spike": 1440}, 3 * PRICE)
    assert costs(found, "capacity_cost") == close_to(
        {"Spike": 1560, "Calm": 100, "(idle)": 5540}, PRICE
    )


def test_an_unused_reservation_is_idle():
    scenario = {"sku": "F2", "prices": {"reserved_cu": 4, "reservation_discount_pct": 50}}
    found = fabcore.replay(an_hour(operation(0, 720, workspace="A")), scenario).chargeback()
    assert costs(found) == close_to({"A": 0.018, "(idle)": 0.342})


def test_on_demand_usage_pays_its_own_multiplier():
    rows = an_hour(
        operation(0, 3600, "background", workspace="A", operation="Notebook Run"),
        operation(0, 3600, "background", workspace="B", operation="Warehouse Query"),
    )
    scenario = {"sku": "F2", "on_demand": {"experiences": ["Spark", "Data Warehouse"]}}
    found = fabcore.replay(rows, scenario).chargeback()
    assert costs(found) == close_to({"A": 0.18, "B": 0.234, "(idle)": 0.36})


def test_short_data_that_used_more_than_it_paid_for_still_adds_up():
    rows = an_hour(*(operation(3600, 20_000 * n, "background", workspace=f"W{n}") for n in (1, 2)))
    assert costs(fabcore.replay(rows, "F2").chargeback()) == close_to({"W1": 0.12, "W2": 0.24})


def test_an_invoice_is_split_even_without_a_price():
    result = fabcore.replay(an_hour(operation(0, 23_040, workspace="A")), "P1")
    assert result.chargeback()["cost"].to_list() == [None, None]
    assert costs(result.chargeback(invoice=50)) == close_to({"A": 5, "(idle)": 45})
    assert "cost is unknown" in fabcore.chargeback(result).answer


def test_a_real_bill_is_for_what_really_ran():
    rows = an_hour(operation(0, 18_000, workspace="A"), operation(60, 10, workspace="B"))
    enforced = fabcore.chargeback(rows, "F2")
    assert "B" not in costs(enforced.table)
    assert enforced.notes[0].startswith("The replay rejects 1 operation")
    assert "B" in costs(fabcore.chargeback(rows, "F2", invoice=900).table)
    assert "B" in costs(fabcore.chargeback(rows.with_columns(sku=pl.lit("F2"))).table)


def test_a_capacity_with_only_a_series_keeps_its_cost():
    rows = an_hour(operation(0, 3000, workspace="A"))
    series = fabcore.replay(rows, "F2").timeline.head(15).with_columns(capacity=pl.lit("B"))
    result = fabcore.replay([rows.with_columns(capacity=pl.lit("A")), series], "F2")
    found = result.chargeback()
    assert found["cost"].sum() == pytest.approx(result.summary["total_cost"].sum())
    assert "(no operations)" in costs(found)
    with pytest.raises(fabcore.InputError, match="chargeback needs operations"):
        fabcore.chargeback(series)


def totals():
    """Three days, of which an F2 gives 172,800 CU-seconds each."""
    rows = [
        ("2026-02-28", "Finance", "Billable", 86_400),
        ("2026-03-01", "Finance", "Billable", 43_200),
        ("2026-03-02", "=Sales", "Billable", 129_600),
        ("2026-03-02", "Lab", "Non-billable", 99),
    ]
    return pl.DataFrame(rows, ["Date", "Workspace", "Billing type", "CU (s)"], orient="row")


@pytest.mark.parametrize(
    ("sku", "arguments", "expected"),
    [
        ("F2", {}, {"Finance": 6.48, "=Sales": 6.48, "(idle)": 12.96}),
        ("F2", {"month": "2026-03"}, {"Finance": 2.16, "=Sales": 6.48, "(idle)": 8.64}),
        ("F2", {"month": date(2026, 2, 9), "invoice": 10}, {"Finance": 5, "(idle)": 5}),
        ("A1", {"month": "2026-02", "invoice": 8}, {"Finance": 1, "(idle)": 7}),
        (None, {"month": "2026-03", "invoice": 100}, {"Finance": 25, "=Sales": 75}),
    ],
)
def test_daily_totals(sku, arguments, expected):
    found = fabcore.chargeback(totals(), sku, **arguments)
    assert costs(found.table) == close_to(expected)
    assert found.total_cost == pytest.approx(sum(expected.values()))


def test_totals_without_a_sku_give_usage_and_no_cost():
    found = fabcore.chargeback(totals(), month="2026-03")
    assert found.table.select("workspace", "cost").rows() == [("=Sales", None), ("Finance", None)]
    assert found.answer.startswith("=Sales used the most: 75%")
    assert found.notes[0] == "The data covers 2 days of March 2026."


def test_totals_take_the_sku_of_a_series_that_covers_their_days():
    times = pl.datetime_range(at(), at(days=1), "30s", closed="left", eager=True)
    series = pl.DataFrame({"timepoint": times}).with_columns(
        base_cu=2, interactive_cu_seconds=1.0, background_cu_seconds=0.0
    )
    assert fabcore.chargeback([totals().tail(2), series]).total_cost == pytest.approx(8.64)
    assert fabcore.chargeback([totals(), series]).total_cost is None


def test_the_items_matrix_covers_14_days():
    matrix = pl.DataFrame({"Workspace": ["A"], "Item name": ["x"], "CU (s)": [172_800]})
    assert costs(fabcore.chargeback(matrix, "F2").table) == close_to({"A": 1, "(idle)": 13}, 8.64)
    with pytest.raises(fabcore.InputError, match="no dates"):
        fabcore.chargeback(matrix, "F2", month="2026-03")


def test_real_daily_totals(shared):
    path = shared / "data/fuam/capacity_metrics_by_item_by_operation_by_day.csv"
    found = fabcore.chargeback(path, "F2", by="item", invoice=1000)
    assert found.table["cu_seconds"].sum() == pytest.approx(pl.read_csv(path)["TotalCUs"].sum())
    assert found.table["cost"].sum() == pytest.approx(1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"month": "March"}, "such as 2026-03"),
        ({"month": "2026-04"}, "the data runs from 2026-02-28"),
        ({"invoice": -1}, "invoice: got -1"),
        ({"invoice": float("nan")}, "invoice: got nan"),
        ({"by": "user"}, "no user column"),
        ({"scenario": {"sku": "F2", "overage": {"threshold_pct": 5}}}, "overage: this needs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.chargeback(totals(), **arguments)


def test_the_command(cli, golden, golden_json, tmp_path):
    totals().write_csv(source := tmp_path / "totals.csv")
    arguments = ["chargeback", source, "--sku", "F2", "--month", "2026-03", "--invoice", 100]
    shown = cli(*arguments, "--output", tmp_path / "bill.csv").output
    assert shown.startswith(
        "Of the invoice of $100.00 for March 2026, =Sales pays the most: $37.50 (38%). "
        "Idle capacity is $50.00 (50%)."
    )
    golden("chargeback", shown)
    assert pl.read_csv(tmp_path / "bill.csv")["workspace"][0] == "'=Sales"
    golden_json("chargeback", cli(*arguments, "--json").stdout)
    found = json.loads(cli(*arguments, "--json").output)
    assert sum(row["cost"] for row in found["table"]) == pytest.approx(found["total_cost"])
    assert "default (idle)" in cli(*arguments, "--by", "capacity").output
    assert "n/a" in cli("chargeback", source).output


def test_an_invoice_may_be_a_decimal():
    rows = an_hour(operation(0, 720, workspace="A"))
    found = fabcore.chargeback(rows, "F2", invoice=Decimal("100.10"))
    assert found.table["cost"].sum() == pytest.approx(100.1)
    with pytest.raises(fabcore.InputError, match="invoice"):
        fabcore.chargeback(rows, "F2", invoice=Decimal("NaN"))


def test_a_small_share_does_not_read_as_none():
    assert "(under 1%)" in fabcore.chargeback(an_hour(operation(0, 20, workspace="A")), "F2").answer


def test_totals_say_why_a_short_series_gives_no_sku():
    totals = pl.DataFrame([{"Date": "2026-03-02", "Workspace": "A", "CU (s)": 60}])
    series = fabcore.replay(table(operation(0, 60)), "F2").timeline.drop("capacity")
    found = fabcore.chargeback([totals, series])
    assert found.total_cost is None
    assert any("does not cover all the days" in note for note in found.notes)


def test_totals_take_a_listed_sku_beside_a_short_series():
    totals = pl.DataFrame([{"Date": "2026-03-02", "Capacity": "a", "Workspace": "A", "CU (s)": 60}])
    series = fabcore.replay(table(operation(0, 60, capacity="a")), "F2").timeline
    listed = {"displayName": "a", "CapacityId": "a", "sku": "F2", "state": "Active", "region": "x"}
    answer = fabcore.chargeback([totals, series, pl.DataFrame([listed])])
    assert answer.total_cost == pytest.approx(48 * 0.18)


@pytest.mark.parametrize(
    ("amounts", "message"),
    [
        (["100", "200"], "give one amount, or one for each name"),
        (["100", "default=200"], "give one amount, or one for each name"),
        (["2026-03=100", "default=200"], "give one for each month"),
        (["prod=100"], 'no capacity "prod"'),
        (["1.000,50"], "use 8570.88"),
    ],
)
def test_invoices_that_clash_are_refused(cli, tmp_path, amounts, message):
    totals().write_csv(source := tmp_path / "totals.csv")
    ran = cli("chargeback", source, *(f"--invoice={each}" for each in amounts))
    assert ran.exit_code == 2 and message in ran.stderr
