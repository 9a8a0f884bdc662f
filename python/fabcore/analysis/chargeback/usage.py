"""Usage by name: from operations, or from daily totals, which say who worked but not when."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timezone, tzinfo
from typing import NamedTuple

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis.arguments import require_operations
from fabcore.analysis.attribution import named
from fabcore.analysis.chargeback.splitting import CHARGES
from fabcore.billing import Billed, hourly_cu
from fabcore.dates import Span
from fabcore.errors import InputError
from fabcore.scenario import F_CONTROLS, RECORDED, CapacityState, Scenario, check_names
from fabcore.telemetry import APP_DAYS, UNNAMED_CAPACITY, Recorded, Telemetry
from fabcore.timepoints import DAY_MICROS, HOUR_MICROS, TIMEPOINT_MICROS, micros_of
from fabcore.wording import Caveat, Weight, shown_zone

_NOTES = {
    "rejected_unpaid": "The replay rejects {rejected:# operation}, which nobody pays for. To "
    "charge for all that really ran, replay as recorded.",
    "totals_one_rate": "Totals show no overage, pauses or on-demand billing, so all usage has one "
    "rate, and each day is billed whole.",
    "totals_undated": "Totals without dates are taken to cover the app's {days} days.",
    "not_billable": "{cu_seconds:,.0f} CU-seconds are not billable and cost nothing.",
    "idle_unknown": "Without a SKU, idle capacity is unknown, and only an invoice gives a cost. A "
    "series that does not cover all the days cannot give it.",
    "silence": "There are no totals{names:on} for {minutes:duration} from {since}: that time is "
    "{treated}.",
    "overused": "More was used than the SKU gives{names:on}. Check the SKU, or give the invoice.",
}


class Usage(NamedTuple):
    """What ran. `sums` takes names and periods, and gives `AMOUNTS` per capacity, name and period.

    `billed` is each capacity over all its data. Those that are `unsized` have no known SKU.
    """

    sums: Callable[[Sequence[str], Sequence[Span]], pl.DataFrame]
    columns: Sequence[str]
    billed: Mapping[str, Billed]
    zone: tzinfo
    caveats: list[Caveat]
    unsized: Sequence[str] = ()
    is_dated: bool = True


def _note(code: str, weight: Weight = Weight.NOTE, **values: object) -> Caveat:
    return Caveat(code, _NOTES[code], weight, **values)


def _series_span(recorded: Recorded, name: str) -> list[int]:
    """Return the start and end of a capacity's series, or nothing."""
    times = recorded.series[name]["timepoint"] if name in recorded.series else pl.Series()
    return [micros_of(times[0]), micros_of(times[-1]) + TIMEPOINT_MICROS] if len(times) else []


def usage_of(replay: Replay, has_invoice: bool, as_recorded: bool | None) -> Usage:
    """Return the usage. A real bill is by default for the work that really ran."""
    if replay.telemetry.totals.height and not replay.telemetry.has_operations:
        return _usage_of_totals(replay)
    is_real = has_invoice or bool(replay.telemetry.billed) or replay.scenario.sku == RECORDED
    replay = replay.under(replay.scenario, is_real if as_recorded is None else as_recorded)
    replay.telemetry.require_replayable()
    require_operations(replay, "chargeback")

    def sums(names: Sequence[str], periods: Sequence[Span]) -> pl.DataFrame:
        hours = {name: pl.col(name.replace("hours", "seconds")) / 3600 for name in CHARGES}
        return replay.sums(names, periods, shares=True).with_columns(**hours)

    billed = {name: each.billed for name, each in replay.capacities.items()}
    billed = {name: _as_invoiced(replay, name) for name in billed} if has_invoice else billed
    caveats = list(replay.caveats)
    if not replay.as_recorded and (rejected := int(replay.summary["rejected"].sum())):
        caveats.insert(0, _note("rejected_unpaid", Weight.WARNING, rejected=rejected))
    return Usage(sums, replay.telemetry.columns, billed, shown_zone(), caveats)


def _as_invoiced(replay: Replay, name: str) -> Billed:
    """Return a capacity for as long as it is known to have been there, with work or not."""
    own, recorded = replay.capacities[name], replay.recorded
    pauses = recorded.pauses(name)
    edges = [*own.span_micros, *(event.timepoint * TIMEPOINT_MICROS for event in pauses)]
    edges += _series_span(recorded, name)
    if pauses and pauses[-1].paused:
        edges += [last for _, last in replay.spans_micros.values()]
    if (span := (min(edges), max(edges))) == own.span_micros:
        return own.billed
    states = recorded.states(own.scenario, name, span, keep_pauses=True)
    return own.billed._replace(span_micros=span, states=states)


def _edited(rows: pl.DataFrame, telemetry: Telemetry, scenario: Scenario) -> pl.DataFrame:
    """Return the totals with the scenario's growth and edits. Refuse what needs times of day."""
    setups, workload = (scenario, *scenario.capacities.values()), scenario.workload
    timed = {k: any(getattr(own, k, None) for own in setups) for k in (*F_CONTROLS, "placement")}
    timed |= {f"workload.{k}": getattr(workload, k) for k in ("merge_capacities", "additions")}
    timed["workload.edits"] = any(edit.shift_hours for edit in workload.edits)
    for key in filter(timed.get, timed):
        raise InputError("this needs operations, and the input holds only totals", parameter=key)

    def has_name(column: str, typed: str, key: str) -> pl.Expr:
        known = {*rows[column].drop_nulls().unique()}
        meant = [name for name in known if name.lower() == typed.strip().lower()]
        if column in ("capacity", "workspace", "item"):
            meant += telemetry.names(column).meant_by(typed)
        check_names([] if meant else [typed], known, key, column)
        return named(column).is_in(meant)

    factor = pl.lit(1 + workload.growth_pct / 100)
    billable = pl.col("billable").fill_null(True)
    for typed in workload.without_workspaces:
        factor *= ~has_name("workspace", typed, "workload.without_workspaces")
    for number, edit in enumerate(workload.edits):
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


def _usage_of_totals(replay: Replay) -> Usage:
    """Return the usage, whose days are the app's own."""
    telemetry, scenario, recorded, col = replay.telemetry, replay.scenario, replay.recorded, pl.col
    micros = col("date").cast(pl.Int64) * DAY_MICROS
    rows = telemetry.merged.totals.with_columns(named("capacity", UNNAMED_CAPACITY), micros=micros)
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
        since, until = _series_span(recorded, name) or span
        is_covered = since <= span[0] + HOUR_MICROS and until >= span[1] - HOUR_MICROS
        is_listed = "sku" in recorded.listed(name) | recorded.billed(name)
        if own.sku == RECORDED and not ((is_covered or is_listed) and recorded.has_sizes(name)):
            billed[name] = Billed(span, [CapacityState(0, skus.F0)])
            unsized.append(name)
            caveats.append(_note("idle_unknown"))
            continue
        states, unbilled_spans = recorded.states(own, name, span, False), []
        for gap in recorded.coverage(name).gaps if is_dated else []:
            unbilled_spans += [] if gap.is_billed else [(micros_of(gap.start), micros_of(gap.end))]
            treated = "billed, its use unknown" if gap.is_billed else "not billed"
            values = {"minutes": gap.days * 1440, "since": gap.start.date(), "treated": treated}
            caveats.append(_note("silence", Weight.WARNING, names=names, **values))
        billed[name] = Billed.of(own, span, states, unbilled_spans)
        if rows.filter(capacity=name)["cu_seconds"].sum() > 3600 * hourly_cu(states, span).sum():
            caveats.append(_note("overused", Weight.WARNING, names=names))

    def sums(names: Sequence[str], periods: Sequence[Span]) -> pl.DataFrame:
        starts = pl.Series([start for start, _ in periods])
        period = starts.search_sorted(rows["micros"].fill_null(0), "right").cast(pl.Int64) - 1
        is_in = pl.any_horizontal(col("micros").is_between(*span, "left") for span in periods)
        own = rows.with_columns(period=period).filter(is_in.fill_null(True))
        own = own.group_by("capacity", "period", *names).agg(pl.sum("cu_seconds"))
        return own.with_columns(**dict.fromkeys(CHARGES, 0.0), served_cu_seconds="cu_seconds")

    return Usage(sums, telemetry.totals.columns, billed, timezone.utc, caveats, unsized, is_dated)
