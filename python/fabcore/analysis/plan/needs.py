"""What a capacity's work needs of a SKU besides CU, and what is not known about that."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import Replay
from fabcore._util import dictionary_encode, rows_where
from fabcore.billing import LICENCE_CU
from fabcore.experiences import POWER_BI, SEMANTIC_MODELS, SPARK, WAREHOUSE, traits
from fabcore.scenario import Scenario, named_skus
from fabcore.skus import Sku
from fabcore.spark import peaks_of
from fabcore.telemetry import (
    OPERATIONS,
    TELLING_EXPERIENCE,
    Load,
    as_running,
    is_on_demand,
    is_rejected,
    measurable_end,
    names_experiences,
)
from fabcore.warehouse import smallest_clear_cu

_MODEL_LIMITS = {
    "model_memory_gb": "{:,g} GB of memory per model",
    "query_memory_gb": "{:,g} GB per query",
    "directquery_connections": "{:,g} DirectQuery connections per model",
    "direct_lake_rows_millions": "{:,g} million rows per Direct Lake table",
    "direct_lake_model_gb": "{:,g} GB per Direct Lake model",
}
_ROLES = ("spark", "warehouse", "model", "refresh", "view")


class Needs(NamedTuple):
    """`kept_sku` and `keeps_licences` hold today's limits, which stay while a fact is unknown."""

    spark_vcores: float = 0
    warehouse_cu: int = 0
    refreshes: int = 0
    model_gb: float = 0
    viewers: frozenset[str] = frozenset()
    serves_models: bool = False
    kept_sku: Sku | None = None
    keeps_licences: bool = False

    def within(self, today: Scenario, growth: float) -> "Needs":
        """Return the needs of work that has run on a setup, and so fits it but for its growth."""
        sku = smallest_sku(today)
        moved = today.on_demand.experiences if today.on_demand else ()
        if not sku.cu:
            return self
        most_vcores = math.inf if SPARK in moved else sku.spark_burst_vcores * max(growth, 1)
        most_cu = math.inf if WAREHOUSE in moved or growth > 1 else sku.cu
        return self._replace(
            spark_vcores=min(self.spark_vcores, most_vcores),
            warehouse_cu=int(min(self.warehouse_cu, most_cu)),
            refreshes=int(min(self.refreshes, limit_of(sku, "parallel_refreshes"))),
        )

    def broken_by(self, setup: Scenario) -> Iterator[str]:
        """Yield each known limit that the setup's smallest size would break."""
        sku = smallest_sku(setup)
        moved = setup.on_demand.experiences if setup.on_demand else ()
        if sku.cu and SPARK not in moved and self.spark_vcores > sku.spark_burst_vcores:
            yield f"Spark needs about {self.spark_vcores:,.0f} vCores at once"
        if sku.cu and WAREHOUSE not in moved and self.warehouse_cu > sku.cu:
            yield f"warehouse queries need the guardrail of an F{self.warehouse_cu}"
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


def _roles(row: Mapping[str, str | None]) -> list[bool]:
    named = traits(*map(row.get, TELLING_EXPERIENCE))
    is_model = named.category == SEMANTIC_MODELS
    is_own = not is_on_demand(row.get("billing_mode"))
    return [
        named.experience == SPARK and is_own,
        named.experience == WAREHOUSE and is_own,
        is_model,
        is_model and "refresh" in (row.get("operation") or "").lower(),
        named.experience == POWER_BI and row["kind"] == "interactive",
    ]


def limited_work(replay: Replay) -> pl.DataFrame:
    """Return the operations that meet a limit, as replayed, with a flag for each kind of them.

    Of the many queries of a model, one row per workspace and user is kept.
    """
    names = ["workspace", "item", "operation", "operation_id", "user", "count", "kind"]
    wanted = [*names, *TELLING_EXPERIENCE, "billing_mode", "end", "delay_seconds", "status"]
    flags = {role: pl.lit(False) for role in _ROLES}
    parts = [as_running(pl.DataFrame(schema=OPERATIONS), names).with_columns(**flags)]
    for batch in replay.rows(wanted) if names_experiences(replay.telemetry.columns) else ():
        batch = batch.filter(
            pl.col("outcome").is_not_null() & ~pl.Series(rows_where(batch, "status", is_rejected))
        )
        codes, profiles = dictionary_encode(
            batch.select(
                n for n in ("kind", "billing_mode", *TELLING_EXPERIENCE) if n in batch.columns
            )
        )
        roles = np.array([_roles(row) for row in profiles.to_dicts()], np.bool_).reshape(
            -1, len(_ROLES)
        )
        who, _ = dictionary_encode(
            batch.select(pl.col("^(capacity|workspace|user)$"), code=pl.Series(codes))
        )
        is_first = pl.Series(who).is_first_distinct().to_numpy()
        kept = np.asarray(roles[:, [0, 1, 3]].any(axis=1))[codes] | (
            is_first & np.asarray(roles.any(axis=1))[codes]
        )
        rows = as_running(batch.filter(kept).with_columns(cu_seconds="replayed_cu_seconds"), names)
        parts.append(
            rows.hstack(pl.DataFrame(dict(zip(_ROLES, roles[codes[kept]].T, strict=True))))
        )
    return pl.concat(parts)


def _most_refreshes(work: pl.DataFrame) -> int:
    """Return the most refreshes at once. One model's overlapping rows are one refresh."""
    if work.is_empty():
        return 0
    model = ["workspace", "item"] if work["item"].count() else pl.int_range(pl.len())
    begins = (pl.col("start") >= pl.col("end").cum_max().shift()).fill_null(True)
    runs = (
        work.with_columns(measurable_end(), model=pl.struct(model).hash())
        .sort("start")
        .with_columns(run=begins.cum_sum().over("model"))
        .group_by("model", "run")
        .agg(pl.min("start"), pl.max("end"))
    )
    running = Load(runs["start"].to_numpy(), runs["end"].to_numpy(), np.ones(runs.height))
    return round(float(running.levels.max()))


def needs_of(
    work: pl.DataFrame,
    todays: Sequence[Sku],
    model_gb: float | None,
    may_serve_models: bool = False,
) -> Needs:
    """Return the needs of some `limited_work` on one capacity, which runs on `todays` SKUs now."""
    work = work.with_columns(capacity=pl.lit("all"))
    serves = may_serve_models or bool(work["model"].any())
    largest = max(todays, key=lambda sku: sku.cu, default=None)
    kept_gb = limit_of(largest, "model_memory_gb") if largest else 0
    refreshes = _most_refreshes(work.filter("refresh"))
    needed_gb = model_gb or 0
    if refreshes or may_serve_models:
        # A refresh needs twice the model's size, unless today's SKU shows that less will do.
        needed_gb = min(2 * needed_gb, kept_gb) if needed_gb <= kept_gb else 2 * needed_gb
    viewers = frozenset(work.filter("view")["user"].drop_nulls())
    is_viewed = serves or bool(work["view"].any())
    return Needs(
        spark_vcores=max(peaks_of(work.filter("spark")).values(), default=0),
        warehouse_cu=smallest_clear_cu(work.filter("warehouse")),
        refreshes=refreshes,
        model_gb=needed_gb,
        viewers=viewers,
        serves_models=serves,
        kept_sku=largest if serves and model_gb is None else None,
        keeps_licences=is_viewed
        and not work["user"].count()
        and any(sku.cu >= LICENCE_CU for sku in todays),
    )
