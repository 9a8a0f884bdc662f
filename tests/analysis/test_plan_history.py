"""Plans that judge the history alone."""

import json
from datetime import time
from functools import partial
from itertools import pairwise, product

import polars as pl
import pytest

import fabcore
from fabcore.analysis.plan import Goal
from fabcore.analysis.plan.search import NEAR
from fabcore.skus import F_SKUS
from tests.support.workloads import at, frame, operation, random_rows, table

DAY = 86_400
judged = partial(fabcore.plan, horizon_weeks=0)


def office(days=14, cu=10, night_cu=0.0, hours=(9, 17), first_day=0, **columns):
    """Level interactive load on weekdays, with something small at night if asked for."""
    rows = []
    for start in range(first_day * DAY, (first_day + days) * DAY, 300):
        working = start // DAY % 7 < 5 and hours[0] <= start % DAY / 3600 < hours[1]
        if working or night_cu or start in (first_day * DAY, (first_day + days) * DAY - 300):
            load = cu if working else night_cu
            rows.append(operation(start, 300 * load, **columns))
    return table(*rows)


def notes(plan):
    return " ".join(plan.notes)


def codes(plan):
    return {caveat.code for caveat in plan.caveats}


def safe(work, scenarios, limits):
    """The summaries, with `is_safe` where a setup surely meets the goal and borrows nothing.

    It shares no code with the plan: the work must fit within the data's own period, and end
    with no carryforward and no throttling.
    """
    col, summaries = pl.col, fabcore.sweep(work, scenarios)
    return summaries.with_columns(
        is_safe=(100 * col("delayed") <= limits[0] * col("operations"))
        & (100 * col("rejected") <= limits[1] * col("operations"))
        & (col("debt_cu_hours") + col("throttled_after_end_minutes") == 0)
        & (col("cu_seconds") / 3600 <= col("capacity_cu_hours") + col("on_demand_cu_hours"))
    )


@pytest.mark.parametrize("cu", [1.5, 2.5, 5, 13])
@pytest.mark.parametrize("days", [1, 3])
@pytest.mark.parametrize("kind", ["interactive", "background"])
def test_a_plan_still_holds_when_the_same_days_come_again(cu, days, kind):
    plan = judged(level(range(days), cu, kind=kind))
    month = fabcore.replay(level(range(30), cu, kind=kind), plan.best).summary
    assert month.select("delayed", "rejected").row(0) == (0, 0)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("limits", [(0, 0), (10, 0), (10, 5)])
def test_no_setup_of_a_brute_force_grid_is_cheaper(seed, limits):
    work = pl.concat(
        [
            frame(random_rows(seed, plain=True), plain=True),
            frame([{**random_rows(0, True)[0], "cu_seconds": 0.0}], True).with_columns(
                pl.col("start", "end").dt.offset_by("2d")
            ),
        ]
    )
    # Where nothing may be throttled, a threshold is never tuned to just get by.
    thresholds = (1, 2, 5, 10, 25, 50, 100, 400, 5000) if any(limits) else (5000,)
    overages = [None, *({"threshold_pct": pct} for pct in thresholds)]
    surges = [
        None,
        {"rejection_pct": 50, "recovery_pct": 40},
        {"rejection_pct": 90, "recovery_pct": 70},
    ]
    grid = [
        fabcore.Scenario(sku.name, overage=overage, surge_protection=surge)
        for sku, overage, surge in product(F_SKUS[:8], overages, surges)
    ]
    plan = judged(work, *limits)
    assert (
        plan.summary["total_cost"]
        <= NEAR * safe(work, grid, limits).filter("is_safe")["total_cost"].min() + 1e-9
    )
    replayed = fabcore.replay(work, plan.best).summary
    assert replayed.select(Goal(*limits, None).is_met()).item()
    assert replayed["total_cost"].item() == plan.summary["total_cost"]


def test_fourteen_generated_days_get_a_plan_that_replays_to_its_figures(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("generate", "days.parquet", "--days", 14, "--operations", 20_000)
    ran = cli("plan", "days.parquet", "--growth", 10, "--write-scenario", "best.toml", "--json")
    planned = json.loads(ran.stdout)
    replayed = json.loads(cli("replay", "days.parquet", "--scenario", "best.toml", "--json").stdout)
    assert ran.exit_code == 0 and replayed["summary"] == planned["summary"]
    assert (replayed["summary"][0]["delayed"], replayed["summary"][0]["rejected"]) == (0, 0)
    assert planned["today"]["delayed"] > 0
    assert planned["saving"] == planned["today"]["total_cost"] - planned["summary"][0]["total_cost"]
    costs = [option["cost_with_licences"] for option in planned["options"]]
    assert costs == sorted(costs)


def test_no_plan_exits_with_1_and_writes_nothing(cli, tmp_path):
    office(2).write_parquet(tmp_path / "office.parquet")
    arguments = ["--max-sku", "F4", "--without", "overage", "--write-scenario", tmp_path / "s.toml"]
    ran = cli("plan", tmp_path / "office.parquet", *arguments)
    assert ran.exit_code == 1 and ran.stdout.startswith("No setup meets the goal")
    assert not (tmp_path / "s.toml").exists()


@pytest.mark.parametrize("days", [1, 2])
def test_debt_past_the_end_does_not_win(days):
    jobs = table(*(operation(start, 600 * 5, "background") for start in range(0, days * DAY, 600)))
    assert fabcore.replay(jobs, "F4").summary["rejected"].item() == 0
    plan = judged(jobs, without="overage")
    assert plan.best.sku == "F8"


def test_a_last_job_that_throttles_after_the_data_does_not_win():
    jobs = table(operation(0), operation(5 * DAY, 3 * DAY, "background"))
    assert judged(jobs, without="overage").best.sku == "F4"


def test_idle_nights_are_paused_once_a_day_for_an_hour_or_more():
    work = office().slice(1).head(-1).vstack(table(operation(14 * DAY + 36_000)))
    plan = judged(work, schedule_timezone="Europe/Madrid")
    assert plan.best.label.endswith("paused outside weekdays 10:00-18:00 Europe/Madrid")
    pauses = plan.result.episodes.filter(cause="pause")
    assert pauses["minutes"].min() >= 60
    assert all((b - a).total_seconds() >= 23 * 3600 for a, b in pairwise(pauses["start"]))


def test_a_schedule_is_chosen_on_the_first_week_and_must_hold_in_the_second():
    shifted = pl.concat([office(7, 14, 1, (9, 17)), office(7, 14, 1, (6, 14), first_day=7)])
    plan = judged(shifted, without=["overage", "autoscale"])
    tried = [scenario for scenario in plan.scenarios if scenario.schedule]
    assert tried and all(scenario.schedule[0].time >= time(8) for scenario in tried)
    assert plan.best == fabcore.Scenario("F16")


def test_one_week_gets_no_schedule_and_a_warning():
    plan = judged(office(7, night_cu=1))
    assert not any(scenario.schedule for scenario in plan.scenarios)
    assert "too short" in notes(plan)


def test_no_schedule_crosses_f64():
    plan = judged(office(cu=100, night_cu=3), without="overage")
    assert plan.best.label.startswith("F64, F128 weekdays")
    for scenario in plan.scenarios:
        assert len({fabcore.sku(entry.sku).cu < 64 for entry in scenario.schedule if entry.sku}) < 2


def test_month_ends_are_scaled_for_once_two_are_seen():
    def load(start):
        return 14 if (at(start).month, at(start).day) in ((3, 30), (3, 31), (4, 29), (4, 30)) else 3

    work = table(*(operation(start, 300 * load(start)) for start in range(14 * DAY, 70 * DAY, 300)))
    plan = judged(work, without=["overage"])
    assert (plan.best.schedule[0].days_of_month, plan.best.schedule[0].sku) == ((-2,), "F16")
    assert plan.best.prices.reserved_cu == 4


@pytest.mark.parametrize(("first_day", "reserved_cu"), [(0, 0), (21, 8)])
def test_a_reservation_needs_a_month_end(first_day, reserved_cu):
    plan = judged(office(cu=7, night_cu=7, first_day=first_day))
    assert plan.best == fabcore.Scenario("F8", prices={"reserved_cu": reserved_cu})
    assert ("no_reservation" in codes(plan)) == (not reserved_cu)


def test_viewers_licences_can_make_f64_the_cheaper_choice():
    work = office(3, cu=30, night_cu=30)
    assert "licences below F64" in notes(judged(work))
    few, many = (judged(work, viewers=n, viewer_monthly_price=14) for n in (10, 1000))
    assert (few.best.sku, many.best.sku) == ("F32", "F64")
    assert few.summary["licence_cost"] == pytest.approx(140 * 72 / 730, rel=0.01)
    assert judged(work, min_sku="F128").best.sku == "F128"


def test_headroom_is_replayed():
    plan = judged(office(3, cu=6, night_cu=6), without="overage")
    assert (plan.best.sku, plan.headroom_pct) == ("F8", 30)


def test_a_goal_in_minutes():
    work = table(operation(0, 3_000), operation(60), operation(DAY))
    skus = [
        judged(work, max_throttled_minutes=m, without="overage").best.sku for m in (15, 14.5, 0)
    ]
    assert skus == ["F2", "F4", "F8"]


def test_a_series_that_reached_rejection_gives_only_at_least():
    work = fabcore.generate(3, "F8", operations=3_000)
    plan = judged(fabcore.replay(work, "F4").timeline)
    assert plan.at_least and plan.answer.startswith("You need at least")
    assert "Headroom" not in notes(plan)
    whole = judged(fabcore.replay(work, "F64").timeline)
    assert not whole.at_least and whole.result.summary["throttled_minutes"].item() == 0


@pytest.mark.parametrize(
    "keys",
    [
        {"max_delayed_pct": -1},
        {"max_delayed_pct": "1"},
        {"max_rejected_pct": float("nan")},
        {"min_sku": "F64", "max_sku": "F8"},
        {"without": ["pauses"]},
        {"viewers": -5},
        {"confidence_pct": 0.9},
        {"pinned": ["Finance"]},
        {"capacity": "x"},
        {"schedule_timezone": "Mars"},
    ],
)
def test_a_bad_question_names_the_argument(keys):
    with pytest.raises(fabcore.InputError, match=f"^{next(iter(keys))}"):
        judged(table(operation()), **keys)


def test_overage_that_a_short_input_hides_does_not_win():
    jobs = table(*(operation(start, 600 * 13, "background") for start in range(0, DAY, 600)))
    plan = judged(jobs)
    assert plan.best == fabcore.Scenario("F16")
    assert plan.options["total_cost"].min() < plan.summary["total_cost"]


def test_a_minute_of_throttling_at_the_very_end_is_no_debt():
    work = table(operation(0), operation(5 * DAY, 1_300))
    assert judged(work, max_throttled_minutes=60, without="overage").best.sku == "F2"


def test_one_reservation_covers_all_capacities():
    spans = {"long": range(18, 49), "short": range(40, 44)}
    work = table(
        *(operation(day * DAY, capacity=name) for name, span in spans.items() for day in span)
    )
    # Both are there where the data ends, or nearly, and a month has them run throughout.
    assert judged(work, without="schedules").best.prices.reserved_cu == 4


def test_a_series_beside_the_operations_says_what_they_lack():
    work = fabcore.generate(3, "F8", operations=3_000).select("start", "end", "kind", "cu_seconds")
    small = fabcore.replay(work, "F4")
    status = pl.when(pl.col("outcome") == "rejected").then(pl.lit("Rejected"))
    recorded = small.operations.select(*work.columns, status=status)
    assert not judged([recorded, small.timeline]).at_least
    without_rejected = judged([recorded.filter(pl.col("status").is_null()), small.timeline])
    assert without_rejected.at_least and "rejected_work_missing" in codes(without_rejected)
    few = judged([work.head(5), fabcore.replay(work, "F64").timeline])
    assert few.at_least and "operations_incomplete" in codes(few)


def test_a_series_with_pauses_gives_only_at_least_and_says_why(tmp_path):
    starts = [day * DAY + hour * 3600 for day in range(3) for hour in range(8, 17)]
    work = table(*(operation(start, 250_000, "background") for start in starts))
    night = [{"time": time(18), "action": "pause"}, {"time": time(7), "action": "resume"}]
    series = fabcore.replay(work, {"sku": "F64", "schedule": night}).timeline
    plan = judged(series)
    assert plan.at_least and plan.answer.startswith("You need at least")
    assert "rests on the pauses" in plan.answer and "hides" not in plan.answer
    plan.write_scenario(path := tmp_path / "best.toml")
    assert "pauses" in path.read_text()
    assert fabcore.replay(series, path).summary.equals(plan.result.summary)
    assert "rests on the pauses" not in judged([work, series]).answer


@pytest.mark.parametrize(
    ("slices", "pause"),
    [
        ([(16, 1)], time(17)),
        ([(16, 1.5)], time(18)),
        ([(16, 6)], None),
        ([(hour, 1) for hour in range(16, 22)], None),
    ],
)
def test_no_pause_cuts_a_job_of_the_second_week(slices, pause):
    rows = [operation(d * DAY + h * 3600, 100) for d in range(14) for h in range(9, 17)]
    rows += [
        operation(10 * DAY + hour * 3600, 100, "background", hours * 3600, operation_id="job")
        for hour, hours in slices
    ]
    plan = judged(table(*rows), max_sku="F4")
    assert next((e.time for e in plan.best.schedule if e.action == "pause"), None) == pause


def level(days, cu=3.3, **columns):
    """The same load around the clock on each of these days."""
    starts = [day * DAY + second for day in days for second in range(0, DAY, 300)]
    return table(*(operation(start, 300 * cu, **columns) for start in starts))


def test_a_gap_between_exports_is_not_covered_and_decides_nothing():
    work = level([21, 22, 35, 36])
    plan = judged(work, today={"sku": "F2", "overage": {"threshold_cu_hours": 40}})
    assert plan.best == fabcore.Scenario("F4") and "Keep today" not in plan.answer
    assert "1 gap (12 days after 2026-03-24)" in plan.answer and "idle" in plan.answer
    assert "no_reservation" in codes(plan) and "too short to be sure: 4 days" in notes(plan)
    assert not any(s.schedule or s.prices.reserved_cu for s in plan.scenarios)


def test_a_cost_that_a_gap_dilutes_is_only_at_least():
    plan = judged(level([21, 22, 35, 36]), max_sku="F2")
    whole = fabcore.replay(level(range(21, 37)), plan.best).summary["total_cost"].item()
    assert plan.at_least and "would cost about" in plan.answer
    assert plan.summary["total_cost"] + plan.summary["gap_cost"] == pytest.approx(whole, rel=0.02)


def test_a_gap_does_not_pay_off_debt():
    work = level([0, 1, 14], cu=5, kind="background")
    assert judged(work, without="overage").best.sku == "F8"


@pytest.mark.parametrize(
    ("missing", "has_gap", "has_month_end"),
    [
        ([26, 27], False, True),
        ([25, 26, 27], False, True),
        ([29], False, False),
        ([29, 30], True, False),
        ([23, 24], True, True),
    ],
)
def test_weekends_and_a_holiday_are_no_gap(missing, has_gap, has_month_end):
    # Day 29 is Tuesday, 31 March.
    plan = judged(level(sorted({*range(21, 33)} - {*missing}), cu=1), max_sku="F2")
    assert ("gap" in plan.answer, bool(plan.best.prices.reserved_cu)) == (has_gap, has_month_end)


def test_a_series_has_gaps_too_but_a_recorded_pause_or_idle_time_is_none():
    work = level([0, 1, 7, 8], cu=1)
    idle = fabcore.replay(work, "F2").timeline
    away = [{"at": at(2 * DAY), "action": "pause"}, {"at": at(7 * DAY), "action": "resume"}]
    paused = fabcore.replay(work, {"sku": "F2", "changes": away}).timeline
    missing = ~pl.col("timepoint").is_between(at(2 * DAY + 600), at(7 * DAY), closed="left")
    busy = fabcore.replay(level(range(9), cu=1), "F2").timeline
    for telemetry, has_gap in (
        (idle.filter(missing), True),
        ([work, busy], True),
        (idle, False),
        ([work, idle], False),
        (paused.filter(missing), False),
        ([work, paused.filter(missing)], False),
    ):
        assert ("gap" in judged(telemetry, max_sku="F2").answer) == has_gap


def test_a_gap_belongs_to_its_capacity():
    work = pl.concat([level([0, 4], 1, capacity="a"), level(range(5), 1, capacity="b")])
    plan = judged(work, max_sku="F2")
    assert "3 days after 2026-03-02 on a" in plan.answer
    assert "on b" not in plan.answer.partition("The data has")[2]


@pytest.mark.parametrize(("days", "scheduled"), [(8, False), (14, True)])
def test_a_schedule_needs_thirteen_days_without_a_gap(days, scheduled):
    work = pl.concat([office(7, night_cu=1), office(days, night_cu=1, first_day=35)])
    plan = judged(work, max_sku="F16", without="overage")
    assert bool(plan.best.schedule) == scheduled
    assert ("13 days without a gap" in notes(plan)) != scheduled
