"""What a setup must achieve, and what it may not do to get there."""

from dataclasses import dataclass

import polars as pl

from fabcore.errors import InputError
from fabcore.throttling import GAUGES, TIMEPOINT_MINUTES
from fabcore.wording import duration, listed

# Carryforward below this throttles nothing, so it is no debt to worry about.
_HARMLESS_DEBT_HOURS = GAUGES[0].horizon_timepoints * TIMEPOINT_MINUTES / 60


@dataclass(frozen=True)
class Goal:
    """A limit that is None does not apply. Each must hold on every capacity."""

    max_delayed_pct: float | None
    max_rejected_pct: float | None
    max_throttled_minutes: float | None

    @classmethod
    def of(
        cls, delayed_pct: float | None, rejected_pct: float | None, minutes: float | None
    ) -> "Goal":
        """Unless minutes are the goal, a share that is not given is zero."""
        for name, value, most in (
            ("max_delayed_pct", delayed_pct, 100),
            ("max_rejected_pct", rejected_pct, 100),
            ("max_throttled_minutes", minutes, 10**9),
        ):
            if value is not None and not 0 <= value <= most:
                raise InputError(f"{name}: got {value}; use 0 to {most:,}")
        if minutes is None:
            return cls(delayed_pct or 0, rejected_pct or 0, None)
        return cls(delayed_pct, rejected_pct, minutes)

    @property
    def allows_rejections(self) -> bool:
        return self.max_rejected_pct != 0 and self.max_throttled_minutes != 0

    def is_met(self) -> pl.Expr:
        """Over a summary. A series has no operations, so its shares are of time."""
        col, minutes = pl.col, pl.col("days") * 1440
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


def leaves_debt() -> pl.Expr:
    """Over a summary: whether the setup only gets by because the data ends."""
    col, days = pl.col, pl.max_horizontal("days", 1)
    mean_cu = (col("capacity_cu_hours") / (24 * col("days"))).fill_nan(None)
    mean_cu = mean_cu.fill_null(col("sku").str.slice(1).cast(pl.Int64, strict=False))
    after_end = col("throttled_after_end_minutes")
    demand = ledger_cu_hours() - col("pause_cu_hours")
    supply = (24 * mean_cu + col("overage_threshold_cu_hours")) * days
    return (
        (col("debt_cu_hours") > mean_cu * _HARMLESS_DEBT_HOURS)
        | (after_end > (col("throttled_minutes") - after_end) / days)
        # Smoothing moves up to a day of work past the end, where it looks free.
        | (demand > pl.max_horizontal(supply, 24 * mean_cu * days + col("overage_cu_hours")))
    )
