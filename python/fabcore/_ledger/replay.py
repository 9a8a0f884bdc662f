"""Telemetry under one scenario, as data. Nothing runs until a table is asked for."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import Any, NamedTuple

import polars as pl

from fabcore import limits
from fabcore._ledger import controls, summaries, tables
from fabcore._ledger.arguments import RULES
from fabcore._ledger.capacity import Capacity, Job, Lack, as_replayed, run
from fabcore._ledger.caveats import Findings
from fabcore._ledger.controls import KnownState
from fabcore._ledger.folding import Folded, FoldKey
from fabcore._ledger.recorded_stages import with_recorded_stages
from fabcore._ledger.source import Source
from fabcore._ledger.stepping import Stepper
from fabcore._ledger.tables import UNATTRIBUTED
from fabcore._ledger.work import Work, arrivals_of
from fabcore._native import engine
from fabcore.dates import ALWAYS, Span
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Addition, CapacityState, Scenario
from fabcore.telemetry import Held, Telemetry
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_MINUTES
from fabcore.wording import Caveat

# Up to this length (25 MB), the run for the summary writes the timeline too. A longer one is
# written by a second run, and only if it is asked for.
_KEPT_TIMELINE_ROWS = 300_000


class _Variation(NamedTuple):
    only: frozenset[str] | None = None
    without: tuple[pl.Expr, ...] = ()
    known: Mapping[str, Sequence[KnownState]] = {}
    histories: Mapping[str, Sequence[CapacityState]] = {}
    cells: Mapping[str, engine.Cells] = {}


class Replay:
    """What happens to each capacity. Methods that return another replay share this one's folds."""

    def __init__(
        self,
        telemetry: Telemetry | None,
        scenario: Scenario,
        as_recorded: bool = False,
        is_partial: bool = False,
    ) -> None:
        """`is_partial` says that a scenario may name workspaces of other parts of the input."""
        self.telemetry = telemetry or Telemetry(Held([]), [])
        self.scenario = scenario
        self.as_recorded = as_recorded
        self._source = Source(self.telemetry, is_partial, bool(scenario.expected))
        self.recorded = self._source.recorded
        self._variation = _Variation()

    def __getstate__(self) -> dict[str, Any]:
        """Return what defines the replay, and none of what it has computed."""
        return {name: value for name, value in vars(self).items() if not hasattr(Replay, name)}

    def _varied(self, **changes: Any) -> "Replay":
        other = copy.copy(self)
        other._variation = self._variation._replace(**changes)
        if "_folded" in vars(self) and "without" not in changes:
            other._folded = self._folded
        return other

    def under(self, scenario: Scenario, as_recorded: bool | None = None) -> "Replay":
        """Return the replay under another scenario, or of another kind."""
        as_recorded = self.as_recorded if as_recorded is None else as_recorded
        if scenario is self.scenario and as_recorded == self.as_recorded:
            return self
        other = copy.copy(self)
        other.scenario, other.as_recorded = scenario, as_recorded
        return other

    def only(self, capacities: Collection[str]) -> "Replay":
        """Return the replay of some capacities."""
        if self.spans_micros.keys() <= set(capacities):
            return self
        return self._varied(only=frozenset(capacities))

    @property
    def chosen(self) -> frozenset[str] | None:
        """The capacities that `only` has chosen, or None for all."""
        return self._variation.only

    def without(self, rows: pl.Expr) -> "Replay":
        """Return the replay without the operations for which `rows` is true."""
        return self._varied(without=(*self._variation.without, rows))

    def starting_from(self, capacity: str, *known: KnownState) -> "Replay":
        """Return the replay in which a capacity, with or without work, takes over these states."""
        before = self._variation.known
        return self._varied(known={**before, capacity: [*before.get(capacity, ()), *known]})

    def with_history(self, capacity: str, states: Sequence[CapacityState]) -> "Replay":
        """Return the replay with these SKUs, pauses and thresholds in place of the scenario's."""
        return self._varied(histories={**self._variation.histories, capacity: states})

    def with_work(self, capacity: str, work: Work) -> "Replay":
        """Return the replay in which a capacity that starts from a known state gets this work."""
        return self._with_cells(capacity, work.cells)

    def _with_cells(self, capacity: str, cells: engine.Cells) -> "Replay":
        return self._varied(cells={**self._variation.cells, capacity: cells})

    def work_of(self, capacity: str) -> Work:
        """Return a capacity's work, told apart as finely as this scenario needs."""
        own = self.only([capacity])
        ((replayed, cells, setup),) = own._jobs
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
            for (capacity, (name,)), cells in self._folded.split([column]).items()
            if capacity in wholes
        }

    def without_each(
        self, names: pl.DataFrame, share: float = 1.0, cumulative: bool = False
    ) -> Iterator["Replay"]:
        """Yield for each row of `names` the replay without that share of the name's cost.

        With `cumulative`, each also lacks the names before it. They scan the input once together,
        and give summaries, timelines and episodes, but no rows or sums.
        """
        columns = [name for name in names.columns if name != "capacity"]
        keys = names.select(columns).rows() if columns else [()] * names.height
        parts = self._folded.split(columns, set(keys))
        before = self
        for key, row in zip(keys, names.iter_rows(named=True), strict=True):
            rest = before
            for capacity in self.with_operations:
                if (capacity, key) in parts and row.get("capacity", capacity) == capacity:
                    whole = before._variation.cells.get(capacity, self._folded.cells[capacity])
                    terms = [(whole, 1.0), (parts[capacity, key], -share)]
                    rest = rest._with_cells(capacity, *engine.Cells.combined([terms]))
            before = rest if cumulative else self
            yield rest

    def sweep(self, scenarios: Sequence[Scenario]) -> pl.DataFrame:
        """Return the summaries under each scenario, in order. `number` is its position."""
        groups: dict[FoldKey, list[int]] = defaultdict(list)
        for number, scenario in enumerate(scenarios):
            groups[FoldKey.for_scenario(scenario, self.as_recorded)].append(number)
        parts = []
        for numbers in groups.values():
            folded = self._fold([scenarios[number] for number in numbers])
            replays = [self.under(scenarios[number]) for number in numbers]
            for each in replays:
                vars(each).setdefault("_folded", folded)
            owners = [n for n, each in zip(numbers, replays, strict=True) for _ in each._jobs]
            parts.append(_summarised(replays).with_columns(number=pl.Series(owners)))
        return pl.concat(parts).sort("number", maintain_order=True)

    def stepper(self, capacity: str, added_span_micros: tuple[int, int], name: str) -> Stepper:
        """Return a capacity's ledger under `name`, for work that is added within a span."""
        has_work = self.telemetry.has_operations and capacity in self._folded.cells
        job = self.only([capacity])._jobs[0] if has_work else None
        return Stepper(self.scenario, name, job, added_span_micros)

    def _fold(self, scenarios: Sequence[Scenario]) -> Folded:
        if not self._variation.known:
            self.telemetry.require_replayable()
        return self._source.folded(scenarios, self.as_recorded, self._variation.without)

    @cached_property
    def _folded(self) -> Folded:
        return self._fold([self.scenario])

    @cached_property
    def spans_micros(self) -> dict[str, tuple[int, int]]:
        """The period of each capacity, in order of name. This needs no SKU."""
        only, known = self._variation.only, self._variation.known
        spans = {n: (own[0].timepoint * TIMEPOINT_MICROS,) * 2 for n, own in known.items() if own}
        spans |= self._source.spans_micros(self._folded)
        return {name: spans[name] for name in sorted(spans) if only is None or name in only}

    @cached_property
    def _jobs(self) -> list[Job]:
        spans = self.spans_micros.items()
        jobs = [self._job(name, span) for name, span in spans if name not in self.unreplayed]
        if (timepoints := sum(job.capacity.timeline_rows for job in jobs)) > limits.MAX_TIMEPOINTS:
            raise InputError(
                f"the {len(jobs):,} capacities have {timepoints:,} timepoints together, above the "
                f"limit of {limits.MAX_TIMEPOINTS:,}; replay fewer at a time, or use fabcore.fleet"
            )
        return jobs

    @cached_property
    def _own_scenarios(self) -> dict[str, Scenario]:
        return self.own_scenarios(
            [*self._folded.ledgers, *self.recorded.series, *self.spans_micros]
        )

    def own_scenarios(self, capacities: Collection[str]) -> dict[str, Scenario]:
        """Return what holds on those capacities that have a table of their own."""
        return self._source.own_scenarios(self.scenario, capacities)

    def scenario_of(self, capacity: str) -> Scenario:
        """Return what holds on one capacity."""
        return (
            self._own_scenarios.get(capacity, self.scenario)
            if self.scenario.capacities
            else self.scenario
        )

    def additions_of(self, capacity: str) -> list[Addition]:
        """Return the scenario's additions that land on a capacity, whatever their dates."""
        return self._source.additions_of(self._folded.key, capacity)

    def _is_new(self, capacity: str) -> bool:
        key = self._folded.key
        is_moved_to = key != key.unchanged and capacity in self._folded.cells
        return is_moved_to and capacity not in self._source.unchanged(key).cells

    @cached_property
    def unreplayed(self) -> dict[str, str | None]:
        """The capacities left out for want of a size, each with its recorded SKU if it has one."""
        unsized = {
            name: self.recorded.unknown_skus.get(name)
            for name in self.spans_micros
            if self.scenario_of(name).sku == RECORDED
            and not (self.recorded.has_sizes(name) or self._is_new(name))
            and name not in self._variation.histories
        }
        return unsized if len(unsized) < len(self.spans_micros) else {}

    def _job(self, name: str, span: Span) -> Job:
        scenario, source, folded = self.scenario_of(name), self._source, self._folded
        if scenario.sku == RECORDED and self._is_new(name):
            problem = f'"{name}" is a new capacity; give its sku under [capacities.{name}]'
            raise InputError(problem, parameter="placement" if scenario.placement else "workload")
        known = list(self._variation.known.get(name, ()))
        cells = self._variation.cells.get(name, folded.cells.get(name))
        is_series = cells is None and bool(self.recorded.series)
        first, last = cells.span_micros if cells else span
        # A series has no demand for the time it was paused, so its pauses stay.
        states = self._variation.histories.get(name) or self.recorded.states(
            scenario, name, (min(span[0], first), max(span[1], last)), keep_pauses=is_series
        )
        work: engine.Cells | engine.Series = cells or engine.Cells.idle(*span, RULES)
        timepoints = None
        if is_series:
            work, series = (
                source.series_of(name, scenario, folded.key, states),
                source.commitments(name),
            )
            timepoints = series.rows["timepoint"]
            known.insert(0, KnownState(timepoints[0], series.first_carryforward_cu_seconds))
        critical = scenario.workspace_limit.mission_critical if scenario.workspace_limit else ()
        shown = (
            n
            for each in critical
            for n in self.telemetry.names("workspace").meant_by(each) or [each]
        )
        exempt = [folded.workspaces[each] for each in shown if each in folded.workspaces]
        lacks, gaps = source.blind_spots(name, folded)
        capacity = Capacity(name, span, scenario, states, lacks, timepoints, gaps)
        setup = controls.setup(scenario, states, exempt, known)._replace(span_micros=span)
        job = Job(capacity, work, setup)
        if self._is_real(capacity):
            return with_recorded_stages(job, self.recorded, self.as_recorded)
        return job

    def _is_real(self, capacity: Capacity) -> bool:
        """Whether its work and setup are the real ones, so that recorded throttling applies."""
        own, name = capacity.scenario, capacity.name
        if not (self.as_recorded or own.sku == RECORDED) or any(self._variation[1:]):
            return False
        what_ifs = (own.overage, own.autoscale, own.on_demand, own.changes, own.schedule)
        key = FoldKey.for_scenario(Scenario(own.sku), self.as_recorded)
        if any(what_ifs) or self._folded.key != key:
            return False
        sizes = self.recorded.sizes(name) if self.recorded.has_sizes(name) else []
        return own.sku == RECORDED or all(
            e.sku and e.sku.cu == capacity.states[0].sku.cu for e in sizes
        )

    @cached_property
    def _capacities(self) -> list[Capacity]:
        if any(job.setup.autoscale for job in self._jobs):
            return as_replayed(self._jobs, self._runs)
        return [job.capacity for job in self._jobs]

    @cached_property
    def capacities(self) -> dict[str, Capacity]:
        return {each.name: each for each in self._capacities}

    @property
    def with_operations(self) -> list[str]:
        """The capacities that are replayed from operations, and not from a series."""
        return [
            n for n in self.spans_micros if n in self._folded.cells and n not in self.unreplayed
        ]

    @property
    def lacks(self) -> frozenset[Lack]:
        """Why the figures may be too low, on any capacity. It is empty if they hold."""
        return frozenset(lack for job in self._jobs for lack in job.capacity.lacks)

    @property
    def has_work_that_escapes_throttling(self) -> bool:
        return self._folded.has_work_that_escapes_throttling

    @property
    def _timeline_rows(self) -> int:
        return sum(job.capacity.timeline_rows for job in self._jobs)

    @cached_property
    def _runs(self) -> engine.Runs:
        return run(self._jobs, "timeline" if self._keeps_timeline else "episodes")

    @property
    def _keeps_timeline(self) -> bool:
        return self._timeline_rows <= _KEPT_TIMELINE_ROWS

    def _run_timelines(self) -> engine.Runs:
        if self._timeline_rows > limits.MAX_TIMELINE_ROWS:
            raise InputError(
                f"the timeline would have {self._timeline_rows:,} rows, above the limit of "
                f"{limits.MAX_TIMELINE_ROWS:,}; replay fewer capacities, or use fabcore.fleet"
            )
        return run(self._jobs, "timeline")

    @cached_property
    def summary(self) -> pl.DataFrame:
        return summaries.summarise([(self.scenario, self._capacities)], self._runs)

    @cached_property
    def timeline(self) -> pl.DataFrame:
        runs = self._runs if self._keeps_timeline else self._run_timelines()
        return tables.timeline(list(self.capacities), runs.take_timeline())

    @cached_property
    def episodes(self) -> pl.DataFrame:
        workspaces = list(self._folded.workspaces)
        return tables.episodes(list(self.capacities), workspaces, self._runs.episodes())

    @property
    def _findings(self) -> Findings:
        owing = list(compress(self.capacities, self._runs.totals()["carryforward_left"]))
        given = (self.scenario, self._source, self._folded, self._capacities)
        return Findings(*given, self.summary, owing, self.sweep, self.unreplayed)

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
        outcomes = (rows[list(schema)] for rows in self._traced([]))
        rows = self.telemetry.operations
        # A scenario's additions come after the input's rows.
        return rows.hstack(pl.concat([pl.DataFrame(schema=schema), *outcomes]).head(rows.height))

    def rows(self, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield the operations again, in batches, with what the replay did with each.

        Besides the input's `columns`, a batch has `capacity`, `start`, `end`, `count`, `billable`
        and `on_demand` as replayed, `outcome`, `reason`, `replayed_cu_seconds`, and the window
        that the row had or would have had: `opens`, `length`, and `closes`, which a pause may
        bring forward. These three count timepoints.
        """
        for rows in self._traced(columns):
            rows = rows.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
            is_all = self.capacities.keys() >= self._folded.ledgers.keys()
            yield rows if is_all else rows.filter(pl.col("capacity").is_in(list(self.capacities)))

    @property
    def _run_of_ledger(self) -> list[int | None]:
        numbers = {name: number for number, name in enumerate(self.capacities)}
        return [numbers.get(name) for name in self._folded.ledgers]

    def _traced(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        folded = self._folded
        frames = folded.frames(["start", *columns])
        with folded.naming_bad_input():
            for (batches, lookups), frame in zip(folded.batches(), frames, strict=True):
                for batch in batches:
                    trace = self._runs.trace(
                        batch, lookups, folded.key.smoothing, self._run_of_ledger
                    )
                    own, frame = frame[: len(batch.start)], frame[len(batch.start) :]
                    yield own.with_columns(tables.traced(trace, list(folded.ledgers)).get_columns())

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
        runs = self._run_timelines() if shares else self._runs
        ends = [each.span_micros[1] for each in self._capacities]
        smoothing = self._folded.key.smoothing
        tally = engine.Tally(
            runs, self._run_of_ledger, ends, smoothing, periods_micros, shares, log_costs
        )
        series = [n for n, each in enumerate(self._capacities) if shares and each.is_series]
        lines = self._folded.tallied(tally, names, series)
        if series:
            is_series = pl.col("run").is_in(series)
            own = (
                pl.when(is_series).then(pl.lit(UNATTRIBUTED)).otherwise(n).alias(n) for n in names
            )
            lines = lines.with_columns(own)
        return lines.select(
            tables.labels(list(self.capacities), lines["run"]).alias("capacity"),
            *names,
            pl.col("^(period|operations|delayed|rejected|measured|log_cost.*|.*cu_seconds)$"),
            throttled_minutes=pl.col("throttled_timepoints") * TIMEPOINT_MINUTES,
        )


def _summarised(replays: Sequence[Replay]) -> pl.DataFrame:
    runs = run([job for each in replays for job in each._jobs], "totals")
    firsts = accumulate((len(each._jobs) for each in replays), initial=0)
    pairs = zip(replays, firsts, strict=False)
    return summaries.summarise(
        [(r.scenario, as_replayed(r._jobs, runs, n)) for r, n in pairs], runs
    )


def summaries_of(replays: Sequence[Replay]) -> list[pl.DataFrame]:
    """Return the summary of each replay. They run in parallel, and keep no details."""
    rows = _summarised(replays)
    edges = pairwise(accumulate((len(each._jobs) for each in replays), initial=0))
    return [rows[first:end] for first, end in edges]


def joined(groups: Sequence[Sequence[Work]]) -> list[Work]:
    """Return the sum of each group of works from `Replay.work_by`, over all their periods."""
    sums = engine.Cells.combined([[(work.cells, 1.0) for work in group] for group in groups])
    return [
        group[0]._replace(
            cells=cells,
            first=min(work.first for work in group),
            end=max(work.end for work in group),
        )
        for group, cells in zip(groups, sums, strict=True)
    ]
