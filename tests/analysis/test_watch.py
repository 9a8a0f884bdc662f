import os
import shutil
import subprocess
from datetime import timedelta

import polars as pl
import pytest

import fabcore
from tests.analysis.loads import DAY, HOUR, days_of
from tests.support.workloads import at, operation, table

# On an F16 the debt passes 10 minutes at about 09:08 each day.
PEAKS = days_of(15, 8, 16, capacity="prod", workspace="Sales", item="Orders", step=60)


def until(rows, **time):
    return rows.filter(pl.col("end") <= at(**time))


def watched(rows, scenario="F16", **time):
    return fabcore.watch(rows, scenario, at(**time)).capacities.row(0, named=True)


@pytest.mark.parametrize("source", ["operations", "series", "all the data"])
def test_a_daily_peak_is_announced_with_its_minutes(source):
    time = {"days": 14, "hours": 8, "minutes": 40}
    result = fabcore.replay(PEAKS, "F16")
    series = result.timeline.filter(pl.col("timepoint") <= at(**time))
    row = watched({"operations": until(PEAKS, **time), "series": series}.get(source, PEAKS), **time)
    begins = result.episodes.filter(pl.col("start") > at(**time))["start"][0]
    assert (row["state"], row["alert"], row["throttling_probability"]) == ("at_risk", True, 1)
    assert row["minutes_to_throttling"] == pytest.approx((begins - at(**time)).seconds / 60, abs=3)
    assert (
        "prod will probably throttle in about" in row["message"] and "prevent it" in row["remedy"]
    )
    assert row["cause"] == (None if source == "series" else "Orders in Sales")


def test_a_quiet_hour_and_a_harmless_spike_give_no_alert():
    spike = table(operation(14 * DAY + 3 * HOUR - 60, 4000))
    rows = pl.concat(
        [until(PEAKS, days=14, hours=3), spike.with_columns(capacity=pl.lit("prod"))],
        how="diagonal",
    )
    assert (
        fabcore.replay(rows, "F16")
        .timeline.filter(timepoint=at(days=14, hours=3))["utilization_pct"]
        .item()
        > 100
    )
    assert watched(rows, days=14, hours=3)["state"] == "healthy"


def test_a_load_that_no_earlier_day_had_is_announced_and_the_future_is_not_seen():
    ramp = table(
        *(operation(14 * DAY + 3 * HOUR + second, 30 * 10) for second in range(0, 2 * HOUR, 30))
    )
    rows = pl.concat([days_of(15, 8), ramp])
    begins = fabcore.replay(rows, "F16").episodes["start"][0]
    assert fabcore.watch(rows, "F16", begins - timedelta(minutes=10)).alert
    assert not watched(rows, days=14, hours=2, minutes=55)["alert"]


def test_silence_is_an_alert_unless_it_is_usual():
    assert watched(until(PEAKS, days=8), days=15)["state"] == "stale"
    assert watched(PEAKS, days=-1)["state"] == "no_data"
    office = days_of(15, 0, 1).filter(kind="interactive")
    assert watched(until(office, days=14), days=14, hours=3)["state"] == "healthy"
    assert watched(until(office, days=14), days=14, hours=12)["state"] == "stale"
    assert fabcore.watch(PEAKS, "F16").capacities["data_age_minutes"].item() > 1440


def test_health_calls_no_silent_capacity_healthy():
    rows = pl.concat([days_of(9, 1, capacity="live"), days_of(2, 1, capacity="dead")])
    for hours in (None, 24):
        assert (
            "dead has no data since 2026-03-03 23:00"
            in fabcore.health(rows, "F8", hours=hours).answer
        )


def test_the_track_record_beats_the_usual_alerts():
    own, *others = fabcore.watch(until(PEAKS, days=6), "F16", backtest=True).backtest.to_dicts()
    assert (own["caught"], own["missed"], own["false_alarms_per_week"]) == (5, 0, 0)
    assert own["lead_minutes"] > 45 > max(other["lead_minutes"] or 0 for other in others)


def test_the_backtest_counts_stale_alerts_but_none_in_hours_that_are_often_idle(rendered):
    office = days_of(9, 0, 1).filter(kind="interactive")
    # A job that runs on every other night.
    nightly = table(*(operation(day * DAY + 2 * HOUR, 5) for day in range(0, 9, 2)))
    rows = pl.concat([office, nightly])
    assert watched(rows, days=7, hours=4)["state"] == "healthy"
    lost = rows.filter(~pl.col("start").is_between(at(days=7, hours=8), at(days=7, hours=12)))
    whole, gappy = (fabcore.watch(each, "F16", backtest=True) for each in (rows, lost))
    weekly = [each.backtest["stale_alerts_per_week"][0] for each in (whole, gappy)]
    assert weekly[1] - weekly[0] == pytest.approx(1, abs=0.1)
    assert gappy.backtest["false_alarms_per_week"][0] == weekly[1]
    assert "would have warned of 0 of 0 episodes" in rendered(gappy)


def test_a_capacity_without_a_sku_stops_no_other(rendered):
    rows = pl.concat(
        until(PEAKS, days=3).with_columns(capacity=pl.lit(name), sku=pl.lit(sku, pl.String))
        for name, sku in {"prod": "F16", "lost": None, "personal": "PP3"}.items()
    )
    answer = fabcore.watch(rows, at=at(days=2, hours=10))
    states = answer.capacities.select("capacity", "state", "alert").rows()
    assert states == [("prod", "interactive_delay", True), ("lost", "unwatched", True)]
    assert "lost cannot be watched" in rendered(answer) and "personal" in " ".join(answer.notes)
    mixed = rows.with_columns(pl.col("sku").fill_null("P1"))
    with_overage = {"sku": "recorded", "overage": {"threshold_pct": 25}}
    states = fabcore.watch(mixed, with_overage, at(days=2, hours=3)).capacities["state"]
    assert states.to_list() == ["unwatched", "healthy"]
    with pytest.raises(fabcore.InputError, match="records no SKU"):
        fabcore.watch(rows, capacity="lost")


def test_a_retired_capacity_is_named_and_raises_no_alert(rendered):
    rows = pl.concat([days_of(20, 1, capacity="live"), days_of(2, 1, capacity="old")])
    answer = fabcore.watch(rows, "F8", at(days=19, hours=23))
    assert not answer.alert and "old has had no data since 2026-03-03" in rendered(answer)
    assert dict(answer.capacities["capacity", "state"].rows()) == {
        "live": "healthy",
        "old": "retired",
    }
    # When all data has stopped, the one that was last alive is an alert.
    assert fabcore.watch(rows, "F8", at(days=60)).alert


def test_a_paused_capacity_and_an_empty_input_are_rendered(rendered):
    paused = {"sku": "F16", "changes": [{"at": at(days=1), "action": "pause"}]}
    answer = fabcore.watch(until(PEAKS, days=1), paused, at(days=2))
    assert not answer.alert and "Paused" in rendered(answer)
    assert "has no data" in rendered(fabcore.watch(PEAKS.clear(), "F16"))


def test_watch_and_recover_replay_only_the_last_weeks_of_a_store(tmp_path, monkeypatch):
    rows = days_of(60, 8, 16, capacity="prod", item="Orders", step=600)
    fabcore.ingest(rows, tmp_path)
    now = at(days=59, hours=9, minutes=30)
    whole = fabcore.replay(rows, "F16", as_recorded=True)
    assert fabcore.watch(tmp_path, "F16", now).answer == fabcore.watch(whole, at=now).answer
    wait = fabcore.recover(tmp_path, "F16", at=now).wait_minutes
    assert wait == fabcore.recover(whole, at=now).wait_minutes > 0
    for name in ("watch.Watch", "recover.recovery_of"):
        monkeypatch.setattr(f"fabcore.api.{name}", lambda replay, *_: replay.summary["days"].item())
    assert 35 < fabcore.watch(tmp_path, "F16", now) == fabcore.recover(tmp_path, "F16", at=now) < 40


def test_the_command(cli, golden, golden_json, tmp_path):
    until(PEAKS, days=4).write_parquet(path := tmp_path / "ops.parquet")
    arguments = "watch", path, "--sku", "F16", "--at", "2026-03-05T08:40"
    golden("watch", cli(*arguments).output)
    golden_json("watch", cli(*arguments, "--json").output)
    assert cli(*arguments, "--lookahead", 0).exit_code == 2


def test_prometheus_accepts_the_metrics(cli, tmp_path):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("promtool is not installed")
    PEAKS.with_columns(capacity=pl.lit('a"} 1\nb\\')).write_parquet(
        path := tmp_path / "ops.parquet"
    )
    cli(
        "watch",
        path,
        "--sku",
        "F16",
        "--at",
        "2026-03-16T08:40",
        "--prometheus",
        metrics := tmp_path / "watch.prom",
    )
    subprocess.run(["promtool", "check", "metrics"], input=metrics.read_bytes(), check=True)
    assert 'fabcore_alert{capacity="a\\"} 1\\nb\\\\"} 1.0' in metrics.read_text()


def test_recover_waits_out_the_peak_and_offers_only_what_lasts():
    now = at(days=14, hours=9, minutes=30)
    found = fabcore.recover(PEAKS, "F16", at=now, as_recorded=False)
    episodes = fabcore.replay(PEAKS, "F16").episodes.filter(pl.col("end") > now)
    assert found.busy_wait_minutes == pytest.approx(
        (episodes["end"].max() - now).seconds / 60, rel=0.1
    )
    assert found.busy_wait_minutes > 5 * found.wait_minutes
    # A pause also settles the background work, which leaves room for this peak but not a higher.
    higher = fabcore.recover(days_of(15, 8, 24, step=60), "F16", at=now, as_recorded=False)
    lasts = [each.options.filter(option="pause")["lasts"].item() for each in (found, higher)]
    assert lasts == [True, False]
    way = found.options.filter(option="scale_up").row(-1, named=True)
    changes = [
        {"at": now, "sku": way["sku"]},
        {"at": now + timedelta(minutes=way["busy_keep_minutes"]), "sku": "F16"},
    ]
    assert fabcore.replay(PEAKS, {"sku": "F16", "changes": changes}).episodes["end"].max() <= now


def test_explain_prefers_the_episode_going_on_and_says_when_it_recurs():
    found = fabcore.explain(until(PEAKS, days=14, hours=9, minutes=40), "F16")
    assert found.episode["start"] > at(days=14) and "recurs every day from 09:00" in found.answer
    mondays = days_of(22, 1, 30, factor=lambda day: 1 if day % 7 == 0 else 0.1, item="Orders")
    assert "recurs on Mondays from 09:00" in fabcore.explain(mondays, "F16").answer
