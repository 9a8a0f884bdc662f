"""Each item's worth: the throttling and the money saved in a replay in which it costs half."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import polars as pl

from fabcore._ledger import Replay, summaries_of
from fabcore.analysis.arguments import require_operations
from fabcore.analysis.attribution import UNATTRIBUTED, UNNAMED, daily_sums, named
from fabcore.analysis.hotspots.answer import Hotspots
from fabcore.analysis.hotspots.changes import ITEM, cost_changes, new_heavy_items
from fabcore.analysis.replay import setup_name
from fabcore.dates import midnight_micros
from fabcore.errors import InputError
from fabcore.timepoints import TIME
from fabcore.wording import Caveat, shown_zone

# The rows of the replayed items are folded again, so a large input gets fewer replays.
_REPLAYED_ROWS = 100_000_000
_FEWEST_REPLAYS = 15
_MOST_REPLAYS = 200
# Each replay holds a copy of its capacity's cells.
_REPLAYS_AT_ONCE = 8
_CHARGES = ("overage", "pause", "on_demand", "debt")
_SAVINGS = {"throttled_minutes_saved": "throttled_minutes", "monthly_saving": "monthly_cost"}


def _savings(
    replay: Replay, items: pl.DataFrame, progress: Callable[[str], object]
) -> pl.DataFrame:
    """Return what halving each item saves. Only the `capacities` that it ran on are replayed."""
    halved = replay.without_each(items.select(pl.col(ITEM).replace(UNNAMED, None)), share=0.5)
    replays = (each.only(names) for each, names in zip(halved, items["capacities"], strict=True))
    distinct = {tuple(names) for names in items["capacities"]}
    before = dict(zip(distinct, summaries_of([*map(replay.only, distinct)]), strict=True))
    after: list[pl.DataFrame] = []
    while some := list(islice(replays, _REPLAYS_AT_ONCE)):
        progress(f"Replaying item {len(after) + 1} of {items.height} at half its cost")
        after += summaries_of(some)
    rows = [
        [(before[tuple(names)][name] - summary[name]).sum() for name in _SAVINGS.values()]
        for names, summary in zip(items["capacities"], after, strict=True)
    ]
    savings = pl.DataFrame(rows, dict.fromkeys(_SAVINGS, pl.Float64), orient="row")
    return items.select(ITEM).hstack(savings)


def _likeliest_first(items: pl.DataFrame) -> pl.DataFrame:
    """Return the named items by their part in throttling and charges, changed ones first."""
    charged = pl.sum_horizontal(f"{name}_cu_seconds" for name in _CHARGES)
    part = pl.sum_horizontal(
        (x / x.sum()).fill_nan(0) for x in (pl.col("throttled_minutes"), charged)
    )
    is_marked = pl.coalesce("changed_day", "new_day").is_not_null() & (part > 0)
    ranked = items.sort(~is_marked, -part, -pl.col("cu_seconds"), *ITEM)
    return ranked.filter(pl.col("item") != UNNAMED)


def _at_midnight(days: pl.Series) -> pl.Series:
    micros = [day and midnight_micros(day, shown_zone()) for day in days]
    return pl.Series(micros, dtype=pl.Int64).cast(TIME)


def hotspots_of(
    replay: Replay,
    progress: Callable[[str], object] = len,
    most_replays: int = _MOST_REPLAYS,
    top: int | None = None,
) -> Hotspots:
    """Return the items by what halving their cost saves, with the changes in their cost."""
    replay.telemetry.require_replayable()
    require_operations(replay, "hotspots")
    if "item" not in replay.telemetry.columns:
        raise InputError("hotspots needs the items' names, and the operations have no item column")
    col, summary = pl.col, replay.summary
    # Without throttling or a charge by use, no item can save anything.
    by_use = ["throttled_minutes", "resizes", *(f"{name}_cu_hours" for name in _CHARGES)]
    can_save = bool(summary.select(by_use).to_numpy().any())
    daily = daily_sums(replay, [*ITEM, "operation"], shares=True, log_costs=True)
    daily = daily.with_columns(
        *map(named, [*ITEM, "operation"]), col("cu_seconds") + col("rejected_cu_seconds")
    ).filter(col("item") != UNATTRIBUTED)
    items = daily.group_by(ITEM).agg(
        pl.sum("cu_seconds", "throttled_minutes", *(f"{name}_cu_seconds" for name in _CHARGES)),
        capacities=col("capacity").unique().sort(),
    )
    # On other days, a name only has usage that is still being smoothed.
    daily = daily.filter((col("operations") > 0) | (col("cu_seconds") > 0))
    for marks in (cost_changes(daily), new_heavy_items(daily)):
        items = items.join(marks, on=ITEM, how="left")

    caveats = []
    if can_save:
        affordable = _REPLAYED_ROWS // max(int(summary["operations"].sum()), 1)
        count = int(np.clip(affordable, _FEWEST_REPLAYS, most_replays))
        savings = _savings(replay, _likeliest_first(items).head(count), progress)
        items = items.join(savings, on=ITEM, how="left")
        if count < items.height:
            template = "Only the {items} items with the largest part in the trouble were replayed."
            caveats.append(Caveat("items_not_replayed", template, items=count))
    else:
        items = items.with_columns(**dict.fromkeys(_SAVINGS, 0.0))
    items = items.select(
        *ITEM,
        "cu_seconds",
        "throttled_minutes_saved",
        pl.when(summary["monthly_cost"].count() > 0).then("monthly_saving"),
        changed_at=_at_midnight(items["changed_day"]),
        cost_factor="cost_factor",
        new_at=_at_midnight(items["new_day"]),
    )
    order = -col("throttled_minutes_saved"), -col("monthly_saving").round(6), -col("cu_seconds")
    return Hotspots(
        items.sort(*order, *ITEM, nulls_last=True),
        replay.scenario.prices.currency,
        [*caveats, *replay.caveats],
        setup_name(replay),
        summary,
        top,
    )
