from typing import Any

import click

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
    amounts: dict[str, float] = {}
    for text in invoice:
        name, _, amount = text.rpartition("=")
        if name in amounts:
            raise bad_value("invoice", text, "give one amount, or one for each name")
        try:
            amounts[name] = float(amount)
        except ValueError:
            raise bad_value("invoice", text, "use 8570.88 or prod=8570.88") from None
    show(chargeback(inputs.telemetry(), inputs.scenario, invoice=amounts or None, **options))
