"""The reference cases and the real telemetry beside the checkout."""

import json

import numpy as np
import polars as pl
import pytest

import fabcore

CASES = ["as-recorded", "throttling", "background-rejection", "overage"]
CASES += ["surge-protection", "pause-and-resize"]


@pytest.mark.parametrize("case", CASES)
def test_case(shared, case):
    folder = shared / "cases" / case
    scenario = fabcore.Scenario.from_toml(folder / "scenario.toml")
    result = fabcore.replay(folder.parent / "operations.csv", scenario, case == "as-recorded")
    expected = pl.read_parquet(folder / "timeline.parquet")
    assert result.timeline.height == expected.height
    for column in expected:
        if column.dtype == pl.Float64:
            np.testing.assert_allclose(result.timeline[column.name], column, rtol=1e-9, atol=0)
        else:
            assert result.timeline[column.name].equals(column), column.name
    assert result.operations["outcome"].equals(
        pl.read_parquet(folder / "outcomes.parquet")["outcome"]
    )


def test_the_real_series_replays_on_another_sku(shared, cli):
    ran = cli("replay", shared / "data/fuam/capacity_metrics_by_timepoint.csv", "--sku", "F4")
    assert ran.exit_code == 0
    assert ran.stdout.startswith("On F4, the capacity was not throttled")


def test_real_gauges_match_across_the_resize(shared, cli, tmp_path):
    arrivals = shared / "data/fuam/arrivals.csv"
    series = shared / "data/fuam/capacity_metrics_by_timepoint.csv"
    ran = cli("verify", arrivals, "--against", series, "--tolerance", 0.1, "--json")
    assert ran.exit_code == 0
    gauges = [row for row in json.loads(ran.stdout)["columns"] if row["column"].endswith("_pct")]
    assert [row["timepoints"] for row in gauges] == [330] * 3

    for gauge in ("InteractiveDelay", "InteractiveRejection", "BackgroundRejection"):
        off = pl.read_csv(series).with_columns(pl.col(f"{gauge}Percentage") * 1.2)
        off.write_csv(tmp_path / "off.csv")
        assert cli("verify", arrivals, "--against", tmp_path / "off.csv").exit_code == 1
