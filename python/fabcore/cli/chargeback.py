import re
from typing import Any

import click

from fabcore.analysis.chargeback import Invoice
from fabcore.api.chargeback import chargeback
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.paths import Input
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import bad_value
from fabcore.scenario import Scenario

_GROUPS = "A table with the columns Workspace, Cost centre and, to split one, Percent."


@click.command("chargeback")
@options_of(chargeback)
@click.option("--groups", type=Input(), metavar="FILE", help=_GROUPS)
@scenario_options
@reading_options
@answer_options
def command(
    inputs: Inputs, scenario: Scenario, invoice: tuple[str, ...] = (), **terms: Any
) -> None:
    """Who pays?

    Splits the replay's cost, your invoices or the Azure bill by name, from operations or daily
    totals. Overage goes to those who caused it. Tables are in whole cents that add up.
    """
    amounts = _invoice(invoice)
    show(chargeback(inputs.telemetry(), scenario, invoice=amounts, **terms))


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
