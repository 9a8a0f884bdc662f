"""The tables of the Metrics app's model that are collected, and the columns kept from each.

The usual names are those of the app's version 54 (March 2026).
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from fabcore.timepoints import TIME

_TEXT, _NUMBER, _WHOLE = pl.String(), pl.Float64(), pl.Int64()
KEY = "ItemHistoryUniquKey"  # so spelled in the model
# Besides these, case and spacing drift between versions.
_OTHER_SPELLINGS = {
    KEY: "ItemHistoryUniqueKey",
    "ArtifactName": "ItemName",
    "ArtifactKind": "ItemKind",
    "Capacity name": "displayName",
    "Capacity state": "State",
    "Capacity state change reason": "State change reason",
    "Capacity state transition time": "State transition time",
}


def column_in(header: str) -> str:
    """Return the column's name in a reply's header, such as `Table[Column]`."""
    return header.rpartition("[")[2].removesuffix("]")


def _bare(header: str) -> str:
    return re.sub(r"[^a-z0-9%]", "", column_in(header).lower())


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    required: dict[str, pl.DataType]
    optional: dict[str, pl.DataType]

    def header(self, column: str) -> str:
        return f"{self.name}[{column}]"

    def col(self, column: str) -> pl.Expr:
        return pl.col(self.header(column))

    @property
    def spellings(self) -> list[str]:
        """The table's name in each known version. DAX ignores case."""
        return list(dict.fromkeys([self.name, self.name.replace(" ", "")]))

    def matched(self, headers: Iterable[str]) -> dict[str, str]:
        """Return, for each of the table's columns that a reply has, its header there."""
        found = {_bare(header): header for header in headers}
        return {
            name: found[_bare(spelling)]
            for name in self.required | self.optional
            for spelling in (_OTHER_SPELLINGS.get(name, name), name)  # the usual one wins
            if _bare(spelling) in found
        }


@dataclass(frozen=True, eq=False)
class History(Table):
    """A table whose rows expire."""

    label: str  # in file names and in the account
    time_column: str
    retention_days: int

    @property
    def time(self) -> pl.Expr:
        return self.col(self.time_column)


SERIES = History(
    name="CU Detail",
    label="series",
    time_column="Window start time",
    retention_days=14,
    required={
        "Window start time": TIME,
        "Base capacity units": _WHOLE,
        "Interactive": _NUMBER,
        "Background": _NUMBER,
    },
    optional={
        "SKU": _TEXT,
        "Auto scale capacity units": _NUMBER,
        "Interactive delay %": _NUMBER,
        "Interactive rejection %": _NUMBER,
        "Background rejection %": _NUMBER,
        "Processed overage": _NUMBER,
        "Overage billing limit": _NUMBER,
    },
)
CARRYFORWARD = History(
    name="Timepoint Overage Detail",
    label="carryforward",
    time_column="Window start time",
    retention_days=14,
    required={"Window start time": TIME},
    optional={
        "Carry forward add": _NUMBER,
        "Carry forward burndown": _NUMBER,
        "Cumulative carry forward": _NUMBER,
    },
)
STATES = History(
    name="System Events",
    label="states",
    time_column="Capacity state transition time",
    retention_days=14,
    required={"Capacity state transition time": TIME, "Capacity state": _TEXT},
    optional={"Capacity state change reason": _TEXT, "Capacity Id": _TEXT},
)
OPERATIONS = History(
    name="Item History Operation Detail",
    label="operations",
    time_column="OperationStartTime",
    retention_days=30,
    required={"OperationStartTime": TIME, KEY: _TEXT, "CU (s)": _NUMBER, "Operations": _WHOLE},
    optional={
        "OperationEndTime": TIME,
        "WindowStartTime": TIME,
        "WindowEndTime": TIME,
        "Status": _TEXT,
        "Duration (s)": _NUMBER,
        "Throttling (s)": _NUMBER,
    },
)
ITEMS = Table(
    name="Item History Main",
    required={KEY: _TEXT, "UtilizationType": _TEXT},
    optional=dict.fromkeys(
        (
            "WorkspaceName",
            "ArtifactName",
            "ArtifactKind",
            "OperationName",
            "Experience",
            "Billing type",
        ),
        _TEXT,
    ),
)
MODEL_SIZES = Table(
    name="Max Memory By Item",
    required={"Item Id": _TEXT, "Item size (GB)": _NUMBER},
    optional={"Capacity Id": _TEXT},
)
ITEM_NAMES = Table(
    name="Items",
    required={"Item Id": _TEXT},
    optional={"Workspace name": _TEXT, "Item name": _TEXT},
)
CAPACITIES = Table(
    name="Capacities",
    required={"Capacity Id": _TEXT},
    optional=dict.fromkeys(("Capacity name", "Region", "Region without default"), _TEXT),
)
