"""`fabcore.watch`"""

from datetime import datetime, timedelta, timezone
from typing import Annotated

from fabcore.analysis.arguments import timepoint_at
from fabcore.analysis.watch import Watch
from fabcore.api.result import Result, replay_of
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike, load, recent
from fabcore.timepoints import TIMEPOINT, time_of

_AT = Option("The moment to judge, in --local-time. By default now.", metavar="TIME")
_AHEAD = Option(
    "Minutes to look ahead.", flags="--lookahead --lookahead-minutes", least=1, most=1440
)
_STALE = Option("Minutes without data until an alert.", flags="--stale-after", least=1, most=1e6)


@checked
def watch(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    at: Annotated[datetime | str | None, _AT] = None,
    lookahead_minutes: Annotated[float, _AHEAD] = 60,
    *,
    stale_minutes: Annotated[float, _STALE] = 60,
    capacity: CapacityOption = None,
    backtest: Annotated[bool, Option("Show how it would have done on this history.")] = False,
) -> Watch:
    """Return each capacity's state at a time, and its chance of throttling soon."""
    now = timepoint_at(datetime.now(timezone.utc) if at is None else at)
    if not (backtest or isinstance(telemetry, Result)):
        telemetry = recent(load(telemetry), as_scenario(scenario), time_of(now))
    ahead = round(timedelta(minutes=lookahead_minutes) / TIMEPOINT)
    replay = replay_of(telemetry, scenario, capacity=capacity)
    return Watch(replay, now, ahead, timedelta(minutes=stale_minutes), backtest)
