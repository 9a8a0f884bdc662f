"""`fabcore.watch`"""

from datetime import datetime, timezone

from fabcore.analysis.watch import Watch, watch_of
from fabcore.api.result import replay_of
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


def watch(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    at: datetime | str | None = None,
    lookahead_minutes: float = 60,
    *,
    stale_minutes: float = 60,
    capacity: str | None = None,
    backtest: bool = False,
) -> Watch:
    """Return each capacity's state at a time, by default now, and its chance of throttling soon.

    Data that is older than `stale_minutes` is an alert too. With `backtest`, it also gives the
    warning's track record on this history.
    """
    at = datetime.now(timezone.utc) if at is None else at
    return watch_of(
        replay_of(telemetry, scenario), at, lookahead_minutes, stale_minutes, capacity, backtest
    )
