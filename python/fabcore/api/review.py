"""`fabcore.review`, and the `Review` that it gives."""

from datetime import date
from typing import Annotated

from fabcore.analysis import review as reviewing
from fabcore.options import CapacityOption, Option, checked
from fabcore.report.reportable import Reportable
from fabcore.report.review_page import review_page
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike, load


class Review(reviewing.Review, Reportable):
    __doc__ = reviewing.Review.__doc__

    def _page(self) -> str:
        with self._in_zone():
            return review_page(self, self._grids())


@checked
def review(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    month: Annotated[
        str | date | None, Option("The month.  [default: the last whole one]", metavar="YYYY-MM")
    ] = None,
    since_plan: Annotated[bool, Option("Review the whole weeks since the plan instead.")] = False,
    capacity: CapacityOption = None,
) -> Review:
    """Return whether a month kept to the plan, whether its bill adds up, and what to do now.

    `scenario` is the file that `Plan.write_scenario` wrote. Give the Azure bill with the telemetry.
    Both are optional.
    """
    plan = as_scenario(scenario)
    fields = vars(reviewing.review_of(load(telemetry), plan, month, since_plan, capacity))
    return Review(**{name: value for name, value in fields.items() if name != "_zone"})
