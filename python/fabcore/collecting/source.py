"""One capacity's rows in the model, fetched whole however the service caps a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fabcore.collecting import dax
from fabcore.collecting.connection import Connection, Trouble, trouble
from fabcore.collecting.dax import Condition
from fabcore.collecting.replies import Reply, conform, lacking
from fabcore.collecting.tables import OPERATIONS, History, Table, column_in
from fabcore.errors import InputError
from fabcore.wording import moment

# The caps are 100,000 rows, 1,000,000 values and 15 MB. Fewer rows than this reach none of them
# unless a row takes 3 kB. A frame doesn't say that it was cut, so larger ones are counted.
SURELY_WHOLE_ROWS = 5_000
_MINUTE = timedelta(minutes=1)
_KEYS_PER_QUERY = 200


def stack(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Put replies one under another. Each may lack some optional columns."""
    return pl.concat(parts, how="diagonal")


@dataclass(frozen=True)
class Source:
    connection: Connection
    capacity: str
    region: str | None
    utc_offset: timedelta

    def between(self, table: History, start: datetime, end: datetime) -> pl.DataFrame:
        """Every row from `start` up to `end`, which are in UTC like the result."""
        period = [
            (table.time_column, f">= {dax.moment(start + self.utc_offset)}"),
            (table.time_column, f"< {dax.moment(end + self.utc_offset)}"),
        ]
        rows, whole = self.attempt(table, period)
        if whole:
            return rows.filter(table.time.is_between(start, end, closed="left"))
        if half := (end - start) // _MINUTE // 2 * _MINUTE:
            middle = start + half
            return stack([self.between(table, start, middle), self.between(table, middle, end)])
        return self._by_cost(table, period, rows, start)

    def by_key(self, table: Table, column: str, keys: list[str]) -> list[pl.DataFrame]:
        """Return, in parts, the rows that have one of these keys."""
        if not keys:
            return []
        if len(keys) <= _KEYS_PER_QUERY:
            rows, whole = self.attempt(table, [dax.one_of(column, keys)])
            if whole or len(keys) == 1:
                return [rows]
        half = len(keys) // 2
        return self.by_key(table, column, keys[:half]) + self.by_key(table, column, keys[half:])

    def own(self, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows without those that name another capacity."""
        if (owner := table.header("Capacity Id")) not in rows.columns:
            return rows
        is_ours = pl.col(owner).str.to_lowercase() == self.capacity
        return rows.filter(is_ours.fill_null(True)).drop(owner)

    def attempt(
        self, table: Table, conditions: Sequence[Condition] = ()
    ) -> tuple[pl.DataFrame, bool]:
        """Return the rows of one reply, and whether they are all that meet the conditions."""
        spellings = self.connection.spellings
        try:
            reply = self._ask(spellings.rows(table, conditions))
        except Exception as failure:
            if trouble(failure) not in (Trouble.NO_TABLE, Trouble.NO_COLUMN):
                raise
            if not self._learn_names(table, [column for column, _ in conditions]):
                return conform(pl.DataFrame(), table, self.utc_offset), True
            reply = self._ask(spellings.rows(table, conditions))
        arrived, wanted = reply.rows.height, spellings.rows(table, conditions)
        whole = not reply.error and (arrived < SURELY_WHOLE_ROWS or self._holds(wanted, arrived))
        return conform(reply.rows, table, self.utc_offset), whole

    def _ask(self, expression: str) -> Reply:
        query = self.connection.spellings.query(expression, self.capacity, self.region)
        return self.connection.ask(query)

    def _learn_names(self, table: Table, needed: list[str]) -> bool:
        """Return whether the table has a row, whose headers then give the model's own names.

        executeQueries allows no INFO functions, so a row is the only way to ask.
        """
        for name in table.spellings:
            try:
                row = self._ask(dax.any_row(name)).rows
                break
            except Exception as failure:
                if trouble(failure) is not Trouble.NO_TABLE or name == table.spellings[-1]:
                    raise
        self.connection.spellings.tables[table] = name
        if row.is_empty():
            return False
        found = table.matched(row.columns)
        if missing := sorted(set(needed) - set(found)):
            raise lacking(table, missing, row.columns)
        self.connection.spellings.columns[table] = {c: column_in(h) for c, h in found.items()}
        return True

    def _holds(self, wanted: str, rows: int) -> bool:
        reply = self._ask(dax.count(wanted))
        return reply.rows.shape == (1, 1) and reply.rows.item() == rows

    def _by_cost(
        self, table: History, conditions: Sequence[Condition], part: pl.DataFrame, minute: datetime
    ) -> pl.DataFrame:
        """Starts are binned to the minute, so a minute that overflows is split by cost."""
        splits = _cost_splits(part) if table is OPERATIONS else []
        if not splits or set(splits) & set(conditions):
            raise InputError(
                f"'{table.name}' is cut short even for the one minute from {moment(minute)} UTC; "
                "query the model over XMLA, as sempy's evaluate_dax does, which has no such cap"
            )
        halves = []
        for split in splits:
            narrower = [*conditions, split]
            rows, whole = self.attempt(table, narrower)
            halves.append(rows if whole else self._by_cost(table, narrower, rows, minute))
        return stack(halves)


def _cost_splits(operations: pl.DataFrame) -> list[Condition]:
    """Two conditions that part these rows and between them cover every cost, or none."""
    costs = operations[OPERATIONS.header("CU (s)")].drop_nulls().unique().sort()
    if len(costs) < 2:
        return []
    pivot = (costs[len(costs) // 2 - 1] + costs[len(costs) // 2]) / 2
    return [("CU (s)", f"{sign} {pivot:.9f}") for sign in ("<", ">=")]
