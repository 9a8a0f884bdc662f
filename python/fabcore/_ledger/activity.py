"""What each item did, as recorded. It needs no SKU and no replay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.arguments import Lookups
from fabcore._ledger.columns import MEASURES, cut, number_of, recorded, whole_batch
from fabcore._native import engine
from fabcore.telemetry import Telemetry, is_rejected, measurable_end


def activity_of(
    telemetry: Telemetry, by: Sequence[str], fast_below_micros: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the totals of each name that ran, with its `number`, and its fast work by hour."""
    telemetry.check()
    activity = engine.Activity(fast_below_micros)
    names: dict[Any, int] = {}
    users: dict[str | None, int] = {None: 0}
    frames = telemetry.coded([*by, "status"], recorded(telemetry, MEASURES))
    for frame, who in zip(frames, telemetry.coded(["user"]), strict=True):
        name_of = [
            None if is_rejected(row[-1]) else number_of(names, row[:-1])
            for row in frame.labels.iter_rows()
        ]
        user_of = np.array([number_of(users, user) for user in who.labels["user"]], np.uint32)
        batches = cut(whole_batch(frame.values, frame.codes, missing_count=0))
        activity.add(batches, Lookups(name_of), user_of.take(who.codes))
    table = pl.DataFrame(list(names), dict.fromkeys(by, pl.String), orient="row")
    totals = table.hstack(pl.DataFrame(activity.totals())).with_row_index("number")
    return totals, pl.DataFrame(activity.fast())


def peak_loads(work: pl.DataFrame, groups: Any, limits_cu: Sequence[float]) -> pl.DataFrame:
    """Return each group's `peak_cu`, its `start`, and its worst stretch's `extra_seconds`."""
    spans = work.select("start", measurable_end(), "cu_seconds")
    return pl.DataFrame(engine.peaks(groups, limits_cu, *(each.to_numpy() for each in spans)))
