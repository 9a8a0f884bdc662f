"""Compares a replay of operations with the series that Fabric recorded for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from fabcore._ledger import KnownState, Replay
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY, Recorded, Telemetry
from fabcore.throttling import GAUGES, budget_cu_seconds
from fabcore.timepoints import EPOCH, time_of, timepoint_of, timepoints_of
from fabcore.wording import counted, listed, moment, option, shown_zone

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_CARRY = "carryforward_cu_seconds"
_COLUMNS = (*_USAGE, _CARRY, *(gauge.column for gauge in GAUGES))
_DAY = timedelta(hours=24)
# Below these an error counts as a share of them, not of the value: a gauge's reading, and
# CU-seconds in percent of one timepoint's budget.
_NEAR_ZERO_GAUGE_PCT = 0.01
_NEAR_ZERO_BUDGET_PCT = 0.1
_SCHEMA = {
    "capacity": pl.String(),
    "column": pl.String(),
    "timepoints": pl.Int64(),
    "worst_error_pct": pl.Float64(),
    "timepoint": pl.Datetime("us", "UTC"),
    "recorded": pl.Float64(),
    "replayed": pl.Float64(),
    "passed": pl.Boolean(),
}


@dataclass(frozen=True)
class Verification:
    """`columns` has a row per capacity and compared column, with its worst error and where."""

    passed: bool
    answer: str
    columns: pl.DataFrame
    notes: list[str]


def verification_of(
    telemetry: Telemetry, reference: Telemetry, tolerance_pct: float
) -> Verification:
    if not tolerance_pct >= 0:
        raise InputError(f"tolerance_pct: got {tolerance_pct}; use 0 or more")
    telemetry.require_replayable()
    replay, recorded = Replay(telemetry, Scenario(RECORDED), as_recorded=True), Recorded(reference)
    if not telemetry.has_operations:
        raise InputError(
            f"verify replays operations, and the input is a series; it goes in {option('against')}"
        )
    if not recorded.series:
        raise InputError("against: it holds no series; use Summary events, FUAM or the app's chart")
    names = replay.with_operations
    notes = [*telemetry.notes, *reference.notes]
    counterpart = partial(
        telemetry.names("capacity").counterpart, other=reference.names("capacity")
    )
    tables, uncompared = [pl.DataFrame(schema=_SCHEMA)], []
    for name, series_name in _pairs(names, list(recorded.series), counterpart, notes):
        states = recorded.states(replay.scenario, series_name, replay.spans_micros[name], True)
        own = replay.only([name]).with_history(name, states)
        comparison = _Comparison(own, recorded.series[series_name], tolerance_pct)
        rows = comparison.comparable_rows()
        whose = f"{name}: " if len(names) > 1 else ""
        notes += [whose + note for note in comparison.notes]
        tables.append(_worst_errors(rows, series_name, tolerance_pct))
        if rows.is_empty():
            uncompared.append(series_name)
    columns = pl.concat(tables)
    passed = not uncompared and bool(columns["passed"].all())
    return Verification(passed, _answer(columns, uncompared, tolerance_pct), columns, notes)


def _pairs(
    replayed: list[str],
    recorded: list[str],
    counterpart: Callable[[str], str | None],
    notes: list[str],
) -> list[tuple[str, str]]:
    if len(replayed) == len(recorded) == 1 and UNNAMED_CAPACITY in replayed + recorded:
        return [(replayed[0], recorded[0])]
    pairs = [(name, str(other)) for name in replayed if (other := counterpart(name)) in recorded]
    if not pairs:
        raise InputError(
            f"against: the series is of {listed(recorded)}, and the operations of "
            f"{listed(replayed)}; no capacity is in both"
        )
    if unmatched := [name for name in replayed if name not in dict(pairs)]:
        notes.append(f"There is no series for {listed(unmatched)}, so it was not compared.")
    return pairs


def _as_sent(series: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows that fill gaps, which have no gauges where the others do."""
    gauges = [gauge.column for gauge in GAUGES if gauge.column in series.columns]
    if not gauges:
        return series
    sent = series.filter(pl.any_horizontal(pl.col(gauges).is_not_null()))
    return sent if sent.height else series


def _replayed(name: str) -> str:
    return f"{name}_replayed"


def _error_pct(name: str) -> pl.Expr:
    """Signed: above zero where the series has more than the replay."""
    budget = budget_cu_seconds(pl.col("base_cu"))
    near_zero = (
        _NEAR_ZERO_GAUGE_PCT if name.endswith("_pct") else budget * _NEAR_ZERO_BUDGET_PCT / 100
    )
    return 100 * (pl.col(name) - pl.col(_replayed(name))) / pl.max_horizontal(name, near_zero)


class _Comparison:
    """One capacity's series beside its replay, cut to the rows that the operations can explain."""

    def __init__(self, replay: Replay, series: pl.DataFrame, tolerance_pct: float) -> None:
        self._replay, self._series = replay, _as_sent(series)
        ((self._name, self._span_micros),) = replay.spans_micros.items()
        self._tolerance_pct = tolerance_pct
        self.notes: list[str] = []
        self._follow_payments()

    def _follow_payments(self) -> None:
        """The threshold behind recorded overage is unknown, so take over what each payment left."""
        if {"overage_cu_seconds", _CARRY} <= set(self._series.columns):
            after = self._series.filter(pl.col("overage_cu_seconds").shift() > 0).drop_nulls(_CARRY)
            if after.height:
                left = after.select(timepoints_of(pl.col("timepoint")), _CARRY).rows()
                self._replay = self._replay.starting_from(
                    self._name, *(KnownState(*s) for s in left)
                )
                self.notes.append(
                    f"The carryforward after {counted(after.height, 'overage payment')} is the "
                    "recorded one."
                )

    def comparable_rows(self) -> pl.DataFrame:
        began, ended = (EPOCH + timedelta(microseconds=micros) for micros in self._span_micros)
        began = time_of(timepoint_of(began))
        rows = self._beside(self._replay)
        head = rows.filter(pl.col("timepoint") <= max(began, rows["timepoint"][0]))
        if head["timepoint"][0] < began + _DAY and self._has_more(head, (*_USAGE, _CARRY)):
            rows = self._after_first_day(began + _DAY)
        elif self._has_more(head, [_CARRY]):
            rows = self._from_recorded_carryforward(rows["timepoint"][0])
        rows = rows.filter(pl.col("timepoint") >= began)

        later = rows.filter(pl.col("timepoint") > ended)
        if self._has_more(later, _USAGE):
            self.notes.append(
                f"The series has work from after the operations end at {moment(ended)} "
                f"{shown_zone()}, so "
                f"its last {counted(later.height, 'timepoint')} are not compared."
            )
            rows = rows.head(rows.height - later.height)
        if "pause_cu_seconds" in rows.columns:
            rows = rows.filter(pl.col("pause_cu_seconds").fill_null(0) == 0)
        # Rows with no usage on either side would match whatever the rules were.
        used = pl.sum_horizontal(*_USAGE, *map(_replayed, _USAGE)) > 0
        return rows if rows.select(used.any()).item() else rows.clear()

    def _after_first_day(self, start: datetime) -> pl.DataFrame:
        self.notes.append(
            "The series has work from before the operations begin. That work is missing, so the "
            f"first 24 hours, up to {moment(start)} {shown_zone()}, are skipped."
        )
        return self._from_recorded_carryforward(start)

    def _from_recorded_carryforward(self, start: datetime) -> pl.DataFrame:
        replay, rest = self._replay, self._series.filter(pl.col("timepoint") >= start)
        if _CARRY in rest.columns and (known := rest.drop_nulls(_CARRY)).height:
            start = known["timepoint"][0]
            state = KnownState(timepoint_of(start), known[_CARRY][0])
            replay = replay.starting_from(self._name, state)
            self.notes.append(
                f"The carryforward at {moment(start)} {shown_zone()} is taken from the series."
            )
        return self._beside(replay).filter(pl.col("timepoint") >= start)

    def _beside(self, replay: Replay) -> pl.DataFrame:
        replayed = replay.timeline.select(
            "timepoint", *(pl.col(n).alias(_replayed(n)) for n in _COLUMNS)
        )
        joined = self._series.join(replayed, on="timepoint", how="left").sort("timepoint")
        return joined.with_columns(pl.col(_replayed(name)).fill_null(0) for name in _COLUMNS)

    def _has_more(self, rows: pl.DataFrame, names: Iterable[str]) -> bool:
        """Whether the series has more in any of these columns than the replay explains."""
        errors = (_error_pct(name) > self._tolerance_pct for name in names if name in rows.columns)
        return any(rows.select(error.any()).item() for error in errors)


def _worst_errors(rows: pl.DataFrame, capacity: str, tolerance_pct: float) -> pl.DataFrame:
    found = []
    for name in _COLUMNS:
        if name in rows.columns and (known := rows.drop_nulls(name)).height:
            errors = known.select(_error_pct(name).abs()).to_series()
            at = errors.arg_max() or 0
            worst = known.select("timepoint", name, _replayed(name)).row(at)
            found.append(
                (capacity, name, known.height, errors[at], *worst, errors[at] <= tolerance_pct)
            )
    return pl.DataFrame(found, _SCHEMA, orient="row")


def _answer(columns: pl.DataFrame, uncompared: list[str], tolerance_pct: float) -> str:
    if uncompared:
        whose = "" if columns.is_empty() else f" for {listed(uncompared)}"
        return (
            f"Nothing is left to compare{whose}: the operations and the series must share "
            "some usage, for more than 24 hours where earlier work is missing."
        )
    worst = columns.sort("worst_error_pct").row(-1, named=True)
    timepoints = columns.group_by("capacity").agg(pl.col("timepoints").max())["timepoints"].sum()
    if worst["passed"]:
        return (
            f"The replay matches the series on {counted(int(timepoints), 'timepoint')}: the "
            f"worst error is {worst['worst_error_pct']:.3f}%, within {tolerance_pct:g}%."
        )
    return (
        f"The replay does not match the series: {worst['column']} is off by "
        f"{worst['worst_error_pct']:,.3f}% at {moment(worst['timepoint'])} {shown_zone()}, "
        f"above {tolerance_pct:g}%."
    )
