import sys
from typing import Any

import click

from fabcore.api.review import review
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.delivery import Message, notify_option, send
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@click.command("review")
@options_of(review)
@scenario_options
@notify_option
@report_option
@reading_options
@answer_options
def command(
    inputs: Inputs, scenario: Scenario, notify: tuple[str, ...], report: str | None, **options: Any
) -> None:
    """Is the plan on track, and does the bill add up?

    Give the Azure bill among the files, and the plan that `plan --write-scenario` saved as
    --scenario. Both are optional. When action is due, it exits with 1 and sends to --notify.
    """
    result = review(inputs.telemetry(), scenario, **options)
    write_report(result, report)
    show(result)
    if result.action_due:
        body = " ".join([result.answer, *(action.sentence for action in result.actions)])
        send(notify, Message(f"Capacity review of {result.period}: action is due", body))
        sys.exit(1)
