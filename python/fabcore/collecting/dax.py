"""The text of the queries, in the names that this version of the app uses.

Each filters one whole table. SUMMARIZECOLUMNS would merge operations that look alike, and a
list of columns would fail outright when a version of the app lacks one of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fabcore.collecting.tables import Table

# A column by its usual name, and the DAX that follows it, such as ">= 5".
Condition = tuple[str, str]


def text(value: str) -> str:
    """Return a DAX string. The quote is its only special character, and doubling escapes it."""
    return '"' + value.replace('"', '""') + '"'


def moment(time: datetime) -> str:
    """Return a wall-clock time, to the second."""
    return (
        f"(DATE({time.year}, {time.month}, {time.day})"
        f" + TIME({time.hour}, {time.minute}, {time.second}))"
    )


def one_of(column: str, values: Iterable[str]) -> Condition:
    return column, f"IN {{{', '.join(map(text, values))}}}"


def count(table_expression: str) -> str:
    return f'ROW("Rows", COUNTROWS({table_expression}))'


def any_row(table_name: str) -> str:
    return f"TOPN(1, '{table_name}')"


@dataclass
class Spellings:
    """The model's own names, where they are known. The usual ones stand in until then."""

    tables: dict[Table, str] = field(default_factory=dict)
    columns: dict[Table, dict[str, str]] = field(default_factory=dict)
    parameters: Sequence[str] = ("CapacitiesList", "RegionName")

    def rows(self, table: Table, conditions: Sequence[Condition] = ()) -> str:
        """Return the expression for a table's rows that meet every condition."""
        whole, own = f"'{self.tables.get(table, table.name)}'", self.columns.get(table, {})
        tests = [f"{whole}[{own.get(c, c).replace(']', ']]')}] {test}" for c, test in conditions]
        return f"FILTER({whole}, {' && '.join(tests)})" if tests else whole

    def query(self, table_expression: str, capacity: str, region: str | None) -> str:
        """Return a whole query, which is for one capacity unless that is blank."""
        lines = []
        if capacity and "CapacitiesList" not in self.parameters and "CapacityID" in self.parameters:
            lines.append(f"    MPARAMETER 'CapacityID' = {text(capacity)}")
        elif capacity:
            lines.append(f"    MPARAMETER 'CapacitiesList' = {{{text(capacity)}}}")
        if region and "RegionName" in self.parameters:
            lines.append(f"    MPARAMETER 'RegionName' = {text(region)}")
        return "\n".join([*(["DEFINE"] if lines else []), *lines, f"EVALUATE {table_expression}"])
