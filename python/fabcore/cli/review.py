from typing import Any

from fabcore.api.review import review
from fabcore.cli.alerts import Message, NeverSilent, deliver, notify_options
from fabcore.cli.answering import question, report_option, show
from fabcore.cli.reading import Inputs


@question(review, notify_options, report_option, cls=NeverSilent)
def command(inputs: Inputs, **options: Any) -> None:
    """Is the plan on track, and does the bill add up?

    Give the Azure bill among the files, and the plan that `plan --write-scenario` saved as
    --scenario. Both are optional. When action is due, it exits with 1 and sends to --notify.
    """
    result = review(inputs.telemetry(), inputs.scenario, **options)
    show(result)
    body = " ".join([result.answer, *(action.sentence for action in result.actions)])
    due = ", ".join(f"{each.code} {each.values.get('capacity', '')}" for each in result.actions)
    message = Message(result.period, due, f"review of {result.period}: action is due", body)
    deliver(lambda told: [message] * (due not in ("", told.get(result.period))), result.answer)
    raise SystemExit(int(result.action_due))
