"""`fabcore inspect`"""

from typing import Any

import click

from fabcore.cli import terminal
from fabcore.cli.reading import Inputs, progress_bar, reading_options
from fabcore.telemetry import FileFacts, Inspection, inspect_sources
from fabcore.wording import counted, listed, moment, number, percent, shown_zone

_MOST_FILES = 40


def _consumer(row: dict[str, Any]) -> str:
    return " / ".join(row[name] for name in ("workspace", "item") if row.get(name)) or "(no name)"


def _show_file(facts: FileFacts) -> None:
    terminal.say()
    terminal.say(facts.file, "bold")
    counts = [counted(facts.rows, "row"), counted(facts.duplicates, "duplicate")]
    counts += [] if facts.gaps is None else [counted(facts.gaps, "gap")]
    terminal.say(f"  {facts.format}: {', '.join(counts)}")
    top = [f"{_consumer(row)} ({percent(row['share_pct'])})" for row in facts.top_consumers[:3]]
    for label, text in (
        (
            "Period",
            f"{moment(facts.start)} to {moment(facts.end)} {shown_zone()}" if facts.start else "",
        ),
        ("Capacity", listed(facts.capacities)),
        ("SKU", listed(facts.skus)),
        ("Top", "; ".join(top)),
    ):
        if text:
            terminal.say(f"  {label:<9}{text}")


def _show(found: Inspection) -> None:
    held = (
        (found.operations, "operation", None),
        (found.timepoints, "timepoint", None),
        (found.totals, "row of totals", "rows of totals"),
        (found.pauses.height, "pause", None),
    )
    content = listed([counted(*entry) for entry in held if entry[0]]) or "nothing to replay"
    terminal.say(f"Found {content} in {counted(len(found.files), 'file')}.", "bold")
    for facts in found.files[:_MOST_FILES]:
        _show_file(facts)
    if len(found.files) > _MOST_FILES:
        terminal.say()
        terminal.say(f"--json lists {counted(len(found.files) - _MOST_FILES, 'more file')}.")
    if found.top_consumers:
        terminal.table(
            "Top consumers",
            ("Workspace / item", "CU-seconds", "Share"),
            (
                (_consumer(row), number(row["cu_seconds"]), percent(row["share_pct"], 1))
                for row in found.top_consumers
            ),
        )
    terminal.table(
        "What this data can and cannot answer",
        ("", "", ""),
        ((a.question, "yes" if a.can_answer else "no", a.why) for a in found.answers),
        text_columns=3,
    )
    terminal.notes(found.notes)


@click.command("inspect")
@reading_options
@terminal.json_option
def command(inputs: Inputs, as_json: bool) -> None:
    """Say what is in these files, and what is missing."""
    with progress_bar() as progress:
        found = inspect_sources(inputs.files, inputs.options, progress)
    if as_json:
        terminal.print_json(found)
    else:
        _show(found)
