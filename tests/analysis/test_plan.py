"""Plans for the weeks to come, their limits, and plans for a whole tenant."""

import math
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl
import pytest

import fabcore
from fabcore.analysis.plan import LEVERS
from tests.analysis.loads import DAY, HOUR, MODEL, days_of
from tests.support.workloads import at, operation, table

soon = partial(fabcore.plan, horizon_weeks=4)
plain = partial(fabcore.plan, horizon_weeks=0, without=LEVERS)


def missed(rows, scenario):
    return sum(fabcore.replay(rows, scenario).summary.select("delayed", "rejected").sum().row(0))


def test_a_plan_holds_on_more_load_than_it_saw(cli, tmp_path):
    days_of(14, 20, 16, sku="F64").write_parquet(path := tmp_path / "before.parquet")
    ran = cli("plan", path, "--write-scenario", tmp_path / "s.toml")
    assert ran.exit_code == 0
    assert missed(days_of(14, 21, 16.8), tmp_path / "s.toml") == 0


@pytest.mark.parametrize("without", [(), ("overage", "autoscale", "schedules")])
def test_growth_is_planned_for(without):
    rows = days_of(28 + 91, 5, 6, factor=lambda day: 1.15 ** (day / 30.4))
    plan = fabcore.plan(rows.filter(pl.col("start") < at(days=28)), without=without)
    assert missed(rows, plan.best) == 0 and plan.confidence_pct >= 90
    cost = (
        fabcore.replay(rows.filter(pl.col("start") >= at(days=28)), plan.best)
        .summary["monthly_cost"]
        .item()
    )
    assert 0.999 * plan.costs["monthly_cost_low"] <= cost <= 1.001 * plan.costs["monthly_cost_high"]
    assert plan.forecast.summary["monthly_cost"].item() == pytest.approx(plan.monthly_cost)


def test_a_reservation_is_not_made_for_demand_that_is_going_away():
    steady, falling = (
        soon(
            days_of(56, 50, factor=lambda day, rate=rate: rate ** ((day - 56) / 30.4)),
            without=["overage", "autoscale", "schedules"],
        ).best
        for rate in (1, 0.85)
    )
    assert (steady.sku, steady.prices.reserved_cu) == ("F64", 64)
    assert falling.prices.reserved_cu < 64


def test_nothing_is_scheduled_to_save_a_little_and_idle_work_goes_to_f0():
    assert not soon(days_of(14, 26, 7)).best.schedule
    plan = soon(days_of(14, 0.05, operation="DataMovement"))
    assert plan.best.sku == "F0" and "preview" in " ".join(plan.notes)
    assert soon(days_of(14, 0.05, operation="DataMovement"), without="on_demand").best.sku == "F2"


def with_jobs(count, cu_seconds, seconds, **columns):
    jobs = (
        operation(
            day * DAY + HOUR + n,
            cu_seconds,
            "background",
            seconds,
            **{"item": f"job {n}", "workspace": "w"} | columns,
        )
        for day in range(3)
        for n in range(count)
    )
    return table(*jobs)


@pytest.mark.parametrize(
    ("rows", "question", "sku"),
    [
        (with_jobs(5, 14_400, HOUR, operation="Notebook Run"), {}, "F8"),
        (with_jobs(2, 600, 10, operation="Warehouse Query"), {}, "F16"),
        (with_jobs(11, 10, 600, operation="Dataset Scheduled Refresh"), {}, "F32"),
        (with_jobs(11, 10, 600, operation="Dataset Scheduled Refresh", item="one"), {}, "F2"),
        (
            with_jobs(1, 10, 600, operation="Dataset Scheduled Refresh"),
            {"largest_model_gb": 4},
            "F32",
        ),
        (days_of(3, 0, 1, **MODEL), {"largest_model_gb": 4}, "F16"),
        (
            with_jobs(5, 14_400, HOUR, operation="Notebook Run"),
            {"today": {"sku": "F8", "workload": {"without_workspaces": ["w"]}}},
            "F2",
        ),
    ],
)
def test_a_known_limit_is_never_broken(rows, question, sku):
    assert plain(rows, **question).best.sku == sku


def test_a_limit_stays_while_a_fact_is_unknown_and_the_answer_names_the_fact():
    rows = days_of(3, 0, 10, sku="F128", **MODEL)
    plan = plain(rows)
    assert plan.best.sku == "F128" and plan.unlockable.scenario.sku == "F16"
    assert plan.unlockable.monthly_saving == pytest.approx(112 * 730 * 0.18)
    assert "largest_model_gb=5 and viewers=0" in plan.answer
    assert plain(rows, largest_model_gb=1).best.sku == "F64"
    assert plain(rows, **plan.unlockable.facts).best.sku == "F16"
    sizes = pl.DataFrame({"Item name": ["Sales"], "Item size (GB)": [8.0]})
    assert plain([rows, sizes], viewers=0).best.sku == "F32"


@pytest.mark.parametrize(("people", "sku"), [(20, "F16"), (480, "F64")])
def test_the_viewers_in_the_telemetry_need_licences_below_f64(people, sku):
    rows = days_of(8, 0, 10, step=60, sku="F64", **MODEL)
    plan = plain(
        rows.with_columns(user=pl.format("user {}", pl.int_range(pl.len()) % people)),
        largest_model_gb=1,
    )
    assert plan.best.sku == sku
    assert plan.monthly_cost == pytest.approx(min(16 * 131.4 + 14 * people, 64 * 131.4))


def test_each_capacity_gets_a_setup_and_one_total_holds_everything():
    rows = pl.concat(
        [days_of(3, 20, capacity="prod", sku="F64"), days_of(3, 3, capacity="dev", sku="F8")]
    )
    plan = plain(rows)
    assert {name: (part.today, part.best.sku) for name, part in plan.by_capacity.items()} == {
        "dev": ("F8", "F4"),
        "prod": ("F64", "F32"),
    }
    assert (
        plan.monthly_cost == pytest.approx(36 * 131.4) == plan.result.summary["monthly_cost"].sum()
    )
    assert plain(rows, viewers=900).by_capacity["prod"].best.sku == "F64"
    held = plain(rows, today={"sku": "recorded", "prices": {"reserved_cu": 64}})
    assert held.best.prices.reserved_cu == 64 and held.monthly_cost == pytest.approx(
        64 * 131.4 * 0.595
    )
    assert plain(rows, capacity="dev").best.sku == "F4"


def workspaces(loads, capacities):
    return pl.concat(
        days_of(4, cu, workspace=f"w{n}", capacity=capacities[n % len(capacities)])
        for n, cu in enumerate(loads)
    )


@pytest.mark.parametrize("seed", range(4))
def test_rearranging_finds_what_an_exhaustive_search_finds(seed):
    loads = np.random.default_rng(seed).uniform(2, 30, 5).round(1).tolist()
    rows = workspaces(loads, ["a", "b"][: 1 + seed % 2])

    def size(cu):
        return cu and 2 ** max(math.ceil(math.log2(cu)), 1)

    least_cu = min(
        sum(
            size(sum(cu for cu, at in zip(loads, places, strict=True) if at == n)) for n in range(3)
        )
        for places in product(range(3), repeat=5)
    )
    plan = plain(rows, rearrange=True, max_capacities=3)
    assert plan.monthly_cost == pytest.approx(least_cu * 131.4) and missed(rows, plan.best) == 0


def test_rearranging_keeps_apart_the_peaks_that_a_replay_of_every_split_would():
    peaks = [(30, 9), (27, 9), (11, 9), (25, 14), (6, 14)]
    parts = [
        days_of(3, 1, cu, hours=(hour, hour + 2), workspace=f"w{n}", capacity="a")
        for n, (cu, hour) in enumerate(peaks)
    ]

    @cache
    def least_cu(members):
        sizes = [f"F{2**power}" for power in range(1, 8)]
        sweep = fabcore.sweep(pl.concat(parts[n] for n in members), sizes)
        return int(sweep.filter(delayed=0, rejected=0, debt_cu_hours=0)["sku"][0][1:])

    def total_cu(places):
        return sum(least_cu(tuple(n for n in range(5) if places[n] == at)) for at in {*places})

    plan = plain(parts, rearrange=True, max_capacities=3)
    fewest_cu = min(map(total_cu, product(range(3), repeat=5)))
    assert fewest_cu < total_cu([0] * 5) and missed(parts, plan.best) == 0
    assert plan.monthly_cost == pytest.approx(fewest_cu * 131.4)


def test_rearranging_moves_little_and_respects_pins_and_regions():
    rows = workspaces([30, 28, 12], ["a"])
    plan = plain(rows, rearrange=True)
    assert plan.best.placement == {"w2": "new 1"} and plan.monthly_cost == pytest.approx(80 * 131.4)
    assert "Reassign w2 to new1f16" in " ".join(step.text for step in plan.steps)
    assert "w2" not in plain(rows, rearrange=True, pinned=["w2"]).best.placement
    apart = workspaces([9, 5], ["a", "b"])
    assert plain(apart, rearrange=True).monthly_cost == pytest.approx(16 * 131.4)
    regions = pl.DataFrame({"capacity": ["a", "b"], "Region": ["East US", "West Europe"]})
    assert not plain([apart, regions], rearrange=True).best.placement


def test_many_workspaces_are_packed_and_proved_on_futures():
    rows = workspaces([3.4] * 20, ["a"])
    plan = soon(rows, rearrange=True, without=LEVERS)
    assert (
        plan.monthly_cost < 128 * 131.4
        and missed(rows, plan.best) == 0
        and plan.confidence_pct >= 90
    )


def test_daily_totals_give_a_floor():
    totals = pl.DataFrame(
        {
            "Date": ["2026-03-02", "2026-03-03"],
            "Workspace": "Finance",
            "CU (s)": [5 * DAY, 12 * DAY],
        }
    )
    plan = fabcore.plan(totals)
    assert plan.at_least and plan.answer.startswith("You need at least F16")
    assert "You need at least F16" in plan.report()
