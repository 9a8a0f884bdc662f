"""Each capacity's state, as on the Metrics app's health page.

Source: Microsoft Learn's page on the Metrics app's health page, 2025.
"""

import math
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from fabcore import skus, throttling
from fabcore._ledger import Replay
from fabcore.scenario import F_CONTROLS, RECORDED, Workload
from fabcore.telemetry import SILENT_AFTER, USAGE, by_capacity, conform
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT, budgets
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_MINUTES
from fabcore.wording import Caveat, Weight

AT_RISK_PCT = 90.0
# From the best to the worst. The app calls an interactive delay "throttling".
_TROUBLES = ("throttling", "interactive_rejection", "background_rejection")
STATES = (
    "healthy",
    "suspended",
    "no_data",
    "unknown",
    *(s for name in _TROUBLES for s in (f"at_risk_of_{name}", name)),
)
_PEAKS = tuple(f"peak_{gauge.column}" for gauge in GAUGES)
_CAPACITIES = {
    **dict.fromkeys(("capacity", "sku", "state", "basis"), pl.String()),
    **dict.fromkeys(("start", "end"), TIME),
    **dict.fromkeys(("average_utilization_pct", "peak_utilization_pct", *_PEAKS), pl.Float64()),
    "throttled_minutes": pl.Float64(),
    **dict.fromkeys(("minimum_recovery_minutes", "minutes_to_burn_down"), pl.Float64()),
    "suspended": pl.Boolean(),
}
_THROTTLED = {"capacity": pl.String(), "timepoint": TIME, "stage": pl.Enum(STAGES)}
_AMOUNTS = ("interactive", "background", "carryforward", "overage", "pause")
_TIMELINE = {
    **_THROTTLED,
    **dict.fromkeys(("base_cu", *(f"{name}_cu_seconds" for name in _AMOUNTS)), pl.Float64()),
    **dict.fromkeys((gauge.column for gauge in GAUGES), pl.Float64()),
}
_NOTES = {
    "first_day_low": "Work from before the input is unknown, so the first 24 hours read low.",
    "overage_paid": "A state follows the gauges before overage pays, so it can name a stage that"
    " no work met.",
    "no_gauges": "The series lacks some gauges{whose:on}, so the state may be worse than shown.",
    "only_peaks": "Peaks{whose:on} do not say how long they lasted. Export the charts day by day.",
    "throttling_recorded": "The throttling{whose:on} is what delays, rejections and Overloaded"
    " events record. The work given explains less, so it is only a part of the load.",
}


def state(
    interactive_delay_pct: float | None = 0,
    interactive_rejection_pct: float | None = 0,
    background_rejection_pct: float | None = 0,
    *,
    suspended: bool = False,
) -> str:
    """Rate a period by the peak of each gauge.

    >>> state(90, 50, 50), state(250, 91, 50)
    ('healthy', 'at_risk_of_interactive_rejection')
    """
    rating = "suspended" if suspended else "healthy"
    peaks = (interactive_delay_pct, interactive_rejection_pct, background_rejection_pct)
    for name, peak in zip(_TROUBLES, peaks, strict=True):
        if peak is not None and peak > AT_RISK_PCT:
            rating = name if peak > THROTTLE_PCT else f"at_risk_of_{name}"
    return rating


def _figures(timeline: pl.DataFrame, end: datetime) -> dict[str, Any]:
    """Timepoints after `end` count for the gauges: the last operations are smoothed into them."""
    start = timeline["timepoint"][0] if timeline.height else end
    # A source may leave idle timepoints out, so the average is over the time and not the rows.
    timepoints = max(math.ceil((end - start) / TIMEPOINT), 1)
    used_pct = 100 * budgets(USAGE)
    figures = timeline.with_columns(throttling.recovery_columns()).select(
        pl.col(gauge.column for gauge in GAUGES).max().name.prefix("peak_"),
        pl.col("minimum_recovery_minutes", "minutes_to_burn_down").max(),
        average_utilization_pct=used_pct.filter(pl.col("timepoint") < end).sum() / timepoints,
        peak_utilization_pct=used_pct.max(),
    )
    return {"start": start, "end": end, **figures.row(0, named=True)}


def _with_stages(series: pl.DataFrame) -> pl.DataFrame:
    """Return recorded rows with the stage that their gauges give, unless overage paid."""
    stage = pl.coalesce(
        pl.when(pl.col("overage_cu_seconds") > 0).then(pl.lit("none")),
        *(pl.when(pl.col(g.column) > THROTTLE_PCT).then(pl.lit(g.stage)) for g in GAUGES[::-1]),
    )
    return conform(series, _TIMELINE).with_columns(stage=stage)


def _stretches(throttled: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("timepoint")
    begins = (time.diff() != TIMEPOINT) | (pl.struct("capacity", "stage").rle_id().diff() != 0)
    stretch = begins.fill_null(True).cum_sum().alias("stretch")
    groups = throttled.group_by(
        "capacity", pl.col("stage").cast(pl.String), stretch, maintain_order=True
    )
    minutes = pl.len() * TIMEPOINT_MINUTES
    return groups.agg(start=time.min(), end=time.max() + TIMEPOINT, minutes=minutes).drop("stretch")


class Rating:
    """The tables `capacities` and `throttling`, from the best evidence that each capacity has."""

    def __init__(
        self, replay: Replay, with_operations: set[str], hours: float | None, capacity: str | None
    ) -> None:
        self._replay = replay
        self._recorded = recorded = replay.recorded
        self._hours = hours
        self._throttled = [pl.DataFrame(schema=_THROTTLED)]
        self._noted: dict[str, list[str]] = {}
        self._replayable = {*with_operations, *recorded.series}
        if not (present := self._replayable | recorded.ends_of_records.keys()):
            replay.telemetry.require_replayable()
        self._own = replay.own_scenarios(present)
        self.names = replay.telemetry.names("capacity").chosen(capacity, sorted(present))
        rows = {name: self._from_records(name) for name in self.names}
        rows |= self._from_replay([name for name, row in rows.items() if row is None])
        rated = [
            self._row(name, row or {})
            for name, row in rows.items()
            if row or self._evidence(name).height or self._is_suspended(name)
        ]
        self._mark_silent(rated)
        rated.sort(key=lambda row: -STATES.index(row["state"]))
        self.capacities = pl.DataFrame(rated, _CAPACITIES)
        self.throttling = _stretches(pl.concat(self._throttled))
        self.unrated = sorted(
            self._replayable.intersection(self.names) - {*self.capacities["capacity"]}
        )

    @property
    def caveats(self) -> list[Caveat]:
        return [
            Caveat(code, _NOTES[code], weight, whose=whose * (len(self.names) > 1))
            for code, whose in self._noted.items()
            for weight in [Weight.WARNING if code == "throttling_recorded" else Weight.NOTE]
        ]

    def _note(self, code: str, name: str) -> None:
        self._noted.setdefault(code, []).append(name)

    def _sku(self, name: str) -> str:
        return self._own.get(name, self._replay.scenario).sku

    def _is_real(self, name: str) -> bool:
        """Return whether the scenario may be the real setup, or one that is no better off."""
        own = self._own.get(name, self._replay.scenario)
        levers = (*F_CONTROLS, "changes", "schedule", "placement", "interactive_window")
        if (
            any(getattr(own, lever) for lever in levers)
            or self._replay.scenario.workload != Workload()
        ):
            return False
        if own.sku == RECORDED or not self._recorded.has_sizes(name):
            return True
        return skus.sku(own.sku).cu <= max(e.sku.cu for e in self._recorded.sizes(name) if e.sku)

    def _is_suspended(self, name: str) -> bool:
        pauses = self._recorded.pauses(name) if self._sku(name) == RECORDED else []
        return bool(pauses and pauses[-1].paused)

    def _evidence(self, name: str) -> pl.DataFrame:
        rows = self._recorded.throttling.filter(capacity=name)
        return rows if rows.height and self._is_real(name) else rows.clear()

    def _from_records(self, name: str) -> dict[str, Any] | None:
        """Return a capacity's `timeline` and `end` from its recorded gauges, or else its peaks."""
        series = self._recorded.series.get(name, pl.DataFrame())
        has_gauges = all(g.column in series.columns and series[g.column].count() for g in GAUGES)
        if has_gauges and self._sku(name) == RECORDED and self._is_real(name):
            basis = "recorded"
        elif name not in self._replayable and name in self._recorded.peaks:
            basis, series = "peaks", self._recorded.peaks[name]
            self._note("only_peaks", name)
        else:
            return None
        end = series["timepoint"][-1] + TIMEPOINT
        return {"basis": basis, "timeline": _with_stages(series), "end": end}

    def _from_replay(self, names: list[str]) -> dict[str, dict[str, Any]]:
        """Return the same from a replay, for those capacities that have work and a size."""
        sized = [
            name
            for name in names
            if name in self._replayable
            if self._sku(name) != RECORDED or self._recorded.has_sizes(name)
        ]
        if not sized:
            return {}
        scenario = self._replay.scenario
        replay = self._replay.under(scenario, as_recorded=scenario.sku == RECORDED)
        if len(sized) < len(self._replayable):
            replay = replay.only(sized)
        timelines, rows = by_capacity(replay.timeline), {}
        for own, summary in zip(replay.capacities.values(), replay.summary.to_dicts(), strict=True):
            timeline = timelines[own.name]
            last = timeline.filter(pl.col("timepoint") <= summary["end"]).row(-1, named=True)
            sizes = [state.sku.name for state in own.states if state.sku.cu == last["base_cu"]]
            rows[own.name] = {
                "basis": "replayed",
                "timeline": conform(timeline, _TIMELINE),
                "end": summary["end"],
                "sku": sizes[-1] if sizes else None,
                "suspended": last["paused"],
            }
            for code, holds in (
                ("first_day_low", not own.is_series),
                ("overage_paid", summary["overage_cu_hours"]),
                ("no_gauges", "no_gauges" in own.lacks),
            ):
                if holds:
                    self._note(code, own.name)
        return rows

    def _row(self, name: str, known: dict[str, Any]) -> dict[str, Any]:
        """Return a capacity's row, from any timeline and the throttling that is recorded."""
        evidence = self._evidence(name)
        timeline = known.get("timeline", pl.DataFrame(schema=_TIMELINE))
        end = known.get("end") or self._recorded.last_seen[name]
        if self._hours:
            is_recent = pl.col("timepoint") + TIMEPOINT > end - timedelta(hours=self._hours)
            timeline, evidence = timeline.filter(is_recent), evidence.filter(is_recent)
        # The spike at a pause is a settlement, and no usage.
        timeline = timeline.filter(pl.col("pause_cu_seconds").fill_null(0) == 0)
        row = {"capacity": name, "basis": "recorded", "sku": self._last_sku(name)} | known
        row |= (
            _figures(timeline, end) if known else {"end": end, "start": evidence["timepoint"].min()}
        )
        row["suspended"] = known.get("suspended") or self._is_suspended(name)
        peaks = [row.get(peak) for peak in _PEAKS]
        row["state"] = state(*peaks, suspended=row["suspended"])
        if row["basis"] == "peaks":
            # A gauge averages the use to come, so it stays below the peak of that.
            if peaks == [None] * 3 and (row["peak_utilization_pct"] or 0) > AT_RISK_PCT:
                row["state"] = "unknown"
            row |= {"average_utilization_pct": None, "minimum_recovery_minutes": None}
            timeline = timeline.clear()
        own = timeline.filter(pl.col("stage").cast(pl.String) != "none")
        throttled = (
            pl.concat(conform(rows, _THROTTLED) for rows in (own, evidence))
            .group_by("timepoint")
            .agg(pl.col("stage").sort().last())
            .select(pl.lit(name).alias("capacity"), "timepoint", "stage")
            .sort("timepoint")
        )
        self._throttled.append(throttled)
        if row["basis"] != "peaks" or evidence.height:
            row["throttled_minutes"] = throttled.height * TIMEPOINT_MINUTES
        if evidence.height:
            worst = _TROUBLES[STAGES.index(evidence["stage"].sort()[-1]) - 1]
            if row["basis"] == "replayed" and STATES.index(worst) > STATES.index(row["state"]):
                row["basis"] = "recorded"
                self._note("throttling_recorded", name)
            row["state"] = max(row["state"], worst, key=STATES.index)
        return {column: row.get(column) for column in _CAPACITIES}

    def _last_sku(self, name: str) -> str | None:
        if (given := self._sku(name)) != RECORDED:
            return given
        sku = self._recorded.sizes(name)[-1].sku if self._recorded.has_sizes(name) else None
        return sku.name if sku else None

    def _mark_silent(self, rows: list[dict[str, Any]]) -> None:
        """Rate as "no_data" the capacities whose data ends well before that of the others."""
        for row in rows:
            newest = max(each["end"] for each in rows)
            silent = newest - row["end"]
            # What it did before the hours asked for says nothing about them.
            is_outside = self._hours and silent > timedelta(hours=max(self._hours, 1))
            is_overdue = (
                row["state"] == "healthy"
                and silent > SILENT_AFTER
                and self._recorded.has_usage(row["capacity"])
                and self._recorded.coverage(row["capacity"]).is_overdue(newest, SILENT_AFTER)
            )
            if not row["suspended"] and (is_outside or is_overdue):
                row["state"] = "no_data"
