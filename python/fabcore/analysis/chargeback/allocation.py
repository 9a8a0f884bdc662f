"""Who pays? The bill, or an invoice, split by name."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fabcore._ledger import Replay
from fabcore._util import counted, duration, money, share
from fabcore.analysis.arguments import By
from fabcore.analysis.chargeback import charges, daily_charges
from fabcore.analysis.chargeback.periods import Month, Period
from fabcore.scenario import RECORDED
from fabcore.timepoints import EPOCH, HOUR_MICROS, MINUTE_MICROS

# Data that lacks less than this of a month is taken to cover it.
_SLACK_MICROS = HOUR_MICROS


@dataclass(frozen=True)
class Chargeback:
    """`table` is that of `Result.chargeback`. Its costs add up to `total_cost`.

    `start` and `end` bound the data behind it. Totals without dates have neither.
    """

    answer: str
    table: pl.DataFrame
    total_cost: float | None
    currency: str
    start: datetime | None
    end: datetime | None
    notes: list[str]

    def __repr__(self) -> str:
        return f"<fabcore.Chargeback: {self.answer}>"


def chargeback_of(
    replay: Replay, by: By, month: Month, invoice: float | None, as_recorded: bool | None
) -> Chargeback:
    """Return the bill by name. A real bill is by default for the work that really ran."""
    source, chosen = replay.telemetry, replay.scenario
    if source.has_operations or source.totals.is_empty():
        is_real = invoice is not None or chosen.sku == RECORDED
        replay = replay.under(chosen, is_real if as_recorded is None else as_recorded)
        table = charges.chargeback(replay, by, month, invoice)
        period: Period | None = charges.period(replay, month)
        notes = [*_enforced(replay), *replay.notes]
    else:
        table, period, notes = daily_charges.chargeback(source, chosen, by, month, invoice)

    start, end = (
        [EPOCH + timedelta(microseconds=t) for t in period.billed] if period else [None] * 2
    )
    total = None if table["cost"].has_nulls() else float(table["cost"].sum())
    total, currency = total if invoice is None else float(invoice), chosen.prices.currency
    when = ""
    if period:
        when = f" for {duration((period.billed[1] - period.billed[0]) / MINUTE_MICROS)}"
        if period.month and _gap_micros(period) < _SLACK_MICROS:
            when = f" for {start:%B %Y}"
        elif period.month:
            shares = "" if invoice is None else ", whose shares split the whole invoice"
            notes.insert(0, f"The data covers{when[4:]} of {start:%B %Y}{shares}.")
            when = f"{when} of {start:%B %Y}" if invoice is None else f" for {start:%B %Y}"
        elif invoice is not None:
            notes.insert(0, f"The shares of the invoice come from{when[4:]} of data.")
            when = ""
    what = f"the {'bill' if invoice is None else 'invoice'} of {money(total, currency)}"
    answer = _answer(table, total, f"{what}{when}", currency)
    silent = [
        note for note in notes if note.startswith(("There is no data", "There are no totals"))
    ]
    answer = " ".join([answer, *silent[:3]])
    return Chargeback(answer, table, total, currency, start, end, notes)


def _gap_micros(period: Period) -> int:
    assert period.month is not None
    return (period.month[1] - period.month[0]) - (period.billed[1] - period.billed[0])


def _enforced(replay: Replay) -> list[str]:
    rejected = int(replay.summary["rejected"].sum())
    if replay.as_recorded or not rejected:
        return []
    return [
        f"The replay rejects {counted(rejected, 'operation')}, which nobody pays for. "
        "To charge for all that really ran, replay as recorded."
    ]


def _answer(table: pl.DataFrame, total: float | None, what: str, currency: str) -> str:
    users = table.filter(~pl.col("idle"))
    if not users["cu_seconds"].sum() and not users["cost"].sum():
        return "Nothing billable ran." + ("" if total is None else f" All of {what} is idle.")
    if total is None:
        users = users.sort("cu_seconds", descending=True, maintain_order=True)
    first = users.row(0, named=True)
    name = " / ".join(users.row(0)[: table.columns.index("cu_seconds")])
    if total is None:
        part = share(100 * first["cu_seconds"] / users["cu_seconds"].sum())
        return (
            f"{name} used the most: {part} of the CU-seconds. "
            "The cost is unknown without a priced SKU or an invoice."
        )
    answer = (
        f"Of {what}, {name} pays the most: {money(first['cost'], currency)} "
        f"({share(first['share_pct'] or 0)})."
    )
    idle = table.filter("idle")
    if idle.is_empty():
        return answer
    cost, share_pct = idle.select(pl.col("cost", "share_pct").sum()).row(0)
    amount = money(cost, currency)
    return f"{answer} Idle capacity is {amount} ({share(share_pct)})."
