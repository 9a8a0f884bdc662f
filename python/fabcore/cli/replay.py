import click

from fabcore._ledger import Replay
from fabcore._util import write_table
from fabcore.analysis import replay_answer
from fabcore.api import Result
from fabcore.cli import terminal
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import as_recorded_option, scenario_options
from fabcore.errors import InputError
from fabcore.report import bill_table, capacities_table, episodes_table, stages_table
from fabcore.scenario import Scenario

_WORST_EPISODES = 5


@click.command("replay")
@scenario_options
@as_recorded_option
@click.option(
    "--timeline", type=Output(), metavar="FILE", help="Write the timeline (.csv, .xlsx, .parquet)."
)
@click.option(
    "--outcomes", type=Output(), metavar="FILE", help="Write each operation with its outcome."
)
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
    replay = Replay(inputs.telemetry(), scenario, as_recorded)
    if outcomes is not None:
        replay.telemetry.require_replayable()
        if not replay.telemetry.has_operations:
            raise InputError("--outcomes: the input is a series, which has no operations")
        write_table(replay.operations, outcomes)
    if timeline is not None:
        write_table(replay.timeline, timeline)
    write_report(Result(replay), report)
    if as_json:
        terminal.print_json(
            {"summary": replay.summary, "episodes": replay.episodes, "notes": replay.notes}
        )
        return
    terminal.say(replay_answer(replay), "bold")
    summary = replay.summary
    if summary.height > 1:
        terminal.table(*capacities_table(summary))
    else:
        terminal.table(*stages_table(summary.row(0, named=True)))
    if summary["total_cost"].count():
        terminal.table(*bill_table(replay))
    if replay.episodes.height:
        terminal.table(*episodes_table(replay, _WORST_EPISODES))
    terminal.notes(replay.notes)
