"""`simulate`, and its outcome with the words for it."""

from functools import cached_property

from fabcore._files import Options, SourceLike
from fabcore.errors import InputError
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.spark import metering, pools, sentences
from fabcore.spark.admitted import Admitted
from fabcore.spark.jobs import Jobs, open_jobs
from fabcore.spark.limits import Limits
from fabcore.spark.other_work import beside
from fabcore.telemetry import TelemetryLike


class Simulation(Admitted):
    """What happened to the jobs under one setup, and why."""

    def why(self, row: int) -> str:
        """What became of the job in `row` (from 0), and why."""
        return sentences.why(self, row)

    @cached_property
    def answer(self) -> str:
        """Whether jobs were turned away or had to wait, and what stops it."""
        return sentences.answer(self)

    @cached_property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return sentences.notes(self)

    def __repr__(self) -> str:
        return f"<fabcore.spark.Simulation: {sentences.outcome(self)}>"


def simulate(
    jobs: Jobs | SourceLike,
    scenario: ScenarioLike,
    job_bursting: bool = True,
    *,
    operations: TelemetryLike | None = None,
    autoscale_max_cu: int | None = None,
    pool: pools.Pools = None,
) -> Simulation:
    """Return what becomes of the jobs on a SKU or in a scenario, with the ledger running.

    The jobs become background usage, and a throttled or paused capacity refuses new ones.
    `operations` is the capacity's telemetry. Rows of it that are these jobs count once.
    """
    chosen = as_scenario(scenario)
    metering.check_scenario(chosen, autoscale_max_cu is not None)
    limits = Limits.for_sku(chosen.sku, job_bursting, autoscale_max_cu)
    found, others = open_jobs([jobs], pool, Options()), None
    if found.rows.is_empty():
        raise InputError("the input holds no Spark jobs; check the export's workspace and period")
    if operations is not None:
        found, others = beside(found, operations)
    return Simulation(found, chosen, limits, others)
