"""Open windows that would give three readings of the gauges, for data with no operations."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from fabcore import throttling
from fabcore._ledger import Window
from fabcore.errors import InputError
from fabcore.skus import Sku
from fabcore.throttling import GAUGES, THROTTLE_PCT

_HORIZONS = np.array([gauge.horizon_timepoints for gauge in GAUGES])
_MOST_PCT = 1e6


def windows_of(
    committed: Sequence[float], now: int, usage: tuple[float, float] | None = None
) -> list[Window]:
    """Return windows with the CU-seconds `committed` to each gauge, and the `usage` of `now`.

    The gauges give the mean rate from 10 to 60 minutes ahead, and only a sum for the rest of the
    day. That sum is taken to come as early as it can, which makes waits as long as they can be.
    """
    near, middle, far = (int(horizon) for horizon in _HORIZONS)
    first, second, third = np.maximum.accumulate(committed).tolist()
    rest = third - second
    rate = max((second - first) / (middle - near), rest / (far - middle))
    interactive, background = usage or (0.0, rate)
    level = max(rate, min(background, first / near))
    lasts = middle + (rest / rate if rate else 0)
    whole = min(math.floor(lasts + 1e-9), far)
    part = max(lasts - whole, 0) if whole < far else 0

    # Layers from the longest up. Background usage counts from the start of its block.
    block = now - now % throttling.BACKGROUND_BLOCK_TIMEPOINTS
    found = []
    for low, high, length in (
        (0, rate * part, whole + 1),
        (rate * part, rate, whole),
        (rate, level, near),
    ):
        as_background = min(max(background, low), high) - low
        found.append(Window("background", block, length, as_background * length))
        found.append(Window("interactive", now, length, (high - low - as_background) * length))
    spike = first - near * level
    length = round(spike / interactive) if interactive else throttling.INTERACTIVE_WINDOW_TIMEPOINTS
    found.append(Window("interactive", now, min(max(length, 1), near), spike))
    return [window for window in found if window.cu_seconds > 0]


def loads_from_readings(
    gauges_pct: Sequence[float], sku: Sku
) -> tuple[float, list[float], list[str]]:
    """Return the carryforward and the commitments behind typed readings, and notes.

    Readings cannot tell carryforward from interactive usage still to come, so both count as
    carryforward.
    """
    typed = _checked(gauges_pct)
    notes = []
    # Usage only ends from here on, so no gauge is below a longer one, and no load above.
    least = np.maximum.accumulate(typed[::-1])[::-1]
    least = np.maximum.accumulate(least * _HORIZONS) / _HORIZONS
    in_order = least.copy()
    # For the same reason, the hour's usage cannot come more slowly than the rest of the day's.
    even = np.interp(_HORIZONS, _HORIZONS[::2], (least * _HORIZONS)[::2]) / _HORIZONS
    least[1] = max(least[1], even[1])
    rounding = np.where(typed == typed.round(), 0.5, 0.05)
    for n, gauge in enumerate(GAUGES):
        reading, implied, slack = typed[n], least[n], rounding[n]
        problem = f"the other readings need at least {implied:,.1f}% on the {gauge.label} gauge"
        if reading <= THROTTLE_PCT < in_order[n] - 2 * slack:
            raise InputError(
                f"gauges: got {', '.join(f'{each:g}' for each in typed)}, but {problem}; give "
                "the 10-minute, 60-minute and 24-hour gauges of one timepoint, in that order"
            )
        if implied > reading + 2 * slack:
            notes.append(f"T{problem[1:]}, so that is used for {reading:g}%.")

    loads = np.array([gauge.load_cu_seconds(least[n], sku.cu) for n, gauge in enumerate(GAUGES)])
    for n in (1, 2):
        # A rounded reading must not invent background usage.
        unseen_cu_seconds = GAUGES[n].load_cu_seconds(rounding[n], sku.cu)
        if least[n] <= THROTTLE_PCT and loads[n] - loads[n - 1] <= unseen_cu_seconds:
            loads[n] = loads[n - 1]
    rate = max(np.diff(loads) / np.diff(_HORIZONS))
    carryforward = max(float(loads[0] - _HORIZONS[0] * rate), 0.0)
    return carryforward, (loads - carryforward).tolist(), notes


def _checked(gauges_pct: Sequence[float]) -> NDArray[np.float64]:
    values = list(gauges_pct) if isinstance(gauges_pct, list | tuple | np.ndarray) else []
    if len(values) != len(GAUGES) or not all(
        isinstance(value, Real) and 0 <= float(value) <= _MOST_PCT for value in values
    ):
        raise InputError(
            f"gauges: got {gauges_pct!r}; use three percentages from 0 to {_MOST_PCT:,.0f}: the "
            "10-minute, 60-minute and 24-hour gauges"
        )
    return np.array(values, np.float64)
