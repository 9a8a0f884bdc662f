"""The answer of `health`: the capacities' states, and the items that got slower."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.health import performance
from fabcore.analysis.health.rating import Rating
from fabcore.answers import Answer, Table
from fabcore.telemetry import TWO_WEEKS_DAYS, silence_caveats
from fabcore.throttling import GAUGES
from fabcore.wording import Caveat, Weight, counted, duration, listed, percent, worded

ORDERS = {
    "delta": pl.col("performance_delta_pct"),
    "cu": -pl.col("cu_seconds"),
    "users": -pl.col("users"),
    "item": pl.col("item").str.to_lowercase(),
}
_SHOWN = {
    **dict.fromkeys(("capacity", "sku", "state"), ""),
    "average_utilization_pct": "Average use",
    "peak_utilization_pct": "Peak use",
    **{f"peak_{gauge.column}": gauge.label for gauge in GAUGES},
    "minimum_recovery_minutes": "Least recovery",
}
_NOTES = {
    "first_day_low": "Work from before the input is unknown, so the first 24 hours read low.",
    "overage_paid": "A state follows the gauges before overage pays, so it can name a stage that"
    " no work met.",
    "no_gauges": "The series lacks some gauges{whose:on}, so the state may be worse than shown.",
    "no_usage": "Only the throttling that Fabric recorded{whose:on} is known, and not how near it"
    " came at other times.",
    "only_totals": "Totals record delays or rejections{whose:on}, but not when or in which stage.",
    "only_peaks": "Peaks{whose:on} do not say how long they lasted. Export the charts day by day.",
    "throttling_recorded": "The throttling{whose:on} is what delays, rejections and Overloaded"
    " events record. The work given explains less, so it is only a part of the load.",
}


def _rated(row: dict[str, Any], who: str) -> str:
    if row["state"] == "unknown":
        peak = row["peak_utilization_pct"]
        known = f"use peaked at {percent(peak)}" if peak else "state needs the 10-minute gauge"
        return f"{who}'s {known}."
    minutes = row["throttled_minutes"]
    throttled = f", with {duration(minutes)} of throttling" if minutes else ""
    return f'{who} is rated "{row["state"].replace("_", " ")}"{throttled}.'


@dataclass(frozen=True, repr=False)
class Health(Answer):
    """`capacities` has the worst state first, and `throttling` each stretch in one stage.

    `unrated` names the capacities that have no row, for lack of a SKU.
    """

    capacities: pl.DataFrame
    throttling: pl.DataFrame
    _all_items: pl.DataFrame
    _top: int | None
    unrated: list[str]
    caveats: list[Caveat]

    _JSON_KEYS = ("unrated",)

    @property
    def items(self) -> pl.DataFrame:
        """A row per item, by default the most slowed first."""
        return self._all_items[: self._top]

    def _answer(self) -> str:
        return " ".join([*self._about_capacities(), *self._about_items()])

    def _about_capacities(self) -> Iterator[str]:
        rows = self.capacities.to_dicts()
        healthy = sum(row["state"] == "healthy" for row in rows)
        capacities = "rated capacities" if self.unrated else "capacities"
        if len(rows) == 1:
            yield _rated(rows[0], rows[0]["capacity"] if self.unrated else "The capacity")
        elif rows and healthy == len(rows):
            yield f"All {healthy:,} {capacities} are healthy."
        elif rows:
            yield f"Healthy: {healthy:,} of {len(rows):,} {capacities}."
            if rows[0]["state"] != "no_data":
                yield _rated(rows[0], rows[0]["capacity"])
            for row in [row for row in rows if row["state"] == "no_data"][:3]:
                yield worded("{capacity} has no data since {end}.", **row)
        if self.unrated:
            who = listed(self.unrated, 10) if rows or self.unrated[1:] else "the capacity"
            yield worded("The state of {who} is unknown without {--scenario}.", who=who)

    def _about_items(self) -> Iterator[str]:
        items = self._all_items
        by = f"by {-performance.ORANGE_PCT}% or more in a week"
        slower = items.drop_nulls("colour").filter("beyond_noise").sort(ORDERS["delta"])
        if slower.height:
            name, delta = slower.select("item", "performance_delta_pct").row(0)
            worst = f"{name or 'the worst'} by {percent(-delta)}"
            yield f"{counted(slower.height, 'item')} got slower {by}, {worst}."
        elif items["performance_delta_pct"].count():
            yield f"No item got slower {by}, beyond its usual ups and downs."
        elif items.height:
            yield "No item has enough history for a performance delta."

    def _tables(self) -> Iterator[Table]:
        shown = {name: text for name, text in _SHOWN.items() if self.capacities[name].count()}
        yield Table("capacities", self.capacities, shown, "Capacities, with the peak of each gauge")
        names = ["capacity"] * (self.capacities.height + len(self.unrated) > 1)
        columns = [*names, "start", "stage", "minutes"]
        latest = self.throttling.sort("start", descending=True)
        title = "Throttling, the latest first"
        yield Table("throttling", self.throttling, columns, title, view=latest, most_rows=6)
        columns = [*names, "workspace", "item", "cu_seconds", "users", "performance_delta_pct"]
        yield Table("items", self.items, [*columns, "colour"], "Items", most_rows=self._top or 15)


def _item_caveats(items: pl.DataFrame) -> Iterator[Caveat]:
    unknown = items.filter(pl.col("performance_delta_pct").is_null())
    short = unknown.filter(pl.col("history_hours") < performance.LEAST_HISTORY_HOURS)
    if items.is_empty():
        yield Caveat("no_operations", "Performance deltas need operations.", Weight.ASIDE)
    if short.height:
        template = (
            "A performance delta compares two weeks, so it needs {days} days of operations. These"
            " cover {minutes:duration}."
        )
        minutes = 60 * max(short["history_hours"])
        yield Caveat("history_too_short", template, days=TWO_WEEKS_DAYS, minutes=minutes)
    if count := unknown.height - short.height:
        template = (
            "There is no delta for {n:# item}: it needs operations under {ms} ms in both weeks,"
            " with times finer than a second."
        )
        yield Caveat("no_fast_operations", template, n=count, ms=performance.FAST_MS)
    if unknown.height < items.height:
        template = "The delta of an item with little CU or few users can swing widely."
        yield Caveat("deltas_swing", template, Weight.ASIDE)


def health_of(
    replay: Replay, hours: float | None, sort: str, top: int | None, capacity: str | None
) -> Health:
    telemetry = replay.telemetry
    items = performance.items(telemetry)
    rating = Rating(replay, set(items["capacity"]), hours, capacity)
    items = items.filter(pl.col("capacity").is_in(rating.names))
    items = items.sort(ORDERS[sort], nulls_last=True, maintain_order=True)
    caveats = [*silence_caveats(rating.today, datetime.now(timezone.utc)), *telemetry.caveats]
    for code, whose in rating.noted.items():
        weight = Weight.WARNING if code == "throttling_recorded" else Weight.NOTE
        caveats.append(Caveat(code, _NOTES[code], weight, whose=whose * (len(rating.names) > 1)))
    caveats += _item_caveats(items)
    items = items.drop("history_hours")
    return Health(rating.capacities, rating.throttling, items, top, rating.unrated, caveats)
