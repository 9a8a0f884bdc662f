"""What a capacity owes at a moment: by its operations, its gauges, or three typed readings."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import throttling
from fabcore._ledger import KnownState, Replay, Window
from fabcore._util import Floats
from fabcore.errors import InputError, bad_value
from fabcore.scenario import CapacityState, Event, Prices, Scenario
from fabcore.skus import Sku
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES, ROLLING_TIMEPOINTS, THROTTLE_PCT
from fabcore.timepoints import DAY_TIMEPOINTS
from fabcore.wording import Caveat, Weight

_HORIZONS = np.array([gauge.horizon_timepoints for gauge in GAUGES])
_MOST_PCT = 1e6
# Typed readings have no time. Any start of a 10-minute block will do.
_TYPED_TIMEPOINT = DAY_TIMEPOINTS
_NEEDED = "other readings need at least {least_pct:,.1f}% on the {gauge} gauge"
_RAISED = "The " + _NEEDED + ", so that is used for {pct:g}%."
_SWAPPED = "got {typed}, but the " + _NEEDED + "; give the 10-minute, 60-minute and 24-hour gauges "
_SWAPPED += "of one timepoint, in that order"


class Standing(NamedTuple):
    """All that a capacity's future depends on, but for new work."""

    scenario: Scenario
    state: CapacityState
    known: KnownState
    prices: Prices
    # What overage billed in each timepoint of the last day.
    overage_cu_hours: Floats = np.zeros(0)

    def states(self, *changes: Event) -> list[CapacityState]:
        """Return the states from now on. Billed overage is spent until a check a day later."""
        now, billed = self.known.timepoint, self.overage_cu_hours
        left = (self.state.overage_cu_hours - billed.sum() + np.cumsum([0, *billed])).clip(0)
        rises = np.flatnonzero(np.diff(left) * all(e.overage_cu_hours is None for e in changes))
        due = now - len(billed) + ROLLING_TIMEPOINTS + rises + 1
        due += -due % throttling.CHECK_TIMEPOINTS
        checks = dict(zip(due.tolist(), left[rises + 1], strict=True))
        events = [*changes, *(Event(at, overage_cu_hours=hours) for at, hours in checks.items())]
        first = CapacityState(now, self.state.sku, overage_cu_hours=left[0])
        return [*accumulate(sorted(events, key=lambda e: e[0]), CapacityState.after, initial=first)]


def open_windows(replay: Replay, now: int) -> list[Window]:
    """Return the windows that count from `now` on, cut to what is left of them."""
    col = pl.col
    block = now - now % BACKGROUND_BLOCK_TIMEPOINTS
    loads = col("outcome") != "rejected", ~col("on_demand"), pl.coalesce(col("^billable$"), True)
    opens = col("opens").clip(pl.when(kind="background").then(block).otherwise(now))
    length = col("closes") - opens
    left = col("replayed_cu_seconds") / col("length") * length
    parts = (
        batch.filter(*loads, col("closes") > now, length > 0).select("kind", opens, length, left)
        for batch in replay.rows(["kind", "billable"])
    )
    summed = pl.concat(parts).group_by("kind", "opens", "closes").sum()
    return [Window(*row) for row in summed.rows()]


def windows_of(
    committed: Sequence[float], now: int, usage: tuple[float, float] | None = None
) -> list[Window]:
    """Return windows with the CU-seconds `committed` to each gauge, and the `usage` of `now`.

    The gauges give the mean rate from 10 to 60 minutes ahead, and only a sum for the rest of the
    day. That sum is taken to come as early as it can, which makes waits as long as they can be.
    """
    near, middle, far = _HORIZONS.tolist()
    first, second, third = np.maximum.accumulate(committed).tolist()
    rest = third - second
    rate = max((second - first) / (middle - near), rest / (far - middle))
    interactive, background = usage or (0.0, rate)
    level = max(rate, min(background, first / near))
    lasts = middle + (rest / rate if rate else 0)
    whole = min(math.floor(lasts + 1e-9), far)
    part = max(lasts - whole, 0) if whole < far else 0

    # Usage is stacked in layers, the longest lowest. Background counts from its block's start.
    block = now - now % BACKGROUND_BLOCK_TIMEPOINTS
    layers = (0, rate * part, whole + 1), (rate * part, rate, whole), (rate, level, near)
    windows = []
    for low, high, length in layers:
        as_background = min(max(background, low), high) - low
        windows.append(Window("background", block, length, as_background * length))
        windows.append(Window("interactive", now, length, (high - low - as_background) * length))
    spike = first - near * level
    length = round(spike / interactive) if interactive else throttling.INTERACTIVE_WINDOW_TIMEPOINTS
    windows.append(Window("interactive", now, min(max(length, 1), near), spike))
    return [window for window in windows if window.cu_seconds > 0]


def known_from_readings(gauges_pct: Sequence[float], sku: Sku) -> tuple[KnownState, list[Caveat]]:
    """Return the ledger behind typed readings, and a note for each that had to be raised.

    Readings cannot tell carryforward from interactive usage still to come, so both count as
    carryforward.
    """
    typed = np.empty(0)
    with suppress(ValueError):
        typed = np.array([float(str(each).removesuffix("%")) for each in np.ravel(gauges_pct)])
    if len(typed) != len(GAUGES) or not (0 <= typed.min() <= typed.max() <= _MOST_PCT):
        fix = f"use three percentages from 0 to {_MOST_PCT:,.0f}: 10-minute, 60-minute and 24-hour"
        raise bad_value("gauges", gauges_pct, fix)
    # Usage only ends from here on, so no gauge is below a longer one, and no load above.
    in_order = np.maximum.accumulate(np.maximum.accumulate(typed[::-1])[::-1] * _HORIZONS)
    # For the same reason, the hour's usage cannot come more slowly than the rest of the day's.
    least = np.maximum(in_order, np.interp(_HORIZONS, _HORIZONS[::2], in_order[::2])) / _HORIZONS
    rounding = np.where(typed == typed.round(), 0.5, 0.05)
    caveats = []
    for n, gauge in enumerate(GAUGES):
        needed = {"least_pct": least[n], "gauge": gauge.label}
        if typed[n] <= THROTTLE_PCT < in_order[n] / _HORIZONS[n] - 2 * rounding[n]:
            shown = ", ".join(f"{each:g}" for each in typed)
            raise InputError(_SWAPPED, "gauges_swapped", parameter="gauges", typed=shown, **needed)
        if least[n] > typed[n] + 2 * rounding[n]:
            caveats.append(Caveat("gauge_raised", _RAISED, Weight.WARNING, pct=typed[n], **needed))

    loads = np.array([gauge.load_cu_seconds(least[n], sku.cu) for n, gauge in enumerate(GAUGES)])
    for n in (1, 2):
        # A rounded reading must not invent background usage.
        unseen_cu_seconds = GAUGES[n].load_cu_seconds(rounding[n], sku.cu)
        if least[n] <= THROTTLE_PCT and loads[n] - loads[n - 1] <= unseen_cu_seconds:
            loads[n] = loads[n - 1]
    rate = max(np.diff(loads) / np.diff(_HORIZONS))
    carryforward = max(float(loads[0] - _HORIZONS[0] * rate), 0.0)
    windows = windows_of((loads - carryforward).tolist(), _TYPED_TIMEPOINT)
    return KnownState(_TYPED_TIMEPOINT, carryforward, windows), caveats
