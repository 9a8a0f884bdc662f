"""The figures that a page draws without a script: forecast bands, hotspots and the heat map."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._util import Floats
from fabcore.analysis.forecast import Forecast
from fabcore.analysis.hotspots import Hotspots
from fabcore.timepoints import time_of
from fabcore.wording import duration, moment, money, number

WIDTH, HEIGHT, _LEFT, _TOP, _BOTTOM = 480, 200, 62, 10, 24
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
