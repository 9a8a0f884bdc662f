"""Lists that go with usage: capacities, the sizes of semantic models, and names for ids."""

import re
from dataclasses import replace

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust

_USAGE = re.compile(r"CUs?(?![a-z])|(?i:(?<![a-z])cus?(?![a-z])|capacity ?unit|cost)")
_REGION = {"region": ("Region",)}
_WORKSPACE = {"workspace": ("Workspace name",), "workspace_id": ("Workspace Id",)}
# In FUAM's logs of activities and of analyzer runs, a name may be of something else.
_LOG = {"log": ("Activity", "RunId")}
# FUAM has a table for each kind of item. A report's row names its semantic model too.
_ITEM_KINDS = (
    *("Report", "Dashboard", "Dataflow", "Notebook", "Lakehouse", "Warehouse", "Pipeline"),
    *("DataPipeline", "Eventhouse", "Eventstream", "KQLDatabase", "SemanticModel"),
)


def _is_list(reader: ChunkReader) -> bool:
    """A table of usage that lacks a column must not pass for a list, nor must a log."""
    is_log = "log" in reader or common.has_header(reader, *common.TIMES, "Date")
    return not (is_log or any(map(_USAGE.search, reader.chunk.frame.columns)))


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = common.table(reader, always_utc=True)
    if "deleted" not in reader:
        return frame
    is_deleted = reader.flag("deleted").fill_null(False)
    return frame.with_columns(reader.text("state").set(is_deleted, "Deleted"))


MODEL_SIZES = Format(
    "semantic model sizes",
    "facts",
    Trust.MODEL,
    common.CAPACITY | common.ITEM | {"model_gb": ("Item size (GB)", "model_gb"), **_REGION},
    ("model_gb",),
    _read,
    fits=lambda reader: not common.has_header(reader, *common.TIMES, "cu_seconds", "CU (s)"),
)
CAPACITIES = Format(
    "capacities and their regions",
    "facts",
    Trust.MODEL,
    {
        "capacity": (*common.CAPACITY["capacity"], "displayName"),
        "capacity_id": common.CAPACITY["capacity_id"],
        **_REGION,
        "sku": ("SKU",),
        "state": ("State",),
        "deleted": ("fuam_deleted",),
        "seen_at": ("Seen at", "fuam_modified_at"),
    },
    ("region|sku", "capacity|capacity_id"),
    _read,
    fits=_is_list,
)
ITEM_NAMES = Format(
    "names of items",
    "names",
    Trust.COPY_OF_MODEL,
    {
        "item": ("Item name", "name", "displayName"),
        "item_id": ("Item Id", *(f"{kind}Id" for kind in _ITEM_KINDS), "id"),
        **_WORKSPACE,
        **_LOG,
    },
    ("item", "item_id", "workspace_id|workspace"),
    _read,
    fits=_is_list,
)
WORKSPACE_NAMES = replace(
    ITEM_NAMES, name="names of workspaces", fields=_WORKSPACE | _LOG, required=tuple(_WORKSPACE)
)
