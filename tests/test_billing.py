import polars as pl
import pytest

import fabcore
from fabcore.analysis.replay import bill_table
from fabcore.answers import grid_of
from fabcore.billing import COSTS
from tests.ledger.test_rules import replay
from tests.support.workloads import at, operation

RESERVED = 0.18 * 0.595


def hours(count, start_hour=0, **columns):
    """Idle rows that make the input last this long."""
    return [operation(3_600 * hour, **columns) for hour in (start_hour, start_hour + count)]


def cost(result, name="total_cost"):
    return pytest.approx(result.summary[name].to_list())


def test_the_capacity_is_billed_from_the_first_start_to_the_last_end():
    result = replay(operation(10, 5, "background", seconds=1_800), sku="F64")
    assert cost(result) == [64 * 0.18 / 2]
    assert cost(result, "monthly_cost") == [64 * 0.18 * 730]


def test_resizes_and_pauses_change_the_hourly_rate():
    changes = [
        {"at": at(hours=1), "sku": "F8"},
        {"at": at(hours=3), "action": "pause"},
        {"at": at(hours=9), "action": "resume"},
        {"at": at(hours=11), "sku": "F64"},
    ]
    assert cost(replay(*hours(10), changes=changes)) == [(2 + 8 * 3) * 0.18]


def test_overage_costs_three_times_and_a_pause_once_wherever_they_fall():
    assert cost(replay(operation(0, 3_000), overage={"threshold_pct": 25})) == [1_440 / 3600 * 0.54]
    pause = {"at": at(60), "action": "pause"}
    assert cost(replay(operation(0, 3_660), changes=[pause], prices={"cu_hour": 2})) == [2]


def test_debt_at_the_last_end_is_priced_unless_billed_later():
    rows = [operation(0, 36_600), operation(330)]
    assert cost(replay(*rows), "debt_cost") == [10 * 0.18]
    paid = replay(*rows, changes=[{"at": at(330, minutes=30), "action": "pause"}])
    assert (cost(paid, "pause_cost"), cost(paid, "debt_cost")) == ([9 * 0.18], [0.18])


@pytest.mark.parametrize(
    ("reserved_cu", "hourly"),
    [(8, 8 * RESERVED), (6, 6 * RESERVED + 2 * 0.18), (20, 20 * RESERVED)],
)
def test_a_reservation_is_paid_in_full_and_the_rest_as_you_go(reserved_cu, hourly):
    result = replay(*hours(5.5, 0.25), sku="F8", prices={"reserved_cu": reserved_cu})
    assert cost(result) == cost(result, "capacity_cost").expected == [pytest.approx(5.5 * hourly)]


def test_a_reservation_is_paid_while_paused_and_applied_hour_by_hour():
    changes = [{"at": at(minutes=90), "action": "pause"}]
    result = replay(*hours(4), sku="F8", changes=changes, prices={"reserved_cu": 4})
    # The first hour uses 8 CU-hours, the second 4, and the others none.
    assert cost(result) == [16 * RESERVED + 4 * 0.18]


def test_a_reservation_is_one_pool_for_all_capacities():
    rows = [*hours(4, capacity="a"), *hours(2, 2, capacity="b")]
    result = replay(*rows, sku="F8", prices={"reserved_cu": 8})
    assert cost(result) == [24 * RESERVED + 8 * 0.18, 8 * RESERVED + 8 * 0.18]


@pytest.mark.parametrize("start_hour", [5.25, 300])
@pytest.mark.parametrize("reserved_cu", [0, 64, 100, 200])
def test_monthly_costs_of_different_periods_share_one_reservation(reserved_cu, start_hour):
    rows = [*hours(240, capacity="a"), *hours(24, start_hour, capacity="b")]
    result = replay(*rows, sku="F64", prices={"reserved_cu": reserved_cu})
    reservation, rest = reserved_cu * RESERVED * 730, max(128 - reserved_cu, 0) * 0.18 * 730
    lines = dict(result.bill.group_by("line").agg(pl.col("monthly_cost").sum()).rows())
    assert (lines["reservation"], lines["capacity"]) == pytest.approx((reservation, rest), abs=1e-6)
    for monthly in (result.summary["monthly_cost"], result.bill["monthly_cost"]):
        assert monthly.sum() == pytest.approx(reservation + rest)
    shown = grid_of(bill_table(result._replay))
    assert shown.headers[-1] == "Monthly, from 1 to 10 days" and "runs all month" in shown.title
    assert shown.rows[-1][-1] == f"${reservation + rest:,.2f}"
    assert shown.title in result.report()
    assert f"Cost for {max(240, start_hour + 24) / 24:g} days" in result.report()


def test_monthly_costs_keep_the_hours_in_which_a_reservation_went_unused():
    changes = [{"at": at(hours=2), "action": "pause"}]
    result = replay(*hours(4), sku="F8", changes=changes, prices={"reserved_cu": 4})
    assert cost(result, "monthly_cost") == [(16 * RESERVED + 8 * 0.18) / 4 * 730]


@pytest.mark.parametrize("sku", ["P1", "A4", "EM1", "Trial"])
def test_other_families_have_no_price_unless_given(sku):
    unknown = replay(*hours(1), sku=sku)
    assert set(unknown.summary.select(*COSTS, "total_cost").row(0)) == {None}
    assert "unknown" in unknown.answer
    assert cost(replay(*hours(1), sku=sku, prices={"cu_hour": 0.1})) == [fabcore.sku(sku).cu / 10]


def test_the_lines_of_the_bill_add_up():
    scenario = {
        "sku": "F4",
        "overage": {"threshold_pct": 1},
        "on_demand": {"experiences": ["Spark"]},
        "changes": [
            {"at": at(hours=2), "action": "pause"},
            {"at": at(hours=3), "action": "resume"},
            {"at": at(hours=40), "overage_cu_hours": 0},
        ],
        "prices": {"reserved_cu": 2},
    }
    result = fabcore.replay(fabcore.generate(2, load_pct=90), scenario)
    assert result.bill["line"].to_list() == [
        "capacity",
        "reservation",
        "overage",
        "pause",
        "on_demand",
        "debt",
    ]
    assert (result.bill["cost"] > 0).all()
    assert cost(result) == [result.bill["cost"].sum()]
    assert cost(result) == [result.summary.select(pl.sum_horizontal(COSTS)).item()]


def test_notes_give_the_quota_the_third_and_the_cheaper_next_sku():
    load = [operation(start, 120) for start in range(0, 7_200, 30)]
    notes = " ".join(replay(*load, overage={"threshold_cu_hours": 48}).notes)
    assert "must have room for 2 more CU" in notes
    assert "above a third" in notes
    assert "F4, would have cost less" in notes
    quiet = " ".join(replay(*hours(9), overage={"threshold_cu_hours": 16}).notes)
    assert "above a third" not in quiet and "cost less" not in quiet


def _two_regions(first, second, **prices):
    own = {name: {"region": region} for name, region in (("a", first), ("b", second)) if region}
    rows = [*hours(48, capacity="a"), *hours(48, capacity="b")]
    return replay(*rows, sku="F64", capacities=own, prices=prices)


WEST, NORTH = "West Europe", "northeurope"


@pytest.mark.parametrize(
    ("first", "second", "held", "reserved_cu", "pay_as_you_go_cu"),
    [
        (WEST, "EU West", [(128, "westeurope")], [64, 64], [0, 0]),
        (WEST, NORTH, [(128, WEST)], [128, 0], [0, 64]),
        (WEST, NORTH, [(64, WEST), (32, NORTH)], [64, 32], [0, 32]),
        (WEST, NORTH, [(128, None)], [0, 128], [64, 0]),
        (WEST, None, [(128, WEST)], [64, 64], [0, 0]),
        (WEST, None, [(128, NORTH)], [0, 128], [64, 0]),
        (WEST, WEST, [(64, NORTH)], [32, 32], [64, 64]),
    ],
)
def test_a_reservation_serves_one_region(first, second, held, reserved_cu, pay_as_you_go_cu):
    reservations = [{"cu": cu, "region": region} for cu, region in held]
    result = _two_regions(first, second, reservations=reservations)
    hourly = [a * RESERVED + b * 0.18 for a, b in zip(reserved_cu, pay_as_you_go_cu, strict=True)]
    assert cost(result) == [48 * each for each in hourly]
    assert cost(result, "monthly_cost") == [730 * each for each in hourly]


def test_a_reservation_holds_from_its_first_day_to_its_last():
    held = [{"cu": 8, "end": "2026-03-02"}, {"cu": 4, "start": "2026-03-04"}]
    result = replay(*hours(72), sku="F8", prices={"reservations": held})
    assert cost(result) == [24 * (12 * RESERVED + 12 * 0.18)]


def test_a_contract_prices_a_p_sku_and_the_f_price_does_not():
    prices = {"f_cu_hour": 0.22, "currency": "EUR"}
    rows = [*hours(9, capacity="a"), *hours(9, capacity="b"), *hours(9, capacity="c")]
    own = {"b": {"sku": "P1", "prices": {"monthly": 4995}}, "c": {"sku": "P1"}}
    summary = replay(*rows, sku="F8", capacities=own, prices=prices).summary
    assert summary["monthly_cost"].to_list() == pytest.approx([8 * 0.22 * 730, 4995, None])


def test_a_sku_has_its_published_limits():
    names = "query_memory_gb directquery_connections direct_lake_rows_millions direct_lake_model_gb"
    limits = {
        sku: [getattr(fabcore.sku(sku), name) for name in (*names.split(), "starter_pool_nodes")]
        for sku in ("F0", "F32", "P1", "F2048")
    }
    assert limits == {
        "F0": [None] * 5,
        "F32": [5, 10, 300, 40, 8],
        "P1": [10, 50, 1500, float("inf"), 16],
        "F2048": [None, None, None, None, 200],
    }
