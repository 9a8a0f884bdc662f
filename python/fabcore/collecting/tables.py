"""The tables of the Metrics app's model that are collected, and the columns kept from each.

The usual names are those of the app's version 54 (March 2026).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from fabcore._files import squash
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


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    required: dict[str, pl.DataType]
    optional: dict[str, pl.DataType]

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return self.required | self.optional

    def matched(self, headers: Iterable[str]) -> dict[str, str]:
        """Return, for each of the table's columns that a reply has, its header there."""
        by_letters = {squash(column_in(header)): header for header in headers}
        return {
            name: by_letters[squash(spelling)]
            for name in self.columns
            for spelling in (_OTHER_SPELLINGS.get(name, name), name)  # the usual one wins
            if squash(spelling) in by_letters
        }


@dataclass(frozen=True, eq=False)
class History(Table):
    """A table whose rows expire. Its first column is the time."""

    label: str  # in file names and in the account
    retention_days: int = 14

    @property
    def time(self) -> str:
        return next(iter(self.required))


SERIES = History(
    name="CU Detail",
    label="series",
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
    required={"Capacity state transition time": TIME, "Capacity state": _TEXT},
    optional={"Capacity state change reason": _TEXT, "Capacity Id": _TEXT},
)
OPERATIONS = History(
    name="Item History Operation Detail",
    label="operations",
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
    optional=dict.fromkeys(("WorkspaceName", "ArtifactName", "ArtifactKind"), _TEXT)
    | dict.fromkeys(("OperationName", "Experience", "Billing type"), _TEXT),
)
SIZES = History(
    name="Item History Summary",
    label="sizes",
    required={"WindowStartTime": TIME, "BaseCapacityUnits": _WHOLE},
    optional={"AutoScaleCapacityUnits": _NUMBER},
)
_PER_DAY = {"Date": TIME, "Operation name": _TEXT, "CU (s)": _NUMBER}
DAILY = History(
    name="Metrics By Item Operation And Day",
    label="daily",
    required=_PER_DAY | {"Item Id": _TEXT},
    optional=dict.fromkeys(("Workspace Id", "Billing type", "Capacity Id"), _TEXT)
    | dict.fromkeys(("Operations", "Users", "Rejected operations", "Throttling (min)"), _NUMBER),
)
ON_DEMAND = History(
    name="Metrics By Item And Operation And Day For Workload Autoscale",
    label="on_demand",
    required=_PER_DAY,
    optional={"Capacity Id": _TEXT},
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
    optional=dict.fromkeys(
        ("Capacity name", "Region", "Region without default", "SKU", "State"), _TEXT
    ),
)
TABLES: tuple[Table, ...] = (CAPACITIES, SERIES, CARRYFORWARD, STATES, OPERATIONS, ITEMS)
TABLES += (SIZES, DAILY, ON_DEMAND, MODEL_SIZES, ITEM_NAMES)
