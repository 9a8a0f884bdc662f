"""What the app records of a capacity's setup reaches the answers, through the loopback server."""

import polars as pl
import pytest

import fabcore
from fabcore.telemetry import Recorded, today_of
from tests.collecting import stand_in as app
from tests.collecting.power_bi import Credential, PowerBI
from tests.collecting.stand_in import CAPACITY, DAY, HOUR, NOW, OTHER_CAPACITY
from tests.collecting.tenant import model_of

TODAY = NOW - 6 * HOUR
NO_LIMITS = {"largest_model_gb": 1, "viewers": 0}


def refreshes(days, cu_seconds, hours=range(24)):
    """Background work in these hours of each of these days before today."""
    starts = [TODAY - day * DAY + hour * HOUR for day in days for hour in hours]
    return pl.DataFrame({"start": sorted(start for start in starts if start < NOW)}).with_columns(
        end=pl.col("start") + app.MINUTE,
        kind=pl.lit("background"),
        cu_seconds=pl.lit(float(cu_seconds)),
        **{name: pl.lit(name) for name in ("workspace", "item")},
        item_kind=pl.lit("Pipeline"),
        operation=pl.lit("ActivityRun"),
    )


@pytest.fixture
def collected(model, tmp_path):
    def collect(models, **options):
        with PowerBI(models) as server:
            given = {"credential": Credential(), "api_url": server.url, "capacities": list(models)}
            fabcore.collect_tenant(tmp_path, **given | options)
        return fabcore.read(tmp_path)

    return collect


def test_a_capacity_that_overage_kept_from_throttling_is_not_throttled(model, collected):
    work = refreshes(range(8), 40 * 3600)  # a quarter more than an F32 has
    real = {"sku": "F32", "overage": {"threshold_cu_hours": 384}}
    assert fabcore.replay(work, real).episodes.is_empty()
    assert fabcore.replay(work, "F32").episodes.height
    telemetry = collected({CAPACITY: model_of(model.clock, work, real)}, days=8)
    assert today_of(Recorded(telemetry))["Production"].overage_cu_hours == (384, "recorded")
    result = fabcore.replay(telemetry)
    assert result.episodes.is_empty()
    assert result.summary["overage_cu_hours"].item() > 0


def test_pauses_known_for_13_of_30_days_bring_no_dearer_reservation(model, collected, monkeypatch):
    for table in (app.SERIES, app.OVERAGE, app.EVENTS):
        monkeypatch.setitem(app.RETENTION, table, (app.RETENTION[table][0], 13 * DAY))
    work = refreshes(range(31), 4 * 3600, hours=range(7, 16))
    nightly = [{"time": "18:00:00", "action": "pause"}, {"time": "07:00:00", "action": "resume"}]
    real = {"sku": "F8", "schedule": nightly}
    telemetry = collected({CAPACITY: model_of(model.clock, work, real)})
    true_cost = fabcore.replay(telemetry.operations, real).summary["total_cost"].item()
    assert fabcore.replay(telemetry).summary["total_cost"].item() == pytest.approx(true_cost, 0.05)
    plan = fabcore.plan(telemetry, horizon_weeks=0, **NO_LIMITS)
    assert fabcore.replay(telemetry, plan.best).summary["total_cost"].item() <= true_cost * 1.01
    true_monthly_cost = true_cost * 730 / ((NOW - work["start"][3]) / HOUR)
    assert plan.monthly_cost + (plan.monthly_saving or 0) <= true_monthly_cost * 1.1


def test_a_resize_before_the_series_begins_is_known(model, collected):
    work = refreshes(range(31), 3600)
    real = {"sku": "F16", "changes": [{"at": TODAY - 20 * DAY, "sku": "F4"}]}
    timeline = fabcore.replay(collected({CAPACITY: model_of(model.clock, work, real)})).timeline
    assert timeline.filter(base_cu=4)["timepoint"].min() == TODAY - 20 * DAY
    assert timeline["base_cu"][0] == 16


@pytest.mark.parametrize(("state", "is_retired"), [("Deleted", True), ("Active", False)])
def test_a_silent_capacity_is_retired_unless_the_app_shows_it_active(
    model, collected, state, is_retired
):
    models = {
        CAPACITY: model_of(model.clock, refreshes(range(31), 3600), "F4"),
        OTHER_CAPACITY: model_of(model.clock, refreshes(range(24, 31), 3600), "F8"),
    }
    listing = models[CAPACITY].tables["Capacities"]
    models[CAPACITY].tables["Capacities"] = listing.with_columns(State=pl.Series(["Active", state]))
    telemetry = collected(models)
    today = today_of(Recorded(telemetry))
    assert (today["Production"].retired, today["Sandbox"].retired) == (False, is_retired)
    plan = fabcore.plan(telemetry, horizon_weeks=0, **NO_LIMITS)
    assert ("Sandbox" in plan.by_capacity) != is_retired
    assert "Sandbox" in plan.answer
