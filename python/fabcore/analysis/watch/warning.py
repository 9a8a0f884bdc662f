"""How each capacity stands now, what is coming, why, and what to do about it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis import incident, recover
from fabcore.analysis.watch.track_record import SHOWN, track_record
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.scenario import RECORDED
from fabcore.telemetry import UNNAMED_CAPACITY, today_of
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, duration, heading, worded

_FIGURES = {"throttling_probability": "Chance of throttling", "minutes_to_throttling": "In about"}
_FIGURES |= {"data_age_minutes": "Age of the data"}
_SCHEMA = {"capacity": pl.String(), "state": pl.String(), "alert": pl.Boolean()}
_SCHEMA |= dict.fromkeys((*_FIGURES, *(gauge.column for gauge in GAUGES)), pl.Float64())
_SCHEMA |= dict.fromkeys(("cause", "remedy", "message"), pl.String())
_CALM_STATES = ("healthy", "paused", "retired")
_OPENINGS = {
    **dict.fromkeys(("healthy", "at_risk"), "{who} {situation.warning}."),
    "paused": "{who} is paused.",
    "no_data": "{who} has no data up to that time.",
    "stale": "{who} has had no data since {last_seen}, {data_age_minutes:duration} ago.",
    "retired": "{who} has had no data since {last_seen}, and is taken as retired.",
    "unwatched": "{who} cannot be watched: {error.problem}.",
}
_SPIKES = "A sudden spike cannot be foreseen: the warning goes by what builds up and what recurs."
_TRACK_RECORD = (
    "Seeing only the past at each moment, watch would have warned of {caught:,} of "
    "{episodes:# episode}, with {false_alarms_per_week:.1f} false alarms a week."
)
# A row of `capacities`, with what its message is worded from.
_Finding = dict[str, Any]


class Watch(Answer):
    """Each capacity's state. One that cannot be judged is an alert, and stops no other."""

    caveats: list[Caveat]
    _JSON_KEYS = ("alert", "at")

    def __init__(
        self, replay: Replay, now: int, ahead: int, stale: timedelta, backtest: bool
    ) -> None:
        self.at = time_of(now)
        self.backtest = pl.DataFrame()
        self.caveats = [Caveat("spikes_unforeseen", _SPIKES), *replay.telemetry.caveats]
        self._ahead = ahead
        self._findings: dict[str, _Finding] = {}
        source = replay.telemetry
        if not (source.has_operations or source.series.height or source.totals.height):
            self._findings[UNNAMED_CAPACITY] = {"state": "no_data"}
            return
        # On the recorded SKUs, a capacity owes what really ran.
        replay = replay.under(replay.scenario, as_recorded=replay.scenario.sku == RECORDED)
        past = incident.up_to(replay, now)
        lookouts = []
        # A SKU of unknown size, such as Premium Per User, is no capacity.
        for name in (name for name in replay.spans_micros if not replay.unreplayed.get(name)):
            try:
                own = incident.as_it_happened(replay.only([name]))
                lookouts.append(incident.Lookout(own, name, past))
                self._findings[name] = _finding(replay, lookouts[-1], now, ahead, stale)
            except InputError as error:
                self._findings[name] = {"state": "unwatched", "error": error}
        # If no capacity could be watched, this raises the first one's error.
        watched = [each.name for each in lookouts] or self._findings
        self.caveats[1:1] = replay.only([*watched, *replay.unreplayed]).omissions
        if backtest:
            self.backtest = track_record(lookouts, now, ahead, stale)

    @property
    def capacities(self) -> pl.DataFrame:
        """A row per capacity, those with an alert first."""
        with self._in_zone():
            rows = pl.DataFrame([_row(*each) for each in self._findings.items()], _SCHEMA)
        order = ~pl.col("alert"), -pl.col("throttling_probability"), "capacity"
        return rows.sort(*order, nulls_last=True)

    @property
    def alert(self) -> bool:
        return self.capacities["alert"].any()

    def _scope(self) -> Scope:
        return Scope(start=self.at, end=self.at)

    def _answer(self) -> str:
        if self.backtest.height:
            return worded(_TRACK_RECORD, **self.backtest.row(0, named=True))
        rows = self.capacities
        told = rows.filter(pl.col("alert") | (pl.col("state") == "retired"))["message"].to_list()
        if not self.alert and (count := rows.height - len(told)):
            who = "The capacity is" if count == 1 else f"All {count} capacities are"
            soon = duration(self._ahead * TIMEPOINT_MINUTES)
            told.insert(0, f"{who} unlikely to throttle in the next {soon}.")
        return " ".join(told[:5])

    def _tables(self) -> Iterator[Table]:
        rows = self.capacities
        shown = {} if self.backtest.height else {"capacity": "", "state": "", **_FIGURES}
        view = rows.with_columns(pl.when(state="at_risk").then("minutes_to_throttling"))
        cells = {"minutes_to_throttling": lambda minutes: duration(minutes) if minutes else ""}
        states = Table("capacities", rows, shown, view=view, cells=cells, most_rows=rows.height)
        record = Table("backtest", self.backtest, {} if shown else SHOWN)
        yield from (states, record) if shown else (record, states)


def _finding(
    replay: Replay, lookout: incident.Lookout, now: int, ahead: int, stale_after: timedelta
) -> _Finding:
    if now < lookout.first:
        return {"state": "no_data"}
    last = lookout.last_seen(now)
    finding = {"last_seen": time_of(last), "data_age_minutes": (now - last) * TIMEPOINT_MINUTES}
    if lookout.is_stale(now, stale_after):
        today = today_of(replay.recorded).get(lookout.name)
        return finding | {"state": "retired" if today and today.retired else "stale"}
    # The last operations count from the next timepoint, for which `recover` answers too.
    now += now == lookout.end - 1 and not lookout.capacity.is_series
    situation = lookout.situation(now, ahead)
    if situation.state not in _CALM_STATES:
        finding["way_out"] = recover.Recovery(recover.position_of(lookout, now, ahead))
    return finding | lookout.row(now) | situation._asdict() | {"situation": situation}


def _row(name: str, finding: _Finding) -> _Finding:
    state = finding["state"]
    opening = _OPENINGS.get(state, f"{{who}} is throttled now ({heading(state).lower()}).")
    who = "The capacity" if name == UNNAMED_CAPACITY else name
    sentences = [worded(opening, who=who, **finding)]
    row = finding | {"capacity": name, "alert": state not in _CALM_STATES}
    if way_out := finding.get("way_out"):
        row |= {"cause": way_out.cause and way_out.cause.name, "remedy": way_out.remedy or None}
        sentences += [way_out.cause and way_out.cause.sentences, way_out.remedy]
    return row | {"message": " ".join(filter(None, sentences))}
