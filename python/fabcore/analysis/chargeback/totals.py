"""Usage by name from daily totals, which say who used a capacity but not when."""

from collections.abc import Sequence
from datetime import timezone
from functools import partial

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis.attribution import named
from fabcore.analysis.chargeback.splitting import CHARGES, Usage
from fabcore.billing import Billed, hourly_cu
from fabcore.dates import Span
from fabcore.errors import InputError
from fabcore.scenario import F_CONTROLS, RECORDED, CapacityState, Scenario, check_names
from fabcore.telemetry import APP_DAYS, UNNAMED_CAPACITY, Recorded, Telemetry
from fabcore.timepoints import DAY_MICROS, HOUR_MICROS, TIMEPOINT, micros_of
from fabcore.wording import Caveat, Weight

_NOTES = {
    "totals_one_rate": "Totals show no overage, pauses or on-demand billing, so all usage has one "
    "rate, and each day is billed whole.",
    "totals_undated": "Totals without dates are taken to cover the app's {days} days.",
    "not_billable": "{cu_seconds:,.0f} CU-seconds are not billable and cost nothing.",
    "series_too_short": "The series does not cover all the days, so it cannot give their SKU.",
    "idle_unknown": "Without a SKU, idle capacity is unknown, and only an invoice gives a cost.",
    "silence": "There are no totals{names:on} for {minutes:duration} from {since}: that time is "
    "{treated}.",
    "overused": "More was used than the SKU gives{names:on}. Check the SKU, or give the invoice.",
}


def _note(code: str, weight: Weight = Weight.NOTE, **values: object) -> Caveat:
    return Caveat(code, _NOTES[code], weight, **values)


def _refuse_timed_keys(scenario: Scenario) -> None:
    setups = (scenario, *scenario.capacities.values())
    workload = scenario.workload
    used = {key: any(getattr(own, key) for own in setups) for key in F_CONTROLS}
    used["placement"] = bool(scenario.placement)
    used["workload.merge_capacities"] = workload.merge_capacities
    used["workload.additions"] = bool(workload.additions)
    used["workload.edits"] = any(edit.shift_hours for edit in workload.edits)
    for key in filter(used.get, used):
        raise InputError("this needs operations, and the input holds only totals", parameter=key)


def _edited(rows: pl.DataFrame, telemetry: Telemetry, scenario: Scenario) -> pl.DataFrame:
    """Return the totals with the scenario's growth and edits."""

    def has_name(column: str, typed: str, key: str) -> pl.Expr:
        known = {*rows[column].drop_nulls().unique()} if column in rows.columns else set()
        meant = [name for name in known if name.lower() == typed.strip().lower()]
        if column in ("capacity", "workspace", "item"):
            meant += telemetry.names(column).meant_by(typed)
        check_names([] if meant else [typed], known, key, column)
        return named(column).is_in(meant)

    factor = pl.lit(1 + scenario.workload.growth_pct / 100)
    billable = pl.coalesce(pl.col("^billable$"), True)
    for typed in scenario.workload.without_workspaces:
        factor *= ~has_name("workspace", typed, "workload.without_workspaces")
    for number, edit in enumerate(scenario.workload.edits):
        key = f"workload.edits[{number}]"
        if (edit.start or edit.end) and rows["date"].has_nulls():
            raise InputError("it has dates, and the totals have none", parameter=key)
        chosen = pl.col("micros").fill_null(0).is_between(*edit.span_micros(timezone.utc), "left")
        for column, typed in edit.chosen_by.items():
            chosen &= has_name(column, typed, f"{key}.{column}")
        for own in (edit.cost_factor, edit.runs_factor):
            factor *= pl.when(chosen).then(1.0 if own is None else own).otherwise(1.0)
        if edit.billable is not None:
            billable = pl.when(chosen).then(edit.billable).otherwise(billable)
    return rows.with_columns(pl.col("cu_seconds") * factor, billable=billable)


def usage_of_totals(replay: Replay) -> Usage:
    """Return the usage, whose days are the app's own."""
    telemetry, scenario, col = replay.telemetry, replay.scenario, pl.col
    _refuse_timed_keys(scenario)
    rows = telemetry.totals.with_columns(
        capacity=pl.coalesce(col("^capacity$").cast(pl.String), pl.lit(UNNAMED_CAPACITY)),
        micros=col("date").cast(pl.Int64) * DAY_MICROS,
    )
    is_dated = not rows["date"].has_nulls()
    caveats = [*telemetry.caveats, _note("totals_one_rate")]
    caveats += [] if is_dated else [_note("totals_undated", days=APP_DAYS)]
    days = rows.group_by("capacity").agg(first=pl.min("micros"), last=pl.max("micros") + DAY_MICROS)
    end = max(days["last"].fill_null(APP_DAYS * DAY_MICROS))
    rows = _edited(rows, telemetry, scenario)
    if unbilled := rows.filter(~col("billable"))["cu_seconds"].sum():
        caveats.append(_note("not_billable", cu_seconds=unbilled))
    rows = rows.filter("billable")
    own_scenarios, billed, unsized = replay.own_scenarios(days["capacity"].to_list()), {}, []
    for name, first, last in days.sort("capacity").rows():
        span = (end - APP_DAYS * DAY_MICROS, end) if first is None else (first, last)
        own, names = own_scenarios.get(name, scenario), [name] * (days.height > 1)
        if own.sku == RECORDED and (why := _why_unsized(replay.recorded, name, span)):
            billed[name] = Billed(span, [CapacityState(0, skus.F0)])
            unsized.append(name)
            caveats += map(_note, why)
            continue
        states, unbilled_spans = replay.recorded.states(own, name, span, False), []
        for gap in replay.recorded.coverage(name).gaps if is_dated else []:
            unbilled_spans += [] if gap.is_billed else [(micros_of(gap.start), micros_of(gap.end))]
            treated = "billed, its use unknown" if gap.is_billed else "not billed"
            values = {"minutes": gap.days * 1440, "since": gap.start.date(), "treated": treated}
            caveats.append(_note("silence", Weight.WARNING, names=names, **values))
        billed[name] = Billed.of(own, span, states, unbilled_spans)
        if rows.filter(capacity=name)["cu_seconds"].sum() > 3600 * hourly_cu(states, span).sum():
            caveats.append(_note("overused", Weight.WARNING, names=names))
    sums, columns = partial(_sums, rows), telemetry.totals.columns
    return Usage(sums, columns, billed, timezone.utc, caveats, unsized, is_dated)


def _why_unsized(recorded: Recorded, name: str, span: Span) -> list[str]:
    """Return the codes of the notes. A series tells the SKU only if it covers all the days."""
    if name not in recorded.series:
        return [] if recorded.has_sizes(name) else ["idle_unknown"]
    times = recorded.series[name]["timepoint"]
    lacks = max(micros_of(times[0]) - span[0], span[1] - micros_of(times[-1] + TIMEPOINT))
    return ["series_too_short", "idle_unknown"] if lacks > HOUR_MICROS else []


def _sums(rows: pl.DataFrame, names: Sequence[str], periods: Sequence[Span]) -> pl.DataFrame:
    parts = [
        rows.filter(pl.col("micros").is_between(*span, closed="left").fill_null(True))
        .group_by("capacity", *names)
        .agg(pl.sum("cu_seconds"), period=pl.lit(number))
        for number, span in enumerate(periods)
    ]
    nothing = dict.fromkeys(CHARGES, pl.lit(0.0))
    return pl.concat(parts).with_columns(**nothing, served_cu_seconds="cu_seconds")
