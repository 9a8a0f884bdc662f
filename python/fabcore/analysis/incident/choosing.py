"""The part of the telemetry, the kind of replay and the episodes by which incidents are judged."""

import polars as pl

from fabcore._ledger import Replay
from fabcore.timepoints import HOUR_TIMEPOINTS, TIMEPOINT_MICROS, timepoints_of

# Throttling that returns within an hour is another bout of the same incident.
SAME_INCIDENT_TIMEPOINTS = HOUR_TIMEPOINTS


def up_to(replay: Replay, now: int) -> Replay:
    """Return the replay of the operations that had ended by then, as the telemetry held them."""
    ends = (replay.spans_micros[name][1] // TIMEPOINT_MICROS for name in replay.with_operations)
    is_later = timepoints_of(pl.col("end")) > now
    return replay.without(is_later) if max(ends, default=0) > now else replay


def as_it_happened(replay: Replay) -> Replay:
    """Return the replay as recorded if that has throttling which the operations do not reach."""
    is_doubtful = "operations_incomplete" in replay.lacks or replay.episodes.is_empty()
    if not (is_doubtful and replay.recorded.throttling.height):
        return replay
    recorded = replay.under(replay.scenario, as_recorded=True)
    return recorded if "operations_incomplete" in recorded.lacks else replay


def incident_episodes(replay: Replay) -> pl.DataFrame:
    """Return the episodes that load, and no setting, has caused, with their `incident`'s start."""
    gap = timepoints_of(pl.col("start")) - timepoints_of(pl.col("end")).cum_max().shift()
    begins = pl.when((gap > SAME_INCIDENT_TIMEPOINTS).fill_null(True)).then("start")
    episodes = replay.episodes.filter(pl.col("cause").is_in(["throttling", "surge_protection"]))
    return episodes.with_columns(incident=begins.forward_fill().over("capacity"))
