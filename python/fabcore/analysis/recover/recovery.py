"""One capacity's wait for each stage, its ways out, and what those rest on."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import polars as pl

from fabcore import billing, limits
from fabcore.analysis.incident import STATE, SURGE_PROTECTION, cause_of
from fabcore.analysis.recover.position import Ahead, Position
from fabcore.analysis.recover.remedies import FIGURES, SCHEMA, Remedies
from fabcore.analysis.recover.sentences import action, idle_wait, remedy, wait_text
from fabcore.answers import Answer, Scope, Table
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import TIME, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, Weight, duration, heading, money, percent, share, zoned

_MINUTE = timedelta(minutes=1)
_GAUGE_OF = {gauge.stage: gauge for gauge in GAUGES} | {SURGE_PROTECTION: GAUGES[-1]}
_STAGE_SCHEMA = {
    "stage": pl.String(),
    **dict.fromkeys(("gauge_pct", "minimum_minutes", "wait_minutes"), pl.Float64()),
    **{f"busy_wait_minutes{end}": pl.Float64() for end in ("", "_low", "_high")},
    "clears_at": TIME,
}


class Recovery(Answer):
    """One capacity's way out. Waits count from `start`: the data's end, or the throttling's start.

    `stages` has a row per stage, with Microsoft's minimum beside the ledger's wait. `options` has
    a row per way out, or only a pause if none is needed. `wait_minutes` is with no new work, and
    `busy_` figures are with the work expected: null where unknown, infinite for no end. `state`
    is as `watch` names it.
    """

    caveats: list[Caveat]
    _JSON_KEYS = (
        *("capacity", "sku", "state", "stage", "wait_minutes", "busy_wait_minutes", "start"),
        *("data_end", "age_minutes", "usual_load_pct", "currency", "cause"),
    )

    def __init__(
        self, position: Position, workspace: str | None = None, present: datetime | None = None
    ) -> None:
        lookout = position.lookout
        sku = position.idle.standing.state.sku
        self.capacity = lookout.name if lookout else None
        self.sku = sku.name
        self.currency = position.idle.standing.prices.currency
        is_named = self.capacity not in (None, UNNAMED_CAPACITY)
        self._who = f"{self.capacity} ({sku.name})" if is_named else f"the {sku.name}"
        self.start = time_of(position.idle.now) if lookout else None
        self.data_end = time_of(position.end) if lookout else None
        self.age_minutes = (present - time_of(position.end)) / _MINUTE if present else None
        self._situation = position.situation
        self._last_throttled = lookout.last_throttled(position.end) if lookout else None

        idle = position.idle.ahead()
        self.stage = next(iter(idle.rows.select(STATE).to_series()), "none")
        self.state = self._situation.state if lookout or self.stage == "none" else self.stage
        self.wait_minutes: float | None = idle.wait_minutes()
        self._overage_cu_hours = float(idle.rows["overage_cu_seconds"].sum()) / 3600
        expected = position.expected()
        mean_cu = expected.mean_cu
        self.usual_load_pct = mean_cu and 100 * mean_cu / sku.cu if sku.cu else None
        self._busy_waits = waits = [each.wait_minutes() for each in expected.futures]
        self.busy_wait_minutes = waits[len(waits) // 2] if waits else None
        self.stages = pl.DataFrame(
            self._stages(idle, expected.futures), _STAGE_SCHEMA, orient="row"
        )

        self._is_due = bool(self.wait_minutes or (position.ahead and self.busy_wait_minutes))
        has_cause = self._is_due or self._last_throttled or self.state not in ("healthy", "paused")
        self.cause = cause_of(lookout, position.end) if lookout and has_cause else None
        remedies = Remedies(position, expected)
        moved = remedies.to_move(workspace) if self._is_due or workspace else (None, None)
        ways = remedies.ways_out(self.cause, *moved) if self._is_due else remedies.pause_alone()
        self.options = pl.DataFrame([*ways], SCHEMA)
        if self.state in _GAUGE_OF and not self._is_due:
            # Fabric recorded throttling that the operations, a part of the load, do not reach.
            self.stage = self.state
            self.wait_minutes = None
            self.stages = self.stages.clear()
            self.options = self.options.clear()
        self.caveats = [*self._assumptions(position, idle)]

    def _stages(self, idle: Ahead, busy: Sequence[Ahead]) -> Iterator[tuple[object, ...]]:
        """Yield a row per stage, and one for surge protection if it turns work away."""
        for stage, gauge in _GAUGE_OF.items():
            gauge_pct = next(iter(idle.rows[gauge.column]), 0.0)
            excess_pct = max(gauge_pct - THROTTLE_PCT, 0)
            minimum = gauge.idle_minutes(excess_pct) if stage in STAGES else None
            wait = idle.stage_minutes(stage, gauge)
            has_end = self.start and 0 < wait < (limits.LATEST - self.start) / _MINUTE
            clears_at = self.start + wait * _MINUTE if self.start and has_end else None
            waits = sorted(each.stage_minutes(stage) for each in busy)
            spread = [waits[len(waits) // 2], waits[0], waits[-1]] if waits else [None] * 3
            if stage in STAGES or wait or any(waits):
                yield stage, gauge_pct, minimum, wait, *spread, clears_at

    def _assumptions(self, position: Position, idle: Ahead) -> Iterator[Caveat]:
        own = position.lookout and position.lookout.capacity
        standing = position.idle.standing
        if own and own.lacks & {"no_gauges", "operations_incomplete"}:
            template = "The data lacks gauges or some of the work, so these are lower bounds."
            yield Caveat("lower_bounds", template, Weight.WARNING)
        if standing.overage_cu_hours.any() and not standing.state.overage_cu_hours:
            template = "Overage was billed in the last 24 hours, and its threshold is taken as "
            template += "spent. If it is not, give it with {--overage}."
            yield Caveat("overage_spent", template, Weight.WARNING)
        if idle.stage_minutes(SURGE_PROTECTION):
            template = "Without surge protection, background work can throttle reports too."
            yield Caveat("surge_protection", template)
        if self.usual_load_pct is not None:
            template = "The work expected is that of the same hours on comparable days, scaled to "
            template += "how today is going: {load_pct:,.0f}% of the SKU over the next day."
            yield Caveat("work_expected", template, load_pct=self.usual_load_pct)
        elif own and not own.is_series:
            yield Caveat("cold_start", "With under a day of operations, waits read low.")
        if not self._is_due:
            return
        if not self._busy_waits:
            yield Caveat("no_new_work", "These figures assume no new work, which adds to the wait.")
        if not own or own.is_series:
            template = "Gauges do not say when committed usage comes, so it is taken to come early."
            yield Caveat("committed_early", template)
        if standing.state.sku.can_pause:
            template = "A larger SKU and overage need quota. A pause takes content offline."
            yield Caveat("needs_quota", template)
        else:
            template = "The {sku} is not sold by the minute: it cannot scale for a while or pause."
            yield Caveat("not_by_the_minute", template, sku=self.sku)
        if standing.state.sku.cu >= billing.LICENCE_CU:
            template = "Below an F64, viewers need licences. A move counts a month of those."
            yield Caveat("move_licences", template)

    def _scope(self) -> Scope:
        return Scope(self.currency, self.start, self.start)

    @property
    def _ways(self) -> pl.DataFrame:
        """The options with the figures to go by. A live capacity keeps getting work."""
        prefix = "busy_" if self._is_due and self._busy_waits else ""
        return self.options.with_columns(**{name: prefix + name for name in FIGURES})

    @property
    def remedy(self) -> str:
        """The cheapest way to end or prevent the throttling, if one is needed."""
        aim = "prevent it" if self.state in ("at_risk", "healthy") else "end it at once"
        return remedy(self._ways, aim, self.currency) if self._is_due else ""

    def _answer(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        when = f"At {zoned(self.data_end)}" if self.data_end else "At these readings"
        opening = f"{when} {self._who} {'is in ' * (self.stage != 'none')}"
        if self.start and self.start != self.data_end:
            start = zoned(self.start)
            opening = f"From {start}, work that has already started puts {self._who} in "
        yield f"{opening}{self._standing()}."
        if self.cause:
            yield self.cause.sentences
        if self._is_due and (waits := self._busy_waits):
            low, usual, high = map(wait_text, (waits[0], self.busy_wait_minutes, waits[-1]))
            verb = "lasts" if self.wait_minutes else "would be over in"
            spread = "" if low == high else f" (from {low} to {high})"
            yield f"With the work expected, throttling {verb} {usual}{spread}."
        if self.wait_minutes:
            yield f"With no new work, {idle_wait(self.stages, self.stage, self.wait_minutes)}."
        if self._is_due:
            yield self.remedy
        elif self.options["cost"].count():
            yield f"A pause now would bill {money(self.options['cost'][0], self.currency)} at once."
        if (age := self.age_minutes) is not None and age < -TIMEPOINT_MINUTES:
            yield f"The data ends {duration(-age)} in the future: check its time zone."
        elif age is not None:
            is_outdated = 0 < (self.wait_minutes or 0) < age
            advice = ", longer than the wait: read the gauges before you act" * is_outdated
            yield f"The data is {duration(max(age, 0))} old{advice}."

    def _standing(self) -> str:
        stage = heading(self.stage).lower()
        gauges_pct = dict(self.stages.select("stage", "gauge_pct").rows())
        if self.state == "paused":
            return "is paused, so it owes nothing"
        if self.wait_minutes is None:
            return f"{stage}, as Fabric recorded. For the wait, give its gauges"
        if self.stage != "none":
            # Throttling starts above 100, so the gauge must not read 100.
            reading = percent(gauges_pct[self.stage])
            over = "just over " if reading == "100%" and self.stage in STAGES else ""
            return f"{stage}, with its {_GAUGE_OF[self.stage].label} gauge at {over}{reading}"
        what = "is not throttled yet" if self.wait_minutes else "is not throttled"
        if self._last_throttled:
            until = zoned(time_of(self._last_throttled + 1))
            what = f"was throttled until {until}, and {self._situation.warning}"
        elif self.state == "at_risk":
            what = self._situation.warning
        elif self._overage_cu_hours:
            return f"{what}, because overage will pay {self._overage_cu_hours:,.1f} CU-hours"
        return f"{what}: its highest gauge is {share(max(gauges_pct.values()))}"

    def _tables(self) -> Iterator[Table]:
        ways = self._ways.filter("lasts").drop_nulls("wait_minutes")
        actions = [text[0].upper() + text[1:] for text in map(action, ways.to_dicts())]
        view = ways.with_columns(option=pl.Series(actions, dtype=pl.String))
        shown = {"option": "Way out", "wait_minutes": "", "keep_minutes": "Keep it for"}
        shown |= {"cost": "Extra cost"}
        is_busy = self._is_due and self._busy_waits
        title = "Ways out that last, with the work expected" if is_busy else "With no new work"
        waits = {"minimum_minutes": "Minimum wait", "wait_minutes": "With no new work"}
        waits |= {"busy_wait_minutes": "With the work expected"} if self._busy_waits else {}
        cells = dict.fromkeys([*waits, "keep_minutes"], wait_text)
        yield Table("options", self.options, shown, title, view=view, cells=cells)
        yield Table("stages", self.stages, {"stage": "", "gauge_pct": ""} | waits, cells=cells)
