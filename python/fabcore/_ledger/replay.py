"""What happens in a setting, as data. Nothing runs until a table is asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from fabcore import limits
from fabcore._ledger import tables
from fabcore._ledger.capacity import Capacity, Lack, run
from fabcore._ledger.caveats import Findings
from fabcore._ledger.folding import FoldKey
from fabcore._ledger.rows import Rows
from fabcore._ledger.setting import Setting
from fabcore._ledger.stepping import Stepper
from fabcore._ledger.summaries import summarise
from fabcore._ledger.work import Work, arrivals_of
from fabcore._native import engine
from fabcore.dates import ALWAYS, Span
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat

# Up to this length (25 MB), the run for the summary writes the timeline too. A longer one is
# written by a second run, and only if it is asked for.
_KEPT_TIMELINE_ROWS = 300_000


class Replay(Setting):
    """What happens to each capacity."""

    @property
    def _length(self) -> int:
        return sum(job.capacity.timeline_rows for job in self.jobs)

    @cached_property
    def _runs(self) -> engine.Runs:
        return run(self.jobs, "timeline" if self._length <= _KEPT_TIMELINE_ROWS else "episodes")

    def _run_timelines(self) -> engine.Runs:
        if self._length > limits.MAX_TIMELINE_ROWS:
            raise InputError(
                f"the timeline would have {self._length:,} rows, above the limit of "
                f"{limits.MAX_TIMELINE_ROWS:,}; replay fewer capacities, or use fabcore.fleet"
            )
        return run(self.jobs, "timeline")

    @cached_property
    def capacities(self) -> dict[str, Capacity]:
        return {
            job.capacity.name: job.resized(self._runs, n) if job.setup.autoscale else job.capacity
            for n, job in enumerate(self.jobs)
        }

    @property
    def lacks(self) -> frozenset[Lack]:
        """Why the figures may be too low, on any capacity. It is empty if they hold."""
        return frozenset(lack for job in self.jobs for lack in job.capacity.lacks)

    @cached_property
    def summary(self) -> pl.DataFrame:
        return summarise([(self.scenario, self.jobs)], self._runs).drop("number")

    @cached_property
    def timeline(self) -> pl.DataFrame:
        runs = self._runs if self._length <= _KEPT_TIMELINE_ROWS else self._run_timelines()
        return tables.timeline(list(self.capacities), runs)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        return tables.episodes(list(self.capacities), list(self.folded.workspaces), self._runs)

    @property
    def _findings(self) -> Findings:
        return Findings(self, list(self.capacities.values()), self.summary, self._runs, self.sweep)

    @cached_property
    def caveats(self) -> list[Caveat]:
        return self._findings.caveats()

    @property
    def omissions(self) -> list[Caveat]:
        """What an answer that shows money must say about weeks and capacities that it lacks."""
        return list(self._findings.omissions())[:3]

    @cached_property
    def operations(self) -> pl.DataFrame:
        """The input's rows, in order, with `outcome`, its `reason`, and `replayed_cu_seconds`."""
        schema = {"outcome": pl.String, "reason": pl.String, "replayed_cu_seconds": pl.Float64}
        batches = Rows(self.folded, self.capacities, self._runs).traced([])
        outcomes = pl.concat([pl.DataFrame(schema=schema), *(own[[*schema]] for own in batches)])
        # A scenario's additions come after the input's rows.
        return self.telemetry.operations.hstack(outcomes.head(self.telemetry.operations.height))

    def rows(self, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield the operations again, in batches, with what the replay did with each.

        Besides the input's `columns`, a batch has `capacity`, `start`, `end`, `count`, `billable`
        and `on_demand` as replayed, `outcome`, `reason`, `replayed_cu_seconds`, and the window
        that the row had or would have had: `opens`, `length`, and `closes`, which a pause may
        bring forward. These three count timepoints.
        """
        is_all = self.capacities.keys() >= self.folded.ledgers.keys()
        for rows in Rows(self.folded, self.capacities, self._runs).traced(columns):
            rows = rows.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
            yield rows if is_all else rows.filter(pl.col("capacity").is_in(list(self.capacities)))

    def sums(
        self,
        by: Sequence[str],
        periods_micros: Sequence[Span] = (ALWAYS,),
        *,
        shares: bool = False,
        log_costs: bool = False,
    ) -> pl.DataFrame:
        """Return a row per `capacity`, name and `period`, which is a position in `periods_micros`.

        Periods are half-open, in order, and begin and end with timepoints. An operation counts in
        that of its last instant. `cu_seconds` is what was billable and admitted.

        `shares` fills what no charge paid for (`served_cu_seconds`) and the part in the
        `throttled_minutes`. Going by the period's timepoints, it fills the smoothed usage, the
        carryforward that enters the period, and what overage, pauses and final debt billed in it.
        A series then has rows too. `log_costs` fills the moments of the log cost per operation.
        """
        names = [name for name in dict.fromkeys(by) if name != "capacity"]
        rows = Rows(self.folded, self.capacities, self._run_timelines() if shares else self._runs)
        return rows.sums(names, periods_micros, shares, log_costs)

    @cached_property
    def by_item(self) -> pl.DataFrame:
        """The `sums` by workspace and item over all time, which several parts of a report need."""
        return self.sums(["workspace", "item"])

    def sweep(self, scenarios: Sequence[Scenario]) -> pl.DataFrame:
        """Return the summaries under each scenario, in order. `number` is its position."""
        groups: dict[FoldKey, list[int]] = defaultdict(list)
        for number, scenario in enumerate(scenarios):
            groups[FoldKey.for_scenario(scenario, self.as_recorded)].append(number)
        parts = []
        for numbers in groups.values():
            folded = self._fold([scenarios[number] for number in numbers])
            first = self._varied(scenario=scenarios[numbers[0]], folded=folded)
            shared = {"folded": folded, "spans_micros": first.spans_micros}
            replays = [self._varied(scenario=scenarios[n], **shared) for n in numbers]
            rows = summaries_of(replays)
            parts.append(rows.with_columns(number=pl.Series(numbers).gather(rows["number"])))
        return pl.concat(parts).sort("number", maintain_order=True)

    def work_of(self, capacity: str) -> Work:
        """Return a capacity's work, told apart as finely as this scenario needs."""
        own = self.only([capacity])
        ((replayed, cells, setup),) = own.jobs
        first, last = replayed.span_micros
        if isinstance(cells, engine.Series):
            return arrivals_of(own.timeline, -(-last // TIMEPOINT_MICROS))
        end = last // TIMEPOINT_MICROS + 1
        return Work(cells, first // TIMEPOINT_MICROS, end, False, setup.mission_critical)

    def work_by(self, column: str) -> dict[tuple[str, str | None], Work]:
        """Return the work of each capacity and name. `joined` adds any of them up."""
        wholes = {name: self.work_of(name) for name in self.with_operations}
        return {
            (capacity, name): wholes[capacity]._replace(cells=cells)
            for (capacity, (name,)), cells in self.folded.split([column]).items()
            if capacity in wholes
        }

    def stepper(self, capacity: str, added_span_micros: Span, name: str) -> Stepper:
        """Return a capacity's ledger under `name`, for work that is added within a span."""
        has_work = self.telemetry.has_operations and capacity in self.folded.cells
        job = self.only([capacity]).jobs[0] if has_work else None
        return Stepper(self.scenario, name, job, added_span_micros)


def summaries_of(replays: Sequence[Replay]) -> pl.DataFrame:
    """Return the summaries of replays that run in parallel. `number` is each one's position."""
    runs = run([job for each in replays for job in each.jobs], "totals")
    return summarise([(each.scenario, each.jobs) for each in replays], runs)
