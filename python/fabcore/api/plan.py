"""`fabcore.plan`, and the `Plan` that it gives."""

import os
import textwrap
from collections.abc import Callable, Collection
from functools import cached_property

from fabcore import skus
from fabcore._util import write_text
from fabcore.analysis.plan import Advice, Goal, Question, Step, plan_answer, plan_notes, steps_of
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.report.plan_pages import plan_display, plan_page
from fabcore.report.reportable import Reportable
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike
from fabcore.wording import shown_zone


class Plan(Advice, Reportable):
    """`best` is the cheapest setup that meets the goal, or None if there is none."""

    @cached_property
    def result(self) -> Result | None:
        """The replay of the best setup."""
        return Result(self.best_replay) if self.best_replay else None

    @cached_property
    def answer(self) -> str:
        return plan_answer(self)

    @cached_property
    def notes(self) -> list[str]:
        return plan_notes(self)

    @cached_property
    def steps(self) -> list[Step]:
        """What to do, each as a `text` and, where there is one, an `az` `command`."""
        return list(steps_of(self))

    def write_scenario(self, path: str | os.PathLike[str]) -> None:
        """Write `best` as a scenario file, under a comment that says what it was chosen for."""
        if self.best is None:
            raise InputError(f"{path}: no setup meets the goal, so there is nothing to write")
        comment = "".join(
            f"# {line}\n"
            for line in textwrap.wrap(
                "".join(c if c.isprintable() else " " for c in self.answer), 98
            )
        )
        write_text(comment + self.best.to_toml(), path)

    def _page(self) -> str:
        return plan_page(self, self.notes)

    def _repr_html_(self) -> str:
        return plan_display(self, self.notes)

    def __repr__(self) -> str:
        return f"<fabcore.Plan: {self.answer}>"


def plan(
    telemetry: TelemetryLike,
    max_delayed_pct: float | None = None,
    max_rejected_pct: float | None = None,
    growth_pct: float = 0,
    max_throttled_minutes: float | None = None,
    *,
    horizon_weeks: int = 13,
    confidence_pct: float = 90,
    min_sku: str | skus.Sku | None = None,
    max_sku: str | skus.Sku = "F8192",
    today: ScenarioLike = None,
    without: Collection[str] = (),
    capacity: str | None = None,
    viewers: int | None = None,
    viewer_monthly_price: float | None = None,
    largest_model_gb: float | None = None,
    rearrange: bool = False,
    pinned: Collection[str] = (),
    max_capacities: int | None = None,
    schedule_timezone: str | None = None,
    seed: int = 0,
    progress: Callable[[str], object] = len,
) -> Plan:
    """Return the cheapest F setups that will meet a goal: by default, nothing delayed or rejected.

    Args:
        growth_pct: Load to add to the history, on top of the growth that it shows.
        horizon_weeks: How long the goal must hold. 0 judges the history alone.
        confidence_pct: In how many of the likely futures it must hold.
        today: The setup to compare with, by default the recorded one. Its workload and prices
            hold for every setup.
        without: Levers to rule out: "overage", "reservation", "surge_protection", "on_demand",
            "schedules" or "autoscale".
        viewers: Power BI viewers who would need a licence below F64. By default, those seen.
        largest_model_gb: The size of the largest semantic model, where the telemetry lacks it.
        rearrange: Also merge and split capacities, up to `max_capacities`, moving any workspace
            that is not `pinned`.
        schedule_timezone: The zone that office hours keep, by default that of `local_time`.
        progress: Hears what the search is doing.
    """
    question = Question(
        today=replay_of(telemetry, today, as_recorded=False),
        goal=Goal.from_limits(max_delayed_pct, max_rejected_pct, max_throttled_minutes),
        growth_pct=growth_pct,
        min_sku=None if min_sku is None else skus.sku(min_sku),
        max_sku=skus.sku(max_sku),
        without=without,
        viewers=viewers,
        viewer_monthly_price=viewer_monthly_price,
        largest_model_gb=largest_model_gb,
        timezone=getattr(shown_zone(), "key", "UTC")
        if schedule_timezone is None
        else schedule_timezone,
        horizon_weeks=horizon_weeks,
        confidence_pct=confidence_pct,
        seed=seed,
        rearrange=rearrange,
        pinned=pinned,
        max_capacities=max_capacities,
        progress=progress,
    )
    return Plan(question.checked(), capacity)
