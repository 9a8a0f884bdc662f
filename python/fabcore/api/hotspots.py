"""`fabcore.hotspots`"""

from collections.abc import Callable

from fabcore.analysis.hotspots import Hotspots, hotspots_of
from fabcore.api.result import replay_of
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


def hotspots(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    progress: Callable[[str], object] = len,
) -> Hotspots:
    """Return the items by what halving their cost would save, and those whose cost has changed."""
    return hotspots_of(replay_of(telemetry, scenario, as_recorded=False), progress)
