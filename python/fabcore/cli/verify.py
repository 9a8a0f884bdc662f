from typing import Any

from fabcore.api.verify import verify
from fabcore.cli.answering import question, show
from fabcore.cli.paths import files_option
from fabcore.cli.reading import Inputs

_AGAINST = "What Fabric recorded: Summary events, FUAM or the Metrics app's series."


@question(verify, files_option("--against", _AGAINST, "SERIES", required=True))
def command(inputs: Inputs, against: tuple[str, ...], **options: Any) -> None:
    """Does the replay match what Fabric recorded?

    Replays the operations as recorded, on the series' own SKUs. Exits with 1 if a column is off
    by more than the tolerance, or if nothing is left to compare.
    """
    verification = verify(inputs.telemetry(), inputs.read(*against), **options)
    show(verification, has_failed=not verification.passed)
