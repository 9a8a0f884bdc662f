from typing import Any

import click

from fabcore.api.recover import recover
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.reading import Inputs, optional_files, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import bad_value
from fabcore.scenario import Scenario


@optional_files
@click.command("recover")
@click.option(
    "--gauges",
    nargs=3,
    metavar="PCT PCT PCT",
    help="In place of files: the 10-minute, 60-minute and 24-hour gauges. Needs --sku.",
)
@options_of(recover)
@scenario_options
@reading_options
@answer_options
def command(
    inputs: Inputs, scenario: Scenario, gauges: tuple[str, str, str] | None, **options: Any
) -> None:
    """How do I get out?

    How long throttling lasts from the end of the telemetry, or from three gauge readings, and
    what it takes to scale up, pay overage, pause, move a workspace or stop the cause.
    """
    telemetry = inputs.telemetry() if inputs.files else None
    gauges_pct = [_percent(text) for text in gauges] if gauges else None
    show(recover(telemetry, scenario, gauges=gauges_pct, **options))


def _percent(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise bad_value("gauges", text, "use a percentage such as 250 or 41.7%") from None
