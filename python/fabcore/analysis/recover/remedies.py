"""What each remedy for throttling takes and costs, by replaying it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore import billing, skus
from fabcore.analysis.recover.outlook import Ahead, Outlook
from fabcore.analysis.recover.position import Position
from fabcore.scenario import Event, Prices
from fabcore.skus import Sku
from fabcore.throttling import ROLLING_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS

# Above any threshold that a scenario can set.
_UNLIMITED_CU_HOURS = 1e14


class Outcome(NamedTuple):
    """`keep_minutes` is how long the change must stay. `cost` comes on top of the usual bill."""

    wait_minutes: float
    keep_minutes: float | None
    cost: float | None
    peak_overage_cu_hours: float = 0.0


_FIGURES = Outcome._fields[:3]
SCHEMA = {
    "option": pl.String(),
    "sku": pl.String(),
    "workspace": pl.String(),
    "threshold_cu_hours": pl.Float64(),
    **dict.fromkeys(_FIGURES, pl.Float64()),
    **{f"busy_{name}": pl.Float64() for name in _FIGURES},
}


def options(position: Position, prices: Prices) -> pl.DataFrame:
    """A row per way out, with no new work and, in the `busy_` columns, with the usual work."""
    remedies = _Remedies(position, prices)
    sku = position.state.sku
    waiting = remedies.both(remedies.wait)
    rows = [_row("wait", waiting)]
    family = [each for each in skus.SKUS if each.family == sku.family != "Trial"]
    for larger in (each for each in family if each.cu > sku.cu):
        outcomes = remedies.both(lambda outlook: remedies.scale(outlook, larger))  # noqa: B023
        rows.append(_row("scale_up", outcomes, sku=larger.name))
        if not any(outcome.wait_minutes for outcome in outcomes):
            break
    if sku.has_controls:
        outcomes = remedies.both(remedies.overage)
        # Overage is armed only below its threshold.
        needed = position.overage_billed_cu_seconds / 3600
        needed += max(outcome.peak_overage_cu_hours for outcome in outcomes)
        rows.append(_row("overage", outcomes, threshold_cu_hours=math.floor(needed) + 1))
        rows.append(_row("pause", remedies.both(remedies.pause)))
    rows.append(remedies.move(waiting[0]))
    return pl.DataFrame(rows, SCHEMA)


def _row(option: str, outcomes: Sequence[Outcome], **details: Any) -> dict[str, Any]:
    figures = {
        prefix + name: getattr(outcome, name)
        for prefix, outcome in zip(("", "busy_"), outcomes, strict=False)
        for name in _FIGURES
    }
    return dict.fromkeys(SCHEMA) | {"option": option, **details, **figures}


class _Remedies:
    def __init__(self, position: Position, prices: Prices) -> None:
        self._position, self._prices, self._sku = position, prices, position.state.sku

    def both(self, way: Callable[[Outlook], Outcome]) -> list[Outcome]:
        return [way(each) for each in (self._position.idle, self._position.busy) if each]

    def wait(self, outlook: Outlook) -> Outcome:
        return self._outcome(outlook.ahead())

    def scale(self, outlook: Outlook, larger: Sku) -> Outcome:
        """Stay on the larger SKU until going back would not throttle."""
        up = Event(outlook.now, larger)
        ahead = outlook.ahead(up)
        keep_minutes, tried = ahead.minutes_above(self._sku.cu), -1.0
        # Back on the smaller SKU debt burns more slowly, and a later window may tip it over.
        while tried < keep_minutes < ahead.rows.height * TIMEPOINT_MINUTES:
            back = outlook.now + round(keep_minutes / TIMEPOINT_MINUTES)
            ahead, tried = outlook.ahead(up, Event(back, self._sku)), keep_minutes
            keep_minutes = max(tried, ahead.minutes_above(self._sku.cu))
        return self._outcome(ahead, keep_minutes, [larger])

    def overage(self, outlook: Outlook) -> Outcome:
        ahead = outlook.ahead(Event(outlook.now, overage_cu_hours=_UNLIMITED_CU_HOURS))
        keep = ahead.timepoints_while(pl.col("interactive_delay_pct") > 100)
        return self._outcome(ahead, keep * TIMEPOINT_MINUTES)

    def pause(self, outlook: Outlook) -> Outcome:
        ahead = outlook.ahead(Event(outlook.now, paused=True), Event(outlook.now + 1, paused=False))
        found = self._outcome(ahead)
        return found._replace(wait_minutes=max(found.wait_minutes, TIMEPOINT_MINUTES))

    def move(self, waiting: Outcome) -> dict[str, Any]:
        """Debt and smoothed usage stay behind, so a move helps only with the work to come.

        The workspace goes to the smallest F SKU that holds its mean load, until this one is clear.
        """
        move = self._position.move
        if move is None:
            return _row("move_workspace", [Outcome(waiting.wait_minutes, None, None)])
        cu = move.daily_cu_seconds / (DAY_TIMEPOINTS * TIMEPOINT_SECONDS)
        host = next((each for each in skus.F_SKUS if each.cu >= cu), skus.F_SKUS[-1])
        outcomes = [
            self._outcome(ahead, ahead.wait_minutes(), [self._sku, host])
            for ahead in (self._position.idle.ahead(), move.outlook.ahead())
        ]
        return _row("move_workspace", outcomes, workspace=move.workspace, sku=host.name)

    def _outcome(
        self, ahead: Ahead, keep_minutes: float | None = None, instead: Sequence[Sku] = ()
    ) -> Outcome:
        """`instead` are the capacities that run in place of this one for `keep_minutes`."""
        overage = ahead.rows["overage_cu_seconds"].to_numpy() / 3600
        so_far = np.cumsum(np.concatenate([np.zeros(ROLLING_TIMEPOINTS + 1), overage]))
        peak = float(np.max(so_far[ROLLING_TIMEPOINTS:] - so_far[:-ROLLING_TIMEPOINTS]))
        lasts = [keep_minutes or 0, ahead.timepoints_while(pl.col("overage_cu_seconds") > 0)]
        if math.inf in lasts:
            return Outcome(ahead.wait_minutes(), keep_minutes, None, peak)
        price = billing.cu_hour_price(self._sku, self._prices)
        cost = billing.charge("overage", float(overage.sum()), price)
        cost += billing.charge("pause", float(ahead.rows["pause_cu_seconds"].sum()) / 3600, price)
        if instead:
            changed, usual = (billing.hourly_cost(s, self._prices) for s in (instead, [self._sku]))
            cost += (changed - usual) * (keep_minutes or 0) / 60
        return Outcome(ahead.wait_minutes(), keep_minutes, None if math.isnan(cost) else cost, peak)
