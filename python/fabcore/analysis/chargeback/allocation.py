"""Who pays? The replay's bill, an invoice or the Azure bill, split by name."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import DIMENSIONS, columns_of
from fabcore.analysis.attribution import named
from fabcore.analysis.chargeback.answer import Chargeback
from fabcore.analysis.chargeback.costs import Costing, Terms
from fabcore.analysis.chargeback.groups import COST_CENTRE, UNMAPPED, with_cost_centres
from fabcore.analysis.chargeback.invoices import per_month
from fabcore.analysis.chargeback.operations import usage_of_operations
from fabcore.analysis.chargeback.periods import Period, days_of, period_of
from fabcore.analysis.chargeback.splitting import (
    AMOUNTS,
    Usage,
    by_name,
    in_cents,
    with_idle_spread,
)
from fabcore.analysis.chargeback.totals import usage_of_totals
from fabcore.dates import month_named
from fabcore.errors import InputError
from fabcore.scenario import RECORDED

BY_CHOICES = (*DIMENSIONS, COST_CENTRE, "month", "day")


def chargeback_of(replay: Replay, terms: Terms, as_recorded: bool | None) -> Chargeback:
    """Return the bill by name. A real bill is by default for the work that really ran."""
    telemetry, has_invoice = replay.telemetry, terms.invoice is not None
    if telemetry.has_operations or telemetry.totals.is_empty():
        is_real = has_invoice or bool(telemetry.billed) or replay.scenario.sku == RECORDED
        replay = replay.under(replay.scenario, is_real if as_recorded is None else as_recorded)
        usage = usage_of_operations(replay, has_invoice)
    else:
        usage = usage_of_totals(replay)
    by = _columns(terms, usage.columns)
    labels = [name for name in by if name not in ("capacity", "month", "day")]
    costing = Costing(replay, usage, terms, labels)
    periods = _periods(terms, by, usage, costing)
    sums = _sums(usage, labels, periods).filter(pl.col("capacity").is_in(costing.capacities))
    unmapped = []
    if terms.groups is not None:
        sums = with_cost_centres(sums, terms.groups, telemetry.names("workspace"))
        unmapped = sorted(set(sums.filter(pl.col(COST_CENTRE) == UNMAPPED)["workspace"]))
    shown = list(dict.fromkeys(["month", *by])) if len(periods) > 1 else by
    tables = []
    for period in periods:
        rows = costing.costs(sums.filter(month=period.month), period)
        rows = with_idle_spread(rows) if terms.idle == "spread" else rows
        tables.append(by_name(rows.with_columns(month=pl.lit(period.month)), shown))
    table = in_cents(pl.concat(tables)) if costing.invoiced else pl.concat(tables)
    caveats = [*costing.caveats, *usage.caveats]
    dated = periods if usage.is_dated else []
    return Chargeback(table, costing.currency, unmapped, caveats, dated, costing.invoiced)


def _columns(terms: Terms, present: Sequence[str]) -> list[str]:
    present = [*present, "month", "day", *[COST_CENTRE] * ("workspace" in present)]
    by = columns_of(terms.by, present, BY_CHOICES)
    if terms.groups is None and COST_CENTRE in by:
        problem = "cost centres need a table of workspaces; give it with {--groups}"
        raise InputError(problem, "needs_groups", parameter="by")
    is_implied = terms.groups is not None and COST_CENTRE not in by
    return columns_of([COST_CENTRE, *by], present, BY_CHOICES) if is_implied else by


def _periods(terms: Terms, by: Sequence[str], usage: Usage, costing: Costing) -> list[Period]:
    invoiced = per_month(terms.invoice)
    months: Any = terms.month or list(invoiced)
    months = months if isinstance(months, list | tuple) else [months]
    if not usage.is_dated and (months or {"month", "day"} & {*by}):
        problem = "the totals have no dates; use FUAM's or the Chargeback app's"
        raise InputError(problem, parameter="month" if months else "by")
    edges = [edge for name in costing.capacities for edge in usage.billed[name].span_micros]
    data = min(edges), max(edges)
    if "month" in by and not months:
        months = days_of(data, usage.zone)
    names = sorted(set(map(month_named, months)))
    if terms.invoice is not None and (invoiced or len(names) > 1) and sorted(invoiced) != names:
        example = dict.fromkeys(names[:2], 1000)
        problem = "give one for each month, as in {--invoice}"
        raise InputError(problem, "invoice_months", parameter="invoice", invoice=example)
    return [period_of(n, data, costing.bill_span, usage.zone, "day" in by) for n in names or [""]]


def _sums(usage: Usage, labels: Sequence[str], periods: Sequence[Period]) -> pl.DataFrame:
    """Return the amounts per `capacity`, name, `month` and `day`."""
    names = list(dict.fromkeys("workspace" if n == COST_CENTRE else n for n in labels))
    sums = usage.sums(names, [span for each in periods for span in each.parts.values()])
    keys = [(each.month, day) for each in periods for day in each.parts]
    dates = pl.DataFrame(keys, {"month": pl.String, "day": pl.Date}, orient="row")
    sums = sums.select("capacity", *map(named, names), *AMOUNTS, *dates[sums["period"]])
    return sums.filter(pl.sum_horizontal(AMOUNTS) > 0)
