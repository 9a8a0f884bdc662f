"""`fabcore.plan`, and the `Plan` that it gives."""

import os
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timezone
from functools import cached_property, partial, reduce
from typing import Annotated, Any

import msgspec
import polars as pl

from fabcore import prices, skus
from fabcore._ledger import Replay
from fabcore._util import write_text
from fabcore.analysis import plan as planning
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.forecast import MOST_WEEKS, Forecast
from fabcore.analysis.plan import LEVERS, Advice, Floor, Goal, Part, Question, Step, Unlockable
from fabcore.answers import Answer, Scope, Table
from fabcore.api.result import Result, replay_of
from fabcore.dates import zone_named
from fabcore.errors import InputError, bad_value
from fabcore.futures import idle_history
from fabcore.limits import MAX_GROWTH_PCT
from fabcore.options import CapacityOption, Option, SeedOption, checked, declared
from fabcore.scenario import Scenario, ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike
from fabcore.wording import Caveat, shown_zone


def _advised(path: str, absent: Callable[[], Any] = lambda: None) -> Any:
    """Return a property for an attribute of the advice, which a floor does not have."""

    def get(plan: "Plan") -> Any:
        value = reduce(lambda own, name: own and getattr(own, name), path.split("."), plan._advice)
        return absent() if value is None else value

    return property(get)


class Plan(Answer):
    """`best` is the cheapest setup that meets the goal, or None if there is none.

    Where `at_least` is set, the input hides demand, so the real need may be larger.
    """

    # The coming weeks on the best setup. There are none where only the history is judged.
    forecast: Forecast | None = _advised("chosen.forecast")
    costs: dict[str, float] | None = _advised("chosen.costs")
    monthly_cost: float | None = _advised("chosen.monthly_cost")
    confidence_pct: float | None = _advised("confidence_pct")
    horizon_weeks: int = _advised("weeks", int)
    # What to reserve beyond what is held, and the twelve months from the data's end.
    purchases: pl.DataFrame = _advised("purchases", lambda: pl.DataFrame(schema=planning.PURCHASES))
    budget: pl.DataFrame = _advised("budget.table", lambda: pl.DataFrame(schema=planning.BUDGET))
    # The history on the best setup.
    summary: dict[str, Any] | None = _advised("chosen.summary")
    at_least: bool = _advised("at_least", lambda: True)
    headroom_pct: int | None = _advised("headroom_pct")
    # Today's setup, where it is known. `saving` is over the history.
    today: dict[str, Any] | None = _advised("baseline.outlook.summary")
    today_forecast: Forecast | None = _advised("baseline.outlook.forecast")
    today_monthly_cost: float | None = _advised("baseline.monthly_cost")
    monthly_saving: float | None = _advised("monthly_saving")
    saving: float | None = _advised("saving")
    # The setups that were tried, cheapest first, and a few that show what money buys.
    options: pl.DataFrame = _advised("options.table", pl.DataFrame)
    scenarios: list[Scenario] = _advised("options.scenarios", list)
    trade_off: pl.DataFrame = _advised("options.trade_off", pl.DataFrame)
    unlockable: Unlockable | None = _advised("unlockable")

    def __init__(self, finding: Advice | Floor) -> None:
        self._finding = finding
        self._advice = finding if isinstance(finding, Advice) else None
        self.best = finding.best

    @property
    def by_capacity(self) -> dict[str, Part]:
        """With several capacities, each one's part of `best`."""
        return self._advice.parts if self._advice and self._advice.has_several else {}

    @cached_property
    def result(self) -> Result | None:
        """The replay of the best setup."""
        chosen = self._advice and self._advice.chosen
        return Result(chosen.replay) if chosen else None

    @property
    def steps(self) -> list[Step]:
        """What to do, each as a `text` and, where there is one, an `az` `command`."""
        return planning.steps_of(self._advice) if self._advice else []

    @cached_property
    def caveats(self) -> list[Caveat]:
        read = self._finding.question.today.telemetry
        return planning.caveats_of(self._advice) if self._advice else list(read.caveats)

    def write_scenario(self, path: str | os.PathLike[str]) -> None:
        """Write `best` as a scenario file, with what it expects and what it was chosen for."""
        if self.best is None:
            raise InputError(f"no setup meets the goal, so there is nothing to write to {path}")
        answer = "".join(each if each.isprintable() else " " for each in self.answer)
        comment = textwrap.fill(answer, 100, initial_indent="# ", subsequent_indent="# ")
        saved = self._advice.budget.saved if self._advice and self._advice.budget else self.best
        write_text(f"{comment}\n{saved.to_toml()}", path)

    def _answer(self) -> str:
        finding = self._finding
        return finding.answer() if isinstance(finding, Floor) else planning.answer_of(finding)

    def _tables(self) -> Iterable[Table]:
        finding = self._finding
        return finding.tables() if isinstance(finding, Floor) else planning.tables_of(finding)

    def _scope(self) -> Scope:
        period = (self.summary["start"], self.summary["end"]) if self.summary else ()
        return Scope(self._finding.question.today.scenario.prices.currency, *period)

    def _json(self) -> dict[str, Any]:
        names = ("best", "at_least", "confidence_pct", "monthly_saving", "unlockable", "today")
        absent = () if self._advice else ("summary", "forecast", "steps", "options")
        daily_cost = self._advice.overage["most_daily_cost"].sum() if self._advice else 0
        return {
            **{name: getattr(self, name) for name in (*names, "saving", "headroom_pct")},
            **(self.costs or {}),
            **dict.fromkeys(absent, ()),
            "most_monthly_overage_cost": daily_cost * prices.HOURS_PER_MONTH / 24,
            "by_capacity": {name: part.best for name, part in self.by_capacity.items()},
        }

    def _page(self) -> str:
        from fabcore.report.plan_pages import plan_page  # slow to load, and seldom needed

        return plan_page(self._advice, self.notes) if self._advice else super()._page()


_amount = partial(Option, metavar="N", least=0, most=10**9)
_percent = partial(Option, metavar="PCT", least=0, most=100)
_SHARE = "Percent of operations that may be {}.  [default: 0]"
_Delayed = Annotated[float | None, _percent(_SHARE.format("delayed"), flags="--max-delayed")]
_Rejected = Annotated[float | None, _percent(_SHARE.format("rejected"), flags="--max-rejected")]
_Minutes = Annotated[float | None, _amount("A goal in minutes, in place of the shares.")]
_MOST_COST = _amount("What no month may cost more than, at the top of its range.", metavar="AMOUNT")
_GROWTH = _percent("Load to add.", flags="--growth", least=-100, most=MAX_GROWTH_PCT)
_HORIZON = Option("How long the goal must hold. 0 judges the history.", least=0, most=MOST_WEEKS)
_CONFIDENCE = _percent("How surely it must hold.", flags="--confidence --confidence-pct", least=50)
_VIEWERS = _amount("Viewers who need a licence below F64.  [default: those seen]")
_LICENCE = _amount("A licence's monthly price.  [default: $14]", flags="--viewer-price")
_PINNED = Option("Do not move this one.", flags="--pin --pinned", metavar="WORKSPACE", many=True)
_MOST_CAPACITIES = _amount("The most capacities to end up with.", least=1, most=1000)
_ZONE = Option("The zone that office hours keep.  [default: the local time]", metavar="ZONE")


@checked
def _goal(
    max_delayed_pct: _Delayed = None,
    max_rejected_pct: _Rejected = None,
    max_throttled_minutes: _Minutes = None,
) -> Goal:
    """Return the goal in which a share that is not given is 0, unless minutes are given."""
    if max_throttled_minutes is None:
        return Goal(max_delayed_pct or 0, max_rejected_pct or 0, None)
    return Goal(max_delayed_pct, max_rejected_pct, max_throttled_minutes)


def _goals(replay: Replay, goals: Mapping[str, Mapping[str, float]]) -> dict[str, Goal]:
    known = declared(_goal)
    each = goals.values() if isinstance(goals, Mapping) else [None]
    if not all(isinstance(own, Mapping) and own.keys() <= known.keys() for own in each):
        raise bad_value("goals", goals, f"give each capacity some of {', '.join(known)}")
    return {n: _goal(**own) for key, own in goals.items() for n in chosen_capacities(replay, key)}


@checked
def plan(
    telemetry: TelemetryLike | None,
    max_delayed_pct: _Delayed = None,
    max_rejected_pct: _Rejected = None,
    growth_pct: Annotated[float, _GROWTH] = 0,
    max_throttled_minutes: _Minutes = None,
    *,
    goals: Mapping[str, Mapping[str, float]] | None = None,
    max_monthly_cost: Annotated[float | None, _MOST_COST] = None,
    horizon_weeks: Annotated[int, _HORIZON] = 13,
    confidence_pct: Annotated[float, _CONFIDENCE] = 90,
    min_sku: Annotated[str | skus.Sku | None, Option("The smallest SKU.", metavar="SKU")] = None,
    max_sku: Annotated[str | skus.Sku, Option("The largest SKU.", metavar="SKU")] = "F8192",
    today: ScenarioLike = None,
    without: Annotated[Collection[str], Option("Do not use this.", choices=LEVERS, many=True)] = (),
    capacity: CapacityOption = None,
    viewers: Annotated[int | None, _VIEWERS] = None,
    viewer_monthly_price: Annotated[float | None, _LICENCE] = None,
    largest_model_gb: Annotated[float | None, _amount("The largest semantic model.")] = None,
    rearrange: Annotated[bool, Option("Also merge and split capacities.")] = False,
    pinned: Annotated[Collection[str], _PINNED] = (),
    max_capacities: Annotated[int | None, _MOST_CAPACITIES] = None,
    schedule_timezone: Annotated[str | None, _ZONE] = None,
    seed: SeedOption = 0,
    progress: Callable[[str], object] = len,
) -> Plan:
    """Return the cheapest F setups that will meet a goal: by default, nothing delayed or rejected.

    `today` is the setup to compare with, by default the recorded one. Its workload and prices hold
    for every setup. Without `telemetry`, its additions alone are planned for. `growth_pct` comes on
    top of the scenario's and of the growth that is found. `goals` gives capacities their own, as in
    `{"dev": {"max_delayed_pct": 20}}`. `progress` hears what the search is doing.
    """
    asked = {name: own for name, own in locals().items() if name in Question.__annotations__}
    if capacity is not None and rearrange:
        raise InputError("rearranging needs all; pin workspaces instead", parameter="capacity")
    zone = zone_named(schedule_timezone, "schedule_timezone") if schedule_timezone else shown_zone()
    source = idle_history(as_scenario(today), zone) if telemetry is None else telemetry
    replay = replay_of(source, today, as_recorded=False)
    read = replay.telemetry
    is_timed = read.has_operations or read.series.height
    is_floor = bool(read.totals.height or read.billed) and not is_timed
    if growth_pct:
        workload = replay.scenario.workload
        both_pct = workload.growth_pct + growth_pct * (1 + workload.growth_pct / 100)
        grown = msgspec.structs.replace(workload, growth_pct=both_pct)
        replay = replay.under(replay.scenario.replace(workload=grown))
    asked["goal"] = _goal(max_delayed_pct, max_rejected_pct, max_throttled_minutes)
    asked["goals"] = _goals(replay, goals) if goals and not is_floor else {}
    asked |= {"min_sku": skus.sku(min_sku or skus.F0), "max_sku": skus.sku(max_sku), "zone": zone}
    if viewer_monthly_price is None and replay.scenario.prices.currency == prices.CURRENCY:
        viewer_monthly_price = prices.VIEWER_MONTHLY_PRICE
    asked |= {"viewer_price": viewer_monthly_price, "risk": 1 - confidence_pct / 100}
    if telemetry is None:
        asked |= {"is_new": True, "horizon_weeks": horizon_weeks or 1}
    elif not is_floor:
        replay, asked["notes"] = planning.scoped(replay, capacity, datetime.now(timezone.utc))
    question = Question(**dict[str, Any](asked, today=replay))
    return Plan(Floor(question) if is_floor else Advice(question))
