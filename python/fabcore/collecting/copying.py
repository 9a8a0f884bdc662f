"""The copy of each table, day by day, and the judgement of each day's reply."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from fabcore.collecting import clock, facts
from fabcore.collecting.account import DAYS_SCHEMA, Collection, spans
from fabcore.collecting.capacities import Entry, locate
from fabcore.collecting.clock import midnight
from fabcore.collecting.connection import Trouble, trouble
from fabcore.collecting.folder import Folder
from fabcore.collecting.revising import IS_UNNAMED, UNKNOWN_ITEM, Items, revised
from fabcore.collecting.source import Source
from fabcore.collecting.tables import CARRYFORWARD, OPERATIONS, SERIES, STATES, Table
from fabcore.dates import DAY, dates_between
from fabcore.errors import InputError
from fabcore.wording import Caveat, Weight, counted

_CLOSED_OUTCOMES = ("stored", "paused", "expired")
# An item that is still unlisted after a week has been deleted, and its day can be closed.
_LISTED_WITHIN = 7 * DAY
_WARNINGS = {
    "table_changed": "The table '{table}' was not copied: {reason}. If the app is old, update it.",
    "history_lost": "The history of {table} has a gap: the app dropped {days} before a run fetched"
    " it. Collect at least every {most_days} days.",
    "days_empty": "The model sent no {table} for {days}. It answers so for an idle day, but also"
    " for a wrong region or expired credentials. Stored rows are kept, and the next run asks"
    " again.",
    "days_shrunk": "The model sent fewer {table} rows for {days} than an earlier run stored. The"
    " stored ones are kept.",
    "items_unknown": "{rows:# row} of operations, with {cu_seconds:,.0f} CU-seconds, matched no"
    ' item. They are stored as background work of the item "{item}", and asked for again for a'
    " week.",
}
_CLOCK_MOVED = (
    "{folder}: the stored series is {minutes:duration} away from the same series in the model, so"
    " nothing was stored. If the earlier runs had the right offset, give {--utc_offset_hours}; if"
    " they did not, collect into a new folder"
)


class Copier:
    """One try at copying a capacity. `lead` begins each line of its progress."""

    def __init__(self, asked: Source, path: Path, lead: str = "") -> None:
        self._queries_before = asked.connection.queries
        self._source, self._recent_series = locate(asked)
        self._folder = Folder(path, asked.capacity)
        self._lead = lead
        self._now = clock.now()
        self._caveats = clock.doubts(self._recent_series)
        self._items = Items(self._source)
        self._billing_modes = pl.DataFrame()
        self._states: list[tuple[date, str]] = []
        self._unnamed_cu_seconds: list[float] = []
        self._account: list[tuple[str, date, str, int, int, int]] = []

    def copy(self, days: int | None, entry: Entry | None = None) -> Collection:
        """Return the account of the copy. `entry` is the capacity in the app's list."""
        source, folder = self._source, self._folder
        self._check_same_clock()
        # The whole plan is on disk first, so that the next run finishes it if this one fails.
        plans = {table: self._plan(table, days) for table in (SERIES, CARRYFORWARD, OPERATIONS)}
        with self._noted(STATES.name, is_needed=True):
            self._copy_states()
        with self._noted("earlier SKUs", is_new=True):
            facts.copy_sizes(source, folder, min(plans[OPERATIONS]))
        with self._noted("daily totals and on-demand Spark", is_new=True):
            self._billing_modes = facts.copy_totals(source, folder, min(plans[OPERATIONS]))
        for table, plan in plans.items():
            with self._noted(table.name, is_needed=True):
                self._copy_days(table, plan)
        account = pl.DataFrame(self._account, schema=DAYS_SCHEMA, orient="row")
        for (label, outcome), own in account.group_by("table", "outcome", maintain_order=True):
            if f"days_{outcome}" in _WARNINGS:
                self._warn(f"days_{outcome}", table=label, days=spans(own["day"]))
        if costs := self._unnamed_cu_seconds:
            self._warn("items_unknown", rows=len(costs), cu_seconds=sum(costs), item=UNKNOWN_ITEM)
        # Its name alone would pass for a capacity to plan.
        if entry and (folder.days(SERIES) or folder.days(OPERATIONS)):
            with self._noted("sizes of semantic models"):
                facts.copy_present(source, folder, entry)
        name = entry["Capacity name"] if entry else source.capacity
        queries = source.connection.queries - self._queries_before
        return Collection(source.capacity, name, folder.path, account, self._caveats, queries)

    def _check_same_clock(self) -> None:
        """Raise if the app's clock has moved: its rows would be stored twice, some hours apart."""
        days = [day for day in self._folder.days(SERIES) if day > self._oldest_day(SERIES)][-2:]
        stored = self._folder.load(SERIES, *days)
        around = days and [days[0] - DAY, days[-1] + DAY]
        if around and (moved := clock.shift(stored, self._fetched(SERIES, around))):
            right = (self._source.utc_offset + moved) / timedelta(hours=1)
            raise InputError(
                _CLOCK_MOVED,
                "clock_moved",
                folder=str(self._folder.path),
                minutes=abs(moved) / timedelta(minutes=1),
                utc_offset_hours=right if right % 1 else int(right),
            )

    @contextmanager
    def _noted(self, what: str, is_needed: bool = False, is_new: bool = False) -> Iterator[None]:
        """Go on without a renamed table, or after any failure of one that is not needed."""
        try:
            yield
        except Exception as failure:
            is_absent = trouble(failure) is Trouble.NO_TABLE
            if is_needed and (is_absent or getattr(failure, "code", "") == "missing_column"):
                self._warn("table_changed", table=what, reason=str(failure).rstrip("."))
            elif is_needed or not (isinstance(failure, InputError) or trouble(failure)):
                raise
            elif not (is_absent and is_new):  # older versions of the app lack a new one
                template = "No {what} were copied: {reason}"
                self._caveats.append(Caveat("not_copied", template, what=what, reason=str(failure)))

    def _warn(self, code: str, **values: object) -> None:
        self._caveats.append(Caveat(code, _WARNINGS[code], Weight.WARNING, **values))

    def _oldest_day(self, table: Table) -> date:
        return self._now.date() - table.retention_days * DAY

    def _is_expiring(self, table: Table, day: date) -> bool:
        """Return whether the app may have dropped part of a day. Its 14 days can be 13."""
        return day <= self._oldest_day(table) + DAY

    def _plan(self, table: Table, days: int | None) -> set[date]:
        """Return the days to fetch. With no `days`, those that the folder lacks."""
        today = self._now.date()
        oldest = self._oldest_day(table)
        pending = self._folder.pending(table)
        last_run = max(pending, default=today)  # a run always leaves its own day pending
        if last_run < oldest:
            lost = spans(dates_between(last_run, oldest - DAY))
            most_days = table.retention_days - 2
            self._warn("history_lost", table=table.label, days=lost, most_days=most_days)
        first = min(today - min(days or 0, table.retention_days) * DAY, last_run)
        wanted = pending | set(dates_between(first, today))
        if days is None:
            wanted |= set(dates_between(oldest, today)) - set(self._folder.days(table))
        plan = {day for day in wanted if oldest <= day <= today}
        self._folder.set_pending(table, plan)
        return plan

    def _fetched(self, table: Table, days: Iterable[date]) -> pl.DataFrame:
        return self._source.between(table, midnight(min(days)), midnight(max(days) + DAY))

    def _copy_states(self) -> None:
        # Most days have no change of state, so one query takes all that the app has.
        changes = self._fetched(STATES, [self._oldest_day(OPERATIONS), self._now.date()])
        day = pl.col(STATES.time).dt.date()
        for own in changes.select(day.unique().sort()).to_series():
            self._store_day(STATES, own, changes.filter(day == own))
        history = self._folder.load(STATES, *self._folder.days(STATES))
        self._states = history.sort(STATES.time).select(day, "Capacity state").rows()

    def _copy_days(self, table: Table, plan: set[date]) -> None:
        pending = set(plan)
        # A capacity that is out of use costs one query, and not one for each day.
        at_once = self._fetched(table, plan) if self._recent_series.is_empty() else None
        for day in sorted(plan):  # the oldest day is the first to expire
            rows = self._fetched(table, [day]) if at_once is None else at_once
            outcome = self._store_day(table, day, rows.filter(pl.col(table.time).dt.date() == day))
            if outcome in _CLOSED_OUTCOMES and day < self._now.date():
                pending.remove(day)
                self._folder.set_pending(table, pending)

    def _store_day(self, table: Table, day: date, fresh: pl.DataFrame) -> str:
        """Return the day's outcome."""
        rows = stored = self._folder.load(table, day)
        if table is OPERATIONS and fresh.height:
            fresh = self._items.joined(fresh, stored)
            fresh = facts.with_billing_modes(fresh, self._billing_modes, day)
            self._unnamed_cu_seconds += fresh.filter(IS_UNNAMED)["CU (s)"].fill_null(0).to_list()
        if fresh.is_empty():
            outcome = self._why_empty(table, day, stored.height)
        else:
            rows, kept_rows = revised(table, stored, fresh)
            if is_revised := not rows.equals(stored):
                self._folder.save_days(table, rows)
            is_open = self._can_change(table, day, rows, is_revised and stored.height > 0)
            is_shrunk = kept_rows and not self._is_expiring(table, day)
            outcome = "shrunk" if is_shrunk else "open" if is_open else "stored"
        added_rows = rows.height - stored.height
        self._account.append((table.label, day, outcome, fresh.height, rows.height, added_rows))
        step = f"{table.label} {day}: {counted(fresh.height, 'row')}, {outcome}"
        self._source.connection.progress(self._lead + step)
        return outcome

    def _why_empty(self, table: Table, day: date, stored_rows: int) -> str:
        earlier = [state for since, state in self._states if since < day]
        during = [state for since, state in self._states if since == day]
        if not stored_rows and earlier and {earlier[-1], *during} <= {"Suspended", "Deleted"}:
            return "paused"
        return "expired" if self._is_expiring(table, day) else "empty"

    def _can_change(self, table: Table, day: date, rows: pl.DataFrame, is_revised: bool) -> bool:
        """Usage arrives late, and an operation is filed under its start however long it runs."""
        # So may its billing mode, if the query for that has failed.
        has_failed = any(each.code == "not_copied" for each in self._caveats)
        settled_before = self._now - (_LISTED_WITHIN if has_failed else DAY)
        if (is_recent := midnight(day + DAY) > settled_before) or table is not OPERATIONS:
            return is_recent
        # A row can keep the status InProgress for good, so it counts only while the day changes.
        is_running = pl.col("Status").str.contains("(?i)^in ?progress") & is_revised
        may_be_listed = IS_UNNAMED & (day > self._now.date() - _LISTED_WITHIN)
        ended_lately = pl.col("OperationEndTime") > settled_before
        return not rows.filter(is_running | may_be_listed | ended_lately).is_empty()
