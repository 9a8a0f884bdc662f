import json

import numpy as np
import polars as pl
import pytest

import fabcore
from tests.analysis.loads import DAY, HOUR, days_of
from tests.support.workloads import at, operation, table


@pytest.mark.parametrize("monthly_pct", [-8, 0, 15])
def test_growth_is_found_and_carried_on(monthly_pct):
    noise = np.random.default_rng(1).lognormal(0, 0.04, 84)

    def size(day):
        return (1 + monthly_pct / 100) ** (day / 30.4)

    found = fabcore.forecast(days_of(84, 10, 20, factor=lambda day: size(day) * noise[day]), "F256")
    assert found.summary["growth_pct_per_month"].item() == pytest.approx(monthly_pct, abs=2)
    first, *_, last = found.weeks.to_dicts()
    assert last["cu_hours_low"] < 7 * 280 * size(84 + 87) < last["cu_hours_high"]
    assert (
        last["cu_hours_high"] / last["cu_hours_low"]
        > first["cu_hours_high"] / first["cu_hours_low"]
    )
    assert found.backtest["cu_hours"].to_list() == pytest.approx(
        found.backtest["actual_cu_hours"].to_list(), rel=0.1
    )


def test_a_setup_is_outgrown_when_the_load_passes_it():
    rows = days_of(56, 10, factor=lambda day: 1.15 ** (day / 30.4))
    small, large = (
        fabcore.forecast(rows, sku).summary.row(0, named=True) for sku in ("F16", "F64")
    )
    # 10 CU reach 16 after 102 days.
    assert (
        at(days=90) < small["outgrown_at"] < at(days=110) and small["throttling_probability"] > 0.9
    )
    assert (large["outgrown_at"], large["throttling_probability"]) == (None, 0)
    assert large["monthly_cost_low"] == pytest.approx(64 * 730 * 0.18) == large["monthly_cost_high"]


@pytest.mark.parametrize("level", [0.5, 1.6])
def test_a_lasting_change_of_level_is_no_trend(level):
    found = fabcore.forecast(days_of(35, 10, factor=lambda day: level if day >= 23 else 1), "F64")
    assert abs(found.summary["growth_pct_per_month"].item()) < 2
    assert found.weeks["cu_hours"].mean() == pytest.approx(1680 * level, rel=0.04)
    assert "on 2026-03-25" in found.notes[0]


def test_month_ends_and_weekdays_stay_where_they_are():
    def factor(day):
        return 3 if (at(days=day).month, at(days=day).day) in ((3, 30), (3, 31)) else 1

    weeks = fabcore.forecast(days_of(42, 5, 8, factor=factor), "F16", horizon_weeks=6).weeks
    assert [round(chance) for chance in weeks["throttling_probability"]] == [0, 0, 1, 0, 0, 0]
    mondays = days_of(21, 1, 30, factor=lambda day: 1 if day % 7 == 0 else 0.1)
    up = [
        {"days": ["mon"], "time": time, "sku": sku}
        for time, sku in (("08:00", "F64"), ("12:00", "F8"))
    ]
    assert (
        fabcore.forecast(mondays, {"sku": "F8", "schedule": up})
        .summary["throttling_probability"]
        .item()
        == 0
    )


def test_a_future_starts_with_the_debt_that_the_data_ends_with():
    rows = pl.concat([days_of(14, 1), table(operation(14 * DAY - HOUR, 2e6, "background"))])
    assert fabcore.forecast(rows, "F8", 1).summary["outgrown_at"].item() < at(days=14, hours=1)


def test_short_data_widens_the_range_and_lost_days_are_not_idle():
    def width(rows):
        week = fabcore.forecast(rows, "F64", 4).weeks.row(-1, named=True)
        assert week["cu_hours"] == pytest.approx(1680, rel=0.08)
        return week["cu_hours_high"] - week["cu_hours_low"]

    gap = pl.col("start").is_between(at(days=9), at(days=19), closed="left")
    assert width(days_of(3, 10)) > 1.5 * width(days_of(28, 10).filter(~gap))


def test_a_series_gives_the_forecast_of_its_operations():
    rows = fabcore.generate(14, "F8", operations=6000)
    series = fabcore.replay(rows, "F256").timeline.head(14 * 2880)
    scenario = {"sku": "F8", "overage": {"threshold_pct": 500}}
    own, other = (
        fabcore.forecast(source, scenario, 4).summary["monthly_cost"].item()
        for source in (rows, series)
    )
    assert other == pytest.approx(own, rel=0.03)


def test_the_seed_decides_and_bad_questions_are_named(cli, tmp_path):
    rows = days_of(7, 3, 9)
    one, again, other = (fabcore.forecast(rows, "F8", 2, seed).weeks for seed in (1, 1, 2))
    assert one.equals(again) and not one.equals(other)
    rows.write_csv(path := tmp_path / "week.csv")
    assert len(json.loads(cli("forecast", path, "--sku", "F8", "--json").stdout)["weeks"]) == 13
    assert (
        "--horizon-weeks: got 0"
        in cli("forecast", path, "--sku", "F8", "--horizon-weeks", 0).stderr
    )
    with pytest.raises(fabcore.InputError, match="at least a day"):
        fabcore.forecast(rows.head(3), "F8")
