"""A replay's answer in a few sentences."""

from typing import TYPE_CHECKING

import polars as pl

from fabcore._util.wording import counted, duration, listed, money, percent
from fabcore.scenario import RECORDED
from fabcore.throttling import GAUGES

if TYPE_CHECKING:
    from fabcore.result import Result


def replay_answer(result: "Result") -> str:
    return " ".join(filter(None, (_throttling(result), _turned_away(result), _cost(result))))


def setup(result: "Result") -> str:
    """The scenario's label, with the names of recorded SKUs."""
    label = result.scenario.label
    if result.scenario.sku != RECORDED:
        return label
    names = dict.fromkeys(state.sku.name for job in result.jobs for state in job.states)
    return label.replace("the recorded SKUs", f"the recorded {listed(list(names))}", 1)


def _throttling(result: "Result") -> str:
    summary = result.summary
    opening = f"On {setup(result)}{', as recorded' if result.as_recorded else ''},"
    throttled = summary.filter(pl.col("throttled_minutes") > 0)
    if throttled.is_empty():
        peak = max(max(summary[f"peak_{gauge.column}"]) for gauge in GAUGES)
        who = (
            "the capacity was not"
            if summary.height == 1
            else f"none of {summary.height} capacities was"
        )
        series = [job.commitments for job in result.jobs if job.commitments]
        if missing := {job.missing for job in result.jobs} - {None}:
            what = (
                "the work that the real capacity rejected"
                if "rejected" in missing
                else "most of the series' work"
            )
            return (
                f"{opening} the recorded usage is not throttled, but {what} is missing from it, "
                "so this setup may not be enough."
            )
        if not all(found.has_gauges for found in series):
            return (
                f"{opening} the recorded usage shows no throttling, but without gauges in the "
                "series it cannot be ruled out."
            )
        if summary["overage_cu_hours"].sum():
            return f"{opening} {who} throttled, because overage paid for the peaks."
        return f"{opening} {who} throttled: the highest gauge was {percent(peak)}."
    who = (
        "the capacity was"
        if summary.height == 1
        else f"{throttled.height} of {summary.height} capacities were"
    )
    episodes = result.episodes.filter(pl.col("cause") == "throttling").height
    minutes = duration(float(throttled["throttled_minutes"].sum()))
    return f"{opening} {who} throttled for {minutes} in {counted(episodes, 'episode')}."


def _turned_away(result: "Result") -> str:
    total, delayed, rejected = (
        int(result.summary[name].sum()) for name in ("operations", "delayed", "rejected")
    )
    if not delayed + rejected:
        return ""
    hit = ""
    if rejected and "workspace" in result.telemetry.columns:
        hit = _hardest_hit(result)
    return (
        f"Of {counted(total, 'operation')}, {delayed:,} {'was' if delayed == 1 else 'were'} "
        f"delayed and {rejected:,} rejected{hit}."
    )


def _hardest_hit(result: "Result") -> str:
    weight = pl.col("count").fill_null(1).sum() if "count" in result.telemetry.columns else pl.len()
    counts = pl.concat(
        batch.filter(pl.col("outcome") == "rejected").group_by("workspace").agg(rejected=weight)
        for batch in result.traced(["workspace", "count"])
    )
    totals = counts.drop_nulls().group_by("workspace").sum()
    names = totals.sort("rejected", "workspace", descending=[True, False])["workspace"]
    if names.is_empty():
        return ""
    return f", in {names[0]}" if len(names) == 1 else f", most often in {names[0]}"


def _cost(result: "Result") -> str:
    summary, currency = result.summary, result.scenario.prices.currency
    if summary["total_cost"].has_nulls():
        return "The cost is unknown without a price."
    at_least = "at least " if summary["at_least"].any() else ""
    extras = [
        f"{money(float(summary[column].sum()), currency)} {words}"
        for column, words in (
            ("overage_cost", "of overage"),
            ("pause_cost", "settled at pauses"),
            ("on_demand_cost", "on demand"),
            ("debt_cost", "of leftover debt"),
        )
        if summary[column].sum() >= 0.005
    ]
    period = duration((max(summary["end"]) - min(summary["start"])).total_seconds() / 60)
    return (
        f"It cost {at_least}{money(float(summary['total_cost'].sum()), currency)} for {period}"
        f"{', including ' + listed(extras) if extras else ''}."
    )
