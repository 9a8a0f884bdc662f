"""Local times in the hour that comes twice when summer time ends."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from fabcore import read
from tests.telemetry import writers as w

ZONE = "Europe/Amsterdam"
# 01:00 in Amsterdam, whose clocks go back from 03:00 to 02:00 two hours later.
NIGHT = datetime(2026, 10, 24, 23, tzinfo=timezone.utc)


def local(time):
    return time.astimezone(ZoneInfo(ZONE)).strftime("%Y-%m-%d %H:%M:%S")


def operations(spans):
    work = {"kind": "interactive", "cu_seconds": 1}
    return [{"start": local(start), "end": local(end), **work} for start, end in spans]


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_the_order_of_the_file_places_the_rows(tmp_path, step):
    starts = [NIGHT + timedelta(minutes=7 * n) for n in range(35)][::step]
    spans = [(start, start + timedelta(minutes=5)) for start in starts]
    telemetry = read(w.save_csv(tmp_path / "a.csv", operations(spans)), timezone=ZONE)
    assert telemetry.operations["start", "end"].rows() == spans
    assert w.noted(telemetry, "hour that the clock change repeats")


def test_a_lone_row_is_in_the_first_hour_and_ends_after_it_starts(tmp_path):
    spans = [(NIGHT + timedelta(minutes=110), NIGHT + timedelta(minutes=130))]
    telemetry = read(w.save_csv(tmp_path / "a.csv", operations(spans)), timezone=ZONE)
    assert telemetry.operations["start", "end"].rows() == spans


def test_a_series_keeps_both_hours(tmp_path):
    times = [NIGHT + timedelta(seconds=30 * n) for n in range(480)]
    usage = {"base_cu": 8, "interactive_cu_seconds": 1, "background_cu_seconds": 2}
    path = w.save_csv(tmp_path / "a.csv", [{"timepoint": local(time), **usage} for time in times])
    assert read(path, timezone=ZONE).series["timepoint"].to_list() == times


def test_only_an_end_may_fall_in_the_hour(tmp_path):
    spans = [(NIGHT, NIGHT + timedelta(minutes=70))]
    telemetry = read(w.save_csv(tmp_path / "a.csv", operations(spans)), timezone=ZONE)
    assert telemetry.operations["start", "end"].rows() == spans
