"""A typed frame is checked by the fold itself, and the error must still say where and why."""

from datetime import datetime, timezone

import polars as pl
import pytest

import fabcore
from fabcore._ledger import activity_of
from fabcore.telemetry import KIND, load
from tests.support.workloads import at, operation, table


@pytest.mark.parametrize("as_recorded", [False, True])
@pytest.mark.parametrize(
    ("column", "value", "shown"),
    [
        ("cu_seconds", float("nan"), "nan"),
        ("cu_seconds", float("inf"), "inf"),
        ("cu_seconds", -0.0001, "-0.0001"),
        ("cu_seconds", 1e300, "1e\\+?300"),
        ("cu_seconds", None, ""),
        ("end", at(-1), "2026-03-01"),
        ("end", None, ""),
        ("start", datetime(1969, 1, 1, tzinfo=timezone.utc), "1969"),
        ("end", datetime(9999, 1, 1, tzinfo=timezone.utc), "9999"),
        ("kind", None, ""),
        ("delay_seconds", -1.0, "-1"),
        ("count", 0, "0"),
    ],
)
def test_a_bad_value_names_row_column_and_value(column, value, shown, as_recorded):
    good = operation(0, 1, **({column: 1} if column in ("delay_seconds", "count") else {}))
    rows = table(good, good, {**good, column: value}, good).with_columns(pl.col("kind").cast(KIND))
    with pytest.raises(fabcore.InputError, match=f"(?i)row 3.*{column}.*{shown}"):
        fabcore.replay(rows, "F2", as_recorded)


@pytest.mark.parametrize("kind", [pl.String, pl.Enum(["interactive", "batch"])])
def test_an_unknown_kind(kind):
    rows = table(operation(), operation(kind="batch")).with_columns(pl.col("kind").cast(kind))
    with pytest.raises(fabcore.InputError, match=r"row 2.*kind.*batch"):
        fabcore.replay(rows, "F2")


@pytest.mark.parametrize("capacities", ["aa", "ab"])
def test_a_span_above_five_years(capacities):
    rows = [
        operation(days * 86_400, capacity=c) for days, c in zip((0, 1_830), capacities, strict=True)
    ]
    with pytest.raises(fabcore.InputError, match="5 years"):
        fabcore.replay(table(*rows), "F2")


def test_a_result_fails_if_its_file_has_changed(tmp_path):
    path = tmp_path / "operations.parquet"
    table(operation(0, 1)).write_parquet(path)
    result = fabcore.replay(path, "F2")
    table(operation(0, 1), operation(0, 2)).write_parquet(path)
    with pytest.raises(fabcore.InputError, match="changed"):
        _ = result.operations


def test_too_many_capacities_or_timepoints_are_refused():
    def capacities(count, days):
        return table(*(operation(0, seconds=days * 86_400, capacity=f"c{n}") for n in range(count)))

    with pytest.raises(fabcore.InputError, match="more than 10,000 different"):
        fabcore.replay(capacities(10_001, 0), "F2")
    with pytest.raises(fabcore.InputError, match="timepoints together"):
        fabcore.replay(capacities(300, 1_800), "F2")


@pytest.mark.parametrize("cost", [float("nan"), -1.0, 1e300])
def test_the_activity_of_items_names_a_bad_row_without_a_replay(cost):
    rows = table(operation(0, 1, item="a"), operation(0, cost, item="a"))
    with pytest.raises(fabcore.InputError, match=r"row 2.*cu_seconds"):
        activity_of(load(rows), ["item"], 200_000)
