from typing import Any

from fabcore._util import write_table
from fabcore.api.result import replay
from fabcore.cli.answering import question, report_option, show
from fabcore.cli.paths import file_option
from fabcore.cli.reading import Inputs
from fabcore.errors import InputError


@question(
    replay,
    file_option("--timeline", "Write the timeline (.csv, .xlsx, .parquet)."),
    file_option("--outcomes", "Write each operation with its outcome."),
    report_option,
)
def command(inputs: Inputs, timeline: str | None, outcomes: str | None, **options: Any) -> None:
    """What happens, and what does it cost?

    Replays operations or a series through smoothing, throttling and the scenario's controls.
    --sku and --overage override the scenario file.
    """
    result = replay(inputs.telemetry(), inputs.scenario, **options)
    if outcomes is not None:
        if not result.telemetry.has_operations:
            raise InputError("the input is a series, which has no operations", parameter="outcomes")
        write_table(result.operations, outcomes)
    if timeline is not None:
        write_table(result.timeline, timeline)
    show(result)
