"""A replay's answer in a few sentences."""

import polars as pl

from fabcore._ledger import Replay
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import GAUGES
from fabcore.wording import counted, duration, listed, money, percent

_MISSING = "is not throttled, but {} is missing from it, so this setup may not be enough"
_LACKS = {
    "rejected_work_missing": _MISSING.format("the work that the real capacity rejected"),
    "operations_incomplete": _MISSING.format("part of the capacity's work"),
    "no_gauges": "shows no throttling, but without gauges in the series it cannot be ruled out",
}
_OUTCOMES = ["operations", "delayed", "rejected"]
_CHARGES = {"overage_cost": "of overage", "pause_cost": "settled at pauses"}
_CHARGES |= {"on_demand_cost": "on demand", "debt_cost": "of leftover debt"}


def replay_answer(replay: Replay) -> str:
    resizes = int(replay.summary["resizes"].sum())
    is_automatic = any(each.scenario.autoscale for each in replay.capacities.values())
    resized = f"It was resized {counted(resizes, 'time')}." if is_automatic else ""
    omissions = (caveat.sentence for caveat in replay.omissions)
    parts = _throttling(replay), _turned_away(replay), resized, _cost(replay), *omissions
    return " ".join(filter(None, parts))


def setup_name(replay: Replay) -> str:
    """Return the scenario's label, with the names of recorded SKUs."""
    label = replay.scenario.label
    if replay.scenario.sku != RECORDED:
        return label
    names = dict.fromkeys(s.sku.name for each in replay.capacities.values() for s in each.states)
    return label.replace(Scenario(RECORDED).label, f"the recorded {listed(list(names))}", 1)


def _throttling(replay: Replay) -> str:
    summary = replay.summary
    name = "these setups" if replay.scenario.own_setups else setup_name(replay)
    opening = f"On {name}{', as recorded' if replay.as_recorded else ''},"
    throttled = summary.filter(pl.col("throttled_minutes") > 0)
    is_one = summary.height == 1
    said = {each.code: each.sentence for each in replay.caveats}
    missed = said.get("recorded_throttling_missed", "")
    if throttled.height:
        several = f"{throttled.height} of {summary.height} capacities were"
        who = "the capacity was" if is_one else several
        episodes = counted(replay.episodes.filter(cause="throttling").height, "episode")
        minutes = duration(float(throttled["throttled_minutes"].sum()))
        return f"{opening} {who} throttled for {minutes} in {episodes}. {missed}".strip()
    if missed:
        return missed
    if lack := next((words for code, words in _LACKS.items() if code in said), None):
        return f"{opening} the recorded usage {lack}."
    who = "the capacity was not" if is_one else f"none of {summary.height} capacities was"
    if summary["overage_cu_hours"].sum():
        return f"{opening} {who} throttled, because overage paid for the peaks."
    peak = max(max(summary[f"peak_{gauge.column}"]) for gauge in GAUGES)
    return f"{opening} {who} throttled{f': the highest gauge was {percent(peak)}' if peak else ''}."


def _turned_away(replay: Replay) -> str:
    total, delayed, rejected = (int(own.sum()) for own in replay.summary[_OUTCOMES])
    if not delayed + rejected:
        return ""
    where = ""
    if rejected and "workspace" in replay.telemetry.columns:
        hit = replay.by_item.group_by("workspace").agg(pl.sum("rejected")).drop_nulls()
        names = hit.filter(pl.col("rejected") > 0).sort(-pl.col("rejected"), "workspace")[:, 0]
        where = f", {'in' if len(names) == 1 else 'most often in'} {names[0]}" if len(names) else ""
    return (
        f"Of {counted(total, 'operation')}, {delayed:,} {'was' if delayed == 1 else 'were'} "
        f"delayed and {rejected:,} rejected{where}."
    )


def _cost(replay: Replay) -> str:
    summary, currency = replay.summary, replay.scenario.prices.currency
    unpriced = summary.filter(pl.col("total_cost").is_null())["capacity"].to_list()
    if (summary := summary.drop_nulls("total_cost")).is_empty():
        return "The cost is unknown without a price."
    at_least = "at least " if summary["at_least"].any() else ""
    charges = ((summary[column].sum(), words) for column, words in _CHARGES.items())
    extras = [f"{money(float(own), currency)} {words}" for own, words in charges if own >= 0.005]
    minutes = (max(summary["end"]) - min(summary["start"])).total_seconds() / 60
    is_cut = any(each.billed.gaps for each in replay.capacities.values())
    period = duration(1440 * max(summary["days"]) if is_cut else minutes)
    return (
        f"It cost {at_least}{money(float(summary['total_cost'].sum()), currency)} for {period}"
        f"{', including ' + listed(extras) if extras else ''}"
        f"{f', without {listed(unpriced)}, whose price is unknown' if unpriced else ''}."
    )
