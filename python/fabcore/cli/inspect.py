from typing import Any

from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs, progress_bar
from fabcore.telemetry import inspect, inspect_sources


@question(inspect)
def command(inputs: Inputs, **options: Any) -> None:
    """What is in these files, and what is missing?

    Also shows how each capacity is set up today. --json and --output add the source of each fact.
    """
    with progress_bar() as progress:
        inspection = inspect_sources(inputs.files, inputs.options, progress, **options)
    show(inspection)
