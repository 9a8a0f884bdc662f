"""The made-up tenant: its items, when they work, and how much of the load each one is."""

from typing import Literal, NamedTuple

Rhythm = Literal["office", "nightly", "hourly", "always"]


class Activity(NamedTuple):
    """One operation of one item.

    `load_share` is its weight in the CU-seconds. Scheduled work runs at `hour` or hourly; other
    work gets `row_share` of the operations.
    """

    workspace: str
    item: str
    item_kind: str
    operation: str
    rhythm: Rhythm
    load_share: float
    median_seconds: float
    row_share: float = 0.0
    hour: float = 0.0
    slowdown_pct_per_week: float = 0.0


_MODEL, _REFRESH = "Dataset", "Dataset Scheduled Refresh"
_NOTEBOOK, _PLATFORM = "SynapseNotebook", "Data Platform"
ACTIVITIES = (
    Activity("Sales", "Pipeline dashboard", _MODEL, "Query", "office", 9, 0.3, 30),
    Activity("Finance", "General ledger", _MODEL, "Query", "office", 8, 0.6, 18),
    Activity(
        "Marketing", "Campaigns", _MODEL, "Query", "office", 4, 0.05, 15, slowdown_pct_per_week=45
    ),
    Activity("Operations", "Stock levels", _MODEL, "Query", "always", 3, 0.12, 12),
    Activity("Finance", "General ledger", _MODEL, "XMLA Read Operation", "office", 2, 3, 4),
    Activity("Operations", "Orders API", "GraphQL", "GraphQL Query", "always", 1, 0.08, 5),
    Activity(_PLATFORM, "Gold warehouse", "Warehouse", "Warehouse Query", "office", 10, 5, 3),
    Activity("Sandbox", "Scratch warehouse", "Warehouse", "Warehouse Query", "office", 3, 2, 0.3),
    Activity(
        _PLATFORM,
        "Bronze lakehouse",
        "Lakehouse",
        "OneLake Read via Redirect",
        "always",
        2,
        0.02,
        12,
    ),
    Activity("Sandbox", "Experiments", _NOTEBOOK, "Notebook Run", "office", 7, 600, 0.2),
    Activity(_PLATFORM, "Nightly ingest", "Pipeline", "DataMovement", "nightly", 9, 2400, hour=1),
    Activity(
        _PLATFORM, "Silver to gold", _NOTEBOOK, "Notebook Pipeline Run", "nightly", 14, 3600, hour=2
    ),
    Activity(
        "Marketing",
        "Attribution",
        "DataflowFabric",
        "Dataflow Gen2 Refresh",
        "nightly",
        6,
        1500,
        hour=4,
    ),
    Activity("Finance", "General ledger", _MODEL, _REFRESH, "nightly", 7, 1200, hour=5.5),
    Activity("Sales", "Pipeline dashboard", _MODEL, _REFRESH, "hourly", 10, 180),
    Activity("Operations", "Sensor feed", "EventStream", "Eventstream Per Hour", "hourly", 3, 3540),
)
# The reports that users sometimes hammer.
SPIKING = ACTIVITIES[:3]
USERS = 120
