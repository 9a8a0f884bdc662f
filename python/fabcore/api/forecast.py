"""`fabcore.forecast`"""

from fabcore.analysis.forecast import Forecast
from fabcore.api.result import replay_of
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike
from fabcore.wording import shown_zone


def forecast(
    telemetry: TelemetryLike, scenario: ScenarioLike = None, horizon_weeks: int = 13, seed: int = 0
) -> Forecast:
    """Return the load, the chance of throttling and the cost of the coming weeks on a setup.

    Without a scenario, each capacity stays on the SKU that it was last recorded on.
    """
    return Forecast(
        replay_of(telemetry, scenario, as_recorded=False), horizon_weeks, seed, shown_zone()
    )
