"""The tables of a plan."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.steps import Step, steps_of
from fabcore.answers import Table
from fabcore.wording import percent

_MOST_ROWS = 200
_SO_FAR = {
    "delayed": "Delayed so far",
    "rejected": "Rejected so far",
    "throttled_minutes": "Throttled so far",
}


def tables_of(advice: Advice) -> Iterator[Table]:
    """Yield what to buy, the steps, the setups that were tried, and the best one's figures."""
    yield _capacities(advice)
    steps = pl.DataFrame([*steps_of(advice)], dict.fromkeys(Step._fields, pl.String), orient="row")
    yield Table("steps", steps, Step._fields, "Steps to take", most_rows=_MOST_ROWS, is_list=True)
    yield _options(advice)
    forecast = advice.chosen and advice.chosen.forecast
    yield Table("summary", advice.chosen.replay.summary if advice.chosen else pl.DataFrame())
    yield Table("forecast", forecast.summary if forecast else pl.DataFrame())


def _capacities(advice: Advice) -> Table:
    parts = advice.parts.items()
    rows = [(name, part.today, part.best.label, part.monthly_cost) for name, part in parts]
    if advice.choice and advice.choice.licence_cost:
        rows.append(("Viewer licences", None, "", advice.choice.licence_cost))
    schema = dict.fromkeys(("capacity", "today", "setup"), pl.String) | {"monthly_cost": pl.Float64}
    shown = dict.fromkeys(schema, "") | {"monthly_cost": "A month"}
    return Table(
        "capacities",
        pl.DataFrame(rows, schema, orient="row"),
        shown if advice.has_several else (),
        "What to buy",
        totals=["monthly_cost"],
        most_rows=_MOST_ROWS,
        money_decimals=0,
    )


def _verdict(advice: Advice, option: Mapping[str, Any]) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if advice.weeks:
        return f"met in {percent(option['confidence_pct'])}"
    return ("at least" if advice.at_least else "met") if option["meets_goal"] else "missed"


def _options(advice: Advice) -> Table:
    rows = []
    for option in advice.options.trade_off.iter_rows(named=True):
        if option["is_best"] and advice.chosen:
            option["varied"] = "As advised" if advice.has_several else option["varied"]
            option["expected_monthly_cost"] = advice.chosen.monthly_cost
            option["confidence_pct"] = advice.confidence_pct
        rows.append(option | {"goal": _verdict(advice, option) + ", best" * option["is_best"]})
    return Table(
        "options",
        advice.options.table,
        {"varied": "Setup", "goal": "", "expected_monthly_cost": "A month", **_SO_FAR},
        "What more or less money buys, each with its best reservation",
        view=pl.DataFrame(rows, {**advice.options.table.schema, "goal": pl.String}),
        most_rows=_MOST_ROWS,
        money_decimals=0,
    )
