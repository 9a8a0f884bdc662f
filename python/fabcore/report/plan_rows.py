"""The tables of a plan and of a forecast, as rows of text."""

from collections.abc import Callable
from functools import partial

from fabcore._util import moment, money, number, percent
from fabcore.analysis import Advice, Forecast, Hotspots, chance_text, purchase
from fabcore.report.rows import Row, Table, figures


def _verdict(plan: Advice, option: Row) -> str:
    if option["limit"]:
        return "needs a fact" if option["limit"] == "unknown" else f"no: {option['limit']}"
    if plan.horizon_weeks:
        held = plan.confidence_pct if option["is_best"] else option["confidence_pct"]
        return f"met in {percent(held)}"
    return ("at least" if plan.at_least else "met") if option["meets_goal"] else "missed"


def trade_off_table(plan: Advice) -> Table:
    rows = []
    for option in plan.trade_off.iter_rows(named=True):
        cost = plan.monthly_cost if option["is_best"] else None
        name = "As advised" if option["is_best"] and plan.by_capacity else option["varied"]
        chosen = ", best" if option["is_best"] else ""
        rows.append(
            [
                name,
                _verdict(plan, option) + chosen,
                money(option["expected_monthly_cost"] if cost is None else cost, plan.currency, 0),
                *figures(option)[1:],
            ]
        )
    title = "What more or less money buys, each with its best reservation"
    return Table(
        title,
        ["Setup", "Goal", "A month", "Delayed so far", "Rejected so far", "Throttled so far"],
        rows,
        text_columns=2,
    )


def purchases_table(plan: Advice) -> Table:
    """Return a row per capacity and for the licences, and the total."""
    costs = [
        (name, part.today or "", purchase(part.best), part.monthly_cost)
        for name, part in plan.by_capacity.items()
    ]
    if costs and plan.choice:
        costs += (
            [("Viewer licences", "", "", plan.choice.licence_cost)]
            if plan.choice.licence_cost
            else []
        )
        reserved = (
            f"with {plan.choice.reserved_cu:,} CU reserved" if plan.choice.reserved_cu else ""
        )
        costs.append(("Total", "", reserved, plan.monthly_cost))
    return Table(
        "What to buy",
        ["Capacity", "Today", "Setup", "A month"],
        [[*texts, money(cost, plan.currency, 0)] for *texts, cost in costs],
        text_columns=3,
    )


def _between(row: Row, name: str, shown: Callable[[float | None], str]) -> str:
    return " to ".join(dict.fromkeys(shown(row[f"{name}_{end}"]) for end in ("low", "high")))


def forecast_table(forecast: Forecast) -> Table:
    """Return a row per week, or with several capacities a row for each."""
    amount = partial(money, currency=forecast.currency, decimals=0)
    if forecast.summary.height > 1:
        rows = [
            [
                row["capacity"],
                row["sku"],
                percent(row["growth_pct_per_month"]),
                chance_text(row["throttling_probability"]),
                moment(row["outgrown_at"])[:10] if row["outgrown_at"] else "",
                amount(row["monthly_cost"]),
                _between(row, "monthly_cost", amount),
            ]
            for row in forecast.summary.to_dicts()
        ]
        return Table(
            "",
            [
                "Capacity",
                "SKU",
                "Growth a month",
                "Chance of throttling",
                "Outgrown by",
                "A month",
                "90% range",
            ],
            rows,
            text_columns=2,
        )
    rows = [
        [
            moment(row["week"])[:10],
            number(row["cu_hours"]),
            _between(row, "cu_hours", number),
            chance_text(row["throttling_probability"]),
            amount(row["cost"]),
            _between(row, "cost", amount),
        ]
        for row in forecast.weeks.to_dicts()
    ]
    return Table(
        "",
        ["Week from", "CU-hours", "90% range", "Chance of throttling", "Cost", "90% range"],
        rows,
    )


def hotspots_table(found: Hotspots, most: int) -> Table:
    def change(row: Row) -> str:
        if row["cost_factor"]:
            return f"{row['cost_factor']:.2g}x since {moment(row['changed_at'])[:10]}"
        return f"new since {moment(row['new_at'])[:10]}" if row["new_at"] else ""

    rows = [
        [
            row["item"],
            row["workspace"],
            change(row),
            number(row["cu_seconds"]),
            number(row["throttled_minutes_saved"]),
            money(row["monthly_saving"], found.currency, 0),
        ]
        for row in found.items.head(most).to_dicts()
    ]
    return Table(
        "If each cost half",
        ["Item", "Workspace", "Change", "CU-seconds", "Minutes saved", "Saved a month"],
        rows,
        text_columns=3,
    )
