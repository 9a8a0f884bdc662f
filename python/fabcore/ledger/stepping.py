"""A replay that another simulation steps through, and adds work to on the way."""

import polars as pl

from fabcore import _engine, skus
from fabcore.ledger import controls, summaries, tables
from fabcore.ledger.arguments import RULES, VERDICTS, Class
from fabcore.ledger.replayer import Job
from fabcore.scenario import Scenario
from fabcore.timepoints import TIMEPOINT_MICROS

_BACKGROUND = Class(background=True, admitted_as_background=True)


def idle_job(scenario: Scenario, capacity: str, span_micros: tuple[int, int]) -> Job:
    """Return a job for a capacity with no operations. The scenario must name its SKU."""
    first, last = (micros // TIMEPOINT_MICROS for micros in span_micros)
    states = controls.states(scenario, skus.sku(scenario.sku), [], first, last)
    cells = _engine.Cells.idle(*span_micros, RULES)
    return Job(capacity, cells, span_micros, states, controls.setup(scenario, states, []))


class Stepper:
    """One capacity's ledger. Times are microseconds since 1970, and must not go back."""

    def __init__(self, scenario: Scenario, job: Job, first_micros: int | None = None) -> None:
        """`job` is from `Replayer.jobs` or `idle_job`. `first_micros` lets it begin earlier."""
        assert isinstance(job.source, _engine.Cells), "a series cannot take more work"
        first, self._last_micros = job.span_micros
        self._first_micros = first if first_micros is None else min(first, first_micros)
        self._scenario, self._job = scenario, job
        first_timepoint = self._first_micros // TIMEPOINT_MICROS
        # The state that the job begins with holds from the earlier beginning too.
        began = job.states[0].timepoint
        changes = [(first_timepoint if t == began else t, a, n) for t, a, n in job.setup.changes]
        setup = job.setup._replace(changes=changes)
        self._ledger = _engine.Ledger(job.source, setup, RULES, first_timepoint)

    def background_refusal(self, at_micros: int) -> str | None:
        """Return the rule that would turn away background work starting then, if any."""
        return VERDICTS[self._ledger.verdict(at_micros // TIMEPOINT_MICROS, _BACKGROUND)][1]

    def add_background(self, end_micros: int, cu_seconds: float) -> None:
        """Book admitted work that ends no earlier than the last time asked about."""
        self._last_micros = max(self._last_micros, end_micros)
        self._ledger.add(True, end_micros // TIMEPOINT_MICROS, cu_seconds)

    def finish(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the summary and the timeline. Added work counts as cost, not as operations."""
        runs = self._ledger.finish()
        job = self._job._replace(span_micros=(self._first_micros, self._last_micros))
        summary = summaries.summarise([(self._scenario, [job])], runs)
        return summary, tables.timeline([job.capacity], *runs.take_tables())
