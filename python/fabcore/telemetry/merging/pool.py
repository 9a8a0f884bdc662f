"""Rows of many parts, numbered through, so that they can be compared and some dropped."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from fabcore.telemetry.parsed import ParsedRows

ROW = "_row"
EXPORT = "_export"


def conform(frame: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Exactly these columns in these types, null where the frame lacks one."""
    return frame.with_columns(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in types.items()
    ).select(list(types))[: frame.height]


def stack(frames: Sequence[pl.DataFrame], columns: Iterable[str] | None = None) -> pl.DataFrame:
    """Concatenate those of the columns that some frame has, with text as plain strings."""
    types = {name: dtype for frame in frames for name, dtype in frame.schema.items()}
    wanted = {
        name: pl.String() if types[name] == pl.Categorical else types[name]
        for name in (types if columns is None else columns)
        if name in types
    }
    return pl.concat((conform(frame, wanted) for frame in frames), rechunk=False)


def shared_columns(parts: Sequence[ParsedRows], columns: Iterable[str]) -> list[str]:
    """Those of the columns that every part has values in."""
    return [c for c in columns if all(c in p.frame.columns and p.frame[c].count() for p in parts)]


class Pool:
    def __init__(self, parts: Iterable[ParsedRows]) -> None:
        self.parts = [part for part in parts if part.frame.height]
        self._starts = list(accumulate((part.frame.height for part in self.parts), initial=0))
        self._exports = {
            key: n for n, key in enumerate({(p.source, p.table): 0 for p in self.parts})
        }

    @property
    def has_several_exports(self) -> bool:
        return len(self._exports) > 1

    def rows(self, columns: Iterable[str]) -> pl.DataFrame:
        """These columns, as far as they exist, with each row's number and its export's."""
        frames = [
            part.frame.with_columns(
                pl.lit(self._exports[part.source, part.table], pl.UInt32).alias(EXPORT)
            )
            for part in self.parts
        ]
        return stack(frames, [*columns, EXPORT]).with_row_index(ROW)

    def fill(self, rows: pl.Series, values: pl.Series) -> None:
        """Write text into the column of that name, at rows given by number."""
        if rows.is_empty():
            return
        filled = pl.repeat(None, self._starts[-1], dtype=pl.String, eager=True)
        filled = filled.scatter(rows.sort(), values.gather(rows.arg_sort()))
        for part, start in zip(self.parts, self._starts, strict=False):
            own = filled[start : start + part.frame.height]
            if own.count():
                old = pl.col(f"^{values.name}$").cast(pl.String)
                part.frame = part.frame.with_columns(pl.coalesce(own, old).alias(values.name))

    def drop(self, rows: pl.Series) -> int:
        """Drop rows by number, which ends this pool's use. Returns how many."""
        if rows.is_empty():
            return 0
        keep = np.ones(self._starts[-1], bool)
        keep[rows.to_numpy()] = False
        for part, start in zip(self.parts, self._starts, strict=False):
            own = keep[start : start + part.frame.height]
            if dropped := len(own) - int(own.sum()):
                part.frame = part.frame.filter(pl.Series(own))
                part.duplicates += dropped
        return len(keep) - int(keep.sum())


def occurrence(keys: Sequence[str | pl.Expr]) -> pl.Expr:
    """0 for the first row of each key, 1 for the second, and so on."""
    return (pl.col(ROW).cum_count().over(keys) - 1).alias("_occurrence")


def repeats_across_exports(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """The rows that another export also has, keeping the dearest copy of each.

    Rows of one export with equal keys are different things, so the dearest of each export are
    compared, then the second dearest, and so on.
    """
    ranked = rows.sort(["cu_seconds", ROW], descending=[True, False])
    ranked = ranked.with_columns(occurrence([*keys, EXPORT]))
    return ranked.filter(occurrence([*keys, "_occurrence"]) > 0)[ROW]
