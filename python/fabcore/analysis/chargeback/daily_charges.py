"""The bill by name from daily totals, which say who used a capacity but not when."""

from collections.abc import Sequence
from datetime import timezone
from itertools import pairwise

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis import attribution
from fabcore.analysis.chargeback import splitting
from fabcore.analysis.chargeback.periods import Month, period_of
from fabcore.analysis.chargeback.splitting import Usage
from fabcore.billing import Span
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, CapacityState, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY, Recorded
from fabcore.timepoints import (
    DAY_MICROS,
    HOUR_MICROS,
    MINUTE_MICROS,
    TIMEPOINT,
    TIMEPOINT_MICROS,
    micros_of,
    time_of,
)
from fabcore.wording import duration, listed, number

_MATRIX_DAYS = 14
_NEED_OPERATIONS = (
    "overage",
    "surge_protection",
    "workspace_limit",
    "on_demand",
    "workload",
    "autoscale",
    "placement",
)


def usage_of_totals(replay: Replay, by: Sequence[str], month: Month) -> Usage:
    """Return what each name used in a month, whose days are the app's own."""
    telemetry, scenario, rows = replay.telemetry, replay.scenario, replay.telemetry.totals
    for key in _NEED_OPERATIONS:
        own = (getattr(each, key, None) for each in scenario.capacities.values())
        if getattr(scenario, key) != getattr(Scenario(RECORDED), key) or any(own):
            raise InputError(f"{key}: this needs operations, and the input holds only totals")
    notes = [
        *telemetry.notes,
        "Totals do not show overage, pauses or on-demand billing, so all usage has one rate.",
    ]
    undated = rows["date"].has_nulls()
    if undated and month is not None:
        raise InputError("month: the totals have no dates; use FUAM's or the Chargeback app's")
    if undated:
        notes.append(f"Totals without dates are taken to cover the app's {_MATRIX_DAYS} days.")

    has_names = "capacity" in rows.columns
    rows = rows.with_columns(
        capacity=attribution.named("capacity", UNNAMED_CAPACITY)
        if has_names
        else pl.lit(UNNAMED_CAPACITY),
        day=pl.col("date").cast(pl.Int64) * DAY_MICROS,
    )
    spans, silences = _spans(rows), _silences(rows)
    chosen = period_of(month, list(spans.values()), timezone.utc)
    rows = rows.filter(pl.col("day").is_between(*chosen.counted, closed="left").fill_null(True))
    if "billable" in rows.columns:
        if unbilled := rows.filter(~pl.col("billable"))["cu_seconds"].sum():
            notes.append(f"{number(float(unbilled))} CU-seconds are not billable and cost nothing.")
        rows = rows.filter(pl.col("billable").fill_null(True))
    keys = list(dict.fromkeys(["capacity", *by]))
    usage = (
        rows.with_columns(map(attribution.named, keys))
        .group_by(keys)
        .agg(pl.col("cu_seconds").sum())
    )
    usage = usage.with_columns(
        *(pl.lit(0.0).alias(name) for name in splitting.CHARGES), served_cu_seconds="cu_seconds"
    )

    own_scenarios = replay.own_scenarios(spans)
    billed: dict[str, billing.Billed | None] = {}
    for name, span in spans.items():
        setup = own_scenarios.get(name, scenario)
        states = _states(replay.recorded, setup, name, span)
        billed[name] = (
            billing.Billed(chosen.clip(span), states, silences[name], setup.prices.cu_hour)
            if states
            else None
        )
    sized = {name: each for name, each in billed.items() if each}
    if len(sized) < len(billed):
        if telemetry.series.height:
            notes.append("The series does not cover all the days, so it cannot give their SKU.")
        notes.append("Without a SKU, idle capacity is unknown, and only an invoice gives a cost.")
    if sized:
        notes[:0] = [
            f"There are no totals for {duration((until - since) / MINUTE_MICROS)} from"
            f" {time_of(since // TIMEPOINT_MICROS):%Y-%m-%d}: that time is"
            + (" not billed." if (since, until) in each.unbilled else " billed, its use unknown.")
            for each in sized.values()
            for since, until in each.silences
        ]
        notes.append("Each day from the first to the last is billed whole.")
        used = dict(usage.group_by("capacity").agg(pl.sum("cu_seconds") / 3600).rows())
        running = zip(
            sized, billing.running_costs(list(sized.values()), scenario.prices), strict=True
        )
        if over := [name for name, own in running if used.get(name, 0) > own.capacity_cu_hours]:
            where = f" on {listed(over)}" if len(spans) > 1 else ""
            notes.append(
                f"More was used than the SKU gives{where}. "
                "Check the SKU, or give the invoice, which holds any overage."
            )
    return Usage(usage, billed, None if undated else chosen, notes)


def _silences(rows: pl.DataFrame) -> dict[str, list[Span]]:
    days = rows.group_by("capacity").agg(pl.col("day").drop_nulls().unique().sort()).rows()
    return {
        name: [(a + DAY_MICROS, b) for a, b in pairwise(own) if b - a > billing.SILENT_FROM_MICROS]
        for name, own in days
    }


def _spans(rows: pl.DataFrame) -> dict[str, Span]:
    day = pl.col("day")
    days = rows.group_by("capacity").agg(first=day.min(), last=day.max() + DAY_MICROS)
    last = pl.col("last").fill_null(pl.col("last").max()).fill_null(_MATRIX_DAYS * DAY_MICROS)
    first = pl.col("first").fill_null(last - _MATRIX_DAYS * DAY_MICROS)
    found = days.sort("capacity").select("capacity", first, last)
    return {name: (first, last) for name, first, last in found.rows()}


def _states(
    recorded: Recorded, scenario: Scenario, name: str, span: Span
) -> Sequence[CapacityState]:
    """Return a capacity's SKUs and pauses. A series tells them only if it covers all the days."""
    if scenario.sku == RECORDED:
        if name not in recorded.series:
            return []
        times = recorded.series[name]["timepoint"]
        since, until = micros_of(times[0]), micros_of(times[-1] + TIMEPOINT)
        if since > span[0] + HOUR_MICROS or until < span[1] - HOUR_MICROS:
            return []
    return recorded.states(scenario, name, span, keep_pauses=False)
