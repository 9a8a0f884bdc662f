"""What a setup must achieve, and what it may not do to get there."""

from dataclasses import dataclass

import polars as pl

from fabcore import billing
from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES
from fabcore.wording import duration, listed

# Carryforward below this throttles nothing, so it is no debt to worry about.
_HARMLESS_MINUTES = GAUGES[0].horizon_timepoints * TIMEPOINT_MINUTES


@dataclass(frozen=True)
class Goal:
    """A limit that is None does not apply. Each must hold on every capacity."""

    max_delayed_pct: float | None
    max_rejected_pct: float | None
    max_throttled_minutes: float | None

    @classmethod
    def from_limits(
        cls, delayed_pct: float | None, rejected_pct: float | None, minutes: float | None
    ) -> "Goal":
        """Return the goal in which a share that is not given is 0, unless minutes are given."""
        if minutes is None:
            return cls(delayed_pct or 0, rejected_pct or 0, None)
        return cls(delayed_pct, rejected_pct, minutes)

    @property
    def allows_rejections(self) -> bool:
        return self.max_rejected_pct != 0 and self.max_throttled_minutes != 0

    @property
    def allows_throttling(self) -> bool:
        return bool(self.max_delayed_pct or self.max_rejected_pct or self.max_throttled_minutes)

    def is_met(self) -> pl.Expr:
        """Return whether a summary meets it. A series' shares are of time, not operations."""
        col = pl.col
        minutes = col("days") * 1440
        rejecting = col("interactive_rejection_minutes") + col("background_rejection_minutes")
        limits = []
        for limit, operations, time in (
            (self.max_delayed_pct, col("delayed"), col("interactive_delay_minutes")),
            (self.max_rejected_pct, col("rejected"), rejecting),
        ):
            if limit is not None:
                by_count = 100 * operations <= limit * col("operations")
                limits.append(pl.coalesce(by_count, 100 * time <= limit * minutes))
        if self.max_throttled_minutes is not None:
            limits.append(col("throttled_minutes") <= self.max_throttled_minutes)
        if self.max_rejected_pct is None:
            # Turning work away by a pause is no way to keep the throttled minutes down.
            limits.append((col("paused_minutes") == 0) | (col("rejected").fill_null(0) == 0))
        return pl.all_horizontal(limits)

    def __str__(self) -> str:
        parts = [
            f"no operation {outcome}"
            if limit == 0
            else f"at most {limit:g}% of operations {outcome}"
            for limit, outcome in (
                (self.max_delayed_pct, "delayed"),
                (self.max_rejected_pct, "rejected"),
            )
            if limit is not None
        ]
        if self.max_delayed_pct == self.max_rejected_pct == 0:
            parts = ["no operation delayed or rejected"]
        if (minutes := self.max_throttled_minutes) is not None:
            parts.append(
                f"at most {duration(minutes)} of throttling" if minutes else "no throttling"
            )
        return listed(parts)


def ledger_cu_hours() -> pl.Expr:
    """Over a summary: the admitted work that loads the capacity."""
    return pl.col("cu_seconds") / 3600 - pl.col("on_demand_cu_hours")


def _days() -> pl.Expr:
    return pl.max_horizontal("days", 1)


def _mean_cu() -> pl.Expr:
    running = (pl.col("capacity_cu_hours") / (24 * pl.col("days"))).fill_nan(None)
    return running.fill_null(pl.col("sku").str.slice(1).cast(pl.Int64, strict=False))


def daily_shortfall_cu_hours() -> pl.Expr:
    """Over a summary: the work of an average day that neither the capacity nor a pause pays for.

    Smoothing moves up to a day of work past the end of the data, where it looks free.
    """
    return (ledger_cu_hours() - pl.col("pause_cu_hours")) / _days() - 24 * _mean_cu()


def hidden_overage_cost() -> pl.Expr:
    """Over a summary: the overage that this period would also pay if the work went on."""
    unbilled_cu_hours = (daily_shortfall_cu_hours() * _days() - pl.col("overage_cu_hours")).clip(0)
    return billing.charge("overage", unbilled_cu_hours, pl.col("cu_hour_price"))


def gap_cost() -> pl.Expr:
    """Over a summary without its gaps: what they would add if they were like the other days.

    The capacity is paid through a gap and use is not, which flatters a setup that pays by use.
    """
    by_use = pl.col("total_cost") - pl.col("capacity_cost") + hidden_overage_cost()
    return by_use * pl.col("gap_days") / _days()


def leaves_debt() -> pl.Expr:
    """Over a summary: whether the setup only gets by because the data ends."""
    col = pl.col
    after_end = col("throttled_after_end_minutes")
    usual_minutes = (col("throttled_minutes") - after_end) / _days()
    payable = pl.max_horizontal("overage_threshold_cu_hours", col("overage_cu_hours") / _days())
    return (
        (col("debt_cu_hours") > _mean_cu() * _HARMLESS_MINUTES / 60)
        | (after_end > pl.max_horizontal(usual_minutes, _HARMLESS_MINUTES))
        | (daily_shortfall_cu_hours() > payable)
    )
