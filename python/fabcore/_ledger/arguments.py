"""The records that the engine takes. The bindings read them by attribute."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits, throttling

OUTCOMES = ("ran", "delayed", "rejected")
# The engine's verdict codes, as an outcome and the rule behind it.
VERDICTS = (
    (None, "left_out"),
    ("ran", None),
    ("delayed", "throttling"),
    ("rejected", "throttling"),
    ("rejected", "surge_protection"),
    ("rejected", "pause"),
    ("rejected", "workspace_limit"),
    ("rejected", "on_demand_limit"),
    ("rejected", "recorded"),
)


_HORIZONS = tuple(gauge.horizon_timepoints for gauge in throttling.GAUGES)


class Rules(NamedTuple):
    """Lengths are in timepoints unless their name says otherwise."""

    interactive_window: int = throttling.INTERACTIVE_WINDOW_TIMEPOINTS
    background_window: int = throttling.BACKGROUND_WINDOW_TIMEPOINTS
    horizons: tuple[int, ...] = _HORIZONS
    throttle_pct: float = throttling.THROTTLE_PCT
    delay_seconds: int = throttling.DELAY_SECONDS
    check_period: int = throttling.CHECK_TIMEPOINTS
    rolling_period: int = throttling.ROLLING_TIMEPOINTS
    longest_tail: int = throttling.LONGEST_TAIL_TIMEPOINTS


RULES = Rules()


class Limits(NamedTuple):
    latest_seconds: int = int(limits.LATEST.timestamp())
    span_seconds: int = int(limits.MAX_SPAN.total_seconds())
    cu_seconds: float = limits.MAX_CU_SECONDS
    window_seconds: int = int(limits.MAX_WINDOW.total_seconds())
    delay_seconds: float = limits.MAX_DELAY_SECONDS
    count: int = limits.MAX_COUNT  # type: ignore[assignment]


class Smoothing(NamedTuple):
    as_recorded: bool
    interactive_window: int | None
    growth_pct: float
    keep_ends: bool
    rules: Rules = RULES
    limits: Limits = Limits()


class Class(NamedTuple):
    """All that tells operations apart at admission. `recorded` indexes `OUTCOMES`."""

    background: bool
    admitted_as_background: bool
    billable: bool = True
    on_demand: bool = False
    recorded: int | None = None
    never_delayed: bool = False
    never_throttled: bool = False
    surge_exempt: bool = False
    category: int | None = None
    on_demand_multiplier_pct: int = 100
    workspace: int | None = None


Detail = Literal["totals", "episodes", "timeline"]
Action = Literal[
    "resize", "pause", "resume", "overage", "carryforward", "surge_protection", "recorded_stage"
]


class AutoscaleRule(NamedTuple):
    """Lengths are in timepoints."""

    min_cu: int
    max_cu: int
    up_above_pct: float
    up_after: int
    down_below_pct: float
    down_after: int
    cooldown: int
    lag: int


class Setup(NamedTuple):
    """A change is a timepoint, an action, and its CU, CU-seconds, truth or stage."""

    cu: int
    changes: Sequence[tuple[int, Action, float]] = ()
    surge_pct: tuple[float, float] | None = None
    workspace_daily_pct: float | None = None
    block_timepoints: int | None = None
    mission_critical: Sequence[int] = ()
    # Each category's number, and its limit in CU-seconds.
    on_demand: Sequence[tuple[int, float | None]] = ()
    autoscale: AutoscaleRule | None = None
    # A period to replay even where it holds no operation.
    span_micros: tuple[int, int] | None = None
    # Whether it is background work, its first timepoint, its length, and its CU-seconds.
    open_windows: Sequence[tuple[bool, int, int, float]] = ()


Ticks = NDArray[np.int64]


class Batch(NamedTuple):
    """One batch. `rust/engine/src/batch.rs` says what each column means."""

    ticks_per_second: int
    start: Ticks
    end: Ticks
    cu_seconds: NDArray[np.float64]
    profile: NDArray[np.uint8] | NDArray[np.uint32]
    capacity: NDArray[np.uint32] | None = None
    first_start: Ticks | None = None
    delay_seconds: NDArray[np.float64] | None = None
    filled_seconds: NDArray[np.float64] | None = None
    smoothing: tuple[Ticks, Ticks] | None = None
    count: NDArray[np.int64] | None = None  # type: ignore[assignment]

    def take(self, rows: slice | NDArray[np.intp]) -> "Batch":
        """Return some rows. A column that is still a polars Series becomes an array."""

        def cut(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(cut, value))
            if isinstance(value, pl.Series):
                return value[rows].to_numpy()
            return value[rows] if isinstance(value, np.ndarray) else value

        return Batch._make(map(cut, self))


class Lookups(NamedTuple):
    """From a batch's own codes to the numbers of the whole fold."""

    class_of: Sequence[int | None]
    ledger_of: Sequence[int] = ()
    classes: Sequence[Class] = ()
