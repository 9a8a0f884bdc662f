"""A chargeback in a few sentences."""

from datetime import timedelta

import polars as pl

from fabcore.analysis.chargeback.periods import Period
from fabcore.analysis.chargeback.splitting import by_name
from fabcore.timepoints import EPOCH, HOUR_MICROS, MINUTE_MICROS
from fabcore.wording import duration, money, share

# Data that lacks less than this of a month is taken to cover it.
_SLACK_MICROS = HOUR_MICROS


def period_text(period: Period, has_invoice: bool, notes: list[str]) -> str:
    """Return the period in words, with a note where the data covers less than the bill."""
    length = duration((period.billed[1] - period.billed[0]) / MINUTE_MICROS)
    if period.month is None:
        if has_invoice:
            notes.insert(0, f"The shares of the invoice come from {length} of data.")
        return "" if has_invoice else length
    name = f"{EPOCH + timedelta(microseconds=sum(period.month) // 2):%B %Y}"
    if _gap_micros(period) < _SLACK_MICROS:
        return name
    shares = ", whose shares split the whole invoice" if has_invoice else ""
    notes.insert(0, f"The data covers {length} of {name}{shares}.")
    return name if has_invoice else f"{length} of {name}"


def _gap_micros(period: Period) -> int:
    assert period.month is not None
    return (period.month[1] - period.month[0]) - (period.billed[1] - period.billed[0])


def chargeback_answer(table: pl.DataFrame, total: float | None, what: str, currency: str) -> str:
    names = [name for name in table.columns[: table.columns.index("cu_seconds")] if name != "month"]
    if "month" in table.columns and names:
        table = by_name(table.rename({"cost": "total_cost"}), names)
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
