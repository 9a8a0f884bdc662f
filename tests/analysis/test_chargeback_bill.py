"""Chargeback with the Azure bill as its invoices."""

import polars as pl
import pytest

import fabcore
from tests.analysis.loads import days_of
from tests.telemetry.bills import PRICE, RESERVED_PRICE, charge, export, running, unused

# The telemetry begins on the 2nd, which is day 1 of the bill.
DAYS = range(1, 5)
WORK = pl.concat(
    days_of(4, cu, capacity="prod", workspace=name, sku="F8") for name, cu in (("A", 1), ("B", 3))
)
STORAGE = [charge(day, "OneLake Storage Data Stored", 100.0, price=0.025) for day in DAYS]


def costs(answer, column="cost"):
    return pytest.approx(dict(answer.table[answer.table.columns[0], column].rows()), abs=0.02)


def test_each_line_of_the_bill_goes_to_its_users_and_storage_has_a_row(rendered):
    overage = charge(2, "Capacity Overage Capacity Usage CU", 10.0, price=4)
    rows = [*running(range(9), 8, 4), overage, *STORAGE, *running(DAYS, 2, 1, "lab")]
    answer = fabcore.chargeback([WORK, export(rows)], idle="spread")
    capacity = 4 * 192 * PRICE
    assert costs(answer) == {
        "A": capacity / 4 + 10,
        "B": capacity * 3 / 4 + 30,
        "(no operations)": capacity / 4,
        "(storage)": 10,
    }
    assert costs(answer, "storage_cost") == {"A": 0, "B": 0, "(no operations)": 0, "(storage)": 10}
    assert answer.total_cost == pytest.approx(1.25 * capacity + 50) and answer.currency == "EUR"
    assert "(storage)" in rendered(answer) and "times" not in answer.answer
    days = fabcore.chargeback([WORK, export(rows)], by=["day", "workspace"], capacity="prod").table
    assert days.filter(workspace="(storage)")["cost"].to_list() == [2.5] * 4
    assert days["cost"].sum() == pytest.approx(capacity + 50)


def test_an_unused_reservation_is_idle():
    rows = [*running(DAYS, 8, 4, kind="Reserved"), *unused(DAYS, 8)]
    paid = fabcore.chargeback([WORK, export(rows)])
    assert paid.total_cost == pytest.approx(96 * 16 * RESERVED_PRICE, abs=0.01)
    assert paid.table.filter("idle")["share_pct"].item() == pytest.approx(75, abs=0.5)


def test_a_short_bill_is_split_by_the_usage_of_its_own_days():
    late = days_of(4, 4, factor=lambda day: day == 3, capacity="prod", workspace="Late", sku="F8")
    answer = fabcore.chargeback([pl.concat([WORK, late]), export(running([1, 2], 8, 4))])
    assert "Late" not in answer.table["workspace"]
    assert answer.total_cost == pytest.approx(2 * 192 * PRICE)


def test_a_bill_for_another_size_is_in_the_answer_and_a_typed_invoice_wins():
    sources = [WORK, export([*running(DAYS, 32, 4), *STORAGE])]
    assert " is 4 times the " in fabcore.chargeback(sources).answer
    assert fabcore.chargeback(sources, invoice=170).total_cost == 170


def test_a_bill_under_other_names_is_not_added_to_the_replay():
    answer = fabcore.chargeback([WORK, export(running(DAYS, 8, 4, "other"))])
    assert answer.total_cost == pytest.approx(95 * 8 * PRICE)
    assert "bill_unmatched" in [each.code for each in answer.caveats]


def test_daily_totals_take_their_size_and_months_from_the_bill():
    days = [("2026-03-31", "A", 86_400), ("2026-04-01", "B", 43_200)]
    totals = pl.DataFrame(days, ["Date", "Workspace", "CU (s)"], orient="row")
    sources = [totals, export(running(range(27, 32), 2, 1))]
    table = fabcore.chargeback(sources, by=["month", "workspace"]).table.filter(idle=False)
    assert table["month", "workspace", "cost"].rows() == [
        ("2026-03", "A", 21.12),
        ("2026-04", "B", 2.64),
    ]
