"""explain, recover and watch tell one story."""

import polars as pl
import pytest

import fabcore
from tests.analysis.loads import DAY, HOUR, days_of
from tests.support.workloads import at, operation, table

TODAY = 15
BEGINS = TODAY * DAY + 8 * HOUR


def tenant(until_hour, cost_factor=1, runs_factor=1, is_new=False, sku="P1"):
    """Half a P1 of other work, a worse episode 12 days ago, and a model that changes at 08:00."""
    queries = []
    for start in range(0, (TODAY + 1) * DAY, 600):
        is_changed = start >= BEGINS
        cost = (500 + start // 600 % 7 * 100) * (cost_factor if is_changed else 1)
        for run in range(runs_factor if is_changed else not is_new):
            user = "bot" if run else f"user{start // 600 % 5}"
            queries.append(
                operation(start + run * 5, cost, item="Orders", workspace="Sales", user=user)
            )
    rows = pl.concat(
        [
            days_of(TODAY + 1, 30, 5, (0, 24), step=300, item="Ledger", workspace="Finance"),
            table(operation(3 * DAY, 900_000, item="Backfill", workspace="Finance")),
            table(*queries),
        ],
        how="diagonal",
    )
    return rows.filter(pl.col("end") <= at(days=TODAY, hours=until_hour)).with_columns(
        sku=pl.lit(sku)
    )


def three(rows):
    watch = fabcore.watch(rows, at=rows["end"].max())
    return fabcore.explain(rows), fabcore.recover(rows), watch


@pytest.mark.parametrize(
    ("sku", "change", "words"),
    [
        ("P1", {"cost_factor": 30}, "times the usual"),
        ("F64", {"runs_factor": 30}, "times as often as on comparable days"),
        ("P1", {"cost_factor": 30, "is_new": True}, "it is new on the capacity"),
    ],
)
def test_they_agree_on_the_state_the_cause_and_the_way_out(change, words, sku, rendered):
    explanation, recovery, watch = three(tenant(10.1, sku=sku, **change))
    row = watch.capacities.row(0, named=True)
    assert row["state"] == recovery.state == recovery.stage == "interactive_delay"
    assert explanation.answer.startswith("Where the data ends, the capacity is throttled")
    assert explanation.causes["item"][0] == recovery.cause.item == "Orders"
    assert recovery.cause.share_pct == pytest.approx(explanation.causes["share_pct"][0], abs=1)
    assert row["remedy"] == recovery.remedy and "stop or fix Orders" in row["remedy"]
    assert all(words in rendered(each) for each in (explanation, recovery, watch))
    assert at(BEGINS) <= explanation.change.since <= at(BEGINS + 60)
    factor = explanation.change.cost_factor or explanation.change.runs_factor
    assert factor == (None if "is_new" in change else pytest.approx(30, rel=0.1))
    assert ("bot" in explanation.change.users) == ("runs_factor" in change)
    waits = dict(recovery.options.select("option", "busy_wait_minutes").rows())
    assert recovery.wait_minutes <= waits["stop_item"] < waits["wait"]


def test_between_two_bouts_there_is_a_cause_and_a_way_out(rendered):
    # The dearest of the runs throttle for a few of the ten minutes until the next.
    rows = tenant(8.99, cost_factor=22, sku="F64")
    explanation, recovery, watch = three(rows)
    assert recovery.stage == "none" and recovery.state == watch.capacities["state"][0] == "at_risk"
    assert "was throttled until 2026-03-17 08:5" in rendered(recovery)
    assert "to prevent it" in recovery.remedy and recovery.cause.name == "Orders in Sales"
    assert explanation.episode["start"] > at(BEGINS) and explanation.causes["item"][0] == "Orders"
    assert "bouts since" in rendered(explanation) and "throttle in about" in explanation.answer


def test_an_ordinary_day_has_no_change_and_explain_goes_to_the_worst_episode():
    explanation, recovery, watch = three(tenant(10.1))
    assert explanation.answer.startswith("The worst episode") and not watch.alert
    assert (recovery.state, recovery.cause) == ("healthy", None)
    assert fabcore.explain(tenant(10.1), at=at(BEGINS + HOUR)).change is None


def test_surge_protection_is_the_state_in_all_three(rendered):
    scenario = {"sku": "F2", "surge_protection": {"rejection_pct": 70, "recovery_pct": 40}}
    rows = table(operation(0, 138_240, "background", item="Flow"), operation(6 * HOUR, 1, item="a"))
    recovery = fabcore.recover(rows, scenario)
    watch = fabcore.watch(rows, scenario, at(hours=6))
    assert recovery.state == watch.capacities["state"][0] == "surge_protection"
    # The gauge has fallen from 80% to 60%, and passes 40% twelve hours after the window opened.
    assert recovery.wait_minutes == pytest.approx(380, abs=1)
    assert "reached surge protection" in rendered(fabcore.explain(rows, scenario))
    series = fabcore.replay(rows, scenario).timeline.filter(pl.col("timepoint") <= recovery.start)
    assert fabcore.recover(series, scenario).wait_minutes == pytest.approx(380, abs=1)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_recorded_delays_outrank_a_replay_of_a_part_of_the_load(is_recorded, rendered):
    rows = table(*(operation(second, 5, item="Orders") for second in range(0, 1200, 20)))
    rows = rows.with_columns(delay_seconds=20.0, end=pl.col("end") + pl.duration(seconds=21))
    rows = rows.with_columns(sku=pl.lit("F64")) if is_recorded else rows
    sku = None if is_recorded else "F64"
    explanation = fabcore.explain(rows, sku)
    assert explanation.episode["stage"] == "interactive_delay" and explanation.replays.height == 1
    assert fabcore.watch(rows, sku, at(600)).capacities["state"][0] == "interactive_delay"
    recovery = fabcore.recover(rows, sku, at=at(600))
    assert (recovery.stage, recovery.wait_minutes) == ("interactive_delay", None)
    assert "as Fabric recorded" in rendered(recovery) and recovery.options.is_empty()
    assert fabcore.recover(rows, sku).state == "interactive_delay"


def test_a_late_flurry_is_not_dated_back_to_when_the_runs_got_dearer():
    rows = tenant(14, cost_factor=30)
    last = rows.filter(item="Orders").tail(1)
    change = fabcore.recover(pl.concat([rows, *[last] * 12])).cause.change
    assert (change.since, change.runs_factor) == (at(BEGINS), None)
    assert change.cost_factor == pytest.approx(30, rel=0.1)


def test_an_item_without_an_earlier_run_is_new_in_a_short_history_too():
    rows = tenant(10.1, cost_factor=10, runs_factor=3, is_new=True)
    rows = rows.filter(pl.col("start") >= at(days=TODAY - 3))
    assert "it is new on the capacity" in fabcore.recover(rows).answer


def test_explain_says_what_is_coming_though_its_episode_is_old():
    mondays = days_of(22, 1, 30, factor=lambda day: 1 if day % 7 == 0 else 0.1, item="Orders")
    latest = table(operation(21 * DAY + 8.75 * HOUR, 1, item="Orders"))
    rows = pl.concat([mondays.filter(pl.col("end") < at(days=21, hours=8.5)), latest])
    explanation = fabcore.explain(rows, "F16")
    assert fabcore.watch(rows, "F16", rows["end"].max()).capacities["state"].item() == "at_risk"
    assert explanation.episode["start"] < at(days=15) and "likely from Orders" in explanation.answer


def test_one_outsized_run_among_ordinary_ones_is_told():
    rows = table(
        *(operation(60 * n, 2 + n % 7, item="Orders", user="anyone") for n in range(3000)),
        operation(60 * 2900 + 1, 30_000, item="Orders", user="analyst"),
    )
    change = fabcore.explain(rows, "F4").change
    assert (change.since, change.runs, change.users) == (at(60 * 2900), 1, {"analyst": 100})
    assert change.cost_factor == pytest.approx(30_000 / 4.6, rel=0.05)
