"""Idle time told from missing data."""

from datetime import date, datetime, timedelta, timezone

import polars as pl
import pytest

from fabcore import local_time, read
from fabcore.telemetry import Recorded

MONDAY = datetime(2026, 3, 2, tzinfo=timezone.utc)
HOUR = timedelta(hours=1)


def at(day, hour=0):
    return MONDAY + timedelta(days=day, hours=hour)


def work(days, hours=range(8, 18), **names):
    starts = [at(day, hour) for day in days for hour in hours]
    rows = pl.DataFrame({"start": starts, "end": starts, "kind": "interactive", "cu_seconds": 9.0})
    return rows.with_columns(**{name: pl.lit(value) for name, value in names.items()})


def states(*changes):
    headers = ["State transition time", "Capacity state", "Capacity state change reason"]
    return pl.DataFrame([(*each, None)[:3] for each in changes], headers, orient="row")


def office(count, off=(5, 6), less=()):
    return [day for day in range(count) if day % 7 not in off and day not in less]


def covered(*sources):
    return Recorded(read(*sources)).coverage("default")


@pytest.mark.parametrize(
    ("days", "gaps", "missing"),
    [
        (office(28), 0, []),
        (office(28, off=(4, 5)), 0, []),
        (office(28, less=[7]), 0, [7]),
        (office(28, less=[8, 9]), 1, [8, 9]),
        (office(5, less=[1, 2]), 1, [1, 2]),
        (office(28, off=(), less=[12, 13]), 1, [12, 13]),
        (range(0, 28, 7), 0, []),
        ([0, 1, 9, 10], 1, range(2, 9)),
    ],
    ids=["office", "sun-thu", "holiday", "two days", "one week", "24/7", "weekly", "a week"],
)
def test_a_silence_is_judged_by_the_capacitys_own_week(days, gaps, missing):
    coverage = covered(work(days))
    assert len(coverage.gaps) == gaps == len(coverage.stretches) - 1
    assert coverage.missing_dates == {at(day).date() for day in missing}


def test_a_recorded_pause_is_no_gap():
    paused = states((at(7, 19), "Suspended"), (at(10, 7), "Active"))
    assert not covered(work(office(28, less=[8, 9])), paused).gaps


@pytest.mark.parametrize(("last", "is_billed"), [(35, True), (36, False)])
def test_over_five_weeks_of_silence_are_not_billed(last, is_billed):
    assert [gap.is_billed for gap in covered(work([0, last], [9])).gaps] == [is_billed]


def test_a_series_shows_that_the_capacity_existed_but_not_its_work():
    usage = {"interactive_cu_seconds": 5.0, "background_cu_seconds": 0.0}
    series = pl.DataFrame({"timepoint": [at(30)], "base_cu": 2, **usage})
    assert [gap.is_billed for gap in covered(work([0, 60]), series).gaps] == [True]


def test_a_month_ends_on_its_last_working_day():
    assert covered(work(office(92))).month_ends == [
        date(2026, 3, 31),
        date(2026, 4, 30),
        date(2026, 5, 29),
    ]
    assert not covered(work(office(29))).month_ends
    assert not covered(work(office(40, less=[29]))).month_ends


def test_days_are_the_admins():
    with local_time("+10:00"):
        assert covered(work(office(28), range(-2, 7))).working_weekdays == {0, 1, 2, 3, 4}


@pytest.mark.parametrize(
    ("day", "hour", "is_overdue"),
    [(18, 17.5, False), (18, 23, False), (20, 12, False), (21, 7, False), (21, 11, True)],
)
def test_data_is_overdue_only_in_hours_that_usually_have_some(day, hour, is_overdue):
    assert covered(work(office(19))).is_overdue(at(day, hour), HOUR) == is_overdue
