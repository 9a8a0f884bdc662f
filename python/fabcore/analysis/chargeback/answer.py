"""A chargeback as an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from fabcore.analysis.chargeback.periods import Period, minutes_of
from fabcore.analysis.chargeback.splitting import COSTS, in_cents
from fabcore.answers import Answer, Scope, Table
from fabcore.wording import Caveat, Weight, duration, heading, listed, money, share

_MOST_ROWS = 20
_IN_THE_ANSWER = ("invoice_far", "silence")


@dataclass(frozen=True, repr=False)
class Chargeback(Answer):
    """The costs of `table` add up to `total_cost`. An invoice is split in whole cents.

    `start` and `end` bound the data behind it; totals without dates have neither. `unmapped` names
    the workspaces that have no cost centre.
    """

    table: pl.DataFrame
    currency: str
    start: datetime | None
    end: datetime | None
    unmapped: list[str]
    _by: Sequence[str]
    _caveats: list[Caveat]
    _periods: Sequence[Period]
    _invoiced: Sequence[float]
    _JSON_KEYS = ("table", "total_cost", "currency", "start", "end", "unmapped")

    @cached_property
    def rounded(self) -> pl.DataFrame:
        """The table in whole cents that add up."""
        return in_cents(self.table)

    @property
    def total_cost(self) -> float | None:
        total = None if self.table["cost"].has_nulls() else float(self.table["cost"].sum())
        return round(total, 2) if total and self._invoiced else total

    @cached_property
    def caveats(self) -> list[Caveat]:
        partial = []
        for each in self._periods:
            if each.is_partial and (each.month or self._invoiced):
                template = "The data covers {minutes:duration}" + (each.month and " of {month}")
                template += ", whose shares split the whole invoice." if self._invoiced else "."
                values = {"minutes": minutes_of(each.covered), "month": each.name}
                partial.append(Caveat("partial_period", template, Weight.WARNING, **values))
        return sorted([*partial, *self._caveats], key=lambda each: -each.weight)

    def _scope(self) -> Scope:
        return Scope(self.currency, self.start, self.end)

    def _what(self) -> str:
        """Return what is split, as in "the bill of $10.00 for March 2026"."""
        spans = []
        for each in self._periods:
            length = each.is_partial and not self._invoiced and duration(minutes_of(each.covered))
            spans.append(" of ".join(part for part in (length, each.name) if part))
        total = float(self.rounded["cost"].sum())
        noun = "invoice" if self._invoiced and abs(total - sum(self._invoiced)) < 0.1 else "bill"
        when = f" for {listed(spans, 12)}" if any(spans) else ""
        return f"the {noun} of {money(total, self.currency)}{when}"

    def _answer(self) -> str:
        sentences = [self._who_pays()]
        sentences += [f"No cost centre is given for {listed(self.unmapped)}."] * bool(self.unmapped)
        sentences += [each.sentence for each in self.caveats if each.code in _IN_THE_ANSWER][:3]
        return " ".join(sentences)

    def _who_pays(self) -> str:
        names = [name for name in self._by if name not in ("month", "day")] or self._by
        measure = self.table["cu_seconds" if self.total_cost is None else "cost"]
        rows = self.rounded.with_columns(pct=(100 * measure / measure.sum()).fill_nan(0))
        users = rows.filter(idle=False).group_by(names).agg(pl.sum("cost", "pct", "cu_seconds"))
        if not (users["cu_seconds"].sum() or users["cost"].sum()):
            idle = "" if self.total_cost is None else f" All of {self._what()} is idle."
            return f"Nothing billable ran.{idle}"
        *first, cost, pct, _ = users.sort(-pl.col("pct").round(9), *names).row(0)
        name = " / ".join(map(str, first))
        if self.total_cost is None:
            unknown = "The cost is unknown without a priced SKU or an invoice."
            return f"{name} used the most: {share(pct)} of the CU-seconds. {unknown}"
        most = f"{name} pays the most: {money(cost, self.currency)} ({share(pct)})."
        cost, pct = rows.filter("idle").select(pl.sum("cost", "pct")).row(0)
        idle = f" Idle capacity is {money(cost, self.currency)} ({share(pct)})."
        return f"Of {self._what()}, {most}" + idle * rows["idle"].any()

    def _tables(self) -> Iterator[Table]:
        view = rows = self.rounded
        if not set(self._by) - {"capacity", "month", "day"}:
            # Without a name that says so, idle rows need a mark.
            mark = pl.when("idle").then(pl.lit(" (idle)")).otherwise(pl.lit(""))
            view = rows.with_columns(pl.col(self._by[-1]).cast(pl.String) + mark)
        if rows.height > _MOST_ROWS + 1 and "day" not in self._by:
            view = view.sort("cost", descending=True, nulls_last=True, maintain_order=True)
        parts = {name: heading(name.removesuffix("_cost")) for name in COSTS if rows[name].sum()}
        shown = dict.fromkeys([*self._by, "cu_seconds"], "") | (parts if len(parts) > 1 else {})
        shown |= {"cost": "", "share_pct": ""}
        totals = ("cu_seconds", "cost", *COSTS)
        yield Table("table", rows, shown, view=view, totals=totals, most_rows=_MOST_ROWS)
