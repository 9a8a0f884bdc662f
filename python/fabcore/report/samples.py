"""Timelines for the charts, within a fixed number of bytes.

A sample covers one timepoint or, where all of them don't fit, several, and then holds the peak of
each column. Episodes keep their timepoints longest, worst first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.report.packing import Packed, pack
from fabcore.throttling import GAUGES, budgets
from fabcore.timepoints import timepoint_of

# With plotly.js (4.7 MB) and the text, a report stays under 10 MB.
MOST_BYTES = 4_200_000
# A sample's states are bits in this order.
STATES = (*(gauge.stage for gauge in GAUGES), "pause", "surge_protection", "workspace_limit")
_MOST_SAMPLES = 600_000
_OVERVIEW_SHARE = 0.2
_WIDTHS_TIMEPOINTS = (2, 4, 10, 20, 60, 120, 360, 720, 2880)
_STEPS = {
    **dict.fromkeys(("utilization_pct", "background_pct"), 0.01),
    **dict.fromkeys((gauge.column for gauge in GAUGES), 0.01),
    "carryforward_cu_seconds": 0.1,
    "overage_cu_seconds": 0.1,
    "pause_cu_seconds": 0.1,
    "base_cu": 1,
}
Columns = dict[str, NDArray[Any]]


class Zoom(NamedTuple):
    """Timepoints of the timeline with this number, from `start` up to `end`."""

    timeline: int
    start: int
    end: int


class Sampled(NamedTuple):
    """`width_timepoints` is that of the samples outside the spans that were kept whole."""

    timelines: list[dict[str, Packed]]
    width_timepoints: int
    keeps_all_spans: bool


def sampled(timelines: Sequence[pl.DataFrame], spans: Sequence[Zoom]) -> Sampled:
    """Pack timelines of one capacity each. `spans` come in order of importance."""
    columns = [_columns(timeline) for timeline in timelines]
    firsts = [timepoint_of(timeline["timepoint"][0]) for timeline in timelines]
    total = sum(timeline.height for timeline in timelines)
    allowed = min(total, _MOST_SAMPLES)
    while True:
        width = 1 if allowed == total else _width(total / (allowed * _OVERVIEW_SHARE))
        starts = [
            (np.arange(timeline.height) + first) % width == 0
            for timeline, first in zip(timelines, firsts, strict=True)
        ]
        keeps_all = width == 1 or _keep_whole(starts, firsts, spans, allowed - total // width)
        packed = [_packed(*each) for each in zip(columns, starts, strict=True)]
        size = sum(len(column["text"]) for each in packed for column in each.values())
        if size <= MOST_BYTES:
            return Sampled(packed, width, keeps_all)
        allowed = int(0.95 * MOST_BYTES / size * min(allowed, sum(s.sum() for s in starts)))


def _width(least_timepoints: float) -> int:
    fitting = (width for width in _WIDTHS_TIMEPOINTS if width >= least_timepoints)
    return next(fitting, int(least_timepoints) + 1)


def _keep_whole(
    starts: Sequence[NDArray[np.bool_]], firsts: Sequence[int], spans: Sequence[Zoom], spare: int
) -> bool:
    """Start a sample at each timepoint of the spans that fit. Return whether all did."""
    keeps_all = True
    for number, start, end in spans:
        rows = starts[number][max(start - firsts[number], 0) : end - firsts[number] + 1]
        added = len(rows) - int(np.count_nonzero(rows))
        if added <= spare:
            rows[:], spare = True, spare - added
        else:
            keeps_all = False
    return keeps_all


def _columns(timeline: pl.DataFrame) -> Columns:
    col = pl.col
    states = [
        *(col("stage") == gauge.stage for gauge in GAUGES),
        *(col("paused"), col("surge_protection"), col("blocked_workspaces") > 0),
    ]
    table = timeline.with_columns(
        background_pct=100 * budgets(col("background_cu_seconds")),
        states=pl.sum_horizontal(state.cast(pl.UInt8) * 2**bit for bit, state in enumerate(states)),
    )
    return {name: table[name].to_numpy() for name in (*_STEPS, "states")}


def _packed(columns: Columns, starts: NDArray[np.bool_]) -> dict[str, Packed]:
    rows = np.flatnonzero(np.append(True, starts[1:]))
    return {
        "width": pack(np.diff(rows, append=len(starts))),
        "states": pack(np.bitwise_or.reduceat(columns["states"], rows)),
        **{n: pack(np.maximum.reduceat(columns[n], rows), step) for n, step in _STEPS.items()},
    }
