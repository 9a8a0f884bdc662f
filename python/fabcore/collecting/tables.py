"""The tables of the Metrics app's model that are collected. columns.csv has their columns."""

from collections.abc import Iterable

import polars as pl

from fabcore._files import squash
from fabcore._util import packaged_rows
from fabcore.timepoints import TIME

KEY = "ItemHistoryUniquKey"  # so spelled in the model
_TYPES = {"text": pl.String(), "number": pl.Float64(), "whole": pl.Int64(), "time": TIME}
_COLUMNS = packaged_rows(__package__, "columns.csv")


def column_in(header: str) -> str:
    """Return the column's name in a reply's header, such as `Table[Column]`."""
    return header.rpartition("[")[2].removesuffix("]")


class Table:
    """A table whose rows expire has a `time`, and a `label` for file names and the account."""

    def __init__(self, name: str, label: str = "", retention_days: int = 14) -> None:
        rows = [row for table, *row in _COLUMNS if table == name]
        self.name = name
        self.label = label
        self.retention_days = retention_days
        self.columns = {column: _TYPES[kind] for column, kind, _, _ in rows}
        self.required = [column for column, _, need, _ in rows if need == "required"]
        self.time: str = self.required[0]
        self._spellings = {column: (other or column, column) for column, _, _, other in rows}

    def matched(self, headers: Iterable[str]) -> dict[str, str]:
        """Return, for each of the table's columns that a reply has, its header there."""
        by_letters = {squash(column_in(header)): header for header in headers}
        return {
            name: by_letters[squash(spelling)]
            for name, spellings in self._spellings.items()
            for spelling in spellings  # the usual one is last, and wins
            if squash(spelling) in by_letters
        }


CAPACITIES = Table("Capacities")
SERIES = Table("CU Detail", "series")
CARRYFORWARD = Table("Timepoint Overage Detail", "carryforward")
STATES = Table("System Events", "states")
OPERATIONS = Table("Item History Operation Detail", "operations", retention_days=30)
ITEMS = Table("Item History Main")
SIZES = Table("Item History Summary", "sizes")
DAILY = Table("Metrics By Item Operation And Day", "daily")
ON_DEMAND = Table("Metrics By Item And Operation And Day For Workload Autoscale")
MODEL_SIZES = Table("Max Memory By Item")
ITEM_NAMES = Table("Items")
TABLES: tuple[Table, ...] = (CAPACITIES, SERIES, CARRYFORWARD, STATES, OPERATIONS, ITEMS)
TABLES += (SIZES, DAILY, ON_DEMAND, MODEL_SIZES, ITEM_NAMES)
