"""What a setup must achieve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from fabcore.throttling import GAUGES
from fabcore.timepoints import TIMEPOINT_MINUTES
from fabcore.wording import duration, listed


@dataclass(frozen=True)
class Goal:
    """A limit that is None does not apply. Each must hold on every capacity."""

    max_delayed_pct: float | None
    max_rejected_pct: float | None
    max_throttled_minutes: float | None

    @property
    def allows_rejections(self) -> bool:
        return self.max_rejected_pct != 0 and self.max_throttled_minutes != 0

    @property
    def allows_throttling(self) -> bool:
        return bool(self.max_delayed_pct or self.max_rejected_pct or self.max_throttled_minutes)

    def is_met(self) -> pl.Expr:
        """Return whether a summary meets it. A series has no operations, so shares are of time."""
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

    def is_met_in(self, totals: Mapping[str, Any], days: float, is_series: bool) -> Any:
        """Return whether each trial of a projection over one period meets it in each future."""
        names = {gauge.stage: f"gauge_{number}" for number, gauge in enumerate(GAUGES)}
        names |= {"throttled": "throttled", "paused": "paused"}
        times = {f"{n}_minutes": totals[f"{own}_timepoints"].ravel() for n, own in names.items()}
        counts = pl.DataFrame({n: totals[n].ravel() for n in ("operations", "delayed", "rejected")})
        minutes = pl.DataFrame(times).select(pl.all() * TIMEPOINT_MINUTES, days=days)
        table = minutes.hstack(counts.clear(counts.height) if is_series else counts)
        return table.select(self.is_met()).to_numpy().reshape(totals["overage"].shape[:2]).copy()

    def __str__(self) -> str:
        limits = {"delayed": self.max_delayed_pct, "rejected": self.max_rejected_pct}
        if self.max_delayed_pct == self.max_rejected_pct == 0:
            limits = {"delayed or rejected": 0}
        parts = [
            f"at most {limit:g}% of operations {outcome}" if limit else f"no operation {outcome}"
            for outcome, limit in limits.items()
            if limit is not None
        ]
        if (minutes := self.max_throttled_minutes) is not None:
            parts += [f"at most {duration(minutes)} of throttling" if minutes else "no throttling"]
        return listed(parts)
