"""A replay that another simulation steps through, and adds work to on the way."""

import polars as pl

from fabcore import _engine, skus
from fabcore._ledger import controls, summaries, tables
from fabcore._ledger.arguments import RULES, VERDICTS, Class
from fabcore._ledger.replayer import Job
from fabcore.scenario import Scenario
from fabcore.timepoints import TIMEPOINT_MICROS

_BACKGROUND = Class(background=True, admitted_as_background=True)


def _states(scenario: Scenario, span_micros: tuple[int, int]) -> list[controls.State]:
    first, last = (micros // TIMEPOINT_MICROS for micros in span_micros)
    return controls.states(scenario, skus.sku(scenario.sku), [], first, last)


def idle_job(scenario: Scenario, capacity: str, span_micros: tuple[int, int]) -> Job:
    """Return a job for a capacity with no operations. The scenario must name its SKU."""
    states = _states(scenario, span_micros)
    cells = _engine.Cells.idle(*span_micros, RULES)
    return Job(capacity, cells, span_micros, states, controls.setup(scenario, states, []))


class Stepper:
    """One capacity's ledger. Times are microseconds since 1970, and must not go back."""

    def __init__(
        self, scenario: Scenario, job: Job, added_span_micros: tuple[int, int] | None = None
    ) -> None:
        """`job` is from `Replayer.jobs` or `idle_job`.

        If added work may fall outside the job's span, `added_span_micros` bounds it, and the
        scenario's changes and schedules cover both. The scenario must then name its SKU.
        """
        cells = job.source
        assert isinstance(cells, _engine.Cells), "a series cannot take more work"
        self._first_micros, self._last_micros = job.span_micros
        if added_span_micros:
            self._first_micros = min(self._first_micros, added_span_micros[0])
            latest = max(self._last_micros, added_span_micros[1])
            states = _states(scenario, (self._first_micros, latest))
            setup = controls.setup(scenario, states, job.setup.mission_critical)
            job = job._replace(states=states, setup=setup)
        self._scenario, self._job = scenario, job
        first_timepoint = self._first_micros // TIMEPOINT_MICROS
        self._ledger = _engine.Ledger(cells, job.setup, RULES, first_timepoint)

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
        runs = self._ledger.finish()
        job = self._job._replace(span_micros=(self._first_micros, self._last_micros))
        summary = summaries.summarise([(self._scenario, [job])], runs)
        return summary, tables.timeline([job.capacity], runs)
