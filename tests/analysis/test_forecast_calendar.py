"""What the admin knows of the future, in the forecast."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import fabcore
from fabcore.api.result import replay_of
from fabcore.futures import without_unusual
from tests.analysis.loads import DAY, days_of
from tests.support.workloads import at, operation, table
from tests.telemetry.bills import export, running

# Four weeks from Monday 2 March end on 29 March.
WEEK_2, WEEK_3 = date(2026, 4, 6), date(2026, 4, 13)


def tenant(**more):
    sales = days_of(28, 4, workspace="Sales", item="Load", **more)
    return pl.concat([sales, days_of(28, 6, workspace="Finance", item="Ledger", **more)])


def mean_cu(rows, calendar=None, weeks=3, **workload):
    scenario = {"sku": "F256", "workload": workload, "calendar": calendar}
    return (fabcore.forecast(rows, scenario, weeks).weeks["cu_hours"] / 168).to_list()


def near(*values):
    return pytest.approx(values, rel=0.025, abs=0.1)


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        ({"additions": [{"name": "SAP", "cu": 20, "start": WEEK_2}]}, (10, 30, 30)),
        ({"additions": [{"name": "SAP", "cu": 20, "end": date(2026, 4, 5)}]}, (30, 10, 10)),
        ({"additions": [{"name": "SAP", "cu": 20, "start": date(2026, 3, 25)}]}, (30, 30, 30)),
        (
            {"additions": [{"name": "B", "like": "Sales", "factor": 0.5, "start": WEEK_3}]},
            (10, 10, 12),
        ),
        ({"edits": [{"item": "Ledger", "cost_factor": 0.5, "start": WEEK_2}]}, (10, 7, 7)),
        (
            {"edits": [{"item": "Ledger", "cost_factor": 0.5, "start": date(2026, 3, 25)}]},
            (7, 7, 7),
        ),
        ({"edits": [{"item": "Ledger", "runs_factor": 2, "end": date(2026, 3, 25)}]}, (10, 10, 10)),
        ({"edits": [{"runs_factor": 0, "start": WEEK_2, "end": date(2026, 4, 12)}]}, (10, 0, 10)),
        (
            {"growth_pct": 100, "additions": [{"name": "SAP", "cu": 5, "start": WEEK_2}]},
            (20, 30, 30),
        ),
        ({"growth_pct_per_month": 30}, [10 * 1.3 ** (day / 30.4) for day in (3.5, 10.5, 17.5)]),
    ],
)
def test_additions_edits_and_growth_hold_between_their_dates(workload, expected):
    assert mean_cu(tenant(), **workload) == near(*expected)


def test_an_addition_lands_on_its_capacity_and_on_a_series():
    rows = pl.concat([tenant(capacity="a"), tenant(capacity="b")])
    addition = {"name": "SAP", "cu": 5, "start": WEEK_2}
    assert mean_cu(rows, weeks=2, additions=[addition | {"capacity": "B"}]) == near(10, 10, 10, 15)
    series = fabcore.replay(tenant(), "F256").timeline.head(28 * 2880)
    assert mean_cu(series, weeks=2, additions=[addition]) == near(10, 15)


def test_an_addition_after_the_horizon_is_named():
    workload = {"additions": [{"name": "SAP", "cu": 5, "start": WEEK_3}]}
    forecast = fabcore.forecast(tenant(), {"sku": "F64", "workload": workload}, 1)
    assert "the start of SAP" in dict(forecast.caveats)["addition_after_horizon"]


def test_a_first_size_names_an_addition_after_its_horizon():
    later = {"name": "SAP", "cu": 50, "start": WEEK_3 + timedelta(days=200)}
    additions = [{"name": "Pilot", "cu": 3, "start": WEEK_3}, later]
    plan = fabcore.plan(None, today={"sku": "F4", "workload": {"additions": additions}})
    assert "the start of SAP" in dict(plan.caveats)["addition_after_horizon"]


def test_a_stated_growth_replaces_the_one_that_is_found():
    rows = days_of(56, 10, factor=lambda day: 1.2 ** ((day - 56) / 30.4))
    assert mean_cu(rows, growth_pct_per_month=0) == near(10, 10, 10)


def test_a_lull_shows_the_lines_that_leave_it_out(tmp_path, rendered):
    rows = days_of(28, 10, factor=lambda day: 0.5 if day >= 16 else 1)
    text = rendered(before := fabcore.forecast(rows, "F64", 3))
    lines = "[[calendar.unusual]]\nstart = 2026-03-18\nend = 2026-03-29"
    assert all(line in text for line in lines.splitlines())
    (path := tmp_path / "s.toml").write_text(f'sku = "F64"\n{lines}')
    after = fabcore.forecast(rows, fabcore.Scenario.from_toml(path), 3)
    assert before.weeks["cu_hours"].max() < 1400
    assert after.weeks["cu_hours"].to_list() == near(1680, 1680, 1680)
    assert "unusual_days" not in dict(after.caveats)


def test_an_unusual_item_is_replayed_and_not_forecast():
    backfill = operation(10 * DAY, 3e6, "background", workspace="Sales", item="Backfill")
    rows = pl.concat([tenant(), table(backfill)])
    scenario = {"sku": "F32", "calendar": {"unusual": [{"item": "Backfill"}]}}
    plain, marked = (fabcore.forecast(rows, each, 4) for each in ("F32", scenario))
    assert "from 2026-03-12 to 2026-03-12" in dict(plain.caveats)["unusual_days"]
    assert plain.summary["throttling_probability"].item() > 0.3
    assert marked.summary["throttling_probability"].item() == 0
    replay = replay_of(rows, scenario)
    assert replay.summary["throttled_minutes"].item() > 0
    assert without_unusual(replay).summary["throttled_minutes"].item() == 0
    # A saved scenario opens on later data that lacks the item.
    assert mean_cu(tenant(), scenario["calendar"]) == near(10, 10, 10)


def spiked(first_day, last_day):
    """The tenant, with a Ledger that costs eight times as much on some days."""
    is_then = pl.col("start").is_between(at(days=first_day), at(days=last_day + 1), closed="left")
    factor = pl.when(is_then & (pl.col("item") == "Ledger")).then(8).otherwise(1)
    dates = {"start": at(days=first_day).date(), "end": at(days=last_day).date()}
    return tenant().with_columns(pl.col("cu_seconds") * factor), dates


def advised(rows, **keys):
    only_a_size = ["overage", "autoscale", "schedules", "on_demand"]
    plan = fabcore.plan(rows, today={"sku": "F64", **keys}, horizon_weeks=2, without=only_a_size)
    return plan.best.sku, plan.forecast.summary["throttling_probability"].item() < 0.1


def test_a_regular_item_with_unusual_days_keeps_its_usual_load():
    rows, dates = spiked(14, 25)
    assert mean_cu(rows, {"unusual": [dates | {"item": "Ledger"}]}) == near(10, 10, 10)


def test_a_copy_of_a_workspace_lacks_its_unusual_work():
    backfills = (
        operation(day * DAY, 1e6, "background", workspace="Sales", item="Backfill")
        for day in range(10, 28)
    )
    rows, calendar = pl.concat([tenant(), table(*backfills)]), {"unusual": [{"item": "Backfill"}]}
    additions = [{"name": "B", "like": "Sales", "start": WEEK_2}]
    assert mean_cu(rows, calendar, additions=additions) == near(10, 14, 14)


def test_unusual_last_days_leave_no_debt_to_the_futures():
    rows, dates = spiked(25, 27)
    assert advised(rows, calendar={"unusual": [dates]}) == advised(tenant()) == ("F16", True)


def test_a_plan_need_not_pass_work_that_an_edit_has_ended():
    def size(**dates):
        edit = {"item": "Ledger", "runs_factor": 0, **dates}
        return advised(tenant(), workload={"edits": [edit]})

    assert size(start=date(2026, 3, 30)) == ("F8", True)
    assert size(start=WEEK_2) == size(start=date(2026, 3, 30), end=WEEK_3) == ("F16", True)


@pytest.mark.parametrize("question", [fabcore.forecast, fabcore.plan])
def test_a_history_that_is_all_unusual_is_refused(question):
    scenario = {"sku": "F64", "calendar": {"unusual": [{"start": date(2026, 1, 1)}]}}
    with pytest.raises(fabcore.InputError, match=r"calendar.unusual: too few days"):
        question(tenant(), **{"today" if question is fabcore.plan else "scenario": scenario})


def test_a_coming_addition_on_an_unknown_capacity_is_refused():
    addition = {"name": "SAP", "cu": 5, "start": WEEK_2, "capacity": "prdo"}
    with pytest.raises(fabcore.InputError, match=r'no capacity "prdo".*"prod"'):
        mean_cu(tenant(capacity="prod"), additions=[addition])


@pytest.mark.parametrize("size", [{"cu": 3}, {"like": "Test"}])
def test_a_coming_addition_follows_the_work_of_a_capacity_that_is_gone(size):
    rows = pl.concat(
        [tenant(capacity="a"), days_of(28, 3, workspace="Test", item="X", capacity="b")]
    )
    additions = [{"name": "SAP", "capacity": "b", "start": WEEK_2, **size}]
    scenario = {"sku": "F64", "placement": {"Test": "a"}, "workload": {"additions": additions}}
    assert (fabcore.forecast(rows, scenario, 2).weeks["cu_hours"] / 168).to_list() == near(13, 16)


def test_an_addition_follows_a_stated_growth_from_its_start():
    additions = [{"name": "SAP", "cu": 20, "start": WEEK_2}]
    grown = [20 * 1.3 ** (day / 30.4) for day in (3, 10, 17)]
    assert mean_cu(None, additions=additions, growth_pct_per_month=30) == near(*grown)


def test_a_public_holiday_is_a_day_off():
    rows = days_of(28, 10, factor=lambda day: 0.1 if day % 7 >= 5 else 1)
    usual, holiday = 5.2 * 10 / 7, 4.3 * 10 / 7
    assert mean_cu(rows, weeks=2) == near(usual, usual)
    # Good Friday is no public holiday in France, and Easter Monday is.
    assert mean_cu(rows, {"holidays": "FR"}, 2) == near(usual, holiday)


def test_additions_alone_give_a_first_size(cli, tmp_path, rendered):
    additions = [
        {"name": "SAP", "cu": 20, "start": WEEK_2},
        {"name": "CRM", "cu": 20, "start": WEEK_3},
    ]
    scenario = fabcore.Scenario.from_dict({"sku": "F32", "workload": {"additions": additions}})
    forecast = fabcore.forecast(None, scenario, 2)
    assert forecast.weeks["week"][0].date() == WEEK_2
    assert forecast.weeks["cu_hours"][0] == pytest.approx(20 * 168, rel=0.002)
    assert forecast.weeks["throttling_probability"].to_list() == [0, 1]
    assert "There is no load yet" in rendered(forecast)
    (path := tmp_path / "s.toml").write_text(scenario.to_toml())
    assert cli("forecast", "--scenario", path).stdout.startswith("On F32")
    with pytest.raises(fabcore.InputError, match="without telemetry"):
        fabcore.forecast(None, "F32")


def test_the_long_trend_comes_from_the_bill(tmp_path):
    noise = np.random.default_rng(4).lognormal(0, 0.05, 300)
    used = {day: 10 * 1.04 ** (day / 30.4) * noise[day] for day in range(-270, 29)}
    bill = export([row for day, cu in used.items() for row in running([day], 64, cu)])
    bill.write_csv(tmp_path / "bill.csv")
    days_of(14, 10, capacity="prod").write_csv(tmp_path / "ops.csv")
    alone, billed = (fabcore.forecast(each, "F64", 1) for each in (tmp_path / "ops.csv", tmp_path))
    assert alone.summary["growth_pct_per_month"].item() == 0
    assert billed.summary["growth_pct_per_month"].item() == pytest.approx(4, abs=0.6)
    assert "trend_from_bill" in dict(billed.caveats)
