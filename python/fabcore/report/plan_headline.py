"""The top of a plan's report: a short title, and a few figures."""

from collections.abc import Iterator
from functools import partial

from fabcore.analysis.plan import Advice, answer_of
from fabcore.analysis.replay import period
from fabcore.report.headlines import Headline, Tile, Tone, overall
from fabcore.wording import counted, listed, money, percent


def plan_headline(advice: Advice) -> Headline:
    span = period(overall(advice.tenant.unthrottled))
    return Headline(
        "Capacity plan", span, *_title(advice), answer_of(advice), [*_tiles(advice)], []
    )


def _title(advice: Advice) -> tuple[str, Tone]:
    sizes = listed([part.best.sku for part in advice.parts.values()], 4)
    if advice.best is None:
        return "No setup meets the goal", "bad"
    if advice.at_least:
        return f"At least {sizes}", "unsure"
    return "Keep today's setup" if advice.keeps_today else sizes, "good"


def _tiles(advice: Advice) -> Iterator[Tile]:
    amount = partial(money, currency=advice.currency, decimals=0)
    if advice.chosen and advice.chosen.costs:
        cost, low, high = map(amount, advice.chosen.costs.values())
        spread = f"9 times in 10, {low} to {high}" if low != high else "a fixed price"
        yield Tile("A month" + ", at least" * advice.at_least, cost, spread)
    if advice.at_least:
        return
    if advice.today and (saving := advice.monthly_saving) is not None:
        label = "Saving a month" if round(saving) >= 0 else "Extra cost a month"
        yield Tile(label, amount(abs(saving)), f"against {amount(advice.today.monthly_cost)} today")
    if advice.confidence_pct is not None:
        weeks = f"of meeting the goal for {counted(advice.weeks, 'week')}"
        yield Tile("How sure", percent(advice.confidence_pct), weeks)
