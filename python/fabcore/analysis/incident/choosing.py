"""The part of the telemetry, and the kind of replay, by which an incident is judged."""

import polars as pl

from fabcore._ledger import Replay
from fabcore.timepoints import TIMEPOINT_MICROS, timepoints_of


def up_to(replay: Replay, now: int) -> Replay:
    """Return the replay of the operations that had ended by then, as the telemetry held them."""
    ends = [replay.spans_micros[name][1] for name in replay.with_operations]
    has_later = max(ends, default=0) // TIMEPOINT_MICROS > now
    return replay.without(timepoints_of(pl.col("end")) > now) if has_later else replay


def as_it_happened(replay: Replay) -> Replay:
    """Return the replay as recorded if that has throttling which the operations do not reach."""
    is_doubtful = "operations_incomplete" in replay.lacks or replay.episodes.is_empty()
    if not (is_doubtful and replay.recorded.episodes.height):
        return replay
    recorded = replay.under(replay.scenario, as_recorded=True)
    return recorded if "operations_incomplete" in recorded.lacks else replay


def incident_episodes(replay: Replay) -> pl.DataFrame:
    """Return the episodes that load has caused. A pause or a limit is a setting's doing."""
    return replay.episodes.filter(pl.col("cause").is_in(["throttling", "surge_protection"]))
