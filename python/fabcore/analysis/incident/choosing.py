"""The part of the telemetry, the kind of replay and the episodes by which incidents are judged."""

import polars as pl

from fabcore._ledger import Replay
from fabcore.scenario import Scenario
from fabcore.telemetry import load
from fabcore.throttling import GAUGES, THROTTLE_PCT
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


def of_series(replay: Replay, name: str, series: pl.DataFrame) -> Replay:
    """Return the replay of a capacity's series, with what the rest of the telemetry records."""
    if name not in replay.with_operations:
        return replay
    own = replay.scenario_of(name)
    scenario = Scenario(own.sku, overage=own.overage, surge_protection=own.surge_protection)
    alone = Replay(load(series), scenario)
    states = replay.recorded.states(own, name, alone.spans_micros[name], keep_pauses=True)
    return alone.with_history(name, states)


def with_record(timeline: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Return the timeline with the recorded figures, wherever the size is the real one.

    Lost events and real overage make a replay drift.
    """
    figures = ("carryforward_cu_seconds", "overage_cu_seconds", *(gauge.column for gauge in GAUGES))
    keys = ["timepoint", "base_cu"]
    is_waived = (pl.col(GAUGES[0].column) > THROTTLE_PCT) & (pl.col("stage") == "none")
    stages = (pl.when(pl.col(g.column) > THROTTLE_PCT).then(pl.lit(g.stage)) for g in GAUGES[::-1])
    is_paid = pl.col("is_waived") | (pl.col("overage_cu_seconds") > 0)
    return (
        timeline.with_columns(is_waived=is_waived)
        .update(series.select(*keys, *figures), on=keys)
        .with_columns(stage=pl.when(~is_paid).then(pl.coalesce(stages)).fill_null("none"))
        .sort("timepoint")
    )
