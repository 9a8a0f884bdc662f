"""The Metrics app's health page, and the performance delta of each item.

Source: Microsoft Learn's page on the Metrics app's health page, 2025.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Real
from typing import Any

import polars as pl

from fabcore import limits, throttling
from fabcore._ledger import Replay
from fabcore.analysis.health import performance
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, as_scenario
from fabcore.telemetry import Recorded, by_capacity
from fabcore.throttling import GAUGES, THROTTLE_PCT, budgets
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_MINUTES
from fabcore.wording import counted, duration, listed, moment, option, percent, shown_zone

AT_RISK_PCT = 90.0
_SILENT_HOURS = 12
# From the best to the worst. The app calls an interactive delay "throttling".
_TROUBLES = ("throttling", "interactive_rejection", "background_rejection")
STATES = (
    "healthy",
    "suspended",
    "no_data",
    *(s for name in _TROUBLES for s in (f"at_risk_of_{name}", name)),
)
_PEAKS = tuple(f"peak_{gauge.column}" for gauge in GAUGES)
_CAPACITIES = {
    **dict.fromkeys(("capacity", "sku", "state", "basis"), pl.String()),
    **dict.fromkeys(("start", "end"), TIME),
    **dict.fromkeys(("average_utilization_pct", *_PEAKS, "throttled_minutes"), pl.Float64()),
    **dict.fromkeys(("minimum_recovery_minutes", "minutes_to_burn_down"), pl.Float64()),
    "suspended": pl.Boolean(),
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
    found = "suspended" if suspended else "healthy"
    peaks = (interactive_delay_pct, interactive_rejection_pct, background_rejection_pct)
    for name, peak in zip(_TROUBLES, peaks, strict=True):
        if peak is not None and peak > AT_RISK_PCT:
            found = name if peak > THROTTLE_PCT else f"at_risk_of_{name}"
    return found


@dataclass(frozen=True, repr=False)
class Health:
    """`capacities` has the worst state first, and `items` the most slowed.

    `unrated` names the capacities that have no row, for lack of a SKU.
    """

    capacities: pl.DataFrame
    items: pl.DataFrame
    notes: list[str]
    unrated: list[str]

    @property
    def answer(self) -> str:
        """How the capacities stand, and what got slower."""
        return " ".join([*self._about_capacities(), *self._about_items()])

    def _about_capacities(self) -> Iterator[str]:
        table = self.capacities
        if table.is_empty() and len(self.unrated) < 2:
            yield f"The capacity's state is unknown without {option('scenario')}."
            return
        if table.height:
            yield from self._about_rated()
        if self.unrated:
            names = listed(self.unrated, 10)
            yield f"The state of {names} is unknown without {option('scenario')}."

    def _about_rated(self) -> Iterator[str]:
        table, capacities = self.capacities, "rated capacities" if self.unrated else "capacities"
        worst = table.row(0, named=True)
        rating = f'is rated "{worst["state"].replace("_", " ")}"'
        if minutes := worst["throttled_minutes"]:
            rating += f", with {duration(minutes)} of throttling"
        if table.height == 1:
            yield f"{worst['capacity'] if self.unrated else 'The capacity'} {rating}."
        elif worst["state"] == "healthy":
            yield f"All {table.height:,} {capacities} are healthy."
        else:
            healthy = (table["state"] == "healthy").sum()
            yield f"Healthy: {healthy:,} of {table.height:,} {capacities}."
            if worst["state"] != "no_data":
                yield f"{worst['capacity']} {rating}."
            for name, end in table.filter(state="no_data").select("capacity", "end").head(3).rows():
                yield f"{name} has no data since {moment(end)} {shown_zone()}."

    def _about_items(self) -> Iterator[str]:
        slower = self.items.drop_nulls("colour").filter("beyond_noise")
        if slower.height:
            name, delta = slower.select("item", "performance_delta_pct").row(0)
            yield (
                f"{counted(slower.height, 'item')} got slower by {-performance.ORANGE_PCT}% or more"
                f" in a week, {name or 'the worst'} by {percent(-delta)}."
            )
        elif self.items["colour"].count():
            yield "No item got slower in a week by more than its usual ups and downs."
        elif self.items["performance_delta_pct"].count():
            yield f"No item got slower by {-performance.ORANGE_PCT}% or more in a week."
        elif self.items.height:
            yield "No item has enough history for a performance delta."

    def __repr__(self) -> str:
        return f"<fabcore.Health: {self.answer}>"


def _rated(timeline: pl.DataFrame, end: datetime, hours: float | None) -> dict[str, Any]:
    """Timepoints after `end` count for the gauges: the last operations are smoothed into them."""
    if hours is not None:
        timeline = timeline.filter(pl.col("timepoint") + TIMEPOINT > end - timedelta(hours=hours))
    absent = (
        pl.lit(None, pl.Float64).alias(name)
        for name in ("carryforward_cu_seconds", "pause_cu_seconds", *(g.column for g in GAUGES))
        if name not in timeline.columns
    )
    timeline = timeline.with_columns(absent).with_columns(throttling.recovery_columns())
    start = timeline["timepoint"][0] if timeline.height else end
    usage = pl.col("interactive_cu_seconds") + pl.col("background_cu_seconds")

    is_throttled = (
        pl.col("stage") != "none"
        if "stage" in timeline.columns
        else pl.any_horizontal(pl.col(gauge.column) > THROTTLE_PCT for gauge in GAUGES)
    )
    # A source may leave idle timepoints out, so the average is over the time and not the rows.
    timepoints = max(-((start - end) // TIMEPOINT), 1)
    # The spike at a pause is a settlement.
    figures = timeline.filter(pl.col("pause_cu_seconds").fill_null(0) == 0).select(
        *(pl.col(gauge.column).max().alias(f"peak_{gauge.column}") for gauge in GAUGES),
        pl.col("minimum_recovery_minutes", "minutes_to_burn_down").max(),
        average_utilization_pct=budgets(usage).filter(pl.col("timepoint") < end).sum()
        * 100
        / timepoints,
        throttled_minutes=is_throttled.sum() * TIMEPOINT_MINUTES,
    )
    return {"start": start, "end": end, **figures.row(0, named=True)}


def _from_series(recorded: Recorded, hours: float | None) -> dict[str, dict[str, Any]]:
    found = {}
    for name, series in recorded.series.items():
        if all(g.column in series.columns and series[g.column].count() for g in GAUGES):
            sku = recorded.sizes(name)[-1].sku
            figures = _rated(series, series["timepoint"][-1] + TIMEPOINT, hours)
            found[name] = {"sku": sku and sku.name, "basis": "recorded", **figures}
    return found


def _from_replay(
    replay: Replay, hours: float | None, notes: list[str]
) -> dict[str, dict[str, Any]]:
    timelines, found = by_capacity(replay.timeline), {}
    for each, end in zip(replay.capacities.values(), replay.summary["end"], strict=True):
        timeline = timelines[each.name]
        last = timeline.filter(pl.col("timepoint") <= end).tail(1).row(0, named=True)
        sizes = [state.sku for state in each.states if state.sku.cu == last["base_cu"]]
        found[each.name] = {
            "sku": sizes[-1].name if sizes else None,
            "basis": "replayed",
            "suspended": last["paused"],
            **_rated(timeline, end, hours),
        }
    if replay.with_operations:
        notes.append(
            "A replay does not know the work before the input, so its first day reads low."
        )
    if replay.summary["overage_cu_hours"].sum():
        notes.append(
            "A state follows the gauges before overage pays, so it can name a stage that no work"
            " met."
        )
    if "no_gauges" in replay.lacks:
        notes.append("The series has no gauges, so the state may be worse than shown.")
    return found


def _capacities(
    replay: Replay, named: set[str], hours: float | None
) -> tuple[pl.DataFrame, list[str], list[str]]:
    """The table, its notes, and the capacities that it lacks."""
    telemetry, recorded, chosen = replay.telemetry, replay.recorded, replay.scenario
    follows, as_recorded = chosen == as_scenario(None), chosen.sku == RECORDED
    notes: list[str] = []
    found = _from_series(recorded, hours) if follows else {}
    wanted = {*named, *recorded.series} - set(found)
    lacking = sorted(name for name in wanted if as_recorded and not recorded.has_sizes(name))
    if lacking:
        whose = f" of {listed(lacking)}" if len(wanted) + len(found) > 1 else ""
        notes.append(
            f"The state{whose} needs a SKU that the input lacks; give {option('scenario')}."
        )
    if sized := sorted(wanted.difference(lacking)):
        replay = replay.under(chosen, as_recorded)
        found = _from_replay(replay.only(sized) if lacking else replay, hours, notes) | found
    for name, pauses in by_capacity(telemetry.pauses).items() if follows else ():
        if pauses["resumed"].has_nulls():
            found.setdefault(name, {"basis": "recorded"})["suspended"] = True
    rows, newest = [], max((row["end"] for row in found.values() if "end" in row), default=None)
    for name, row in sorted(found.items()):
        suspended = row.get("suspended", False)
        rating = state(*(row.get(peak) for peak in _PEAKS), suspended=suspended)
        silent_hours = (newest - row["end"]) / timedelta(hours=1) if newest and "end" in row else 0
        # What it did before the hours asked for says nothing about them.
        if not suspended and (
            silent_hours > max(hours or math.inf, 1)
            or (rating == "healthy" and silent_hours > _SILENT_HOURS)
        ):
            rating = "no_data"
        rows.append(
            dict.fromkeys(_CAPACITIES)
            | row
            | {"capacity": name, "state": rating, "suspended": suspended}
        )
    rows.sort(key=lambda row: -STATES.index(row["state"]))
    unrated = [name for name in lacking if name not in found]
    return pl.DataFrame(rows, _CAPACITIES), list(dict.fromkeys(notes)), unrated


def _item_notes(items: pl.DataFrame) -> Iterator[str]:
    unknown = items.filter(pl.col("performance_delta_pct").is_null())
    short = unknown.filter(pl.col("history_hours") < performance.LEAST_HISTORY_HOURS)
    if items.is_empty():
        yield "Performance deltas need operations, and the input has none."
    if short.height:
        yield (
            f"A performance delta compares two weeks, so it needs"
            f" {performance.LEAST_HISTORY_HOURS // 24} days of operations. These cover"
            f" {duration(60 * max(short['history_hours']))}."
        )
    if count := unknown.height - short.height:
        yield (
            f"There is no delta for {counted(count, 'item')}: it needs operations under"
            f" {performance.FAST_MS} ms in both weeks, with times finer than a second."
        )
    if unknown.height < items.height:
        yield "The delta of an item with little CU or few users can swing widely."


def health_of(replay: Replay, hours: float | None) -> Health:
    most_hours = limits.MAX_SPAN / timedelta(hours=1)
    if hours is not None and not (isinstance(hours, Real) and 0 < hours <= most_hours):
        raise InputError(f"hours: got {hours!r}; use a number above 0, such as 24")
    loaded = replay.telemetry
    if loaded.pauses.is_empty():
        loaded.require_replayable()
    items = performance.items(loaded)
    capacities, notes, unrated = _capacities(replay, set(items["capacity"]), hours)
    notes = [*loaded.notes, *notes, *_item_notes(items)]
    return Health(capacities, items.drop("history_hours"), notes, unrated)
