"""The outcome of one replay. Its tables are built when first asked for."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import cached_property
from typing import Any

import polars as pl

from fabcore import _engine, answers, billing, notes
from fabcore.analysis import causes, charges
from fabcore.ledger import replayer, summaries, tables
from fabcore.ledger.arguments import VERDICTS
from fabcore.ledger.folding import Folded
from fabcore.report.reportable import Reportable
from fabcore.scenario import Scenario
from fabcore.telemetry.schema import REQUIRED_OPERATIONS


class Result(Reportable):
    """What happened to each capacity under one scenario, and what it cost."""

    def __init__(
        self,
        source: replayer.Replayer,
        scenario: Scenario,
        folded: Folded,
        jobs: Sequence[replayer.Job],
        runs: _engine.Runs | None = None,
    ) -> None:
        self.telemetry, self.as_recorded = source.telemetry, source.as_recorded
        self.replayer, self.scenario, self.folded, self.jobs = source, scenario, folded, jobs
        self._runs = runs or replayer.run(jobs, timeline=True)
        self._extents, self._episodes, self._rows = self._runs.take_tables()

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
        return tables.timeline(self.capacities, self._extents, self._episodes, self._rows)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row per stretch of throttling, surge protection, blocking or pause."""
        return tables.episodes(self.capacities, list(self.folded.workspaces), self._episodes)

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
        return notes.of(self)

    @cached_property
    def answer(self) -> str:
        """Whether it was throttled, for how long, who was turned away, and what it cost."""
        return answers.of(self)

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
        for batch in self.telemetry.batches(wanted):
            while waiting.height < batch.height:
                waiting = pl.concat([waiting, pl.DataFrame(next(traces))], how="diagonal")
            trace, waiting = waiting.head(batch.height), waiting.slice(batch.height)
            if batch.is_empty():
                continue
            key = self.folded.key
            named = "capacity" in batch.columns and not key.merge_capacities
            recorded = pl.col("capacity").replace("", None) if named else pl.lit(None, pl.String)
            verdicts = trace["verdict"].to_numpy()
            yield batch.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).with_columns(
                *trace.select("on_demand", "opens", "length", replayed_cu_seconds="cu_seconds"),
                capacity=recorded.fill_null(key.capacity_name(None)),
                outcome=tables.labels([outcome for outcome, _ in VERDICTS], verdicts),
                reason=tables.labels([reason for _, reason in VERDICTS], verdicts),
            )

    def _traces(self) -> Iterator[dict[str, Any]]:
        if not self.telemetry.has_operations:
            return
        numbers = {name: number for number, name in enumerate(self.capacities)}
        run_of_ledger = [numbers.get(name) for name in self.folded.ledgers]
        with self.folded.naming_bad_input():
            for columns, lookups in self.folded.batches():
                yield self._runs.trace(columns, lookups, self.folded.key.smoothing, run_of_ledger)

    def _page(self) -> str:
        from fabcore.report import pages

        return pages.result_page(self)

    def _repr_html_(self) -> str:
        from fabcore.report import pages

        return pages.result_display(self)

    def __repr__(self) -> str:
        return f"<fabcore.Result: {self.answer}>"
