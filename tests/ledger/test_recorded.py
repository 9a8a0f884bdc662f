"""What was recorded outranks a replay of a part of the load."""

import polars as pl
import pytest

import fabcore
from fabcore._ledger import KnownState
from fabcore.timepoints import timepoint_of
from tests.support.workloads import at, operation, table

# A few cheap queries, of which those of ten minutes were delayed.
PART = table(
    *(operation(60 * m, 1, seconds=21, delay_seconds=20.0 * (10 <= m <= 20)) for m in range(40))
)


def test_recorded_delays_decide_a_replay_as_recorded():
    result = fabcore.replay(PART, "F256", as_recorded=True)
    assert result.episodes.select("start", "end", "stage", "delayed").rows() == [
        (at(600), at(1230), "interactive_delay", 11)
    ]
    assert result.summary.select("throttled_minutes", "at_least").row(0) == (10.5, True)
    assert "operations_incomplete" in dict(result.caveats)


def test_an_enforced_replay_on_the_recorded_sku_is_only_a_lower_bound():
    result = fabcore.replay(PART.with_columns(sku=pl.lit("F256")))
    assert result.summary.select("throttled_minutes", "at_least").row(0) == (0, True)


@pytest.mark.parametrize(
    "keys", [{"sku": "F512"}, {"sku": "F256", "workload": {"growth_pct": -50}}]
)
def test_a_what_if_is_not_held_to_the_recorded_throttling(keys):
    result = fabcore.replay(PART.with_columns(sku=pl.lit("F256")), keys, as_recorded=True)
    assert result.summary["throttled_minutes"].item() == 0


def test_operations_that_explain_their_delays_are_complete():
    rows = table(operation(0, 3000, delay_seconds=0.0), operation(300, 1, delay_seconds=20.0))
    summary = fabcore.replay(rows, "F2", as_recorded=True).summary
    assert summary.select("throttled_minutes", "at_least").row(0) == (15.5, False)


@pytest.mark.parametrize("odd", [None, "PP3"])
def test_a_capacity_without_a_known_size_stops_no_other(odd):
    rows = table(operation(capacity="a", sku="F2"), operation(capacity="b", sku=odd))
    result = fabcore.replay(rows)
    assert result.capacities == ["a"] and "Left out b" in result.answer
    with pytest.raises(fabcore.InputError, match="name one"):
        fabcore.replay(rows, capacity="b")


@pytest.mark.parametrize("is_on", [False, True])
def test_a_known_state_keeps_surge_protection_on_between_its_thresholds(is_on):
    surge = {"rejection_pct": 80, "recovery_pct": 40}
    replay = fabcore.replay(table(operation()), {"sku": "F2", "surge_protection": surge})._replay
    known = KnownState(timepoint_of(at()), 0.6 * 2 * 86_400, surge_protection=is_on)
    minutes = replay.starting_from("default", known).summary["surge_protection_minutes"].item()
    assert minutes == pytest.approx(0.2 * 1440 * is_on, abs=1)


@pytest.mark.parametrize(("recorded", "is_noted"), [(None, True), ("F256", True), ("F64", False)])
def test_a_calm_replay_that_may_be_the_real_setup_mentions_recorded_throttling(recorded, is_noted):
    result = fabcore.replay(PART.with_columns(sku=pl.lit(recorded, pl.String)), "F256")
    assert ("recorded_throttling_missed" in dict(result.caveats)) == is_noted
    assert ("Fabric recorded throttling" in result.answer) == is_noted
    assert result.answer.startswith("Fabric recorded") != ("not throttled" in result.answer)


@pytest.mark.parametrize("sku", ["F8", "F512"])
def test_a_part_of_the_load_does_not_show_that_another_sku_is_enough(sku):
    result = fabcore.replay(PART.with_columns(sku=pl.lit("F256")), sku)
    assert "operations_incomplete" in dict(result.caveats) and "may not be enough" in result.answer


def test_throttling_before_the_operations_is_not_held_against_them():
    changes = {"Time": [at(-7200), at(-3600)], "State": ["Overloaded", "Active"]}
    states = pl.DataFrame(changes | {"State change reason": ["InteractiveDelay", "NotOverloaded"]})
    assert "not throttled" in fabcore.replay([table(operation()), states], "F256").answer
