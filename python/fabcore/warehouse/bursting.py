"""Scale factors of operations, workspaces and capacities, on one SKU and on the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from fabcore import skus
from fabcore._files import Options, SourceLike
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Event
from fabcore.telemetry import (
    Recorded,
    Replayed,
    TelemetryLike,
    cu_load,
    load,
    measurable_end,
    names_experiences,
)
from fabcore.timepoints import TIME, TIMEPOINT_MICROS
from fabcore.warehouse import guardrails
from fabcore.warehouse.insights import Queries, open_queries
from fabcore.warehouse.matching import with_requests
from fabcore.warehouse.work import (
    NAMES,
    extra_seconds,
    in_pools,
    limit_cu,
    measured_seconds,
    operations_of,
)
from fabcore.wording import counted, duration, listed, option

_POOL = ["capacity", "workspace", "pool"]
# Sums of rates are not exact.
_TOLERANCE = 1 + 1e-9
# What holds for work on one SKU under one way of metering.
_TERMS = ["sku", "sku_cu", "limit_cu", "is_by_node"]


def _stretches(work: pl.DataFrame) -> pl.DataFrame:
    """Each run of overlapping work in one pool, as if it were one operation."""
    begins = pl.col("start") >= pl.col("end").cum_max().shift()
    return (
        work.with_columns(measurable_end())
        .sort("start")
        .with_columns(stretch=begins.fill_null(True).cum_sum().over(_POOL))
        .group_by(*_POOL, *_TERMS, "stretch")
        .agg(pl.col("start").min(), pl.col("end").max(), pl.col("cu_seconds").sum(), count=1)
    )


def _peaks(work: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    rows = []
    for key, part in work.partition_by(by, as_dict=True).items():
        load = cu_load(part)
        peak = int(load.levels.argmax())
        totals = part.select(pl.col("count", "cu_seconds").sum()).row(0)
        rows.append((*key, *totals, float(load.levels[peak]), int(load.times[peak])))
    figures = {"operations": pl.Int64, "cu_seconds": pl.Float64, "peak_cu": pl.Float64}
    schema: dict[str, Any] = {
        **{name: work.schema[name] for name in by},
        **figures,
        "peak_at": pl.Int64,
    }
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("peak_at").cast(TIME))


def _with_terms(work: pl.DataFrame, sizes: Mapping[str, Sequence[Event]]) -> pl.DataFrame:
    """Return the work with the SKU and the guardrail at its start. An F0 has neither."""
    name = pl.lit(None, pl.String)
    for capacity, events in sizes.items():
        times = pl.Series(
            [event.timepoint * TIMEPOINT_MICROS for event in events[1:]], dtype=pl.Int64
        )
        names = pl.Series([event.sku.name for event in events if event.sku])
        own = (
            names.gather(times.search_sorted(work["start"], side="right"))
            if len(times)
            else names[0]
        )
        name = pl.when(pl.col("capacity") == capacity).then(pl.lit(own)).otherwise(name)
    known = {e.sku.name: e.sku for events in sizes.values() for e in events if e.sku and e.sku.cu}

    def per_sku(figure: Callable[[skus.Sku], pl.Expr]) -> pl.Expr:
        each = (pl.when(pl.col("sku") == name).then(figure(sku)) for name, sku in known.items())
        return pl.coalesce(*each, pl.lit(None, pl.Float64))

    return (
        work.with_columns(sku=name)
        .with_columns(
            sku_cu=per_sku(lambda sku: pl.lit(float(sku.cu))),
            limit_cu=per_sku(limit_cu),
            is_by_node=limit_cu(skus.F_SKUS[0]) < guardrails.guardrail_cu(skus.F_SKUS[0]),
        )
        .drop_nulls("sku_cu")
    )


def _tightest(peaks: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Return, of the peaks under each SKU and way of metering, the nearest to its guardrail."""
    col = pl.col
    totals = peaks.with_columns(col("operations", "cu_seconds").sum().over(by))
    nearest = totals.sort(col("peak_cu") / col("limit_cu"), "peak_at").unique(by, keep="last")
    return nearest.with_columns(
        peak_scale_factor=col("peak_cu") / col("sku_cu"), guardrail=col("limit_cu") / col("sku_cu")
    )


def _how_many(test: pl.Expr) -> pl.Expr:
    return pl.col("count").filter(test).sum()


class Bursting:
    """How hard warehouse work bursts. Every factor is an average, so the real peaks are higher."""

    def __init__(
        self, work: pl.DataFrame, sizes: Mapping[str, Sequence[Event]], notes: list[str]
    ) -> None:
        """`sizes` holds each capacity's first SKU and its resizes."""
        work, self._notes = _with_terms(work, sizes), notes
        self._unknown_pools = int(work.filter(pl.col("pool").is_null())["count"].sum())
        self._work = work.with_columns(pl.col("pool").fill_null("query"))
        self._stretches = _stretches(self._work)
        self._pools = _peaks(self._work, [*_POOL, *_TERMS]).with_columns(
            start=pl.col("peak_at").dt.epoch("us")
        )

    @cached_property
    def operations(self) -> pl.DataFrame:
        """A row per operation, or per request where query insights have it.

        `basis` says where the cost comes from: the "operation" itself, the operation with the
        request's "id", or a "cpu_share" of those it overlaps. Only "id" is not `estimated`.
        """
        cu = pl.col("cu_seconds") / pl.col("count") / measured_seconds()
        factor = cu / pl.col("sku_cu")
        extra = extra_seconds(pl.col("limit_cu"))
        return self._work.select(
            "capacity",
            *NAMES,
            "pool",
            pl.col("start", "end").cast(TIME),
            "cu_seconds",
            "count",
            duration_seconds=measured_seconds(),
            scale_factor=factor,
            bursts=factor > _TOLERANCE,
            hits_guardrail=extra > 0,
            extra_seconds=extra,
            basis="basis",
            estimated=pl.col("basis") != "id",
        )

    @cached_property
    def workspaces(self) -> pl.DataFrame:
        """A row per workspace and pool, for its overlapping work together, highest first.

        `extra_seconds` is the least by which its worst stretch of work would end later.
        """
        most_cu = pl.col("limit_cu")
        # Null keys never join, and the option for it has changed its name.
        keys = [pl.col(name).fill_null("\0").alias(name) for name in _POOL]
        columns = [*_POOL, "start", "end", "cu_seconds", most_cu, pl.col("count").cast(pl.Int64)]
        both = pl.concat(table.select(columns) for table in (self._stretches, self._work))
        extra = both.group_by(keys).agg(extra_seconds=extra_seconds(most_cu).max())
        return (
            _tightest(self._pools, _POOL)
            .with_columns(keys)
            .join(extra, on=_POOL)
            .with_columns(
                pl.col(_POOL).replace("\0", None),
                hits_guardrail=pl.col("peak_cu") > most_cu * _TOLERANCE,
            )
            .drop(*_TERMS, "start")
            .sort(-pl.col("peak_scale_factor"), *_POOL)
        )

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity with warehouse work. `ceiling` counts the workspaces that have any."""
        counts = self.operations.group_by("capacity").agg(
            bursting=_how_many(pl.col("bursts")),
            guardrail_hits=_how_many(pl.col("hits_guardrail")),
            workspaces=pl.col("workspace").n_unique().cast(pl.Int64),
        )
        return (
            _tightest(_peaks(self._work, ["capacity", *_TERMS]), ["capacity"])
            .join(counts, on="capacity")
            .with_columns(ceiling=2 * pl.col("guardrail") * pl.col("workspaces"))
            .drop(_TERMS[1:])
            .sort("capacity")
        )

    @cached_property
    def skus(self) -> pl.DataFrame:
        """The same work on each F SKU. The extra time is that of operations on their own."""
        rows = []
        for sku in skus.F_SKUS:
            most_cu = guardrails.guardrail_cu(
                sku, guardrails.METERED_BY_NODE if self._work["is_by_node"].any() else None
            )
            extra = extra_seconds(limit_cu(sku))
            over = self._pools.filter(pl.col("peak_cu") > limit_cu(sku) * _TOLERANCE)
            figures = self._work.select(
                guardrail_hits=_how_many(extra > 0),
                extra_seconds=(extra * pl.col("count")).sum(),
                longest_extra_seconds=extra.max().fill_null(0),
            )
            rows.append(
                {
                    "sku": sku.name,
                    "guardrail": most_cu / sku.cu,
                    "guardrail_cu": float(most_cu),
                    **figures.row(0, named=True),
                    "workspaces_hit": len(set(over.select("capacity", "workspace").iter_rows())),
                }
            )
        return pl.DataFrame(rows)

    @cached_property
    def answer(self) -> str:
        """How much bursts, what hits the guardrail, and the smallest SKU where nothing does."""
        if self._work.is_empty():
            return "The input has no warehouse or SQL endpoint operations."
        total, bursting, hits = self.summary.select(
            pl.col("operations", "bursting", "guardrail_hits").sum()
        ).row(0)
        longest = max(self.operations["extra_seconds"])
        over = self.workspaces.filter("hits_guardrail")["workspace"].fill_null("one workspace")
        if hits:
            verdict = f"{hits:,} would hit the guardrail, the worst running at least"
            verdict += f" {duration(max(longest, 1) / 60)} longer"
        elif len(over):
            names = listed(over.unique(maintain_order=True).to_list(), 3)
            verdict = f"none hits the guardrail alone, but overlapping work in {names} would"
        else:
            verdict = "none hits the guardrail"
        clear = self.skus.filter(pl.col("workspaces_hit") == 0)["sku"]
        on = listed(
            self._work.sort("capacity", "start")["sku"].unique(maintain_order=True).to_list()
        )
        return (
            f"On {on}, {bursting:,} of {counted(total, 'warehouse operation')} burst and {verdict}"
            f"{' (estimated)' if self.operations['estimated'].any() else ''}. "
            + (
                f"The smallest SKU on which no workspace passes it is {clear[0]}."
                if len(clear)
                else "Some workspace passes it on every SKU."
            )
        )

    @cached_property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return [*self._notes, *(self._caveats() if self._work.height else ())]

    def _caveats(self) -> Iterator[str]:
        if self._work["is_by_node"].any():
            yield (
                "Since August 2026 the same cores count far fewer CU, so the guardrail in CU is"
                " lower. Each pool is taken to get a third of its workspace's."
            )
        yield (
            "A factor is an average over the run, so the peak is higher and more work may hit the"
            " guardrail. Such work runs longer or is rejected."
        )
        if (self._work["basis"] == "operation").any():
            yield (
                "An operation may be a billing interval and not one query, so its factor is an"
                " estimate."
            )
        if self._unknown_pools:
            yield (
                f"For {counted(self._unknown_pools, 'operation')} it is not known whether they read"
                f" or wrote, so they count as queries. Query insights ({option('queries')}) tell"
                " them apart."
            )
        if self._work["workspace"].has_nulls():
            yield "Operations that name no workspace count as one workspace."

    def __repr__(self) -> str:
        return f"<fabcore.warehouse.Bursting: {self.answer}>"


def analyse(
    telemetry: TelemetryLike,
    sku: str | skus.Sku | None = None,
    *,
    queries: Queries | SourceLike | None = None,
) -> Bursting:
    """Return how the warehouse operations burst on a SKU, or on those recorded.

    `queries` are query insights: anything that `read_queries` takes or returns.
    """
    if (
        sku is None
        and isinstance(telemetry, Replayed)
        and not telemetry.scenario.capacities
        and telemetry.scenario.sku != RECORDED
    ):
        sku = telemetry.scenario.sku
    chosen = None if sku is None else guardrails.sized(sku)
    loaded = load(telemetry)
    if not loaded.has_operations:
        loaded.require_replayable()
        raise InputError("the input is a series; scale factors need operations")
    notes = list(loaded.notes)
    is_told = names_experiences(loaded.columns)
    if not is_told:
        notes.append("No column names the operations, so all background ones count as warehouse's.")
    work = operations_of(loaded, all_background=not is_told)
    if queries is not None:
        requests = open_queries([queries], Options())
        notes += requests.notes
        work = with_requests(work, requests.rows, notes)
    recorded, sizes = Recorded(loaded), {}
    for capacity in work["capacity"].unique():
        if not (chosen or recorded.has_sizes(capacity)):
            raise InputError(
                f"sku: the telemetry records no SKU; name one, such as {option('sku', 'F64')}"
            )
        sizes[capacity] = [Event(0, chosen)] if chosen else recorded.sizes(capacity)
    return Bursting(work, sizes, notes)


def smallest_clear_cu(rows: pl.DataFrame) -> int:
    """Return the CU of the smallest F SKU whose guardrail no workspace passes, or of the largest.

    `rows` are warehouse operations as `as_running` gives them.
    """
    if rows.is_empty():
        return 0
    work = _with_terms(
        in_pools(rows), dict.fromkeys(rows["capacity"].unique(), (Event(0, skus.F_SKUS[0]),))
    )
    peaks = _peaks(work.with_columns(pl.col("pool").fill_null("query")), [*_POOL, "is_by_node"])
    highest = peaks.group_by("is_by_node").agg(pl.max("peak_cu")).rows()
    return next(
        (
            sku.cu
            for sku in skus.F_SKUS
            if all(
                cu
                <= _TOLERANCE
                * guardrails.guardrail_cu(sku, guardrails.METERED_BY_NODE if is_new else None)
                for is_new, cu in highest
            )
        ),
        max(skus.F_SKUS, key=lambda sku: sku.cu).cu,
    )
