"""A review's answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import polars as pl

from fabcore.analysis.review import figures
from fabcore.analysis.review.period import days_between, days_of_month
from fabcore.answers import Answer, Scope, Table
from fabcore.timepoints import time_at
from fabcore.wording import Caveat, counted, duration, listed, money, number

COSTS = ("replayed_cost", "billed_cost", "unexplained_cost")
_STATES = {"above": "above the plan", "below": "below the plan", "on_track": "on track"}
_CHANGES = {"workspace": "", "item": "", "daily_cu_seconds_before": "CU-seconds a day, before"}
_CHANGES |= {"daily_cu_seconds": "Now", "runs_factor": "Runs", "cost_factor": "Cost of a run"}
_UNPLANNED = ("capacity", "cu_hours", "throttled_minutes", "replayed_cost")


@dataclass(frozen=True, repr=False)
class Review(Answer):
    """A month, or the weeks since a plan, from `first_day` to `last_day`.

    `capacities` has a row each, `lines` the bill beside the replay, `changes` the items by how
    much their use moved, and `actions` what to do now, each with a `code` and a `sentence`.
    """

    first_day: date
    last_day: date
    currency: str
    capacities: pl.DataFrame
    lines: pl.DataFrame
    changes: pl.DataFrame
    actions: list[Caveat]
    caveats: list[Caveat]
    _PAGE = "review.html"
    _JSON_KEYS = ("first_day", "last_day", "currency", "action_due")

    @property
    def action_due(self) -> bool:
        return bool(self.actions)

    @property
    def period(self) -> str:
        """Such as "April 2026"."""
        is_month = days_between(self.first_day, self.last_day) == days_of_month(self.first_day)
        return f"{self.first_day:%B %Y}" if is_month else f"{self.first_day} to {self.last_day}"

    def _answer(self) -> str:
        todo = f"There is {counted(len(self.actions), 'thing')} to do."
        todo = todo.replace("There is", "There are") if len(self.actions) > 1 else todo
        parts = (self._use(), self._cost(), self._throttling(), todo if self.actions else "")
        return " ".join(filter(None, parts)) + ("" if self.actions else " Nothing needs doing.")

    def _use(self) -> str:
        rows, used = self.capacities, f"{number(self.capacities['cu_hours'].sum())} CU-hours"
        judged = rows.drop_nulls("state")
        if judged.is_empty():
            return f"{self.period}: {used} were used, with no plan to compare."
        if rows.height == 1:
            low, high, state = rows.select("cu_hours_low", "cu_hours_high", "state").row(0)
            expected = f"{number(low)} to {number(high)}"
            return f"{self.period} is {_STATES[state]}: {used}, where it expected {expected}."
        states = (
            f"{listed(names)} {'is' if len(names) == 1 else 'are'} {words}"
            for state, words in _STATES.items()
            if (names := judged.filter(state=state)["capacity"].to_list())
        )
        return f"{self.period}: {'; '.join(states)}."

    def _cost(self) -> str:
        billed = self.capacities.drop_nulls("unexplained_cost")
        priced = billed if billed.height else self.capacities.drop_nulls("replayed_cost")
        replayed, paid, unexplained = (float(priced[name].sum()) for name in COSTS)
        whose = f" for {listed(priced['capacity'].to_list())}"
        whose *= priced.height < self.capacities.height
        if billed.is_empty():
            cost = f"The replay costs {money(replayed, self.currency)}{whose}."
            return cost if priced.height else ""
        bill = f"The bill of {money(paid, self.currency)}{whose}"
        if not any(action.code == "check_bill" for action in self.actions):
            return f"{bill} adds up: the replay gives {money(replayed, self.currency)}."
        side = "more" if unexplained > 0 else "less"
        return (
            f"{bill} is {money(abs(unexplained), self.currency)} {side} than the replay explains."
        )

    def _throttling(self) -> str:
        minutes = float(self.capacities["throttled_minutes"].sum())
        return f"Throttling lasted {duration(minutes)}." if minutes else "Nothing was throttled."

    def _tables(self) -> Iterator[Table]:
        shown = {"capacity": "", "state": "", "cu_hours": "", "cu_hours_range": "Expected"}
        shown |= {"throttled_minutes": "", "replayed_cost": "Cost", "cost_range": "Expected"}
        has_plan = self.capacities["state"].count()
        shown = {key: header for key, header in shown.items() if has_plan or key in _UNPLANNED}
        yield Table("capacities", self.capacities, shown, money_decimals=0, most_rows=200)
        todo = {"code": [each.code for each in self.actions]}
        todo["action"] = [each.sentence for each in self.actions]
        rows = pl.DataFrame(todo, dict.fromkeys(todo, pl.String))
        yield Table("actions", rows, ["action"], "What to do", is_list=True, most_rows=200)
        costs = dict(zip(COSTS, ("Replayed", "Billed", "Unexplained"), strict=True))
        yield Table(
            "lines",
            self.lines,
            {"capacity": "", "line": "", **costs} if self.lines["billed_cost"].count() else (),
            "The bill against the replay, storage apart",
            view=self.lines.filter(pl.col("line") != "storage"),
            totals=COSTS,
        )
        title = "What changed most since the month before"
        shown = _CHANGES | {"since": ""} if self.changes.height else {}
        yield Table("changes", self.changes, shown, title, view=self.changes.head(5))

    def _scope(self) -> Scope:
        return Scope(self.currency, *map(time_at, figures.span_of([self.first_day, self.last_day])))
