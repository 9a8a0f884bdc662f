from typing import Any

import click

from fabcore._util import write_table
from fabcore.api.result import replay
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import InputError
from fabcore.scenario import Scenario


@click.command("replay")
@scenario_options
@options_of(replay)
@click.option(
    "--timeline", type=Output(), metavar="FILE", help="Write the timeline (.csv, .xlsx, .parquet)."
)
@click.option(
    "--outcomes", type=Output(), metavar="FILE", help="Write each operation with its outcome."
)
@report_option
@reading_options
@answer_options
def command(
    inputs: Inputs,
    scenario: Scenario,
    timeline: str | None,
    outcomes: str | None,
    report: str | None,
    **options: Any,
) -> None:
    """What happens, and what does it cost?

    Replays operations or a series through smoothing, throttling and the scenario's controls.
    --sku and --overage override the scenario file.
    """
    result = replay(inputs.telemetry(), scenario, **options)
    if outcomes is not None:
        if not result.telemetry.has_operations:
            raise InputError("the input is a series, which has no operations", parameter="outcomes")
        write_table(result.operations, outcomes)
    if timeline is not None:
        write_table(result.timeline, timeline)
    write_report(result, report)
    show(result)
