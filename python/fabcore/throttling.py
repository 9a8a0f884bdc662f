"""Fabric's smoothing and throttling rules as data, and the Metrics app's formulas over them.

Source: Microsoft Learn's pages on throttling, overage and the Metrics app's calculations, 2026.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, TypeVar

import polars as pl

from fabcore.errors import InputError
from fabcore.options import Option, checked
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS

INTERACTIVE_WINDOW_TIMEPOINTS = 10
LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS = 128
BACKGROUND_WINDOW_TIMEPOINTS = DAY_TIMEPOINTS
BACKGROUND_BLOCK_TIMEPOINTS = 20
THROTTLE_PCT = 100.0
DELAY_SECONDS = 20
# Overage, the workspace limit and the on-demand limit look back a day, every five minutes.
CHECK_TIMEPOINTS = 10
ROLLING_TIMEPOINTS = DAY_TIMEPOINTS
LONGEST_TAIL_TIMEPOINTS = 7 * DAY_TIMEPOINTS
_Pct = Annotated[float, Option("", least=0, most=1e9)]
# A number, an array or an expression.
_Amount = TypeVar("_Amount", bound=Any)


def budget_cu_seconds(cu: _Amount) -> _Amount:
    """Return what a capacity of that size can use in one timepoint."""
    budget: _Amount = cu * TIMEPOINT_SECONDS
    return budget


def budgets(cu_seconds: pl.Expr) -> pl.Expr:
    """Return an amount in budgets of the timeline's `base_cu`. An F0 has none, and reads 0."""
    cu = pl.col("base_cu")
    return pl.when(cu > 0).then(cu_seconds / budget_cu_seconds(cu)).otherwise(cu_seconds * 0)


@dataclass(frozen=True)
class Gauge:
    """A look-ahead that starts a stage of throttling when it reads above 100."""

    stage: str
    horizon_timepoints: int
    label: str

    @property
    def column(self) -> str:
        return f"{self.stage}_pct"

    @property
    def period(self) -> timedelta:
        return self.horizon_timepoints * TIMEPOINT

    def reading_pct(self, load_cu_seconds: _Amount, cu: Any) -> _Amount:
        """Return the reading at a load: carryforward plus the usage committed in the horizon."""
        pct: _Amount = 100 * load_cu_seconds / (self.horizon_timepoints * budget_cu_seconds(cu))
        return pct

    def load_cu_seconds(self, reading_pct: _Amount, cu: Any) -> _Amount:
        """Return the load behind a reading."""
        load: _Amount = reading_pct / 100 * self.horizon_timepoints * budget_cu_seconds(cu)
        return load

    def idle_minutes(self, points_pct: _Amount) -> _Amount:
        """Return how long an idle capacity takes to bring the reading down by that much."""
        minutes: _Amount = points_pct * (self.horizon_timepoints * TIMEPOINT_MINUTES / 100)
        return minutes


GAUGES = (
    Gauge("interactive_delay", 20, "10-minute"),
    Gauge("interactive_rejection", 120, "60-minute"),
    Gauge("background_rejection", DAY_TIMEPOINTS, "24-hour"),
)
STAGES = ("none", *(gauge.stage for gauge in GAUGES))


def gauge(stage: str) -> Gauge:
    """Return the gauge behind a stage."""
    for candidate in GAUGES:
        if stage in (candidate.stage, candidate.column):
            return candidate
    raise InputError(f'got "{stage}"; use one of {", ".join(STAGES[1:])}', parameter="stage")


@checked
def minimum_recovery(stage: str, gauge_pct: _Pct) -> timedelta:
    """The least time until a gauge is back at 100, if no new work comes.

    Committed background usage makes the real wait longer.

    >>> str(minimum_recovery("interactive_delay", 250))
    '0:15:00'
    """
    return gauge(stage).period * max(gauge_pct - THROTTLE_PCT, 0) / 100


@checked
def minutes_to_burn_down(carryforward_pct: _Pct) -> float:
    """How long an idle capacity takes to pay off carryforward, given in percent of one budget.

    >>> minutes_to_burn_down(3000)
    15.0
    """
    return carryforward_pct / 100 * TIMEPOINT_MINUTES


def recovery_columns() -> list[pl.Expr]:
    """Return both formulas over a timeline. The recovery is the longest of the three gauges'."""
    recoveries = (each.idle_minutes(pl.col(each.column) - THROTTLE_PCT) for each in GAUGES)
    owed = budgets(pl.col("carryforward_cu_seconds"))
    return [
        pl.max_horizontal(*recoveries, 0.0).alias("minimum_recovery_minutes"),
        (owed * TIMEPOINT_MINUTES).alias("minutes_to_burn_down"),
    ]
