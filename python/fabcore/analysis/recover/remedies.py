"""What each way out of throttling takes and costs, by replaying it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from fabcore import billing, prices, skus
from fabcore.analysis.incident import SURGE_PROTECTION
from fabcore.analysis.recover.outlook import Ahead, Outlook
from fabcore.analysis.recover.position import Expected, Position
from fabcore.scenario import Event, Prices
from fabcore.skus import Sku
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES, ROLLING_TIMEPOINTS, THROTTLE_PCT
from fabcore.timepoints import TIMEPOINT_MINUTES

# Above any threshold that a scenario can set.
_UNLIMITED_CU_HOURS = 1e14
# Throttling that returns after a break this long has come back, and is not just flickering.
_RELAPSE_TIMEPOINTS = 4
# Two sizes up. A larger step is likely to need quota, which takes longer to get than the wait.
_MOST_SCALE = 4
# Microsoft: a resize between this size or less and a larger one can cancel running jobs.
_CANCELS_ABOVE_CU = 256
FIGURES = ("wait_minutes", "keep_minutes", "cost")
SCHEMA = {
    **dict.fromkeys(("option", "sku", "workspace", "item"), pl.String()),
    "threshold_cu_hours": pl.Float64(),
    **{prefix + name: pl.Float64() for prefix in ("", "busy_") for name in FIGURES},
    **dict.fromkeys(("lasts", "cancels_jobs"), pl.Boolean()),
    "licences": pl.Int64(),
}
Row = dict[str, Any]


class Outcome(NamedTuple):
    """`keep_minutes` is how long the change must stay. `cost` comes on top of the usual bill."""

    wait_minutes: float
    keep_minutes: float | None = None
    cost: float | None = None
    peak_overage_cu_hours: float = 0.0
    # Whether throttling stays away once it has cleared.
    lasts: bool = True


def _row(option: str, outcomes: Sequence[Outcome], **details: Any) -> Row:
    row = {"option": option, "lasts": outcomes[-1].lasts, "cancels_jobs": False}
    for prefix, outcome in zip(("", "busy_"), outcomes, strict=False):
        row |= {prefix + name: getattr(outcome, name) for name in FIGURES}
    return row | details


class Remedies:
    """Each row has figures with no new work and, in the `busy_` columns, with the work expected."""

    def __init__(self, position: Position, expected: Expected, given: Prices) -> None:
        self._position = position
        self._expected = expected
        self._prices = given
        self._sku = position.standing.state.sku

    def of_the_capacity(self) -> Iterator[Row]:
        """Yield the wait, and each change to the capacity's own settings."""
        sku = self._sku
        yield self.waiting("wait", self._expected)
        # Only the SKUs that Azure bills by the minute can pause, and be resized for a while.
        most_cu = _MOST_SCALE * sku.cu * sku.can_pause
        most_cu = min(most_cu, _CANCELS_ABOVE_CU) if sku.cu < _CANCELS_ABOVE_CU else most_cu
        for larger in (s for s in skus.SKUS if s.family == sku.family and sku.cu < s.cu <= most_cu):
            outcomes = self._both(partial(self._scale, larger))
            cancels_jobs = sku.cu <= _CANCELS_ABOVE_CU < larger.cu
            yield _row("scale_up", outcomes, sku=larger.name, cancels_jobs=cancels_jobs)
            if not any(outcome.wait_minutes for outcome in outcomes):
                break
        if sku.has_controls:
            outcomes = self._both(self._overage)
            # Overage is armed only below its threshold.
            needed = self._position.standing.overage_billed_cu_hours
            needed += max(outcome.peak_overage_cu_hours for outcome in outcomes)
            yield _row("overage", outcomes, threshold_cu_hours=math.floor(needed) + 1)
        if sku.can_pause:
            yield _row("pause", self._both(self._pause), cancels_jobs=True)
        if self._position.idle.ahead().stage_minutes(SURGE_PROTECTION):
            yield _row("lift_surge_protection", self._both(self._unprotected))

    def pause_alone(self) -> Iterator[Row]:
        """Yield what a pause would bill where nothing is throttled, if it can be made."""
        if self._sku.can_pause and self._sku.cu and not self._position.standing.state.paused:
            # Long enough for the windows of the last operations to open, and so to be settled.
            pause = self._pause(self._position.idle, BACKGROUND_BLOCK_TIMEPOINTS + 1)
            yield _row("pause", [pause], cancels_jobs=True)

    def waiting(self, option: str, expected: Expected, **details: Any) -> Row:
        """Return the row for changing nothing about the capacity, with that work to come."""
        outlooks = filter(None, (self._position.idle, expected.usual))
        return _row(option, [self._outcome(o.ahead()) for o in outlooks], lasts=True, **details)

    def move(self, workspace: str | None, viewers: int | None) -> Row:
        """Return the row for moving a workspace, with `viewers` or an unknown number of them.

        It goes to the smallest F SKU that holds its mean load, until this capacity is clear. If a
        month of its viewers' licences would cost more than an F64 for that long, it goes there.
        """
        idle = self._position.idle.ahead()
        rest = self._position.expected({"workspace": workspace}) if workspace else Expected()
        if rest.busy is None or rest.mean_cu is None:
            return _row("move_workspace", [Outcome(idle.wait_minutes())], cancels_jobs=True)
        cu = (self._expected.mean_cu or 0) - rest.mean_cu
        keeps = [(each, each.wait_minutes()) for each in (idle, rest.busy.ahead())]
        if self._position.ahead and self._expected.busy:
            # To prevent throttling, it stays away for as long as that would have lasted.
            keeps[1] = keeps[1][0], self._expected.busy.ahead().wait_minutes()
        rows = []
        for least_cu in (cu, max(cu, billing.LICENCE_CU)):
            host = next((each for each in skus.F_SKUS if each.cu >= least_cu), skus.F_SKUS[-1])
            licences = viewers if host.cu < billing.LICENCE_CU <= self._sku.cu else 0
            if licences is None or (licences and self._prices.currency != prices.CURRENCY):
                continue
            once = licences * prices.VIEWER_MONTHLY_PRICE
            outcomes = [self._outcome(*each, [self._sku, host], once) for each in keeps]
            details = {"workspace": workspace, "sku": host.name, "licences": licences}
            rows.append(_row("move_workspace", outcomes, cancels_jobs=True, **details))
        return min(rows, key=lambda row: row["busy_cost"] or 0)

    def _both(self, way: Callable[[Outlook], Outcome]) -> list[Outcome]:
        return [way(each) for each in (self._position.idle, self._expected.busy) if each]

    def _scale(self, larger: Sku, outlook: Outlook) -> Outcome:
        """Stay on the larger SKU until going back would delay and turn away nothing."""
        scale = pl.col("base_cu") / self._sku.cu
        # A reading of exactly 100 must not round up.
        highest = pl.max_horizontal(gauge.column for gauge in GAUGES) * scale / (1 + 1e-14)
        is_full = (highest > THROTTLE_PCT) | pl.col(SURGE_PROTECTION)
        if surge := self._position.standing.scenario.surge_protection:
            is_full |= pl.col(GAUGES[-1].column) * scale >= surge.rejection_pct
        up = Event(outlook.now, larger)
        ahead = outlook.ahead(up)
        keep = ahead.minutes_while(is_full, above_pct=THROTTLE_PCT * self._sku.cu / larger.cu)
        keep = max(keep, TIMEPOINT_MINUTES)
        tried = 0.0
        # Back on the smaller SKU debt burns more slowly, and a later window may tip it over.
        while tried < keep < ahead.rows.height * TIMEPOINT_MINUTES:
            tried = keep
            ahead = outlook.ahead(
                up, Event(up.timepoint + round(keep / TIMEPOINT_MINUTES), self._sku)
            )
            keep = max(tried, ahead.minutes_while(is_full))
        return self._outcome(ahead, keep, [larger])

    def _overage(self, outlook: Outlook) -> Outcome:
        ahead = outlook.ahead(Event(outlook.now, overage_cu_hours=_UNLIMITED_CU_HOURS))
        return self._outcome(ahead, ahead.minutes_while(pl.col(GAUGES[0].column) > THROTTLE_PCT))

    def _pause(self, outlook: Outlook, timepoints: int = 1) -> Outcome:
        resume = Event(outlook.now + timepoints, paused=False)
        outcome = self._outcome(outlook.ahead(Event(outlook.now, paused=True), resume))
        return outcome._replace(wait_minutes=max(outcome.wait_minutes, TIMEPOINT_MINUTES))

    def _unprotected(self, outlook: Outlook) -> Outcome:
        replay = outlook.replay.under(outlook.replay.scenario.replace(surge_protection=None))
        return self._outcome(outlook._replace(replay=replay).ahead())

    def _outcome(
        self, ahead: Ahead, keep: float | None = None, instead: Sequence[Sku] = (), cost: float = 0
    ) -> Outcome:
        """`instead` are the capacities that run in place of this one for `keep` minutes."""
        paying = ahead.minutes_while(pl.col("overage_cu_seconds") > 0) / TIMEPOINT_MINUTES
        # What later days bring is not this remedy's to pay for.
        overage = ahead.rows["overage_cu_seconds"][: int(min(paying, ahead.rows.height))] / 3600
        so_far = overage.cum_sum()
        peak = max(so_far - so_far.shift(ROLLING_TIMEPOINTS, fill_value=0), default=0)
        wait = ahead.wait_minutes()
        at_first = ahead._replace(quiet_timepoints=ahead.quiet_timepoints and _RELAPSE_TIMEPOINTS)
        price = billing.cu_hour_price(self._sku, self._prices)
        billed = {"overage": overage, "pause": ahead.rows["pause_cu_seconds"] / 3600}
        for line, hours in billed.items():
            cost += billing.charge(line, float(hours.sum()), price) if hours.sum() else 0
        if instead:
            cost += (self._hourly(instead) - self._hourly([self._sku])) * (keep or 0) / 60
        is_known = math.isfinite(cost) and math.inf not in (keep, paying)
        return Outcome(
            wait, keep, cost if is_known else None, peak, at_first.wait_minutes() >= wait
        )

    def _hourly(self, sizes: Sequence[Sku]) -> float:
        # A contract costs the same whatever is done.
        by_the_hour = [each for each in sizes if each.can_pause]
        return billing.hourly_cost(by_the_hour, self._prices) if by_the_hour else 0.0
