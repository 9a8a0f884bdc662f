"""Who pays? The bill, or an invoice, split by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import DIMENSIONS, By, columns_of, require_operations
from fabcore.analysis.chargeback.charges import usage_of_operations
from fabcore.analysis.chargeback.costs import costs_of
from fabcore.analysis.chargeback.daily_charges import usage_of_totals
from fabcore.analysis.chargeback.groups import COST_CENTRE, UNMAPPED, Groups, cost_centres
from fabcore.analysis.chargeback.invoices import Invoice
from fabcore.analysis.chargeback.periods import Month, Period, month_named, months_of
from fabcore.analysis.chargeback.splitting import Usage, by_name, in_cents, with_idle_spread
from fabcore.analysis.chargeback.wording import chargeback_answer, period_text
from fabcore.errors import InputError
from fabcore.scenario import RECORDED
from fabcore.timepoints import EPOCH
from fabcore.wording import listed, money, option, shown_zone

IDLE_CHOICES = ("apart", "spread")


@dataclass(frozen=True)
class Chargeback:
    """`table` is that of `Result.chargeback`. Its costs add up to `total_cost`.

    An invoice is split in whole cents. `start` and `end` bound the data behind it; totals without
    dates have neither. `unmapped` names the workspaces that have no cost centre.
    """

    answer: str
    table: pl.DataFrame
    total_cost: float | None
    currency: str
    start: datetime | None
    end: datetime | None
    notes: list[str]
    unmapped: list[str]

    @property
    def rounded(self) -> pl.DataFrame:
        """The table in whole cents that add up."""
        return in_cents(self.table)

    def __repr__(self) -> str:
        return f"<fabcore.Chargeback: {self.answer}>"


class Terms(NamedTuple):
    """How to split a bill. `fabcore.chargeback` says what each term means."""

    by: By = "workspace"
    month: Month | Sequence[str | date] = None
    invoice: Invoice = None
    groups: Groups | None = None
    idle: str = "apart"
    currency: str | None = None


def chargeback_of(replay: Replay, terms: Terms, as_recorded: bool | None) -> Chargeback:
    """Return the bill by name. A real bill is by default for the work that really ran."""
    source, has_invoice = replay.telemetry, terms.invoice is not None
    if terms.idle not in IDLE_CHOICES:
        raise InputError(f'idle: got "{terms.idle}"; use "apart" or "spread"')
    usage_of, present = usage_of_totals, tuple(source.totals.columns)
    if source.has_operations or source.totals.is_empty():
        is_real = has_invoice or replay.scenario.sku == RECORDED
        replay = replay.under(replay.scenario, is_real if as_recorded is None else as_recorded)
        source.require_replayable()
        require_operations(replay, "chargeback")
        usage_of, present = usage_of_operations, source.columns
    by = _columns(terms, present)
    names = list(dict.fromkeys("workspace" if n == COST_CENTRE else n for n in by if n != "month"))
    centres = (
        None if terms.groups is None else cost_centres(terms.groups, source.names("workspace"))
    )
    months = _months(terms.month or _invoiced_months(terms.invoice))

    if "month" in by and months == [None]:
        months = _all_months(usage_of(replay, names, None).period, source.has_operations)
    tables, usages, unmapped = [], [], set[str]()
    for month, invoice in zip(months, _invoice_per_month(terms.invoice, months), strict=True):
        usages.append(usage := usage_of(replay, names, month))
        if centres is not None:
            unmapped.update(set(usage.rows["workspace"]) - centres.keys())
            centre = pl.Series(
                COST_CENTRE,
                [centres.get(name, UNMAPPED) for name in usage.rows["workspace"]],
                pl.String,
            )
            usage = usage._replace(rows=usage.rows.with_columns(centre))
        rows = costs_of(replay, usage, invoice, terms.currency)
        rows = with_idle_spread(rows) if terms.idle == "spread" else rows
        shown = list(dict.fromkeys(["month", *by])) if len(months) > 1 else by
        tables.append(by_name(rows.with_columns(month=pl.lit(month)), shown))
    table = in_cents(pl.concat(tables)) if has_invoice else pl.concat(tables)
    # The last digits of a parallel sum differ from run to run.
    table = table.with_columns(pl.col("cu_seconds").round(6))
    return _worded(
        table,
        usages,
        terms,
        (terms.currency or replay.scenario.prices.currency).upper(),
        sorted(unmapped),
    )


def _columns(terms: Terms, present: Sequence[str]) -> list[str]:
    derived = ["month", *([COST_CENTRE] if "workspace" in present else [])]
    by = columns_of(terms.by, [*present, *derived], [*DIMENSIONS, COST_CENTRE, "month"])
    if terms.groups is None and COST_CENTRE in by:
        raise InputError(
            f"by: cost centres need a table of workspaces; give it with {option('groups')}"
        )
    if terms.groups is not None and COST_CENTRE not in by:
        return columns_of([COST_CENTRE, *by], [*present, *derived], [*by, COST_CENTRE])
    return by


def _months(month: Month | Sequence[str | date]) -> list[str | None]:
    given = [month] if isinstance(month, str | date) else month or []
    if not isinstance(given, list | tuple):
        given = [str(given)]
    return [*sorted(set(map(month_named, given)))] or [None]


def _invoiced_months(invoice: Invoice) -> list[str]:
    names = list(invoice) if isinstance(invoice, Mapping) else []
    return names if all(re.fullmatch(r"\d{4}-\d\d", str(name)) for name in names) else []


def _all_months(period: Period | None, is_local: bool) -> list[str | None]:
    if period is None:
        raise InputError("by: the totals have no dates, so they have no months")
    zone = shown_zone() if is_local else timezone.utc
    first, end = period.billed
    return [
        *months_of(
            *(
                (EPOCH + timedelta(microseconds=t)).astimezone(zone)
                for t in (first, max(first, end - 1))
            )
        )
    ]


def _invoice_per_month(invoice: Invoice, months: Sequence[str | None]) -> list[Invoice]:
    if isinstance(invoice, Mapping) and set(invoice) == set(months):
        return [invoice[str(month)] for month in months]
    if invoice is not None and len(months) > 1:
        example = option("invoice", dict.fromkeys(months[:2], 1000))
        raise InputError(f"invoice: give one for each month, as in {example}")
    return [invoice] * len(months)


def _worded(
    table: pl.DataFrame, usages: Sequence[Usage], terms: Terms, currency: str, unmapped: list[str]
) -> Chargeback:
    notes, periods = (
        list(dict.fromkeys(n for each in usages for n in each.notes)),
        [each.period for each in usages if each.period],
    )
    start, end = (
        (EPOCH + timedelta(microseconds=t) for t in (periods[0].billed[0], periods[-1].billed[1]))
        if periods
        else (None, None)
    )
    total, has_invoice = (
        None if table["cost"].has_nulls() else float(table["cost"].sum()),
        terms.invoice is not None,
    )
    if has_invoice and total is not None:
        total = round(total, 2)
    spans = [period_text(period, has_invoice, notes) for period in periods]
    when = f" for {listed(spans, 12)}" if any(spans) else ""
    what = f"the {'invoice' if has_invoice else 'bill'} of {money(total, currency)}"
    if isinstance(terms.invoice, Mapping) and len(usages) == 1:
        what = (
            f"the bill of {money(total, currency)}"
            if len(terms.invoice) < len(usages[0].billed)
            else what
        )
    elif has_invoice and len(usages[0].billed) > 1:
        notes.insert(0, "The invoice is split over the capacities by what each costs at its price.")
    sentences = [chargeback_answer(table, total, f"{what}{when}", currency)]
    if unmapped:
        sentences.append(f"No cost centre is given for {listed(unmapped)}.")
    sentences += [n for n in notes if n.startswith(("There is no data", "There are no totals"))][:3]
    return Chargeback(" ".join(sentences), table, total, currency, start, end, notes, unmapped)
