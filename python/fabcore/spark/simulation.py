"""`simulate`, and its answer."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

import polars as pl

from fabcore._files import Options, SourceLike
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError, bad_value
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.spark import metering, pools, sentences
from fabcore.spark.admitted import Admitted
from fabcore.spark.jobs import Jobs, open_jobs
from fabcore.spark.limits import Limits
from fabcore.spark.other_work import beside
from fabcore.telemetry import TelemetryLike
from fabcore.wording import Caveat

_SHOWN_HOLDERS = 8
_SUMMARY = {"capacity": "", "jobs": "", "peak_vcores": "Peak vCores", "limit_vcores": "Limit"}
_SUMMARY |= {"peak_queue_length": "Peak queue", "limit_queue_length": "Limit", "cu_seconds": ""}
_ALTERNATIVES = {"setup": "", "limit_vcores": "vCores", "refused": "", "expired": "", "queued": ""}


class Simulation(Admitted, Answer):
    """What happened to the jobs under one setup, and why."""

    # The row of the job that the answer explains.
    _explained: int | None = None

    def why(self, row: int) -> str:
        """Return what became of the job in `row` (from 0), and why."""
        with self._in_zone():
            return sentences.why(self, row)

    @cached_property
    def caveats(self) -> list[Caveat]:
        return sentences.caveats(self)

    def _answer(self) -> str:
        return sentences.answer(self)

    def _tables(self) -> Iterator[Table]:
        gauge = {"peak_background_rejection_pct": "Peak 24-hour gauge"}
        yield Table("summary", self.summary, _SUMMARY | gauge)
        if (row := self._explained) is not None:
            holders = self.holders(row)
            jobs = self.source.rows[holders["row"]].with_columns(holders["started", "finished"])
            names = list(map(sentences.name_of, jobs.iter_rows(named=True), holders["row"]))
            yield Table(
                "holders",
                holders,
                dict.fromkeys(("job", "workspace", "origin", "started", "finished"), "")
                | {"vcores": "vCores"},
                "Jobs that held the vCores",
                view=jobs.with_columns(holders["vcores"], job=pl.Series("", names, pl.String)),
                most_rows=_SHOWN_HOLDERS,
                lead=self.why(row),
            )
        reasons = self.outcomes.drop_nulls("reason").group_by("outcome", "reason").len("jobs")
        yield Table(
            "reasons",
            reasons.sort(pl.col("outcome") == "ran", -pl.col("jobs").cast(pl.Int64), "reason"),
            {"outcome": "", "reason": "Because", "jobs": ""},
            cells={
                "outcome": lambda outcome: outcome.replace("ran", "queued").capitalize(),
                "reason": sentences.REASONS.__getitem__,
            },
        )
        marked = pl.when("current").then(pl.col("setup") + " (this one)").otherwise("setup")
        yield Table(
            "alternatives",
            self.alternatives,
            _ALTERNATIVES | {"longest_wait_seconds": "", "longest_run_seconds": ""},
            "The same jobs on other setups",
            view=self.alternatives.with_columns(setup=marked),
        )

    def _scope(self) -> Scope:
        submitted = self.source.rows["submitted"]
        return Scope(self.scenario.prices.currency, min(submitted), max(submitted))

    def _json(self) -> dict[str, Any]:
        why = None
        if (row := self._explained) is not None:
            why = {"row": row, "text": self.why(row), "holders": self.holders(row)}
        return {"why": why, "workspaces": self.source.workspaces}


def _row_to_explain(admitted: Admitted, name: str | None) -> int | None:
    """Return the first job that was refused, or else the longest wait, of those named or all."""
    jobs = admitted.source.rows.hstack(admitted.outcomes).with_row_index()
    is_refused = pl.col("outcome") == "refused"
    waited = pl.col("wait_seconds")
    jobs = jobs.filter(is_refused | (waited > 0)) if name is None else _named(jobs, str(name))
    return next(iter(jobs.sort(~is_refused, -waited, "submitted", "index")["index"]), None)


def _named(jobs: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return the job with that number, or else those with that id or item."""
    numbered = (pl.col("index") + 1).cast(pl.String) == name.removeprefix("#")
    named = pl.any_horizontal(pl.col("operation_id", "item").str.to_lowercase() == name.lower())
    for test in (numbered, named):
        if (matching := jobs.filter(test)).height:
            return matching
    raise bad_value("why", name, f"use a number from 1 to {jobs.height}, an id or an item")


@checked
def simulate(
    jobs: Jobs | SourceLike,
    scenario: ScenarioLike,
    job_bursting: Annotated[
        bool, Option("Let one job use the burst.", flags="--job-bursting/--no-job-bursting")
    ] = True,
    *,
    operations: TelemetryLike | None = None,
    autoscale_max_cu: Annotated[
        int | None,
        Option("Autoscale billing, up to this many CU.", flags="--autoscale", metavar="CU"),
    ] = None,
    pool: pools.Pools = None,
    why: Annotated[
        str | None, Option("Explain this job: its number from 1, id or item.", metavar="JOB")
    ] = None,
    capacity: CapacityOption = None,
) -> Simulation:
    """Return what becomes of the jobs on a SKU or in a scenario, with the ledger running.

    The jobs become background usage, and a throttled or paused capacity refuses new ones.
    `operations` is the capacity's telemetry. Rows of it that are these jobs count once.
    """
    chosen = as_scenario(scenario)
    metering.check_scenario(chosen, autoscale_max_cu is not None)
    limits = Limits.for_sku(chosen.sku, job_bursting, autoscale_max_cu)
    sized = open_jobs([jobs], pool, Options()).on(capacity)
    if sized.rows.is_empty():
        raise InputError("the input holds no Spark jobs; check the export's workspace and period")
    sized, others = (sized, None) if operations is None else beside(sized, operations)
    simulation = Simulation(sized, chosen, limits, others)
    simulation._explained = _row_to_explain(simulation, why)
    return simulation
