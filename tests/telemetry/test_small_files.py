"""Small files that are read together give what they give one by one."""

from datetime import timedelta

import pytest

from fabcore import InputError, inspect, read
from fabcore.telemetry import small_files
from tests.telemetry import writers as w

US = w.Form(time="%m/%d/%Y %I:%M:%S %p")
FORMS = [w.PLAIN, US, w.Form(";", ",", ".", time="%d.%m.%Y %H:%M:%S")]


def exports(folder, form, days=range(-16, 0), **changes):
    """One a day from March 1. The last differs by `changes`."""
    for day in days:
        ops = [w.operation(n, operation_id=f"id{day}-{n}") for n in range(3)]
        ops = [op | {k: op[k] + timedelta(days=day) for k in ("start", "end")} for op in ops]
        rows = [w.export_row(op, **(changes if day == days[-1] else {})) for op in ops]
        w.save_csv(folder / f"{day + 50}.csv", rows + rows[:1], form)
    return folder


def outcome(folder):
    try:
        telemetry = read(folder, timezone="Asia/Tokyo")
    except InputError as error:
        return str(error)
    return telemetry.operations.rows(), telemetry.notes, repr(inspect(folder))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"Total CU (s)": -1},
        {"Total CU (s)": "1,234"},
        {"Start": "25/03/2026 09:00:00 AM"},
        {"End": "2036-03-17T09:00:00Z"},
        {"Timepoint CU (s)": 0, "Operation": "Unheard of"},
    ],
)
def test_together_as_alone(tmp_path, monkeypatch, form, changes):
    together = outcome(exports(tmp_path, form, **changes))
    monkeypatch.setattr(small_files, "FEWEST_FILES", 1000)
    assert together == outcome(tmp_path)


def test_like_exports_are_typed_once(tmp_path, monkeypatch):
    calls, parse = [], small_files.parse_rows
    monkeypatch.setattr(small_files, "parse_rows", lambda *a: calls.append(a) or parse(*a))
    telemetry = read(exports(tmp_path, US))
    assert [len(reader) for _, reader, _ in calls] == [16 * 4]
    assert w.noted(telemetry, "11 files with the order of day and month")


def test_dates_that_no_file_settles_are_refused(tmp_path):
    assert "could be swapped" in outcome(exports(tmp_path, US, range(-16, -6)))
