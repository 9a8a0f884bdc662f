"""A second look at the operations, under the verdicts of finished runs."""

from collections.abc import Iterator, Sequence

import polars as pl

from fabcore._ledger.arguments import VERDICTS
from fabcore._ledger.capacity import Capacity
from fabcore._ledger.columns import cut
from fabcore._ledger.folding import Folded
from fabcore._ledger.tables import labels
from fabcore._native import engine
from fabcore.dates import Span
from fabcore.timepoints import TIME

UNATTRIBUTED = "(no operations)"


class Rows:
    """`runs` has a run for each of the capacities, in order."""

    def __init__(self, folded: Folded, capacities: dict[str, Capacity], runs: engine.Runs) -> None:
        self._folded = folded
        self._capacities = capacities
        self._runs = runs
        numbers = {name: number for number, name in enumerate(capacities)}
        self._run_of_ledger = [numbers.get(name) for name in folded.ledgers]

    def traced(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield every row's `columns`, with its `capacity`, `outcome`, `reason` and window."""
        folded, smoothing = self._folded, self._folded.key.smoothing
        outcomes, reasons = zip(*VERDICTS, strict=True)
        frames = folded.frames(columns)
        with folded.naming_bad_input():
            for (whole, lookups), rest in zip(folded.batches(), frames, strict=True):
                for batch in cut(whole):
                    trace = self._runs.trace(batch, lookups, smoothing, self._run_of_ledger)
                    verdicts, ledgers = trace.pop("verdict"), trace.pop("ledger")
                    own, rest = rest[: len(verdicts)], rest[len(verdicts) :]
                    yield own.with_columns(**trace).with_columns(
                        pl.col("start", "end").cast(TIME),
                        outcome=labels(outcomes, verdicts),
                        reason=labels(reasons, verdicts),
                        capacity=labels(list(folded.ledgers), ledgers),
                    )

    def sums(
        self, by: Sequence[str], periods: Sequence[Span], shares: bool, log_costs: bool
    ) -> pl.DataFrame:
        """Return `Replay.sums`. Shares need runs that still have their timelines."""
        folded, capacities = self._folded, self._capacities.values()
        ends, smoothing = [each.span_micros[1] for each in capacities], folded.key.smoothing
        tally = engine.Tally(
            self._runs, self._run_of_ledger, ends, smoothing, periods, shares, log_costs
        )
        series = [number for number, each in enumerate(capacities) if shares and each.is_series]
        # Codes differ from frame to frame, so the engine knows a name by its hash. 0 is a series.
        unnamed = dict.fromkeys(by, UNATTRIBUTED if series else None)
        names = [pl.DataFrame({"name": pl.Series([0], dtype=pl.UInt64), **unnamed})]
        with folded.naming_bad_input():
            for batch, lookups, codes, own in folded.named_batches(by):
                names.append(own.with_columns(name=own.hash_rows() * bool(by)))
                tally.add(cut(batch), lookups, codes, names[-1]["name"].to_numpy())
        known = pl.concat(names, how="diagonal_relaxed").unique("name").sort("name")
        lines = pl.DataFrame(tally.finish(series))
        named = known[known["name"].search_sorted(lines["name"])].select(by)
        capacity = labels(list(self._capacities), lines["run"]).alias("capacity")
        return pl.DataFrame([capacity, *named, *lines.drop("run", "name")])
