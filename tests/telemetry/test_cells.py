"""Dates and numbers: what is clear is read, and what is ambiguous is refused."""

from datetime import datetime, timezone
from unittest import mock

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabcore import read
from fabcore._files import Options, Source, bounds, read_chunks
from tests.telemetry import writers as w

WHEN = "2026-03-17T09:00:00Z"


def costs(*cells, separator=","):
    rows = (separator.join([WHEN, WHEN, "background", f'"{cell}"']) for cell in cells)
    return "\n".join([separator.join(["start", "end", "kind", "cu_seconds"]), *rows])


def starts(*cells):
    return "start;end;kind;cu_seconds\n" + "".join(f"{c};{c};background;1\n" for c in cells)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234"], ",", [1.234]),
        (["1,234", "2,5"], ";", [1.234, 2.5]),
        (["1,234", "2.5"], ",", [1234, 2.5]),
        (["1.234", "2,5"], ";", [1234, 2.5]),
        (["1.234", "0.125"], ";", [1.234, 0.125]),
        (["1,234,567"], ",", [1234567]),
        (["12,34,567.5"], ",", [1234567.5]),
        (["1 234,5", "2,9E-4"], ";", [1234.5, 0.00029]),
    ],
)
def test_numbers(text_file, cells, separator, expected):
    found = read(text_file(costs(*cells, separator=separator))).operations["cu_seconds"]
    assert found.to_list() == expected


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_an_ambiguous_number_needs_the_option(text_file, refusal, cell, separator):
    path = text_file(costs("7", cell, separator=separator))
    assert f'row 3, column cu_seconds: got "{cell}"' in refusal(path)
    assert "decimal=" in refusal(path)
    found = {read(path, decimal=mark).operations["cu_seconds"][1] for mark in ("point", "comma")}
    assert found == {1.234, 1234}


def test_two_marks_in_a_column_are_refused(text_file, refusal):
    assert 'row 3, column cu_seconds: got "2,5"' in refusal(text_file(costs("1.5", "2,5")))


def test_a_workbooks_stored_numbers_ignore_the_mark_of_its_text(tmp_path):
    ops = [w.operation(0, cu_seconds=24.387), w.operation(1, cu_seconds="1,5")]
    assert read(w.save_xlsx(tmp_path / "o.xlsx", ops)).operations["cu_seconds"].to_list() == [
        24.387,
        1.5,
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-17T14:30:05.0000000Z",
        "2026-03-17 20:00:05+05:30",
        "2026-03-17T09:30:05-0500",
        "2026-03-17 14:30:05 UTC",
        "3/17/2026 2:30:05 PM",
        "3/17/26 2:30:05\u202fpm",
        "17/03/2026 2:30:05 p. m.",
        "17.3.2026 14.30.05",
        "Tue, 17 Mar 2026 14:30:05 GMT",
        "20260317T143005Z",
        "1773757805",
        "1773757805000",
        "46098.604224537",
    ],
)
def test_times(text_file, cell):
    expected = datetime(2026, 3, 17, 14, 30, 5, tzinfo=timezone.utc)
    assert read(text_file(starts(cell))).operations["start"][0] == expected


@pytest.mark.parametrize("first", ["2026-03-17T09:00:00", "2026-03-17T09:00:00.00000", WHEN])
def test_an_offset_counts_in_any_row(text_file, first):
    found = read(text_file(starts(first, "2026-03-17T10:00:00+01:00"))).operations["start"]
    assert found.to_list() == [w.T0, w.T0]


@pytest.mark.parametrize(
    "cell", ["2026-02-30T09:00:00Z", "2026-03-17T25:00:00Z", "soon", "30", "3/17/2026 13:00:00 PM"]
)
def test_bad_times(text_file, refusal, cell):
    assert f'row 3, column start: got "{cell}"' in refusal(text_file(starts(WHEN, cell)))


def test_an_ambiguous_date_needs_the_option(text_file, refusal):
    path = text_file(starts("03/04/2026 09:00:00"))
    assert '"03/04/2026 09:00:00"' in refusal(path)
    assert "date_order=" in refusal(path)
    assert [read(path, date_order=o).operations["start"][0].month for o in ("dmy", "mdy")] == [4, 3]


def test_a_much_later_row_settles_the_order(text_file):
    path = text_file(starts(*["03/04/2026 09:00:00"] * 40, "13/04/2026 09:00:00"))
    with mock.patch.multiple(bounds, BLOCK_BYTES=500, CHUNK_ROWS=5):
        assert read(path).operations["start"].dt.month().to_list() == [4] * 41


def test_a_similar_file_settles_the_order(text_file):
    files = [text_file(starts(f"{day}/04/2026 09:00:00"), f"{day}.csv") for day in ("03", "13")]
    telemetry = read(files)
    assert telemetry.operations["start"].dt.month().to_list() == [4, 4]
    assert w.noted(telemetry, "order of day and month")


def test_both_orders_in_a_file_are_refused(text_file, refusal):
    path = text_file(starts("13/04/2026 09:00:00", "04/13/2026 09:00:00"))
    assert 'row 3, column start: got "04/13/2026 09:00:00"' in refusal(path)


@pytest.mark.parametrize(
    ("zone", "hours"), [("Europe/Madrid", 1), ("+05:30", 5.5), (-8, -8), ("UTC-3.5", -3.5)]
)
def test_a_zone_moves_only_times_without_one(text_file, zone, hours):
    path = text_file(starts("2026-03-17 09:00:00", WHEN))
    assert read(path, timezone=zone).operations["start"].to_list() == [w.at(-hours * 3600), w.T0]


def test_a_skipped_hour_is_refused(text_file, refusal):
    path = text_file(starts("2026-03-29 02:30:00"))
    assert "fixed offset" in refusal(path, timezone="Europe/Madrid")


def test_bad_options(text_file, refusal):
    path = text_file(starts(WHEN))
    assert 'Did you mean "Europe/Madrid"' in refusal(path, timezone="Europe/Madird")
    assert "timezone" in refusal(path, timezone="5.30")
    assert "date_order:" in refusal(path, date_order="ydm")
    assert "decimal:" in refusal(path, decimal="dot")


def test_text_is_trimmed_and_composed():
    ops = [w.operation(0, item=" Previsio\u0301n "), w.operation(1, item="")]
    frame = pl.DataFrame(ops).with_columns(pl.col("start").cast(pl.String))
    assert read(frame).operations["item"].to_list() == ["Previsión", None]


def test_the_table_layer_serves_other_formats(tmp_path):
    jobs = [{"livyId": "a", "state": "Failed", "runningDuration": {"value": 2}}]
    path = w.save_json(tmp_path / "jobs.json", {"responses": {"200": {"body": {"value": jobs}}}})
    fields = {"id": ["livyId"], "state": ["state"], "ran": ["runningDuration.value"]}
    (cells,) = read_chunks(Source("jobs", path), fields, Options())
    assert (cells.text("id").item(), cells.number("ran").item()) == ("a", 2)


@given(
    st.lists(st.datetimes(datetime(2023, 6, 1), datetime(2028, 3, 1)), min_size=1),  # noqa: DTZ001
    st.sampled_from(["", "Z", "0Z", "+00:00"]),
)
def test_iso_times_agree_with_python(times, suffix):
    text = [time.isoformat(timespec="microseconds") + suffix for time in times]
    found = read(pl.DataFrame({"start": text, "end": text, "kind": "background", "cu_seconds": 1}))
    assert found.operations["start"].dt.replace_time_zone(None).to_list() == times


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["26-03-17", "26-03-18"], [17, 18]),
        (["26/03/17"], [17]),
        (["26-Mar-17"], [17]),
        (["17-03-26"], [17]),
        (["24.03.26", "25.03.26"], [24, 25]),
        (["25/03/26", "02/03/26"], [25, 2]),
        (["25-Mar-26"], [25]),
        (["26-03-26"], [26]),
    ],
)
def test_the_dates_show_where_a_short_year_is(text_file, dates, days):
    telemetry = read(text_file(starts(*(f"{date} 09:00:00" for date in dates))))
    assert telemetry.operations["start"].to_list() == [w.T0.replace(day=day) for day in days]
    assert w.noted(telemetry, "years first") == (not dates[-1].endswith("26"))


def test_a_short_year_that_could_be_first_or_last_needs_the_option(text_file, refusal):
    path = text_file(starts("25-03-26 09:00:00"))
    assert 'row 2, column start: got "25-03-26 09:00:00"' in refusal(path)
    assert 'date_order="dmy"' in refusal(path)
    assert read(path, date_order="dmy").operations["start"].item() == w.T0.replace(day=25)
    assert read(path, date_order="ymd").operations["start"].item() == w.T0.replace(2025, day=26)


@pytest.mark.parametrize("date", ["17.03.2026 09:00:00", "17.3.26 9:00"])
def test_dotted_dates_put_a_point_in_doubt(text_file, refusal, date):
    def table(*cells):
        return text_file(costs(*cells, separator="\t").replace(WHEN, date))

    path = table("1.234", "950")
    assert 'row 2, column cu_seconds: got "1.234"' in refusal(path)
    assert "decimal=" in refusal(path)
    assert read(path, decimal="comma").operations["cu_seconds"][0] == 1234
    assert read(table("1.234", "9.5")).operations["cu_seconds"][0] == 1.234
    with_commas = text_file(costs("1.234", "950", separator=",").replace(WHEN, date))
    assert read(with_commas).operations["cu_seconds"][0] == 1.234


def test_dotted_dates_put_only_a_workbooks_text_in_doubt(tmp_path, refusal):
    op = w.operation() | dict.fromkeys(("start", "end"), "17.03.2026 09:00:00")
    assert "decimal=" in refusal(w.save_xlsx(tmp_path / "a.xlsx", [op | {"cu_seconds": "1.234"}]))
    stored = w.save_xlsx(tmp_path / "b.xlsx", [op | {"cu_seconds": 1.234}])
    assert read(stored).operations["cu_seconds"].item() == 1.234


def test_no_neighbour_says_where_a_short_year_is(text_file, refusal):
    files = [text_file(starts(f"26-03-{day} 09:00:00"), f"{day}.csv") for day in (17, 25)]
    assert "year could be first or last" in refusal(files)
    assert read(files, date_order="ymd").operations["start"].dt.day().to_list() == [17, 25]


def test_a_file_takes_no_order_from_one_that_writes_dates_differently(text_file, refusal):
    american = text_file(starts("3/17/2026 9:00:00 AM"), "us.csv")
    german = text_file(starts("12.03.2026 09:00:00"), "de.csv")
    assert read(american, german).operations["start"].dt.month().to_list() == [3, 3]
    assert "could be swapped" in refusal(american, text_file(starts("12/03/2026 09:00:00")))
