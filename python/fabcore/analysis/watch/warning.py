"""How each capacity stands now, what is coming, why, and what to do about it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities, timepoint_at
from fabcore.analysis.forecast import chance_text, checked_whole
from fabcore.analysis.recover import (
    LASTING_TIMEPOINTS,
    WORK_TIMEPOINTS,
    Position,
    options,
    remedy_text,
)
from fabcore.analysis.watch.lookout import ALERT_FROM_PROBABILITY, Lookout
from fabcore.analysis.watch.track_record import track_record
from fabcore.futures import carried_on, coming_hours, comparable_shifts
from fabcore.scenario import RECORDED
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.throttling import GAUGES
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    HOUR_TIMEPOINTS,
    TIMEPOINT_MICROS,
    TIMEPOINT_MINUTES,
    time_of,
    timepoints_of,
)
from fabcore.wording import duration, heading, moment, shown_zone

# Even a capacity that is often idle is not silent for longer than a long weekend.
_LONGEST_QUIET_MINUTES = 3 * 24 * 60
_SCHEMA = {
    "capacity": pl.String(),
    "state": pl.String(),
    "alert": pl.Boolean(),
    **dict.fromkeys(
        ("throttling_probability", "minutes_to_throttling", "data_age_minutes"), pl.Float64()
    ),
    **dict.fromkeys((gauge.column for gauge in GAUGES), pl.Float64()),
    **dict.fromkeys(("cause", "remedy", "message"), pl.String()),
}
STALE_STATES = ("stale", "no_data")


@dataclass(frozen=True)
class Watch:
    """`capacities` has those with an alert first. `backtest` is empty unless it was asked for."""

    answer: str
    alert: bool
    at: datetime
    capacities: pl.DataFrame
    backtest: pl.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return f"<fabcore.Watch: {self.answer}>"


def watch_of(
    replay: Replay,
    at: datetime | str,
    lookahead_minutes: float,
    stale_minutes: float,
    capacity: str | None,
    backtest: bool,
) -> Watch:
    now = timepoint_at(at)
    ahead = round(
        checked_whole(lookahead_minutes, "lookahead_minutes", 1, 1440) / TIMEPOINT_MINUTES
    )
    stale_minutes = checked_whole(stale_minutes, "stale_minutes", 1, 10**6)
    source = replay.telemetry
    if not (source.has_operations or source.series.height or source.totals.height):
        message = "The input holds no data, so nothing is known about any capacity."
        rows = pl.DataFrame(
            [{"capacity": UNNAMED_CAPACITY, "state": "no_data", "alert": True, "message": message}],
            _SCHEMA,
        )
        return Watch(message, True, time_of(now), rows, pl.DataFrame(), source.notes)
    replay = replay.under(replay.scenario, replay.scenario.sku == RECORDED)
    replay = replay.only(chosen_capacities(replay, capacity))
    has_later = any(span[1] // TIMEPOINT_MICROS > now for span in replay.spans_micros.values())
    past = (
        replay.without(timepoints_of(pl.col("end")) > now)
        if has_later and source.has_operations
        else replay
    )
    last_rows = _last_operations(replay, now) if has_later else {}
    found = []
    for name in past.capacities:
        lookout = Lookout(past, name)
        own = lookout.capacity
        if own.series_timepoints is not None:
            last = own.series_timepoints.filter(own.series_timepoints <= now).max()
        else:
            last = last_rows.get(name) if has_later else own.span_micros[1] // TIMEPOINT_MICROS
        found.append(_standing(past, lookout, now, last, ahead, stale_minutes) | {"capacity": name})  # type: ignore[arg-type]
    table = pl.DataFrame(found, _SCHEMA).sort(
        ~pl.col("alert"), -pl.col("throttling_probability"), "capacity", nulls_last=True
    )
    alerts = table.filter("alert")["message"].to_list()
    who = "The capacity is" if table.height == 1 else f"All {table.height} capacities are"
    answer = (
        " ".join(alerts[:5])
        or f"{who} unlikely to throttle in the next {duration(lookahead_minutes)}."
    )
    notes = [
        "A sudden spike cannot be foreseen: the warning goes by what builds up and what recurs.",
        *replay.silence_notes,
        *source.notes,
    ]
    record = (
        track_record([Lookout(replay, name) for name in replay.capacities], now, ahead)
        if backtest
        else pl.DataFrame()
    )
    return Watch(answer, bool(alerts), time_of(now), table, record, notes)


def _last_operations(replay: Replay, now: int) -> dict[str, int]:
    """Return each capacity's last timepoint up to `now` in which an operation starts or ends."""
    times = (timepoints_of(pl.col(name)) for name in ("start", "end"))
    last = (
        pl.max_horizontal(*(pl.when(each <= now).then(each) for each in times)).max().alias("last")
    )
    parts = (
        [batch.group_by("capacity").agg(last) for batch in replay.rows(["end"])]
        if replay.with_operations
        else []
    )
    return dict(pl.concat(parts).group_by("capacity").max().rows()) if parts else {}


def _is_usually_silent(lookout: Lookout, last: int, now: int) -> bool:
    """Return whether operations were as absent in these hours on every comparable day."""
    shifts = comparable_shifts(lookout.demand(now)) if not lookout.capacity.is_series else []
    shifts = [shift for shift in shifts if now - shift <= last and last - shift >= lookout.first]
    edges = ([min(last + HOUR_TIMEPOINTS // 2, now) - shift, now - shift] for shift in shifts)
    return bool(shifts) and all(lookout.work.demand_cu_seconds(pair).sum() < 0.01 for pair in edges)


def _standing(
    replay: Replay, lookout: Lookout, now: int, last: int | None, ahead: int, stale_minutes: float
) -> dict[str, Any]:
    name = lookout.capacity.name
    who = "The capacity" if name == UNNAMED_CAPACITY else name
    if last is None:
        return {"state": "no_data", "alert": True, "message": f"{who} has no data up to that time."}
    age_minutes = (now - last) * TIMEPOINT_MINUTES
    row: dict[str, Any] = {
        "data_age_minutes": age_minutes,
        "alert": False,
        "throttling_probability": 0.0,
    }
    pauses = [each.paused for each in replay.recorded.pauses(name) if each.timepoint <= now]
    planned = [each.paused for each in lookout.capacity.states if each.timepoint <= now]
    if (pauses or planned or [False])[-1]:
        return row | {"state": "paused", "message": f"{who} is paused."}
    if age_minutes > stale_minutes and not (
        age_minutes < _LONGEST_QUIET_MINUTES and _is_usually_silent(lookout, last, now)
    ):
        message = (
            f"{who} has had no data since {moment(time_of(last))} {shown_zone()}, "
            f"{duration(age_minutes)} ago."
        )
        return row | {
            "state": "stale",
            "alert": True,
            "throttling_probability": None,
            "message": message,
        }
    # An operation's window opens in the timepoint after its end.
    since = min(last if lookout.capacity.is_series else last + 1, now)
    known = lookout.timeline.slice(
        min(
            (since if lookout.capacity.is_series else now) - lookout.first,
            lookout.timeline.height - 1,
        ),
        1 if lookout.capacity.is_series else ahead + 1,
    )
    stages = known["stage"].to_list()
    row |= known.select(gauge.column for gauge in GAUGES).row(0, named=True)
    probability, first = lookout.chance(since, now + ahead)
    if certain := [number for number, stage in enumerate(stages) if stage != "none"]:
        probability, first = 1.0, now + certain[0]
    minutes = None if first is None else max(first - now, 0) * TIMEPOINT_MINUTES
    row |= {"throttling_probability": probability, "minutes_to_throttling": minutes}
    if probability < ALERT_FROM_PROBABILITY:
        return row | {"state": "healthy", "message": f"{who} is unlikely to throttle soon."}
    if stages[0] != "none":
        state, message = stages[0], f"{who} is throttled now ({heading(stages[0]).lower()})."
    else:
        state, about = "at_risk", duration(max(round(minutes or 0), 1))
        message = (
            f"{who} {'will probably' if probability >= 0.5 else 'may well'} throttle in about "
            f"{about} ({chance_text(probability)} chance)."
        )
    cause, remedy = (
        _cause(replay, lookout, now),
        _remedy(replay, lookout, since, now + ahead, stages[0] != "none"),
    )
    message = " ".join(filter(None, [message, cause and f"The likely cause is {cause}.", remedy]))
    return row | {
        "state": state,
        "alert": True,
        "cause": cause,
        "remedy": remedy or None,
        "message": message,
    }


def _cause(replay: Replay, lookout: Lookout, now: int) -> str | None:
    """Return the item with the most load in the hour around now, going by comparable days."""
    names = [name for name in ("item", "workspace") if name in replay.telemetry.columns]
    if not names or lookout.capacity.name not in replay.with_operations:
        return None
    ended, shifts = timepoints_of(pl.col("end")), comparable_shifts(lookout.demand(now))
    coming = [
        (ended - (now - shift)).is_between(0, HOUR_TIMEPOINTS) / len(shifts) for shift in shifts
    ]
    interactive = sum(coming, (now - ended).is_between(0, HOUR_TIMEPOINTS).cast(pl.Float64))
    weight = (
        pl.when(pl.col("kind") == "background")
        .then((now - ended).is_between(0, DAY_TIMEPOINTS) / 12)
        .otherwise(interactive)
    )
    load = (weight * pl.col("replayed_cu_seconds") * ~pl.col("on_demand")).sum().alias("load")
    parts = (
        batch.group_by(names).agg(load)
        for batch in replay.only([lookout.capacity.name]).rows([*names, "end", "kind"])
    )
    top = pl.concat(parts).group_by(names).sum().sort(-pl.col("load"), *names).row(0)
    return " in ".join(filter(None, top[:-1])) or None


def _remedy(replay: Replay, lookout: Lookout, now: int, end: int, is_throttled: bool) -> str:
    standing, demand = lookout.standing(now), lookout.demand(now)
    position = Position(
        "series",
        lookout.capacity.name,
        standing.state,
        now,
        standing.outlook(),
        standing.overage_billed_cu_seconds,
    )
    futures = [carried_on(demand, end - now + 1), *coming_hours(demand, WORK_TIMEPOINTS)]
    outlooks = [
        standing.outlook(demand.work.drawn(each))._replace(
            quiet_timepoints=max(LASTING_TIMEPOINTS, end - now + 1)
        )
        for each in futures
    ]
    waits = [each.ahead().wait_minutes() for each in outlooks]
    position.futures = [
        outlooks[n] for n in sorted(range(len(waits)), key=waits.__getitem__) if waits[n]
    ]
    prices = msgspec.structs.replace(
        replay.scenario.prices, cu_hour=lookout.capacity.scenario.prices.cu_hour
    )
    if not position.futures:
        return ""
    return remedy_text(
        options(position, prices),
        standing.state.sku.name,
        prices.currency,
        "end it at once" if is_throttled else "prevent it",
    )
