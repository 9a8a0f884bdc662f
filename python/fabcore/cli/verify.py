import sys

import click

from fabcore.api.verify import verify
from fabcore.cli import terminal
from fabcore.cli.paths import Input
from fabcore.cli.reading import Inputs, reading_options
from fabcore.wording import moment, number, percent

_INVITATION = (
    "If the notes do not explain it, fabcore may have one of Fabric's rules wrong. Please run"
    " `fabcore anonymize FILE... SERIES --output copy`, and attach the zipped copy to a"
    ' "Replay differs from Fabric" issue in fabcore\'s repository.'
)


@click.command("verify")
@click.option(
    "--against",
    type=Input(),
    metavar="SERIES",
    required=True,
    multiple=True,
    help="What Fabric recorded: Summary events, FUAM or the Metrics app's series. Repeatable.",
)
@click.option(
    "--tolerance",
    "tolerance_pct",
    type=float,
    default=1.0,
    show_default=True,
    metavar="PCT",
    help="The largest error that passes.",
)
@reading_options
@terminal.json_option
def command(inputs: Inputs, against: tuple[str, ...], tolerance_pct: float, as_json: bool) -> None:
    """Does the replay match what Fabric recorded?

    Replays the operations as recorded, on the series' own SKUs. Exits with 1 if a column is off
    by more than the tolerance, or if nothing is left to compare.
    """
    found = verify(inputs.telemetry(), inputs.read(*against), tolerance_pct)
    if as_json:
        terminal.print_json(found)
    else:
        terminal.say(found.answer, "bold")
        for (capacity,), columns in found.columns.group_by("capacity", maintain_order=True):
            terminal.table(
                str(capacity) if found.columns["capacity"].n_unique() > 1 else "",
                ["Column", "Worst error", "At (UTC)", "Recorded", "Replayed", ""],
                (
                    [
                        row["column"],
                        percent(row["worst_error_pct"], 3),
                        moment(row["timepoint"]),
                        number(row["recorded"], 4),
                        number(row["replayed"], 4),
                        "ok" if row["passed"] else "off",
                    ]
                    for row in columns.iter_rows(named=True)
                ),
            )
        terminal.notes(found.notes)
        if not found.columns["passed"].all():
            terminal.say()
            terminal.say(_INVITATION)
    if not found.passed:
        sys.exit(1)
