"""A way out, as people read it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from fabcore import throttling
from fabcore.analysis.incident import SETTLED_TIMEPOINTS, Cause, Situation
from fabcore.analysis.recover.remedies import Row
from fabcore.answers import Answer, Scope, Table
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import TIMEPOINT_MINUTES
from fabcore.wording import Caveat, Weight, counted, duration, heading, money, percent, share, zoned

_WARNINGS = {
    "also_throttled": "Gauges are also above 100 on {names:list}.",
    "cleared_since": "The data of {names:list} ends earlier, with gauges above 100. With no new "
    "work, that has cleared since.",
    "gauges_lacking": "The series lacks gauges, so the waits and costs are lower bounds.",
    "overage_spent": "Overage was billed in the last 24 hours, and its threshold is taken as "
    "spent. If it is not, give it with {--overage}.",
}
_NOTES = {
    "changes_left_out": "Changes and schedules after that time are left out.",
    "surge_protection": "Surge protection turns background work away for {minutes:duration}.",
    "cold_start": "Work from before the input is unknown, so with under a day of data waits read "
    "low.",
    "work_expected": "The work expected is that of the same hours on comparable days, scaled to "
    "how today is going: {load_pct:,.0f}% of the SKU over the next day.",
    "no_new_work": "These figures assume no new work. Whatever is still admitted adds to the wait.",
    "committed_early": "Gauges do not say when committed usage comes, so it is taken to come "
    "early.",
    "carryforward_unknown": "Gauges do not say how much is carryforward, so overage may cost less.",
    "unprotected": "Without surge protection, background work can throttle reports too.",
    "not_by_the_minute": "The {sku} is not sold by the minute: it cannot be resized for a while, "
    "pause or use overage.",
    "move_licences": "Below an F64 each viewer of Power BI content needs a Pro licence. A move "
    "counts a month of those, or goes to an F64.",
    "pause_stops_work": "A pause bills all committed usage, stops running work and takes content "
    "offline.",
    "needs_quota": "A larger SKU needs quota for its CU, and overage for a 24th of its threshold.",
    "debt_stays": "Work that stops or moves leaves its debt and smoothed usage behind. A move "
    "cancels running jobs, and the models must fit the new SKU.",
    "price_unknown": "Only F SKUs have a list price. Give one to see the costs.",
    "extra_costs": "Costs come on top of the usual bill, at {price:g} {currency} per CU-hour.",
}
_ACTIONS = {
    "wait": "wait",
    "scale_up": "scale up to {sku}",
    "pause": "pause and resume",
    "lift_surge_protection": "switch surge protection off",
    "stop_item": "stop or fix {item}",
}
_HEADERS = {"wait_minutes": "Wait", "keep_minutes": "Keep it for", "cost": "Extra cost"}


def note(code: str, **values: Any) -> Caveat:
    weight = Weight.WARNING if code in _WARNINGS else Weight.NOTE
    return Caveat(code, (_WARNINGS | _NOTES)[code], weight, **values)


def _wait(minutes: float | None) -> str:
    if minutes == math.inf:
        return f"over {duration(SETTLED_TIMEPOINTS * TIMEPOINT_MINUTES)}"
    return "" if minutes is None else "none" if minutes == 0 else duration(minutes)


def _action(row: Row) -> str:
    """Return a row of `options` as something to do."""
    if row["option"] == "overage":
        return f"set overage to {counted(row['threshold_cu_hours'], 'CU-hour')}"
    if row["option"] != "move_workspace":
        return _ACTIONS[row["option"]].format_map(row)
    licences = f", with {counted(row['licences'], 'Pro licence')}" if row["licences"] else ""
    return (
        f"move {row['workspace']} to an {row['sku']}{licences}"
        if row["sku"]
        else "move a workspace"
    )


@dataclass(frozen=True, repr=False, kw_only=True)
class Recovery(Answer):
    """One capacity's way out. Waits count from `start`: the data's end, or the throttling's start.

    `stages` has a row per stage, with Microsoft's minimum beside the ledger's wait. `options` has
    a row per way out, or only a pause if none is needed. `wait_minutes` is with no new work, and
    `busy_` figures are with the work expected: null where unknown, infinite for no end.
    """

    sku: str
    stage: str
    wait_minutes: float
    start: datetime | None
    data_end: datetime | None
    usual_load_pct: float | None
    currency: str
    stages: pl.DataFrame
    options: pl.DataFrame
    caveats: list[Caveat]
    situation: Situation
    # The wait in each future, shortest first.
    busy_waits_minutes: Sequence[float]
    capacity: str | None = None
    age_minutes: float | None = None
    cause: Cause | None = None
    last_throttled: datetime | None = None
    _overage_cu_hours: float = 0.0
    _is_named: bool = False

    _JSON_KEYS = (
        *("capacity", "sku", "state", "stage", "wait_minutes", "busy_wait_minutes", "start"),
        *("data_end", "age_minutes", "usual_load_pct", "currency", "cause", "last_throttled"),
    )

    @property
    def state(self) -> str:
        """The state as `watch` names it."""
        return self.situation.state

    @property
    def busy_wait_minutes(self) -> float | None:
        waits = self.busy_waits_minutes
        return waits[len(waits) // 2] if waits else None

    @property
    def _prefix(self) -> str:
        """That of the columns to go by. A live capacity keeps getting work."""
        return "busy_" if self.options["busy_wait_minutes"].count() else ""

    def _scope(self) -> Scope:
        return Scope(self.currency, self.start, self.start)

    def _answer(self) -> str:
        sentences = [self._standing(), self.cause.sentences if self.cause else ""]
        if self.wait_minutes or self.remedy:
            sentences += [self._waits(), self.remedy]
        elif self.options["cost"].count():
            sentences.append(
                f"A pause now would bill {money(self.options['cost'][0], self.currency)} at once."
            )
        return " ".join(filter(None, [*sentences, self._age()]))

    def _standing(self) -> str:
        who = f"{self.capacity} ({self.sku})" if self._is_named else f"the {self.sku}"
        when = f"At {zoned(self.data_end)}" if self.data_end else "At these readings"
        gauges_pct = dict(self.stages.select("stage", "gauge_pct").rows())
        if self.state == "paused":
            return f"{when} {who} is paused, so it owes nothing."
        if self.stage != "none":
            gauge_pct = gauges_pct[self.stage]
            gauge = throttling.gauge(self.stage) if self.stage in STAGES else GAUGES[-1]
            # Throttling starts above 100, so the gauge must not read 100.
            is_edge = self.stage in STAGES and round(gauge_pct) <= THROTTLE_PCT
            reading = "just over 100%" if is_edge else percent(gauge_pct)
            what = f"{heading(self.stage).lower()}, with its {gauge.label} gauge at {reading}"
            if self.start and self.start != self.data_end:
                return (
                    f"From {zoned(self.start)}, work that has already started puts {who} in {what}."
                )
            return f"{when} {who} is in {what}."
        highest = f"its highest gauge is {share(max(gauges_pct.values()))}"
        if self.last_throttled:
            since = f"was throttled until {zoned(self.last_throttled)}"
            return f"{when} {who} {since}, and {self.situation.warning}: {highest}."
        if self.state == "at_risk":
            return f"{when} {who} {self.situation.warning}: {highest}."
        if self._overage_cu_hours:
            paid = f"overage will pay {self._overage_cu_hours:,.1f} CU-hours"
            return f"{when} {who} is not throttled, because {paid}."
        return f"{when} {who} is not throttled{' yet' if self.wait_minutes else f': {highest}'}."

    def _waits(self) -> str:
        sentences = []
        if waits := self.busy_waits_minutes:
            low, usual, high = map(_wait, (waits[0], self.busy_wait_minutes, waits[-1]))
            verb = "lasts" if self.wait_minutes else "would be over in"
            spread = "" if low == high else f" (from {low} to {high})"
            sentences.append(f"With the work expected, throttling {verb} {usual}{spread}.")
        if self.wait_minutes:
            sentences.append(f"With no new work, {self._idle_wait()}.")
        return " ".join(sentences)

    def _idle_wait(self) -> str:
        whole = _wait(self.wait_minutes)
        stages = self.stages.filter(pl.col("wait_minutes") > 0, pl.col("stage").is_in(STAGES))
        if stages.is_empty():
            return f"background work is rejected for {whole}"
        stage, minutes = stages.select("stage", "wait_minutes").row(-1)
        worst = heading(stage).lower()
        if stage != self.stage:
            coming = f"usage that is already committed brings {worst}"
            return f"{coming}, and all throttling ends in {whole}"
        if minutes < self.wait_minutes:
            return f"{worst} ends in {_wait(minutes)} and all throttling in {whole}"
        return f"it clears in {whole}"

    @property
    def remedy(self) -> str:
        """The cheapest way to end or prevent it, and what stopping its cause would do."""
        figures = self.options.with_columns(**{name: self._prefix + name for name in _HEADERS})
        ways = figures.drop_nulls("wait_minutes").sort("cost", nulls_last=True, maintain_order=True)
        waiting = figures.filter(option="wait")["wait_minutes"]
        if waiting.is_empty():
            return ""
        aim = "prevent it" if self.state in ("at_risk", "healthy") else "end it at once"
        changes = ways.filter(~pl.col("option").is_in(["wait", "stop_item"]))
        at_once = changes.filter(pl.col("wait_minutes") <= TIMEPOINT_MINUTES).to_dicts()
        text = self._cheapest(at_once[0], aim) if at_once else f"No setting would {aim}."
        others = ways.filter(option="stop_item").to_dicts()
        others += [] if at_once else changes.sort("wait_minutes").to_dicts()
        for row in (row for row in others if row["wait_minutes"] < waiting[0]):
            gain = f"cut it to {_wait(row['wait_minutes'])}" if row["wait_minutes"] else aim
            return f"{text} To {gain}, {_action(row)}."
        return text

    def _cheapest(self, row: Row, aim: str) -> str:
        text = _action(row)
        if row["keep_minutes"] == math.inf:
            return (
                f"To {aim}, {text}. With the usual work the {self.sku} alone would throttle "
                "again: fabcore plan finds a setup to stay on."
            )
        text += f" for {_wait(row['keep_minutes'])}" if row["option"] == "scale_up" else ""
        risk = ", which can cancel running jobs" if row["cancels_jobs"] else ""
        if row["cost"] is None:
            return f"To {aim}, {text}{risk}."
        cost = money(row["cost"], self.currency)
        return f"The cheapest way to {aim} is to {text}, at {cost}{risk}."

    def _age(self) -> str:
        minutes = self.age_minutes
        if minutes is None:
            return ""
        if minutes < -TIMEPOINT_MINUTES:
            return f"The data ends {duration(-minutes)} in the future: check its time zone."
        is_outdated = 0 < self.wait_minutes < minutes
        advice = ", longer than the wait: read the gauges before you act" * is_outdated
        return f"The data is {duration(max(minutes, 0))} old{advice}."

    def _tables(self) -> Iterator[Table]:
        prefix = self._prefix
        is_shown = pl.col("lasts") & pl.col(f"{prefix}wait_minutes").is_not_null()
        ways = self.options.filter(is_shown)
        actions = [text[0].upper() + text[1:] for text in map(_action, ways.to_dicts())]
        yield Table(
            "options",
            self.options,
            {"option": "Way out"} | {prefix + name: header for name, header in _HEADERS.items()},
            "Ways out that last, with the work expected" if prefix else "With no new work",
            view=ways.with_columns(option=pl.Series(actions, dtype=pl.String)),
            cells={prefix + name: _wait for name in ("wait_minutes", "keep_minutes")},
        )
        waits = {"minimum_minutes": "Minimum wait", "wait_minutes": "With no new work"}
        waits |= {"busy_wait_minutes": "With the work expected"} if self.busy_waits_minutes else {}
        shown = {"stage": "", "gauge_pct": ""} | waits
        yield Table("stages", self.stages, shown, cells=dict.fromkeys(waits, _wait))
