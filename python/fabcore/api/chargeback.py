"""`fabcore.chargeback`"""

import re
from typing import Annotated

from fabcore.analysis import chargeback as analysis
from fabcore.analysis.arguments import By
from fabcore.api.result import Result, replay_of
from fabcore.errors import bad_value
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike

_BY = Option("What to split by, by default workspace.", choices=analysis.BY_CHOICES, many=True)
_MONTH = Option("Only this month.", metavar="YYYY-MM", many=True)
_INVOICE = Option("What a capacity, a month or all was billed.", metavar="[NAME=]AMOUNT", many=True)
_IDLE = Option("Keep idle capacity as a row, or charge it to users.", choices=("apart", "spread"))
_AS_RECORDED = Option(
    "Charge for all that ran, as with an invoice or the recorded SKUs, or for what is admitted.",
    flags="--as-recorded/--enforced",
)


@checked
def chargeback(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    by: Annotated[By | None, _BY] = None,
    month: Annotated[analysis.Months, _MONTH] = None,
    invoice: Annotated[analysis.Invoice, _INVOICE] = None,
    groups: analysis.Groups | None = None,
    idle: Annotated[str, _IDLE] = "apart",
    currency: str | None = None,
    as_recorded: Annotated[bool | None, _AS_RECORDED] = None,
    capacity: CapacityOption = None,
) -> analysis.Chargeback:
    """Return the bill by name, from operations, daily totals or a `Result`.

    `invoice` is an amount, a dict of them by capacity, or either in a dict by month. Without it,
    an Azure bill in the input is split. `currency` is the invoice's, where no price is given in it.
    `groups` is a table of cost centres, or a dict such as {"HR": "A", "Sales": {"A": 60, "B": 40}}.

    >>> import polars as pl
    >>> day = {"Date": "2026-03-02", "Workspace": "Finance", "CU (s)": 43_200}
    >>> table = chargeback(pl.DataFrame([day]), "F2").table
    >>> table.select("workspace", pl.col("cost").round(2)).rows()
    [('Finance', 2.16), ('(idle)', 6.48)]
    """
    if as_recorded is None and isinstance(telemetry, Result):
        as_recorded = telemetry._asked_as_recorded
    if currency is not None and not re.fullmatch("[A-Za-z]{3}", currency):
        raise bad_value("currency", currency, 'use three capitals, such as "EUR"')
    by = ("workspace" if groups is None else "cost_centre") if by is None else by
    terms = by, month, invoice, as_recorded, groups, idle, currency, capacity
    return analysis.Allocation(replay_of(telemetry, scenario), *terms).chargeback()
