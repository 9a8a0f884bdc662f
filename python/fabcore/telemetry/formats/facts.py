"""What limits a capacity besides its CU: its region, and the sizes of its semantic models."""

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry import checks
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust

_MAX_MODEL_GB = 1e6


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    model_gb = reader.number("model_gb")
    checks.check_amount(model_gb, reader, _MAX_MODEL_GB, "GB")
    return common.table(model_gb, reader.text("region"), *common.labels(reader))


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
    _read,
)
REGIONS = Format(
    "capacities and their regions",
    "facts",
    Trust.MODEL,
    {**common.CAPACITY, "region": ("Region",)},
    ("region", "capacity|capacity_id"),
    _read,
)
