from typing import Any

from fabcore.api.review import review
from fabcore.cli.answering import question, report_option, show
from fabcore.cli.delivery import Message, notify_option, send
from fabcore.cli.reading import Inputs


@question(review, notify_option, report_option)
def command(inputs: Inputs, notify: tuple[str, ...], **options: Any) -> None:
    """Is the plan on track, and does the bill add up?

    Give the Azure bill among the files, and the plan that `plan --write-scenario` saved as
    --scenario. Both are optional. When action is due, it exits with 1 and sends to --notify.
    """
    result = review(inputs.telemetry(), inputs.scenario, **options)
    show(result)
    body = " ".join([result.answer, *(action.sentence for action in result.actions)])
    message = Message(f"Capacity review of {result.period}: action is due", body)
    send(notify, lambda _: [message] if result.action_due else [])
    raise SystemExit(int(result.action_due))
