"""The outcome of one replay. Its tables are built when first asked for."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from datetime import date, datetime
from functools import cached_property
from typing import Any

import polars as pl

from fabcore import billing, limits
from fabcore._ledger import caveats, preparation, replayer, summaries, tables
from fabcore._ledger.arguments import VERDICTS
from fabcore._ledger.folding import Folded
from fabcore.analysis import replay
from fabcore.analysis.chargeback import charges
from fabcore.analysis.explain import causes
from fabcore.errors import InputError
from fabcore.report.reportable import Reportable
from fabcore.scenario import Scenario
from fabcore.telemetry.schema import REQUIRED_OPERATIONS

# A longer timeline would take gigabytes, so it is replayed again if it is asked for.
_MOST_HELD_TIMEPOINTS = 5_000_000


class Result(Reportable):
    """What happened to each capacity under one scenario, and what it cost."""

    def __init__(
        self,
        source: replayer.Replayer,
        scenario: Scenario,
        folded: Folded,
        jobs: Sequence[replayer.Job],
    ) -> None:
        self.telemetry, self.as_recorded = source.telemetry, source.as_recorded
        self.replayer, self.scenario, self.folded, self.jobs = source, scenario, folded, jobs
        self._timepoints = replayer.timepoints_of_all(jobs)
        self._holds_timeline = self._timepoints <= _MOST_HELD_TIMEPOINTS
        self._runs = replayer.run(jobs, "timeline" if self._holds_timeline else "episodes")

    @property
    def capacities(self) -> list[str]:
        return [job.capacity for job in self.jobs]

    @property
    def carryforward_left_cu_seconds(self) -> dict[str, float]:
        """What each capacity still owes where its timeline stops."""
        return dict(zip(self.capacities, self._runs.totals()["carryforward_left"], strict=True))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity: what was throttled, and the costs."""
        return summaries.summarise([(self.scenario, self.jobs)], self._runs)

    @cached_property
    def bill(self) -> pl.DataFrame:
        """A line per capacity and charge, with its monthly equivalent."""
        return billing.bill(self.summary)

    @cached_property
    def timeline(self) -> pl.DataFrame:
        """A row per capacity and timepoint."""
        if self._timepoints > limits.MAX_TIMELINE_ROWS:
            raise InputError(
                f"the timeline would have {self._timepoints:,} rows, above the limit of "
                f"{limits.MAX_TIMELINE_ROWS:,}; replay fewer capacities, or use fabcore.fleet"
            )
        held, self._holds_timeline = self._holds_timeline, False
        runs = self._runs if held else replayer.run(self.jobs, "timeline")
        return tables.timeline(self.capacities, runs)

    def with_timeline_of(self, capacities: Collection[str]) -> "Result":
        """Return a copy whose timeline holds only some capacities, to spare building the rest."""
        narrowed, jobs = copy(self), [job for job in self.jobs if job.capacity in capacities]
        names = [job.capacity for job in jobs]
        narrowed.timeline = tables.timeline(names, replayer.run(jobs, "timeline"))
        return narrowed

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row per stretch of throttling, surge protection, blocking or pause."""
        return tables.episodes(self.capacities, list(self.folded.workspaces), self._runs.episodes())

    @cached_property
    def operations(self) -> pl.DataFrame:
        """The input's rows, in order, with `outcome`, its `reason`, and `replayed_cu_seconds`."""
        outcomes = [
            pl.DataFrame(
                {
                    "outcome": tables.labels(
                        [outcome for outcome, _ in VERDICTS], trace["verdict"]
                    ),
                    "reason": tables.labels([reason for _, reason in VERDICTS], trace["verdict"]),
                    "replayed_cu_seconds": trace["cu_seconds"],
                }
            )
            for trace in self._traces()
        ]
        schema = {"outcome": pl.String, "reason": pl.String, "replayed_cu_seconds": pl.Float64}
        return self.telemetry.operations.hstack(pl.concat([pl.DataFrame(schema=schema), *outcomes]))

    @cached_property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return caveats.notes(self)

    @cached_property
    def answer(self) -> str:
        """Whether it was throttled, for how long, who was turned away, and what it cost."""
        return replay.replay_answer(self)

    def explain(
        self,
        at: datetime | str | None = None,
        by: str | Sequence[str] = "item",
        *,
        capacity: str | None = None,
    ) -> pl.DataFrame:
        """A row per name, largest first, with its usage and carryforward in one timepoint.

        The rows add up to the timeline's figures at `at`, over all capacities or the one named.
        Without `at`, they are those of the worst episode's peak.
        """
        return causes.explain(self, at, by, capacity)

    def chargeback(
        self,
        by: str | Sequence[str] = "workspace",
        *,
        month: str | date | None = None,
        invoice: float | None = None,
    ) -> pl.DataFrame:
        """A row per name with its `cu_seconds` and `cost`, and a last one for idle capacity.

        The costs add up to the summary's `total_cost`, to its part in a `month` such as
        "2026-03", or to the `invoice`.
        """
        return charges.chargeback(self, by, month, invoice)

    def traced(self, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Scan the operations again, in batches, with what the replay did with each row.

        Besides the input's `columns`, as text where they are names, a batch has `capacity` as
        the timeline names it, `outcome`, `reason`, `on_demand`, and the cost and window that the
        row had or would have had: `replayed_cu_seconds`, `opens` (a timepoint's number) and
        `length`.
        """
        if not self.telemetry.has_operations:
            return
        traces, waiting = self._traces(), pl.DataFrame()
        wanted = list(dict.fromkeys([REQUIRED_OPERATIONS[0], "capacity", *columns]))
        batches = self.telemetry.batches(wanted)
        for batch in (
            part for whole in batches for part in whole.iter_slices(preparation.MOST_PIECE_ROWS)
        ):
            while waiting.height < batch.height:
                waiting = pl.concat([waiting, pl.DataFrame(next(traces))], how="diagonal")
            trace, waiting = waiting.head(batch.height), waiting.slice(batch.height)
            if batch.is_empty():
                continue
            key = self.folded.key
            named = "capacity" in batch.columns and not key.merge_capacities
            recorded = pl.col("capacity").replace("", None) if named else pl.lit(None, pl.String)
            verdicts = trace["verdict"].to_numpy()
            rows = batch.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).with_columns(
                *trace.select("on_demand", "opens", "length", replayed_cu_seconds="cu_seconds"),
                capacity=recorded.fill_null(key.capacity_name(None)),
                outcome=tables.labels([outcome for outcome, _ in VERDICTS], verdicts),
                reason=tables.labels([reason for _, reason in VERDICTS], verdicts),
            )
            if self._leaves_capacities_out:
                rows = rows.filter(pl.col("capacity").is_in(self.capacities))
            yield rows

    @property
    def _leaves_capacities_out(self) -> bool:
        return not self.folded.cells.keys() <= set(self.capacities)

    def _traces(self) -> Iterator[dict[str, Any]]:
        if not self.telemetry.has_operations:
            return
        jobs, runs = self.jobs, self._runs
        if self._leaves_capacities_out:
            # The engine traces whole batches, so it needs a run for each row.
            jobs = self.replayer.only(None).jobs(self.scenario, self.folded)
            runs = replayer.run(jobs, "episodes")
        numbers = {job.capacity: number for number, job in enumerate(jobs)}
        run_of_ledger = [numbers.get(name) for name in self.folded.ledgers]
        with self.folded.naming_bad_input():
            for pieces, lookups in self.folded.batches():
                for piece in pieces:
                    yield runs.trace(piece, lookups, self.folded.key.smoothing, run_of_ledger)

    def _page(self) -> str:
        from fabcore.report import pages

        return pages.result_page(self)

    def _repr_html_(self) -> str:
        from fabcore.report import pages

        return pages.result_display(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the input, and replays it again on arrival."""
        from fabcore.replaying import replay_with

        return replay_with, (self.replayer, self.scenario)

    def __repr__(self) -> str:
        return f"<fabcore.Result: {self.answer}>"
