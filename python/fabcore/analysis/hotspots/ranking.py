"""Each item's worth: the throttling and the money saved in a replay in which it costs half."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fabcore._ledger import Replay
from fabcore._util import rows_where
from fabcore.analysis.arguments import require_operations
from fabcore.analysis.attribution import UNNAMED, named
from fabcore.analysis.hotspots.changes import ITEM, cost_changes, new_heavy_items
from fabcore.analysis.replay import setup_name
from fabcore.errors import InputError
from fabcore.scenario import Edit, Scenario
from fabcore.telemetry import is_rejected
from fabcore.wording import duration, listed, moment, money, shown_zone

# Each replay folds all rows again, so large inputs get fewer.
_REPLAYED_ROWS, _FEWEST_REPLAYS, _MOST_REPLAYS = 100_000_000, 15, 200
_ITEM_COLUMNS = (
    "cu_seconds",
    "throttled_minutes_saved",
    "monthly_saving",
    "changed_at",
    "cost_factor",
    "new_at",
)


@dataclass(frozen=True)
class Hotspots:
    """`items` has the most worth fixing first. The savings are null for those not replayed."""

    answer: str
    items: pl.DataFrame
    currency: str
    notes: list[str]

    def __repr__(self) -> str:
        return f"<fabcore.Hotspots: {self.answer}>"


def _daily(replay: Replay) -> pl.DataFrame:
    """Return sums per item, operation and day. `in_trouble` is its usage while debt was owed."""
    col, parts = pl.col, []
    wanted = [*ITEM, "operation", "count", "status", "billable"]
    # For each capacity, how many timepoints so far were throttled or paid overage.
    troubled = {
        name: np.append(0, np.cumsum(own.carryforward > own.budget * 10 * (own.overage == 0)))
        for name, own in replay.debts.items()
    }
    for batch in replay.rows(wanted):
        batch = batch.with_columns(
            pl.lit(None, pl.Int64).alias(n) for n in wanted if n not in batch.columns
        )
        ran = pl.lit(pl.Series(~rows_where(batch, "status", is_rejected))) & (
            col("replayed_cu_seconds") > 0
        )
        logs = pl.when(ran).then((col("replayed_cu_seconds") / col("count").fill_null(1)).log())
        day = (
            col("start")
            .dt.replace_time_zone("UTC")
            .dt.convert_time_zone(getattr(shown_zone(), "key", "UTC"))
            .dt.date()
        )
        for (name,), rows in (
            batch.with_columns(logs=logs)
            .filter(col("outcome").is_not_null())
            .partition_by("capacity", as_dict=True)
            .items()
        ):
            first, so_far = replay.debts[str(name)].first, troubled[str(name)]
            # Debt builds up before it throttles, so the hour after a window counts too.
            opens, closes = (
                so_far.take(rows[edge].to_numpy() - first + later, mode="clip")
                for edge, later in (("opens", 0), ("closes", 120))
            )
            share = pl.Series((closes - opens) / (rows["length"].to_numpy() + 120))
            cost = col("replayed_cu_seconds") * col("billable").cast(pl.Boolean).fill_null(True)
            parts.append(
                rows.with_columns(share=share)
                .group_by("capacity", *map(named, [*ITEM, "operation"]), day=day.cast(pl.Int32))
                .agg(
                    rows=col("logs").count().cast(pl.Int64),
                    logs=col("logs").sum(),
                    squares=(col("logs") ** 2).sum(),
                    cu_seconds=cost.sum(),
                    in_trouble=(cost * pl.when("on_demand").then(1).otherwise("share")).sum(),
                )
            )
    daily = pl.concat(parts).with_columns(capacity_from=pl.min("day").over("capacity"))
    return daily.group_by(*ITEM, "operation", "day").agg(
        pl.exclude("capacity", "capacity_from").sum(), pl.min("capacity_from")
    )


def _halved(replay: Replay, workspace: str, item: str) -> Scenario:
    workload = replay.scenario.workload
    edit = Edit(workspace=None if workspace == UNNAMED else workspace, item=item, cost_factor=0.5)
    return replay.scenario.replace(
        workload=msgspec.structs.replace(workload, edits=(*workload.edits, edit))
    )


def hotspots_of(
    replay: Replay, progress: Callable[[str], object] = len, most_replays: int = _MOST_REPLAYS
) -> Hotspots:
    replay.telemetry.require_replayable()
    require_operations(replay, "hotspots")
    if "item" not in replay.telemetry.columns:
        raise InputError("hotspots needs the items' names, and the operations have no item column")
    col, daily, summary = pl.col, _daily(replay), replay.summary
    items = daily.group_by(ITEM).agg(pl.sum("cu_seconds", "in_trouble"))
    items = items.join(cost_changes(daily), on=ITEM, how="left").join(
        new_heavy_items(daily), on=ITEM, how="left"
    )
    is_marked = col("changed_day").is_not_null() | col("new_day").is_not_null()
    # An item can only save what it had a part in, so the likeliest are replayed first.
    items = items.sort(
        ~(is_marked & (col("in_trouble") > 0)), -col("in_trouble"), -col("cu_seconds"), *ITEM
    )
    by_use = summary.select(
        pl.sum_horizontal(
            "throttled_minutes",
            "overage_cu_hours",
            "pause_cu_hours",
            "on_demand_cu_hours",
            "debt_cu_hours",
            "resizes",
        ).sum()
    ).item()
    count = (
        int(
            np.clip(
                _REPLAYED_ROWS // max(int(summary["operations"].sum()), 1),
                _FEWEST_REPLAYS,
                most_replays,
            )
        )
        if by_use
        else 0
    )
    figures = [
        col("throttled_minutes").sum(),
        pl.when(col("monthly_cost").count() > 0).then(col("monthly_cost").sum()),
    ]
    minutes, cost = summary.select(figures).row(0)
    saved: list[tuple[float | None, float | None]] = []
    for number, (workspace, item) in enumerate(items.select(ITEM).iter_rows()):
        if number >= count or item == UNNAMED:
            saved.append((None, None) if by_use else (0, None if cost is None else 0))
            continue
        progress(f"Replaying item {number + 1} of {min(count, items.height)} at half its cost")
        left_minutes, left_cost = (
            replay.sweep([_halved(replay, workspace, item)]).select(figures).row(0)
        )
        saved.append((minutes - left_minutes, None if cost is None else cost - left_cost))
    zone = getattr(shown_zone(), "key", "UTC")
    times = {
        f"{name}_at": col(f"{name}_day")
        .cast(pl.Date)
        .cast(pl.Datetime("us"))
        .dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        .dt.convert_time_zone("UTC")
        for name in ("changed", "new")
    }
    items = items.hstack(
        pl.DataFrame(saved, dict.fromkeys(_ITEM_COLUMNS[1:3], pl.Float64), orient="row")
    ).with_columns(**times)
    items = items.sort(
        -col("throttled_minutes_saved"),
        -col("monthly_saving").round(6),
        -col("cu_seconds"),
        *ITEM,
        nulls_last=True,
    ).select(*ITEM, *_ITEM_COLUMNS)
    notes = (
        [f"Only the {count} items with the largest part in the trouble were replayed."]
        if 0 < count < items.height
        else []
    )
    currency = replay.scenario.prices.currency
    return Hotspots(
        " ".join(_sentences(replay, items, minutes, currency)),
        items,
        currency,
        [*notes, *replay.notes],
    )


def _sentences(replay: Replay, items: pl.DataFrame, minutes: float, currency: str) -> Iterator[str]:
    def name(row: dict[str, Any]) -> str:
        return str(
            row["item"] if row["workspace"] == UNNAMED else f"{row['item']} in {row['workspace']}"
        )

    top = items.row(0, named=True)
    gains = (
        [f"{duration(top['throttled_minutes_saved'])} of the {duration(minutes)} of throttling"]
        if (top["throttled_minutes_saved"] or 0) > 0
        else []
    )
    gains += (
        [f"{money(top['monthly_saving'], currency, 0)} a month"]
        if (top["monthly_saving"] or 0) >= 0.5
        else []
    )
    if gains:
        yield f"Fix {name(top)} first: at half its cost, it would save {listed(gains)}."
    else:
        yield f"On {setup_name(replay)}, halving one item would save no throttling and no money."
    changed = items.drop_nulls("cost_factor").sort(
        -pl.col("cu_seconds") * (1 - 1 / pl.col("cost_factor")).abs()
    )
    for row in changed.head(3).to_dicts():
        yield (
            f"Since {moment(row['changed_at'])[:10]}, an operation of {name(row)} costs "
            f"{row['cost_factor']:.2g} times what it did."
        )
    for row in items.drop_nulls("new_at").head(2).to_dicts():
        yield f"{name(row)} is new since {moment(row['new_at'])[:10]}, and heavy."
