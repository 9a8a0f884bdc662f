from typing import Any

import click

from fabcore.api.health import health
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@click.command("health")
@scenario_options
@options_of(health)
@reading_options
@answer_options
def command(inputs: Inputs, scenario: Scenario, **options: Any) -> None:
    """How does each capacity stand, and what got slower?

    Rates capacities as the Metrics app's health page does, and gives each item's performance delta
    beside its CU and users. With --sku, the state is what it would have been on that SKU.
    """
    show(health(inputs.telemetry(), scenario, **options))
