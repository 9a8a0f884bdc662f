from dataclasses import replace

import click

from fabcore._util import write_table
from fabcore.api import hotspots
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.report import hotspots_table
from fabcore.scenario import Scenario


@click.command("hotspots")
@click.option("--top", type=click.IntRange(0), help="Items to list.  [default: 15; all in JSON]")
@shares.output_option
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs, scenario: Scenario, top: int | None, path: str | None, as_json: bool
) -> None:
    """What should we fix first?

    Ranks items by the throttling and the money that a replay saves if each costs half. Also finds
    items whose cost per operation has changed, and heavy ones that are new.
    """
    telemetry = inputs.telemetry()
    with terminal.status() as progress:
        found = hotspots(telemetry, scenario, progress=progress)
    if path is not None:
        write_table(found.items, path)
    if as_json:
        terminal.print_json(replace(found, items=found.items[:top]))
        return
    terminal.say(found.answer, "bold")
    terminal.table(*hotspots_table(found, shares.MOST_ROWS if top is None else top))
    terminal.notes(found.notes)
