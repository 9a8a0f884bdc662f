import click

from fabcore._util import output
from fabcore.cli import terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import as_recorded_option, scenario_options
from fabcore.errors import InputError
from fabcore.replaying import replay
from fabcore.report import rows
from fabcore.scenario import Scenario

_WORST_EPISODES = 5


@click.command("replay")
@scenario_options
@as_recorded_option
@click.option("--timeline", metavar="FILE", help="Write the timeline (.csv, .parquet, .jsonl).")
@click.option("--outcomes", metavar="FILE", help="Write each operation with its outcome.")
@report_option
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    as_recorded: bool,
    timeline: str | None,
    outcomes: str | None,
    report: str | None,
    as_json: bool,
) -> None:
    """What happens, and what does it cost?

    Replays operations or a series through smoothing, throttling and the scenario's controls.
    --sku and --overage override the scenario file.
    """
    tables = [path for path in (timeline, outcomes) if path is not None]
    for path in tables:
        output.check_table_path(path)
    output.check_distinct([*tables, report] if report else tables, inputs.files)
    result = replay(inputs.telemetry(), scenario, as_recorded)
    if outcomes is not None:
        if not result.telemetry.has_operations:
            raise InputError("--outcomes: the input is a series, which has no operations")
        output.write_table(result.operations, outcomes)
    if timeline is not None:
        output.write_table(result.timeline, timeline)
    write_report(result, report)
    if as_json:
        terminal.print_json(
            {"summary": result.summary, "episodes": result.episodes, "notes": result.notes}
        )
        return
    terminal.say(result.answer, "bold")
    summary = result.summary
    if summary.height > 1:
        terminal.table(*rows.capacities(summary))
    else:
        terminal.table(*rows.stages(summary.row(0, named=True)))
    if not summary["total_cost"].has_nulls():
        terminal.table(*rows.bill(result))
    if result.episodes.height:
        terminal.table(*rows.episodes(result, _WORST_EPISODES))
    terminal.notes(result.notes)
