from typing import Any

import click

from fabcore.api.forecast import forecast
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.reading import Inputs, optional_files, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@optional_files
@click.command("forecast")
@options_of(forecast)
@scenario_options
@reading_options
@answer_options
def command(inputs: Inputs, scenario: Scenario, **options: Any) -> None:
    """When do I outgrow it?

    Draws likely futures from your own days, and gives each week's load, chance of throttling and
    cost, with a 90% range. Without FILE, it sizes the scenario's additions alone.
    """
    show(forecast(inputs.telemetry() if inputs.files else None, scenario, **options))
