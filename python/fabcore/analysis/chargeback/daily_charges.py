"""The bill by name from daily totals, which say who used a capacity but not when."""

import math
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from fabcore import billing
from fabcore._util import duration, listed, number
from fabcore.analysis import arguments, attribution
from fabcore.analysis.arguments import By
from fabcore.analysis.chargeback import splitting
from fabcore.analysis.chargeback.periods import Month, Period, period_of
from fabcore.billing import Span
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, CapacityState, Scenario, capacity_states
from fabcore.telemetry import UNNAMED_CAPACITY, Recorded, Telemetry
from fabcore.timepoints import (
    DAY_MICROS,
    HOUR_MICROS,
    MINUTE_MICROS,
    TIMEPOINT,
    TIMEPOINT_MICROS,
    micros_of,
    time_of,
)

_MATRIX_DAYS = 14
_NEED_OPERATIONS = ("overage", "surge_protection", "workspace_limit", "on_demand", "workload")


def chargeback(
    telemetry: Telemetry, scenario: Scenario, by: By, month: Month, invoice: float | None
) -> tuple[pl.DataFrame, Period | None, list[str]]:
    """Return the table, its period if the totals have dates, and notes."""
    rows = telemetry.totals
    columns = arguments.columns_of(by, rows.columns)
    splitting.check_invoice(invoice)
    for key in _NEED_OPERATIONS:
        if getattr(scenario, key) != getattr(Scenario(RECORDED), key):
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
    chosen = period_of(month, list(spans.values()))
    rows = rows.filter(pl.col("day").is_between(*chosen.counted, closed="left").fill_null(True))
    if "billable" in rows.columns:
        if unbilled := rows.filter(~pl.col("billable"))["cu_seconds"].sum():
            notes.append(f"{number(float(unbilled))} CU-seconds are not billable and cost nothing.")
        rows = rows.filter(pl.col("billable").fill_null(True))
    keys = list(dict.fromkeys(["capacity", *columns]))
    usage = (
        rows.with_columns(map(attribution.named, keys))
        .group_by(keys)
        .agg(pl.col("cu_seconds").sum())
    )
    usage = usage.with_columns(
        *(pl.lit(0.0).alias(name) for name in splitting.CHARGES), served_cu_seconds="cu_seconds"
    )

    histories = _histories(telemetry, scenario, spans)
    used = dict.fromkeys(spans, 0.0) | dict(
        usage.group_by("capacity").agg(pl.sum("cu_seconds")).rows()
    )
    if histories is None:
        price = math.nan if invoice is None else splitting.ANY_PRICE
        running = [billing.Running(price, u / 3600, 0, 0, price * u / 3600) for u in used.values()]
        if telemetry.series.height:
            notes.append("The series does not cover all the days, so it cannot give their SKU.")
        notes.append(
            "Without a SKU, idle capacity is unknown, "
            + ("and so is the cost." if invoice is None else "so the invoice is split by usage.")
        )
    else:
        billed = [
            billing.Billed(chosen.clip(span), states, silences[name])
            for (name, span), states in zip(spans.items(), histories, strict=True)
        ]
        notes[:0] = [
            f"There are no totals for {duration((until - since) / MINUTE_MICROS)} from"
            f" {time_of(since // TIMEPOINT_MICROS):%Y-%m-%d}: that time is"
            + (" not billed." if (since, until) in each.unbilled else " billed, its use unknown.")
            for each in billed
            for since, until in each.silences
        ]
        running = billing.running_costs(billed, scenario.prices)
        if invoice is not None and not all(each.cu_hour_price > 0 for each in running):
            running = billing.running_costs(billed, splitting.with_any_price(scenario.prices))
        notes.append("Each day from the first to the last is billed whole.")
        over = [
            n for n, r in zip(spans, running, strict=True) if used[n] / 3600 > r.capacity_cu_hours
        ]
        if over:
            where = f" on {listed(over)}" if len(spans) > 1 else ""
            notes.append(
                f"More was used than the SKU gives{where}. "
                "Check the SKU, or give the invoice, which holds any overage."
            )
    table = splitting.split(usage, dict(zip(spans, running, strict=True)), columns, invoice)
    if histories is None:
        table = table.filter(~pl.col("idle")).with_columns(
            capacity_cu_seconds=pl.lit(None, pl.Float64)
        )
    return table, None if undated else chosen, notes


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


def _histories(
    telemetry: Telemetry, scenario: Scenario, spans: dict[str, Span]
) -> list[Sequence[CapacityState]] | None:
    """Each capacity's SKUs and pauses. A series tells them only if it covers all the days."""
    if scenario.sku != RECORDED:
        return [capacity_states(scenario, span) for span in spans.values()]
    recorded = Recorded(telemetry)
    for name, (first, last) in spans.items():
        if name not in recorded.series:
            return None
        times = recorded.series[name]["timepoint"]
        since, until = micros_of(times[0]), micros_of(times[-1] + TIMEPOINT)
        if since > first + HOUR_MICROS or until < last - HOUR_MICROS:
            return None
    return [recorded.states(scenario, name, span, keep_pauses=True) for name, span in spans.items()]
