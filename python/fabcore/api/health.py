"""`fabcore.health`"""

from fabcore.analysis.health import Health, health_of
from fabcore.api.result import replay_of
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


def health(
    telemetry: TelemetryLike, scenario: ScenarioLike = None, *, hours: float | None = None
) -> Health:
    """Return each capacity's state at its worst timepoint, and each item's performance delta.

    Without a SKU or scenario, a state comes from the recorded gauges, or else from a replay as
    recorded. `hours` limits it to the end of the input, as the app's page does to 24 or 1.
    """
    return health_of(replay_of(telemetry, scenario), hours)
