"""Sizes for jobs whose source records none."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from fabcore.errors import InputError, suggestion
from fabcore.spark.limits import MAX_NODES, NODE_SIZES
from fabcore.wording import listed

_POOL = re.compile(r"([a-z-]+|\d{1,2}):(\d{1,9})(?:-(\d{1,9}))?")


class Pool(NamedTuple):
    """A node size, and the least and most nodes of one job.

    >>> Pool.parse("Medium:1-10"), str(Pool.parse("16:3"))
    (Pool(node_vcores=8, min_nodes=1, nodes=10), '3 nodes of 16 vCores')
    """

    node_vcores: int
    min_nodes: int
    nodes: int

    @classmethod
    def parse(cls, text: str) -> "Pool":
        if match := _POOL.fullmatch("".join(text.lower().split())):
            size, least, most = match[1], int(match[2]), int(match[3] or match[2])
            vcores = int(size) if size.isdigit() else NODE_SIZES.get(size.replace("-", ""), 0)
            if vcores in NODE_SIZES.values() and 1 <= least <= most <= MAX_NODES:
                return cls(vcores, least, most)
        raise InputError(
            f'got "{text}"; use SIZE:NODES or SIZE:MIN-MAX, such as medium:1-10, with a'
            f" size of {', '.join(f'{name} ({vcores})' for name, vcores in NODE_SIZES.items())}",
            parameter="pool",
        )

    def __str__(self) -> str:
        span = f"{self.min_nodes} to " if self.min_nodes < self.nodes else ""
        return (
            f"{span}{self.nodes} node{'s' if self.nodes > 1 else ''} of {self.node_vcores} vCores"
        )


# What a starter pool gives every job. How far one grew is not recorded.
ASSUMED = Pool(NODE_SIZES["medium"], 1, 1)
Pools = str | Pool | Mapping[str | None, str | Pool] | Iterable[str] | None


def by_workspace(pools: Pools) -> dict[str | None, Pool]:
    """Take one pool, a mapping, or texts such as "Sales=large:2-4". None stands for all others."""
    pairs: list[tuple[str | None, str | Pool]]
    if isinstance(pools, Pool):
        pairs = [(None, pools)]
    elif isinstance(pools, Mapping):
        pairs = list(pools.items())
    else:
        texts = [pools] if isinstance(pools, str) else pools or ()
        pairs = [(text.rpartition("=")[0], text.rpartition("=")[2]) for text in map(str, texts)]
    chosen: dict[str | None, Pool] = {}
    for workspace, given in pairs:
        name = (workspace or "").strip() or None
        pool = Pool.parse("{}:{}-{}".format(*given) if isinstance(given, Pool) else str(given))
        if chosen.setdefault(name, pool) != pool:
            raise InputError(
                f"got two sizes for {name or 'all workspaces'}; give one", parameter="pool"
            )
    return chosen


def sized(jobs: pl.DataFrame, pools: Mapping[str | None, Pool]) -> pl.DataFrame:
    """Fill in the missing sizes. `size_source` says which were "pool" or "assumed"."""
    workspace = pl.col("workspace").str.to_lowercase()
    known = jobs["workspace"].drop_nulls().unique().sort().to_list()
    choices = []
    for name, pool in pools.items():
        if name is None:
            continue
        if name.lower() not in map(str.lower, known):
            hint = suggestion(name, known) or f" They cover {listed(known) or 'none by name'}."
            raise InputError(f'the jobs have no workspace "{name}".{hint}', parameter="pool")
        choices.append((workspace == name.lower(), pool, "pool"))
    if None in pools:
        choices.append((pl.lit(True), pools[None], "pool"))
    for applies, pool, source in [*choices, (pl.lit(True), ASSUMED, "assumed")]:
        values = {**pool._asdict(), "size_source": source}
        unsized = applies & pl.col("node_vcores").is_null()
        jobs = jobs.with_columns(
            pl.when(unsized).then(pl.lit(value)).otherwise(name).alias(name)
            for name, value in values.items()
        )
    return jobs.with_columns(is_on_starter_pool=pl.col("size_source") == "assumed")
