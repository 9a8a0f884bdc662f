"""A replay that another simulation steps through, and adds work to on the way."""

import polars as pl

from fabcore._ledger import summaries, tables
from fabcore._ledger.arguments import RULES, VERDICTS, Class
from fabcore._ledger.capacity import Capacity, Job
from fabcore._ledger.controls import Setup
from fabcore._native import engine
from fabcore.dates import Span
from fabcore.scenario import Scenario, capacity_states
from fabcore.timepoints import TIMEPOINT_MICROS

_BACKGROUND = Class(background=True, admitted_as_background=True)


class Stepper:
    """One capacity's ledger. Times are microseconds since 1970, and must not go back."""

    def __init__(self, scenario: Scenario, name: str, job: Job | None, added_micros: Span) -> None:
        """The scenario must name its SKU. Its changes cover the job and the added work."""
        cells = job.work if job else engine.Cells.idle(added_micros[0], added_micros[0], RULES)
        assert isinstance(cells, engine.Cells), "a series cannot take more work"
        first, self._last_micros = cells.span_micros
        first = min(first, added_micros[0])
        span = first, max(self._last_micros, added_micros[1])
        states, lacks = capacity_states(scenario, span), job.capacity.lacks if job else frozenset()
        self.capacity = Capacity(name, span, scenario, states, lacks)
        self._job = Job(self.capacity, cells, Setup(scenario, states, (first, first)))
        self._ledger = engine.Ledger(cells, self._job.setup, RULES)

    def background_refusal(self, at_micros: int) -> str | None:
        """Return the rule that would turn away background work starting then, if any."""
        return VERDICTS[self._ledger.verdict(at_micros // TIMEPOINT_MICROS, _BACKGROUND)][1]

    def add_background(self, end_micros: int, cu_seconds: float) -> None:
        """Book admitted work whose window opens after the last time asked about."""
        self._last_micros = max(self._last_micros, end_micros)
        self._ledger.add(True, end_micros // TIMEPOINT_MICROS, cu_seconds)

    def finish(self, until_micros: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the summary and the timeline, with the capacity billed at least until then.

        Added work counts as cost, not as operations.
        """
        if until_micros > self._last_micros:
            self.add_background(until_micros, 0)
        runs, first = self._ledger.finish(), self.capacity.span_micros[0]
        billed = self.capacity._replace(span_micros=(first, self._last_micros))
        job = self._job._replace(capacity=billed)
        summary = summaries.summarise([(billed.scenario, [job])], runs).drop("number")
        return summary, tables.timeline([billed.name], runs)
