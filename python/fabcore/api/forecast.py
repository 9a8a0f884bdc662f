"""`fabcore.forecast`"""

from typing import Annotated

from fabcore.analysis.forecast import MOST_WEEKS, Forecast
from fabcore.api.result import replay_of
from fabcore.futures import idle_history
from fabcore.options import CapacityOption, Option, SeedOption, checked
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike
from fabcore.wording import shown_zone


@checked
def forecast(
    telemetry: TelemetryLike | None,
    scenario: ScenarioLike = None,
    horizon_weeks: Annotated[int, Option("How far to look ahead.", least=1, most=MOST_WEEKS)] = 13,
    seed: SeedOption = 0,
    *,
    capacity: CapacityOption = None,
) -> Forecast:
    """Return the load, the chance of throttling and the cost of the coming weeks on a setup.

    Without a scenario, each capacity goes on as it is today. Without telemetry, the scenario's
    additions are all the load.
    """
    source = idle_history(as_scenario(scenario), shown_zone()) if telemetry is None else telemetry
    replay = replay_of(source, scenario, as_recorded=False, capacity=capacity)
    return Forecast(replay, horizon_weeks, seed, shown_zone())
