from collections.abc import Sequence
from typing import Any

import click

from fabcore.api.recover import recover
from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs
from fabcore.errors import bad_value

_GAUGES = "In place of files: the 10-minute, 60-minute and 24-hour gauges. Needs --sku."


@question(recover, click.option("--gauges", nargs=3, metavar="PCT PCT PCT", help=_GAUGES))
def command(inputs: Inputs, gauges: Sequence[str] | None, **options: Any) -> None:
    """How do I get out?

    How long throttling lasts from the end of the telemetry, or from three gauge readings, and
    what it takes to scale up, pay overage, pause, move a workspace or stop the cause.
    """
    gauges_pct = [_percent(text) for text in gauges] if gauges else None
    show(recover(inputs.telemetry(), inputs.scenario, gauges=gauges_pct, **options))


def _percent(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise bad_value("gauges", text, "use a percentage such as 250 or 41.7%") from None
