"""What each item did, as recorded. It needs no SKU and no replay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.arguments import LIMITS
from fabcore._ledger.columns import MEASURES, cut, recorded, rejected, whole_batch
from fabcore._native import engine
from fabcore.telemetry import Telemetry, measurable_end


def activity_of(
    telemetry: Telemetry, by: Sequence[str], fast_below_micros: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the totals of each name that ran, with its `number`, and its fast work by hour."""
    activity = engine.Activity(fast_below_micros, LIMITS)
    names = [pl.DataFrame(schema=dict.fromkeys(by, pl.String) | {"number": pl.UInt64})]
    frames = telemetry.coded([*by, "status"], recorded(telemetry, MEASURES))
    for (codes, labels, values), who in zip(frames, telemetry.coded(["user"]), strict=True):
        names.append(labels.select(*by, number=pl.struct(by).hash()))
        users = who.labels["user"].hash() * who.labels["user"].is_not_null()
        batches = cut(whole_batch(values, codes, missing_count=0))
        items = names[-1]["number"].to_numpy()
        user_codes = np.asarray(who.codes, np.uint32)
        if not activity.add(batches, items, rejected(labels), user_codes, users.to_numpy()):
            telemetry.check()
    totals = pl.concat(names).unique("number").join(pl.DataFrame(activity.totals()), on="number")
    return totals, pl.DataFrame(activity.fast())


def peak_loads(work: pl.DataFrame, groups: Any, limits_cu: Sequence[float]) -> pl.DataFrame:
    """Return each group's totals, its `peak_cu` with its `start`, and its `extra_seconds`."""
    spans = work.select("start", measurable_end(), "cu_seconds", "count")
    return pl.DataFrame(engine.peaks(groups, limits_cu, *(each.to_numpy() for each in spans)))
