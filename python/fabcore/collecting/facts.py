"""What the app knows of a capacity besides its load: its region, state and semantic models."""

import polars as pl

from fabcore.collecting.capacities import Entry
from fabcore.collecting.folder import Folder
from fabcore.collecting.source import Source
from fabcore.collecting.tables import ITEM_NAMES, MODEL_SIZES
from fabcore.errors import InputError
from fabcore.wording import Caveat

_SIZE = "Item size (GB)"


def copy_facts(entry: Entry, source: Source, folder: Folder) -> list[Caveat]:
    """Return a note if the app will not give the sizes of semantic models."""
    # The app calls the tenant's home region "Default".
    region = entry["Region without default"] or entry["Region"]
    row = {name: entry[name] for name in ("Capacity Id", "Capacity name")}
    listing = pl.DataFrame([row | {"Region": None if region == "Default" else region}])
    folder.save("region", listing.cast(pl.String))
    try:
        sizes = _with_names(source, source.whole(MODEL_SIZES).filter(pl.col(_SIZE) > 0))
    except InputError as failure:
        template = "No sizes of semantic models were copied: {reason}"
        return [Caveat("no_model_sizes", template, reason=failure.problem)]
    if sizes.height:
        sizes = sizes.sort("Item Id", _SIZE).unique("Item Id", keep="last", maintain_order=True)
        folder.save("models", sizes.with_columns(pl.lit(source.capacity).alias("Capacity Id")))
    return []


def _with_names(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows that have an `Item Id` with the names of the item and its workspace."""
    rows = rows.drop_nulls("Item Id")
    names = source.by_key(ITEM_NAMES, sorted(set(rows["Item Id"])))
    ids = pl.col("Item Id").str.to_lowercase()
    names = names.with_columns(ids).unique("Item Id", keep="first")
    named = rows.with_columns(ids).join(names, on="Item Id", how="left")
    return named.with_columns(pl.coalesce("Item name", "Item Id"))
