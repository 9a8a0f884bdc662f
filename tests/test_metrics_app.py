"""The table and worked examples of Microsoft's page on the Metrics app's calculations."""

from datetime import timedelta

import polars as pl
import pytest

import fabcore
from fabcore import throttling
from fabcore.analysis.health.performance import colours
from tests.spark.jobs import at, table

# One operation that takes each gauge of an idle F2 to 250%, and the page's figures for that.
AT_250 = [
    # stage, kind, CU-seconds, period, minutes of usage in it, minutes to recover
    ("interactive_delay", "interactive", 3000, 10, 25, 15),
    ("interactive_rejection", "interactive", 18_000, 60, 150, 90),
    ("background_rejection", "background", 432_000, 1440, 3600, 2160),
]


def operation(second, kind, cu_seconds=0):
    return {"start": at(second), "end": at(second), "kind": kind, "cu_seconds": float(cu_seconds)}


@pytest.mark.parametrize(("stage", "kind", "cost", "period", "usage", "recovery"), AT_250)
def test_recovery_from_250_percent(stage, kind, cost, period, usage, recovery):
    assert throttling.gauge(stage).period == timedelta(minutes=period)
    assert throttling.minimum_recovery(stage, 250) == timedelta(minutes=recovery)
    assert cost == usage * 60 * 2

    timeline = fabcore.replay(table(operation(0, kind, cost)), "F2").timeline
    first = timeline.filter(stage=stage).row(0, named=True)
    assert first[f"{stage}_pct"] == 250
    assert (timeline[f"{stage}_pct"] > 100).sum() / 2 == recovery
    each = [throttling.minimum_recovery(g.stage, first[g.column]) for g in throttling.GAUGES]
    assert first["minimum_recovery_minutes"] == pytest.approx(max(each).total_seconds() / 60)


@pytest.mark.parametrize(
    ("example", "interactive", "background"),
    [(0, "delayed", "ran"), (1, "rejected", "ran"), (2, "rejected", "rejected")],
)
def test_what_each_stage_does(example, interactive, background):
    _, kind, cost, *_ = AT_250[example]
    rows = table(
        operation(0, kind, cost), operation(600, "interactive"), operation(600, "background")
    )
    assert fabcore.replay(rows, "F2").operations["outcome"].to_list()[1:] == [
        interactive,
        background,
    ]


@pytest.mark.parametrize(("second", "opens"), [(69, 90), (70, 120)])
def test_a_delay_is_20_seconds(second, opens):
    rows = table(operation(0, "interactive", 3000), operation(second, "interactive", 10))
    timeline = fabcore.replay(rows, "F2").timeline
    assert timeline.filter(pl.col("interactive_cu_seconds") > 300)["timepoint"][0] == at(opens)


def test_background_work_makes_the_wait_longer_than_the_minimum():
    rows = table(operation(0, "interactive", 18_000), operation(60, "background", 86_400))
    assert fabcore.replay(rows, "F2").summary["interactive_rejection_minutes"].item() > 90


@pytest.mark.parametrize("gauge_pct", [0, 99.9, 100])
def test_no_recovery_is_needed_up_to_100(gauge_pct):
    assert throttling.minimum_recovery("background_rejection", gauge_pct) == timedelta(0)


def test_minutes_to_burn_down_is_what_an_idle_capacity_takes():
    assert throttling.minutes_to_burn_down(200) == 1
    timeline = fabcore.replay(table(operation(0, "interactive", 3000)), "F2").timeline
    idle = timeline.slice(timeline["carryforward_cu_seconds"].arg_max())
    assert idle["minutes_to_burn_down"][0] == throttling.minutes_to_burn_down(4000) == 20
    assert (idle["carryforward_cu_seconds"] > 0).sum() / 2 == 20


@pytest.mark.parametrize(("stage", "pct"), [("none", 250), ("interactive_delay", float("nan"))])
def test_bad_arguments(stage, pct):
    with pytest.raises(fabcore.InputError):
        throttling.minimum_recovery(stage, pct)


@pytest.mark.parametrize(
    ("delta", "expected"),
    [(None, None), (40, None), (-9.99, None), (-10, "orange"), (-25, "orange"), (-25.01, "red")],
)
def test_colours_of_the_performance_delta(delta, expected):
    assert pl.select(colours(pl.lit(delta, pl.Float64))).item() == expected
