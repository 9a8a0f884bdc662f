"""`fabcore.watch`"""

from datetime import datetime, timezone
from typing import Annotated

from fabcore.analysis.watch import Watch, watch_of
from fabcore.api.result import replay_of
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike

_AT = Option("The moment to judge, in --local-time. By default now.", metavar="TIME")
_LOOKAHEAD = Option(
    "How far to look ahead.",
    flags="--lookahead --lookahead-minutes",
    metavar="MINUTES",
    least=1,
    most=1440,
)
_STALE = Option(
    "Data older than this is an alert.", flags="--stale-after", metavar="MINUTES", least=1, most=1e6
)


@checked
def watch(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    at: Annotated[datetime | str | None, _AT] = None,
    lookahead_minutes: Annotated[float, _LOOKAHEAD] = 60,
    *,
    stale_minutes: Annotated[float, _STALE] = 60,
    capacity: CapacityOption = None,
    backtest: Annotated[bool, Option("Show how it would have done on this history.")] = False,
) -> Watch:
    """Return each capacity's state at a time, and its chance of throttling soon."""
    at = datetime.now(timezone.utc) if at is None else at
    replay = replay_of(telemetry, scenario)
    return watch_of(replay, at, lookahead_minutes, stale_minutes, capacity, backtest)
