"""When a capacity was paused: from its changes of state, and from the spike that a pause leaves."""

from datetime import timedelta

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.pool import conform, stack
from fabcore.telemetry.parts import Part, Tally
from fabcore.throttling import TIMEPOINT

USAGE = pl.col("interactive_cu_seconds") + pl.col("background_cu_seconds")
# The spike's window and the recorded change of state can differ a little.
_NEAR = timedelta(minutes=2)
# Smoothing spreads any cost over at least ten timepoints, so a step this steep up and down again
# within them is not usage.
_STEEP = 3
_SHORTEST_WINDOW = 10 * TIMEPOINT
_ALONE_FROM_BUDGETS = 100


def from_states(parts: list[Part]) -> pl.DataFrame:
    if not parts:
        return pl.DataFrame(schema=schema.PAUSES)
    types = {"capacity": pl.String(), "at": schema.TIME, "state": pl.String()}
    states = conform(stack([part.frame for part in parts]), types)
    # Deleting a paused capacity does not resume it.
    states = states.filter(~pl.col("state").str.contains("(?i)delet"))
    is_paused = pl.col("state").str.contains("(?i)suspend|pause")
    changes = (
        states.with_columns(is_paused=is_paused)
        .sort("capacity", "at", "is_paused", descending=[False, False, True])
        .filter(pl.col("is_paused").ne_missing(pl.col("is_paused").shift()).over("capacity"))
        .with_columns(paused="at", resumed=pl.col("at").shift(-1).over("capacity"))
    )
    return changes.filter("is_paused").select(list(schema.PAUSES))


def with_stated(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.DataFrame:
    """Add the pauses that one capacity's timeline states: as such, or by a bill and no usage."""
    stated = [pl.col("paused")] if "paused" in series.columns else []
    if "pause_cu_seconds" in series.columns:
        billed = pl.when(USAGE > 0).then(False).when(pl.col("pause_cu_seconds") > 0).then(True)
        stated.append(billed.forward_fill())
    if not stated:
        return pauses
    changes = series.select("capacity", paused="timepoint", is_paused=pl.coalesce(*stated, False))
    stretches = (
        changes.filter(pl.col("is_paused") != pl.col("is_paused").shift(fill_value=False))
        .with_columns(resumed=pl.col("paused").shift(-1))
        .filter("is_paused")
    )
    return pl.concat([pauses, stretches.select(list(schema.PAUSES))]).sort("paused")


def _is_near_pause(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.Series:
    times = series["timepoint"]
    starts = pauses["paused"].sort()
    if starts.is_empty():
        return pl.repeat(False, len(times), eager=True)
    return starts.search_sorted(times - _NEAR) < starts.search_sorted(times + _NEAR, side="right")


def _is_spike(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.Series:
    time, budget = pl.col("timepoint"), pl.col("base_cu") * 30
    before = pl.when(time - time.shift() < _SHORTEST_WINDOW).then(USAGE.shift())
    after = pl.when(time.shift(-1) - time < _SHORTEST_WINDOW).then(USAGE.shift(-1)).otherwise(0)
    rises, falls = before.fill_null(0) * _STEEP < USAGE, after * _STEEP < USAGE
    then_silence = (time.shift(-1) - time > TIMEPOINT) | (after == 0)
    is_huge = budget * _ALONE_FROM_BUDGETS < USAGE
    # A series may also just end as a burst begins. Then the gauge shows the burst's later windows.
    if "interactive_delay_pct" in series.columns:
        ends_in_spike = pl.col("interactive_delay_pct") / 100 * 20 * budget < USAGE * _STEEP
    else:
        ends_in_spike = pl.lit(None, pl.Boolean)
    # Background work opens only at each tenth minute.
    background = pl.col("background_cu_seconds")
    jumps = (background > background.shift() * _STEEP + budget) & (time.dt.truncate("10m") != time)
    is_last = time.shift(-1).is_null()
    stops = pl.when(is_last).then(ends_in_spike.fill_null(False) | jumps).otherwise(then_silence)
    unannounced = stops & (budget < USAGE) & (before.is_not_null() | is_huge)
    # At this level for a day, background work would be months of the capacity.
    unannounced |= (background > budget * _ALONE_FROM_BUDGETS) & before.is_not_null()
    is_spike = rises & falls & (pl.lit(_is_near_pause(series, pauses)) | unannounced)
    if "pause_cu_seconds" in series.columns:
        # A source that gives a pause's bill apart has no spikes.
        is_spike &= pl.col("pause_cu_seconds").is_null()
    return series.select(is_spike.fill_null(False)).to_series()


def settle_spikes(
    series: pl.DataFrame, pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Move one capacity's pause spikes out of its usage, and add the pauses that they reveal."""
    spikes = _is_spike(series, pauses)
    if not spikes.any():
        return series, pauses
    tally.add(spikes.sum(), "spike", "Read {} as the bill for a pause, not as usage.")
    spike = pl.lit(spikes)
    next_use = pl.when(USAGE > 0).then("timepoint").shift(-1).backward_fill()
    revealed = series.select("capacity", paused="timepoint", resumed=next_use).filter(
        spikes & ~_is_near_pause(series, pauses)
    )
    earlier = pl.col("pause_cu_seconds") if "pause_cu_seconds" in series.columns else pl.lit(None)
    series = series.with_columns(
        *(
            pl.when(spike).then(0.0).otherwise(name).alias(name)
            for name in ("interactive_cu_seconds", "background_cu_seconds")
        ),
        *(pl.when(~spike).then(name) for name in schema.GAUGES if name in series.columns),
        pause_cu_seconds=pl.when(spike).then(USAGE).otherwise(earlier.fill_null(0.0)),
    )
    return series, pl.concat([pauses, revealed]).sort("paused")
