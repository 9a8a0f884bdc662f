"""Compares a replay of operations with the series that Fabric recorded for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from fabcore._ledger import KnownState, Replay
from fabcore.answers import Answer, Table
from fabcore.errors import InputError
from fabcore.telemetry import UNNAMED_CAPACITY, Recorded, Telemetry
from fabcore.throttling import GAUGES, budget_cu_seconds
from fabcore.timepoints import time_at, time_of, timepoint_of, timepoints_of
from fabcore.wording import Caveat, Weight, number, percent, worded

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_CARRY = "carryforward_cu_seconds"
_GAUGES = tuple(gauge.column for gauge in GAUGES)
_COLUMNS = (*_USAGE, _CARRY, *_GAUGES)
_DAY = timedelta(hours=24)
# Below these an error counts as a share of them, not of the value, which may be zero.
_NEAR_ZERO_GAUGE_PCT = 0.01
_NEAR_ZERO_CU_SECONDS = budget_cu_seconds(pl.col("base_cu")) / 1000
_VERDICTS = {
    True: "The replay matches the series on {n:# timepoint}: the worst error is"
    " {worst_error_pct:.3f}%, within {tolerance:g}%.",
    False: "The replay does not match the series: {column} is off by {worst_error_pct:,.3f}% at"
    " {timepoint}, above {tolerance:g}%.",
}
_NOTES = {
    "nothing_left": "Nothing is left to compare{whose:on}: the operations and the series must share"
    " some usage, for more than 24 hours where earlier work is missing.",
    "not_compared": "There is no series for {whose:list}, so it was not compared.",
    "payments_followed": "The carryforward{whose:on} after {n:# overage payment} is as recorded.",
    "end_skipped": "The series{whose:on} has work from after the operations end at {at}, so its"
    " last {n:# timepoint} are not compared.",
    "first_day_skipped": "The series{whose:on} has work from before the operations begin. That work"
    " is missing, so the first 24 hours, up to {at}, are skipped.",
    "carryforward_taken": "The carryforward{whose:on} at {at} is taken from the series.",
    "please_report": "If no other note explains it, fabcore may have one of Fabric's rules wrong."
    " Please run `fabcore anonymize FILE... SERIES --output copy`, and attach the zipped copy to a"
    ' "Replay differs from Fabric" issue in fabcore\'s repository.',
}


@dataclass(frozen=True, repr=False)
class Verification(Answer):
    """`columns` has a row per capacity and compared column, with its worst error and where."""

    columns: pl.DataFrame
    caveats: list[Caveat]
    _uncompared: list[str]
    _tolerance_pct: float

    _JSON_KEYS = ("passed",)

    @property
    def passed(self) -> bool:
        return not self._uncompared and bool(self.columns["passed"].all())

    def _answer(self) -> str:
        if self._uncompared:
            return worded(
                _NOTES["nothing_left"], whose=self._uncompared if self.columns.height else []
            )
        worst = self.columns.sort("worst_error_pct").row(-1, named=True)
        compared = self.columns.group_by("capacity").agg(pl.max("timepoints"))["timepoints"].sum()
        return worded(_VERDICTS[self.passed], n=compared, tolerance=self._tolerance_pct, **worst)

    def _tables(self) -> Iterator[Table]:
        names = ["capacity"] * (self.columns["capacity"].n_unique() > 1)
        shown = [*names, "column", "worst_error_pct", "timepoint", "recorded", "replayed", "passed"]
        cells = dict.fromkeys(("recorded", "replayed"), partial(number, decimals=4))
        cells["worst_error_pct"] = partial(percent, decimals=3)
        yield Table("columns", self.columns, shown, cells=cells, most_rows=60)


def verification_of(replay: Replay, reference: Telemetry, tolerance_pct: float) -> Verification:
    """`replay` is as recorded. It takes its SKUs from `reference`."""
    telemetry = replay.telemetry
    telemetry.require_replayable()
    recorded = Recorded(reference)
    if not telemetry.has_operations:
        problem = "verify replays operations, and the input is a series; it goes in {--against}"
        raise InputError(problem, "no_operations")
    if not recorded.series:
        problem = "it holds no series; use Summary events, FUAM or the app's chart"
        raise InputError(problem, parameter="against")
    names = replay.with_operations
    pairs = _pairs(names, telemetry, recorded)
    caveats = [*telemetry.caveats, *reference.caveats]
    if unmatched := [name for name in names if name not in pairs]:
        caveats.append(Caveat("not_compared", _NOTES["not_compared"], whose=unmatched))
    tables = {}
    for name, series_name in pairs.items():
        states = recorded.states(replay.scenario, series_name, replay.spans_micros[name], True)
        own = replay.only([name]).with_history(name, states)
        comparison = _Comparison(own, recorded.series[series_name], tolerance_pct)
        rows = comparison.comparable_rows()
        errors = pl.concat(_worst_error(rows, column) for column in _COLUMNS)
        tables[series_name] = errors.select(pl.lit(series_name).alias("capacity"), pl.all())
        whose = [name] * (len(names) > 1)
        caveats += [Caveat(c, _NOTES[c], whose=whose, **v) for c, v in comparison.noted.items()]
    passed = pl.col("worst_error_pct") <= tolerance_pct
    columns = pl.concat(tables.values()).with_columns(passed=passed)
    if not columns["passed"].all():
        caveats.append(Caveat("please_report", _NOTES["please_report"], Weight.WARNING))
    uncompared = [name for name, table in tables.items() if table.is_empty()]
    return Verification(columns, caveats, uncompared, tolerance_pct)


def _pairs(names: list[str], telemetry: Telemetry, recorded: Recorded) -> dict[str, str]:
    """Return for each replayed capacity the name that the series has for it."""
    others = list(recorded.series)
    if len(names) == len(others) == 1 and UNNAMED_CAPACITY in names + others:
        return {names[0]: others[0]}
    own, theirs = (each.names("capacity") for each in (telemetry, recorded.telemetry))
    counterparts = {name: own.counterpart(name, theirs) for name in names}
    pairs = {name: other for name, other in counterparts.items() if other in recorded.series}
    if not pairs:
        problem = "the series is of {others:list}, but the operations are of {names:list}"
        raise InputError(problem, "no_pair", parameter="against", names=names, others=others)
    return pairs


def _error_pct(name: str) -> pl.Expr:
    """Return the signed error, which is above zero where the series has more than the replay."""
    near_zero = _NEAR_ZERO_GAUGE_PCT if name in _GAUGES else _NEAR_ZERO_CU_SECONDS
    return 100 * (pl.col(name) - pl.col(f"{name}_replayed")) / pl.max_horizontal(name, near_zero)


class _Comparison:
    """One capacity's series beside its replay, cut to the rows that the operations can explain."""

    def __init__(self, replay: Replay, series: pl.DataFrame, tolerance_pct: float) -> None:
        ((self._name, self._span_micros),) = replay.spans_micros.items()
        self._tolerance_pct = tolerance_pct
        #: The values of each note, by its code.
        self.noted: dict[str, dict[str, object]] = {}
        # The rows that fill gaps have no gauges where the others do.
        sent = series.filter(pl.any_horizontal(pl.col(_GAUGES).is_not_null()))
        self._series = sent if sent.height else series
        # An overage threshold may be unknown, so take over what each payment left.
        paid = self._series.filter(pl.col("overage_cu_seconds").shift() > 0).drop_nulls(_CARRY)
        left = paid.select(timepoints_of(pl.col("timepoint")), _CARRY).rows()
        self._replay = replay.starting_from(self._name, *(KnownState(*state) for state in left))
        if left:
            self.noted["payments_followed"] = {"n": len(left)}

    def comparable_rows(self) -> pl.DataFrame:
        began, ended = map(time_at, self._span_micros)
        began = time_of(timepoint_of(began))
        rows = self._beside()
        head = rows.filter(pl.col("timepoint") <= max(began, rows["timepoint"][0]))
        if head["timepoint"][0] < began + _DAY and self._has_more(head, (*_USAGE, _CARRY)):
            self.noted["first_day_skipped"] = {"at": began + _DAY}
            rows = self._beside(began + _DAY)
        elif self._has_more(head, [_CARRY]):
            rows = self._beside(rows["timepoint"][0])
        rows = rows.filter(pl.col("timepoint") >= began)

        later = rows.filter(pl.col("timepoint") > ended)
        if self._has_more(later, _USAGE):
            self.noted["end_skipped"] = {"at": ended, "n": later.height}
            rows = rows.head(rows.height - later.height)
        rows = rows.filter(pl.col("pause_cu_seconds").fill_null(0) == 0)
        # Rows with no usage on either side would match whatever the rules were.
        used = pl.sum_horizontal(*_USAGE, *(f"{name}_replayed" for name in _USAGE)) > 0
        return rows if rows.select(used.any()).item() else rows.clear()

    def _beside(self, start: datetime | None = None) -> pl.DataFrame:
        """Return the series with the replay's columns: all of it, or from a time's carryforward."""
        rows, replay = self._series, self._replay
        if start:
            rows = rows.filter(pl.col("timepoint") >= start)
            for at, carried in rows.drop_nulls(_CARRY)["timepoint", _CARRY].head(1).rows():
                replay = replay.starting_from(self._name, KnownState(timepoint_of(at), carried))
                rows = rows.filter(pl.col("timepoint") >= at)
                self.noted["carryforward_taken"] = {"at": at}
        replayed = replay.timeline.select("timepoint", *_COLUMNS)
        joined = rows.join(replayed, on="timepoint", how="left", suffix="_replayed")
        return joined.sort("timepoint").with_columns(pl.col("^.*_replayed$").fill_null(0))

    def _has_more(self, rows: pl.DataFrame, names: Iterable[str]) -> bool:
        """Return whether the series has more in any of these columns than the replay explains."""
        errors = (_error_pct(name) > self._tolerance_pct for name in names)
        return any(rows.select(error.any()).item() for error in errors)


def _worst_error(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return the row in which a column is furthest off, or none if it is not recorded."""
    errors = rows.drop_nulls(name).select(
        column=pl.lit(name),
        timepoints=pl.len().cast(pl.Int64),
        worst_error_pct=_error_pct(name).abs(),
        timepoint="timepoint",
        recorded=name,
        replayed=f"{name}_replayed",
    )
    return errors.sort(-pl.col("worst_error_pct"), "timepoint").head(1)
