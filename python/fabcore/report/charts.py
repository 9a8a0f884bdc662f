"""Which capacities get charts, and what the page's script needs to draw them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from fabcore._ledger.replayer import timepoints_of_all
from fabcore._ledger.tables import worst_first
from fabcore._util.wording import duration
from fabcore.report import samples
from fabcore.throttling import GAUGES, THROTTLE_PCT, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS
from fabcore.timepoints import timepoint_of, timepoints_of

if TYPE_CHECKING:
    from fabcore.result import Result

MOST_VIEWS = 12
_MOST_SPANS = 50_000
_MOST_READ_TIMEPOINTS = 6_000_000
_MARGIN_TIMEPOINTS = (20, 120)


def worst_capacities(summary: pl.DataFrame) -> pl.DataFrame:
    keys = ["rejected", "delayed", "throttled_minutes", "total_cost"]
    return summary.sort(pl.col(keys).fill_null(0), descending=True, maintain_order=True)


def affordable(result: "Result", most: int, replays: int = 1) -> int:
    """Of how many capacities to read the timelines, where several replays share `most`."""
    longest = max(timepoints_of_all([job]) for job in result.jobs)
    return max(min(most, _MOST_READ_TIMEPOINTS // longest) // replays, 1)


def with_zoom(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add the timepoints that a zoom shows: the episode, and some of what surrounds it."""
    start, end = (timepoints_of(pl.col(name)) for name in ("start", "end"))
    margin = ((end - start) // 5).clip(*_MARGIN_TIMEPOINTS)
    return episodes.with_columns(zoom_start=start - margin, zoom_end=end + margin)


class Charts:
    """A view is one capacity in one replay. `replays` names them, if there are several."""

    def __init__(self, replays: Mapping[str, "Result"]) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self.labels: list[str] = []
        self._each = min(
            affordable(result, MOST_VIEWS, len(replays)) for result in replays.values()
        )
        self._capacities = max(len(result.jobs) for result in replays.values())
        timelines: list[pl.DataFrame] = []
        episodes, self._extents = [], []
        for name, result in replays.items():
            charted = worst_capacities(result.summary).head(self._each)
            for capacity, end in charted.select("capacity", "end").rows():
                number = self._numbers[name, capacity] = len(timelines)
                parts = [name] * (len(replays) > 1) + [capacity] * (self._capacities > 1)
                self.labels.append(": ".join(parts))
                timelines.append(result.with_timeline_of([capacity]).timeline)
                episodes.append(result.episodes.filter(capacity=capacity).with_columns(view=number))
                first = timepoint_of(timelines[-1]["timepoint"][0])
                self._extents.append({"first": first, "telemetry_end": timepoint_of(end)})
        worst = with_zoom(worst_first(pl.concat(episodes)))
        spans = worst.head(_MOST_SPANS).select("view", "zoom_start", "zoom_end").rows()
        self._sampled = samples.sampled(timelines, [samples.Span(*span) for span in spans])
        self._keeps_episodes = self._sampled.keeps_all_spans and worst.height <= _MOST_SPANS

    def view(self, replay: str, capacity: str) -> int | None:
        return self._numbers.get((replay, capacity))

    @property
    def data(self) -> dict[str, Any]:
        return {
            "timepoint_ms": 1000 * TIMEPOINT_SECONDS,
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
