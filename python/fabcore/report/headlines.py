"""What a reader should grasp in ten seconds: one line, and a few figures."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from fabcore._ledger import Replay, combined
from fabcore.analysis.replay import period, replay_answer
from fabcore.throttling import GAUGES
from fabcore.wording import counted, duration, money, number, percent

Row = Mapping[str, Any]
Tone = Literal["good", "unsure", "bad"]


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


def replay_headline(replay: Replay) -> Headline:
    total = combined(replay.summary.with_columns(number=0), "number").row(0, named=True)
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
    tiles.append(_cost(total))
    title, tone = _outcome(replay, total)
    caveats = [each.sentence for each in replay.caveats if each.code in replay.lacks]
    return Headline(
        "Capacity replay", period(total), title, tone, replay_answer(replay), tiles, caveats
    )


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


def _cost(total: Row) -> Tile:
    cost, monthly, currency = total["total_cost"], total["monthly_cost"], total["currency"]
    if cost is None:
        return Tile("Cost", "Unknown", "only F SKUs have a list price")
    # Over several capacities, the period can be longer than the `days` of any.
    length = duration((total["end"] - total["start"]).total_seconds() / 60)
    label = f"Cost for {length}{', at least' if total['at_least'] else ''}"
    return Tile(label, money(cost, currency), f"{money(monthly, currency)} a month" * bool(monthly))
