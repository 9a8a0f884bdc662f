"""The records that the engine takes. The bindings read them by attribute."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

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
# Columns by the names in `rust/engine/src/batch.rs`, which says what each one means.
Batch = dict[str, Any]
Detail = Literal["totals", "episodes", "timeline"]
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


class Limits(NamedTuple):
    latest_seconds: int = int(limits.LATEST.timestamp())
    span_seconds: int = int(limits.MAX_SPAN.total_seconds())
    cu_seconds: float = limits.MAX_CU_SECONDS
    window_seconds: int = int(limits.MAX_WINDOW.total_seconds())
    delay_seconds: float = limits.MAX_DELAY_SECONDS
    count: int = limits.MAX_COUNT  # type: ignore[assignment]


RULES = Rules()
LIMITS = Limits()


class Smoothing(NamedTuple):
    """`keep_ends` keeps apart the operations that end in different checks of a rolling limit."""

    as_recorded: bool = False
    interactive_window: int | None = None
    growth_pct: float = 0
    keep_ends: bool = False
    rules: Rules = RULES
    limits: Limits = LIMITS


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


class Lookups(NamedTuple):
    """From a batch's own codes to the numbers of the whole fold."""

    class_of: Sequence[int | None]
    ledger_of: Sequence[int]
    classes: Sequence[Class]
