"""The text of the queries.

Each filters one whole table. SUMMARIZECOLUMNS would merge operations that look alike, and a
list of columns would fail outright when a version of the app lacks one of them.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from fabcore.collecting.tables import Table


def text(value: str) -> str:
    """A DAX string. The quote is its only special character, and doubling escapes it."""
    return '"' + value.replace('"', '""') + '"'


def moment(time: datetime) -> str:
    """A wall-clock time, to the second."""
    return (
        f"(DATE({time.year}, {time.month}, {time.day})"
        f" + TIME({time.hour}, {time.minute}, {time.second}))"
    )


def column(table: Table, name: str) -> str:
    return f"'{table.name}'[{name}]"


def one_of(table: Table, name: str, values: Iterable[str]) -> str:
    return f"{column(table, name)} IN {{{', '.join(map(text, values))}}}"


def rows(table: Table, conditions: Sequence[str] = ()) -> str:
    whole = f"'{table.name}'"
    return f"FILTER({whole}, {' && '.join(conditions)})" if conditions else whole


def count(table_expression: str) -> str:
    return f'ROW("Rows", COUNTROWS({table_expression}))'


def query(table_expression: str, capacity: str | None = None, region: str | None = None) -> str:
    parameters = [
        *([f"MPARAMETER 'CapacitiesList' = {{{text(capacity)}}}"] if capacity else []),
        *([f"MPARAMETER 'RegionName' = {text(region)}"] if region else []),
    ]
    define = ["DEFINE", *(f"    {line}" for line in parameters)] if parameters else []
    return "\n".join([*define, f"EVALUATE {table_expression}"])
