"""The waits and the ways out, as people read them."""

import math

import polars as pl

from fabcore.analysis.recover.position import SETTLED_MINUTES
from fabcore.analysis.recover.remedies import Row
from fabcore.throttling import STAGES
from fabcore.timepoints import TIMEPOINT_MINUTES
from fabcore.wording import duration, heading, money, worded

_ACTIONS = {
    "wait": "wait",
    "scale_up": "scale up to {sku}",
    "overage": "set overage to {threshold_cu_hours:# CU-hour}",
    "pause": "pause and resume",
    "lift_surge_protection": "switch surge protection off",
    "stop_item": "stop or fix {item}",
    "move_workspace": "move {workspace} to an {sku}",
}
_AGAIN = "With the usual work it would throttle again: fabcore plan finds a setup to stay on."


def wait_text(minutes: float | None) -> str:
    if minutes == math.inf:
        return f"over {duration(SETTLED_MINUTES)}"
    return "" if minutes is None else "none" if minutes == 0 else duration(minutes)


def action(row: Row) -> str:
    """Return a row of `options` as something to do."""
    if row["option"] == "move_workspace" and not row["sku"]:
        return "move a workspace"
    licences = ", with {licences:# Pro licence}" if row["licences"] else ""
    return worded(_ACTIONS[row["option"]] + licences, **row)


def idle_wait(stages: pl.DataFrame, stage_now: str, wait_minutes: float) -> str:
    """Return what happens with no new work, as the end of a sentence."""
    whole = wait_text(wait_minutes)
    coming = stages.filter(pl.col("wait_minutes") > 0, pl.col("stage").is_in(STAGES))
    if coming.is_empty():
        return f"background work is rejected for {whole}"
    stage, minutes = coming.select("stage", "wait_minutes").row(-1)
    worst = heading(stage).lower()
    if stage != stage_now:
        return f"usage that is already committed brings {worst}, and all throttling ends in {whole}"
    if minutes < wait_minutes:
        return f"{worst} ends in {wait_text(minutes)} and all throttling in {whole}"
    return f"it clears in {whole}"


def remedy(ways: pl.DataFrame, aim: str, currency: str) -> str:
    """Return the cheapest setting that reaches the aim, and the best of the other ways."""
    wait = pl.col("wait_minutes")
    is_setting = ~pl.col("option").is_in(["wait", "stop_item", "move_workspace"])
    at_once = ways.filter(is_setting, wait <= TIMEPOINT_MINUTES)
    text = f"No setting would {aim}."
    for row in at_once.sort("cost", nulls_last=True, maintain_order=True)[:1].to_dicts():
        risk = ", which can cancel running jobs" if row["cancels_jobs"] else ""
        keep = f" for {wait_text(row['keep_minutes'])}" if row["option"] == "scale_up" else ""
        cost = "an unknown cost" if row["cost"] is None else money(row["cost"], currency)
        text = f"The cheapest way to {aim} is to {action(row)}{keep}, at {cost}{risk}."
        if row["keep_minutes"] == math.inf:
            text = f"To {aim}, {action(row)}{risk}. {_AGAIN}"
    is_cause = pl.col("option") == "stop_item"
    # The first of the ways is to wait.
    others = ways.filter(wait < wait.first(), is_cause | at_once.is_empty())
    for row in others.sort(~is_cause, wait)[:1].to_dicts():
        left = row["wait_minutes"]
        gain = f"cut it to {wait_text(left)}" if left else f"{aim} at its source"
        text += f" To {gain}, {action(row)}."
    return text
