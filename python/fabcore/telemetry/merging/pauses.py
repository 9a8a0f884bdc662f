"""When a capacity was paused: from its changes of state, and from the spike that a pause leaves."""

from collections.abc import Iterable
from datetime import timedelta

import polars as pl

from fabcore._util import rows_where
from fabcore.telemetry import schema
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.schema import USAGE
from fabcore.throttling import budget_cu_seconds
from fabcore.timepoints import TIMEPOINT
from fabcore.wording import Weight

# The spike's window and the recorded change of state can differ a little.
_NEAR = timedelta(minutes=2)
# Work recorded this soon after a pause may be what it stopped.
_SETTLING = timedelta(minutes=10)
# Smoothing spreads any cost over at least ten timepoints, so a step this steep up and down again
# within them is not usage.
_STEEP = 3
_SHORTEST_WINDOW = 10 * TIMEPOINT
# At this level for a day, work would be over three months of the capacity.
_ALONE_FROM_BUDGETS = 100


def _work(part: ParsedRows) -> pl.DataFrame:
    """Return the times at which a part shows its capacity running something."""
    frame, at = part.frame, "timepoint" if part.format.holds == "series" else "start"
    frame = frame.filter(USAGE > 0 if at == "timepoint" else pl.col("cu_seconds") > 0)
    rejected = rows_where(frame, "status", schema.is_rejected)
    frame = frame.filter(~rejected & ~rows_where(frame, "billing_mode", schema.is_on_demand))
    return frame.rename({at: "at"})


def _stretches(flags: pl.DataFrame) -> pl.DataFrame:
    """Return the pauses, from rows in order that say if a `capacity` `is_paused` `at` a time."""
    was_paused = pl.col("is_paused").shift(fill_value=False).over("capacity")
    changes = flags.filter(pl.col("is_paused") != was_paused)
    rows = changes.with_columns(paused="at", resumed=pl.col("at").shift(-1).over("capacity"))
    return rows.filter("is_paused").select(list(schema.PAUSES))


def from_states(states: pl.DataFrame, usage: Iterable[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Return the pauses. `usage` holds the operations and the series."""
    col, order = pl.col, ["capacity", "at", ~pl.col("is_paused")]
    # Deleting a paused capacity does not resume it.
    states = states.filter(~col("state").str.contains("(?i)delet"))
    states = states.with_columns(is_paused=col("state").str.contains("(?i)suspend|pause"))
    # Pausing an overloaded capacity logs "NotOverloaded" afterwards. A resume has a reason of its
    # own, or a new activation id.
    paused_run = pl.when("is_paused").then("activation").forward_fill().over("capacity")
    is_new_run = (col("activation") != paused_run).fill_null(False)
    is_relief = col("reason").str.contains("(?i)not ?overloaded").fill_null(False)
    flags = states.sort(order).filter(col("is_paused") | is_new_run | ~is_relief)
    flags = flags.select("capacity", "at", "is_paused")
    # Events do get lost, so a pause with no resume after it ends at the first work.
    following = col("at", "is_paused").shift(-1).over("capacity").name.prefix("next_")
    unended = flags.with_columns(following).filter(
        "is_paused", col("next_is_paused").fill_null(True)
    )
    work = schema.stacked(map(_work, usage) if unended.height else (), schema.STATES)
    for capacity, at, until in unended.select("capacity", "at", "next_at").iter_rows():
        first = work.filter(col("capacity").eq_missing(capacity), col("at") > at + _SETTLING).min()
        if first["at"][0] and (until is None or first["at"][0] < until):
            flags = flags.vstack(first.select("capacity", "at", is_paused=False))
            template = "Ended {n:# pause} with no recorded resume where work begins again."
            tally.count(1, "resume_lost", template, Weight.NOTE)
    return _stretches(flags.sort(order))


def _is_spike(series: pl.DataFrame, is_near_pause: pl.Series) -> pl.Series:
    """Return which timepoints hold what a pause settled, and no usage."""
    time, budget = pl.col("timepoint"), budget_cu_seconds(pl.col("base_cu"))
    before = pl.when(time - time.shift() < _SHORTEST_WINDOW).then(USAGE.shift())
    after = pl.when(time.shift(-1) - time < _SHORTEST_WINDOW).then(USAGE.shift(-1)).otherwise(0)
    rises, falls = before.fill_null(0) * _STEEP < USAGE, after * _STEEP < USAGE
    then_silence = (time.shift(-1) - time > TIMEPOINT) | (after == 0)
    is_huge = budget * _ALONE_FROM_BUDGETS < USAGE
    # A series may also just end as a burst begins. Then the gauge shows the burst's later windows.
    ends_in_spike = pl.col("interactive_delay_pct") / 100 * 20 * budget < USAGE * _STEEP
    # Background work opens only at each tenth minute.
    background = pl.col("background_cu_seconds")
    jumps = (background > background.shift() * _STEEP + budget) & (time.dt.truncate("10m") != time)
    is_last = time.shift(-1).is_null()
    stops = pl.when(is_last).then(ends_in_spike.fill_null(False) | jumps).otherwise(then_silence)
    unannounced = stops & (budget < USAGE) & (before.is_not_null() | is_huge)
    unannounced |= (background > budget * _ALONE_FROM_BUDGETS) & before.is_not_null()
    is_spike = rises & falls & (pl.lit(is_near_pause) | unannounced)
    # A source that gives a pause's bill apart has no spikes.
    is_spike &= pl.col("pause_cu_seconds").is_null()
    return series.select(is_spike.fill_null(False) & (budget > 0)).to_series()


def in_series(
    series: pl.DataFrame, pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return one capacity's series less its spikes, and `pauses` with those that it shows."""
    # A replay's timeline states its pauses: as such, or by a bill and no usage.
    is_billed = pl.when(USAGE > 0).then(False).when(pl.col("pause_cu_seconds") > 0).then(True)
    is_paused = pl.coalesce("paused", is_billed.forward_fill(), False)
    stated = _stretches(series.select("capacity", at="timepoint", is_paused=is_paused))
    starts, times = pl.concat([pauses, stated])["paused"].sort(), series["timepoint"]
    is_near = starts.search_sorted(times - _NEAR) < starts.search_sorted(times + _NEAR, "right")
    spikes = _is_spike(series, is_near)
    template = "Read {n:# spike} as the bill for a pause, not as usage."
    tally.count(spikes.sum(), "pause_spikes", template, Weight.NOTE)
    next_use = pl.when(USAGE > 0).then("timepoint").shift(-1).backward_fill()
    revealed = series.select("capacity", paused="timepoint", resumed=next_use)
    if spikes.any():
        series = series.with_columns(
            *(pl.when(~spikes).then(name).fill_null(0) for name in schema.USAGE_COLUMNS),
            *(pl.when(~spikes).then(name) for name in schema.GAUGES),
            pause_cu_seconds=pl.coalesce(pl.when(spikes).then(USAGE), "pause_cu_seconds", 0.0),
        )
    return series, pl.concat([pauses, stated, revealed.filter(spikes & ~is_near)]).sort("paused")
