import json
from datetime import date, timedelta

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
        at(days=90) < small["outgrown_at"] < at(days=110) and small["throttling_probability"] > 0.8
    )
    assert (large["outgrown_at"], large["throttling_probability"]) == (None, 0)
    assert large["monthly_cost_low"] == pytest.approx(64 * 730 * 0.18) == large["monthly_cost_high"]


def codes(forecast):
    return {caveat.code: caveat for caveat in forecast.caveats}


def changed(level, lasted_days, days=42):
    rows = days_of(days, 10, factor=lambda day: level if day >= days - lasted_days else 1)
    return fabcore.forecast(rows, "F256")


@pytest.mark.parametrize("level", [0.5, 1.6])
def test_a_change_of_level_is_one_possibility_until_it_has_lasted_for_weeks(level):
    recent, lasting = changed(level, 10, 49), changed(level, 32, 49)
    for week in recent.weeks.to_dicts():
        assert week["cu_hours_low"] < 1680 * min(level, 1) < 1680 * max(level, 1)
        assert 1680 * max(level, 1) < week["cu_hours_high"]
    assert lasting.weeks["cu_hours"].to_list() == pytest.approx([1680 * level] * 13, rel=0.04)
    for forecast, start in ((recent, date(2026, 4, 10)), (lasting, date(2026, 3, 19))):
        assert forecast.summary["growth_pct_per_month"].item() == 0
        assert codes(forecast)["unusual_days"].values["start"] == start


@pytest.mark.parametrize("before", [0, 0.01])
def test_days_before_the_work_began_are_not_drawn(before):
    rows = days_of(70, 10, factor=lambda day: 1 if day >= 35 else before)
    weeks = fabcore.forecast(rows, "F256", 4).weeks
    assert weeks["cu_hours"].to_list() == pytest.approx([1680] * 4, rel=0.05)


def test_three_quiet_days_do_not_set_the_level():
    assert changed(0.4, 3).weeks["cu_hours"].min() > 0.85 * 1680


def test_flat_days_do_not_grow():
    noise = np.random.default_rng(2).lognormal(0, 0.08, 10)
    rows = days_of(10, 1, factor=lambda day: noise[day])
    weeks = fabcore.forecast(rows, "F64", 52).weeks
    assert weeks["cu_hours"].to_list() == pytest.approx([168 * noise.mean()] * 52, rel=0.08)


def test_a_noisy_history_gives_a_wider_range():
    def width(spread):
        noise = np.random.default_rng(3).lognormal(0, spread, 21)
        week = fabcore.forecast(days_of(21, 10, factor=noise.item), "F256").weeks.row(
            -1, named=True
        )
        return week["cu_hours_high"] / week["cu_hours_low"]

    assert 1.5 < width(0.02) < width(0.4) / 1.5


def test_futures_differ_in_how_often_a_spike_comes():
    rows = days_of(28, 10, factor=lambda day: 8 if day == 9 else 1)
    own = fabcore.forecast(rows, "F2048").projections["default"]
    wednesdays = [date(2026, 4, 1) + timedelta(weeks=n) for n in range(13)]
    drawn, _ = own.demand._draws(2000, wednesdays, np.random.default_rng(0))
    # One Wednesday in four had it. With equal weights, 2% of the futures would have none in 13.
    assert (drawn == 9).mean() == pytest.approx(1 / 4, abs=0.02)
    assert (drawn != 9).all(axis=1).mean() == pytest.approx(3 / 16, abs=0.03)
    assert np.median(own.cu_hours) == pytest.approx(1680, rel=0.15)


def test_a_backtest_that_misses_widens_that_side(rendered):
    steady, risen = changed(1, 0, 28), changed(1.5, 7, 28)
    assert "range_widened" not in codes(steady) and codes(steady)["backtest"].values["held"] == 1
    assert codes(risen)["backtest"].values["held"] == 0
    assert "the range was too narrow" in rendered(risen)
    falls, rises = risen.projections["default"].demand.widening
    assert (falls, rises) == (1, 1.5)


def test_work_sometimes_comes_in_a_pause_if_it_has_strayed_before():
    def rejected_share(*strays):
        rows = pl.concat([days_of(21, 0, 2).filter(pl.col("cu_seconds") > 0), *strays])
        switches = [{"time": "08:00", "action": "resume"}, {"time": "20:00", "action": "pause"}]
        own = fabcore.forecast(rows, {"sku": "F8", "schedule": switches}).projections["default"]
        return (own.totals["rejected"].sum(axis=1) > 0).mean()

    # The odd job ran within the schedule's hours, so no day of the history meets a pause.
    assert rejected_share() < 0.06 < 0.5 < rejected_share(table(operation(9 * DAY + 17 * HOUR, 60)))


def test_the_working_week_is_learned():
    def workdays(*weekend):
        rows = days_of(21, 5, 8, factor=lambda day: 0.1 if day % 7 in weekend else 1)
        return fabcore.forecast(rows, "F64", 1).projections["default"].demand.days.workdays

    assert workdays(4, 5) == {6, 0, 1, 2, 3}
    assert workdays() == workdays(5, 6) == {0, 1, 2, 3, 4}


def test_rows_after_a_long_gap_stand_alone(rendered):
    rows = days_of(90, 10, factor=lambda day: 1 if day < 40 else 0.5)
    forecast = fabcore.forecast(
        rows.filter(~pl.col("start").is_between(at(days=40), at(days=75))), "F64"
    )
    assert "rests on the rows from 2026-05-16 alone, after a gap of 35 days" in forecast.answer
    assert forecast.weeks["cu_hours"].mean() == pytest.approx(840, rel=0.04)
    rendered(forecast)


def test_retired_and_new_capacities_are_left_out_and_named(rendered):
    rows = pl.concat(
        [
            days_of(35, 3, capacity="prod", sku="F8"),
            days_of(35, 1, capacity="test", sku="F2"),
            days_of(7, 3, capacity="old", sku="F64"),
            days_of(35, 1, capacity="new", sku="F2").tail(3),
        ]
    )
    forecast = fabcore.forecast(rows, horizon_weeks=2)
    assert forecast.summary["capacity"].to_list() == ["prod", "test"]
    assert forecast.total["monthly_cost"] == pytest.approx(10 * 730 * 0.18, rel=0.01)
    assert forecast.total_weeks["cu_hours"].to_list() == pytest.approx([4 * 168] * 2, rel=0.04)
    assert '"old"' in forecast.answer and "Left out new" in forecast.answer
    assert "Outgrown by" in rendered(forecast) and "old_data" in codes(forecast)
    assert fabcore.forecast(rows, capacity="old").summary["capacity"].to_list() == ["old"]


def test_an_unknown_price_gives_no_cost(rendered):
    forecast = fabcore.forecast(days_of(3, 10), "P1", 1)
    assert forecast.summary["monthly_cost"].item() is None and "Expect" not in rendered(forecast)


def test_the_command_prints(cli, tmp_path, golden, golden_json, monkeypatch):
    monkeypatch.setattr("fabcore.analysis.forecast.forecasting.silence_caveats", lambda *_: ())
    rows = days_of(28, 5, 8, factor=lambda day: 0.5 if 14 <= day < 18 else 1)
    rows.write_csv(path := tmp_path / "month.csv")
    args = "forecast", path, "--sku", "F8", "--overage", "25%", "--horizon-weeks", 2
    golden("forecast", cli(*args, "--verbose", "--output", tmp_path / "weeks.csv").stdout)
    golden_json("forecast", cli(*args, "--json").stdout)
    assert pl.read_csv(tmp_path / "weeks.csv").height == 2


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
        < 0.05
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
