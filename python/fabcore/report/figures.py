"""The figures that a page draws without a script: forecast bands, hotspots and the heat map."""

from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import Replay
from fabcore._util import Floats, as_shown, duration, moment, money, number
from fabcore.analysis import Forecast, Hotspots
from fabcore.timepoints import TIMEPOINT_MINUTES, time_of, timepoint_of, timepoints_of

WIDTH, HEIGHT, _LEFT, _TOP, _BOTTOM = 480, 200, 62, 10, 24
_MOST_HEAT_DAYS = 62
_MOST_BARS = 8


class Band(NamedTuple):
    """A weekly mean and its 90% range as SVG points, with ticks as positions and labels."""

    title: str
    line: str
    area: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _band(title: str, weeks: list[str], values: Floats, shown: Callable[[float], str]) -> Band:
    """`values` go by future and week."""
    mean, (low, high) = values.mean(axis=0), np.percentile(values, (5, 95), axis=0)
    top = max(float(high.max()), float(mean.max()), 1)
    step = min(
        each
        for each in 10 ** np.floor(np.log10(top / 4)) * np.array([1, 2, 5, 10])
        if 4 * each >= top
    )
    levels = step * np.arange(np.ceil(top / step) + 1)
    xs = np.linspace(_LEFT, WIDTH - 36, len(weeks))

    def ys(amounts: Floats) -> list[float]:
        return [*np.interp(amounts, (0, levels[-1]), (HEIGHT - _BOTTOM, _TOP)).round(1).tolist()]

    def points(amounts: Floats) -> list[str]:
        return [f"{x:.1f},{y}" for x, y in zip(xs, ys(amounts), strict=True)]

    x_ticks = list(zip(xs.round(1).tolist(), weeks, strict=True))[:: -(-len(weeks) // 4)]
    return Band(
        title,
        " ".join(points(mean)),
        " ".join(points(high) + points(low)[::-1]),
        x_ticks,
        list(zip(ys(levels), map(shown, levels), strict=True)),
    )


def forecast_bands(forecast: Forecast) -> list[Band]:
    """Return the tenant's load and cost per week."""
    each = list(forecast.projections.values())
    weeks = [moment(time_of(mark))[:10] for mark in each[0].marks[:-1]]
    load, costs = (
        np.sum([getattr(own, name) for own in each], axis=0) for name in ("cu_hours", "costs")
    )
    return [
        _band("CU-hours a week", weeks, load, number),
        _band(
            "Cost a week, before licences",
            weeks,
            costs,
            lambda cost: money(cost, forecast.currency, 0),
        ),
    ]


class Bar(NamedTuple):
    item: str
    workspace: str
    width_pct: float
    label: str


def hotspot_bars(found: Hotspots) -> list[Bar]:
    """Return the items by the throttling that halving them saves, or else by the money."""
    for column, shown in (
        ("throttled_minutes_saved", duration),
        ("monthly_saving", lambda cost: f"{money(cost, found.currency, 0)} a month"),
    ):
        rows = (
            found.items.filter(pl.col(column) >= 0.5)
            .sort(column, descending=True)
            .head(_MOST_BARS)
            .select("item", "workspace", column)
            .rows()
        )
        if rows:
            return [
                Bar(item, workspace, round(100 * worth / rows[0][2], 1), shown(worth))
                for item, workspace, worth in rows
            ]
    return []


def heat_map(replay: Replay) -> list[tuple[str, list[float]]]:
    """Return the latest days, each with the minutes of every hour that were throttled."""
    episodes = replay.episodes.filter(cause="throttling")
    if episodes.is_empty():
        return []
    end = min(max(episodes["end"]), max(replay.summary["end"]) + timedelta(days=1))
    first = (
        timepoint_of(max(min(replay.summary["start"]), end - timedelta(days=_MOST_HEAT_DAYS)))
        // 30
        * 30
    )
    is_throttled = np.zeros((timepoint_of(end) - first) // 30 * 30 + 30, np.bool_)
    for start, until in episodes.select(timepoints_of(pl.col("start", "end")) - first).iter_rows():
        is_throttled[max(start, 0) : max(until, 0)] = True
    days: dict[str, list[float]] = defaultdict(lambda: [0.0] * 24)
    # Every zone's hours begin on a quarter of UTC's.
    for quarter, timepoints in enumerate(is_throttled.reshape(-1, 30).sum(axis=1).tolist()):
        time = as_shown(time_of(first + 30 * quarter))
        days[f"{time:%a %Y-%m-%d}"][time.hour] += timepoints * TIMEPOINT_MINUTES
    return list(days.items())
