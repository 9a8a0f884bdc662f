import re
from typing import Any

import click

from fabcore.analysis.chargeback import Invoice
from fabcore.api.chargeback import chargeback
from fabcore.cli.answering import question, show
from fabcore.cli.paths import Input
from fabcore.cli.reading import Inputs
from fabcore.errors import bad_value

_GROUPS = "A table with the columns Workspace, Cost centre and, to split one, Percent."


@question(chargeback, click.option("--groups", type=Input(), metavar="FILE", help=_GROUPS))
def command(inputs: Inputs, invoice: tuple[str, ...] = (), **options: Any) -> None:
    """Who pays?

    Splits the replay's cost, your invoices or the Azure bill by name, from operations or daily
    totals. Overage goes to those who caused it. Tables are in whole cents that add up.
    """
    amounts = _invoice(invoice)
    show(chargeback(inputs.telemetry(), inputs.scenario, invoice=amounts, **options))


def _invoice(texts: tuple[str, ...]) -> Invoice:
    amounts: dict[str, Any] = {}
    for text in texts:
        name, _, amount = text.rpartition("=")
        month, capacity = re.findall(r"(?s)(?:(\d{4}-\d\d)/)?(.*)", name.strip())[0]
        own = amounts.setdefault(month, {}) if month else amounts
        if not isinstance(own, dict) or capacity in own or (not name and len(texts) > 1):
            raise bad_value("invoice", text, "give one amount, or one for each name")
        try:
            own[capacity] = float(amount)
        except ValueError:
            raise bad_value("invoice", text, "use 8570.88 or prod=8570.88") from None
    invoice: Invoice = amounts.get("", amounts or None)
    return invoice
