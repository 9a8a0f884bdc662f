"""What a question is asked of: telemetry under a scenario, or a replay that is already made."""

from typing import Any

from fabcore.errors import InputError
from fabcore.replaying import replay
from fabcore.result import Result
from fabcore.scenario import ScenarioLike


def result_of(
    source: Any, scenario: ScenarioLike, as_recorded: bool | None, by_default: bool = False
) -> Result:
    """`by_default` stands in for an `as_recorded` of None."""
    if not isinstance(source, Result):
        return replay(source, scenario, by_default if as_recorded is None else as_recorded)
    if scenario is not None or as_recorded not in (None, source.as_recorded):
        raise InputError("a Result has its own scenario and kind of replay; give its telemetry")
    return source
