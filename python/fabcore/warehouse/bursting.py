"""Scale factors of operations, workspaces and capacities, on one SKU and on the others."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import polars as pl

from fabcore import skus
from fabcore._files import Options, SourceLike
from fabcore.answers import Answer, Table
from fabcore.errors import InputError
from fabcore.options import CapacityOption, Option, checked
from fabcore.scenario import RECORDED, Event
from fabcore.telemetry import Recorded, Replayed, TelemetryLike, load, names_experiences
from fabcore.timepoints import TIME
from fabcore.warehouse import guardrails, peaks
from fabcore.warehouse.insights import Queries, open_queries
from fabcore.warehouse.matching import with_requests
from fabcore.warehouse.peaks import POOL, TERMS, TOLERANCE
from fabcore.warehouse.work import NAMES, extra_seconds, limit_cu, measured_seconds, operations_of
from fabcore.wording import Caveat, counted, duration, listed

_NOTES = {
    "metered_by_node": "Since August 2026 the same cores count far fewer CU, so the guardrail in CU"
    " is lower. Each pool is taken to get a third of its workspace's.",
    "factor_is_average": "A factor is an average over the run, so the peak is higher and more work"
    " may hit the guardrail. Such work runs longer or is rejected.",
    "billing_intervals": "An operation may be a billing interval and not one query, so its factor"
    " is an estimate.",
    "pool_unknown": "For {operations:# operation} it is not known whether they read or wrote, so"
    " they count as queries. Query insights ({--queries}) tell them apart.",
    "workspace_unknown": "Operations that name no workspace count as one workspace.",
    "experience_unknown": "No column names the operations, so all background ones count as"
    " warehouse work.",
    "sku_unknown": "Left out {names:list}, whose SKU is not known. Name one with {--sku}.",
}


def _how_many(test: pl.Expr) -> pl.Expr:
    return pl.col("count").filter(test).sum()


def _longer(seconds: float) -> str:
    return duration(max(seconds, 1) / 60) if seconds else ""


_CELLS = dict.fromkeys(("extra_seconds", "longest_extra_seconds"), _longer)
_CELLS |= dict.fromkeys(("guardrail", "ceiling"), "{:,.4g}x".format)
_HEADERS = {"extra_seconds": "Longer by at least", "guardrail_hits": "Operations"}
_HEADERS |= {"scale_factor": "Factor", "peak_scale_factor": "Peak factor"}
_HEADERS |= {"duration_seconds": "Lasted", "longest_extra_seconds": "Worst one"}


class Bursting(Answer):
    """How hard warehouse work bursts. Every factor is an average, so the real peaks are higher."""

    def __init__(self, work: pl.DataFrame, caveats: list[Caveat], top: int) -> None:
        """`work` has its `peaks.TERMS`."""
        self._top = top
        self._work = work.with_columns(pl.col("pool").fill_null("query"))
        self._pools = peaks.peaks(self._work, [*POOL, *TERMS])
        holds = {
            "metered_by_node": work["is_by_node"].any(),
            "factor_is_average": work.height,
            "billing_intervals": (work["basis"] == "operation").any(),
            "workspace_unknown": work["workspace"].has_nulls(),
        }
        self._caveats = caveats + [Caveat(code, _NOTES[code]) for code in holds if holds[code]]
        if count := work.select(_how_many(pl.col("pool").is_null())).item():
            self._caveats.append(Caveat("pool_unknown", _NOTES["pool_unknown"], operations=count))

    @property
    def caveats(self) -> list[Caveat]:
        return self._caveats

    @cached_property
    def operations(self) -> pl.DataFrame:
        """A row per operation, or per request where query insights have it.

        `basis` says where the cost comes from: the "operation" itself, the operation with the
        request's "id", or a "cpu_share" of those it overlaps. Only "id" is not `estimated`.
        """
        factor = pl.col("cu_seconds") / pl.col("count") / measured_seconds() / pl.col("sku_cu")
        extra = extra_seconds(pl.col("limit_cu"))
        return self._work.select(
            *("capacity", *NAMES, "pool", pl.col("start", "end").cast(TIME), "cu_seconds", "count"),
            duration_seconds=measured_seconds(),
            scale_factor=factor,
            bursts=factor > TOLERANCE,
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
        hits = pl.col("peak_cu") > pl.col("limit_cu") * TOLERANCE
        pools = peaks.tightest(self._pools, POOL).with_columns(hits_guardrail=hits)
        return pools.drop(TERMS).sort(-pl.col("peak_scale_factor"), *POOL)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity with warehouse work. `ceiling` counts the workspaces that have any."""
        counts = self.operations.group_by("capacity").agg(
            bursting=_how_many(pl.col("bursts")),
            guardrail_hits=_how_many(pl.col("hits_guardrail")),
            workspaces=pl.col("workspace").n_unique().cast(pl.Int64),
        )
        return (
            peaks.tightest(peaks.peaks(self._work, ["capacity", *TERMS]), ["capacity"])
            .join(counts, on="capacity")
            .with_columns(ceiling=2 * pl.col("guardrail") * pl.col("workspaces"))
            .drop(*TERMS[1:], "extra_seconds")
            .sort("capacity")
        )

    @cached_property
    def skus(self) -> pl.DataFrame:
        """The same work on each F SKU. The extra time is that of operations on their own."""
        metered = guardrails.METERED_BY_NODE if self._work["is_by_node"].any() else None
        rows, slowed = [], self._work.select("start", "end", "cu_seconds", "count")
        for sku in skus.F_SKUS:
            most_cu = guardrails.guardrail_cu(sku, metered)
            # A larger SKU slows only what the one before did.
            slowed = slowed.with_columns(extra=extra_seconds(limit_cu(sku)))
            slowed = slowed.filter(pl.col("extra") > 0)
            over = self._pools.filter(peaks.passes_guardrail(sku)).unique(["capacity", "workspace"])
            rows.append(
                {
                    "sku": sku.name,
                    "guardrail": most_cu / sku.cu,
                    "guardrail_cu": float(most_cu),
                    "guardrail_hits": slowed["count"].sum(),
                    "extra_seconds": float((slowed["extra"] * slowed["count"]).sum()),
                    "longest_extra_seconds": slowed["extra"].max() or 0.0,
                    "workspaces_hit": over.height,
                }
            )
        return pl.DataFrame(rows)

    def _answer(self) -> str:
        if self._work.is_empty():
            return "The input has no warehouse or SQL endpoint operations."
        total, bursting, hits = map(sum, self.summary["operations", "bursting", "guardrail_hits"])
        over = self.workspaces.filter("hits_guardrail")["workspace"].fill_null("one workspace")
        verdict = "none hits the guardrail"
        if hits:
            least = _longer(self.operations.select(pl.max("extra_seconds")).item())
            verdict = f"{hits:,} would hit the guardrail, the worst running at least {least} longer"
        elif len(over):
            names = listed(over.unique(maintain_order=True).to_list(), 3)
            verdict += f" alone, but overlapping work in {names} would"
        sizes = self._pools.sort("capacity", "start")["sku"].unique(maintain_order=True)
        clear = self.skus.filter(workspaces_hit=0)["sku"]
        advice = "Some workspace passes it on every SKU."
        if len(clear):
            advice = f"The smallest SKU on which no workspace passes it is {clear[0]}."
        return (
            f"On {listed(sizes.to_list())}, {bursting:,} of {counted(total, 'warehouse operation')}"
            f" burst and {verdict}{' (estimated)' * self.operations['estimated'].any()}. {advice}"
        )

    def _table(self, name: str, rows: pl.DataFrame, shown: str, most: int, title: str) -> Table:
        columns = {column: _HEADERS.get(column, "") for column in shown.split()}
        columns = columns if self._work.height and rows.height and most else {}
        return Table(name, rows, columns, title, view=rows[:most], cells=_CELLS, most_rows=most)

    def _tables(self) -> Iterator[Table]:
        top, capacities = self._top, self.summary.height
        shown = "capacity " * (capacities > 1) + "workspace pool peak_at"
        shown += " peak_scale_factor guardrail extra_seconds"
        yield self._table("workspaces", self.workspaces, shown, top, "Overlapping work, estimated")
        bursts = self.operations.filter("bursts")
        highest = bursts.sort("scale_factor", descending=True, maintain_order=True).head(top)
        shown = "start item pool cu_seconds duration_seconds scale_factor extra_seconds estimated"
        yield self._table("operations", highest, shown, top, "Highest scale factors")
        shown = "capacity sku workspaces peak_scale_factor ceiling"
        yield self._table("summary", self.summary, shown, capacities, "")
        shown = "sku guardrail guardrail_cu guardrail_hits workspaces_hit"
        shown += " extra_seconds longest_extra_seconds"
        most = int((self.skus["workspaces_hit"] > 0).sum()) + 1
        title = "What would hit the guardrail on each SKU"
        yield self._table("skus", self.skus, shown, most, title)


@checked
def analyse(
    telemetry: TelemetryLike,
    sku: Annotated[
        str | skus.Sku | None, Option("Such as F8.  [default: the recorded ones]", metavar="SKU")
    ] = None,
    *,
    queries: Queries | SourceLike | None = None,
    capacity: CapacityOption = None,
    top: Annotated[int, Option("Rows to list.", least=0)] = 10,
) -> Bursting:
    """Return how the warehouse operations burst on a SKU, or on those recorded.

    `queries` are query insights: anything that `read_queries` takes or returns.
    """
    if isinstance(telemetry, Replayed) and not (sku or telemetry.scenario.capacities):
        sku = None if telemetry.scenario.sku == RECORDED else telemetry.scenario.sku
    chosen = None if sku is None else guardrails.sized(sku)
    loaded = load(telemetry)
    if not loaded.has_operations:
        loaded.require_replayable()
        raise InputError("the input is a series; scale factors need operations")
    caveats = list(loaded.caveats)
    if not (is_told := names_experiences(loaded.columns)):
        caveats.append(Caveat("experience_unknown", _NOTES["experience_unknown"]))
    work = operations_of(loaded, all_background=not is_told)
    if queries is not None:
        requests = open_queries([queries], Options())
        caveats += requests.caveats
        work = with_requests(work, requests.rows, caveats)
    names = work["capacity"].unique().sort().to_list()
    if capacity is not None:
        known = loaded.names("capacity")
        names = known.chosen(capacity, sorted({*known.shown, *names}))
    recorded = Recorded(loaded)
    sized = [name for name in names if chosen or recorded.has_sizes(name)]
    if work.height and not sized:
        template = "the telemetry records no SKU of a known size; name one, such as {--sku}"
        raise InputError(template, "sku_unknown", parameter="sku", sku="F64")
    if unsized := [name for name in names if name not in sized]:
        caveats.append(Caveat("sku_unknown", _NOTES["sku_unknown"], names=unsized))
    sizes = {name: [Event(0, chosen)] if chosen else recorded.sizes(name) for name in sized}
    return Bursting(peaks.with_terms(work, sizes), caveats, top)
