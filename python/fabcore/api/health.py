"""`fabcore.health`"""

from typing import Annotated

from fabcore import limits
from fabcore.analysis.health import ORDERS, Health, health_of
from fabcore.api.result import replay_of
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike

_HOURS = Option("Rate only the last hours, such as 24.", above=0, most=24 * limits.MAX_SPAN.days)


@checked
def health(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    hours: Annotated[float | None, _HOURS] = None,
    sort: Annotated[str, Option("The order of the items.", choices=list(ORDERS))] = "delta",
    top: Annotated[int | None, Option("Keep only the first items.", least=0)] = None,
    capacity: CapacityOption = None,
) -> Health:
    """Return each capacity's state at its worst timepoint, and each item's performance delta.

    Without a SKU or scenario, a state comes from the recorded gauges, or else from a replay as
    recorded. Recorded delays, rejections and overloads outrank both.
    """
    return health_of(replay_of(telemetry, scenario), hours, sort, top, capacity)
