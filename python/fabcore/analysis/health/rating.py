"""Each capacity's state, as on the Metrics app's health page.

Source: Microsoft Learn's page on the Metrics app's health page, 2025.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from fabcore import skus, throttling
from fabcore._ledger import Replay
from fabcore.dates import DAY
from fabcore.scenario import F_CONTROLS, RECORDED, Workload
from fabcore.telemetry import HELD_BACK, SERIES, SURGE, USAGE, Today, by_capacity, stacked
from fabcore.throttling import GAUGES, THROTTLE_PCT, budgets
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_MINUTES

AT_RISK_PCT = 90.0
# From the best to the worst. The app calls an interactive delay "throttling".
_TROUBLES = ("throttling", "interactive_rejection", "background_rejection")
STATES = ["healthy", "suspended", "no_data", "unknown", SURGE]
STATES += [state for name in _TROUBLES for state in (f"at_risk_of_{name}", name)]
_GAUGES = tuple(gauge.column for gauge in GAUGES)
_PEAKS = tuple(f"peak_{name}" for name in _GAUGES)
_RECOVERIES = ("minimum_recovery_minutes", "minutes_to_burn_down")
_FIGURES = ("average_utilization_pct", "peak_utilization_pct", *_PEAKS, "throttled_minutes")
_TIMELINE = SERIES | {"stage": HELD_BACK, "day_end": TIME}
_MINUTES = pl.len() * TIMEPOINT_MINUTES
_CAPACITIES = {
    **dict.fromkeys(("capacity", "sku", "state", "basis"), pl.String()),
    **dict.fromkeys(("start", "end"), TIME),
    **dict.fromkeys((*_FIGURES, *_RECOVERIES), pl.Float64()),
    "suspended": pl.Boolean(),
}


def state(*peaks_pct: float | None, suspended: bool = False) -> str:
    """Return the state of a period, by the peak of each gauge.

    >>> state(90, 50, 50), state(250, 91, 50)
    ('healthy', 'at_risk_of_interactive_rejection')
    """
    rating = "suspended" if suspended else "healthy"
    for name, peak in zip(_TROUBLES, peaks_pct, strict=True):
        if peak is not None and peak > AT_RISK_PCT:
            rating = name if peak > THROTTLE_PCT else f"at_risk_of_{name}"
    return rating


class Basis(NamedTuple):
    """What a rating rests on: what is "recorded", a "replayed" timeline, or a chart's "peaks"."""

    kind: str
    timeline: pl.DataFrame
    end: datetime | None
    sku: str | None = None
    is_paused: bool = False
    codes: tuple[str, ...] = ()


def _from_replay(replay: Replay) -> Iterator[tuple[str, Basis]]:
    is_surge = pl.col(SURGE) & (pl.col("stage") == "none")
    stage = pl.when(is_surge).then(pl.lit(SURGE)).otherwise(pl.col("stage").cast(pl.String))
    timelines = by_capacity(replay.timeline.with_columns(stage=stage))
    for own, summary in zip(replay.capacities.values(), replay.summary.to_dicts(), strict=True):
        timeline, end = timelines[own.name], summary["end"]
        last = timeline.filter(pl.col("timepoint") <= end).row(-1, named=True)
        sku = {state.sku.cu: state.sku.name for state in own.states}.get(last["base_cu"])
        codes = (*["first_day_low"] * (not own.is_series), *own.lacks & {"no_gauges"})
        yield own.name, Basis("replayed", timeline, end, sku, last["paused"], codes)


def _figures(timeline: pl.DataFrame, end: pl.Expr) -> dict[str, Any]:
    """Return the peaks and the average use. The last operations are smoothed beyond `end`."""
    time, used_pct = pl.col("timepoint"), 100 * budgets(USAGE)
    # A source may leave idle timepoints out, so the average is over the time and not the rows.
    timepoints = ((end - time.filter(used_pct.is_not_null()).min()) / TIMEPOINT).ceil().clip(1)
    figures = timeline.with_columns(throttling.recovery_columns()).select(
        pl.col(_GAUGES).max().name.prefix("peak_"),
        pl.col(_RECOVERIES).filter(pl.col(_GAUGES[0]) >= 0).max(),
        start=pl.coalesce(time.min(), end),
        average_utilization_pct=used_pct.filter(time < end).sum() / timepoints,
        peak_utilization_pct=used_pct.max(),
        worst_stage=pl.col("stage").to_physical().max().fill_null(0),
    )
    return figures.row(0, named=True)


def _stretches(throttled: pl.DataFrame) -> pl.DataFrame:
    """Return a row per stretch in one stage, from a row per `capacity` and `timepoint`."""
    time, stage = pl.col("timepoint"), pl.col("stage").cast(pl.String)
    stretch = ((time - pl.int_range(pl.len()) * TIMEPOINT).rle_id() + stage.rle_id()).alias("n")
    groups = throttled.sort("capacity", time).group_by("capacity", stage, stretch)
    rows = groups.agg(start=time.min(), end=time.max() + TIMEPOINT, minutes=_MINUTES)
    return rows.sort("capacity", "start").drop("n")


class Rating:
    """The tables `capacities` and `throttling`, from the best evidence that each capacity has.

    `noted` has the capacities that each caveat's code applies to.
    """

    def __init__(
        self, replay: Replay, with_operations: set[str], hours: float | None, capacity: str | None
    ) -> None:
        self._recorded, merged = replay.recorded, replay.telemetry.merged
        self._period = timedelta(hours=hours) if hours else None
        self._with_work = with_operations | self._recorded.series.keys()
        self._charts = by_capacity(merged.peaks), by_capacity(merged.gauges)
        is_telling = pl.coalesce("throttling_minutes", "rejected").is_not_null()
        self._totals = by_capacity(merged.totals.filter(is_telling))
        self._witnessed = {*by_capacity(merged.states), *self._totals}
        if not (present := self._with_work.union(*self._charts, self._witnessed)):
            replay.telemetry.require_replayable()
        self._scenarios = dict.fromkeys(present, replay.scenario) | replay.own_scenarios(present)
        self.names = replay.telemetry.names("capacity").chosen(capacity, sorted(present))
        self.today = {n: Today(self._recorded, n, self._scenarios[n]) for n in self.names}
        self.noted: dict[str, list[str]] = defaultdict(list)
        self._throttled: list[pl.DataFrame] = []
        bases = self._bases(replay)
        newest = max((basis.end for basis in bases.values() if basis.end), default=None)
        rows = [self._row(name, bases[name], newest) for name in sorted(bases)]
        rows.sort(key=lambda row: -STATES.index(row["state"]))
        self.capacities = pl.DataFrame(rows, _CAPACITIES)
        self.throttling = _stretches(stacked(self._throttled, _TIMELINE))
        self.unrated = sorted(self._with_work.intersection(self.names) - bases.keys())

    def _bases(self, replay: Replay) -> dict[str, Basis]:
        recorded, bases, to_replay = self._recorded, {}, []
        sampled, with_work = self._charts[0], self._with_work
        for name in self.names:
            series, scenario = recorded.series_of(name), self._scenarios[name]
            has_gauges = all(series[column].count() for column in _GAUGES)
            if has_gauges and scenario.sku == RECORDED and self._may_be_real(name):
                bases[name] = Basis("recorded", series, series["timepoint"][-1] + TIMEPOINT)
            elif name in with_work and (scenario.sku != RECORDED or recorded.has_sizes(name)):
                to_replay.append(name)
            elif name in sampled:
                end, cu = sampled[name]["timepoint", "base_cu"].row(-1)
                size = f"{cu} CU" if cu else None
                bases[name] = Basis("peaks", sampled[name], end, size, codes=("only_peaks",))
            elif self._evidence(name).height or self._is_paused(name) or name not in with_work:
                end = recorded.last_seen.get(name)
                bases[name] = Basis("recorded", series.clear(), end, codes=("no_usage",))
        if to_replay:
            replay = replay.under(replay.scenario, as_recorded=replay.scenario.sku == RECORDED)
            bases.update(_from_replay(replay.only(to_replay)))
        return bases

    def _may_be_real(self, name: str) -> bool:
        """Return whether a capacity's scenario may be its real setup, or is no better off."""
        scenario, recorded = self._scenarios[name], self._recorded
        levers = (*F_CONTROLS, "changes", "schedule", "placement", "interactive_window")
        if any(getattr(scenario, lever) for lever in levers) or scenario.workload != Workload():
            return False
        if scenario.sku == RECORDED or not recorded.has_sizes(name):
            return True
        return any(skus.sku(scenario.sku).cu <= s.sku.cu for s in recorded.sizes(name) if s.sku)

    def _is_paused(self, name: str) -> bool:
        pauses = self._recorded.pauses(name)
        return bool(pauses and pauses[-1].paused and self._scenarios[name].sku == RECORDED)

    def _evidence(self, name: str) -> pl.DataFrame:
        """Return the recorded throttling and the charts' gauges, unless a better setup is asked."""
        stages = self._recorded.held_back.filter(capacity=name)
        charts = [own[name].select("timepoint", *_GAUGES) for own in self._charts if name in own]
        rows = stacked([stages, *charts], _TIMELINE)
        if name in self._totals and not (stages.height or name in self._recorded.series):
            # A paused capacity rejects work too.
            is_rejected = (pl.col("rejected") > 0) & (not self._recorded.pauses(name))
            delay = pl.when(pl.col("throttling_minutes") > 0).then(pl.lit(GAUGES[0].stage))
            stage = pl.when(is_rejected).then(pl.lit(GAUGES[1].stage)).otherwise(delay)
            days = self._totals[name].select(stage=stage, day_end=pl.col("date") + DAY)
            rows = stacked([rows, days.unique()], _TIMELINE)
        return rows if rows.is_empty() or self._may_be_real(name) else rows.clear()

    def _row(self, name: str, basis: Basis, newest: Any) -> dict[str, Any]:
        timeline = stacked([basis.timeline, self._evidence(name)], _TIMELINE)
        # The spike at a pause is a settlement, and no usage.
        timeline = timeline.filter(pl.col("pause_cu_seconds").fill_null(0) == 0)
        if self._period and basis.end:
            end = pl.coalesce(pl.col("timepoint") + TIMEPOINT, "day_end")
            timeline = timeline.filter(end > basis.end - self._period)
        stages = timeline.drop_nulls("timepoint").filter(pl.col("stage") != "none")
        throttled = stages.group_by("timepoint").agg(pl.col("stage").sort().last())
        self._throttled.append(throttled.with_columns(capacity=pl.lit(name)))
        row = _figures(timeline, pl.lit(basis.end, TIME))
        row.update(capacity=name, basis=basis.kind, end=basis.end)
        row["sku"] = basis.sku or self.today[name].sku_name
        row["throttled_minutes"] = int((throttled["stage"] != SURGE).sum()) * TIMEPOINT_MINUTES
        row["suspended"] = basis.is_paused or self._is_paused(name)
        row["state"] = state(*(row[peak] for peak in _PEAKS), suspended=row["suspended"])
        met, codes = ("healthy", SURGE, *_TROUBLES)[row["worst_stage"]], basis.codes
        if STATES.index(met) > STATES.index(row["state"]):
            row.update(state=met, basis=basis.kind if met == SURGE else "recorded")
            codes += ("throttling_recorded",) * (basis.kind == "replayed" != row["basis"])
        if row["worst_stage"] and not throttled.height:
            row["throttled_minutes"] = None
            codes += ("only_totals",)
        if basis.kind == "peaks":
            row["average_utilization_pct"] = None
            row["throttled_minutes"] = row["throttled_minutes"] or None
        if row["state"] == "healthy" and row[_PEAKS[0]] is None:
            # A gauge averages the use to come, so it is safe only if the peak of that is.
            use = row["peak_utilization_pct"]
            is_witnessed = name in self._witnessed and self._may_be_real(name)
            if not (is_witnessed if use is None else use <= AT_RISK_PCT):
                row.update(state="unknown", throttled_minutes=None)
        for code in codes + ("overage_paid",) * bool(timeline["overage_cu_seconds"].sum()):
            self.noted[code].append(name)
        return row | {"state": "no_data"} if self._is_silent(row, newest) else row

    def _is_silent(self, row: dict[str, Any], newest: datetime) -> bool:
        """Return whether a capacity's data ends well before that of the others."""
        silence, name = newest - row["end"] if row["end"] else timedelta(), row["capacity"]
        if row["suspended"] or silence <= timedelta(hours=1):
            return False
        # What it did before the hours asked for says nothing about them.
        if self._period and silence > self._period:
            return True
        is_quiet = row["state"] == "healthy" and name in self._with_work
        return is_quiet and self._recorded.coverage(name).is_overdue(newest)
