"""What a reader should grasp in ten seconds: one line, and a few figures."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fabcore._ledger import Replay, combined
from fabcore._util import counted, duration, money, number, percent
from fabcore.analysis import LEAST_DAYS, Advice, plan_answer, replay_answer
from fabcore.billing import LICENCE_CU
from fabcore.report.rows import Row, period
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
    details += ["before viewer licences"] if total.get("licence_cost") else []
    label = f"Cost for {_days(total)}{', at least' if at_least else ''}"
    return Tile(label, money(cost, currency), ", ".join(details))


def plan_headline(plan: Advice) -> Headline:
    best, today = plan.summary, plan.today
    shown, tiles = best or plan.closest, []
    if shown:
        tiles.append(_cost(shown, plan.at_least))
    if today and plan.saving is not None and not plan.at_least:
        label = "Saving" if plan.saving > -0.005 else "Extra cost"
        amounts = (abs(plan.saving), today["cost_with_licences"])
        saving, before = (money(amount, today["currency"]) for amount in amounts)
        tiles.append(Tile(f"{label} for {_days(today)}", saving, f"against {before} today"))
    if shown:
        tiles.append(_felt(shown, today, plan.hides_demand))
    if not best:
        tiles = [tile._replace(label=f"Closest setup: {tile.label.lower()}") for tile in tiles]
    elif plan.keeps_today and today:
        tiles = [_cost(today, plan.at_least), _felt(today, None, plan.hides_demand)]
    elif not plan.at_least:
        more = "more load still meets the goal" if plan.headroom_pct else "no room for growth"
        tiles.append(Tile("Headroom", percent(plan.headroom_pct), more))
    title, tone = _advice(plan)
    span = period({"start": plan.space.first, "end": plan.space.last})
    return Headline(
        "Capacity plan", span, title, tone, plan_answer(plan), tiles, list(_risks(plan))
    )


def _risks(plan: Advice) -> Iterator[str]:
    """The notes that could turn the decision."""
    yield from _series_caveats(plan.space.unthrottled)
    if plan.space.shortest_days < LEAST_DAYS:
        yield f"This rests on only {duration(plan.space.shortest_days * 1440)} of telemetry."
    if plan.best_replay is None or plan.keeps_today:
        return
    smallest_cu = min(
        state.sku.cu for each in plan.best_replay.capacities.values() for state in each.states
    )
    if smallest_cu < LICENCE_CU and not plan.licences.viewers:
        yield "Below F64, Power BI viewers need licences, which are not in these costs."
    if (long := plan.with_long_windows) and not long["meets_goal"]:
        yield "If Fabric smooths interactive work for longer than assumed, it misses the goal."


def _felt(option: Row, today: Row | None, hides_demand: bool) -> Tile:
    def figure(row: Row) -> str:
        if row["operations"] is None:
            return duration(row["throttled_minutes"])
        return number(row["delayed"] + row["rejected"])

    detail = f"against {figure(today)} today" if today else ""
    label = "Throttled" if option["operations"] is None else "Delayed or rejected"
    return Tile(label, figure(option), "some demand is missing" if hides_demand else detail)


def _advice(plan: Advice) -> tuple[str, Tone]:
    best = plan.summary
    if best is None:
        return "No setup meets the goal", "bad"
    monthly = best["monthly_cost"]
    cost = money(best["total_cost"] if monthly is None else monthly, best["currency"])
    if monthly is not None:
        cost += " a month"
    if best["licence_cost"]:
        cost += " plus licences"
    if plan.at_least:
        return f"Meeting the goal costs at least {cost}", "unsure"
    if plan.keeps_today:
        return "Keep today's setup", "good"
    if change_pct := round(plan.saving_pct or 0):
        cost += f", {percent(abs(change_pct))} {'less' if change_pct > 0 else 'more'} than today"
    return f"The goal can be met for {cost}", "good"
