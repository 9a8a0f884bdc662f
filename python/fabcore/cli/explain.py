from typing import Any

import click

from fabcore.api.explain import explain
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@click.command("explain")
@options_of(explain)
@scenario_options
@reading_options
@answer_options
def command(inputs: Inputs, scenario: Scenario, **options: Any) -> None:
    """Who caused it?

    Splits one timepoint's usage and carryforward by name. Then replays without the largest
    causes, to see whether the throttling goes away.
    """
    show(explain(inputs.telemetry(), scenario, **options))
