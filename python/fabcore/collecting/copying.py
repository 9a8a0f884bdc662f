"""The copy of each table, day by day, and the judgement of each day's reply."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime

import polars as pl

from fabcore.collecting.account import DAYS_SCHEMA, spans
from fabcore.collecting.clock import DAY, days_from, midnight
from fabcore.collecting.connection import Trouble, trouble
from fabcore.collecting.items import UNKNOWN_ITEM, Items, is_unnamed
from fabcore.collecting.merging import merge
from fabcore.collecting.replies import MissingColumnError
from fabcore.collecting.source import Source, stack
from fabcore.collecting.store import Store
from fabcore.collecting.tables import CARRYFORWARD, OPERATIONS, SERIES, STATES, History
from fabcore.wording import counted, number

_DAILY_TABLES = (SERIES, CARRYFORWARD, OPERATIONS)
_CLOSED_OUTCOMES = ("stored", "paused", "expired")


@dataclass
class Copier:
    source: Source
    store: Store
    now: datetime
    progress: Callable[[str], object]
    suspect: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._items = Items(self.source)
        self._states: list[tuple[datetime, str]] = []
        self._unnamed_cu_seconds: list[float] = []
        self._account: list[tuple[str, date, str, int, int, int]] = []

    @property
    def account(self) -> pl.DataFrame:
        return pl.DataFrame(self._account, schema=DAYS_SCHEMA, orient="row")

    def copy(self, days: int | None) -> None:
        # The whole plan is on disk first, so that the next run finishes it if this one fails.
        plans = {table: self._plan(table, days) for table in _DAILY_TABLES}
        for table in (STATES, *_DAILY_TABLES):
            try:
                if table is STATES:
                    self._copy_states()
                else:
                    self._copy_days(table, plans[table])
            except MissingColumnError as failure:  # the other tables' history is expiring too
                self.suspect.append(f"The copy of {table.label} stopped, as {failure}.")
            except Exception as failure:
                if trouble(failure) is not Trouble.NO_TABLE:
                    raise
                self.suspect.append(
                    f"No {table.label} came: this version of the Metrics app lacks "
                    f"'{table.name}'. Update the app."
                )
        self._judge()

    def _oldest_day(self, table: History) -> date:
        """The day that the app is part way through dropping."""
        return self.now.date() - table.retention_days * DAY

    def _plan(self, table: History, days: int | None) -> set[date]:
        """Return the days to fetch. With no `days`, those that the folder lacks."""
        today, oldest = self.now.date(), self._oldest_day(table)
        pending = self.store.pending(table)
        last_run = max(pending, default=today)  # a run always leaves its own day pending
        if last_run < oldest:
            lost = spans(days_from(last_run, oldest - DAY))
            self.suspect.append(
                f"The history of {table.label} has a gap: the app dropped {lost} before a run "
                f"fetched it. Collect at least every {table.retention_days - 1} days."
            )
        first = min(today - min(days or 0, table.retention_days) * DAY, last_run)
        wanted = pending | set(days_from(first, today))
        if days is None:
            wanted |= set(days_from(oldest, today)) - set(self.store.days(table))
        plan = {day for day in wanted if oldest <= day <= today}
        self.store.set_pending(table, plan)
        return plan

    def _copy_states(self) -> None:
        """A handful of rows, and most days have none: one query takes all that the app has."""
        end = midnight(self.now.date() + DAY)
        changes = self.source.between(STATES, end - (OPERATIONS.retention_days + 1) * DAY, end)
        changes = self.source.own(STATES, changes)
        for day in changes.select(STATES.time.dt.date().unique().sort()).to_series():
            self._store_day(STATES, day, changes.filter(STATES.time.dt.date() == day))
        stored = (self.store.load(STATES, day) for day in self.store.days(STATES))
        history = stack([changes, *(rows for rows in stored if rows is not None)])
        self._states = sorted(history.select(STATES.time, STATES.col("Capacity state")).rows())

    def _copy_days(self, table: History, plan: set[date]) -> None:
        pending = set(plan)
        for day in sorted(plan):  # the oldest day is the first to expire
            fresh = self.source.between(table, midnight(day), midnight(day + DAY))
            if self._store_day(table, day, fresh) in _CLOSED_OUTCOMES and day < self.now.date():
                pending.remove(day)
                self.store.set_pending(table, pending)

    def _store_day(self, table: History, day: date, fresh: pl.DataFrame) -> str:
        stored = self.store.load(table, day)
        before = after = 0 if stored is None else stored.height
        if table is OPERATIONS and not fresh.is_empty():
            fresh = self._items.join(fresh, stored)
        if fresh.is_empty():
            outcome = self._why_empty(table, day, before)
        else:
            merged = merge(table, stored, fresh)
            if stored is None or not merged.rows.equals(stored):
                self.store.save(table, day, merged.rows)
            after = merged.rows.height
            if table is OPERATIONS:
                self._unnamed_cu_seconds.extend(fresh.filter(is_unnamed())[table.header("CU (s)")])
            if merged.kept_rows and day > self._oldest_day(table):
                outcome = "shrunk"
            else:
                outcome = "open" if self._can_change(table, day, fresh) else "stored"
        self._account.append((table.label, day, outcome, fresh.height, after, after - before))
        self.progress(f"{table.label} {day}: {counted(fresh.height, 'row')}, {outcome}")
        return outcome

    def _why_empty(self, table: History, day: date, stored_rows: int) -> str:
        earlier = [state for time, state in self._states if time < midnight(day)]
        during = [state for time, state in self._states if time.date() == day]
        if not stored_rows and earlier and {*earlier[-1:], *during} <= {"Suspended", "Deleted"}:
            return "paused"
        return "expired" if day == self._oldest_day(table) else "empty"

    def _can_change(self, table: History, day: date, fresh: pl.DataFrame) -> bool:
        """Usage arrives late, and an operation is filed under its start however long it runs."""
        settled_before = self.now - DAY
        if midnight(day + DAY) > settled_before:
            return True
        if table is not OPERATIONS:
            return False
        status = table.col("Status").str.to_lowercase().str.replace(" ", "")
        end = table.col("OperationEndTime")
        signs = {
            "Status": status == "inprogress",
            "OperationEndTime": end.is_null() | (end > settled_before),
        }
        known = [sign for name, sign in signs.items() if table.header(name) in fresh.columns]
        return not fresh.filter(pl.any_horizontal(is_unnamed(), *known)).is_empty()

    def _judge(self) -> None:
        sentences = {
            "empty": "The model sent no {table} for {days}. It answers so for an idle day, but "
            "also for a wrong region or expired credentials. Stored rows are kept, and the next "
            "run asks again.",
            "shrunk": "The model sent fewer {table} rows for {days} than an earlier run stored. "
            "The stored ones are kept.",
        }
        for (table, outcome), days in self.account.group_by(
            "table", "outcome", maintain_order=True
        ):
            if outcome in sentences:
                self.suspect.append(sentences[outcome].format(table=table, days=spans(days["day"])))
        if costs := self._unnamed_cu_seconds:
            self.suspect.append(
                f"{counted(len(costs), 'row')} of operations, with "
                f"{number(sum(filter(None, costs)))} CU-seconds, matched no item. They are stored "
                f'as background work of the item "{UNKNOWN_ITEM}", and the next run asks again.'
            )
