"""A month against the plan and the bill, and what to do about it."""

import json
from datetime import date, datetime, timedelta, timezone

import polars as pl
import pytest
from msgspec.structs import replace

import fabcore
from tests.analysis.loads import days_of
from tests.report.pages import HOSTILE, Page
from tests.telemetry import bills

MARCH, APRIL = range(31), range(31, 61)
BOTH = range(61)


def hourly(days, cu, item="Load", **names):
    """Background work of `cu` in every hour of these days, which count from 1 March 2026."""
    first = datetime(2026, 3, 1, tzinfo=timezone.utc)
    starts = [first + timedelta(days=day, hours=hour) for day in days for hour in range(24)]
    columns = {"capacity": "prod", "workspace": "Sales", "item": item, "kind": "background"} | names
    return pl.DataFrame({"start": starts}).with_columns(
        end=pl.col("start") + pl.duration(minutes=50),
        cu_seconds=cu * 3600.0,
        **{name: pl.lit(value) for name, value in columns.items()},
    )


def plan(sku="F64", made=date(2026, 4, 1), **keys):
    """A saved plan that expects 35 to 45 CU through April."""
    use = {"cu_hours": 720 * 40, "cu_hours_low": 720 * 35, "cu_hours_high": 720 * 45}
    costs = {"cost": 8300, "cost_low": 8000, "cost_high": 11_000}
    month = {"capacity": "prod", "month": "2026-04"} | use | costs
    return fabcore.Scenario(sku, expected={"made": made, "months": [month]}, **keys)


def bill(*more, days=BOTH, **kind):
    storage = [
        bills.charge(day, "OneLake Storage Hot Data Stored", 10.0, price=0.1) for day in days
    ]
    return bills.export([*bills.running(days, 64, 40, **kind), *storage, *more])


def codes(review):
    return [action.code for action in review.actions]


def test_a_month_on_track_whose_bill_adds_up(rendered):
    review = fabcore.review([hourly(BOTH, 40), bill()], plan())
    row = review.capacities.row(0, named=True)
    assert (review.period, row["state"], review.action_due) == ("April 2026", "on_track", False)
    assert [row[f"cu_hours{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [720 * 40, 720 * 35, 720 * 45]
    )
    assert row["replayed_cost"] == pytest.approx(720 * 64 * bills.PRICE) == row["billed_cost"]
    assert row["unexplained_cost"] == pytest.approx(0, abs=1e-6)
    assert review.lines.filter(line="storage")["billed_cost"].item() == pytest.approx(30)
    assert "adds up" in rendered(review)


@pytest.mark.parametrize(("cu", "state"), [(35.01, "on_track"), (34.9, "below"), (45.1, "above")])
def test_the_state_follows_the_plans_range(rendered, cu, state):
    review = fabcore.review([hourly(MARCH, 40), hourly(APRIL, cu)], plan())
    assert review.capacities["state"].item() == state
    assert codes(review) == [f"use_{state}_plan"] * (state != "on_track")
    rendered(review)


def test_what_the_telemetry_does_not_explain_has_its_line(rendered):
    spark = [bills.charge(day, "autoscale for Spark Capacity Usage CU", 200.0) for day in APRIL]
    review = fabcore.review([hourly(BOTH, 40), bill(*spark)], plan())
    unexplained = dict(review.lines.select("line", "unexplained_cost").rows())
    assert unexplained["on_demand"] == pytest.approx(30 * 200 * bills.PRICE)
    assert review.capacities["unexplained_cost"].item() == pytest.approx(unexplained["on_demand"])
    assert codes(review) == ["check_bill"] and "1,320.00 EUR more" in rendered(review)


def test_a_bill_that_ends_early_is_compared_on_its_own_days():
    review = fabcore.review([hourly(BOTH, 40), bill(days=range(51))], plan())
    assert review.capacities["billed_cost"].item() == pytest.approx(20 * 24 * 64 * bills.PRICE)
    assert not review.action_due and "partly_covered" in dict(review.caveats)


def test_lost_days_do_not_look_like_low_use():
    review = fabcore.review(hourly([*range(38), *range(50, 61)], 40), plan())
    assert review.capacities["state"].item() == "on_track"


def test_days_that_are_lost_are_named_and_a_lost_month_is_not_called_idle():
    review = fabcore.review(hourly([*range(25), *range(42, 61)], 40), plan())
    assert "covers only 19 of the 30 days" in dict(review.caveats)["partly_covered"]
    with pytest.raises(fabcore.InputError, match="has a day of data"):
        fabcore.review(hourly([*range(30), *range(62, 66)], 40), "F64", month="2026-04")


def test_a_scenarios_growth_and_moves_are_not_what_ran():
    moved = {"placement": {"Sales": "new"}, "capacities": {"new": {"sku": "F64"}}}
    scenario = {"sku": "F64", "workload": {"growth_pct": 50}, **moved}
    review = fabcore.review(hourly(BOTH, 40), scenario)
    assert review.capacities["capacity", "cu_hours"].rows() == [("prod", pytest.approx(720 * 40))]


def test_a_reservation_is_unused_whatever_runs_in_another_region():
    rows = [hourly(BOTH, 40, sku="F64"), hourly(BOTH, 6, capacity="dev", sku="F8")]
    more = *bills.unused(BOTH, 8), *bills.running(BOTH, 8, 6, "dev", region="northeurope")
    assert codes(fabcore.review([*rows, bill(*more, kind="Reserved")])) == ["reservation_unused"]


def test_a_resize_that_only_the_bill_shows_is_replayed():
    charges = [*bills.running(range(45), 64, 40), *bills.running(range(45, 61), 128, 40)]
    review = fabcore.review([hourly(BOTH, 40), bills.export(charges)], plan())
    assert review.capacities["unexplained_cost"].item() == pytest.approx(0, abs=1e-6)
    assert codes(review) == ["cost_above_plan"] and "plan_not_followed" in dict(review.caveats)


def test_a_young_plan_is_reviewed_over_its_whole_weeks():
    review = fabcore.review(hourly(range(48), 40), plan())
    assert (review.first_day, review.last_day) == (date(2026, 4, 1), date(2026, 4, 14))
    assert review.capacities["cu_hours_low"].item() == pytest.approx(14 * 24 * 35)
    assert fabcore.review(hourly(BOTH, 40), plan(), since_plan=True).last_day == date(2026, 4, 28)
    march = fabcore.review(hourly(range(48), 40), plan(), month="2026-3")
    assert march.capacities["state"].item() is None and "not_planned" in dict(march.caveats)


def test_a_month_is_whole_without_its_last_weekend():
    weekdays = [day for day in range(92) if (date(2026, 3, 1) + timedelta(day)).weekday() < 5]
    review = fabcore.review(hourly(weekdays, 40), "F64")
    assert review.period == "May 2026"
    assert review.capacities["replayed_cost"].item() == pytest.approx(31 * 24 * 64 * 0.18)


def test_what_was_recorded_outranks_the_plan():
    grown = plan("F128", workload={"growth_pct": 50}, prices={"reserved_cu": 128})
    review = fabcore.review([hourly(BOTH, 40, sku="F64"), bill()], grown)
    assert review.capacities["cu_hours"].item() == pytest.approx(720 * 40)
    assert review.capacities["unexplained_cost"].item() == pytest.approx(0, abs=1e-6)
    assert {"plan_not_followed", "reservation_not_as_planned"} <= set(dict(review.caveats))


def test_the_largest_change_is_named(rendered):
    rows = [hourly(BOTH, 30), hourly(range(40), 2, HOSTILE), hourly(range(40, 61), 14, HOSTILE)]
    review = fabcore.review(rows, plan())
    assert review.changes.select("item", "since").row(0) == (HOSTILE, date(2026, 4, 10))
    assert "What changed most" in rendered(review)
    page = Page(review.report())
    assert HOSTILE in page.text and "script" not in {tag for tag, _ in page.tags}


def test_without_a_plan_a_resize_that_pays_is_advised(rendered):
    review = fabcore.review(hourly(BOTH, 10, sku="F64"))
    (action,) = review.actions
    assert review.capacities["state"].item() is None
    assert (action.code, action.values["sku"]) == ("resize", "F16")
    assert action.values["saving"] == pytest.approx(48 * 730 * 0.18)
    assert "no plan to compare" in rendered(review)


def test_no_resize_pays_below_a_reservation():
    held = {"sku": "F64", "prices": {"reserved_cu": 64}}
    assert not fabcore.review(hourly(BOTH, 10), held).action_due


def test_overage_that_nearly_runs_out_and_costs_more_than_the_next_size(rendered):
    review = fabcore.review(
        hourly(BOTH, 48), {"sku": "F32", "overage": {"threshold_cu_hours": 420}}
    )
    assert codes(review) == ["threshold_nearly_out", "resize"]
    assert review.actions[1].values["sku"] == "F64"
    rendered(review)


def test_rejected_work_is_never_fine(rendered):
    review = fabcore.review(hourly(BOTH, 40), "F32")
    assert codes(review) == ["work_rejected"] and "resize it to F64" in rendered(review)


@pytest.mark.parametrize(
    ("reservation", "expected"),
    [
        ({"cu": 64, "end": date(2026, 5, 31)}, ["reservation_ends"]),
        ({"cu": 64, "end": date(2026, 4, 20)}, ["reservation_ends"]),
        ({"cu": 64, "end": date(2026, 12, 31)}, []),
        ({"cu": 72}, ["reservation_unused"]),
    ],
)
def test_reservations(reservation, expected):
    review = fabcore.review(hourly(BOTH, 40), plan(prices={"reservations": [reservation]}))
    assert codes(review) == expected
    assert all(action.sentence for action in review.actions)


def test_an_unused_reservation_on_the_bill_is_explained_and_named():
    review = fabcore.review(
        [hourly(BOTH, 40), bill(*bills.unused(BOTH, 64), kind="Reserved")], plan()
    )
    assert review.capacities["billed_cost"].item() == pytest.approx(720 * 128 * 0.132)
    assert codes(review) == ["cost_above_plan", "reservation_unused"]


def test_a_contract_that_ends_and_one_capacity_of_two(rendered):
    rows = [hourly(BOTH, 40), hourly(BOTH, 40, capacity="premium")]
    premium = {"sku": "P1", "prices": {"monthly": 4995, "end": date(2026, 6, 15)}}
    saved = plan(capacities={"premium": premium})
    assert codes(both := fabcore.review(rows, saved)) == ["contract_ends"]
    assert "prod is on track" in rendered(both)
    assert fabcore.review(rows, saved, capacity="prod").capacities["capacity"].to_list() == ["prod"]


def test_a_reservation_adds_up_whichever_capacity_azure_gives_it_to():
    rows = [hourly(BOTH, 40, sku="F64"), hourly(BOTH, 6, capacity="dev", sku="F8")]
    review = fabcore.review([*rows, bill(*bills.running(BOTH, 8, 6, "dev"), kind="Reserved")])
    assert review.capacities["replayed_cost"].to_list() == pytest.approx(
        [720 * 8 * bills.PRICE, 720 * 64 * bills.RESERVED_PRICE]
    )
    assert not review.action_due


def test_a_billed_capacity_without_telemetry_is_unexplained(rendered):
    files = [hourly(BOTH, 40), bill(*bills.running(BOTH, 32, 0, "forgotten"))]
    review = fabcore.review(files, plan())
    unexplained = dict(review.capacities["capacity", "unexplained_cost"].rows())
    assert unexplained == pytest.approx({"forgotten": 720 * 32 * bills.PRICE, "prod": 0}, abs=1e-6)
    assert codes(review) == ["check_bill"] and "does not add up" in rendered(review)
    assert not fabcore.review(files, plan(), capacity="prod").action_due


def test_overage_that_the_bill_lacks_hides_no_throttling():
    rows = [hourly(BOTH, 40), hourly([45], 40, "Backfill")]
    saved = plan(overage={"threshold_pct": 100})
    assert fabcore.review(rows, saved).capacities["throttled_minutes"].item() == 0
    review = fabcore.review([*rows, bill()], saved)
    assert review.capacities["throttled_minutes"].item() > 60
    assert "no_overage_billed" in dict(review.caveats)
    assert review.capacities["unexplained_cost"].item() == pytest.approx(0, abs=1e-6)


def test_a_plan_that_was_not_carried_out_costs_more_than_it_expected(rendered):
    review = fabcore.review(hourly(BOTH, 40, sku="F128"), plan())
    assert review.capacities["state"].item() == "on_track" and codes(review) == ["cost_above_plan"]
    assert "the cost was $16,589, and the plan expected at most $11,000" in rendered(review)


def test_a_reservations_end_is_known_from_the_plan_where_the_bill_agrees():
    saved = plan(prices={"reservations": [{"cu": 64, "end": date(2026, 5, 31)}]})
    review = fabcore.review([hourly(BOTH, 40), bill(kind="Reserved")], saved)
    assert codes(review) == ["reservation_ends"]


@pytest.mark.parametrize(("moved_on", "cu", "state"), [(40, 40, "on_track"), (31, 50, "above")])
def test_the_plan_for_a_p_sku_covers_the_f_sku_that_replaces_it(moved_on, cu, state):
    rows = [
        hourly(range(moved_on), 40, sku="P1"),
        hourly(range(moved_on, 61), cu, capacity="prodf64", sku="F64"),
    ]
    review = fabcore.review(rows, plan(prices={"cu_hour": 0.2}))
    assert review.capacities["replayed_cost"].null_count() == (moved_on > 31)
    assert set(review.capacities["state"]) == {state} and "succeeded" in dict(review.caveats)
    assert review.capacities["cu_hours_high"].sum() == pytest.approx(720 * 45)
    assert "resize" not in codes(review)


def test_a_capacity_under_another_name_than_proposed_gets_the_range_once():
    (month,) = plan().expected.months
    months = [month, replace(month, capacity="prodf64")]
    saved = fabcore.Scenario("F64", expected={"made": date(2026, 4, 1), "months": months})
    rows = [hourly(MARCH, 40, sku="P1"), hourly(APRIL, 40, capacity="fabric1", sku="F64")]
    row = fabcore.review(rows, saved).capacities.row(0, named=True)
    assert (row["state"], row["cu_hours_high"]) == ("on_track", pytest.approx(720 * 45))


def test_a_move_that_was_not_made_is_a_cost_and_no_fall_in_use():
    dev = hourly(BOTH, 25, capacity="dev", workspace="Lab", sku="F32")
    review = fabcore.review([hourly(BOTH, 15, sku="F64"), dev], plan(placement={"Lab": "prod"}))
    assert set(review.capacities["state"]) == {"on_track"} and codes(review) == ["cost_above_plan"]


def test_a_month_before_the_plan_is_not_replayed_on_it():
    saved = plan("F128", prices={"reserved_cu": 128})
    review = fabcore.review(hourly(range(34), 40, sku="F64"), saved)
    assert review.period == "March 2026" and "plan_not_followed" not in dict(review.caveats)
    assert review.capacities["replayed_cost"].item() == pytest.approx(744 * 64 * 0.18)
    few_days = fabcore.review(hourly(range(34), 40, sku="F64"), saved, month="2026-04")
    assert few_days.capacities["state"].item() is None


def test_the_bill_adds_up_in_a_month_whose_clocks_change():
    with fabcore.local_time("Australia/Sydney"):
        review = fabcore.review([hourly(BOTH, 40), bill()], plan(), month="2026-04")
    assert review.capacities["unexplained_cost"].item() == pytest.approx(0, abs=1e-6)
    assert review.capacities["cu_hours"].item() == pytest.approx(721 * 40)


def test_a_plan_that_is_carried_out_a_few_days_late_keeps_its_overage():
    rows = [hourly(range(34), 40, sku="F128"), hourly(range(34, 61), 40, sku="F64")]
    rows.append(hourly([45], 40, "Backfill", sku="F64"))
    review = fabcore.review(rows, plan(overage={"threshold_pct": 100}))
    costs = dict(review.lines["line", "replayed_cost"].rows())
    assert costs["capacity"] == pytest.approx(24 * (3 * 128 + 27 * 64) * 0.18, rel=1e-3)
    assert costs["overage"] > 0 == review.capacities["throttled_minutes"].item()


def test_a_resize_within_the_month_adds_up():
    rows = [hourly(range(45), 40, sku="F64"), hourly(range(45, 61), 80, sku="F128")]
    charges = [*bills.running(range(45), 64, 40), *bills.running(range(45, 61), 128, 80)]
    review = fabcore.review([*rows, bills.export(charges)])
    assert review.capacities["replayed_cost"].item() == pytest.approx(
        24 * (14 * 64 + 16 * 128) * bills.PRICE, rel=1e-3
    )
    assert not review.action_due


def test_a_series(rendered):
    series = fabcore.replay(hourly(range(28, 62), 40), "F64").timeline
    review = fabcore.review(series, plan(), month="2026-04")
    assert review.capacities["cu_hours"].item() == pytest.approx(720 * 40, rel=1e-3)
    rendered(review)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"month": "2025-01"}, "the data runs from"), ({"since_plan": True}, "`plan` has written")],
)
def test_a_period_without_data(options, message):
    with pytest.raises(fabcore.InputError, match=message):
        fabcore.review(hourly(MARCH, 40), "F64", **options)


def test_a_bad_row_is_named(cli, tmp_path):
    pl.concat([hourly(MARCH, 40), hourly(APRIL, -1)]).write_parquet(path := tmp_path / "a.parquet")
    assert "row 745, column cu_seconds" in cli("review", path, "--sku", "F64").stderr


def test_the_command_exits_with_1_when_action_is_due(
    cli, golden, golden_json, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    plan().to_toml("best.toml")
    bill().write_csv("costs.csv")
    hourly(BOTH, 40).write_parquet("calm.parquet")
    pl.concat([hourly(BOTH, 40), hourly(APRIL, 10, "Backfill")]).write_parquet("busy.parquet")
    assert cli("review", "calm.parquet", "costs.csv", "--scenario", "best.toml").exit_code == 0
    arguments = "review", "busy.parquet", "costs.csv", "--scenario", "best.toml"
    ran = cli(*arguments, "--report", "review.html")
    assert ran.exit_code == 1 and "Action is due" in (tmp_path / "review.html").read_text("utf-8")
    golden("review", ran.stdout)
    golden_json("review", printed := cli(*arguments, "--json").stdout)
    assert json.loads(printed)["action_due"] is True


def test_each_capacity_has_its_own_changes():
    dev = {"capacity": "dev", "sku": "F64"}
    rows = [hourly(MARCH, 40, sku="F64"), hourly(APRIL, 10, sku="F64")]
    changes = fabcore.review([*rows, hourly(MARCH, 5, **dev), hourly(APRIL, 30, **dev)]).changes
    assert changes["capacity", "item", "cost_factor"].rows() == [
        ("prod", "Load", pytest.approx(0.25)),
        ("dev", "Load", pytest.approx(6)),
    ]


def test_overage_that_only_the_bill_shows_is_not_taken_for_throttling():
    overage = [
        bills.charge(day, "Capacity Overage Capacity Usage CU", 24.0 * 2, price=3 * bills.PRICE)
        for day in BOTH
    ]
    review = fabcore.review([hourly(BOTH, 66, sku="F64"), bill(*overage)])
    row = review.capacities.row(0, named=True)
    assert row["throttled_minutes"] == 0 and not review.action_due
    assert row["replayed_cost"] == pytest.approx(row["billed_cost"], rel=0.001)
    assert "threshold_unknown" in dict(review.caveats)


def test_a_capacity_whose_work_ends_early_is_still_paid_for():
    rows = [hourly(BOTH, 40, sku="F64"), hourly(range(50), 6, capacity="dev", sku="F8")]
    review = fabcore.review([*rows, bill(*bills.running(BOTH, 8, 6, "dev"))])
    costs = review.capacities.filter(capacity="dev")["billed_cost", "replayed_cost"].row(0)
    assert costs == pytest.approx([720 * 8 * bills.PRICE] * 2)
    assert "partly_covered" in dict(review.caveats)


BY_DAY = [{"time": "06:00:00", "sku": "F64"}, {"time": "18:00:00", "sku": "F32"}]
NIGHTLY = [{"time": "20:00:00", "action": "pause"}, {"time": "06:00:00", "action": "resume"}]


@pytest.mark.parametrize(
    ("saved", "ran", "has_bill"),
    [
        (plan("F32", schedule=BY_DAY), {"sku": "F64"}, False),
        (plan("F32", schedule=BY_DAY), {}, True),
        (plan("F32", autoscale={"max_sku": "F128"}), {"sku": "F64"}, False),
        (plan("F64", schedule=NIGHTLY), {"sku": "F64"}, True),
    ],
)
def test_a_schedule_that_was_never_set_up_is_not_replayed(saved, ran, has_bill):
    review = fabcore.review([hourly(BOTH, 40, **ran), *[bill()] * has_bill], saved)
    price = bills.PRICE if has_bill else 0.18
    assert review.capacities["replayed_cost"].item() == pytest.approx(720 * 64 * price)


def test_a_capacity_that_a_script_resizes_is_not_judged_by_its_last_size():
    by_day = pl.when(pl.col("start").dt.hour().is_between(6, 19)).then(pl.lit("F64"))
    rows = days_of(14, 4, 40, step=300).with_columns(sku=by_day.otherwise(pl.lit("F8")))
    assert not fabcore.review(rows).action_due


def test_a_contract_that_rejects_work_is_never_fine():
    assert codes(fabcore.review(hourly(BOTH, 80), "P1")) == ["work_rejected"]


def test_a_size_that_was_last_recorded_before_the_plan_does_not_outrank_it():
    review = fabcore.review([hourly(MARCH, 40, sku="F128"), hourly(APRIL, 40)], plan())
    assert review.capacities["replayed_cost"].item() == pytest.approx(720 * 64 * 0.18)


def test_recorded_pauses_outrank_the_plans_schedule():
    changes = [
        (datetime(2026, 4, day, hour, tzinfo=timezone.utc), state)
        for day in range(1, 31)
        for hour, state in ((22, "Suspended"), (23, "Active"))
    ]
    states = pl.DataFrame(
        changes, ["Capacity state transition time", "Capacity state"], orient="row"
    ).with_columns(capacity=pl.lit("prod"))
    rows = hourly(BOTH, 40, sku="F64").filter(pl.col("start").dt.hour() != 22)
    review = fabcore.review([rows, states], plan(schedule=NIGHTLY))
    capacity = review.lines.filter(line="capacity")["replayed_cost"].item()
    assert capacity == pytest.approx(30 * 23 * 64 * 0.18)
