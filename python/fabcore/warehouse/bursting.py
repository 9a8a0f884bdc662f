"""Scale factors of operations, workspaces and capacities, on one SKU and on the others."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from fabcore import skus
from fabcore._files import Options, SourceLike
from fabcore._util import counted, duration, listed
from fabcore.errors import InputError, option
from fabcore.scenario import RECORDED
from fabcore.telemetry import (
    Recorded,
    Replayed,
    TelemetryLike,
    cu_load,
    load,
    measurable_end,
    names_experiences,
)
from fabcore.timepoints import TIME
from fabcore.warehouse import guardrails
from fabcore.warehouse.insights import Queries, open_queries
from fabcore.warehouse.matching import with_requests
from fabcore.warehouse.work import NAMES, extra_seconds, measured_seconds, operations_of

_POOL = ["capacity", "workspace", "pool"]
# Sums of rates are not exact.
_TOLERANCE = 1 + 1e-9


def _stretches(work: pl.DataFrame) -> pl.DataFrame:
    """Each run of overlapping work in one pool, as if it were one operation."""
    begins = pl.col("start") >= pl.col("end").cum_max().shift()
    return (
        work.with_columns(measurable_end())
        .sort("start")
        .with_columns(stretch=begins.fill_null(True).cum_sum().over(_POOL))
        .group_by(*_POOL, "stretch")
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
    schema = {**dict.fromkeys(by, pl.String), **figures, "peak_at": pl.Int64}
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("peak_at").cast(TIME))


def _how_many(test: pl.Expr) -> pl.Expr:
    return pl.col("count").filter(test).sum()


class Bursting:
    """How hard warehouse work bursts. Every factor is an average, so the real peaks are higher."""

    def __init__(self, work: pl.DataFrame, sizes: Mapping[str, skus.Sku], notes: list[str]) -> None:
        self._sizes, self._notes = dict(sizes), notes
        self._unknown_pools = int(work.filter(pl.col("pool").is_null())["count"].sum())
        self._work = work.with_columns(pl.col("pool").fill_null("query"))
        self._stretches, self._pools = _stretches(self._work), _peaks(self._work, _POOL)

    def _per_capacity(self, figure: Any, dtype: Any = pl.Int64) -> pl.Expr:
        values = {capacity: figure(sku) for capacity, sku in self._sizes.items()}
        if not values:
            return pl.lit(None, dtype)
        return pl.col("capacity").replace_strict(values, return_dtype=dtype)

    @cached_property
    def operations(self) -> pl.DataFrame:
        """A row per operation, or per request where query insights have it.

        `basis` says where the cost comes from: the "operation" itself, the operation with the
        request's "id", or a "cpu_share" of those it overlaps. Only "id" is not `estimated`.
        """
        cu = pl.col("cu_seconds") / pl.col("count") / measured_seconds()
        factor = cu / self._per_capacity(lambda sku: sku.cu)
        extra = extra_seconds(self._per_capacity(guardrails.guardrail_cu))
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
        limit_cu = self._per_capacity(guardrails.guardrail_cu)
        # Null keys never join, and the option for it has changed its name.
        keys = [pl.col(name).fill_null("\0").alias(name) for name in _POOL]
        columns = [*_POOL, "start", "end", "cu_seconds", pl.col("count").cast(pl.Int64)]
        both = pl.concat(table.select(columns) for table in (self._stretches, self._work))
        extra = both.group_by(keys).agg(extra_seconds=extra_seconds(limit_cu).max())
        return (
            self._pools.with_columns(keys)
            .join(extra, on=_POOL)
            .with_columns(
                pl.col(_POOL).replace("\0", None),
                peak_scale_factor=pl.col("peak_cu") / self._per_capacity(lambda sku: sku.cu),
                guardrail=self._per_capacity(guardrails.guardrail),
                hits_guardrail=pl.col("peak_cu") > limit_cu * _TOLERANCE,
            )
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
            _peaks(self._work, ["capacity"])
            .join(counts, on="capacity")
            .with_columns(
                sku=self._per_capacity(lambda sku: sku.name, pl.String),
                peak_scale_factor=pl.col("peak_cu") / self._per_capacity(lambda sku: sku.cu),
                guardrail=self._per_capacity(guardrails.guardrail),
                ceiling=self._per_capacity(guardrails.ceiling, pl.Float64) * pl.col("workspaces"),
            )
            .sort("capacity")
        )

    @cached_property
    def skus(self) -> pl.DataFrame:
        """The same work on each F SKU. The extra time is that of operations on their own."""
        rows = []
        for sku in skus.F_SKUS:
            limit_cu = guardrails.guardrail_cu(sku)
            extra = extra_seconds(limit_cu)
            over = self._pools.filter(pl.col("peak_cu") > limit_cu * _TOLERANCE)
            figures = self._work.select(
                guardrail_hits=_how_many(extra > 0),
                extra_seconds=(extra * pl.col("count")).sum(),
                longest_extra_seconds=extra.max().fill_null(0),
            )
            rows.append(
                {
                    "sku": sku.name,
                    "guardrail": guardrails.guardrail(sku),
                    "guardrail_cu": limit_cu,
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
        on = listed(self.summary["sku"].unique(maintain_order=True).to_list())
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
    """Return how the warehouse operations burst on a SKU, or on the last one recorded.

    `queries` are query insights: anything that `read_queries` takes or returns.
    """
    if sku is None and isinstance(telemetry, Replayed) and telemetry.scenario.sku != RECORDED:
        sku = telemetry.scenario.sku
    chosen = None if sku is None else skus.sku(sku)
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
        sizes[capacity] = chosen or skus.sku(recorded.sizes(capacity)[-1].sku or "")
    return Bursting(work, sizes, notes)
