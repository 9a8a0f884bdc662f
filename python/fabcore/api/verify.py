"""`fabcore.verify`"""

from fabcore.analysis.verify import Verification, verification_of
from fabcore.telemetry import TelemetryLike, load, read


def verify(
    operations: TelemetryLike, against: TelemetryLike, tolerance_pct: float = 1.0
) -> Verification:
    """Return how a replay as recorded, on the SKUs of the series `against`, compares with it."""
    return verification_of(load(operations), read(against), tolerance_pct)
