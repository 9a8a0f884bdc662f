import click

from fabcore.cli.answering import question, show
from fabcore.cli.reading import Inputs, progress_bar
from fabcore.telemetry import ingest, ingest_sources


@question(
    ingest,
    click.option("--into", metavar="FOLDER", required=True, help="A new folder, or your history."),
    writes=False,
)
def command(inputs: Inputs, into: str) -> None:
    """How do I keep my data?

    Checks the files once, counts what repeats once, and adds them to FOLDER by capacity and day.
    Every command then takes FOLDER, and reads only what it needs. Giving a file again changes
    nothing, and a run that fails adds nothing.
    """
    with progress_bar() as progress:
        ingested = ingest_sources(inputs.files, into, inputs.options, progress)
    show(ingested)
