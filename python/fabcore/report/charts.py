"""Which capacities get charts, and what the page's script needs to draw them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

import polars as pl

from fabcore._ledger import Replay, worst_first
from fabcore.report import samples
from fabcore.throttling import GAUGES, THROTTLE_PCT
from fabcore.timepoints import (
    TIMEPOINT_MINUTES,
    TIMEPOINT_SECONDS,
    time_of,
    timepoint_of,
    timepoints_of,
)
from fabcore.wording import as_shown, duration, shown_zone

MOST_VIEWS = 12
_MOST_SPANS = 50_000
_MOST_READ_TIMEPOINTS = 6_000_000
_MARGIN_TIMEPOINTS = (20, 120)


def worst_capacities(summary: pl.DataFrame) -> pl.DataFrame:
    keys = ["rejected", "delayed", "throttled_minutes", "total_cost"]
    return summary.sort(pl.col(keys).fill_null(0), descending=True, maintain_order=True)


def affordable(replay: Replay, most: int, replays: int = 1) -> int:
    """Of how many capacities to read the timelines, where several replays share `most`."""
    longest = max(each.timeline_rows for each in replay.capacities.values())
    return max(min(most, _MOST_READ_TIMEPOINTS // longest) // replays, 1)


def with_zoom(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add the timepoints that a zoom shows: the episode, and some of what surrounds it."""
    start, end = (timepoints_of(pl.col(name)) for name in ("start", "end"))
    margin = ((end - start) // 5).clip(*_MARGIN_TIMEPOINTS)
    return episodes.with_columns(zoom_start=start - margin, zoom_end=end + margin)


def _offsets_ms(first: datetime, last: datetime) -> list[tuple[int, float]]:
    """Return the shown zone's offset from UTC, from each timepoint at which it changes."""
    hours = map(time_of, range(timepoint_of(first) // 120 * 120, timepoint_of(last) + 1, 120))
    runs = groupby(hours, lambda time: as_shown(time).utcoffset() or timedelta())
    return [(timepoint_of(next(times)), 1000 * offset.total_seconds()) for offset, times in runs]


class Charts:
    """A view is one capacity in one replay. `replays` names them, if there are several."""

    def __init__(self, replays: Mapping[str, Replay]) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self.labels: list[str] = []
        self._each = min(
            affordable(replay, MOST_VIEWS, len(replays)) for replay in replays.values()
        )
        self._capacities = max(len(replay.capacities) for replay in replays.values())
        timelines: list[pl.DataFrame] = []
        episodes, self._extents = [], []
        for name, replay in replays.items():
            charted = worst_capacities(replay.summary).head(self._each)
            for capacity, end in charted.select("capacity", "end").rows():
                number = self._numbers[name, capacity] = len(timelines)
                counts = ((name, len(replays)), (capacity, self._capacities))
                parts = [part for part, count in counts if count > 1]
                self.labels.append(": ".join(parts))
                timelines.append(replay.only([capacity]).timeline)
                episodes.append(replay.episodes.filter(capacity=capacity).with_columns(view=number))
                first = timepoint_of(timelines[-1]["timepoint"][0])
                self._extents.append({"first": first, "telemetry_end": timepoint_of(end)})
        self._offsets_ms = _offsets_ms(
            min(each["timepoint"][0] for each in timelines),
            max(each["timepoint"][-1] for each in timelines),
        )
        worst = with_zoom(worst_first(pl.concat(episodes)))
        spans = worst.head(_MOST_SPANS).select("view", "zoom_start", "zoom_end").rows()
        self._sampled = samples.sampled(timelines, [samples.Zoom(*span) for span in spans])
        self._keeps_episodes = self._sampled.keeps_all_spans and worst.height <= _MOST_SPANS

    def view(self, replay: str, capacity: str) -> int | None:
        return self._numbers.get((replay, capacity))

    @property
    def data(self) -> dict[str, Any]:
        return {
            "timepoint_ms": 1000 * TIMEPOINT_SECONDS,
            "zone": str(shown_zone()),
            "offsets_ms": self._offsets_ms,
            "throttle_pct": THROTTLE_PCT,
            "gauges": [gauge.stage for gauge in GAUGES],
            "states": samples.STATES,
            "views": [
                {**extent, "columns": columns}
                for extent, columns in zip(self._extents, self._sampled.timelines, strict=True)
            ],
        }

    @property
    def notes(self) -> list[str]:
        """What was left out to keep the file small."""
        notes = []
        if self._capacities > self._each:
            notes.append(
                f"The charts show the most throttled {self._each} of {self._capacities:,} "
                "capacities. The figures cover them all."
            )
        if (width := self._sampled.width_timepoints) > 1:
            kept = "episodes" if self._keeps_episodes else "the worst episodes that fit"
            notes.append(
                f"To keep this file small, it holds every timepoint only of {kept}, and "
                f"elsewhere the peaks of each {duration(width * TIMEPOINT_MINUTES)}."
            )
        return notes
