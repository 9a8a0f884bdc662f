"""What a folder holds, read without fabcore."""

import polars as pl
from polars.testing import assert_frame_equal

from tests.collecting.stand_in import DETAIL, KEY


def stored(folder, label, capacity="*"):
    files = sorted(folder.glob(f"{capacity}_{label}_*.parquet"))
    return pl.concat(map(pl.read_parquet, files), how="diagonal")


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def assert_holds_once(folder, operations):
    """The folder has these rows of Item History, no more and no fewer."""
    columns = ["OperationStartTime", "OperationEndTime", KEY, "CU (s)", "Operations", "Status"]
    found = stored(folder, "operations").select(pl.col(f"{DETAIL}[{c}]").alias(c) for c in columns)
    assert_frame_equal(found.sort(columns), operations.select(columns).sort(columns))
