import sys
from typing import Any

import click

from fabcore.api.verify import verify
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.paths import Input
from fabcore.cli.reading import Inputs, reading_options


@click.command("verify")
@click.option(
    "--against",
    type=Input(),
    metavar="SERIES",
    required=True,
    multiple=True,
    help="What Fabric recorded: Summary events, FUAM or the Metrics app's series. Repeatable.",
)
@options_of(verify)
@reading_options
@answer_options
def command(inputs: Inputs, against: tuple[str, ...], **options: Any) -> None:
    """Does the replay match what Fabric recorded?

    Replays the operations as recorded, on the series' own SKUs. Exits with 1 if a column is off
    by more than the tolerance, or if nothing is left to compare.
    """
    verification = verify(inputs.telemetry(), inputs.read(*against), **options)
    show(verification)
    if not verification.passed:
        sys.exit(1)
