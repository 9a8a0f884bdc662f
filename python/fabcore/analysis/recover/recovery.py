"""Which capacity needs a way out, its wait for each stage, and the ways to cut that short."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import msgspec
import polars as pl

from fabcore import billing, limits, skus, throttling
from fabcore._ledger import Replay
from fabcore.analysis import arguments
from fabcore.analysis.incident import (
    LOOKAHEAD_TIMEPOINTS,
    STATE,
    SURGE_PROTECTION,
    Ahead,
    Lookout,
    Situation,
    Standing,
    cause_of,
    known_from_readings,
    up_to,
)
from fabcore.analysis.recover.answer import Recovery, note
from fabcore.analysis.recover.position import Expected, Position, position_of
from fabcore.analysis.recover.remedies import SCHEMA, Remedies, Row
from fabcore.errors import InputError, suggestion
from fabcore.scenario import RECORDED, Prices, Scenario, capacity_states
from fabcore.throttling import GAUGES
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    HOUR_TIMEPOINTS,
    TIME,
    TIMEPOINT_MICROS,
    TIMEPOINT_MINUTES,
    TIMEPOINT_SECONDS,
    time_of,
)
from fabcore.wording import Caveat

_MINUTE = timedelta(minutes=1)
_STAGE_SCHEMA = {
    "stage": pl.String(),
    **dict.fromkeys(("gauge_pct", "minimum_minutes", "wait_minutes"), pl.Float64()),
    **{f"busy_wait_minutes{end}": pl.Float64() for end in ("", "_low", "_high")},
    "clears_at": TIME,
}
# The busiest workspace is that of the hours by which today is judged, not of the last spike.
_BUSIEST_TIMEPOINTS = 4 * HOUR_TIMEPOINTS
_NO_DATA = "got {typed}, where there is no data; it runs from {first} to {last}"
_NO_SKU = "gauge readings need one, such as {--scenario}"


def recovery_from_gauges(gauges_pct: Sequence[float], scenario: Scenario) -> Recovery:
    """Return the way out from three readings."""
    if scenario.sku == RECORDED:
        raise InputError(_NO_SKU, "sku_needed", parameter="sku", scenario="F64")
    known, caveats = known_from_readings(gauges_pct, skus.sku(scenario.sku))
    micros = known.timepoint * TIMEPOINT_MICROS
    state = capacity_states(scenario.replace(changes=(), schedule=()), (micros, micros))[0]
    standing = Standing(scenario, state, known)
    position = Position("gauges", standing, standing.outlook())
    remedies = Remedies(position, Expected(), scenario.prices)
    options = list(remedies.pause_alone())
    if position.idle.ahead().wait_minutes():
        options = [*remedies.of_the_capacity(), remedies.move()]
    return _recovery(position, Expected(), options, scenario.prices, caveats)


def recovery_of(
    replay: Replay,
    at: datetime | str | None,
    capacity: str | None,
    workspace: str | None,
    present: datetime,
) -> Recovery:
    """Return the way out for the capacity furthest from recovery, or likeliest to throttle."""
    asked = None if at is None else arguments.timepoint_at(at)
    past = replay.only(arguments.chosen_capacities(replay, capacity))
    past = past if asked is None else up_to(past, asked)
    lookouts = [Lookout(past, name) for name in past.capacities]
    ends = {each: each.paused_or_end for each in lookouts}
    if asked is not None:
        ends = {each: asked for each in lookouts if each.first <= asked <= each.end}
    if not ends:
        first = time_of(min(each.first for each in lookouts))
        last = time_of(max(each.end for each in lookouts))
        raise InputError(_NO_DATA, "no_data_then", parameter="at", typed=at, first=first, last=last)
    # Data that ends early has had the time since to recover.
    latest = max(ends.values())
    waits = {each: each.idle_minutes(end) for each, end in ends.items()}
    left = {e: max(waits[e] - (latest - end) * TIMEPOINT_MINUTES, 0) for e, end in ends.items()}
    fresh = [each for each, end in ends.items() if latest - end < LOOKAHEAD_TIMEPOINTS]
    if any(left.values()):
        chosen = max(ends, key=lambda each: (left[each], ends[each]))
    else:
        chosen = max(fresh, key=lambda each: (each.situation(ends[each]).probability, ends[each]))
    others = {
        "also_throttled": [each.name for each in ends if left[each] and each is not chosen],
        "cleared_since": [e.name for e in ends if waits[e] and not left[e] and e is not chosen],
    }
    own = recovery_at(replay, chosen, ends[chosen], chosen.situation(ends[chosen]), workspace)
    assert own.data_end is not None
    caveats = [note(code, names=names) for code, names in others.items() if names]
    return replace(
        own,
        age_minutes=(present - own.data_end) / _MINUTE,
        caveats=[*caveats, *own.caveats, *replay.telemetry.caveats],
        _is_named=len(replay.spans_micros) > 1,
    )


def recovery_at(
    replay: Replay,
    lookout: Lookout,
    now: int,
    situation: Situation,
    workspace: str | None = None,
    ahead: int = LOOKAHEAD_TIMEPOINTS,
) -> Recovery:
    """Return one capacity's way out of throttling that holds, is likely, or has only just ended."""
    is_at_risk = situation.state == "at_risk"
    last_throttled = lookout.last_throttled(now)
    position = position_of(lookout, now, ahead * (is_at_risk or last_throttled is not None))
    expected = Expected() if situation.state == "paused" else position.expected()
    own = lookout.capacity.scenario
    reserved_cu = replay.scenario.prices.reserved_on(time_of(now).date(), own.region)
    prices = msgspec.structs.replace(own.prices, reserved_cu=reserved_cu, reservations=())
    remedies = Remedies(position, expected, prices)
    is_due = position.ahead and expected.usual and expected.usual.ahead().wait_minutes()
    needs_a_way = bool(is_due or position.idle.ahead().wait_minutes())
    cause = cause_of(lookout, now) if needs_a_way or is_at_risk or last_throttled else None
    to_move = _to_move(position, expected, workspace) if needs_a_way or workspace else ()
    options = list(remedies.pause_alone())
    if needs_a_way:
        options = [*remedies.of_the_capacity(), remedies.move(*to_move)]
        if cause and cause.item:
            options.append(remedies.stop(cause.item, cause.workspace))
    caveats = [note("gauges_lacking")] * ("no_gauges" in lookout.capacity.lacks)
    if position.standing.overage_billed_cu_seconds and not position.standing.state.overage_cu_hours:
        caveats.append(note("overage_spent"))
    if position.source == "operations" and lookout.capacity.states[-1].timepoint > now:
        caveats.append(note("changes_left_out"))
    return replace(
        _recovery(position, expected, options, prices, caveats),
        capacity=lookout.name,
        situation=situation,
        cause=cause,
        last_throttled=None if last_throttled is None else time_of(last_throttled + 1),
    )


def _to_move(
    position: Position, expected: Expected, typed: str | None
) -> tuple[str | None, int | None]:
    """Return the workspace that was asked for or is busiest, and its viewers if they are known."""
    replay = position.operations
    if not (replay and expected.daily_cu_seconds and "workspace" in replay.telemetry.columns):
        if typed is None:
            return None, None
        problem = "a move needs 24 hours or more of operations with workspaces"
        raise InputError(problem, parameter="workspace")
    end = position.idle.now + 1
    edges = [each * TIMEPOINT_MICROS for each in (0, end - _BUSIEST_TIMEPOINTS, end)]
    by = [name for name in ("workspace", "kind", "user") if name in replay.telemetry.columns]
    sums = replay.sums(by, [(edges[0], edges[1]), (edges[1], edges[2])]).drop_nulls("workspace")
    of_late = (pl.col("cu_seconds") - pl.col("on_demand_cu_seconds")) * pl.col("period")
    totals = sums.group_by("workspace").agg(of_late.sum()).sort(-pl.col("cu_seconds"), "workspace")
    names = totals["workspace"].to_list()
    meant = names if typed is None else replay.telemetry.names("workspace").meant_by(typed)
    name = next((each for each in meant if each in names), None)
    if typed is not None and name is None:
        problem = f'"{typed}" has no recent work on this capacity.{suggestion(typed, names)}'
        raise InputError(problem, parameter="workspace")
    viewing = sums.filter(pl.col("workspace") == pl.lit(name, pl.String), kind="interactive")
    users = viewing.get_column("user", default=pl.Series([None] * viewing.height))
    return name, None if users.has_nulls() else users.n_unique()


def _recovery(
    position: Position,
    expected: Expected,
    options: list[Row],
    prices: Prices,
    caveats: list[Caveat],
) -> Recovery:
    idle = position.idle.ahead()
    state = position.standing.state
    start = None if position.end is None else time_of(position.idle.now)
    busy = [each.ahead() for each in expected.futures]
    usual_load_pct = None
    if expected.daily_cu_seconds is not None and state.sku.cu:
        daily_budget = state.sku.cu * DAY_TIMEPOINTS * TIMEPOINT_SECONDS
        usual_load_pct = 100 * expected.daily_cu_seconds / daily_budget
    stage = idle.rows.select(STATE).item(0, 0) if idle.rows.height else "none"
    caveats = [*caveats, *_assumptions(position, idle, usual_load_pct)]
    if options and options[0]["option"] == "wait":
        caveats += _about_options(position, options, prices)
    return Recovery(
        sku=state.sku.name,
        stage=stage,
        wait_minutes=idle.wait_minutes(),
        busy_waits_minutes=[each.wait_minutes() for each in busy],
        start=start,
        data_end=None if position.end is None else time_of(position.end),
        usual_load_pct=usual_load_pct,
        currency=prices.currency,
        stages=_stages(idle, busy, start),
        options=pl.DataFrame(options, SCHEMA),
        caveats=caveats,
        situation=Situation("healthy" if stage == "none" else stage),
        _overage_cu_hours=float(idle.rows["overage_cu_seconds"].sum()) / 3600,
    )


def _stages(idle: Ahead, busy: Sequence[Ahead], start: datetime | None) -> pl.DataFrame:
    """Return a row per stage, and one for surge protection if it turns work away."""
    gauges = {gauge.stage: gauge for gauge in GAUGES}
    if any(each.stage_minutes(SURGE_PROTECTION) for each in (idle, *busy)):
        gauges[SURGE_PROTECTION] = GAUGES[-1]
    rows = []
    for stage, gauge in gauges.items():
        gauge_pct = idle.rows[gauge.column][0] if idle.rows.height else 0.0
        minimum = throttling.minimum_recovery(gauge.stage, min(gauge_pct, 1e9)) / _MINUTE
        wait = idle.stage_minutes(stage)
        clears_at = None
        if start and 0 < wait < (limits.LATEST - start) / _MINUTE:
            clears_at = start + wait * _MINUTE
        waits = sorted(each.stage_minutes(stage) for each in busy)
        spread = [waits[len(waits) // 2], waits[0], waits[-1]] if waits else [None] * 3
        rows.append(
            (stage, gauge_pct, minimum if stage == gauge.stage else None, wait, *spread, clears_at)
        )
    return pl.DataFrame(rows, _STAGE_SCHEMA, orient="row")


def _assumptions(position: Position, idle: Ahead, usual_load_pct: float | None) -> Iterator[Caveat]:
    if minutes := idle.stage_minutes(SURGE_PROTECTION):
        yield note("surge_protection", minutes=minutes)
    if usual_load_pct is not None:
        yield note("work_expected", load_pct=usual_load_pct)
    elif position.source == "operations":
        yield note("cold_start")


def _about_options(position: Position, options: list[Row], prices: Prices) -> Iterator[Caveat]:
    sku = position.standing.state.sku
    price = billing.cu_hour_price(sku, prices)
    conditions = {
        "no_new_work": options[0]["busy_wait_minutes"] is None,
        "committed_early": position.source != "operations",
        "carryforward_unknown": position.source == "gauges",
        "unprotected": any(row["option"] == "lift_surge_protection" for row in options),
        "not_by_the_minute": not sku.can_pause,
        "move_licences": sku.cu >= billing.LICENCE_CU,
        "pause_stops_work": sku.can_pause,
        "needs_quota": sku.can_pause,
        "debt_stays": True,
        "price_unknown": math.isnan(price) and sku.can_pause,
        "extra_costs": not math.isnan(price) and sku.can_pause,
    }
    values: dict[str, Row] = {"not_by_the_minute": {"sku": sku.name}}
    values["extra_costs"] = {"price": price, "currency": prices.currency}
    return (note(code, **values.get(code, {})) for code, holds in conditions.items() if holds)
