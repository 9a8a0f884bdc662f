import click

from fabcore._util import write_table
from fabcore.api import forecast
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.report import forecast_table
from fabcore.scenario import Scenario


@click.command("forecast")
@click.option("--horizon-weeks", default=13, show_default=True, help="How far to look ahead.")
@click.option("--seed", default=0, help="The same seed gives the same futures.")
@shares.output_option
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    horizon_weeks: int,
    seed: int,
    path: str | None,
    as_json: bool,
) -> None:
    """When do I outgrow it?

    Draws likely futures from your own days and their trend, and gives each week's load, chance of
    throttling and cost, with a 90% range.
    """
    found = forecast(inputs.telemetry(), scenario, horizon_weeks, seed)
    if path is not None:
        write_table(found.weeks, path)
    if as_json:
        terminal.print_json(
            {
                name: getattr(found, name)
                for name in ("answer", "summary", "weeks", "backtest", "notes")
            }
        )
        return
    terminal.say(found.answer, "bold")
    terminal.table(*forecast_table(found))
    terminal.notes(found.notes)
