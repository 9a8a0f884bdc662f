"""`fabcore.recover`"""

from collections.abc import Sequence
from datetime import datetime

from fabcore.analysis.recover import Recovery, recovery_from_gauges, recovery_of
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike


def recover(
    telemetry: TelemetryLike | None = None,
    scenario: ScenarioLike = None,
    *,
    gauges: Sequence[float] | None = None,
    at: datetime | str | None = None,
    capacity: str | None = None,
    workspace: str | None = None,
    as_recorded: bool | None = None,
    now: datetime | None = None,
) -> Recovery:
    """Return how long throttling lasts from the end of the telemetry, and what ends it sooner.

    Args:
        telemetry: Operations, a series or a `Result`. Leave it out to give `gauges`.
        scenario: The SKU, or a scenario with prices. By default, the recorded SKU.
        gauges: The 10-minute, 60-minute and 24-hour gauges, in percent.
        at: Answer as if the telemetry ended then.
        capacity: By default, the one furthest from recovery at the end of the whole input.
        workspace: The one to move. By default, the one that brings the most work.
        as_recorded: By default true, because the real capacity owes what really ran.
        now: The present, for the data's age. By default, the clock's.

    >>> found = recover(scenario="F2", gauges=(250, 41.7, 1.7))
    >>> found.stage, found.wait_minutes
    ('interactive_delay', 15.0)
    """
    if telemetry is None and gauges is not None:
        return recovery_from_gauges(gauges, as_scenario(scenario), at, capacity, workspace)
    if telemetry is None or gauges is not None:
        raise InputError(
            'give either telemetry, or readings such as scenario="F64", gauges=(250, 110, 45)'
        )
    if as_recorded is None and not isinstance(telemetry, Result):
        as_recorded = True
    return recovery_of(replay_of(telemetry, scenario, as_recorded), at, capacity, workspace, now)
