"""Lists that go with usage: capacities, the sizes of semantic models, and names for ids."""

import re

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry import checks
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust

_MAX_MODEL_GB = 1e6
_USAGE = re.compile(r"CUs?(?![a-z])|(?i:(?<![a-z])cus?(?![a-z])|capacity ?unit|cost)")
# FUAM has a table for each kind of item. A report's row names its semantic model too.
_ITEM_KINDS = (
    *("Report", "Dashboard", "Dataflow", "Notebook", "Lakehouse", "Warehouse", "Pipeline"),
    *("DataPipeline", "Eventhouse", "Eventstream", "KQLDatabase", "SemanticModel"),
)


def _is_list(reader: ChunkReader) -> bool:
    """A table of usage that lacks a column must not pass for a list."""
    is_dated = common.has_header(reader, *common.TIMES, "Date")
    return not (is_dated or any(map(_USAGE.search, reader.chunk.frame.columns)))


def _is_directory(reader: ChunkReader) -> bool:
    """In FUAM's logs of activities and of analyzer runs, a name is of something else."""
    return _is_list(reader) and not common.has_header(reader, "Activity", "RunId")


def _facts(reader: ChunkReader, context: Context) -> pl.DataFrame:
    model_gb = reader.number("model_gb")
    checks.check_amount(model_gb, reader, _MAX_MODEL_GB, "GB")
    return common.table(
        model_gb,
        reader.text("region"),
        reader.text("state").set(reader.flag("deleted").fill_null(False), "Deleted"),
        common.sku(reader),
        common.time(reader, "seen_at", always_utc=True),
        *common.labels(reader),
    )


def _names(reader: ChunkReader, context: Context) -> pl.DataFrame:
    return common.table(*common.labels(reader))


MODEL_SIZES = Format(
    "semantic model sizes",
    "facts",
    Trust.MODEL,
    {
        **common.CAPACITY,
        **common.IDS,
        "workspace": ("Workspace name", "Workspace"),
        "item": ("Item name", "Item"),
        "model_gb": ("Item size (GB)", "model_gb"),
        "region": ("Region",),
    },
    ("model_gb",),
    _facts,
    fits=lambda reader: not common.has_header(reader, *common.TIMES, "cu_seconds", "CU (s)"),
)
CAPACITIES = Format(
    "capacities and their regions",
    "facts",
    Trust.MODEL,
    {
        "capacity": (*common.CAPACITY["capacity"], "displayName"),
        "capacity_id": common.CAPACITY["capacity_id"],
        "region": ("Region",),
        "sku": ("SKU",),
        "state": ("State",),
        "deleted": ("fuam_deleted",),
        "seen_at": ("Seen at", "fuam_modified_at"),
    },
    ("region|sku", "capacity|capacity_id"),
    _facts,
    fits=_is_list,
)
ITEM_NAMES = Format(
    "names of items",
    "names",
    Trust.COPY_OF_MODEL,
    {
        "item": ("Item name", "name", "displayName"),
        "item_id": ("Item Id", *(f"{kind}Id" for kind in _ITEM_KINDS), "id"),
        "workspace": ("Workspace name",),
        "workspace_id": ("Workspace Id",),
    },
    ("item", "item_id", "workspace_id|workspace"),
    _names,
    fits=_is_directory,
)
WORKSPACE_NAMES = Format(
    "names of workspaces",
    "names",
    Trust.COPY_OF_MODEL,
    {"workspace": ("Workspace name",), "workspace_id": ("Workspace Id",)},
    ("workspace", "workspace_id"),
    _names,
    fits=_is_directory,
)
