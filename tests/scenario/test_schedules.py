from datetime import datetime, time, timezone

import polars as pl
import pytest

import fabcore
from tests.support.workloads import table


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


def changes_of(column, first, last, *schedule):
    """The first value of a timeline's column and each change of it, as UTC text."""
    rows = table(
        *(
            {"start": t, "end": t, "kind": "interactive", "cu_seconds": 0.0}
            for t in (utc(first), utc(last))
        )
    )
    timeline = fabcore.replay(rows, {"sku": "F2", "schedule": schedule}).timeline
    changed = timeline.filter(pl.col(column).ne_missing(pl.col(column).shift()))
    return [(f"{t:%m-%d %H:%M}", value) for t, value in changed.select("timepoint", column).rows()]


def nightly(pause, resume, **keys):
    return [
        {"time": t, "action": action, "timezone": "Europe/Madrid", **keys}
        for t, action in ((pause, "pause"), (resume, "resume"))
    ]


def test_local_time_holds_across_daylight_saving_and_a_cycle_is_already_running():
    assert changes_of(
        "paused", "2026-03-28T00:00", "2026-03-29T12:00", *nightly(time(20), time(7))
    ) == [
        ("03-28 00:00", True),
        ("03-28 06:00", False),
        ("03-28 19:00", True),
        ("03-29 05:00", False),
    ]


@pytest.mark.parametrize(
    ("day", "pause", "resume"), [("03-29", "01:30", "03:00"), ("10-25", "00:30", "04:00")]
)
def test_a_skipped_or_repeated_time_falls_once(day, pause, resume):
    found = changes_of(
        "paused", f"2026-{day}T00:00", f"2026-{day}T12:00", *nightly(time(2, 30), time(5))
    )
    assert found[1:] == [(f"{day} {pause}", True), (f"{day} {resume}", False)]


def test_weekdays_are_those_of_the_zone():
    monday = {"days": ["Monday"], "time": time(8), "timezone": "Pacific/Auckland", "sku": "F4"}
    assert changes_of("base_cu", "2026-03-04T00:00", "2026-03-10T00:00", monday) == [
        ("03-04 00:00", 2),
        ("03-08 19:00", 4),
    ]


def test_days_of_the_month_count_from_either_end():
    up = {"days_of_month": [-2], "time": time(0), "sku": "F8"}
    down = {"days_of_month": [2], "time": time(0), "sku": "F2"}
    assert changes_of("base_cu", "2028-02-01T00:00", "2028-03-05T00:00", up, down) == [
        ("02-01 00:00", 8),
        ("02-02 00:00", 2),
        ("02-28 00:00", 8),
        ("03-02 00:00", 2),
    ]


@pytest.mark.parametrize("pause", [time(2), time(2, 30)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_skipped_pause_does_not_overtake_its_resume(pause, order):
    schedule = nightly(pause, time(3))[::order]
    found = changes_of("paused", "2026-03-29T00:00", "2026-03-29T12:00", *schedule)
    assert found == [("03-29 00:00", False), ("03-29 01:00", True), ("03-29 01:00", False)]
