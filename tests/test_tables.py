"""The published tables: SKUs, and what operation names mean."""

import polars as pl
import pytest

import fabcore
from fabcore.experiences import traits


@pytest.mark.parametrize(
    ("name", "cu"),
    [
        ("F2", 2),
        ("f8192", 8192),
        ("P1", 64),
        ("P5", 1024),
        ("A1", 8),
        ("A8", 1024),
        ("EM1", 8),
        ("EM3", 32),
        ("trial", 64),
        ("FT1", 64),
        ("FTL64", 64),
        ("FTL4", 4),
    ],
)
def test_sizes(name, cu):
    assert (fabcore.sku(name).cu, fabcore.sku(name).cu_hours_per_day) == (cu, 24 * cu)


@pytest.mark.parametrize("name", ["F1", "F3", "F16384", "P6", "", "64"])
def test_an_unknown_sku(name):
    with pytest.raises(fabcore.InputError, match=f'got "{name}"; use F2'):
        fabcore.sku(name)


@pytest.mark.parametrize(
    ("names", "experience", "kind"),
    [
        (("Query", "Dataset"), "Power BI", "interactive"),
        (("Query", "GraphQL"), "API for GraphQL", "interactive"),
        (("Render", "PaginatedReport"), "Power BI", None),
        (("OneLake Write via Redirect", "DataflowFabric"), "OneLake", "background"),
        (("Copilot In Fabric", "Warehouse"), "Copilot", "background"),
        (("Something new", "SynapseNotebook"), "Spark", "background"),
        (("Something new", None, "SparkCore"), "Spark", None),
        (("Something new", "Something else"), None, None),
    ],
)
def test_names(names, experience, kind):
    assert (traits(*names).experience, traits(*names).kind) == (experience, kind)


def test_every_documented_operation_name(shared):
    rows = pl.read_csv(shared / "data/operation-kinds.csv").filter(pl.col("operation") != "Query")
    for experience, operation, kind, _ in rows.iter_rows():
        assert (traits(operation).experience, traits(operation).kind or "mixed") == (
            experience,
            kind,
        )
