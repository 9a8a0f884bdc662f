import click

from fabcore.anonymizing import anonymize, check_output
from fabcore.cli import terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.wording import number


@click.command("anonymize")
@click.option("--output", metavar="FOLDER", required=True, help="A new folder for the copy.")
@reading_options
@terminal.json_option
def command(inputs: Inputs, output: str, as_json: bool) -> None:
    """How do I share my data safely?

    Writes a copy that replays to the same figures. Every name, id and email is replaced through a
    random salt that is not stored, and columns that fabcore does not know are dropped.
    """
    check_output(output, inputs.files)
    copy = anonymize(inputs.telemetry(), output)
    if as_json:
        terminal.print_json(copy)
        return
    terminal.say(f"Wrote a copy with no names, ids or emails to {copy.folder}.", "bold")
    terminal.table("", ["File", "Rows"], ([name, number(n)] for name, n in copy.files.items()))
    terminal.say()
    terminal.say("It still reveals", "bold")
    for sentence in copy.reveals:
        terminal.say(f"- {sentence}")
    terminal.notes(copy.notes)
