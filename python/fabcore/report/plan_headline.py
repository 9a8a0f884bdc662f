"""What the reader of a plan should grasp in ten seconds."""

from collections.abc import Sequence
from functools import partial

from fabcore.analysis.plan import Advice, keeps_today, plan_answer
from fabcore.analysis.replay import period
from fabcore.report.headlines import Headline, Tile, Tone, overall
from fabcore.scenario import RECORDED
from fabcore.wording import Aside, counted, listed, money, percent, weightiest


def plan_headline(plan: Advice, notes: Sequence[str]) -> Headline:
    tiles, amount = [], partial(money, currency=plan.currency, decimals=0)
    least = ", at least" if plan.at_least else ""
    if plan.costs:
        monthly, low, high = plan.costs.values()
        spread = (
            f"9 times in 10, {amount(low)} to {amount(high)}"
            if amount(low) != amount(high)
            else "as on these days"
        )
        today = plan.today_monthly_cost
        tiles.append(Tile(f"A month{least}", amount(monthly), spread))
        tiles.append(
            Tile(
                f"A year at that rate{least}",
                amount(12 * monthly),
                "" if today is None else f"against {amount(12 * today)} today",
            )
        )
        if today is not None and not plan.at_least:
            tiles.append(
                Tile(
                    "Saving a month" if today - monthly > -0.5 else "Extra cost a month",
                    amount(abs(today - monthly)),
                    f"against {amount(today)} today",
                )
            )
    if plan.confidence_pct is not None and not plan.at_least:
        tiles.append(
            Tile(
                "How sure",
                percent(plan.confidence_pct),
                f"of likely futures, over {counted(plan.horizon_weeks, 'week')}",
            )
        )
    title, tone = _advice(plan)
    span = period(overall(plan.tenant.unthrottled)) if plan.tenant else "daily totals"
    weighty = [note for note in weightiest(notes) if not isinstance(note, Aside)]
    return Headline("Capacity plan", span, title, tone, plan_answer(plan), tiles, weighty)


def _advice(plan: Advice) -> tuple[str, Tone]:
    """Return a title that names the purchase and the goal."""
    if plan.best is None:
        return "No setup meets the goal", "bad"
    setups = [part.best for part in plan.by_capacity.values()] or [plan.best]
    sizes = listed(
        [
            name
            for each in setups
            for name in (
                [each.sku]
                if each.sku != RECORDED
                else [str(own.sku) for own in each.capacities.values()]
            )
        ],
        4,
    )
    if plan.at_least:
        return f"At least {sizes} for {plan.goal}", "unsure"
    if keeps_today(plan):
        return f"Keep today's setup for {plan.goal}", "good"
    extras = [
        words
        for words, key in (
            ("overage", "overage"),
            ("on-demand billing", "on_demand"),
            ("a schedule", "schedule"),
            ("autoscale", "autoscale"),
        )
        if any(getattr(each, key) for each in setups)
    ]
    extras += ["a reservation"] if plan.best.prices.reserved_cu else []
    return f"{sizes}{f' with {listed(extras)}' if extras else ''}, for {plan.goal}", "good"
