"""The account of today, and the recorded history that a replay follows."""

from datetime import time

import polars as pl
import pytest

from fabcore import Scenario, inspect, read, replay
from fabcore.telemetry import Recorded, silence_caveats, today_of
from tests.telemetry import bills
from tests.telemetry.test_coverage import at, states, work


def today(*sources, scenario=None):
    return today_of(Recorded(read(*sources)), scenario)


def nightly(days):
    return states(*((at(d, h), s) for d in days for h, s in ((7, "Active"), (19, "Suspended"))))


def test_given_outranks_recorded_and_that_outranks_assumed():
    rows = work([0], sku="F8", capacity="a")
    (own,) = today(rows).values()
    assert (own.sku.value.name, own.sku.source) == ("F8", "recorded")
    assert (own.overage_cu_hours, own.region) == ((0, "assumed"), (None, None))
    setup = {"sku": "F16", "overage": {"threshold_pct": 25}}
    own = today(rows, scenario=Scenario("recorded", capacities={"A": setup}))["a"]
    assert (own.sku.source, own.overage_cu_hours) == ("given", (96, "given"))
    assert own.setup.label == "F16, overage 96 CU-hours"


def test_pauses_go_on_before_their_record():
    sources = work(range(30), sku="F8"), nightly(range(17, 30))
    hours = replay(sources).summary["capacity_cu_hours"].item() / 8
    assert hours == pytest.approx(
        replay([sources[0], nightly(range(30))]).summary["capacity_cu_hours"].item() / 8
    )
    assert hours == pytest.approx(30 * 12 - 3)
    own = today(*sources)["default"]
    assert [(each.time, each.action, each.days) for each in own.pauses.value] == [
        (time(7), "resume", None),
        (time(19), "pause", None),
    ]
    assert own.paused_share == pytest.approx(0.5, abs=0.03)


def test_no_pause_is_assumed_where_work_ran():
    nights = work(range(17), range(24), sku="F8")
    result = replay([pl.concat([nights, work(range(17, 30), sku="F8")]), nightly(range(17, 30))])
    assert result.summary["rejected"].item() == 0
    assert result.timeline.filter("paused")["timepoint"].min() > at(16, 23)


def test_pauses_without_a_rhythm_are_unknown():
    odd = [(at(20, 1), "Suspended"), (at(20, 5), "Active")]
    odd += [(at(24, 20), "Suspended"), (at(24, 22), "Active")]
    recorded = Recorded(read(work(range(30), sku="F8"), states(*odd)))
    assert today_of(recorded)["default"].pauses == (None, None)
    assert "pauses_unknown" in dict(replay(recorded.telemetry).caveats)


def test_a_capacity_that_fell_silent_weeks_ago_is_retired():
    found = today(work(range(40), capacity="prod"), work([0, 1], capacity="old"))
    assert {name: own.retired for name, own in found.items()} == {"old": True, "prod": False}
    retired, old = silence_caveats(found, now=at(100))
    assert retired.sentence == '"old" has no data since 2026-03-03, so it counts as retired.'
    assert old.sentence == "The data ends on 2026-04-10, 60 days ago."


@pytest.mark.parametrize(
    ("sizes", "largest"),
    [({"A": 2.0, "B": 0.5}, 2), ({"A": None, "B": 0.5}, None), ({"B": 0.5}, None)],
)
def test_the_largest_model_is_unknown_while_one_has_no_size(sizes, largest):
    queries = [
        work([0], workspace="W", item=n, item_kind="Dataset", operation="Query") for n in "AB"
    ]
    listed = pl.DataFrame({"Item name": list(sizes), "Item size (GB)": list(sizes.values())})
    assert today(pl.concat(queries), listed)["default"].largest_model_gb.value == largest


def test_the_latest_billing_mode_says_what_is_on_demand():
    spark = {"item_kind": "SynapseNotebook", "operation": "Notebook Run"}
    modes = [work([day], billing_mode=m, **spark) for day, m in enumerate(["Capacity", "OnDemand"])]
    assert today(pl.concat(modes))["default"].on_demand == (("Spark",), "recorded")
    assert today(modes[0])["default"].on_demand == ((), "recorded")


def test_sizes_follow_the_bill_where_nothing_records_them():
    """The bill starts on 1 March. On the 9th, it is an F64 until 18:00."""
    rows = bills.running(range(8), 64, 5) + bills.running([8], 80, 5)
    sources = (
        work(range(14), capacity="prod"),
        bills.export(rows + bills.running(range(9, 16), 128, 5)),
    )
    assert inspect(*sources).resizes["start", "sku"].rows() == [(None, "F64"), (at(7, 18), "F128")]
    timeline = replay([*sources]).timeline
    assert timeline.filter(base_cu=64)["timepoint"].max() < at(7, 18) < timeline["timepoint"].max()


def test_overage_on_the_bill_is_not_assumed_to_be_off():
    paid = bills.charge(2, "Capacity Overage Capacity Usage CU", 9.0)
    bill = bills.export([*bills.running(range(5), 8, 5), paid])
    assert today(work(range(3), capacity="prod"), bill)["prod"].overage_cu_hours == (None, None)


@pytest.mark.parametrize(("other_gb", "largest"), [(2.0, 2), (0.0, None), ("unlisted", None)])
def test_daily_totals_show_which_models_need_a_size(other_gb, largest):
    used = {"Date": at(0), "Item name": ["a", "b"], "Item kind": "Dataset", "CU (s)": 5.0}
    sizes = [("a", 1.0), ("b", other_gb)][: 1 if other_gb == "unlisted" else 2]
    listed = pl.DataFrame(sizes, ["Item name", "Item size (GB)"], orient="row")
    totals = pl.DataFrame(used | {"Operation name": "Query"})
    assert today(totals, listed)["default"].largest_model_gb.value == largest


def test_a_deleted_capacity_is_retired_while_another_remains():
    deleted = states((at(2, 17), "Deleted")).with_columns(capacity=pl.lit("old"))
    old, new = (work(range(3), capacity=name) for name in ("old", "new"))
    assert [own.retired for own in today(old, new, deleted).values()] == [False, True]
    assert not today(old, deleted)["old"].retired
