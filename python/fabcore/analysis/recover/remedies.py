"""What each way out of throttling takes and costs, by replaying it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from fabcore import billing, prices, skus
from fabcore.analysis.incident import SURGE_PROTECTION, Cause
from fabcore.analysis.recover.position import Ahead, Expected, Outlook, Position
from fabcore.errors import InputError, suggestion
from fabcore.scenario import Event
from fabcore.skus import Sku
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES, ROLLING_TIMEPOINTS, THROTTLE_PCT
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_MICROS, TIMEPOINT_MINUTES

# Above any threshold that a scenario can set.
_UNLIMITED_CU_HOURS = 1e14
# Throttling that returns after a break this long has come back, and is not just flickering.
_RELAPSE_TIMEPOINTS = 4
# Two sizes up. A larger step is likely to need quota, which takes longer to get than the wait.
_MOST_SCALE = 4
# Microsoft: a resize between this size or less and a larger one can cancel running jobs.
_CANCELS_ABOVE_CU = 256
# The busiest workspace is that of the hours by which today is judged, not of the last spike.
_BUSIEST_MICROS = 4 * HOUR_MICROS
# `keep_minutes` is how long the change must stay. `cost` comes on top of the usual bill.
FIGURES = ("wait_minutes", "keep_minutes", "cost")
SCHEMA: dict[str, Any] = dict.fromkeys(("option", "sku", "workspace", "item"), pl.String)
SCHEMA |= {"threshold_cu_hours": pl.Float64}
SCHEMA |= {prefix + name: pl.Float64 for prefix in ("", "busy_") for name in FIGURES}
SCHEMA |= {"lasts": pl.Boolean, "cancels_jobs": pl.Boolean, "licences": pl.Int64}
Row = dict[str, Any]


def _row(option: str, idle: Row, busy: Row | None = None, **details: Any) -> Row:
    """Return a way's figures with no new work and, as `busy_`, with the work expected."""
    row = {"option": option, "cancels_jobs": False, **idle, "lasts": (busy or idle)["lasts"]}
    return row | {f"busy_{name}": value for name, value in (busy or {}).items()} | details


class Remedies:
    """The rows of `SCHEMA` for one position."""

    def __init__(self, position: Position, expected: Expected) -> None:
        self._position = position
        self._expected = expected
        self._standing = position.idle.standing
        self._sku = self._standing.state.sku
        self._idle = position.idle.ahead()

    def ways_out(
        self, cause: Cause | None, moved: str | None, viewers: int | None
    ) -> Iterator[Row]:
        """Yield the wait, each change of a setting, a move, and stopping the cause."""
        sku = self._sku
        yield self._waiting("wait", self._expected)
        # Only the SKUs that Azure bills by the minute can pause, and be resized for a while.
        most_cu = _MOST_SCALE * sku.cu * sku.can_pause
        most_cu = min(most_cu, _CANCELS_ABOVE_CU) if sku.cu < _CANCELS_ABOVE_CU else most_cu
        for larger in (s for s in skus.SKUS if s.family == sku.family and sku.cu < s.cu <= most_cu):
            both = self._both(partial(self._scale, larger))
            cancels_jobs = sku.cu <= _CANCELS_ABOVE_CU < larger.cu
            yield _row("scale_up", *both, sku=larger.name, cancels_jobs=cancels_jobs)
            if not any(each["wait_minutes"] for each in both):
                break
        if sku.has_controls:
            both = self._both(self._overage)
            # Overage is armed only below its threshold.
            needed = self._standing.overage_cu_hours.sum() + max(o["peak_cu_hours"] for o in both)
            yield _row("overage", *both, threshold_cu_hours=math.floor(needed) + 1)
        if sku.can_pause:
            yield _row("pause", *self._both(self._pause), cancels_jobs=True)
        if self._idle.stage_minutes(SURGE_PROTECTION):
            yield _row("lift_surge_protection", *self._both(self._unprotected))
        yield self._move(moved, viewers)
        if cause and cause.item:
            yield self._waiting("stop_item", self._position.expected(cause.names)) | cause.names

    def pause_alone(self) -> Iterator[Row]:
        """Yield what a pause would bill where nothing is throttled, if it can be made."""
        if self._sku.can_pause and self._sku.cu and not self._standing.state.paused:
            # Long enough for the windows of the last operations to open, and so to be settled.
            pause = self._pause(self._position.idle, BACKGROUND_BLOCK_TIMEPOINTS + 1)
            yield _row("pause", pause, cancels_jobs=True)

    def to_move(self, typed: str | None) -> tuple[str | None, int | None]:
        """Return the workspace that was asked for or is busiest, and its viewers if known."""
        replay = self._position.lookout and self._position.lookout.demand
        problem = "a move needs 24 hours or more of operations with workspaces"
        if replay and self._expected.mean_cu and "workspace" in replay.telemetry.columns:
            until = (self._position.end + 1) * TIMEPOINT_MICROS
            since = until - _BUSIEST_MICROS
            sums = replay.sums(["workspace", "kind", "user"], [(0, since), (since, until)])
            of_late = (pl.col("cu_seconds") - pl.col("on_demand_cu_seconds")) * pl.col("period")
            ranked = sums.sort(-of_late.sum().over("workspace"), "workspace")["workspace"]
            names = ranked.drop_nulls().unique(maintain_order=True).to_list()
            meant = replay.telemetry.names("workspace").meant_by(typed) if typed else names
            for name in (each for each in meant if each in names):
                users = sums.filter(workspace=name, kind="interactive")["user"]
                return name, None if users.has_nulls() else users.n_unique()
            problem = f'"{typed}" has no recent work here.{suggestion(typed or "", names)}'
        if typed:
            raise InputError(problem, parameter="workspace")
        return None, None

    def _waiting(self, option: str, expected: Expected) -> Row:
        """Return the row for changing nothing about the capacity, in the median future."""
        usual = expected.futures[len(expected.futures) // 2 :][:1]
        return _row(option, *map(self._outcome, (self._idle, *usual)), lasts=True)

    def _move(self, workspace: str | None, viewers: int | None) -> Row:
        """Return the row for moving a workspace to the smallest F SKU that holds its mean load.

        It goes to an F64 if that costs less than a month of its viewers' licences, or may.
        """
        row = partial(_row, "move_workspace", cancels_jobs=True)
        wait = self._idle.wait_minutes()
        rest = self._position.expected({"workspace": workspace}) if workspace else Expected()
        if not (rest.busy and self._expected.busy) or rest.mean_cu is None:
            return row({"wait_minutes": wait, "lasts": True})
        cu = (self._expected.mean_cu or 0) - rest.mean_cu
        busy = rest.busy.ahead()
        # It stays away until all is clear, or for as long as what it prevents would have lasted.
        keep = (self._expected.busy.ahead() if self._position.ahead else busy).wait_minutes()
        rows = []
        for least_cu in (cu, max(cu, billing.LICENCE_CU)):
            host = next((each for each in skus.F_SKUS if each.cu >= least_cu), skus.F_SKUS[-1])
            licences = viewers if host.cu < billing.LICENCE_CU <= self._sku.cu else 0
            if licences is None or (licences and self._standing.prices.currency != prices.CURRENCY):
                continue
            terms = [self._sku, host], licences * prices.VIEWER_MONTHLY_PRICE
            both = self._outcome(self._idle, wait, *terms), self._outcome(busy, keep, *terms)
            rows.append(row(*both, workspace=workspace, sku=host.name, licences=licences))
        return min(rows, key=lambda each: each["busy_cost"] or 0)

    def _both(self, way: Callable[[Outlook], Row]) -> list[Row]:
        return [way(each) for each in (self._position.idle, self._expected.busy) if each]

    def _scale(self, larger: Sku, outlook: Outlook) -> Row:
        """Stay on the larger SKU until going back would delay and turn away nothing."""
        scale = pl.col("base_cu") / self._sku.cu
        # A reading of exactly 100 must not round up.
        highest = pl.max_horizontal(gauge.column for gauge in GAUGES) * scale / (1 + 1e-14)
        is_full = (highest > THROTTLE_PCT) | pl.col(SURGE_PROTECTION)
        if surge := self._standing.scenario.surge_protection:
            is_full |= pl.col(GAUGES[-1].column) * scale >= surge.rejection_pct
        up = Event(outlook.now, larger)
        ahead = outlook.ahead(up)
        keep = ahead.minutes_while(is_full, above_pct=THROTTLE_PCT * self._sku.cu / larger.cu)
        keep = max(keep, TIMEPOINT_MINUTES)
        tried = 0.0
        # Back on the smaller SKU debt burns more slowly, and a later window may tip it over.
        while tried < keep < ahead.rows.height * TIMEPOINT_MINUTES:
            tried = keep
            down = Event(outlook.now + round(keep / TIMEPOINT_MINUTES), self._sku)
            ahead = outlook.ahead(up, down)
            keep = max(tried, ahead.minutes_while(is_full))
        return self._outcome(ahead, keep, [larger])

    def _overage(self, outlook: Outlook) -> Row:
        ahead = outlook.ahead(Event(outlook.now, overage_cu_hours=_UNLIMITED_CU_HOURS))
        return self._outcome(ahead, ahead.minutes_while(pl.col(GAUGES[0].column) > THROTTLE_PCT))

    def _pause(self, outlook: Outlook, timepoints: int = 1) -> Row:
        resume = Event(outlook.now + timepoints, paused=False)
        outcome = self._outcome(outlook.ahead(Event(outlook.now, paused=True), resume))
        return outcome | {"wait_minutes": max(outcome["wait_minutes"], TIMEPOINT_MINUTES)}

    def _unprotected(self, outlook: Outlook) -> Row:
        scenario = self._standing.scenario.replace(surge_protection=None)
        lifted = outlook._replace(standing=self._standing._replace(scenario=scenario))
        return self._outcome(lifted.ahead())

    def _outcome(
        self, ahead: Ahead, keep: float | None = None, instead: Sequence[Sku] = (), cost: float = 0
    ) -> Row:
        """Return the `FIGURES`, a day's most overage, and whether throttling then stays away.

        `instead` are the capacities that run in place of this one for `keep` minutes.
        """
        paying = ahead.minutes_while(pl.col("overage_cu_seconds") > 0) / TIMEPOINT_MINUTES
        # What later days bring is not this remedy's to pay for.
        overage = ahead.rows["overage_cu_seconds"][: int(min(paying, ahead.rows.height))] / 3600
        daily = overage.cum_sum() - overage.cum_sum().shift(ROLLING_TIMEPOINTS, fill_value=0)
        price = billing.cu_hour_price(self._sku, self._standing.prices)
        for line, hours in ("overage", overage), ("pause", ahead.rows["pause_cu_seconds"] / 3600):
            cost += billing.charge(line, float(hours.sum()), price) if hours.sum() else 0
        for sizes, sign in ((instead, 1), ([self._sku], -1)) if instead else ():
            # A contract costs the same whatever is done.
            if metered := [each for each in sizes if each.can_pause]:
                cost += (
                    sign * billing.hourly_cost(metered, self._standing.prices) * (keep or 0) / 60
                )
        is_known = math.isfinite(cost) and math.inf not in (keep, paying)
        wait = ahead.wait_minutes()
        at_first = Ahead(ahead.rows, ahead.quiet_timepoints and _RELAPSE_TIMEPOINTS).wait_minutes()
        figures = dict(zip(FIGURES, (wait, keep, cost if is_known else None), strict=True))
        return figures | {"peak_cu_hours": daily.max() or 0, "lasts": at_first >= wait}
