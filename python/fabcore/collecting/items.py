"""The join of Item History's operations to their workspace, item and kind."""

import polars as pl

from fabcore.collecting.source import Source, stack
from fabcore.collecting.tables import ITEMS, KEY, OPERATIONS

UNKNOWN_ITEM = "(not in Item History Main)"
_DETAIL_KEY, _ITEM_KEY = OPERATIONS.header(KEY), ITEMS.header(KEY)


def is_unnamed() -> pl.Expr:
    """Whether a joined row found no item."""
    return ITEMS.col("ArtifactName").eq_missing(UNKNOWN_ITEM)


class Items:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._known: pl.DataFrame | None = None
        self._asked: set[str] = set()

    def join(self, operations: pl.DataFrame, stored: pl.DataFrame | None) -> pl.DataFrame:
        """Add the columns of Item History Main, or failing that those of the stored day.

        No row is lost or repeated, unless no item at all is known: that is an empty reply.
        """
        known = self._covering(set(operations[_DETAIL_KEY].drop_nulls()))
        if stored is not None:
            named = stored.filter(~is_unnamed()).rename({_DETAIL_KEY: _ITEM_KEY})
            known = stack([known, named.select(pl.selectors.starts_with(ITEMS.name))])
        if known.is_empty():
            return operations.clear()
        blank = pl.DataFrame(schema={ITEMS.header(c): kind for c, kind in ITEMS.optional.items()})
        # A renamed item may be listed twice, which would double its cost.
        items = stack([known, blank]).unique(_ITEM_KEY, keep="first", maintain_order=True)
        joined = operations.join(
            items.with_columns(listed=True), left_on=_DETAIL_KEY, right_on=_ITEM_KEY, how="left"
        )
        # Dropping an unlisted row would understate the load, and a replay needs its kind.
        assumed = {"ArtifactName": UNKNOWN_ITEM, "UtilizationType": "Background"}
        return joined.with_columns(
            pl.when("listed").then(ITEMS.col(name)).otherwise(pl.lit(value))
            for name, value in assumed.items()
        ).drop("listed")

    def _covering(self, keys: set[str]) -> pl.DataFrame:
        """Ask by key for what the first reply lacks: it may be cut, or older than an item."""
        if self._known is None:
            self._known, _ = self._source.attempt(ITEMS)
        missing = sorted(keys - set(self._known[_ITEM_KEY]) - self._asked)
        self._asked.update(missing)
        self._known = stack([self._known, *self._source.by_key(ITEMS, KEY, missing)])
        return self._known
