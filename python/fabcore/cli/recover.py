from typing import Any

import click

from fabcore.api.recover import recover
from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs

_GAUGES = "In place of files: the 10-minute, 60-minute and 24-hour gauges. Needs --sku."


@question(recover, click.option("--gauges", nargs=3, metavar="PCT PCT PCT", help=_GAUGES))
def command(inputs: Inputs, **options: Any) -> None:
    """How do I get out?

    How long throttling lasts from the end of the telemetry, or from three gauge readings, and
    what it takes to scale up, pay overage, pause, move a workspace or stop the cause.
    """
    show(recover(inputs.telemetry(), inputs.scenario, **options))
