"""The answer of `hotspots`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.attribution import UNNAMED
from fabcore.analysis.hotspots.waste import savings_of_stopping
from fabcore.analysis.replay import setup_name
from fabcore.answers import Answer, Scope, Table
from fabcore.wording import Caveat, counted, day, duration, listed, money, number

_SHOWN_ITEMS = 15
_SAVINGS = {"throttled_minutes_saved": "Minutes saved", "monthly_saving": "Saved a month"}
_CHANGES = ("changed_at", "cost_factor", "new_at")
_NOTES = {
    "totals_only": "Daily totals do not say when in a day the work ran, so the order is a guess and"
    " neither a saving nor a scenario is replayed. Items that were throttled come first.",
    "items_not_replayed": "Only the {items} items with the largest part in the trouble were"
    " replayed.",
    "unused_unseen": "Ask a model's owner before stopping it. The telemetry does not show a reader"
    " who comes once a quarter, nor use through cached tiles or the model's tables in OneLake.",
    "smaller_sku_limits": "A smaller SKU holds here if the replay is never throttled. It also has"
    " lower limits, and below F64 viewers need licences: `plan` checks those.",
}


def _name(row: Mapping[str, Any]) -> str:
    names = (row[key] for key in ("item", "workspace") if row[key] != UNNAMED)
    return " in ".join(dict.fromkeys(names)) or UNNAMED


def _change(row: Mapping[str, Any]) -> str:
    if row["cost_factor"]:
        return f"{row['cost_factor']:.2g}x since {day(row['changed_at'])}"
    return f"new since {day(row['new_at'])}" if row["new_at"] else ""


@dataclass(frozen=True, repr=False)
class Hotspots(Answer):
    """`unused` has the semantic models that are refreshed, but for which no query was seen."""

    _ranked: pl.DataFrame
    unused: pl.DataFrame
    _replay: Replay
    _top: int | None

    @property
    def items(self) -> pl.DataFrame:
        """The most worth fixing first. The savings are null for those that were not replayed."""
        return self._ranked.select("workspace", "item", "cu_seconds", *_SAVINGS, *_CHANGES)

    @property
    def currency(self) -> str:
        return self._replay.scenario.prices.currency

    @property
    def _is_replayed(self) -> bool:
        return self._replay.telemetry.has_operations

    @cached_property
    def stopping(self) -> pl.DataFrame:
        """For each capacity, what a replay without the `unused` models saves."""
        return savings_of_stopping(self._replay, self.unused)

    @cached_property
    def caveats(self) -> list[Caveat]:
        replay, replayed = self._replay, self.items["throttled_minutes_saved"].count()
        holds = {
            "totals_only": not self._is_replayed,
            "items_not_replayed": 0 < replayed < self.items.height,
            "unused_unseen": self.unused.height,
            "smaller_sku_limits": self.stopping["smaller_sku"].count(),
        }
        own = [Caveat(code, _NOTES[code], items=replayed) for code in holds if holds[code]]
        return own + (replay.caveats if self._is_replayed else replay.telemetry.caveats)

    def _answer(self) -> str:
        return " ".join([self._first_fix(), *self._changes(), *self._waste()])

    def _first_fix(self) -> str:
        best = self._ranked.row(0, named=True) if self._ranked.height else {}
        if best and not self._is_replayed:
            then = best["then_cu_seconds"]
            what = "largest item" if then is None else "likeliest cause on the throttled days"
            used = f"{number(then or best['cu_seconds'])} CU-seconds{' on those' if then else ''}"
            return f"Going by daily totals, the {what} is {_name(best)}, which used {used}."
        gains = []
        if (minutes := best.get("throttled_minutes_saved") or 0) > 0:
            whole = duration(float(self._replay.summary["throttled_minutes"].sum()))
            gains.append(f"{duration(minutes)} of the {whole} of throttling")
        if (saving := best.get("monthly_saving") or 0) >= 0.5:
            gains.append(f"{money(saving, self.currency, 0)} a month")
        if not gains:
            setup = setup_name(self._replay)
            return f"On {setup}, halving one item would save no throttling and no money."
        return f"Fix {_name(best)} first: at half its cost, it would save {listed(gains)}."

    def _changes(self) -> Iterator[str]:
        effect = pl.col("cu_seconds") * (1 - 1 / pl.col("cost_factor")).abs()
        for row in self.items.drop_nulls("cost_factor").sort(-effect).head(3).to_dicts():
            yield (
                f"Since {day(row['changed_at'])}, an operation of {_name(row)} costs "
                f"{row['cost_factor']:.2g} times what it did."
            )
        for row in self.items.drop_nulls("new_at").head(2).to_dicts():
            yield f"{_name(row)} is new since {day(row['new_at'])}, and heavy."

    def _waste(self) -> Iterator[str]:
        if self.unused.height:
            models = counted(self.unused.height, "refreshed semantic model")
            names = listed([*map(_name, self.unused.to_dicts())], 3)
            yield f"No query was seen in two weeks or more for {models}: {names}."
        if self.stopping.height and not self.stopping["smaller_sku"].count():
            yield "Stopping those does not show that a smaller SKU would hold."
        for row in self.stopping.drop_nulls("smaller_sku").to_dicts():
            saving, anyway = row["smaller_monthly_saving"], row["smaller_sku_with_them"]
            gain = f" and save {money(saving, self.currency, 0)} a month" if saving else ""
            gain += f"; with them it holds on {anyway}" if anyway else ""
            yield f"Without those, {row['capacity']} would hold on {row['smaller_sku']}{gain}."

    def _tables(self) -> Iterator[Table]:
        top = self.items.head(_SHOWN_ITEMS if self._top is None else self._top)
        shown = dict.fromkeys(["item", "workspace", "change", "cu_seconds"], "")
        yield Table(
            "items",
            self.items,
            shown | _SAVINGS if self._is_replayed else shown,
            "If each cost half" if self._is_replayed else "",
            view=top.with_columns(change=pl.Series(map(_change, top.to_dicts()), dtype=pl.String)),
            most_rows=top.height,
            money_decimals=0,
            cells={"throttled_minutes_saved": number},
        )
        for name, rows, title in (
            ("unused", self.unused, "Refreshed, but no query was seen"),
            ("stopping", self.stopping, "If those were stopped"),
        ):
            yield Table(name, rows, rows.columns if rows.height else (), title, money_decimals=0)

    def _json(self) -> Mapping[str, Any]:
        return {"items": self.items[: self._top], "currency": self.currency}

    def _scope(self) -> Scope:
        if not self._is_replayed:
            return Scope(self.currency)
        summary = self._replay.summary
        return Scope(self.currency, min(summary["start"]), max(summary["end"]))
