import click

from fabcore.anonymizing import anonymize, check_output
from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs


@question(
    anonymize,
    click.option("--output", metavar="FOLDER", required=True, help="A new folder for the copy."),
    writes=False,
)
def command(inputs: Inputs, output: str) -> None:
    """How do I share my data safely?

    Writes a copy that replays to the same figures. Every name, id and email is replaced through a
    random salt that is not stored, and columns that fabcore does not know are dropped.
    """
    check_output(output, inputs.files)
    show(anonymize(inputs.telemetry(), output))
