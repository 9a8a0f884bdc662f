"""What limits a capacity besides its CU: its region and the sizes of its semantic models."""

import polars as pl

from fabcore.collecting.capacities import Entry
from fabcore.collecting.connection import Trouble, trouble
from fabcore.collecting.source import Source, stack
from fabcore.collecting.store import Store
from fabcore.collecting.tables import ITEM_NAMES, MODEL_SIZES
from fabcore.errors import InputError

_ID, _SIZE = "Item Id", "Item size (GB)"


def copy_region(entry: Entry, store: Store) -> None:
    """Store the capacity's name and region. The app calls the tenant's home region "Default"."""
    region = entry.get("Region without default") or entry.get("Region")
    row = {
        "Capacity Id": entry["Capacity Id"],
        "Capacity name": entry.get("Capacity name", entry["Capacity Id"]),
        "Region": None if region == "Default" else region,
    }
    store.save_facts("region", pl.DataFrame([row], schema=dict.fromkeys(row, pl.String)))


def copy_model_sizes(source: Source, store: Store) -> list[str]:
    """Store the size of each semantic model, and return a note if the app will not say."""
    try:
        sizes = _model_sizes(source)
    except InputError as failure:
        if trouble(failure) is Trouble.BUSY:
            raise
        return [f"No sizes of semantic models were copied: {failure}"]
    if not sizes.is_empty():
        store.save_facts("models", sizes)
    return []


def _model_sizes(source: Source) -> pl.DataFrame:
    rows, whole = source.attempt(MODEL_SIZES)
    if not whole:
        raise InputError(f"the reply for '{MODEL_SIZES.name}' was cut short.")
    sizes = (
        source.own(MODEL_SIZES, rows)
        .select(MODEL_SIZES.col(name).alias(name) for name in (_ID, _SIZE))
        .drop_nulls()
        .filter(pl.col(_SIZE) > 0)
    )
    columns = ITEM_NAMES.required | ITEM_NAMES.optional
    blank = pl.DataFrame(schema={ITEM_NAMES.header(name): kind for name, kind in columns.items()})
    names = stack([blank, *source.by_key(ITEM_NAMES, _ID, sorted(set(sizes[_ID])))])
    lower = pl.col(_ID).str.to_lowercase()
    names = names.select(ITEM_NAMES.col(name).alias(name) for name in columns).with_columns(lower)
    return (
        sizes.group_by(lower)
        .agg(pl.max(_SIZE))
        .join(names.unique(_ID, keep="first"), on=_ID, how="left")
        .with_columns(pl.lit(source.capacity).alias("Capacity Id"), pl.coalesce("Item name", _ID))
        .sort(_ID)
    )
