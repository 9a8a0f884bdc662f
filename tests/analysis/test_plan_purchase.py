"""What a plan says to buy, what it budgets, and the steps that lead there."""

import json
from datetime import date, time
from functools import partial

import polars as pl
import pytest

import fabcore
from fabcore.analysis.plan import LEVERS
from tests.analysis.loads import DAY, HOUR, MODEL, days_of
from tests.analysis.signing import write_tenant
from tests.support.workloads import operation, table
from tests.telemetry.bills import export, running, unused

judged = partial(fabcore.plan, horizon_weeks=0)
plain = partial(judged, without=LEVERS)
reserving = partial(judged, without=[lever for lever in LEVERS if lever != "reservation"])
# A month of one CU at the list price, and the share of that which a reservation costs.
MONTH, RESERVED = 131.4, 0.595
APRIL = date(2026, 4, 1)
WAREHOUSE = {"operation": "Warehouse Query"}


def march(cu, **columns):
    return days_of(30, cu, **columns)


def bought(plan):
    return plan.purchases["region", "cu", "start"].rows()


def texts(plan):
    return [step.text for step in plan.steps]


def in_order(plan, *words):
    """Return whether the steps hold all of these words, one after the other."""
    rest = " ".join(f"{text} {command}" for text, command in plan.steps)
    return all(rest := rest.partition(word)[2] for word in words)


def test_a_reservation_covers_one_region():
    rows = [march(50, capacity=name, sku="F64") for name in "ab"]
    regions = {"a": {"region": "East US"}, "b": {"region": "West Europe"}}
    plan = reserving(rows, today={"sku": "recorded", "capacities": regions})
    assert bought(plan) == [("East US", 64, APRIL), ("West Europe", 64, APRIL)]
    assert plan.monthly_cost == pytest.approx(128 * MONTH * RESERVED)
    pooled = reserving(rows)
    assert bought(pooled) == [(None, 128, APRIL)]
    assert "regions_unknown" in {caveat.code for caveat in pooled.caveats}


@pytest.mark.parametrize(
    ("load_cu", "held", "purchases"),
    [
        (100, {"reserved_cu": 64}, [(64, APRIL)]),
        (50, {"reserved_cu": 64}, []),
        (50, {"reservations": [{"cu": 64, "end": date(2026, 8, 31)}]}, [(64, date(2026, 9, 1))]),
        (25, {"reservations": [{"cu": 64, "end": date(2026, 8, 31)}]}, [(32, date(2026, 9, 1))]),
        (50, {"reservations": [{"cu": 64, "end": date(2026, 3, 15)}]}, [(64, APRIL)]),
        (50, {"reservations": [{"cu": 64, "end": date(2027, 6, 30)}]}, []),
    ],
)
def test_purchases_are_net_of_what_is_held_and_renew_it(load_cu, held, purchases):
    plan = reserving(march(load_cu), today={"sku": "F64", "prices": held})
    assert plan.purchases["cu", "start"].rows() == purchases
    last_cu = fabcore.sku(plan.best.sku).cu
    assert plan.budget["cost"][-1] == pytest.approx(last_cu * 0.18 * RESERVED * 24 * 31)
    assert "hold that already" not in " ".join(texts(plan))
    assert in_order(plan, "is held ends") == any(start > APRIL for _, start in purchases)
    codes = {caveat.code for caveat in plan.caveats}
    assert ("reservation_end_unknown" in codes) == ("reserved_cu" in held)


def test_one_capacity_of_several_gets_what_the_others_leave_of_a_reservation():
    rows = [march(50, capacity="prod", sku="F64"), march(6, capacity="dev", sku="F8")]
    today = {"sku": "recorded", "prices": {"reserved_cu": 64}}
    plan = reserving(rows, today=today, capacity="dev")
    assert bought(plan) == [(None, 8, APRIL)]
    assert plan.monthly_cost == pytest.approx(8 * MONTH * RESERVED)


def test_a_month_end_alone_buys_no_reservation():
    assert reserving(march(5).tail(24)).purchases.is_empty()


def test_no_saving_is_claimed_against_a_p_sku_without_its_price():
    plan = reserving(march(50, sku="P1"), today={"sku": "recorded", "prices": {"cu_hour": 0.2}})
    assert plan.monthly_saving is None and plan.saving is None
    assert "no saving can be claimed" in plan.answer


@pytest.mark.parametrize(("load_cu", "start"), [(50, date(2026, 6, 30)), (100, APRIL)])
def test_a_contract_is_paid_to_its_end_and_used_while_it_meets_the_goal(load_cu, start):
    today = {"sku": "P1", "prices": {"monthly": 4995, "end": date(2026, 6, 30)}}
    plan = reserving(march(load_cu, capacity="Premium 1"), today=today)
    size = plan.best.sku.lower()
    assert plan.today_monthly_cost == pytest.approx(4995)
    assert plan.purchases["start"].to_list() == [start]
    hourly = fabcore.sku(size).cu * 0.18 * RESERVED
    assert plan.budget["cost"][0] == pytest.approx(4995 + 720 * hourly * (start == APRIL))
    assert plan.budget["cost"][3] == pytest.approx(744 * hourly)
    assert in_order(
        plan, "Report Server", "quota", f"--capacity-name premium1{size}", "overage off"
    )
    # 91 days of the contract are left, in months of 730 hours.
    effect = "adds about $14,944 in all" if start == APRIL else "waits for that day"
    assert in_order(plan, "overage off", "Reassign", "cancel the P1", effect, "reserve")
    assert effect in plan.answer


def test_the_budget_is_twelve_whole_months_after_the_data():
    budget = plain(days_of(3, 5)).budget
    assert budget["month"][[0, -1]].to_list() == [APRIL, date(2027, 3, 1)] and budget.height == 12
    assert budget["cost"].sum() == pytest.approx(12 * 8 * MONTH)


def test_the_most_monthly_cost_holds_at_the_top_of_the_range():
    rows = days_of(14, 5, 5)
    ask = partial(fabcore.plan, rows, horizon_weeks=2, without=["schedules", "autoscale"])
    free = ask()
    top = free.budget["cost_high"].max()
    assert free.best.overage and top > free.budget["cost"].max()
    capped = ask(max_monthly_cost=top - 1)
    assert capped.budget["cost_high"].max() < top and capped.confidence_pct >= 90
    refused = ask(max_monthly_cost=500)
    assert refused.best is None and "within $500 a month" in refused.answer
    assert "The nearest may cost up to $" in refused.answer


def test_a_capacity_has_a_goal_of_its_own(cli, tmp_path):
    spike = table(operation(DAY, 6000, capacity="dev"), operation(DAY + 60, 1, capacity="dev"))
    rows = pl.concat([*(days_of(3, 1, capacity=name) for name in ("dev", "prod")), spike])
    rows = rows.vstack(spike.with_columns(capacity=pl.lit("prod")))
    rows.write_parquet(path := tmp_path / "a.parquet")
    ran = cli("plan", path, "--horizon-weeks", 0, "--without", "overage", "--json",
              "--goal", "dev:max-throttled-minutes=600")  # fmt: skip
    sizes = {name: own["sku"] for name, own in json.loads(ran.stdout)["by_capacity"].items()}
    assert sizes == {"dev": "F2", "prod": "F16"}
    assert cli("plan", path, "--goal", "dev").exit_code == 2
    for goals in ({"dev": {"delay": 5}}, {"dev": {"max_delayed_pct": 500}}, {"test": {}}):
        with pytest.raises(fabcore.InputError):
            plain(path, goals=goals)


def test_todays_pause_hours_outlast_a_resize():
    days = {"days": ["mon", "tue", "wed", "thu", "fri"]}
    hours = [{"time": time(8, 30), "action": "resume"}, {"time": time(17, 15), "action": "pause"}]
    today = fabcore.Scenario.from_dict({"sku": "F32", "schedule": [days | each for each in hours]})
    plan = fabcore.plan(office(), today=today, horizon_weeks=1, without="autoscale")
    assert (plan.best.sku, plan.best.schedule) == ("F8", today.schedule)
    assert in_order(plan, "to F8") and not in_order(plan, "schedule")


def test_overage_is_shown_in_proportion():
    spikes = [operation(day * DAY + 9 * HOUR, 30 * HOUR) for day in range(14)]
    rows = pl.concat([days_of(14, 1), table(*spikes, operation(9 * HOUR + 60, 1))])
    plan = fabcore.plan(rows, horizon_weeks=2, max_sku="F2", without=["schedules"])
    row = plan.tables["overage"].row(0, named=True)
    threshold = plan.best.overage.threshold_cu_hours
    assert row["most_daily_cost"] == pytest.approx(threshold * 0.54)
    assert threshold / 24 <= row["quota_cu"] < threshold / 24 + 1
    assert row["third_cu_hours"] == 16 and row["third_miss_probability"] > 0.5
    assert 0 < row["bad_month_cost"] < plan.to_dict()["most_monthly_overage_cost"]
    assert "every day" not in plan.answer


def test_limits_that_fall_are_kept_until_sizes_are_known_and_then_checked_first():
    rows = days_of(3, 0, 1, sku="F8", **MODEL)
    assert plain(rows).best.sku == "F8"
    assert "5 DirectQuery connections" in plain(rows, largest_model_gb=1).steps[0].text
    first = plain(days_of(3, 0, 20, sku="F64", **MODEL), largest_model_gb=1, viewers=0).steps[0]
    assert "5 GB per query" in first.text and "300 million rows" in first.text


@pytest.mark.parametrize("sizes", [{"Ledger": None, "Sales": 0.4}, {"Sales": 0.4}])
def test_one_model_without_a_size_keeps_the_limit(sizes):
    rows = [days_of(2, 0, 0.5, item=item, **MODEL) for item in ("Ledger", "Sales")]
    listed = pl.DataFrame({"Item name": list(sizes), "Item size (GB)": list(sizes.values())})
    plan = plain([*rows, listed], today="F64", viewers=0)
    assert (plan.best.sku, plan.unlockable.scenario.sku) == ("F64", "F2")


def test_what_ran_on_todays_sku_fits_it():
    job = operation(HOUR, 250 * 600, "background", 600, operation="Notebook Run", billable=False)
    rows = pl.concat([days_of(3, 5), table(job)], how="diagonal")
    assert plain(rows).best.sku == "F128" and plain(rows, today="F8").best.sku == "F8"


def office(weekdays=range(5), **columns):
    days = [day for day in range(15) if day % 7 in weekdays]
    starts = [day * DAY + slot * 600 for day in days for slot in range(9 * 6, 17 * 6)]
    return table(*(operation(start, 3600, **columns) for start in starts))


def test_a_schedule_has_a_command_for_each_change_and_keeps_the_working_week():
    plan = judged(office([6, 0, 1, 2, 3], capacity="dev", sku="F8"), without="overage")
    assert set(plan.best.schedule[0].days) == {"sun", "mon", "tue", "wed", "thu"}
    assert in_order(plan, "resume dev at 09:00", "capacity resume", "at 17:00", "capacity suspend")
    rows = pl.concat([office(sku="F8"), days_of(15, 0, 0.5, hours=(0, 24), step=600, sku="F8")])
    plan = judged(rows, without=["overage", "autoscale"])
    assert in_order(
        plan, "Resize the capacity to F2", "scheduler", "name:F8", "scheduler", "name:F2"
    )


def test_steps_undo_what_the_plan_drops():
    night = [{"time": time(20), "action": "pause"}, {"time": time(7), "action": "resume"}]
    today = {"sku": "F4", "schedule": night, "overage": {"threshold_pct": 25}}
    plan = plain(
        days_of(3, 5, operation="DataMovement"),
        today=today | {"on_demand": {"experiences": ["Spark"]}},
    )
    assert in_order(
        plan, "Stop today's schedule", "resume", "to F8", "stop billing Spark", "overage off"
    )


def test_todays_pauses_stay_where_only_overage_is_missing():
    days = {"days": ["mon", "tue", "wed", "thu", "fri"]}
    hours = [{"time": time(9), "action": "resume"}, {"time": time(17), "action": "pause"}]
    today = {"sku": "F8", "schedule": [days | each for each in hours]}
    rows = pl.concat([office(), table(operation(DAY + 10 * HOUR + 60, 9000))])
    plan = judged(rows, today=today, min_sku="F8")
    assert plan.best.schedule == fabcore.Scenario.from_dict(today).schedule and plan.best.overage
    assert in_order(plan, "overage on") and not in_order(plan, "schedule")


def test_a_resize_from_an_f0_switches_on_again_what_stays_on_demand():
    queries = table(
        *(operation(day * DAY, 6000, "background", 10, **WAREHOUSE) for day in range(3))
    )
    plan = judged([queries, days_of(3, 3, operation="Dataflow Refresh")], today="F0")
    assert plan.best.on_demand.experiences == ("Data Warehouse",)
    assert in_order(plan, "to F4", "bill Data Warehouse on demand", "stop billing Spark")


def test_spark_moves_on_demand_before_the_size_goes_down():
    spark = {"operation": "Notebook Run", "sku": "F64"}
    jobs = table(*(operation(day * DAY, 100 * 600, "background", 600, **spark) for day in range(3)))
    plan = judged([jobs, days_of(3, 3, operation="Dataflow Refresh", sku="F64")], min_sku="F2")
    assert plan.best.on_demand.experiences == ("Spark",)
    assert in_order(plan, "quota for 164 CU")  # Spark's 100 beside the F64
    assert in_order(plan, "100 CU for Spark", "once, about $", "suspend", "resume", "to F4")
    assert "preview" not in " ".join([plan.answer, *plan.notes, *texts(plan)])
    idle = judged(jobs)
    assert idle.best.sku == "F0" and in_order(idle, "bill Spark on demand", "to F0", "once")


def test_todays_recorded_overage_is_kept_without_a_step():
    today = {"sku": "F8", "overage": {"threshold_pct": 25}}
    plan = judged(days_of(3, 6, 6), today=today)
    assert plan.best.overage.threshold_cu_hours == 48 and not plan.steps


def test_retired_and_per_user_capacities_are_named_and_left_out():
    rows = [
        march(5, capacity="prod", sku="F8"),
        days_of(3, 50, capacity="old", sku="F64"),
        march(1, capacity="people", sku="PP3"),
    ]
    plan = reserving(rows)
    assert plan.best.sku == "F8" and bought(plan) == [(None, 8, APRIL)]
    assert "old" in plan.answer and "people" in plan.answer
    assert "old_data" in {caveat.code for caveat in plan.caveats}
    assert reserving(rows, capacity="old").best.sku == "F64"


def test_minutes_are_not_scaled_to_a_month(rendered):
    plan = fabcore.plan(table(*(operation(60 * n, 2000, sku="F8") for n in range(30))))
    assert plan.monthly_cost is None and plan.monthly_saving is None and plan.budget.is_empty()
    assert "a month" not in rendered(plan).lower().replace("about a month", "").split("notes")[0]
    met = plan.trade_off.filter("meets_goal")["cost_with_licences"]
    assert plan.summary["cost_with_licences"] <= 1.03 * met.min()


def test_additions_alone_give_a_first_size(cli, tmp_path):
    (path := tmp_path / "new.toml").write_text(
        'sku = "F2"\n[[workload.additions]]\nname = "SAP"\nstart = 2026-04-01\ncu = 28\n'
    )
    plan = fabcore.plan(None, today=path, horizon_weeks=2)
    assert plan.best.sku == "F32" and plan.today is None and plan.purchases.is_empty()
    assert plan.budget["month"][0] == APRIL and in_order(plan, "Create")
    assert cli("plan", "--scenario", path, "--horizon-weeks", 2).stdout.startswith("Choose F32")
    assert cli("plan").exit_code == 2


def test_a_bill_alone_says_what_was_paid_for_and_never_used(rendered):
    plan = fabcore.plan(export([*running(range(30), 64, 16), *unused(range(30), 8)]))
    unused_cost = 48 * 720 * 0.22
    assert plan.at_least and plan.best.sku == "F16"
    assert f"never used 75%, which cost {unused_cost:,.0f} EUR" in rendered(plan)
    assert "another 760 EUR" in plan.answer


def test_the_plan_compares_with_the_bill():
    bill = export(running(range(1, 31), 64, 20, price=0.25))
    plan = plain([march(20, capacity="prod"), bill])
    assert plan.today_monthly_cost == pytest.approx(64 * 730 * 0.25)
    assert plan.monthly_saving == pytest.approx(32 * 730 * 0.25)
    assert "as billed, without storage" in plan.answer


RESERVED_F64 = {"cu": 64, "used_cu": 50, "kind": "Reserved"}


@pytest.mark.parametrize(
    ("before", "after", "hourly_cost"),
    [
        ({"cu": 128, "used_cu": 50}, {"cu": 64, "used_cu": 50}, 64 * 0.22),
        ({"cu": 64, "used_cu": 50}, RESERVED_F64, 64 * 0.132),
        (RESERVED_F64, {"cu": 64, "used_cu": 50}, 64 * 0.22),
    ],
    ids=["resized", "reserved", "expired"],
)
# Under a week after a change the bill is too short, and the coming week is replayed instead.
@pytest.mark.parametrize(("changed_on", "weeks"), [(20, 0), (26, 1)])
def test_todays_cost_is_what_the_bill_shows_since_the_last_change(
    before, after, hourly_cost, changed_on, weeks
):
    bill = [*running(range(changed_on), **before), *running(range(changed_on, 31), **after)]
    plan = reserving([march(50, capacity="prod"), export(bill)], horizon_weeks=weeks, max_sku="F64")
    assert plan.today_monthly_cost == pytest.approx(730 * hourly_cost)
    assert plan.monthly_cost == pytest.approx(plan.budget["cost"].mean())
    assert plan.best.label == "F64, 64 CU reserved"


def test_a_bill_in_another_currency_is_not_todays_cost():
    sources = [march(50, capacity="prod"), export(running(range(31), 64, 50))]
    plan = plain(sources, today={"sku": "F64", "prices": {"cu_hour": 0.18, "currency": "USD"}})
    assert plan.today_monthly_cost == pytest.approx(64 * MONTH)


def test_a_given_reservation_leaves_the_bills_in_other_regions():
    north = running(range(31), 16, 12, "north", region="northeurope", kind="Reserved")
    bill = export([*running(range(31), **RESERVED_F64), *north])
    held = {"reservations": [{"cu": 64, "end": date(2027, 2, 28)}]}
    sources = [march(50, capacity="prod"), march(12, capacity="north"), bill]
    plan = reserving(sources, today={"sku": "recorded", "prices": held})
    renewal = ("westeurope", 64, date(2027, 3, 1), date(2028, 2, 29))
    assert plan.purchases["region", "cu", "start", "end"].rows() == [renewal]


def test_a_reservation_in_a_region_without_a_capacity_is_still_paid():
    held = {"reservations": [{"cu": 32, "region": "North Europe"}]}
    plan = reserving(march(50), today={"sku": "F64", "region": "West Europe", "prices": held})
    assert bought(plan) == [("West Europe", 64, APRIL)]
    assert plan.monthly_saving == pytest.approx(64 * MONTH * (1 - RESERVED))
    assert plan.budget["cost"].sum() == pytest.approx(12 * 96 * MONTH * RESERVED)
    assert any("33% of the reserved hours go unused" in note for note in plan.notes)


@pytest.mark.parametrize("region", ["West Europe", None])
def test_one_capacity_has_no_part_in_the_reservation_of_another_region(region):
    rows = [march(50, capacity="prod", sku="F64"), march(6, capacity="dev", sku="F8")]
    regions = {"prod": {"region": "West Europe"}, "dev": {"region": "East US"}}
    held = {"reservations": [{"cu": 128, "region": region}]}
    today = {"sku": "recorded", "capacities": regions, "prices": held}
    plan = reserving(rows, today=today, capacity="dev")
    assert bought(plan) == [("East US", 8, APRIL)]
    assert plan.monthly_saving == pytest.approx(8 * MONTH * (1 - RESERVED))


@pytest.mark.parametrize(("added_cu", "start"), [(1, date(2026, 9, 30)), (80, APRIL)])
def test_a_move_waits_only_for_a_contract_that_will_probably_hold(added_cu, start):
    project = {"name": "SAP", "cu": added_cu, "start": date(2026, 4, 3)}
    contract = {"monthly": 4995, "end": date(2026, 9, 30)}
    today = {"sku": "P1", "prices": contract, "workload": {"additions": [project]}}
    plan = reserving(march(20), today=today, horizon_weeks=2)
    assert plan.purchases["start"].to_list() == [start]
    assert ("Before the move, its chance of missing" in plan.answer) == (start > APRIL)


def test_new_capacities_have_different_names():
    plan = plain([days_of(2, 50, capacity=name, sku="P1") for name in ("本番", "開発")])
    assert in_order(plan, "Create fabric1f64", "Create fabric2f64")


def test_overage_goes_off_before_a_size_goes_down_and_on_after():
    plan = judged(days_of(3, 5, 5), today="F64", min_sku="F8")
    assert (plan.best.sku, plan.best.overage.threshold_cu_hours) == ("F8", 48)
    assert in_order(plan, "to F8", "overage on") and not in_order(plan, "quota")
    assert in_order(plain(days_of(3, 5), today="F64"), "overage off", "to F8")


def test_a_capacity_that_was_throttled_by_unseen_work_is_not_sized_down():
    delayed = table(*(operation(day * DAY + 10 * HOUR, 1, delay_seconds=20) for day in range(3)))
    rows = pl.concat([days_of(3, 1), delayed], how="diagonal").with_columns(sku=pl.lit("F64"))
    plan = plain(rows)
    assert plan.best.sku == "F64" and plan.at_least and "hides some" in plan.answer


def test_a_cap_finds_a_plain_sku_where_late_growth_makes_overage_dear():
    project = {"name": "SAP", "cu": 12, "start": date(2026, 9, 1)}
    today = {"sku": "F8", "workload": {"additions": [project]}}
    levers = [lever for lever in LEVERS if lever != "overage"]
    ask = partial(fabcore.plan, days_of(7, 3, 6, step=600), today=today, horizon_weeks=1)
    ask = partial(ask, without=levers, min_sku="F8", max_sku="F16")
    assert ask().budget["cost_low"].max() > 2200
    assert ask(max_monthly_cost=2200).budget["cost_high"].max() <= 2200


def test_the_steps_of_a_whole_tenant_lead_to_the_cost_on_the_page(cli, rendered, tmp_path):
    folder, scenario = write_tenant(tmp_path / "tenant")
    plan = fabcore.plan(folder, today=scenario, horizon_weeks=4)
    rendered(plan)
    sizes = {name: part.best.sku for name, part in plan.by_capacity.items()}
    assert sizes == {"dev": "F8", "north": "F16", "premium": "F64", "prod": "F64"}
    assert plan.tables["capacities"]["monthly_cost"].sum() == pytest.approx(plan.monthly_cost)
    assert bought(plan) == [
        ("northeurope", 16, APRIL),
        ("West Europe", 64, date(2026, 6, 30)),
        ("West Europe", 64, date(2026, 9, 1)),
    ]
    assert in_order(
        plan, "16 CU of Microsoft Fabric in northeurope", "On 2026-06-30: Create premiumf64",
        "--location westeurope", "cancel the P1", "reserve 64", "On 2026-09-01", "reserve 64",
    )  # fmt: skip
    # On paper: reservations at the bill's discount, and dev for 9 hours of each working day.
    north, west, dev = 16 * 0.19 * 0.6, 64 * 0.22 * 0.6, 8 * 9 * 0.22
    april = 4995 + 720 * (north + west) + 22 * dev
    october = 744 * (north + 2 * west) + 22 * dev
    assert plan.budget["cost_low"][[0, 6]].to_list() == pytest.approx([april, october], rel=0.002)
    plan.write_scenario(saved := tmp_path / "best.toml")
    expected = fabcore.Scenario.from_toml(saved).expected
    assert expected.made == APRIL and len(expected.months) == 5 * 12
    # The P1's successor is listed under its old name and its new one.
    months = [each for each in expected.months if each.capacity != "premiumf64"]
    assert sum(each.cost_low for each in months if each.month == "2026-04") == (
        pytest.approx(april, rel=0.002)
    )
    assert cli("replay", folder, "--scenario", saved).exit_code == 0


def test_a_review_finds_what_is_expected_of_a_p_skus_successor(tmp_path):
    plan = reserving(march(50, capacity="Premium", sku="P1"))
    plan.write_scenario(saved := tmp_path / "best.toml")
    april = days_of(60, 50, capacity="premiumf64", sku="F64").tail(30 * 24)
    (row,) = fabcore.review(april, saved, month="2026-04").capacities.to_dicts()
    assert row["capacity"] == "premiumf64"
    assert row["cu_hours_high"] == pytest.approx(50 * 720, rel=0.01)


def test_a_saved_plan_reserves_for_a_p_skus_successor_from_the_day_of_the_move(tmp_path):
    contract = {"sku": "P1", "prices": {"monthly": 4995, "end": date(2026, 6, 30)}}
    today = {"sku": "recorded", "capacities": {"old": contract}}
    planned = fabcore.plan(march(40, capacity="old"), today=today, horizon_weeks=0, viewers=0)
    planned.write_scenario(path := tmp_path / "best.toml")
    prices = fabcore.Scenario.from_toml(path).prices
    assert [prices.reserved_on(date(2026, 6, day)) for day in (29, 30)] == [0, 64]
    assert (prices.monthly, prices.end) == (pytest.approx(4995), date(2026, 6, 30))
