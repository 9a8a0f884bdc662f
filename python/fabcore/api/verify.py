"""`fabcore.verify`"""

from typing import Annotated

from fabcore.analysis.verify import Verification, verification_of
from fabcore.api.result import replay_of
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import RECORDED
from fabcore.telemetry import TelemetryLike, read

_TOLERANCE = Option("The largest error that passes.", flags="--tolerance", metavar="PCT", least=0)


@checked
def verify(
    operations: TelemetryLike,
    against: TelemetryLike,
    tolerance_pct: Annotated[float, _TOLERANCE] = 1.0,
    *,
    capacity: CapacityOption = None,
) -> Verification:
    """Return how a replay as recorded, on the SKUs of the series `against`, compares with it."""
    replay = replay_of(operations, RECORDED, as_recorded=True, capacity=capacity)
    return verification_of(replay, read(against), tolerance_pct)
