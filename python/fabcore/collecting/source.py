"""One capacity's rows in the model, fetched whole however the service caps a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fabcore._util import moment
from fabcore.collecting import dax
from fabcore.collecting.connection import Connection
from fabcore.collecting.replies import conform
from fabcore.collecting.tables import OPERATIONS, History, Table
from fabcore.errors import InputError

# The caps are 100,000 rows, 1,000,000 values and 15 MB. Fewer rows than this reach none of them
# unless a row takes 3 kB. A frame doesn't say that it was cut, so larger ones are counted.
SURELY_WHOLE_ROWS = 5_000
_MINUTE = timedelta(minutes=1)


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
        time = dax.column(table, table.time_column)
        period = [
            f"{time} >= {dax.moment(start + self.utc_offset)}",
            f"{time} < {dax.moment(end + self.utc_offset)}",
        ]
        rows, whole = self.attempt(table, period)
        if whole:
            return rows.filter(table.time.is_between(start, end, closed="left"))
        if half := (end - start) // _MINUTE // 2 * _MINUTE:
            middle = start + half
            return stack([self.between(table, start, middle), self.between(table, middle, end)])
        return self._by_cost(table, period, rows, start)

    def attempt(self, table: Table, conditions: Sequence[str] = ()) -> tuple[pl.DataFrame, bool]:
        """The rows of one reply, and whether they are all that meet the conditions."""
        wanted = dax.rows(table, conditions)
        reply = self.connection.ask(dax.query(wanted, self.capacity, self.region))
        arrived = reply.rows.height
        whole = not reply.error and (arrived < SURELY_WHOLE_ROWS or self._holds(wanted, arrived))
        return conform(reply.rows, table, self.utc_offset), whole

    def _holds(self, wanted: str, rows: int) -> bool:
        reply = self.connection.ask(dax.query(dax.count(wanted), self.capacity, self.region))
        return reply.rows.shape == (1, 1) and reply.rows.item() == rows

    def _by_cost(
        self, table: History, conditions: Sequence[str], part: pl.DataFrame, minute: datetime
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


def _cost_splits(operations: pl.DataFrame) -> list[str]:
    """Two conditions that part these rows and between them cover every cost, or none."""
    costs = operations[OPERATIONS.header("CU (s)")].drop_nulls().unique().sort()
    if len(costs) < 2:
        return []
    pivot = (costs[len(costs) // 2 - 1] + costs[len(costs) // 2]) / 2
    return [f"{dax.column(OPERATIONS, 'CU (s)')} {sign} {pivot:.9f}" for sign in ("<", ">=")]
