"""How each capacity stands now, what is coming, why, and what to do about it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities, timepoint_at
from fabcore.analysis.incident import Lookout, Situation, up_to
from fabcore.analysis.recover import Recovery, recovery_at
from fabcore.analysis.watch.track_record import track_record
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.scenario import RECORDED
from fabcore.telemetry import UNNAMED_CAPACITY, today_of
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, counted, duration, heading, listed, worded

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
_CALM_STATES = ("healthy", "paused", "retired")
# The states in which nothing is known of the chance of throttling.
_UNKNOWN = {
    "no_data": "{who} has no data up to that time.",
    "stale": "{who} has had no data since {last_seen}, {age_minutes:duration} ago.",
    "retired": "{who} has had no data since {last_seen}, and is taken as retired.",
    "unwatched": "{who} cannot be watched: {error}.",
}
_MOST_ALERTS_TOLD = 5
_SPIKES = "A sudden spike cannot be foreseen: the warning goes by what builds up and what recurs."


class _Finding(NamedTuple):
    capacity: str
    situation: Situation
    last_seen: datetime | None = None
    age_minutes: float | None = None
    gauges_pct: Mapping[str, float] = {}
    recovery: Recovery | None = None
    error: InputError | None = None

    def row(self) -> dict[str, Any]:
        state, probability, minutes = self.situation
        who = "The capacity" if self.capacity == UNNAMED_CAPACITY else self.capacity
        if state in _UNKNOWN:
            opening = worded(_UNKNOWN[state], who=who, **self._asdict())
        elif self.situation.is_throttled:
            opening = f"{who} is throttled now ({heading(state).lower()})."
        else:
            opening = f"{who} {'is paused' if state == 'paused' else self.situation.warning}."
        cause = self.recovery.cause if self.recovery else None
        remedy = self.recovery.remedy if self.recovery else None
        return {
            "capacity": self.capacity,
            "state": state,
            "alert": state not in _CALM_STATES,
            "throttling_probability": None if state in _UNKNOWN else probability,
            "minutes_to_throttling": minutes,
            "data_age_minutes": self.age_minutes,
            **self.gauges_pct,
            "cause": cause and cause.name,
            "remedy": remedy or None,
            "message": " ".join(filter(None, [opening, cause and cause.sentences, remedy])),
        }


@dataclass(frozen=True, repr=False)
class Watch(Answer):
    """`backtest` is empty unless it was asked for."""

    at: datetime
    backtest: pl.DataFrame
    caveats: list[Caveat]
    _findings: Sequence[_Finding]
    _lookahead_minutes: float

    _JSON_KEYS = ("alert", "at")

    @property
    def capacities(self) -> pl.DataFrame:
        """A row per capacity, those with an alert first."""
        with self._in_zone():
            rows = pl.DataFrame([each.row() for each in self._findings], _SCHEMA)
        order = ~pl.col("alert"), -pl.col("throttling_probability"), "capacity"
        return rows.sort(order, nulls_last=True)

    @property
    def alert(self) -> bool:
        return any(each.situation.state not in _CALM_STATES for each in self._findings)

    def _scope(self) -> Scope:
        return Scope(start=self.at, end=self.at)

    def _answer(self) -> str:
        if self.backtest.height:
            own = self.backtest.row(0, named=True)
            return (
                f"Seeing only the past at each moment, watch would have warned of {own['caught']:,}"
                f" of {counted(own['episodes'], 'episode')}, with"
                f" {own['false_alarms_per_week']:.1f} false alarms a week."
            )
        rows = self.capacities
        if alerts := rows.filter("alert")["message"].to_list():
            untold = rows.filter("alert")["capacity"].to_list()[_MOST_ALERTS_TOLD:]
            more = [f"There are also alerts for {listed(untold)}."] if untold else []
            return " ".join([*alerts[:_MOST_ALERTS_TOLD], *more])
        retired = rows.filter(state="retired")["message"].to_list()
        count = rows.height - len(retired)
        who = "The capacity is" if count == 1 else f"All {count} capacities are"
        calm = f"{who} unlikely to throttle in the next {duration(self._lookahead_minutes)}."
        return " ".join([calm] * bool(count) + retired)

    def _tables(self) -> Iterator[Table]:
        shown = {"capacity": "", "state": "", "throttling_probability": "Chance of throttling"}
        shown |= {"minutes_to_throttling": "In about", "data_age_minutes": "Age of the data"}
        soon = pl.when(state="at_risk").then("minutes_to_throttling")
        cells = {"minutes_to_throttling": lambda minutes: duration(minutes) if minutes else ""}
        rows = self.capacities
        if self.backtest.height:
            scores = {"warning": "", "caught": "", "missed": "", "lead_minutes": "Usual lead"}
            scores["false_alarms_per_week"] = "False alarms a week"
            yield Table(
                "backtest", self.backtest, scores | {"stale_alerts_per_week": "Of them stale"}
            )
            yield Table("capacities", rows)
        else:
            view = rows.with_columns(soon)
            yield Table("capacities", rows, shown, view=view, cells=cells, most_rows=rows.height)
            yield Table("backtest", self.backtest)


def watch_of(
    replay: Replay,
    at: datetime | str,
    lookahead_minutes: float,
    stale_minutes: float,
    capacity: str | None,
    backtest: bool,
) -> Watch:
    """Return each capacity's state. One that cannot be judged is an alert, and stops no other."""
    now = timepoint_at(at)
    ahead = round(lookahead_minutes / TIMEPOINT_MINUTES)
    stale_after = timedelta(minutes=stale_minutes)
    source = replay.telemetry
    if not (source.has_operations or source.series.height or source.totals.height):
        nothing = [_Finding(UNNAMED_CAPACITY, Situation("no_data"))]
        return Watch(time_of(now), pl.DataFrame(), source.caveats, nothing, lookahead_minutes)
    replay = replay.under(replay.scenario, replay.scenario.sku == RECORDED)
    replay = replay.only(chosen_capacities(replay, capacity))
    past = up_to(replay, now)
    findings = []
    for name in (name for name in replay.spans_micros if not replay.unreplayed.get(name)):
        try:
            findings.append(_finding(past, name, now, ahead, stale_after))
        except InputError as error:
            findings.append(_Finding(name, Situation("unwatched"), error=error))
    watched = [each.capacity for each in findings if each.error is None]
    if not watched and findings[0].error:
        raise findings[0].error
    replay = replay.only([*watched, *replay.unreplayed])
    record = pl.DataFrame()
    if backtest:
        record = track_record([Lookout(replay, name) for name in watched], now, ahead, stale_after)
    caveats = [Caveat("spikes_unforeseen", _SPIKES), *replay.omissions, *source.caveats]
    return Watch(time_of(now), record, caveats, findings, lookahead_minutes)


def _finding(replay: Replay, name: str, now: int, ahead: int, stale_after: timedelta) -> _Finding:
    lookout = Lookout(replay, name)
    if now < lookout.first:
        return _Finding(name, Situation("no_data"))
    last_seen = lookout.last_seen_by(now)
    seen = time_of(last_seen), (now - last_seen) * TIMEPOINT_MINUTES
    if lookout.state_at(now).paused:
        return _Finding(name, Situation("paused"), *seen)
    if lookout.is_stale(now, stale_after):
        today = today_of(replay.recorded).get(name)
        return _Finding(name, Situation("retired" if today and today.retired else "stale"), *seen)
    situation = lookout.situation(now, ahead)
    gauges_pct = lookout.rows_from(now).select(gauge.column for gauge in GAUGES).row(0, named=True)
    recovery = None
    if situation.state != "healthy":
        # From the data's end, as `recover` answers.
        since = now if now < lookout.last_seen else lookout.end
        recovery = recovery_at(replay, lookout, since, situation, ahead=ahead + max(now - since, 0))
    return _Finding(name, situation, *seen, gauges_pct, recovery)
