"""What a capacity's work needs of a SKU besides CU, and what is not known about that."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore import skus, telemetry
from fabcore._ledger import Replay
from fabcore._util import dictionary_encode, rows_where
from fabcore.billing import LICENCE_CU
from fabcore.experiences import CATEGORIES, POWER_BI, SEMANTIC_MODELS, SPARK, WAREHOUSE, traits
from fabcore.scenario import Scenario, named_skus
from fabcore.skus import Sku
from fabcore.spark import peaks_of
from fabcore.warehouse import smallest_clear_cu

_MODEL_LIMITS = {
    "model_memory_gb": "{:,g} GB of memory per model",
    "query_memory_gb": "{:,g} GB per query",
    "directquery_connections": "{:,g} DirectQuery connections per model",
    "direct_lake_rows_millions": "{:,g} million rows per Direct Lake table",
    "direct_lake_model_gb": "{:,g} GB per Direct Lake model",
}
_NO_ROLES = dict.fromkeys(("spark", "warehouse", "refresh", "model", "view"), False)


class Needs(NamedTuple):
    """`kept_sku` and `keeps_licences` hold today's limits, which stay while a fact is unknown."""

    spark_vcores: float = 0
    warehouse_cu: int = 0
    unexplained_cu: int = 0
    refreshes: int = 0
    model_gb: float = 0
    viewers: frozenset[str] = frozenset()
    serves_models: bool = False
    kept_sku: Sku | None = None
    keeps_licences: bool = False
    has_free_viewers: bool = False

    def within(self, today: Scenario, growth: float) -> "Needs":
        """Return the needs of work that has run on a setup, and so fits it but for its growth."""
        sku = smallest_sku(today)
        moved = moved_of(today)
        most_vcores = math.inf if SPARK in moved else sku.spark_burst_vcores * max(growth, 1)
        most_cu = math.inf if WAREHOUSE in moved or growth > 1 else sku.cu
        return self._replace(
            spark_vcores=min(self.spark_vcores, most_vcores),
            warehouse_cu=int(min(self.warehouse_cu, most_cu)),
            refreshes=int(min(self.refreshes, limit_of(sku, "parallel_refreshes") or math.inf)),
        )

    def broken_by(self, setup: Scenario) -> Iterator[str]:
        """Yield each known limit that the setup's smallest size would break."""
        sku = smallest_sku(setup)
        moved = moved_of(setup)
        if SPARK not in moved and self.spark_vcores > sku.spark_burst_vcores:
            yield f"Spark needs about {self.spark_vcores:,.0f} vCores at once"
        if WAREHOUSE not in moved and self.warehouse_cu > sku.cu:
            yield f"warehouse queries need the guardrail of an F{self.warehouse_cu}"
        if self.unexplained_cu > sku.cu:
            yield "the operations are only a part of the work"
        if self.refreshes > limit_of(sku, "parallel_refreshes"):
            yield f"{self.refreshes} models refresh at once"
        if self.model_gb > limit_of(sku, "model_memory_gb"):
            yield f"the largest model needs {self.model_gb:g} GB"
        elif self.serves_models and not sku.cu:
            yield "Microsoft publishes no model limits for an F0"

    def unknowns(self, setup: Scenario) -> Iterator[str]:
        """Yield each fact that would have to be known before the setup could be advised."""
        sku = smallest_sku(setup)
        if self.kept_sku and falling_limits(self.kept_sku, sku):
            yield "largest_model_gb"
        if self.keeps_licences and sku.cu < LICENCE_CU:
            yield "viewers"

    def objection(self, setup: Scenario, knows_all: bool = False) -> str | None:
        """Return the first limit that a setup breaks, or "unknown" if a fact is missing."""
        is_unknown = not knows_all and any(self.unknowns(setup))
        return next(self.broken_by(setup), "unknown" if is_unknown else None)


def moved_of(setup: Scenario) -> Collection[str]:
    """Return the categories that a setup bills on demand."""
    if setup.sku == skus.F0.name:
        return CATEGORIES
    return setup.on_demand.experiences if setup.on_demand else ()


def smallest_sku(setup: Scenario) -> Sku:
    return min(map(skus.sku, named_skus(setup)), key=lambda sku: sku.cu)


def largest_sku(setup: Scenario) -> Sku:
    names = [*named_skus(setup), *([setup.autoscale.max_sku] if setup.autoscale else [])]
    return max(map(skus.sku, names), key=lambda sku: sku.cu)


@cache
def limit_of(sku: Sku, name: str) -> float:
    """Return a SKU's limit. Where none is published, it has at least that of a smaller SKU."""
    return max((getattr(each, name) or 0 for each in skus.F_SKUS if each.cu <= sku.cu), default=0)


def falling_limits(today: Sku, planned: Sku) -> list[str]:
    """Return the limits on semantic models that a resize lowers, in words."""
    return [
        words.format(limit_of(planned, name))
        for name, words in _MODEL_LIMITS.items()
        if limit_of(planned, name) < limit_of(today, name)
    ]


def _roles(kind: str, billing_mode: str | None, operation: str | None, *telling: Any) -> list[bool]:
    named = traits(*telling)
    is_model = named.category == SEMANTIC_MODELS
    is_own = not telemetry.is_on_demand(billing_mode)
    return [
        named.experience == SPARK and is_own,
        named.experience == WAREHOUSE and is_own,
        is_model and "refresh" in (operation or "").lower(),
        is_model,
        named.experience == POWER_BI and kind == "interactive",
    ]


def limited_work(replay: Replay) -> pl.DataFrame:
    """Return the operations that meet a limit, as replayed, with a flag for each kind of them.

    Of the many queries of a model, one row per workspace and user is kept.
    """
    names = ["workspace", "item", "operation", "operation_id", "user", "count", "kind"]
    telling = ["kind", "billing_mode", "operation", *telemetry.TELLING_EXPERIENCE]
    wanted = [*dict.fromkeys([*names, *telling]), "end", "delay_seconds", "status"]
    empty = pl.DataFrame(schema=telemetry.OPERATIONS)
    parts = [telemetry.as_running(empty, names).with_columns(**_NO_ROLES)]
    is_named = telemetry.names_experiences(replay.telemetry.columns)
    for batch in replay.rows(wanted) if is_named else ():
        was_rejected = rows_where(batch, "status", telemetry.is_rejected)
        ran = batch.filter(~was_rejected).drop_nulls("outcome")
        codes, profiles = dictionary_encode(ran.select(n for n in set(telling) if n in ran.columns))
        roles = [_roles(*map(row.get, telling)) for row in profiles.to_dicts()]  # type: ignore[arg-type]
        flags = pl.DataFrame(roles, dict.fromkeys(_NO_ROLES, pl.Boolean), orient="row")[codes]
        who, _ = dictionary_encode(ran.select("^(capacity|workspace|user)$", code=pl.Series(codes)))
        is_first = (flags["model"] | flags["view"]) & pl.Series(who).is_first_distinct()
        kept = flags["spark"] | flags["warehouse"] | flags["refresh"] | is_first
        rows = ran.filter(kept).with_columns(cu_seconds="replayed_cu_seconds")
        parts.append(telemetry.as_running(rows, names).hstack(flags.filter(kept)))
    return pl.concat(parts)


def _most_refreshes(work: pl.DataFrame) -> int:
    """Return the most refreshes at once. One model's overlapping rows are one refresh."""
    if work.is_empty():
        return 0
    model = ["workspace", "item"] if work["item"].count() else pl.int_range(pl.len())
    begins = (pl.col("start") >= pl.col("end").cum_max().shift()).fill_null(True)
    runs = (
        work.with_columns(telemetry.measurable_end(), model=pl.struct(model).hash())
        .sort("start")
        .with_columns(run=begins.cum_sum().over("model"))
        .group_by("model", "run")
        .agg(pl.min("start"), pl.max("end"))
    )
    running = telemetry.Load(runs["start"].to_numpy(), runs["end"].to_numpy(), np.ones(len(runs)))
    return round(float(running.levels.max()))


def needs_of(
    work: pl.DataFrame, todays: Sequence[Sku], model_gb: float | None, may_serve: bool = False
) -> Needs:
    """Return the needs of some `limited_work` on one capacity, which runs on `todays` SKUs now."""
    work = work.with_columns(capacity=pl.lit("all"))
    serves = may_serve or bool(work["model"].any())
    largest = max(todays, key=lambda sku: sku.cu, default=None)
    kept_gb = limit_of(largest, "model_memory_gb") if largest else 0
    refreshes = _most_refreshes(work.filter("refresh"))
    needed_gb = model_gb or 0
    if refreshes or may_serve:
        # A refresh needs twice the model's size, unless today's SKU shows that less will do.
        needed_gb = min(2 * needed_gb, kept_gb) if needed_gb <= kept_gb else 2 * needed_gb
    has_free_viewers = largest is not None and largest.cu >= LICENCE_CU
    is_unnamed = (serves or bool(work["view"].any())) and not work["user"].count()
    return Needs(
        spark_vcores=max(peaks_of(work.filter("spark")).values(), default=0),
        warehouse_cu=smallest_clear_cu(work.filter("warehouse")),
        refreshes=refreshes,
        model_gb=needed_gb,
        viewers=frozenset(work.filter("view")["user"].drop_nulls()),
        serves_models=serves,
        kept_sku=largest if serves and model_gb is None else None,
        keeps_licences=is_unnamed and has_free_viewers,
        has_free_viewers=has_free_viewers,
    )
