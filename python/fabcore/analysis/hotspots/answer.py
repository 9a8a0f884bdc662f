"""The answer of `hotspots`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from fabcore.analysis.attribution import UNNAMED
from fabcore.answers import Answer, Scope, Table
from fabcore.wording import Caveat, day, duration, listed, money, number

_SHOWN_ITEMS = 15


def _name(row: Mapping[str, Any]) -> str:
    return row["item"] + ("" if row["workspace"] == UNNAMED else f" in {row['workspace']}")


def _change(row: Mapping[str, Any]) -> str:
    if row["cost_factor"]:
        return f"{row['cost_factor']:.2g}x since {day(row['changed_at'])}"
    return f"new since {day(row['new_at'])}" if row["new_at"] else ""


@dataclass(frozen=True, repr=False)
class Hotspots(Answer):
    """`items` has the most worth fixing first. The savings are null for those not replayed."""

    items: pl.DataFrame
    currency: str
    caveats: list[Caveat]
    _setup: str
    _summary: pl.DataFrame
    _top: int | None

    def _answer(self) -> str:
        return " ".join([self._first_fix(), *self._changes()])

    def _first_fix(self) -> str:
        best = self.items.row(0, named=True) if self.items.height else {}
        gains = []
        if (minutes := best.get("throttled_minutes_saved") or 0) > 0:
            whole = duration(float(self._summary["throttled_minutes"].sum()))
            gains.append(f"{duration(minutes)} of the {whole} of throttling")
        if (saving := best.get("monthly_saving") or 0) >= 0.5:
            gains.append(f"{money(saving, self.currency, 0)} a month")
        if not gains:
            return f"On {self._setup}, halving one item would save no throttling and no money."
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

    def _tables(self) -> Iterator[Table]:
        top = self.items.head(_SHOWN_ITEMS if self._top is None else self._top)
        savings = {"throttled_minutes_saved": "Minutes saved", "monthly_saving": "Saved a month"}
        yield Table(
            "items",
            self.items,
            dict.fromkeys(["item", "workspace", "change", "cu_seconds"], "") | savings,
            "If each cost half",
            view=top.with_columns(change=pl.Series(map(_change, top.to_dicts()), dtype=pl.String)),
            most_rows=top.height,
            money_decimals=0,
            cells={"throttled_minutes_saved": number},
        )

    def _json(self) -> Mapping[str, Any]:
        return {"items": self.items[: self._top], "currency": self.currency}

    def _scope(self) -> Scope:
        return Scope(self.currency, min(self._summary["start"]), max(self._summary["end"]))
