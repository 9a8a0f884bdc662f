import json

import polars as pl
import pytest

import fabcore
from fabcore.analysis.health.rating import state
from tests.spark.jobs import DAY, at, table

WEEK_HOURS = 168


def query(hour, ms, item="Model", **names):
    start = hour * 3600 + 1
    row = {"start": at(start), "end": at(start + ms / 1000), "kind": "interactive"}
    return row | {"cu_seconds": 1.0, "item": item, "sku": "F2"} | names


def two_weeks(before_ms, now_ms, hours=2 * WEEK_HOURS, **names):
    return [
        query(h, now_ms if h >= hours - WEEK_HOURS else before_ms, **names) for h in range(hours)
    ]


def delta_of(rows):
    return fabcore.health(table(*rows)).items.select("performance_delta_pct", "colour").row(0)


def point(second, delay=0.0, **others):
    usage = {"interactive_cu_seconds": 30.0, "background_cu_seconds": 0.0}
    gauges = {"interactive_rejection_pct": 0.0, "background_rejection_pct": 0.0}
    row = {"timepoint": at(second), "base_cu": 2, "interactive_delay_pct": delay}
    return row | usage | gauges | others


@pytest.mark.parametrize(
    ("peaks", "expected"),
    [
        ((90, 90, 90), "healthy"),
        ((90.1, 0, 0), "at_risk_of_throttling"),
        ((100, 0, 0), "at_risk_of_throttling"),
        ((100.1, 90, 0), "throttling"),
        ((500, 90.1, 0), "at_risk_of_interactive_rejection"),
        ((500, 100.1, 0), "interactive_rejection"),
        ((500, 200, 100), "at_risk_of_background_rejection"),
        ((0, 0, 100.1), "background_rejection"),
    ],
)
def test_states(peaks, expected):
    assert state(*peaks) == expected
    assert state(*peaks, suspended=True) == expected.replace("healthy", "suspended")


@pytest.mark.parametrize(
    ("cu_seconds", "expected", "minutes"),
    [(1080, "healthy", 0), (1200, "at_risk_of_throttling", 0), (3000, "throttling", 15)],
)
def test_state_of_operations_counts_their_last_window(cu_seconds, expected, minutes):
    row = fabcore.health(table(query(0, 1, cu_seconds=cu_seconds))).capacities.row(0, named=True)
    assert (row["state"], row["basis"], row["sku"]) == (expected, "replayed", "F2")
    assert row["throttled_minutes"] == row["minimum_recovery_minutes"] == minutes


def test_recorded_gauges_win_unless_a_sku_is_named():
    series = table(point(0, 150.0), *(point(30 * n) for n in range(1, 241)))
    row = fabcore.health(series).capacities.row(0, named=True)
    assert (row["state"], row["basis"], row["average_utilization_pct"]) == (
        "throttling",
        "recorded",
        50,
    )
    assert fabcore.health(series, hours=1).capacities["state"].item() == "healthy"
    assert fabcore.health(series, "F4").capacities["state"].item() == "healthy"
    both = fabcore.read(series, table(query(0, 50)))
    assert fabcore.health(both).capacities["basis"].item() == "recorded"


def test_worst_capacity_first():
    series = table(point(0, capacity="A"), point(0, 95.0, capacity="B"))
    result = fabcore.health(series)
    assert result.capacities["capacity"].to_list() == ["B", "A"]
    assert result.answer == 'Healthy: 1 of 2 capacities. B is rated "at risk of throttling".'


def test_suspended(tmp_path):
    data = {
        "capacityId": "c",
        "capacityState": "Suspended",
        "transitionTime": "2026-03-02T00:01:00Z",
    }
    event = {"id": "1", "type": "Microsoft.Fabric.Capacity.State", "data": data}
    (path := tmp_path / "state.json").write_text(json.dumps(event))
    for sources in ([path], [path, table(point(0, capacity="c"), point(30, capacity="c"))]):
        assert fabcore.health(sources).capacities["state"].item() == "suspended"
    paused = {"sku": "F2", "changes": [{"at": at(600), "action": "pause"}]}
    assert (
        fabcore.health(table(query(0, 1), query(1, 1)), paused).capacities["state"].item()
        == "suspended"
    )


def test_only_the_capacities_without_a_sku_go_unrated():
    rows = [query(0, 1, capacity="a", cu_seconds=3000.0), query(0, 1, capacity="b", sku=None)]
    result = fabcore.health(table(*rows))
    assert result.capacities.select("capacity", "state").rows() == [("a", "throttling")]
    assert result.unrated == ["b"]
    assert result.answer.startswith(
        'a is rated "throttling", with 15 min of throttling. The state of b is unknown'
    )
    result = fabcore.health(table(*rows[1:], *(query(0, 1, capacity=name) for name in "cd")))
    assert result.answer.startswith("All 2 rated capacities are healthy. The state of b is")
    assert len(set(result.notes)) == len(result.notes)


def test_deltas_need_no_sku():
    result = fabcore.health(table(*two_weeks(100, 150)).drop("sku"))
    assert result.capacities.is_empty() and "scenario=" in result.answer
    assert result.items["colour"].item() == "red"


@pytest.mark.parametrize(
    ("now_ms", "expected"),
    [
        (50, (50, None)),
        (100, (0, None)),
        (110, (-10, "orange")),
        (125, (-25, "orange")),
        (126, (-26, "red")),
    ],
)
def test_slower_is_negative(now_ms, expected):
    assert delta_of(two_weeks(100, now_ms)) == expected


def test_only_fast_single_operations_that_ran_count():
    ignored = [query(300, 200), query(300, 0, status="Rejected"), query(300, 10, count=5)]
    assert delta_of(two_weeks(100, 110) + ignored)[0] == -10
    delayed = query(300, 20_110, delay_seconds=20.0)
    assert delta_of([query(0, 100), delayed, query(335, 900)])[0] == -10


def test_each_hour_weighs_the_same():
    busy_hour = [query(200, 190)] * 50
    assert delta_of([query(0, 100), *busy_hour, query(335, 50)])[0] == -20


def test_older_weeks_do_not_count():
    older = [query(-1, 5), query(-400, 5)]
    assert delta_of(older + two_weeks(100, 110))[0] == -10


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (two_weeks(100, 150, hours=311), "needs 13 days"),
        (two_weeks(0, 0), "finer than a second"),
        (two_weeks(300, 150), "in both weeks"),
    ],
)
def test_too_little_history_is_null(rows, words):
    assert delta_of(rows) == (None, None)
    assert any(words in note for note in fabcore.health(table(*rows)).notes)


def test_a_short_capacity_does_not_borrow_anothers_history():
    rows = two_weeks(100, 150, capacity="A") + two_weeks(100, 150, hours=200, capacity="B")
    assert fabcore.health(table(*rows)).items["performance_delta_pct"].to_list() == [-50, None]


def test_bad_hours():
    for hours in (0, float("nan"), 10 * 365 * DAY):
        with pytest.raises(fabcore.InputError, match="hours"):
            fabcore.health(table(point(0)), hours=hours)


def test_command(cli, tmp_path, golden, golden_json, monkeypatch):
    # The data's age goes by the clock.
    monkeypatch.setattr("fabcore.analysis.health.answer.silence_caveats", lambda *_: ())
    rows = two_weeks(100, 130, item="[red]Sales", user="a", workspace="W")
    rows += two_weeks(100, 90, item="Costs", user="a", workspace="W", cu_seconds=3.0)
    rows += [query(5, 900, item="Ad hoc", user=name, workspace="W") for name in "abc"]
    table(*rows).write_csv(path := tmp_path / "operations.csv")
    golden("health", cli("health", path).output)
    golden_json("health", cli("health", path, "--json").stdout)
    for order, first in (("delta", "[red]Sales"), ("cu", "Costs"), ("users", "Ad hoc")):
        found = json.loads(cli("health", path, "--sort", order, "--json").output)
        assert (found["items"][0]["item"], len(found["items"])) == (first, 3)


def test_real_series(shared):
    path = shared / "data" / "fuam" / "capacity_metrics_by_timepoint.csv"
    row = fabcore.health(path).capacities.row(0, named=True)
    recorded = pl.read_csv(path)["InteractiveDelayPercentage"].max() * 100
    assert (row["sku"], row["peak_interactive_delay_pct"]) == ("F8", pytest.approx(recorded))


def test_hours_that_are_no_number_are_bad_input():
    with pytest.raises(fabcore.InputError, match="hours"):
        fabcore.health(table(query(0, 100)), hours="24")


def test_a_state_that_overage_kept_from_users_is_explained():
    rows = table(query(0, 100, cu_seconds=1500.0))
    found = fabcore.health(rows, {"sku": "F2", "overage": {"threshold_pct": 25}})
    assert found.capacities.select("state", "throttled_minutes").row(0) == ("throttling", 0)
    assert any("before overage pays" in note for note in found.notes)


def test_old_data_says_how_old_it_is(rendered):
    assert "The data ends on 2026-03-02, " in rendered(fabcore.health(table(point(0))))


def test_one_capacity_of_several():
    rows = table(query(0, 1, capacity="a"), query(0, 1, capacity="b", cu_seconds=3000.0))
    result = fabcore.health(rows, capacity="A")
    assert result.capacities.select("capacity", "state").rows() == [("a", "healthy")]
    assert result.items["capacity"].to_list() == ["a"]
