"""A review's answer, notes and actions, as people read them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fabcore.wording import Caveat, Weight, counted, duration, listed, money, number

_STATES = {"above": "above the plan", "below": "below the plan", "on_track": "on track"}
_WARNINGS = {
    "plan_not_followed": "{capacity} ran as {ran:list}, and the plan has {sku}.",
    "reservation_not_as_planned": "On {day} the bill shows {billed_cu:,} CU reserved, and the plan "
    "has {planned_cu:,}.",
    "no_overage_billed": "The bill has no overage for {capacity}: switch it on, as planned.",
    "not_planned": "The plan has no range for {capacity} on these days, or they are too few.",
    "succeeded": "The plan for {old:list} is taken to cover {new:list} too.",
}
_TEMPLATES = _WARNINGS | {
    "partly_covered": "The data or the bill of {capacity} covers only {days} of the {of} days.",
    "threshold_unknown": "The overage threshold of {capacity} is taken to be ample.",
    "no_bill": "No bill for these days was given. Add Cost Management's export to check it.",
    "use_above_plan": "Plan again: {capacity} used {cu_hours:,.0f} CU-hours, and the plan expected "
    "at most {cu_hours_high:,.0f}.",
    "use_below_plan": "Plan again before the next purchase: {capacity} used {cu_hours:,.0f} "
    "CU-hours, and the plan expected at least {cu_hours_low:,.0f}.",
    "cost_above_plan": "Carry out the plan's steps, or plan again: the cost was "
    "{cost:whole_money}, and the plan expected at most {high:whole_money}.",
    "check_bill": "Check the bill of {capacity}: it is {cost:money} {side} than the replay "
    "explains.",
    "threshold_nearly_out": "Raise the overage threshold of {capacity}, or its size: one day used "
    "{peak:,.0f} of its {threshold:,.0f} CU-hours, and throttling begins when they run out.",
    "reservation_ends": "Plan again for the reservation of {cu:,} CU, whose last day is {end}.",
    "reservation_unused": "Exchange the reservation, or move work to it: {unused_pct:share} of it "
    "lay unused.",
    "contract_ends": "Move {capacity} to an F SKU: the last day of its contract is {end}.",
    "resize": "Resize {capacity} to {sku}. Replayed on it, nothing is throttled, and it costs "
    "about {saving:whole_money} a month less.",
    "work_rejected": "Fix what made {capacity} reject work, which `fabcore explain` names.",
}


def told(code: str, addition: str = "", /, **values: Any) -> Caveat:
    """Return the note or action of a code. `addition` is a template for a further sentence."""
    weight = Weight.WARNING if code in _WARNINGS else Weight.NOTE
    return Caveat(code, f"{_TEMPLATES[code]} {addition}".strip(), weight, **values)


def summary(period: str, rows: pl.DataFrame, actions: Sequence[Caveat], currency: str) -> str:
    """Return the answer for the table of capacities: use, cost, throttling and what is due."""
    used = f"{number(float(rows['cu_hours'].sum()))} CU-hours"
    states = {words: [*rows.filter(state=state)["capacity"]] for state, words in _STATES.items()}
    judged = [f"{listed(n)} {'are' if n[1:] else 'is'} {words}" for words, n in states.items() if n]
    parts = [f"{period}: {'; '.join(judged) or f'{used} were used, with no plan to compare'}"]
    if judged and rows.height == 1:
        low, high = map(number, rows["cu_hours_low", "cu_hours_high"].row(0))
        parts[0] += f", with {used} where the plan expected {low} to {high}"
    billed = rows.drop_nulls("unexplained_cost")
    priced = billed if billed.height else rows.drop_nulls("replayed_cost")
    replayed = money(sum(priced["replayed_cost"]), currency)
    whose = f" for {listed([*priced['capacity']])}" * (priced.height < rows.height)
    if billed.height:
        paid = money(sum(billed["billed_cost"]), currency)
        verdict = "does not add up" if "check_bill" in [a.code for a in actions] else "adds up"
        parts.append(f"The bill of {paid}{whose} {verdict}: the replay gives {replayed}")
    elif priced.height:
        parts.append(f"The replay costs {replayed}{whose}")
    minutes = float(rows["throttled_minutes"].sum())
    parts.append(f"Throttling lasted {duration(minutes)}" if minutes else "Nothing was throttled")
    todo = counted(len(actions), "thing needs", "things need") if actions else "Nothing needs"
    return ". ".join([*parts, f"{todo} doing."])
