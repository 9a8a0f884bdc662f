"""What a reader should grasp in ten seconds: one line, and a few figures."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from fabcore._ledger import Replay, combined
from fabcore._util import Aside, counted, duration, listed, money, number, percent, weightiest
from fabcore.analysis import Advice, keeps_today, plan_answer, replay_answer
from fabcore.report.rows import Row, period
from fabcore.scenario import RECORDED
from fabcore.throttling import GAUGES

Tone = Literal["good", "unsure", "bad"]
_LACKS = {
    "rejected_work_missing": "Work that the real capacity rejected is missing, so the real need may"
    " be larger.",
    "operations_incomplete": "The operations hold only part of the recorded work, so the real need"
    " may be larger.",
    "no_gauges": "The telemetry has no gauges, so there may be more throttling than this shows.",
}


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


class Headline(NamedTuple):
    kind: str
    period: str
    title: str
    tone: Tone
    answer: str
    tiles: list[Tile]
    caveats: list[str]


def overall(replay: Replay) -> Row:
    """The summary over all capacities."""
    return combined(replay.summary.with_columns(number=0), "number").row(0, named=True)


def replay_headline(replay: Replay) -> Headline:
    total = overall(replay)
    episodes = replay.episodes.filter(cause="throttling").height
    where = ", over all capacities" if len(replay.capacities) > 1 else ""
    throttled = duration(total["throttled_minutes"])
    tiles = [Tile("Throttled", throttled, f"in {counted(episodes, 'episode')}{where}")]
    if total["operations"] is None:
        gauge = max(GAUGES, key=lambda each: total[f"peak_{each.column}"])
        peak = percent(total[f"peak_{gauge.column}"])
        tiles.append(Tile("Highest gauge", peak, f"{gauge.label}; throttling starts above 100%"))
    else:
        tiles += [_share(total, "delayed"), _share(total, "rejected")]
    tiles.append(_cost(total, total["at_least"]))
    title, tone = _outcome(replay, total)
    caveats = _series_caveats(replay)
    return Headline(
        "Capacity replay", period(total), title, tone, replay_answer(replay), tiles, caveats
    )


def _series_caveats(replay: Replay) -> list[str]:
    return [sentence for lack, sentence in _LACKS.items() if lack in replay.lacks]


def _outcome(replay: Replay, total: Row) -> tuple[str, Tone]:
    rejected = int(replay.summary["rejected"].sum())
    lost = f"{counted(rejected, 'operation')} rejected"
    if total["throttled_minutes"]:
        throttled = f"Throttled for {duration(total['throttled_minutes'])}"
        if (count := replay.summary.height) > 1:
            hit = (replay.summary["throttled_minutes"] > 0).sum()
            throttled = f"{hit:,} of {count:,} capacities throttled"
        return (f"{throttled}, with {lost}" if rejected else throttled), "bad"
    if rejected:
        return f"No throttling, but {lost}", "unsure"
    if replay.lacks:
        return "Throttling cannot be ruled out", "unsure"
    if total["overage_cu_hours"]:
        return "No throttling, because overage paid for the peaks", "good"
    return "No throttling", "good"


def _share(total: Row, outcome: str) -> Tile:
    count, operations = total[outcome], total["operations"]
    share_pct = 100 * count / operations if count else 0
    share = "under 0.1%" if 0 < share_pct < 0.1 else percent(share_pct, 1 if count else 0)
    detail = f"{share} of {counted(operations, 'operation')}"
    return Tile(outcome.capitalize(), number(count), detail)


def _days(summary: Row) -> str:
    """Over several capacities, the period can be longer than the `days` of any."""
    return duration((summary["end"] - summary["start"]).total_seconds() / 60)


def _cost(total: Row, at_least: bool) -> Tile:
    cost, monthly, currency = total["total_cost"], total["monthly_cost"], total["currency"]
    if cost is None:
        return Tile("Cost", "Unknown", "only F SKUs have a list price")
    details = [] if monthly is None else [f"{money(monthly, currency)} a month"]

    label = f"Cost for {_days(total)}{', at least' if at_least else ''}"
    return Tile(label, money(cost, currency), ", ".join(details))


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
