"""Each item's worth: the throttling and the money saved in a replay in which it costs half."""

from collections.abc import Callable, Iterable
from datetime import date
from itertools import groupby, islice

import polars as pl

from fabcore._ledger import Replay, columns_read, having_names, summaries_of
from fabcore.analysis.arguments import require_operations
from fabcore.analysis.attribution import UNNAMED, daily_sums, likeliest_first, named, was_throttled
from fabcore.analysis.hotspots.answer import Hotspots
from fabcore.analysis.hotspots.changes import ITEM, cost_changes, new_heavy_items
from fabcore.analysis.hotspots.waste import unused_models
from fabcore.dates import midnight_micros
from fabcore.errors import InputError
from fabcore.futures import without_unusual
from fabcore.timepoints import TIME
from fabcore.wording import shown_zone

Progress = Callable[[str], object]
# The rows of the replayed items are folded again, so a large input gets fewer replays.
_REPLAYED_ROWS = 100_000_000
_FEWEST_REPLAYS = 15
_MOST_REPLAYS = 200
# Each replay holds a copy of its capacity's cells.
_REPLAYS_AT_ONCE = 8
_CHARGES = ("overage", "pause", "on_demand", "debt")
_IS_NAMED = pl.any_horizontal(pl.col(ITEM) != UNNAMED)
_SAVINGS = {"throttled_minutes_saved": "throttled_minutes", "monthly_saving": "monthly_cost"}


def _totals(replays: Iterable[Replay]) -> pl.DataFrame:
    """Return each replay's throttling and cost, under the names of their savings."""
    by_replay = summaries_of(list(replays)).group_by("number", maintain_order=True)
    return by_replay.agg(**{n: pl.sum(own) for n, own in _SAVINGS.items()}).drop("number")


def _savings(replay: Replay, items: pl.DataFrame, progress: Progress) -> pl.DataFrame:
    """Return what halving each item saves. Only the `capacities` that it ran on are replayed."""
    homes = items["capacities"].to_list()
    halved = replay.without_each(items.select(pl.col(ITEM).replace(UNNAMED, None)), share=0.5)
    replays, after = map(Replay.only, halved, homes), []
    for done in range(0, items.height, _REPLAYS_AT_ONCE):
        progress(f"Replaying item {done + 1} of {items.height} at half its cost")
        after.append(_totals(islice(replays, _REPLAYS_AT_ONCE)))
    distinct = [names for names, _ in groupby(sorted(homes))]
    before = _totals(map(replay.only, distinct))[[*map(distinct.index, homes)]]
    return items.select(ITEM).hstack(before - pl.concat(after))


def _likeliest_first(replay: Replay, items: pl.DataFrame) -> pl.DataFrame:
    """Return the named items by their part in throttling and charges, changed ones first."""
    charged = pl.sum_horizontal(f"{name}_cu_seconds" for name in _CHARGES)
    parts = sum((x / x.sum()).fill_nan(0) for x in (pl.col("throttled_minutes"), charged))
    shares = replay.sums(ITEM, shares=True).select(*map(named, ITEM), part=parts)
    items, part = items.join(shares.group_by(ITEM).sum(), on=ITEM), pl.col("part")
    is_marked = pl.coalesce("changed_day", "new_day").is_not_null() & (part > 0)
    return items.filter(_IS_NAMED).sort(~is_marked, -part, -pl.col("cu_seconds"), *ITEM)


def _at_midnight(days: pl.Series) -> pl.Series:
    micros = [day and midnight_micros(day, shown_zone()) for day in days]
    return pl.Series(micros, dtype=pl.Int64).cast(TIME)


def _ordinary(replay: Replay, daily: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that are neither on a public holiday nor unusual, as the calendar says."""
    calendar, day = replay.scenario.calendar, pl.col("day")
    daily = daily.drop_nulls("day")
    if daily.height:
        daily = daily.filter(~day.is_in([*calendar.days_off(*daily["day"].sort()[[0, -1]])]))
    for each in calendar.unusual:
        is_named = pl.Series(having_names(replay.telemetry, each.chosen_by, daily))
        is_dated = day.is_between(each.start or date.min, each.end or date.max)
        daily = daily.filter(~(is_dated & is_named))
    return daily


def _by_replay(
    replay: Replay, items: pl.DataFrame, progress: Progress, most_replays: int
) -> pl.DataFrame:
    """Return the items with their savings, which are null for those that are not replayed."""
    summary = replay.summary
    by_use = ["throttled_minutes", "resizes", *(f"{name}_cu_hours" for name in _CHARGES)]
    affordable = _REPLAYED_ROWS // max(int(summary["operations"].sum()), 1)
    if summary.select(by_use).to_numpy().any():
        likeliest = _likeliest_first(replay, items).head(max(affordable, _FEWEST_REPLAYS))
        items = items.join(_savings(replay, likeliest[:most_replays], progress), ITEM, "left")
    else:
        # Without throttling or a charge by use, no item can save anything.
        items = items.with_columns(**dict.fromkeys(_SAVINGS, 0.0))
    return items.with_columns(pl.when(summary["monthly_cost"].count() > 0).then("monthly_saving"))


def _suspects(replay: Replay, daily: pl.DataFrame) -> pl.DataFrame:
    """Return the items' totals on the throttled days, the likeliest cause first."""
    days = daily.filter(was_throttled()).select("capacity", "day")
    if replay.recorded.series.keys() & {*daily["capacity"].unique()}:
        throttled = replay.timeline.filter(pl.col("stage") != "none")
        days = days.vstack(throttled.select("capacity", day=pl.col("timepoint").dt.date()))
    return likeliest_first(daily.join(days, on=days.columns, how="semi"), ITEM)


def hotspots_of(
    replay: Replay,
    progress: Progress = len,
    most_replays: int = _MOST_REPLAYS,
    top: int | None = None,
) -> Hotspots:
    """Return the items by what halving their cost saves, those that changed, and unused models."""
    telemetry = replay.telemetry
    if telemetry.totals.is_empty():
        telemetry.require_replayable()
        require_operations(replay, "hotspots")
    names = {*ITEM, "operation", "item_kind", *columns_read(replay.scenario.calendar.unusual)}
    daily = daily_sums(replay, sorted(names), log_costs=True).select(pl.exclude("^.*_cu_seconds$"))
    if not daily.select(_IS_NAMED.any()).item():
        raise InputError("hotspots needs names, and the input has no workspace or item column")
    homes = pl.col("capacity").unique().sort()
    items = daily.group_by(ITEM).agg(pl.sum("cu_seconds"), capacities=homes)
    ordinary = _ordinary(replay, daily)
    items = items.join(cost_changes(ordinary), on=ITEM, how="left")
    items = items.join(new_heavy_items(ordinary, daily), on=ITEM, how="left")
    if telemetry.has_operations:
        replay = without_unusual(replay)
        items = _by_replay(replay, items, progress, most_replays)
        order = [-pl.col("throttled_minutes_saved"), -pl.col("monthly_saving").round(6)]
    else:
        suspects = _suspects(replay, ordinary).select(*ITEM, then_cu_seconds="cu_seconds")
        items = items.join(suspects.with_row_index("rank"), on=ITEM, how="left")
        items = items.with_columns(**dict.fromkeys(_SAVINGS, pl.lit(None, pl.Float64)))
        order = [pl.col("rank")]
    # What ran only as a one-off or on holidays is not worth fixing.
    items = items.join(ordinary[ITEM].unique().with_columns(is_usual=True), on=ITEM, how="left")
    items = items.sort("is_usual", *order, -pl.col("cu_seconds"), *ITEM, nulls_last=True)
    changed_at, new_at = map(_at_midnight, items["changed_day", "new_day"])
    items = items.with_columns(changed_at=changed_at, new_at=new_at)
    return Hotspots(items, unused_models(ordinary, daily), replay, top)
