"""A sampled chart is left out, also where it shares a file with a full one."""

import random

import polars as pl
import pytest

from fabcore import read
from fabcore.telemetry.inspection import inspect
from tests.telemetry import writers as w


def chart(seconds, usage):
    rows = pl.DataFrame({"Timepoint": [w.at(second) for second in seconds]})
    columns = {"100% in CU(s)": 240, "Interactive CU(s)": usage, "Background CU(s)": 10}
    return rows.with_columns(**columns)


FULL = chart(range(0, 7200, 30), 50)


@pytest.mark.parametrize(
    "peaks",
    [
        range(7200, 36_000, 360),
        range(-36_000, 0, 360),
        range(-360_000, 360_000, 360),
        range(720, 3600, 360),
        [360 * n + (0, 330, 0, 120)[n % 4] for n in range(20, 60)],
    ],
    ids=["after", "before", "around", "within", "uneven"],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_sampled_chart_appended_to_a_full_one(peaks, step):
    telemetry = read(pl.concat([FULL, chart(peaks, 500)][::step]))
    assert telemetry.series.equals(read(FULL).series)
    assert telemetry.pauses.is_empty()
    assert w.noted(telemetry, f"({len(peaks):,} rows): it is a sampled chart")


def test_a_full_chart_with_gaps_and_in_any_order_is_not_sampled():
    seconds = [*range(0, 3600, 30), 3900, 4500, *range(5400, 7200, 30)]
    random.Random(0).shuffle(seconds)
    telemetry = read(chart(seconds, 50))
    assert (telemetry.series["interactive_cu_seconds"] == 50).sum() == len(seconds)
    assert not w.noted(telemetry, "sampled")


def test_each_capacitys_chart_is_judged_alone():
    charts = {"a": FULL, "b": chart(range(0, 7200, 360), 500)}
    rows = pl.concat(own.with_columns(capacity=pl.lit(name)) for name, own in charts.items())
    assert read(rows).series["capacity"].to_list() == ["a"] * 240


def test_the_rows_left_out_make_no_gaps():
    [facts] = inspect(pl.concat([FULL, chart(range(7200, 36_000, 360), 500)])).files
    assert facts.gaps == 0
