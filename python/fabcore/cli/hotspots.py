from typing import Any

import click

from fabcore.api.hotspots import hotspots
from fabcore.cli.answering import answer_options, options_of, show, status
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@click.command("hotspots")
@scenario_options
@options_of(hotspots)
@reading_options
@answer_options
def command(inputs: Inputs, scenario: Scenario, **options: Any) -> None:
    """What should we fix first?

    Ranks items by the throttling and the money that a replay saves if each costs half. Also finds
    items whose cost per operation has changed, heavy ones that are new, and semantic models that
    are refreshed but never queried.
    """
    telemetry = inputs.telemetry()
    with status() as progress:
        answer = hotspots(telemetry, scenario, progress=progress, **options)
    show(answer)
