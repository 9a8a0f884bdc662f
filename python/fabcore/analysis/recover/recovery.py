"""How do I get out? The wait for each stage, and the ways to cut it short."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

import msgspec
import polars as pl

from fabcore import billing, limits, throttling
from fabcore._ledger import Replay
from fabcore.analysis.recover import position, remedies
from fabcore.analysis.recover.outlook import SETTLED_TIMEPOINTS, Ahead
from fabcore.analysis.recover.position import Position
from fabcore.errors import InputError
from fabcore.scenario import Prices, Scenario
from fabcore.throttling import GAUGES, STAGES
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    TIME,
    TIMEPOINT_MINUTES,
    TIMEPOINT_SECONDS,
    in_utc,
    time_of,
)
from fabcore.wording import counted, duration, heading, moment, money, percent, share, shown_zone

_MINUTE = timedelta(minutes=1)
_STAGE_SCHEMA = {
    "stage": pl.String(),
    **dict.fromkeys(("gauge_pct", "minimum_minutes", "wait_minutes"), pl.Float64()),
    **{f"busy_wait_minutes{end}": pl.Float64() for end in ("", "_low", "_high")},
    "clears_at": TIME,
}


@dataclass(frozen=True)
class Recovery:
    """One capacity's way out. Waits count from `start`: the data's end, or the throttling's start.

    `stages` has a row per stage, with Microsoft's minimum beside the ledger's wait. `options` has
    a row per way out, or only a pause if nothing is throttled. `wait_minutes` is with no new work,
    and `busy_` figures are with the work expected: null where unknown, infinite for no end.
    """

    answer: str
    capacity: str | None
    sku: str
    stage: str
    wait_minutes: float
    busy_wait_minutes: float | None
    start: datetime | None
    data_end: datetime | None
    age_minutes: float | None
    usual_load_pct: float | None
    currency: str
    stages: pl.DataFrame
    options: pl.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return f"<fabcore.Recovery: {self.answer}>"


def recovery_from_gauges(
    gauges_pct: Sequence[float], scenario: Scenario, *of_telemetry: object
) -> Recovery:
    """Return the way out from three readings. `of_telemetry` are `at`, `capacity`, `workspace`."""
    for name, value in zip(("at", "capacity", "workspace"), of_telemetry, strict=True):
        if value is not None:
            raise InputError(f"{name}: this needs telemetry, not gauge readings")
    return _recovery(position.position_from_gauges(gauges_pct, scenario), scenario, None, False, [])


def recovery_of(
    replay: Replay,
    at: datetime | str | None,
    capacity: str | None,
    workspace: str | None,
    now: datetime | None,
) -> Recovery:
    found = position.position_from_replay(replay, at, capacity, workspace)
    present = datetime.now(timezone.utc) if now is None else in_utc(now)
    notes = list(replay.telemetry.notes)
    own = replay.scenario_of(found.capacity or "")
    held = msgspec.structs.replace(replay.scenario.prices, cu_hour=own.prices.cu_hour)
    return _recovery(
        found, replay.scenario.replace(prices=held), present, len(replay.capacities) > 1, notes
    )


def _recovery(
    found: Position, scenario: Scenario, present: datetime | None, is_named: bool, notes: list[str]
) -> Recovery:
    idle, sku = found.idle.ahead(), found.state.sku
    start, end = (
        None if found.end is None else time_of(t or 0) for t in (found.idle.now, found.end)
    )
    stages = _stages(idle, [each.ahead() for each in found.futures], start)
    wait_minutes = idle.wait_minutes()
    options = (remedies.options if wait_minutes else remedies.pause_option)(found, scenario.prices)
    usual_load_pct = None
    if found.daily_cu_seconds is not None and sku.cu:
        usual_load_pct = (
            100 * found.daily_cu_seconds / (sku.cu * DAY_TIMEPOINTS * TIMEPOINT_SECONDS)
        )
    stage = idle.rows["stage"][0] if idle.rows.height else "none"
    age_minutes = None if end is None or present is None else (present - end) / _MINUTE
    currency = scenario.prices.currency

    who = f"{found.capacity} ({sku.name})" if is_named else f"the {sku.name}"
    sentences = [_standing(found, who, stage, stages, idle)]
    if wait_minutes:
        sentences += [_waits(stage, stages), remedy_text(options, sku.name, currency)]
    elif options["cost"].count():
        sentences.append(f"A pause now would bill {money(options['cost'][0], currency)} at once.")
    if age_minutes is not None:
        sentences.append(_age(age_minutes, wait_minutes))
    notes = [*found.notes, *_assumptions(found, idle, usual_load_pct), *notes]
    if wait_minutes:
        notes += _about_options(found, scenario.prices)
    return Recovery(
        answer=" ".join(filter(None, sentences)),
        capacity=found.capacity,
        sku=sku.name,
        stage=stage,
        wait_minutes=wait_minutes,
        busy_wait_minutes=stages["busy_wait_minutes"][0],
        start=start,
        data_end=end,
        age_minutes=age_minutes,
        usual_load_pct=usual_load_pct,
        currency=currency,
        stages=stages,
        options=options,
        notes=notes,
    )


def _stages(idle: Ahead, busy: Sequence[Ahead], start: datetime | None) -> pl.DataFrame:
    rows = []
    for gauge in GAUGES:
        gauge_pct = idle.rows[gauge.column][0] if idle.rows.height else 0.0
        minimum = throttling.minimum_recovery(gauge.stage, min(gauge_pct, 1e9)) / _MINUTE
        wait = idle.wait_minutes(gauge.stage)
        clears_at = None
        if start and 0 < wait < (limits.LATEST - start) / _MINUTE:
            clears_at = start + wait * _MINUTE
        waits = sorted(each.wait_minutes(gauge.stage) for each in busy)
        spread = [waits[len(waits) // 2], waits[0], waits[-1]] if waits else [None] * 3
        rows.append((gauge.stage, gauge_pct, minimum, wait, *spread, clears_at))
    return pl.DataFrame(rows, _STAGE_SCHEMA, orient="row")


def wait_text(minutes: float | None) -> str:
    """A wait as people read it.

    >>> wait_text(0), wait_text(90), wait_text(math.inf)
    ('none', '1 h 30 min', 'over 6 days')
    """
    if minutes == math.inf:
        return f"over {duration(SETTLED_TIMEPOINTS * TIMEPOINT_MINUTES)}"
    return "none" if minutes == 0 else duration(minutes)


def option_text(row: dict[str, Any]) -> str:
    """A row of `options` as something to do."""
    if row["option"] == "scale_up":
        return f"scale up to {row['sku']}"
    if row["option"] == "overage":
        return f"set overage to {counted(row['threshold_cu_hours'], 'CU-hour')}"
    if row["option"] == "move_workspace":
        return f"move {row['workspace']} to an {row['sku']}" if row["sku"] else "move a workspace"
    return "pause and resume" if row["option"] == "pause" else "wait"


def _standing(found: Position, who: str, stage: str, stages: pl.DataFrame, idle: Ahead) -> str:
    when = "At these readings"
    if found.end is not None:
        when = f"At {moment(time_of(found.end))} {shown_zone()}"
    if found.state.paused:
        return f"{when} {who} is paused, so it owes nothing."
    if stage == "none":
        if hours := idle.rows["overage_cu_seconds"].sum() / 3600:
            return f"{when} {who} is not throttled, because overage will pay {hours:,.1f} CU-hours."
        highest = share(max(stages["gauge_pct"]))
        if not idle.wait_minutes():
            return f"{when} {who} is not throttled: its highest gauge is {highest}."
        return f"{when} {who} is not throttled yet."
    gauge_pct = stages.filter(stage=stage)["gauge_pct"].item()
    what = (
        f"{heading(stage).lower()}, with its {throttling.gauge(stage).label} gauge at "
        # Throttling starts above 100, so the gauge must not read 100.
        f"{percent(gauge_pct) if round(gauge_pct) > 100 else 'just over 100%'}"
    )
    if found.end not in (None, found.idle.now):
        since = moment(time_of(found.idle.now))
        return f"From {since} {shown_zone()}, work that has already started puts {who} in {what}."
    return f"{when} {who} is in {what}."


def _waits(stage: str, stages: pl.DataFrame) -> str:
    delay, rejection, _ = stages.to_dicts()
    worst = stages.filter(pl.col("wait_minutes") > 0).row(-1, named=True)
    text = f"it clears in {wait_text(delay['wait_minutes'])}"
    if rejection["wait_minutes"] and worst["wait_minutes"] < delay["wait_minutes"]:
        text = (
            f"{heading(worst['stage']).lower()} ends in {wait_text(worst['wait_minutes'])} "
            f"and all throttling in {wait_text(delay['wait_minutes'])}"
        )
    if STAGES.index(worst["stage"]) > STAGES.index(stage):
        text = f"usage that is already committed brings {heading(worst['stage']).lower()}"
        text += f", and all throttling ends in {wait_text(delay['wait_minutes'])}"
    busy = delay["busy_wait_minutes"]
    if busy is None:
        return f"With no new work, {text}."
    low, high = (wait_text(delay[f"busy_wait_minutes_{end}"]) for end in ("low", "high"))
    spread = "" if low == high else f" (from {low} to {high})"
    return (
        f"With the work expected, throttling lasts {wait_text(busy)}{spread}. With no new work, "
        f"{text}."
    )


def remedy_text(options: pl.DataFrame, sku: str, currency: str, aim: str = "end it at once") -> str:
    """Return the cheapest remedy that lasts, as a sentence, or nothing."""
    if (found := remedies.cheapest_lasting(options)) is None:
        return ""
    row, prefix = found
    keep, cost = row[f"{prefix}keep_minutes"], row[f"{prefix}cost"]
    if cost is None:
        # The size that clears a debt at once is often far above what the usual work needs.
        after = (
            f" With the usual work the {sku} alone would throttle again: fabcore plan finds a"
            " setup to stay on."
        )
        return f"To {aim}, {option_text(row)}.{after if keep == math.inf else ''}"
    lasting = f" for {wait_text(keep)}" if row["option"] == "scale_up" and keep else ""
    return (
        f"The cheapest way to {aim} is to {option_text(row)}{lasting}, at {money(cost, currency)}."
    )


def _age(minutes: float, wait_minutes: float) -> str:
    if minutes < -TIMEPOINT_MINUTES:
        return f"The data ends {duration(-minutes)} in the future: check its time zone."
    stale = ""
    if 0 < wait_minutes < minutes:
        stale = ", longer than the wait: read the gauges before you act"
    return f"The data is {duration(max(minutes, 0))} old{stale}."


def _assumptions(found: Position, idle: Ahead, usual_load_pct: float | None) -> Iterator[str]:
    if surge := idle.timepoints_while(pl.col("surge_protection")):
        lasts = wait_text(surge * TIMEPOINT_MINUTES)
        yield f"Surge protection turns background work away for {lasts}."
    if found.source == "operations" and usual_load_pct is None:
        yield "Work from before the input is unknown, so with under a day of data waits read low."
    if usual_load_pct is not None:
        yield (
            "The work expected is that of the same hours on comparable days, scaled to how today "
            "is "
            f"going: {percent(usual_load_pct)} of the SKU over the next day."
        )


def _about_options(found: Position, prices: Prices) -> Iterator[str]:
    if found.busy is None:
        yield "These figures assume no new work. Whatever is still admitted adds to the wait."
    if found.source != "operations":
        yield "Gauges do not say when committed usage comes, so it is taken to come early."
    if found.source == "gauges":
        yield "Gauges do not say how much is carryforward, so overage may cost less."
    if found.state.sku.can_pause:
        yield "A pause bills all committed usage, stops running work and takes content offline."
    else:
        yield "This SKU can neither pause nor use overage."
    yield "A workspace that moves is free at once, but its debt and smoothed usage stay behind."
    price = billing.cu_hour_price(found.state.sku, prices)
    if math.isnan(price):
        yield "Only F SKUs have a list price. Give one to see the costs."
    else:
        yield f"Costs come on top of the usual bill, at {price:g} {prices.currency} per CU-hour."
