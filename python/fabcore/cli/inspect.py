from typing import Any

import click

from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.reading import Inputs, progress_bar, reading_options
from fabcore.telemetry import inspect, inspect_sources


@click.command("inspect")
@options_of(inspect)
@reading_options
@answer_options
def command(inputs: Inputs, **options: Any) -> None:
    """What is in these files, and what is missing?

    Also shows how each capacity is set up today. --json and --output add the source of each fact.
    """
    with progress_bar() as progress:
        inspection = inspect_sources(inputs.files, inputs.options, progress, **options)
    show(inspection)
