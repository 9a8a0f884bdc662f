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
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, ROLLING_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS

# Above any threshold that a scenario can set.
_UNLIMITED_CU_HOURS = 1e14
# Throttling that returns after a break this long has come back, and is not just flickering.
_RELAPSE_TIMEPOINTS = 4


class Outcome(NamedTuple):
    """`keep_minutes` is how long the change must stay. `cost` comes on top of the usual bill."""

    wait_minutes: float
    keep_minutes: float | None
    cost: float | None
    peak_overage_cu_hours: float = 0.0
    # Whether throttling stays away once it has cleared.
    lasts: bool = True


_FIGURES = Outcome._fields[:3]
SCHEMA = {
    "option": pl.String(),
    "sku": pl.String(),
    "workspace": pl.String(),
    "threshold_cu_hours": pl.Float64(),
    **dict.fromkeys(_FIGURES, pl.Float64()),
    **{f"busy_{name}": pl.Float64() for name in _FIGURES},
    "lasts": pl.Boolean(),
}


def options(position: Position, prices: Prices) -> pl.DataFrame:
    """A row per way out, with no new work and, in the `busy_` columns, with the work expected."""
    remedies = _Remedies(position, prices)
    sku = position.state.sku
    waiting = [remedies.wait(each) for each in (position.idle, position.busy) if each]
    rows = [_row("wait", waiting) | {"lasts": True}]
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
    if sku.can_pause:
        rows.append(_row("pause", remedies.both(remedies.pause)))
    rows.append(remedies.move(waiting[0]))
    return pl.DataFrame(rows, SCHEMA)


def pause_option(position: Position, prices: Prices) -> pl.DataFrame:
    """Return `options` where nothing is throttled: what a pause would bill, if it can be made."""
    if position.state.paused or not (position.state.sku.can_pause and position.state.sku.cu):
        return pl.DataFrame(schema=SCHEMA)
    # Long enough for the windows of the last operations to open, and so to be settled.
    pause = _Remedies(position, prices).pause(position.idle, BACKGROUND_BLOCK_TIMEPOINTS + 1)
    return pl.DataFrame([_row("pause", [pause])], SCHEMA)


def _row(option: str, outcomes: Sequence[Outcome], **details: Any) -> dict[str, Any]:
    figures = {
        prefix + name: getattr(outcome, name)
        for prefix, outcome in zip(("", "busy_"), outcomes, strict=False)
        for name in _FIGURES
    }
    return dict.fromkeys(SCHEMA) | {
        "option": option,
        "lasts": outcomes[-1].lasts,
        **details,
        **figures,
    }


class _Remedies:
    def __init__(self, position: Position, prices: Prices) -> None:
        self._position, self._prices, self._sku = position, prices, position.state.sku

    def both(self, way: Callable[[Outlook], Outcome]) -> list[Outcome]:
        return [way(each) for each in (self._position.idle, self._position.busier) if each]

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
        is_needed = (pl.col("interactive_delay_pct") > 100) | (pl.col("overage_cu_seconds") > 0)
        keep = ahead.timepoints_while(is_needed)
        return self._outcome(ahead, keep * TIMEPOINT_MINUTES)

    def pause(self, outlook: Outlook, timepoints: int = 1) -> Outcome:
        ahead = outlook.ahead(
            Event(outlook.now, paused=True), Event(outlook.now + timepoints, paused=False)
        )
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
        paying = ahead.timepoints_while(pl.col("overage_cu_seconds") > 0)
        # What later days bring is not this remedy's to pay for.
        overage = (
            ahead.rows["overage_cu_seconds"].to_numpy()[: int(min(paying, ahead.rows.height))]
            / 3600
        )
        wait_minutes = ahead.wait_minutes()
        lasts = ahead._replace(quiet_timepoints=_RELAPSE_TIMEPOINTS).wait_minutes() >= wait_minutes
        so_far = np.cumsum(np.concatenate([np.zeros(ROLLING_TIMEPOINTS + 1), overage]))
        peak = float(np.max(so_far[ROLLING_TIMEPOINTS:] - so_far[:-ROLLING_TIMEPOINTS]))
        if math.inf in (keep_minutes, paying):
            return Outcome(wait_minutes, keep_minutes, None, peak, lasts)
        price = billing.cu_hour_price(self._sku, self._prices)
        cost = billing.charge("overage", float(overage.sum()), price)
        cost += billing.charge("pause", float(ahead.rows["pause_cu_seconds"].sum()) / 3600, price)
        if instead:
            changed, usual = (billing.hourly_cost(s, self._prices) for s in (instead, [self._sku]))
            cost += (changed - usual) * (keep_minutes or 0) / 60
        return Outcome(wait_minutes, keep_minutes, None if math.isnan(cost) else cost, peak, lasts)


def cheapest_lasting(options: pl.DataFrame) -> tuple[dict[str, Any], str] | None:
    """Return the cheapest row that ends throttling at once and for good, and its columns' prefix.

    It goes by the work expected where that is known, since a live capacity keeps getting it.
    """
    prefix = "" if options["busy_wait_minutes"][0] is None else "busy_"
    acting = options.filter(~pl.col("option").is_in(["wait", "move_workspace"]))
    at_once = acting.filter(pl.col(f"{prefix}wait_minutes") <= TIMEPOINT_MINUTES)
    rows = at_once.sort(f"{prefix}cost", nulls_last=True, maintain_order=True).head(1).to_dicts()
    return (rows[0], prefix) if rows else None
