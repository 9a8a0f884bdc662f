"""The commands that only ask their Python function, and print its answer."""

import inspect
from importlib import import_module
from typing import Any

import click

from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs, status

HELP = {
    "forecast": """When do I outgrow it?

    Draws likely futures from your own days, and gives each week's load, chance of throttling and
    cost, with a 90% range. Without FILE, it sizes the scenario's additions alone.
    """,
    "hotspots": """What should we fix first?

    Ranks items by the throttling and the money that a replay saves if each costs half. Also finds
    items whose cost per operation has changed, heavy ones that are new, and semantic models that
    are refreshed but never queried.
    """,
    "explain": """Who caused it?

    Splits one timepoint's usage and carryforward by name. Then replays without the largest
    causes, to see whether the throttling goes away.
    """,
    "health": """How does each capacity stand, and what got slower?

    Rates capacities as the Metrics app's health page does, and gives each item's performance delta
    beside its CU and users. With --sku, the state is what it would have been on that SKU.
    """,
}


def command_of(name: str) -> click.Command:
    function = getattr(import_module(f"fabcore.api.{name}"), name)

    @question(function, help=HELP[name])
    def command(inputs: Inputs, **options: Any) -> None:
        telemetry = inputs.telemetry()
        with status() as progress:
            if "progress" in inspect.signature(function).parameters:
                options["progress"] = progress
            answer = function(telemetry, inputs.scenario, **options)
        show(answer)

    return command
