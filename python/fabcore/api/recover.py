"""`fabcore.recover`"""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Annotated

from fabcore.analysis.arguments import timepoint_at
from fabcore.analysis.recover import Recovery, recovery_from_gauges, recovery_of
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike, load, recent
from fabcore.timepoints import in_utc, time_of

_AT = Option("Answer as if the telemetry ended then, in --local-time.", metavar="TIME")
_WORKSPACE = Option("The one to move. By default the busiest.", metavar="NAME")
_KIND = "Count all that ran, the default, or what the scenario admits."
_EITHER = "give either telemetry, or readings such as {--scenario} and {--gauges}"


@checked
def recover(
    telemetry: TelemetryLike | None = None,
    scenario: ScenarioLike = None,
    *,
    gauges: Sequence[float] | None = None,
    at: Annotated[datetime | str | None, _AT] = None,
    capacity: CapacityOption = None,
    workspace: Annotated[str | None, _WORKSPACE] = None,
    as_recorded: Annotated[bool | None, Option(_KIND, flags="--as-recorded/--enforced")] = None,
    now: datetime | None = None,
) -> Recovery:
    """Return how long throttling lasts from the end of the telemetry, and what ends it sooner.

    In place of telemetry, `gauges` are the 10-minute, 60-minute and 24-hour gauges in percent.
    `now` is the present, for the data's age.

    >>> way_out = recover(scenario="F2", gauges=(250, 41.7, 1.7))
    >>> way_out.stage, way_out.wait_minutes
    ('interactive_delay', 15.0)
    """
    if telemetry is None and gauges is not None:
        for name, value in {"at": at, "capacity": capacity, "workspace": workspace}.items():
            if value is not None:
                raise InputError("this needs telemetry, not gauge readings", parameter=name)
        return recovery_from_gauges(gauges, as_scenario(scenario))
    if telemetry is None or gauges is not None:
        raise InputError(_EITHER, "telemetry_or_gauges", scenario="F64")
    until = None if at is None else time_of(timepoint_at(at))
    if not isinstance(telemetry, Result):
        telemetry = recent(load(telemetry), as_scenario(scenario), until)
        # The real capacity owes what really ran.
        as_recorded = as_recorded is not False
    replay = replay_of(telemetry, scenario, as_recorded)
    present = in_utc(now) if now else datetime.now(timezone.utc)
    return recovery_of(replay, until, capacity, workspace, present)
