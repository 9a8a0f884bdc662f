"""One capacity's rows in the model, fetched whole however the service caps a reply.

Each query filters one whole table. SUMMARIZECOLUMNS would merge operations that look alike, and
a list of columns would fail outright when a version of the app lacks one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fabcore.collecting.connection import Connection, Trouble, trouble
from fabcore.collecting.replies import Reply, conform, headers_of
from fabcore.collecting.tables import OPERATIONS, Table, column_in
from fabcore.errors import InputError

# The caps are 100,000 rows, 1,000,000 values and 15 MB. Fewer rows than this reach none of them
# unless a row takes 3 kB. A frame doesn't say that it was cut, so larger ones are counted.
_SURELY_WHOLE_ROWS = 5_000
_MINUTE = timedelta(minutes=1)
_KEYS_PER_QUERY = 200
_CROWDED_MINUTE = (
    "'{table}' is cut short or times out even for the one minute from {at}; query the model over"
    " XMLA, as sempy's evaluate_dax does, which has no cap on rows"
)
# A column by its usual name, and the DAX that follows it, such as ">= 5".
_Condition = tuple[str, str]


def _text(value: str) -> str:
    """Return a DAX string. The quote is its only special character, and doubling escapes it."""
    return '"' + value.replace('"', '""') + '"'


@dataclass(frozen=True)
class Source:
    connection: Connection
    capacity: str = ""
    region: str | None = None
    utc_offset: timedelta = timedelta()

    def between(
        self, table: Table, start: datetime, end: datetime, costs: Sequence[_Condition] = ()
    ) -> pl.DataFrame:
        """Return every row from `start` up to `end`, which are in UTC like the result.

        A reply that is cut short is halved by time. Starts have no seconds, so a single minute is
        halved by `costs`.
        """
        period = [(table.time, f">= {self._time(start)}"), (table.time, f"< {self._time(end)}")]
        rows, is_whole = self.attempt(table, [*period, *costs])
        if is_whole:
            return rows.filter(pl.col(table.time).is_between(start, end, closed="left"))
        if half := (end - start) // _MINUTE // 2 * _MINUTE:
            if rows.is_empty():
                # If even a minute times out, this raises, and spares a timeout for each halving.
                self.between(table, start, start + _MINUTE)
            halves = (start, start + half), (start + half, end)
            return pl.concat(self.between(table, *each) for each in halves)
        seen = rows["CU (s)"].drop_nulls().unique().sort().to_list() if table is OPERATIONS else []
        pivot = sum(seen[len(seen) // 2 - 1 :][:2]) / 2
        splits = [("CU (s)", f"{sign} {pivot:.9f}") for sign in ("<", ">=")]
        if len(seen) < 2 or set(splits) & set(costs):
            raise InputError(_CROWDED_MINUTE, "cut_short", table=table.name, at=start)
        return pl.concat(self.between(table, start, end, [*costs, each]) for each in splits)

    def by_key(self, table: Table, keys: list[str]) -> pl.DataFrame:
        """Return the rows that have one of these keys in their first column."""
        one_of = [(table.required[0], f"IN {{{', '.join(map(_text, keys))}}}")]
        if len(keys) <= 1:
            return self.whole(table, one_of) if keys else pl.DataFrame(schema=table.columns)
        if len(keys) <= _KEYS_PER_QUERY:
            rows, is_whole = self.attempt(table, one_of)
            if is_whole:
                return rows
        half = len(keys) // 2
        return pl.concat([self.by_key(table, keys[:half]), self.by_key(table, keys[half:])])

    def whole(self, table: Table, conditions: Sequence[_Condition] = ()) -> pl.DataFrame:
        """Return the rows of a query that cannot be split."""
        rows, is_whole = self.attempt(table, conditions)
        if not is_whole:
            raise InputError(f"the reply for '{table.name}' is cut short or times out")
        return rows

    def attempt(
        self, table: Table, conditions: Sequence[_Condition] = ()
    ) -> tuple[pl.DataFrame, bool]:
        """Return this capacity's rows in one reply, and whether the reply is whole."""
        try:
            reply = self._ask(self._filtered(table, conditions))
        except Exception as failure:
            if trouble(failure) not in (Trouble.NO_TABLE, Trouble.NO_COLUMN):
                raise
            name, headers = self.sample(table)
            if not headers:
                return pl.DataFrame(schema=table.columns), True
            own = {usual: column_in(each) for usual, each in headers_of(table, headers).items()}
            self.connection.spellings[table] = name, own
            reply = self._ask(self._filtered(table, conditions))
        is_whole = not reply.error
        if is_whole and reply.rows.height >= _SURELY_WHOLE_ROWS:
            count = self._ask(f'ROW("Rows", COUNTROWS({self._filtered(table, conditions)}))')
            is_whole = count.rows.rows() == [(reply.rows.height,)]
        rows = conform(reply.rows, table, self.utc_offset)
        if self.capacity and "Capacity Id" in table.columns:
            is_ours = pl.col("Capacity Id").str.to_lowercase() == self.capacity
            rows = rows.filter(is_ours.fill_null(True))
        return rows, is_whole

    def sample(self, table: Table) -> tuple[str, list[str]]:
        """Return a table's name in this version of the app, and its headers if it has a row.

        executeQueries allows no INFO functions, so a row is the only way to ask.
        """
        name = table.name
        try:
            row = self._ask(f"TOPN(1, '{name}')").rows
        except Exception as failure:
            if trouble(failure) is not Trouble.NO_TABLE or " " not in name:
                raise
            name = name.replace(" ", "")  # older versions have none, and DAX ignores case
            row = self._ask(f"TOPN(1, '{name}')").rows
        return name, row.columns if row.height else []

    def _time(self, instant: datetime) -> str:
        at = instant + self.utc_offset
        day = f"DATE({at.year}, {at.month}, {at.day})"
        return f"({day} + TIME({at.hour}, {at.minute}, {at.second}))"

    def _filtered(self, table: Table, conditions: Sequence[_Condition]) -> str:
        name, own = self.connection.spellings.get(table, (table.name, {}))
        tests = [f"'{name}'[{own.get(c, c).replace(']', ']]')}] {test}" for c, test in conditions]
        return f"FILTER('{name}', {' && '.join(tests)})" if tests else f"'{name}'"

    def _ask(self, expression: str) -> Reply:
        known = self.connection.parameters
        values = {}
        if self.capacity and "CapacitiesList" not in known and "CapacityID" in known:
            values["CapacityID"] = _text(self.capacity)
        elif self.capacity:
            values["CapacitiesList"] = f"{{{_text(self.capacity)}}}"
        if self.region and "RegionName" in known:
            values["RegionName"] = _text(self.region)
        lines = "".join(f"    MPARAMETER '{name}' = {value}\n" for name, value in values.items())
        return self.connection.ask("DEFINE\n" * bool(lines) + f"{lines}EVALUATE {expression}")
