"""`fabcore.hotspots`"""

from collections.abc import Callable
from typing import Annotated

from fabcore.analysis.hotspots import Hotspots, hotspots_of
from fabcore.api.result import replay_of
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


@checked
def hotspots(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    capacity: CapacityOption = None,
    top: Annotated[
        int | None, Option("Items to list.  [default: 15; all in JSON]", least=0)
    ] = None,
    progress: Callable[[str], object] = len,
) -> Hotspots:
    """Return the items by what halving their cost would save, and those whose cost has changed."""
    replay = replay_of(telemetry, scenario, False)
    if capacity is not None:
        # Daily totals alone have capacities too, but no replay.
        names = replay.telemetry.names("capacity")
        known = list(replay.spans_micros) if replay.telemetry.has_operations else names.shown
        replay = replay.only(names.chosen(capacity, known))
    return hotspots_of(replay, progress, top=top)
