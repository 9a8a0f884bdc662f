"""`fabcore.review`"""

from datetime import date
from typing import Annotated

from fabcore.analysis.review import Review
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike, load

_MONTH = Option("The month.  [default: the last whole one]", metavar="YYYY-MM")


@checked
def review(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    month: Annotated[str | date | None, _MONTH] = None,
    since_plan: Annotated[bool, Option("Review the whole weeks since the plan instead.")] = False,
    capacity: CapacityOption = None,
) -> Review:
    """Return whether a month kept to the plan, whether its bill adds up, and what to do now.

    `scenario` is the file that `Plan.write_scenario` wrote. Give the Azure bill with the telemetry.
    Both are optional.
    """
    return Review(load(telemetry), as_scenario(scenario), (month, since_plan), capacity)
