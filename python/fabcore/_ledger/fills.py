"""Costs and durations for operations that the real capacity rejected, and so never measured."""

from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits
from fabcore._ledger.arguments import Lookups
from fabcore._ledger.columns import (
    MEASURES,
    cut,
    number_of,
    recorded,
    rows_within,
    whole_batch,
)
from fabcore._native import engine
from fabcore._util import Floats
from fabcore.telemetry import Telemetry, is_rejected, join_slices

_SCHEMA = dict.fromkeys(["row", "count"], pl.Int64) | {"cu_seconds": pl.Float64}
_SCHEMA |= {"seconds": pl.Float64, "matched": pl.Boolean}
_NAMES = ("capacity", "kind", "operation", "item")
_Name = tuple[str | None, ...]


def find_fills(telemetry: Telemetry, slices: pl.DataFrame) -> pl.DataFrame:
    """Return, in order of `row`, the cost and duration that each rejected row is replayed with.

    They are the medians of the same item and operation, else of the operation, else of the kind,
    on the same capacity, however they were billed. `matched` is false where nothing of that kind
    ran.
    """
    frames = telemetry.coded(["status"]) if "status" in telemetry.columns else ()
    if not any(is_rejected(status) for each in frames for status in each.labels["status"]):
        return pl.DataFrame(schema=_SCHEMA)
    samples, names, rejected = _sampled(telemetry, slices)
    # The engine checks the other rows, but of these it sees only what is filled in.
    is_sound = pl.col("cu_seconds").is_between(0, limits.MAX_CU_SECONDS)
    is_sound &= (pl.col("end") - pl.col("start")).is_between(pl.duration(), limits.MAX_SPAN)
    if not rejected.select(is_sound.all()).item():
        telemetry.check()
    costs, seconds = _medians(samples, names, rejected["name"].to_numpy()).T
    count = rejected.get_column("count", default=rejected["row"] * 0 + 1).fill_null(1).to_numpy()
    # Rounded twice, so that float noise picks no side for a halfway median.
    total = np.rint(np.round(np.nan_to_num(costs, posinf=0) * count * 1000, 4)) / 1000
    filled = [rejected["row"], count, total.clip(0, limits.MAX_CU_SECONDS), np.nan_to_num(seconds)]
    return pl.DataFrame(dict(zip(_SCHEMA, [*filled, ~np.isnan(costs)], strict=True))).cast(_SCHEMA)


def _sampled(
    telemetry: Telemetry, slices: pl.DataFrame
) -> tuple[engine.Samples, list[_Name], pl.DataFrame]:
    """Return the operations that ran, their names, and the rejected rows with their `name`."""
    samples, numbers = engine.Samples(), dict[_Name, int]()
    rejected, sliced, offset = [], [], 0
    in_micros = pl.selectors.datetime().dt.cast_time_unit("us").dt.replace_time_zone(None)
    for codes, labels, values in telemetry.coded(
        [*_NAMES, "status"], recorded(telemetry, MEASURES)
    ):
        names = np.array([number_of(numbers, name) for name in labels.select(_NAMES).iter_rows()])
        ran = np.array([not is_rejected(status) for status in labels["status"]])
        rows = np.flatnonzero(~ran.take(codes))
        rejected.append(
            values[rows].with_columns(in_micros, row=rows + offset, name=names[codes[rows]])
        )
        own, rows = rows_within(slices, offset, values.height)
        if own.height:
            parts = values[rows].with_columns(in_micros, own["first_row"], name=names[codes[rows]])
            sliced.append(parts.filter(ran[codes[rows]]))
            codes = codes.copy()
            codes[rows] = len(names)
        name_of = [int(name) if has_run else None for name, has_run in zip(names, ran, strict=True)]
        samples.add(cut(whole_batch(values, codes)), Lookups([*name_of, None]))
        offset += values.height
    if sliced and (parts := pl.concat(sliced)).height:
        # Between slices that start together, the names decide, so that the order of rows does not.
        ranks = pl.Series("rank", [repr(name) for name in numbers]).gather(parts["name"])
        parts = parts.insert_column(0, ranks).with_columns(count=pl.coalesce(pl.col("^count$"), 1))
        whole = join_slices(parts, ["first_row"])
        batch = whole_batch(whole.drop("rank", "first_row", "name"), whole["name"].cast(pl.UInt32))
        samples.add(cut(batch), Lookups(range(len(numbers))))
    return samples, list(numbers), pl.concat(rejected)


def _medians(samples: engine.Samples, names: list[_Name], wanted: NDArray[np.int64]) -> Floats:
    """Return the cost and the seconds for each wanted name, NaN where nothing like it ran."""
    medians = np.full((len(names), 2), np.nan)
    pending = np.unique(wanted)
    for depth in range(len(_NAMES), 1, -1):
        alike = defaultdict(list)
        for number, name in enumerate(names):
            # A missing item or operation matches nothing.
            if None not in name[1:depth]:
                alike[name[:depth]].append(number)
        keys = dict[_Name, int]()
        groups = np.array([number_of(keys, names[number][:depth]) for number in pending], np.int64)
        medians[pending] = samples.medians([alike[key] for key in keys])[groups]
        pending = pending[np.isnan(medians[pending, 0])]
    return medians[wanted]
