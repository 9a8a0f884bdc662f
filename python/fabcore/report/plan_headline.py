"""The top of a plan's report: a short title, and a few figures."""

from collections.abc import Iterator
from functools import partial

from fabcore.analysis.plan import Advice, answer_of, risks_of
from fabcore.analysis.replay import period
from fabcore.report.headlines import Headline, Tile, Tone, overall
from fabcore.wording import counted, listed, money, percent

_RISKS = 3


def plan_headline(advice: Advice) -> Headline:
    span = period(overall(advice.tenant.unthrottled))
    answer = answer_of(advice, has_flags=False)
    risks = [each.sentence for each in risks_of(advice)[:_RISKS]]
    span = "a first size" if advice.question.is_new else f"from the data of {span}"
    return Headline("Capacity plan", span, *_title(advice), answer, [*_tiles(advice)], risks)


def _title(advice: Advice) -> tuple[str, Tone]:
    sizes = listed([part.best.sku for part in advice.parts.values()], 4)
    if advice.best is None:
        return "No setup meets the goal", "bad"
    if advice.at_least:
        return f"At least {sizes}", "unsure"
    if advice.keeps_today:
        return "Keep today's setup", "good"
    reserved_cu = sum(each.cu for each in advice.budget.purchases) if advice.budget else 0
    reserve = f", and reserve {reserved_cu:,} CU" if reserved_cu else ""
    return f"{'Keep' if advice.is_today else 'Run'} {sizes}{reserve}", "good"


def _tiles(advice: Advice) -> Iterator[Tile]:
    amount = partial(money, currency=advice.currency, decimals=0)

    def tile(label: str, cost: float, low: float, high: float) -> Tile:
        spread = f"9 times in 10, {amount(low)} to {amount(high)}"
        is_fixed = amount(low) == amount(high)
        return Tile(
            label + ", at least" * advice.at_least, amount(cost), "" if is_fixed else spread
        )

    if advice.chosen and advice.chosen.costs:
        yield tile("A month", *advice.chosen.costs.values())
    if advice.budget and advice.budget.table.height:
        yield tile(
            "The next 12 months", advice.budget.table["cost"].sum(), *advice.budget.year_range
        )
    if advice.at_least:
        return
    if (saving := advice.monthly_saving) is not None:
        label = "Saving a month" if round(saving) >= 0 else "Extra cost a month"
        yield Tile(
            label, amount(abs(saving)), f"against {amount(advice.baseline.monthly_cost)} today"
        )
    if advice.confidence_pct is not None:
        weeks = f"of meeting the goal for {counted(advice.weeks, 'week')}"
        yield Tile("How sure", percent(advice.confidence_pct), weeks)
