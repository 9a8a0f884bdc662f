"""`fabcore.chargeback`"""

import re
from collections.abc import Sequence
from datetime import date

from fabcore.analysis.arguments import By
from fabcore.analysis.chargeback import Chargeback, Groups, Invoice, Month, Terms, chargeback_of
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


def chargeback(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    by: By | None = None,
    month: Month | Sequence[str | date] = None,
    invoice: Invoice = None,
    groups: Groups | None = None,
    idle: str = "apart",
    currency: str | None = None,
    as_recorded: bool | None = None,
) -> Chargeback:
    """Return the bill by name, from operations, daily totals or a `Result`.

    Args:
        by: Such as "workspace" (the default), "cost_centre" (the default with `groups`), "month".
        month: Such as "2026-03", or several. By default, all the data.
        invoice: What the parts add up to: an amount, one per capacity, or either per month.
        groups: A table with the columns "Workspace" and "Cost centre", or a dict.
        idle: "apart" keeps idle capacity as a row, and "spread" charges it to those who used it.
        currency: The invoice's, where the scenario has no price in it.
        as_recorded: By default true with an invoice or on the recorded SKUs, as a real bill is.

    >>> day = {"Date": "2026-03-02", "Workspace": "Finance", "CU (s)": 43_200}
    >>> table = chargeback(pl.DataFrame([day]), "F2").table
    >>> table.select("workspace", pl.col("cost").round(2)).rows()
    [('Finance', 2.16), ('(idle)', 6.48)]
    """
    if as_recorded is None and isinstance(telemetry, Result):
        as_recorded = telemetry._asked_as_recorded
    if currency is not None and not re.fullmatch("[A-Za-z]{3}", currency):
        raise InputError(f'currency: got "{currency}"; use three capitals, such as "EUR"')
    by = ("workspace" if groups is None else "cost_centre") if by is None else by
    terms = Terms(by, month, invoice, groups, idle, currency)
    return chargeback_of(replay_of(telemetry, scenario), terms, as_recorded)
