"""`plan`, and the `Plan` that it gives."""

import os
import textwrap
from collections.abc import Collection
from functools import cached_property

from fabcore import skus
from fabcore._util import write_text
from fabcore.analysis import Advice, Goal, Question, plan_answer, plan_notes
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.report import Reportable, plan_display, plan_page
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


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

    def write_scenario(self, path: str | os.PathLike[str]) -> None:
        """Write `best` as a scenario file, under a comment that says what it was chosen for."""
        if self.best is None:
            raise InputError(f"{path}: no setup meets the goal, so there is nothing to write")
        comment = "".join(f"# {line}\n" for line in textwrap.wrap(self.answer, 98))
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
    min_sku: str | skus.Sku = "F2",
    max_sku: str | skus.Sku = "F8192",
    today: ScenarioLike = None,
    without: Collection[str] = (),
    capacity: str | None = None,
    viewers: int | None = None,
    viewer_monthly_price: float | None = None,
    schedule_timezone: str = "UTC",
) -> Plan:
    """Return the cheapest F setup that meets a goal: by default, nothing delayed or rejected.

    `today` is the setup to compare with (by default the recorded one); its workload and prices
    hold for every setup. `without` rules out levers: "overage", "reservation",
    "surge_protection", "on_demand" or "schedules".
    """
    question = Question.checked(
        Goal.from_limits(max_delayed_pct, max_rejected_pct, max_throttled_minutes),
        growth_pct,
        (skus.sku(min_sku), skus.sku(max_sku)),
        without,
        (viewers, viewer_monthly_price),
        schedule_timezone,
        replay_of(telemetry, today, as_recorded=False),
        capacity,
    )
    return Plan(question)
