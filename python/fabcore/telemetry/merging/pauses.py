"""When a capacity was paused: from its changes of state, and from the spike that a pause leaves."""

from collections.abc import Iterable
from datetime import timedelta

import polars as pl

from fabcore._util import rows_where
from fabcore.telemetry import schema
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.schema import USAGE, conform
from fabcore.throttling import budget_cu_seconds
from fabcore.timepoints import TIME, TIMEPOINT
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
# The stage that each reason for being overloaded names. Surge protection alone is none.
_STAGES = {
    "all ?reject|background ?reject": "background_rejection",
    "interactive ?reject": "interactive_rejection",
    "delay|^$": "interactive_delay",
}


def _in_order(states: pl.DataFrame) -> pl.DataFrame:
    return states.sort("capacity", "at", "is_paused", descending=[False, False, True])


def _is_of_paused_run() -> pl.Expr:
    """Return whether a change only reports on overload, with nothing to show that it is a resume.

    Pausing an overloaded capacity logs "NotOverloaded" afterwards. A resume has a reason of its
    own, or a new activation id.
    """
    paused_run = pl.when("is_paused").then("activation").forward_fill().over("capacity")
    is_new_run = (pl.col("activation") != paused_run).fill_null(False)
    return (
        pl.col("reason").str.contains("(?i)not ?overloaded").fill_null(False)
        & ~is_new_run
        & ~pl.col("is_paused")
    )


def _work(part: ParsedRows) -> pl.DataFrame:
    """Return the times at which a part shows its capacity running something."""
    frame, at = part.frame, "timepoint" if part.format.holds == "series" else "start"
    frame = frame.filter(USAGE > 0 if at == "timepoint" else pl.col("cu_seconds") > 0)
    rejected = rows_where(frame, "status", schema.is_rejected)
    frame = frame.filter(~rejected & ~rows_where(frame, "billing_mode", schema.is_on_demand))
    return conform(frame.rename({at: "at"}), {"capacity": pl.String(), "at": TIME})


def _lost_resumes(states: pl.DataFrame, usage: Iterable[ParsedRows]) -> pl.DataFrame:
    """Return a resume at the first work after each pause that has none: events do get lost."""
    following = pl.col("at", "is_paused").shift(-1).over("capacity").name.prefix("next_")
    unended = states.with_columns(following).filter(
        "is_paused", pl.col("next_is_paused").fill_null(True)
    )
    resumes = []
    if unended.height:
        work = pl.concat([states["capacity", "at"].clear(), *map(_work, usage)])
        for capacity, at, until in unended.select("capacity", "at", "next_at").iter_rows():
            own = work.filter(
                pl.col("capacity").eq_missing(capacity), pl.col("at") > at + _SETTLING
            )
            if (first := own["at"].min()) and (until is None or first < until):
                resumes.append((capacity, first, False))
    return pl.DataFrame(resumes, states.schema, orient="row")


def overloads(states: pl.DataFrame, usage: Iterable[ParsedRows]) -> pl.DataFrame:
    """Return the stretches in which the state was Overloaded, with the stage that it names."""
    reason, at = pl.col("reason").fill_null("").str.to_lowercase(), pl.col("at")
    stage = pl.coalesce(
        pl.when(reason.str.contains(words)).then(pl.lit(stage)) for words, stage in _STAGES.items()
    )
    rows = states.select("capacity", start=at, end=at.shift(-1).over("capacity"), stage=stage)
    rows = rows.filter(states["state"].str.contains("(?i)^overload")).drop_nulls("stage")
    if rows["end"].has_nulls():
        # It lasts while the input does. After a day, the next event is more likely lost.
        last = pl.concat(rows["at"] for rows in (states, *map(_work, usage))).max()
        start = pl.col("start")
        end = pl.min_horizontal(pl.lit(last, TIME) + TIMEPOINT, start + timedelta(days=1))
        rows = rows.with_columns(pl.col("end").fill_null(end))
    return rows


def _stretches(flags: pl.DataFrame) -> pl.DataFrame:
    """Return one capacity's pauses, from rows in order that say if it `is_paused` `at` a time."""
    changes = flags.filter(pl.col("is_paused") != pl.col("is_paused").shift(fill_value=False))
    rows = changes.with_columns(paused="at", resumed=pl.col("at").shift(-1))
    return rows.filter("is_paused").select(list(schema.PAUSES))


def from_states(states: pl.DataFrame, usage: Iterable[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Return the pauses. `usage` holds the operations and the series."""
    if states.is_empty():
        return schema.empty(schema.PAUSES)
    # Deleting a paused capacity does not resume it.
    states = states.filter(~pl.col("state").str.contains("(?i)delet"))
    is_paused = pl.col("state").str.contains("(?i)suspend|pause")
    states = _in_order(states.with_columns(is_paused=is_paused))
    states = states.filter(~_is_of_paused_run()).select("capacity", "at", "is_paused")
    resumes = _lost_resumes(states, usage)
    template = "Ended {n:# pause} with no recorded resume where work begins again."
    tally.count(resumes.height, "resume_lost", template, Weight.NOTE)
    changes = _in_order(pl.concat([states, resumes])).partition_by("capacity")
    return schema.stacked(map(_stretches, changes), schema.PAUSES)


def with_stated(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.DataFrame:
    """Add the pauses that one capacity's timeline states: as such, or by a bill and no usage."""
    is_billed = pl.when(USAGE > 0).then(False).when(pl.col("pause_cu_seconds") > 0).then(True)
    is_paused = pl.coalesce("paused", is_billed.forward_fill(), False)
    stated = _stretches(series.select("capacity", at="timepoint", is_paused=is_paused))
    return pl.concat([pauses, stated]).sort("paused")


def _is_near_pause(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.Series:
    times = series["timepoint"]
    starts = pauses["paused"].sort()
    if starts.is_empty():
        return pl.repeat(False, len(times), eager=True)
    return starts.search_sorted(times - _NEAR) < starts.search_sorted(times + _NEAR, side="right")


def _is_spike(series: pl.DataFrame, pauses: pl.DataFrame) -> pl.Series:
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
    is_spike = rises & falls & (pl.lit(_is_near_pause(series, pauses)) | unannounced)
    # A source that gives a pause's bill apart has no spikes.
    is_spike &= pl.col("pause_cu_seconds").is_null()
    return series.select(is_spike.fill_null(False) & (budget > 0)).to_series()


def settle_spikes(
    series: pl.DataFrame, pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Move one capacity's pause spikes out of its usage, and add the pauses that they reveal."""
    spikes = _is_spike(series, pauses)
    if not spikes.any():
        return series, pauses
    template = "Read {n:# spike} as the bill for a pause, not as usage."
    tally.count(spikes.sum(), "pause_spikes", template, Weight.NOTE)
    spike = pl.lit(spikes)
    next_use = pl.when(USAGE > 0).then("timepoint").shift(-1).backward_fill()
    revealed = series.select("capacity", paused="timepoint", resumed=next_use).filter(
        spikes & ~_is_near_pause(series, pauses)
    )
    series = series.with_columns(
        *(pl.when(spike).then(0.0).otherwise(name).alias(name) for name in schema.USAGE_COLUMNS),
        *(pl.when(~spike).then(name) for name in schema.GAUGES),
        pause_cu_seconds=pl.when(spike).then(USAGE).otherwise(pl.coalesce("pause_cu_seconds", 0.0)),
    )
    return series, pl.concat([pauses, revealed]).sort("paused")
