"""When a replay was throttled, by day and hour."""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import polars as pl

from fabcore._ledger import Replay
from fabcore.timepoints import TIMEPOINT_MINUTES, time_of, timepoint_of, timepoints_of
from fabcore.wording import as_shown

_MOST_HEAT_DAYS = 62


def heat_map(replay: Replay) -> list[tuple[str, list[float]]]:
    """Return the latest days, each with the minutes of every hour that were throttled."""
    episodes = replay.episodes.filter(cause="throttling")
    if episodes.is_empty():
        return []
    end = min(max(episodes["end"]), max(replay.summary["end"]) + timedelta(days=1))
    since = max(min(replay.summary["start"]), end - timedelta(days=_MOST_HEAT_DAYS))
    first = timepoint_of(since) // 30 * 30
    is_throttled = np.zeros((timepoint_of(end) - first) // 30 * 30 + 30, np.bool_)
    for start, until in episodes.select(timepoints_of(pl.col("start", "end")) - first).iter_rows():
        is_throttled[max(start, 0) : max(until, 0)] = True
    days: dict[str, list[float]] = defaultdict(lambda: [0.0] * 24)
    # Every zone's hours begin on a quarter of UTC's.
    for quarter, timepoints in enumerate(is_throttled.reshape(-1, 30).sum(axis=1).tolist()):
        time = as_shown(time_of(first + 30 * quarter))
        days[f"{time:%a %Y-%m-%d}"][time.hour] += timepoints * TIMEPOINT_MINUTES
    return list(days.items())
